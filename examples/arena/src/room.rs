//! One match on one loop.

mod earlier;
mod guests;
mod view;

use std::time::Duration;

use frameloop::{BoxError, Builder, Input, Loop, Output, Rate, Stage, StepInput, Tick, TimerQueue};
use frameloop_net::{Net, Serve};
use serde::{Deserialize, Serialize};

use self::guests::Guests;
pub use self::guests::{Profile, Request, Steering};
pub use self::view::{Me, Runner, View};
use crate::game::{Action, MAX_HUMANS, PlayerId, Score, Team, World};

/// The player that the console steers, through the input `actions`.
pub const CONSOLE_PLAYER: PlayerId = PlayerId(0);
/// Each room holds a physics world, whether or not anyone is in it.
pub const MAX_ROOMS: usize = 10_000;
/// How much of a match the server keeps unless told otherwise: time enough to notice a bug, and to reach for the pause.
pub const DEFAULT_PAST: Duration = Duration::from_secs(60);

/// Count it up with any change to the rules, to what is saved, or to rapier, and say how to upgrade from the last.
const GAME_VERSION: &str = "arena 3";
/// A replay then places a desync within one second.
const CHECKSUM_EVERY_FRAMES: u64 = 60;
const KICK_OFF_DELAY: Duration = Duration::from_secs(2);
/// One more place is kept for the console's player.
const SEATS: usize = MAX_HUMANS - 1;
/// A guest whose steering is held up runs on for this many steps, a quarter of a second, and then stops.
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
    pub team: Team,
    /// With this goal, which the scoreboard shows up to a second later.
    pub score: Score,
}

/// The state of a room's loop.
#[derive(Debug, Serialize, Deserialize)]
pub struct Match {
    pub world: World,
    timers: TimerQueue<Event>,
    guests: Guests,
    earlier_seats: earlier::Seats,
    last_goal: Option<Goal>,
    /// The length of a physics step, which changes with the schedule's rate.
    step_secs: f32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Event {
    KickOff,
}

impl Match {
    /// A match that is about to begin.
    pub fn new(seed: u64, bots: usize) -> Self {
        Self::of(World::new(seed, bots), TimerQueue::new(), Guests::default())
    }

    fn of(world: World, timers: TimerQueue<Event>, guests: Guests) -> Self {
        Self { world, timers, guests, earlier_seats: Default::default(), last_goal: None, step_secs: 0.0 }
    }

    // Timers are read in a step, not in a stage, so that a kick-off does not depend on where frames end.
    fn fire_timers(&mut self, tick: &mut Tick) {
        while let Some(Event::KickOff) = self.timers.pop_due(tick) {
            self.world.kick_off();
        }
    }

    fn integrate(&mut self, tick: &mut Tick, goals: &Output<Goal>) -> Result<(), BoxError> {
        let before = self.world.goals();
        self.step_secs = tick.delta_secs() as f32;
        let seen = |player| self.guests.ball_seen_by(player, tick.elapsed());
        let is_goal = self.world.step_physics_as_seen(self.step_secs, seen);
        self.guests.follow_ball(self.world.ball(), tick);
        if is_goal {
            let (time, score) = (tick.elapsed().as_secs_f64(), self.world.goals());
            let goal = Goal { time, team: if score.red > before.red { Team::Red } else { Team::Blue }, score };
            goals.send(tick, *self.last_goal.insert(goal));
            self.timers.after(tick, KICK_OFF_DELAY, Event::KickOff)?;
        }
        Ok(())
    }
}

/// The loop of a match: the same for a live run, a restored one and a replay.
pub fn builder(state: Match) -> Builder<Match> {
    let actions = Input::<Action>::serializable("actions", 8_192);
    let arrivals = Input::serializable("arrivals", 2 * SEATS);
    let steering = StepInput::serializable("steering", SEATS).with_max_repeats(MAX_REPEATS);
    let requests = Input::serializable("requests", 4 * SEATS);
    let goals = Output::serializable("goals", 64);
    let builder = Loop::builder(state)
        .game_version(GAME_VERSION)
        .capture_state()
        .checksum(CHECKSUM_EVERY_FRAMES, |state| state.world.checksum())
        .rate(Rate::hz(60))
        .schedule("physics", Rate::hz(120))
        .schedule("ai", Rate::hz(10))
        .schedule("score", Rate::hz(1))
        .on_input(Stage::Early, &arrivals, Match::greet)
        .on_input("physics", &actions, |state, action, _| _ = state.world.apply(action));
    earlier::read_files(builder, &actions)
        .serve(Net::view(View::of).arrivals(&arrivals).controls(&steering).messages(&requests).events(&goals))
        .on_step_input("physics", &steering, Match::steer)
        .on_input("physics", &requests, Match::grant)
        .system("physics", "timers", Match::fire_timers)
        .output(&goals)
        .try_system("physics", "integrate", move |state, tick| state.integrate(tick, &goals))
        .system("ai", "think", |state, _| state.world.think())
        .system("score", "keep-score", |state, _| state.world.keep_score())
}
