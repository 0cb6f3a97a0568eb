//! The commands that move simulated time, or wait for it.

use std::time::Duration;

use super::Handle;
use crate::base::log::log;
use crate::base::shield::shield;
use crate::link::Command;
use crate::model::{Error, Status};
use crate::sim::Advance;

/// # Stepping and waiting
impl<S: ?Sized> Handle<S> {
    pub(crate) async fn run_advance(&self, advance: Advance) -> Result<Status, Error> {
        let interrupts = self.link().life.interrupts();
        self.ask(|reply| Command::Advance { plan: advance, interrupts, reply }).await
    }

    /// Runs one frame on a paused loop, up to the schedule's `count`-th next step. For 0, the frame is empty.
    ///
    /// # Errors
    ///
    /// If the schedule is unknown or disabled; and as [`advance`](Self::advance).
    pub async fn advance_steps(&self, schedule: impl AsRef<str>, count: u64) -> Result<Status, Error> {
        self.run_advance(Advance::Steps(schedule.as_ref().into(), count)).await
    }

    /// Cuts short the advance under way at its current step, and calls off those that are waiting. Their callers get
    /// [`Error::AdvanceCut`], and the loop stays paused. It returns at once, and does not touch later advances.
    pub fn interrupt(&self) {
        log!(info, "loop" = self.name(), command = "Interrupt", "command");
        self.link().life.interrupt();
    }

    /// Like [`interrupt`](Self::interrupt), and answers once those advances have stopped, with where the loop stands.
    ///
    /// # Errors
    ///
    /// Those of [every command](Handle#errors).
    ///
    /// # Cancel safety
    ///
    /// Once polled, it interrupts even if the future is dropped.
    pub async fn interrupt_and_wait(&self) -> Result<Status, Error> {
        self.link().check_outside()?;
        self.interrupt();
        self.ask(Command::AfterAdvances).await
    }

    /// Asks an [on-demand](crate::Builder::on_demand) loop for a frame, as soon as the rate allows, and returns at
    /// once. Other loops ignore it.
    pub fn request_frame(&self) {
        if self.link().about.on_demand {
            self.link().mailbox.request_frame();
        }
    }

    /// Waits until the end of the frame that takes the loop `duration` of simulated time further. It follows pause,
    /// speed and advance.
    ///
    /// # Errors
    ///
    /// [`Error::Full`] if 65,536 tasks are sleeping on this loop; and those of [every command](Handle#errors), also if
    /// the loop ends first.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe, and a cancelled sleep leaves nothing behind. A new call counts from its own start.
    pub async fn sleep(&self, duration: Duration) -> Result<(), Error> {
        shield(async { self.link().ask(|reply| Command::Sleep { duration, reply }).await?.woken().await }).await
    }
}
