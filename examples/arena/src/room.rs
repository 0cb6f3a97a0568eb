//! One match on one loop.
//!
//! ```text
//! browsers ──StepInput──▶ physics 120 Hz, ai 10 Hz, score 1 Hz ──publisher──▶ connections, status line
//! console, keys ──Input──▶      └──Output of goals──▶ connections
//! ```

mod door;
mod guests;
mod scene;

use std::sync::Arc;
use std::time::Duration;

use frameloop::{
    BoxError, Builder, Control, Handle, Input, Loop, Output, Rate, SendError, StepInput, Tick, TimerQueue,
};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub(crate) use self::door::NoSeat;
use self::door::{Door, PLACES};
use self::guests::Guests;
pub use self::guests::{Command, Kick, MAX_REWIND, Profile, Proof};
use self::scene::Timeline;
pub use self::scene::{Rewind, Scene};
use crate::game::{Action, PlayerId, Score, Team, World};

/// The player that the console steers.
pub const CONSOLE_PLAYER: PlayerId = PlayerId(0);

/// Each room holds a physics world, whether or not anyone is in it.
pub const MAX_ROOMS: usize = 10_000;

/// How much of a match the server [keeps](Builder::keep_past) unless told otherwise: time enough to notice a bug, and
/// to reach for the pause.
pub const DEFAULT_PAST: Duration = Duration::from_secs(60);

/// Count it up with any change to the rules, to what is saved, or to rapier, and say how to upgrade from the last.
const GAME_VERSION: &str = "arena 2";
/// A replay then places a desync within one second.
const CHECKSUM_EVERY_FRAMES: u64 = 60;
/// From a goal to the next kick-off.
const KICK_OFF_DELAY: Duration = Duration::from_secs(2);
/// Twice what the shares of a full house and the console come to. The rest is for those who come and go in a pause.
const INPUT_CAPACITY: usize = 8_192;
/// Far more than a match sees while a client reconnects.
const KEPT_GOALS: usize = 64;
/// How many steps ahead a guest may address: half a second.
pub const MAX_AHEAD: u64 = 64;
/// A guest whose commands are held up runs on for this many steps, a quarter of a second, and then stops.
const MAX_REPEATS: u64 = 30;

/// The name of the room with this number, counting from 1.
pub fn name(number: usize) -> String {
    format!("arena-{number}")
}

/// The number of the room with exactly this name.
pub fn number(name: &str) -> Option<usize> {
    name.strip_prefix("arena-")?.parse().ok().filter(|number| *number > 0 && self::name(*number) == name)
}

/// A ball that has gone in.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    /// The simulated seconds at which it did.
    pub time: f64,
    /// The team that it counts for.
    pub team: Team,
    /// With this goal, which the scoreboard shows up to a second later.
    pub score: Score,
}

/// The state of a room's loop.
#[derive(Debug, Serialize, Deserialize)]
pub struct Match {
    /// The pitch and everyone on it.
    pub world: World,
    timers: TimerQueue<Event>,
    guests: Guests,
    step: Step,
}

/// The state in files of "arena 1".
#[derive(Deserialize)]
struct FirstMatch {
    world: World,
    timers: TimerQueue<Event>,
}

/// The last physics step that has run.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Step {
    /// As guests address it.
    pub number: u64,
    /// Its length, which changes with the schedule's rate.
    pub secs: f32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Event {
    KickOff,
}

impl Match {
    /// A match that is about to begin.
    pub fn new(seed: u64, bots: usize) -> Self {
        Self::without_guests(FirstMatch { world: World::new(seed, bots), timers: TimerQueue::new() })
    }

    fn without_guests(FirstMatch { world, timers }: FirstMatch) -> Self {
        Self { world, timers, guests: Guests::default(), step: Step::default() }
    }

    fn control(&mut self, player: u64, control: Control<Command>, tick: &mut Tick) {
        self.guests.control(&mut self.world, PlayerId(player), control, tick);
    }

    /// The humans who play by actions, but for the console's.
    fn senders_of_keys(&self) -> Vec<PlayerId> {
        let humans = self.world.view().players.into_iter().filter_map(|player| Some(player.human?.id));
        humans.filter(|id| *id != CONSOLE_PLAYER && !self.guests.contains(*id)).collect()
    }

    fn act(&mut self, action: Action, _: &mut Tick) {
        if let Err(refusal) = self.world.apply(action) {
            tracing::debug!("{refusal}");
        }
    }

    // Timers are read in a step, not in a stage, so that a kick-off does not depend on where frames end.
    fn fire_timers(&mut self, tick: &mut Tick) {
        while let Some(Event::KickOff) = self.timers.pop_due(tick) {
            self.world.kick_off();
        }
    }

    fn integrate(&mut self, tick: &mut Tick, goals: &Output<Goal>) -> Result<(), BoxError> {
        let before = self.world.goals();
        self.step = Step { number: tick.number(), secs: tick.delta_secs() as f32 };
        let seen = |player| self.guests.ball_seen_by(player, tick.elapsed());
        let is_goal = self.world.step_physics_as_seen(self.step.secs, seen);
        self.guests.follow_ball(self.world.ball(), tick);
        if is_goal {
            let (time, score) = (tick.elapsed().as_secs_f64(), self.world.goals());
            goals.send(tick, Goal { time, team: if score.red > before.red { Team::Red } else { Team::Blue }, score });
            self.timers.after(tick, KICK_OFF_DELAY, Event::KickOff)?;
        }
        Ok(())
    }
}

