//! The players who come over the network: what they send, and what the match does with it.

use std::collections::BTreeMap;
use std::time::Duration;

use frameloop::{Control, History, Tick};
use frameloop_net::{Arrival, Message};
use serde::{Deserialize, Serialize};

use super::Match;
use crate::game::{Action, Name, PlayerId, Point, Team};

/// How far back a kick is judged. It covers 350 ms of round trip, and the views that a page stays behind.
const MAX_REWIND: Duration = Duration::from_millis(500);
/// Metres a second. A ball that is faster than this was put there, as at a kick-off.
const MAX_BALL_SPEED: f32 = 60.0;

/// The control of each step: the way to run, as in [`Action::Steer`].
pub type Steering = [f32; 2];

/// A guest's message, for the input `requests`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Kick,
    /// Takes another name, or goes back to a team, as after a rewind to before the arrival.
    Profile(Profile),
}

/// What a guest arrives with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    pub name: Name,
    /// The team that they last played for.
    pub team: Option<Team>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Guest {
    /// How far behind the match the player's ball was at their last kick.
    pub behind: Duration,
    /// The steps for which no steering came in time.
    pub missed: u64,
}

/// Everyone who has arrived, and where the ball has lately been.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Guests {
    pub present: BTreeMap<PlayerId, Guest>,
    pub ball: History<Point>,
    pub ball_jumps: u32,
}

impl Default for Guests {
    fn default() -> Self {
        Self { present: BTreeMap::new(), ball: History::new(MAX_REWIND), ball_jumps: 0 }
    }
}

impl Match {
    pub(super) fn greet(&mut self, arrival: Arrival<Profile>, _: &mut Tick) {
        match arrival {
            Arrival::Came { player, data: Profile { name, team } } => {
                self.earlier_seats.remove(&PlayerId(player));
                self.guests.present.insert(PlayerId(player), Guest::default());
                _ = self.world.introduce(PlayerId(player), name.as_str(), team);
            }
            Arrival::Left { player } => self.dismiss(PlayerId(player)),
        }
    }

    pub(super) fn dismiss(&mut self, player: PlayerId) {
        self.guests.present.remove(&player);
        _ = self.world.apply(Action::Leave { player });
    }

    pub(super) fn steer(&mut self, player: u64, control: Control<Steering>, _: &mut Tick) {
        let player = PlayerId(player);
        let Some(guest) = self.guests.present.get_mut(&player) else { return };
        guest.missed += u64::from(matches!(control, Control::Late(_) | Control::Repeated(_) | Control::Missing));
        let [x, y] = control.into_value().unwrap_or_default();
        _ = self.world.apply(Action::Steer { player, x, y });
    }

    pub(super) fn grant(&mut self, request: Message<Request>, tick: &mut Tick) {
        let player = PlayerId(request.player());
        match request.value() {
            Request::Kick => self.kick(player, request.seen(), tick),
            Request::Profile(Profile { name, team }) => {
                _ = self.world.introduce(player, name.as_str(), *team);
                self.world.change_team(player, *team);
            }
        }
    }

    /// The kick is judged against the ball of the time `seen`.
    pub(super) fn kick(&mut self, player: PlayerId, seen: Duration, tick: &Tick) {
        let Some(guest) = self.guests.present.get_mut(&player) else { return };
        guest.behind = tick.elapsed().saturating_sub(seen).min(MAX_REWIND);
        _ = self.world.apply(Action::Kick { player });
    }
}

impl Guests {
    /// Where a guest sees the ball at this time. Nobody else sees it anywhere but where it is.
    pub fn ball_seen_by(&self, player: PlayerId, now: Duration) -> Option<Point> {
        let (from, to, part) = self.ball.around(now.saturating_sub(self.present.get(&player)?.behind))?;
        let between = |from: f32, to: f32| from + (to - from) * part as f32;
        Some(Point { x: between(from.x, to.x), y: between(from.y, to.y) })
    }

    /// Call it after each step. A ball that was put elsewhere has no past, or it could be kicked from afar.
    pub fn follow_ball(&mut self, ball: Point, tick: &Tick) {
        let reach = MAX_BALL_SPEED * tick.delta_secs() as f32;
        let has_jumped = |last: &Point| (ball.x - last.x).abs().max((ball.y - last.y).abs()) > reach;
        if self.ball.around(tick.elapsed()).is_some_and(|(_, last, _)| has_jumped(last)) {
            self.ball.clear();
            self.ball_jumps = self.ball_jumps.wrapping_add(1);
        }
        self.ball.push(tick, ball);
    }
}
