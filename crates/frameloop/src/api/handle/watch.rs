//! What a handle can do without asking an actor.

use tokio::sync::broadcast;

use crate::base::guard::lock;
use crate::{FrameTick, Handle, Health, Presence, Profile, Status, SystemInfo};

impl<S: ?Sized> Handle<S> {
    /// The status after the last frame or command. It answers even while a system is stuck, or the loop has ended, so
    /// it can be one frame behind.
    pub fn status(&self) -> Status {
        self.shared().status()
    }

    /// Which system the loop is in, and for how long.
    pub fn health(&self) -> Health {
        Health::of(self.shared())
    }

    /// The loop's systems, in the order of a frame.
    pub fn systems(&self) -> &[SystemInfo] {
        &self.shared().about.systems
    }

    /// Hears the tick of each frame that finishes from now on.
    ///
    /// A subscriber never holds up the loop. One that falls over 256 frames behind is told how many it missed, and
    /// goes on. The channel closes when the loop ends.
    pub fn subscribe(&self) -> broadcast::Receiver<FrameTick> {
        self.shared().subscribe()
    }

    /// Says that someone is present for as long as the guard lives; see
    /// [`idle_when_empty`](crate::Builder::idle_when_empty).
    pub fn enter(&self) -> Presence {
        Presence::new(self.shared().clone())
    }

    /// Starts or stops timing each system, from the next frame on. It costs one reading of the clock a system.
    pub fn set_profiling(&self, on: bool) {
        self.shared().set_profiling(on);
    }

    /// Whether each system is being timed.
    pub fn is_profiling(&self) -> bool {
        self.shared().is_profiling()
    }

    /// The cost of each system over the last 240 frames that were timed.
    pub fn profile(&self) -> Profile {
        lock(&self.shared().history).profile(&self.shared().about.systems)
    }
}
