//! What a seed says about each loop. Times are in milliseconds, and speeds in thousandths.

mod names;
mod ports;
mod upgrade;

use frameloop::replay::Encoding;
use frameloop::{FaultPolicy, Rate};

pub use self::names::{input_name, root_name};
pub use self::ports::{Condition, Covered, InputPlan, JobPlan, Outcome, OutputPlan, Request, SeatsPlan};
pub use self::upgrade::{Fate, GoneInput, convert};
use crate::dice::{Dice, mix};

/// How many frames apart a builder's own checksums are.
pub const CHECKSUM_EVERY: u64 = 3;

/// The longest that a slow system waits.
const MAX_WAIT_MS: u64 = 60;

/// A recorder is given the grace period in real time, which must be enough on a busy machine.
const RECORDED_GRACE_MS: u64 = 20_000;

/// `.0` times in `.1` seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hz(pub u64, pub u64);

impl Hz {
    pub fn random(dice: &mut Dice) -> Self {
        match dice.index(16) {
            0 => Self(60_000, 1_001),
            1 => Self(1_000_000_000, dice.between(3_000_000, 200_000_000)),
            2 => Self(dice.pick(&[1, 7, 13, 22]), dice.between(1, 3)),
            3 => Self(dice.pick(&[240, 360, 1_000]), 1),
            _ => Self(dice.pick(&[5, 7, 10, 11, 13, 20, 24, 30, 30, 50, 60, 60, 64, 90, 120, 144]), 1),
        }
    }

    pub fn rate(self) -> Rate {
        Rate::try_ratio(self.0, self.1).unwrap()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Early,
    Schedule(usize),
    Late,
    After,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Never switched off and never faulty: it shows where a place begins, or the frame ends.
    Probe,
    Plain,
    Async {
        timeout_ms: Option<u64>,
    },
    Handler {
        input: usize,
    },
    /// The handlers of the job and of the step input.
    Answers,
    Controls,
}

/// What a system does in one run, besides changing the state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trick {
    Nothing,
    Panic,
    Fail,
    Pause,
    Stop,
    SetSpeed(i64),
    RequestFrame,
    WakeIn(u64),
    Interrupt,
    /// A background task of this length, or one that never ends.
    Spawn(Option<u64>),
    /// Likewise, in the system itself.
    Wait(Option<u64>),
    AwaitOwnLoop,
    /// Sends an event, or starts the job.
    Emit,
    Ask,
}

#[derive(Clone, Debug)]
pub struct SystemPlan {
    pub spot: Spot,
    pub kind: Kind,
    pub root: Option<usize>,
    /// Each with the odds against it.
    tricks: Vec<(Trick, u64)>,
    salt: u64,
}

