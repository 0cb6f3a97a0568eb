//! The one piece of code that runs a frame: live, in a replay, in a rewind, or as the runtime shuts down.

use super::turn::Turn;
use super::{Faulted, Sim};
use crate::model::Stage;

/// How long a frame may take steps before it lets other loops and tasks run.
pub(crate) const SLICE_NS: u64 = 1_000_000;

/// The same in steps, for when time is paused.
pub(crate) const SLICE_STEPS: u32 = 1_024;

/// Whoever runs a loop's frames, and what it does around each turn. A position counts in the order of a frame.
pub(crate) trait Runner {
    fn sim(&mut self) -> &mut Sim;

    fn before_turn(&mut self, _position: u32) {}

    fn after_turn(&mut self, _position: u32, _result: Result<(), Box<Faulted>>) {}

    /// Comes between two steps, where the frame can be cut. Returns `true` to let others run before the next step does.
    fn before_step(&mut self) -> bool {
        false
    }

    /// Whether it will call [`Sim::review`] itself.
    fn reviews_elsewhere(&mut self) -> bool {
        false
    }
}

/// How far a stage has come. Unless it is done, the runner does what this says and then runs it again.
#[must_use]
#[derive(Clone, Copy)]
pub(crate) enum Progress {
    /// Nothing has run, since the runner wants another thread for it.
    NotStarted,
    /// The async system at this position is next, for [`Sim::await_system`].
    Await(u32),
    /// [`Sim::review`] is next. Its position is after the last system's.
    Review(u32),
    /// Others should have a turn.
    Yield,
    Done,
}

/// Runs a stage that has begun, as far as plain calls take it.
#[inline(always)]
pub(crate) fn run_stage(runner: &mut impl Runner, stage: Stage) -> Progress {
    loop {
        match runner.sim().next_turn(stage) {
            Turn::Call(position) => {
                runner.before_turn(position);
                let result = runner.sim().call_system();
                runner.after_turn(position, result);
            }
            Turn::Await(position) if runner.sim().is_guarded(position) => {
                runner.before_turn(position);
                let allowed = runner.sim().ask_guards();
                let is_allowed = matches!(allowed, Ok(true));
                runner.after_turn(position, allowed.map(drop));
                if is_allowed {
                    return Progress::Await(position);
                }
            }
            Turn::Await(position) => return Progress::Await(position),
            Turn::Review(position) if runner.reviews_elsewhere() => return Progress::Review(position),
            Turn::Review(position) => {
                runner.before_turn(position);
                runner.sim().review();
                runner.after_turn(position, Ok(()));
            }
            Turn::Step => {
                let yields = runner.before_step();
                if !runner.sim().take_step() {
                    break;
                } else if yields {
                    return Progress::Yield;
                }
            }
            Turn::Done => break,
        }
    }
    runner.sim().end_stage(stage);
    Progress::Done
}

/// The same for all the stages that a frame has left, where there are no actors to pass it on.
pub(crate) fn run_frame(runner: &mut impl Runner) -> Progress {
    for stage in Stage::ALL {
        let sim = runner.sim();
        if sim.visits(stage) {
            // A new frame stands in Early before that has begun, and beginning it twice does no harm.
            if stage == Stage::Early || sim.stage() != stage {
                sim.begin_stage(stage);
            }
            match run_stage(runner, stage) {
                Progress::Done => {}
                unfinished => return unfinished,
            }
        }
    }
    Progress::Done
}
