//! The players who come through the step input: what they send for a step, and what the match does with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{Control, History, Tick};
use serde::{Deserialize, Serialize};

use crate::game::{Action, PlayerId, Point, Team, World};

/// How far back a kick is judged. It covers 350 ms of round trip, and the views that a page stays behind.
pub const MAX_REWIND: Duration = Duration::from_millis(500);
/// Metres a second. A ball that is faster than this was put there, as at a kick-off.
const MAX_BALL_SPEED: f32 = 60.0;

/// What a guest does in one step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// The way to run, as in [`Action::Steer`].
    pub steer: [f32; 2],
    /// The latest kick. It may be repeated in any number of steps, and is taken once.
    pub kick: Option<Kick>,
    /// Sent for as long as the match shows the player otherwise, or not at all.
    pub profile: Option<Arc<Profile>>,
}

/// One press of the kick key.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Kick {
    /// The first step that it was sent for, which tells it from the kick before.
    pub step: u64,
    /// The simulated seconds of the ball that the player saw then.
    pub seen: f64,
}

/// Who a guest is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Already cleaned.
    pub name: String,
    /// The team that they last played for.
    pub team: Option<Team>,
    /// Kept with the match, so that a restored seat goes back to its owner alone.
    pub proof: Proof,
}

/// A hash of a guest's secret, from which the secret cannot be found.
pub type Proof = [u8; 16];

#[derive(Debug, Default, Serialize, Deserialize)]
struct Guest {
    proof: Option<Proof>,
    last_kick: Option<u64>,
    /// How far behind the match the player's ball was at that kick.
    behind: Duration,
}

/// Everyone who has a seat, and where the ball has lately been.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Guests {
    seated: BTreeMap<PlayerId, Guest>,
    ball: History<Point>,
}

impl Default for Guests {
    fn default() -> Self {
        Self { seated: BTreeMap::new(), ball: History::new(MAX_REWIND) }
    }
}

impl Guests {
    pub fn contains(&self, player: PlayerId) -> bool {
        self.seated.contains_key(&player)
    }

    pub fn proofs(&self) -> BTreeMap<PlayerId, Proof> {
        self.seated.iter().filter_map(|(player, guest)| Some((*player, guest.proof?))).collect()
    }

    /// The game refuses the actions of a player whose profile has yet to come, which is as it should be.
    pub fn control(&mut self, world: &mut World, player: PlayerId, control: Control<Command>, tick: &Tick) {
        let command = match control {
            Control::Joined => {
                self.seated.entry(player).or_default();
                return;
            }
            Control::Left => {
                self.seated.remove(&player);
                _ = world.apply(Action::Leave { player });
                return;
            }
            Control::Missing => Command::default(),
            Control::Fresh(command) | Control::Late(command) | Control::Repeated(command) => command,
        };
        let (Command { steer: [x, y], kick, profile }, guest) = (command, self.seated.entry(player).or_default());
        if let Some(profile) = profile {
            guest.proof = Some(profile.proof);
            _ = world.introduce(player, &profile.name, profile.team);
        }
        _ = world.apply(Action::Steer { player, x, y });
        if let Some(kick) = kick.filter(|kick| guest.last_kick != Some(kick.step)) {
            let seen = Duration::try_from_secs_f64(kick.seen).unwrap_or(Duration::MAX);
            (guest.last_kick, guest.behind) = (Some(kick.step), tick.elapsed().saturating_sub(seen).min(MAX_REWIND));
            _ = world.apply(Action::Kick { player });
        }
    }

    /// Where a guest sees the ball at this time. Nobody else sees it anywhere but where it is.
    pub fn ball_seen_by(&self, player: PlayerId, now: Duration) -> Option<Point> {
        let (from, to, part) = self.ball.around(now.saturating_sub(self.seated.get(&player)?.behind))?;
        let between = |from: f32, to: f32| from + (to - from) * part as f32;
        Some(Point { x: between(from.x, to.x), y: between(from.y, to.y) })
    }

    /// Call it after each step. A ball that was put elsewhere has no past, or it could be kicked from afar.
    pub fn follow_ball(&mut self, ball: Point, tick: &Tick) {
        let reach = MAX_BALL_SPEED * tick.delta_secs() as f32;
        let has_jumped = |last: &Point| (ball.x - last.x).abs().max((ball.y - last.y).abs()) > reach;
        if self.ball.around(tick.elapsed()).is_some_and(|(_, last, _)| has_jumped(last)) {
            self.ball.clear();
        }
        self.ball.push(tick, ball);
    }
}
