//! What a seed does to its loops.

mod random;

use self::random::{action, commands_behind_advance, excursion, journey, record, seat};
use crate::dice::Dice;
use crate::plan::{Hz, LoopPlan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Pause,
    Resume,
    SetRate(Hz),
    SetSpeed(i64),
    SetScheduleRate(usize, Hz),
    SwitchSchedule(usize, bool),
    SwitchSystem(usize, bool),
    SwitchRoot(usize, bool),
    AdvanceNs(u64),
    AdvanceFrames(u64),
    AdvanceSteps(usize, u64),
    Read,
    Update(u64),
    PanickingUpdate,
    SleepMs(u64),
}

impl Command {
    pub fn is_advance(self) -> bool {
        matches!(self, Self::AdvanceNs(_) | Self::AdvanceFrames(_) | Self::AdvanceSteps(..))
    }

    pub fn is_update(self) -> bool {
        matches!(self, Self::Update(_) | Self::PanickingUpdate)
    }

    pub fn waits_for_advance(self) -> bool {
        self.is_advance() || matches!(self, Self::Pause | Self::Resume)
    }
}

/// How long a caller waits before it drops its future.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    Endless,
    OnePoll,
    Ms(u64),
}

#[derive(Clone, Debug)]
pub enum Action {
    /// All sent before any is served.
    Commands(Vec<(Command, Patience)>),
    /// More readers at once than a loop has room for.
    Flood,
    TrySend {
        input: usize,
        shared: bool,
        count: u64,
    },
    Send {
        input: usize,
        shared: bool,
        patience: Patience,
    },
    Clear {
        input: usize,
    },
    Interrupt,
    RequestFrame,
    Gate {
        is_shut: bool,
    },
    Enter,
    Leave,
    Stop,
    Shutdown,
    CancelToken,
    DropLoop,
    DropLoopAndHandles,
    ReadEvent {
        behind: u64,
    },
    /// Reads up to this many events, each by resuming from a cursor that outlasts restores.
    Resume {
        count: u64,
    },
    /// For the player of this number.
    Seat(u64, SeatAction),
    /// To the frame this far through the kept past.
    Rewind {
        percent: u64,
        /// Makes a frame differ if it is run again: this many after that one.
        desyncs: Option<i64>,
    },
    /// Takes a snapshot, and keeps it in the place of the one before.
    Save {
        hands_over: bool,
    },
    /// Drops the future of a hand-over: at once, or when it could have been polled to its end.
    CancelHandOver {
        when_ready: bool,
    },
    /// Ends the loop, and goes on from the kept snapshot in a new one: of the next version, if there is a seed for that.
    Restore {
        upgrade: Option<u64>,
    },
    /// Stops the subject's recording, or starts one if there is none. `wrongly` asks for the other of the two.
    Record {
        wrongly: bool,
    },
}

impl Action {
    /// Whether it is done only when the runtime has nothing else to do, since it takes effect through other tasks, or
    /// depends on a frame's end, at a moment that nothing shows.
    pub fn is_calm(&self) -> bool {
        use Action::{CancelHandOver, CancelToken, DropLoopAndHandles, ReadEvent, Restore, Resume, Rewind, Save, Seat};
        matches!(self, CancelToken | DropLoopAndHandles | ReadEvent { .. } | Resume { .. } | Seat(..))
            || matches!(self, Rewind { .. } | Save { .. } | CancelHandOver { .. } | Restore { .. })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum SeatAction {
    Join,
    /// Values for this many steps, from this far ahead of the last.
    Send {
        ahead: i64,
        count: u64,
    },
    AskTiming,
    Leave,
    Drop,
}

#[derive(Clone, Debug)]
pub enum Op {
    Sleep {
        ms: u64,
    },
    /// The clock jumps, as if the process had been frozen. Unless it `yields`, the next op comes before any timer fires.
    Stall {
        ms: u64,
        yields: bool,
    },
    /// Lets the actors get a little further within one instant.
    Yield {
        times: u64,
    },
    /// The first one for a loop spawns it.
    Act(usize, Action),
    ShutDownHost,
}

#[derive(Debug)]
pub struct Script {
    pub log_panics: bool,
    /// The first is the subject.
    pub loops: Vec<LoopPlan>,
    pub ops: Vec<Op>,
}

impl Script {
    pub fn of(seed: u64) -> Self {
        let dice = &mut Dice(seed);
        let loops: Vec<_> = (0..dice.between(2, 5)).map(|index| LoopPlan::random(dice, index == 0)).collect();
        let mut ops = vec![Op::Act(0, Action::Enter)];
        let mut target = 0;
        for _ in 0..dice.between(30, 150) {
            if dice.one_in(2) {
                target = dice.index(loops.len());
            }
            let plan = &loops[target];
            if plan.past_ms.is_some() && dice.one_in(16) {
                ops.extend(excursion(dice, plan).into_iter().map(|action| Op::Act(target, action)));
                if dice.one_in(5) {
                    ops.extend(journey(dice, plan, target));
                }
            }
            if plan.is_subject && dice.one_in(16) {
                ops.push(Op::Act(target, record(dice)));
            }
            let op = match dice.index(480) {
                0..70 => Op::Sleep { ms: dice.between(1, 60) },
                70..75 => Op::Sleep { ms: dice.pick(&[100, 250, 500]) },
                75..87 => Op::Stall { ms: dice.between(1, 100), yields: dice.one_in(2) },
                87..92 => Op::Stall { ms: dice.between(100, 1_500), yields: dice.one_in(2) },
                92..130 => Op::Yield { times: dice.between(1, 3) },
                130 => Op::ShutDownHost,

                131..143 => Op::Act(target, commands_behind_advance(dice)),
                143..150 => {
                    ops.extend(journey(dice, plan, target));
                    continue;
                }
                150..158 if plan.output.is_some() => Op::Act(target, Action::ReadEvent { behind: dice.between(0, 5) }),
                158..162 if plan.output.is_some() => Op::Act(target, Action::Resume { count: dice.between(1, 8) }),
                476 => Op::Act(target, Action::Restore { upgrade: None }),
                477..480 => Op::Act(target, Action::CancelHandOver { when_ready: dice.one_in(2) }),
                162..290 if plan.seats.is_some() => Op::Act(target, seat(dice)),
                _ => Op::Act(target, action(dice, plan)),
            };
            ops.push(op);
        }
        Self { log_panics: dice.one_in(8), loops, ops }
    }
}
