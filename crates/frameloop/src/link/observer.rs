use std::any::Any;

use crate::base::wait::BoxFuture;
use crate::link::command::Change;
use crate::model::system::AnyState;
use crate::{Ending, Timer};

/// The seam through which recording and replay see everything that moves a simulation. A loop has at most one.
///
/// Systems are named by their position in the loop. No method may panic, or block for long.
pub(crate) trait Observer: Send + Sync {
    fn is_replay(&self) -> bool {
        false
    }

    /// A command has changed a setting, between frames.
    fn changed(&mut self, _change: &Change) {}

    /// A closure has had the state mutably, between frames.
    fn updated(&mut self, _state: &mut AnyState) {}

    fn frame_began(&mut self, _timer: &Timer) {}

    /// An input's handler is about to get `value`, in the frame or step with this number.
    fn input_taken(&mut self, _system: u32, _number: u64, _value: &dyn Any) {}

    /// In a replay, the next value for an input's handler.
    fn supply_input(&mut self, _system: u32, _number: u64) -> Option<Box<dyn Any>> {
        None
    }

    fn system_ran(&mut self, _system: u32, _number: u64, _state: &mut AnyState) {}

    /// The frame is over. `state` is `None` if a fault ended it half way.
    fn frame_ended(&mut self, _timer: &Timer, _cut_after_steps: Option<u64>, _state: Option<&mut AnyState>) {}

    /// What an advance must wait for before it goes on.
    fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// The loop has paused, by a command or from inside. The caller of `pause` waits for what this returns.
    fn paused(&mut self) -> Option<BoxFuture<'static, ()>> {
        None
    }

    /// The loop has ended, and waits for what this returns.
    fn ended(&mut self, _ending: &Ending, _state: &mut AnyState) -> Option<BoxFuture<'static, ()>> {
        None
    }
}
