//! What a seed does to its loops.

use crate::dice::Dice;
use crate::plan::{Hz, Kind, LoopPlan};

/// An index that no schedule, system or root has.
const UNKNOWN: usize = 99;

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
    Enter,
    Leave,
    Stop,
    Shutdown,
    CancelToken,
    DropLoop,
    DropLoopAndHandles,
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
    pub actor_sets: usize,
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
            ops.push(match dice.index(400) {
                0..70 => Op::Sleep { ms: dice.between(1, 60) },
                70..75 => Op::Sleep { ms: dice.pick(&[100, 250, 500]) },
                75..87 => Op::Stall { ms: dice.between(1, 100), yields: dice.one_in(2) },
                87..92 => Op::Stall { ms: dice.between(100, 1_500), yields: dice.one_in(2) },
                92..130 => Op::Yield { times: dice.between(1, 3) },
                130 => Op::ShutDownHost,
                _ => Op::Act(target, action(dice, &loops[target])),
            });
        }
        Self { actor_sets: dice.pick(&[1, 1, 2]), loops, ops }
    }
}

fn action(dice: &mut Dice, plan: &LoopPlan) -> Action {
    let (input, shared) = (dice.index(plan.inputs.len().max(1)), dice.one_in(2));
    let has_input = !plan.inputs.is_empty();
    // A waiting sender races the frames of its instant.
    let may_wait = has_input && !plan.is_subject && !plan.idle_when_empty;
    match dice.index(200) {
        0..30 if has_input => Action::TrySend { input, shared, count: dice.between(1, 4) },
        30..46 if may_wait => Action::Send { input, shared, patience: patience(dice) },
        46..49 if has_input => Action::Clear { input },
        49..57 => Action::Interrupt,
        57..75 if plan.on_demand => Action::RequestFrame,
        75..87 if plan.idle_when_empty => Action::Enter,
        87..101 if plan.idle_when_empty => Action::Leave,
        101..103 if !plan.is_subject => Action::Flood,
        103 => Action::Stop,
        104 => Action::Shutdown,
        105 => Action::CancelToken,
        106 => Action::DropLoop,
        107 => Action::DropLoopAndHandles,
        108..124 => Action::Commands(vec![(Command::Pause, patience(dice)), (advance(dice, plan), patience(dice))]),
        _ => {
            let count = dice.pick(&[1, 1, 1, 2, 3, 5]);
            Action::Commands((0..count).map(|_| command(dice, plan)).collect())
        }
    }
}

fn patience(dice: &mut Dice) -> Patience {
    match dice.index(10) {
        0 => Patience::OnePoll,
        1 => Patience::Ms(dice.between(1, 30)),
        _ => Patience::Endless,
    }
}

fn command(dice: &mut Dice, plan: &LoopPlan) -> (Command, Patience) {
    let (schedule, on) = (maybe_unknown(dice, plan.schedules.len()), !dice.one_in(3));
    let command = match dice.index(32) {
        0..2 => Command::Pause,
        2..11 => Command::Resume,
        11..14 => Command::SetRate(Hz::random(dice)),
        14..17 if dice.one_in(6) => Command::SetSpeed(dice.pick(&[-1, 10_000_001])),
        14..17 => Command::SetSpeed(plan.random_speed(dice)),
        17..19 => Command::SetScheduleRate(schedule, Hz::random(dice)),
        19..21 => Command::SwitchSchedule(schedule, on),
        21..23 => {
            let index = dice.index(plan.systems.len());
            Command::SwitchSystem(if plan.systems[index].kind == Kind::Probe { UNKNOWN } else { index }, on)
        }
        23 => Command::SwitchRoot(maybe_unknown(dice, plan.roots), on),
        24..27 => advance(dice, plan),
        27 => Command::Read,
        28 | 29 if dice.one_in(4) => Command::PanickingUpdate,
        28 | 29 => Command::Update(dice.roll()),
        // Whether an abandoned sleep still wakes an on-demand loop is not promised either way.
        _ if plan.on_demand => return (Command::SleepMs(dice.between(0, 200)), Patience::Endless),
        _ => Command::SleepMs(dice.between(0, 200)),
    };
    (command, patience(dice))
}

fn advance(dice: &mut Dice, plan: &LoopPlan) -> Command {
    let schedule = maybe_unknown(dice, plan.schedules.len());
    let Hz(count, secs) = dice.pick(&plan.schedules);
    match dice.index(60) {
        0 => Command::AdvanceNs(u64::MAX),
        1 => Command::AdvanceFrames(u64::MAX),
        2 => Command::AdvanceSteps(schedule, u64::MAX),
        3 => Command::AdvanceNs(dice.between(1, 6) * 1_000_000_000),
        4 => Command::AdvanceFrames(dice.pick(&[100, 300])),
        5..7 => Command::AdvanceNs(0),
        7..15 => Command::AdvanceNs(secs * 1_000_000_000 / count),
        15..28 => Command::AdvanceNs(dice.between(1, 300_000_000)),
        28..46 => Command::AdvanceFrames(dice.pick(&[0, 1, 2, 3, 5, 8, 30])),
        _ => Command::AdvanceSteps(schedule, dice.between(0, 6)),
    }
}

fn maybe_unknown(dice: &mut Dice, len: usize) -> usize {
    if len == 0 || dice.one_in(12) { UNKNOWN } else { dice.index(len) }
}
