//! The odds of each action.

use super::{Action, Command, Op, Patience, SeatAction};
use crate::dice::Dice;
use crate::plan::{Hz, Kind, LoopPlan};

/// An index that no schedule, system or root has.
const UNKNOWN: usize = 99;

pub(super) fn action(dice: &mut Dice, plan: &LoopPlan) -> Action {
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
        124..144 if plan.has_gate => Action::Gate { is_shut: dice.one_in(2) },
        108..124 => Action::Commands(vec![(Command::Pause, patience(dice)), (advance(dice, plan), patience(dice))]),
        _ => {
            let count = dice.pick(&[1, 1, 1, 2, 3, 5]);
            Action::Commands((0..count).map(|_| command(dice, plan)).collect())
        }
    }
}

/// A visit to the past, which mostly ends in a new branch.
pub(super) fn excursion(dice: &mut Dice, plan: &LoopPlan) -> Vec<Action> {
    let order = |command| Action::Commands(vec![(command, Patience::Endless)]);
    let mut actions = Vec::from_iter((!dice.one_in(12)).then(|| order(Command::Pause)));
    if let Some(seats) = plan.seats.filter(|_| dice.one_in(2)) {
        for _ in 0..3 {
            actions.extend([seat(dice), seat(dice), order(Command::AdvanceSteps(seats.schedule, 1))]);
        }
    }
    for _ in 0..dice.pick(&[1, 1, 2, 3]) {
        let percent = if dice.one_in(4) { dice.pick(&[0, 100, 100, 101]) } else { dice.between(1, 99) };
        actions.push(Action::Rewind { percent, desyncs: dice.one_in(4).then(|| dice.between(0, 6) as i64 - 2) });
        actions.extend((plan.seats.is_some() && dice.one_in(2)).then(|| seat(dice)));
    }
    actions.extend((plan.is_subject && dice.one_in(4)).then(|| record(dice)));
    actions.extend(match dice.index(12) {
        0 => Some(Action::CancelHandOver { when_ready: dice.one_in(2) }),
        1..4 => Some(order(advance(dice, plan))),
        4 => Some(order(Command::Update(dice.roll()))),
        5..10 => Some(order(Command::Resume)),
        _ => None,
    });
    actions
}

/// They are still waiting if the loop moves in the same instant.
pub(super) fn commands_behind_advance(dice: &mut Dice) -> Action {
    let commands = [Command::Pause, Command::AdvanceFrames(dice.between(2, 8)), Command::Resume, Command::Read];
    Action::Commands(commands.map(|command| (command, Patience::Endless)).into())
}

/// A save and its restore. Without a hand-over, what the loop does between the two is lost, as in a crash.
pub(super) fn journey(dice: &mut Dice, plan: &LoopPlan, target: usize) -> Vec<Op> {
    let resume = plan.output.map(|_| Op::Act(target, Action::Resume { count: 20 }));
    let mut ops = vec![Op::Act(target, Action::Save { hands_over: !dice.one_in(3) })];
    ops.extend((!dice.one_in(3)).then(|| Op::Sleep { ms: dice.pick(&[1, 1, 8]) * dice.between(1, 100) }));
    ops.extend(resume.clone().filter(|_| !dice.one_in(4)));
    ops.push(Op::Act(target, Action::Restore { upgrade: dice.one_in(2).then(|| dice.roll()) }));
    if resume.is_some() && dice.one_in(2) {
        ops.push(Op::Sleep { ms: dice.between(1, 100) });
        ops.extend(resume);
    }
    ops
}

pub(super) fn record(dice: &mut Dice) -> Action {
    Action::Record { wrongly: dice.one_in(10) }
}

pub(super) fn seat(dice: &mut Dice) -> Action {
    let action = match dice.index(14) {
        0 => SeatAction::Join,
        1 | 2 => SeatAction::Leave,
        3 => SeatAction::Drop,
        4 | 5 => SeatAction::AskTiming,
        _ => SeatAction::Send { ahead: dice.between(0, 7) as i64 - 3, count: dice.between(1, 4) },
    };
    Action::Seat(dice.pick(&[7, 7, 7, 3, 3, 20, 0]), action)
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
        3 => Command::AdvanceNs(dice.between(1, 9) * 1_000_000_000),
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