/// The ways into and out of one match's loop, which exist before the loop does.
///
/// ```
/// use arena::room::{Match, Wiring};
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), frameloop::Error> {
/// let game = Wiring::default().builder(Match::new(1, 6)).paused().spawn()?;
/// assert_eq!(game.handle().advance_frames(60).await?.steps("physics"), Some(120));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Wiring {
    actions: Input<Action>,
    controls: StepInput<Command>,
    goals: Output<Goal>,
    scenes: watch::Sender<Arc<Scene>>,
    door: Arc<Door>,
}

impl Default for Wiring {
    fn default() -> Self {
        let controls =
            StepInput::serializable("controls", PLACES).with_max_ahead(MAX_AHEAD).with_max_repeats(MAX_REPEATS);
        Self {
            actions: Input::serializable("actions", INPUT_CAPACITY),
            door: Arc::new(Door::new(controls.clone())),
            controls,
            goals: Output::serializable("goals", KEPT_GOALS),
            scenes: watch::Sender::default(),
        }
    }
}

impl Wiring {
    /// The loop of a match: the same for a live run, a restored one and a replay. To record it, add
    /// [`record`](Builder::record), and to rewind it, [`keep_past`](Builder::keep_past).
    pub fn builder(&self, state: Match) -> Builder<Match> {
        let goals = self.goals.clone();
        Loop::builder(state)
            .game_version(GAME_VERSION)
            .upgrade_from("arena 1", Match::without_guests)
            .capture_state()
            .checksum(CHECKSUM_EVERY_FRAMES, |state| state.world.checksum())
            .rate(Rate::hz(60))
            .schedule("physics", Rate::hz(120))
            .schedule("ai", Rate::hz(10))
            .schedule("score", Rate::hz(1))
            .on_input("physics", &self.actions, Match::act)
            .on_step_input("physics", &self.controls, Match::control)
            .system("physics", "timers", Match::fire_timers)
            .output(&goals)
            .try_system("physics", "integrate", move |state, tick| state.integrate(tick, &goals))
            .system("ai", "think", |state, _| state.world.think())
            .system("score", "keep-score", |state, _| state.world.keep_score())
            .publish("publish", self.publisher())
    }

    /// Shows the match, and squares it with who is connected after a rewind. Actions that wait outlast a rewind, so none
    /// is sent until it is settled from which frame the match goes on.
    fn publisher(&self) -> impl FnMut(&Match, &Tick) + Send + use<> {
        let (scenes, door, actions) = (self.scenes.clone(), self.door.clone(), self.actions.clone());
        let mut timeline = Timeline::default();
        move |state, tick| {
            let turn = timeline.follow(tick);
            if turn.is_rewind {
                door.reserve(state.guests.proofs());
            }
            if turn.is_new_branch && !tick.is_replay() {
                door.call_the_roll(state.senders_of_keys(), &actions);
            }
            scenes.send_replace(Arc::new(Scene::of(state, tick, timeline.rewind)));
        }
    }

    /// Opens the room of a loop from [`builder`](Self::builder), before its first frame.
    ///
    /// # Errors
    ///
    /// If the loop has ended, or a restored input has no room left.
    pub async fn open(self, handle: Handle<Match>) -> Result<Room, BoxError> {
        let (senders, proofs) = handle.with(|state| (state.senders_of_keys(), state.guests.proofs())).await?;
        self.dismiss(senders)?;
        let Self { actions, controls, goals, scenes, door } = self;
        door.reserve(proofs);
        Ok(Room { handle, actions, controls, goals, scenes: scenes.subscribe(), door })
    }

    /// A restored match still holds the senders of keys and their waiting actions, but they cannot come back.
    fn dismiss(&self, senders: Vec<PlayerId>) -> Result<(), SendError<Action>> {
        let leaves = senders.into_iter().map(|player| Action::Leave { player });
        let kept = self.actions.clear().into_iter().filter(|action| action.player() == CONSOLE_PLAYER);
        leaves.chain(kept).try_for_each(|action| self.actions.try_send(action))
    }
}

/// A match in progress, as connections and the console reach it.
#[derive(Debug, Clone)]
pub struct Room {
    /// Controls the loop.
    pub handle: Handle<Match>,
    /// The joins, leaves and keys of those who have no seat. Give each sender a [`share`](Input::share).
    pub actions: Input<Action>,
    /// The seats of the guests.
    pub controls: StepInput<Command>,
    /// Every goal, with its number.
    pub goals: Output<Goal>,
    /// The latest scene. A reader that is slow misses scenes, and delays no frame.
    pub scenes: watch::Receiver<Arc<Scene>>,
    pub(crate) door: Arc<Door>,
}

impl Room {
    /// Whether its latest save has failed.
    pub fn is_unsaved(&self) -> bool {
        self.handle.health().save_error().is_some()
    }
}
