//! What a handle can do without asking an actor.

use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::broadcast;

use super::Handle;
use crate::base::shield::shield;
use crate::link::Presence;
use crate::model::{EndReason, Error, FrameTick, Health, Mode, Profile, Status, SystemInfo};

/// # Watching and measuring
impl<S: ?Sized> Handle<S> {
    /// Waits for a status that meets `condition`, and returns it.
    ///
    /// The condition is asked at once, and again after each frame, command and fault, when someone enters or leaves,
    /// and at the loop's end; not when a value is sent to an input. The loop never waits for it, so a status that is
    /// soon replaced can be missed: ask for `frame() >= 60`, not `== 60`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), frameloop::Error> {
    /// let game = frameloop::Loop::builder(()).system("fixed", "break", |_, tick| tick.pause()).spawn()?;
    /// assert_eq!(game.handle().wait_for(|status| status.is_paused()).await?.frame(), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [every command](Handle#errors), if the loop has ended and its last status does not meet the condition.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it changes nothing.
    pub async fn wait_for(&self, mut condition: impl FnMut(&Status) -> bool) -> Result<Status, Error> {
        self.link().check_outside()?;
        let watch = self.link().bulletin.watch();
        shield(async {
            loop {
                let changed = pin!(watch.notified());
                match self.status() {
                    status if condition(&status) => return Ok(status),
                    status if status.mode() == Mode::Ended => return Err(self.link().ended_error()),
                    _ => changed.await,
                }
            }
        })
        .await
    }

    /// What first asked the loop to end, from the moment that anything has. Its last frame may still be under way.
    pub fn end_reason(&self) -> Option<EndReason> {
        self.link().life.end_reason()
    }

    /// Which system the loop is in, and for how long.
    pub fn health(&self) -> Health {
        self.link().health()
    }

    /// How long the loop will have nothing to do unless something comes from outside: until its next wake time, or
    /// [`Duration::MAX`] if it has none.
    ///
    /// Only a loop that is [idle](crate::Builder::idle_when_empty) or [on demand](crate::Builder::on_demand) rests, paused or not.
    /// It does not while someone is present or holds a seat, a job's work or a background task runs, or it is gated or rewound.
    /// Nor does an on-demand loop while a task waits in [`sleep`](Self::sleep), since no snapshot holds that.
    pub fn rests_for(&self) -> Option<Duration> {
        self.link().rests_for()
    }

    /// The loop's systems, in the order of a frame.
    pub fn systems(&self) -> &[SystemInfo] {
        &self.link().about.systems
    }

    /// Hears the tick of each frame that finishes from now on.
    ///
    /// A subscriber never holds up the loop. One that falls over 256 frames behind is told how many it missed, and
    /// goes on. The channel closes when the loop ends.
    pub fn subscribe(&self) -> broadcast::Receiver<FrameTick> {
        self.link().bulletin.subscribe()
    }

    /// Says that someone is present for as long as the guard lives; see
    /// [`idle_when_empty`](crate::Builder::idle_when_empty).
    pub fn enter(&self) -> Presence {
        Presence::new(self.link().clone())
    }

    /// Starts or stops timing each system, from the next frame on. It costs one reading of the clock a system.
    pub fn set_profiling(&self, on: bool) {
        self.link().profiling.store(on, Ordering::Relaxed);
    }

    /// Whether each system is being timed.
    pub fn is_profiling(&self) -> bool {
        self.link().is_profiling()
    }

    /// The cost of each system over the last 240 frames that were timed.
    pub fn profile(&self) -> Profile {
        self.link().profile()
    }
}