impl SystemPlan {
    /// It depends on the tick alone, so that a replay does the same.
    pub fn trick(&self, number: u64) -> Trick {
        let mut dice = Dice(mix(self.salt, number));
        self.tricks.iter().find(|(_, odds)| dice.one_in(*odds)).map_or(Trick::Nothing, |(trick, _)| *trick)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hook {
    Succeeds,
    Fails,
    Hangs,
}

#[derive(Clone, Debug)]
pub struct LoopPlan {
    /// The loop that runs again without its neighbours, recorded, and is then replayed.
    pub is_subject: bool,
    /// Whether its builder starts that recording, or only the script does.
    pub records_from_spawn: bool,
    pub on_host: bool,
    pub rate: Hz,
    pub speed: i64,
    /// `None` drops nothing.
    pub catch_up_ms: Option<u64>,
    pub schedules: Vec<Hz>,
    /// In the order added.
    pub systems: Vec<SystemPlan>,
    pub roots: usize,
    pub conditions: Vec<Condition>,
    pub inputs: Vec<InputPlan>,
    pub output: Option<OutputPlan>,
    pub job: Option<JobPlan>,
    pub seats: Option<SeatsPlan>,
    /// Whether some values make their handler panic.
    pub poisonous: bool,
    pub policy: FaultPolicy,
    pub paused: bool,
    pub on_demand: bool,
    pub idle_when_empty: bool,
    pub has_gate: bool,
    pub stop_at_ms: Option<u64>,
    pub grace_ms: u64,
    pub max_tasks: usize,
    pub hook: Hook,
    pub past_ms: Option<u64>,
    pub keyframe_ms: u64,
    /// Whether its builder names a checksum.
    pub has_checksum: bool,
    pub encoding: Encoding,
    pub version: u64,
    /// For each schedule, the version that gave it its name.
    schedules_named_in: [u64; 3],
    /// An input of the version before.
    pub gone_input: Option<GoneInput>,
}

impl LoopPlan {
    pub fn random(dice: &mut Dice, is_subject: bool) -> Self {
        let faulty = if is_subject { dice.one_in(3) } else { !dice.one_in(4) };
        let mut plan = Self {
            is_subject,
            records_from_spawn: is_subject && dice.one_in(2),
            on_host: is_subject || !dice.one_in(8),
            rate: Hz::random(dice),
            speed: 1_000,
            catch_up_ms: dice.pick(&[None, Some(250), Some(250), Some(0), Some(40), Some(1_000)]),
            schedules: (0..dice.between(1, 3)).map(|_| Hz::random(dice)).collect(),
            systems: Vec::new(),
            roots: dice.index(3),
            conditions: Vec::new(),
            inputs: Vec::new(),
            output: None,
            job: None,
            seats: None,
            poisonous: faulty && dice.one_in(2),
            policy: dice.pick(&[FaultPolicy::Stop, FaultPolicy::Pause, FaultPolicy::Continue]),
            paused: dice.one_in(4),
            on_demand: dice.one_in(4),
            idle_when_empty: dice.one_in(5),
            has_gate: false,
            stop_at_ms: None,
            grace_ms: if is_subject { RECORDED_GRACE_MS } else { dice.pick(&[1, 20, 300, 5_000]) },
            max_tasks: dice.index(4),
            hook: dice.pick(&[Hook::Succeeds, Hook::Succeeds, Hook::Succeeds, Hook::Fails, Hook::Hangs]),
            past_ms: dice.one_in(if is_subject { 2 } else { 4 }).then(|| dice.pick(&[100, 500, 60_000])),
            keyframe_ms: dice.pick(&[40, 150, 500]),
            has_checksum: dice.one_in(2),
            encoding: dice.pick(&[Encoding::Named, Encoding::Compact]),
            version: 0,
            schedules_named_in: [0; 3],
            gone_input: None,
        };
        plan.has_gate = plan.on_demand && dice.one_in(2);
        if dice.one_in(4) {
            plan.speed = plan.random_speed(dice);
        }
        if dice.one_in(3) {
            plan.schedules[0] = plan.rate;
        }
        // It asks for the end as a frame finishes, unseen, so nothing else may ask in that instant.
        if plan.is_calm() && dice.one_in(5) {
            plan.stop_at_ms = Some(dice.pick(&[1, 50, 100]) * dice.between(1, 30));
        }
        plan.add_systems(dice, faulty);
        plan.add_conditions(dice);
        plan
    }

    fn add_systems(&mut self, dice: &mut Dice, faulty: bool) {
        let mut spots = vec![Spot::Early, Spot::After];
        spots.extend((0..self.schedules.len()).map(Spot::Schedule));
        spots.extend((!dice.one_in(4)).then_some(Spot::Late));
        let probe = |spot| SystemPlan { spot, kind: Kind::Probe, root: None, tricks: Vec::new(), salt: 0 };
        self.systems.extend(spots.iter().copied().map(probe));

        for root in [None].into_iter().chain((0..self.roots).map(Some)) {
            for _ in 0..dice.between(1, if root.is_some() { 2 } else { 4 }) {
                let kind = match dice.index(3) {
                    0 => Kind::Plain,
                    1 if self.is_played_again() => Kind::Async { timeout_ms: Some(MAX_WAIT_MS + 1) },
                    1 => Kind::Async { timeout_ms: dice.one_in(2).then(|| dice.between(1, MAX_WAIT_MS)) },
                    _ => {
                        let (capacity, share) = (dice.pick(&[1, 2, 4, 16]), dice.pick(&[1, 2, 3]));
                        let serializable = self.is_played_again() || !dice.one_in(4);
                        self.inputs.push(InputPlan { capacity, share, serializable, named_in: 0 });
                        Kind::Handler { input: self.inputs.len() - 1 }
                    }
                };
                let tricks = (0..dice.index(4)).map(|_| self.random_trick(dice, kind, faulty)).collect();
                self.systems.push(SystemPlan { spot: dice.pick(&spots), kind, root, tricks, salt: dice.roll() });
            }
        }
        self.add_ports(dice);
        self.systems.push(probe(Spot::After));
    }

    fn random_trick(&self, dice: &mut Dice, kind: Kind, faulty: bool) -> (Trick, u64) {
        let awaits = matches!(kind, Kind::Async { .. });
        match dice.index(if awaits { 16 } else { 10 }) {
            0 if faulty => (Trick::Panic, 40),
            1 if faulty => (Trick::Fail, 40),
            2 => (Trick::Pause, 40),
            3 => (Trick::Stop, 150),
            4 => (Trick::SetSpeed(if dice.one_in(5) { -1 } else { self.random_speed(dice) }), 30),
            5 => (Trick::RequestFrame, 2),
            6 => (Trick::WakeIn(dice.between(0, 200)), 2),
            9 if self.on_demand => (Trick::WakeIn(dice.between(0, 600)), 1),
            7 => (Trick::Interrupt, 15),
            8 => (Trick::Spawn((!dice.one_in(4)).then(|| dice.between(1, 400))), 8),
            10 => (Trick::AwaitOwnLoop, 10),
            11 if faulty => (Trick::Wait(None), 40),
            12.. => (Trick::Wait(Some(dice.between(1, MAX_WAIT_MS))), dice.pick(&[4, 12, 40])),
            _ => (Trick::Nothing, 100),
        }
    }

    pub fn random_speed(&self, dice: &mut Dice) -> i64 {
        // A wake time is divided by the speed, and the model's unit of time must hold the result.
        let speeds = [0, 500, 1_000, 1_000, 2_000, 3_000, 1, 100, 333, 1_500, 10_000];
        dice.pick(&speeds[..if self.on_demand { 6 } else { speeds.len() }])
    }

    /// Whether the script acts on this loop only when the runtime has nothing else to do.
    ///
    /// The subject must not race its neighbours; and nothing shows in which order the signals of one instant reach an
    /// on-demand or idle loop, or just when a branch starts.
    pub fn is_calm(&self) -> bool {
        self.is_played_again() || !self.is_steady()
    }

    /// Whether a replay or a rewind runs its frames again.
    pub fn is_played_again(&self) -> bool {
        self.is_subject || self.past_ms.is_some()
    }

    /// Whether its frames come whatever its ports hold.
    pub fn is_steady(&self) -> bool {
        !self.on_demand && !self.idle_when_empty
    }

    pub fn is_poison(&self, value: u64) -> bool {
        self.poisonous && value.is_multiple_of(7)
    }
}
