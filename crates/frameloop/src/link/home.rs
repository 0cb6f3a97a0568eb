//! The way from a loop's handles to its actors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Command;
use crate::base::time::Origin;
use crate::model::EndReason;

/// How many commands may wait for one loop. Further callers wait for room, so a stuck loop holds up no other.
const COMMAND_CAPACITY: usize = 64;

/// The actors, as their loops see them. No method waits.
pub(crate) trait Home: Send + Sync {
    /// Hands the command back if the actors are gone.
    fn command(&self, loop_id: u64, command: Box<Command>) -> Result<(), Box<Command>>;

    fn signal(&self, loop_id: u64);

    /// The runtime that the actors are on.
    fn runtime(&self) -> &tokio::runtime::Handle;

    /// The time on that runtime, for code that may run anywhere: each has its own clock, which can be paused.
    fn now(&self) -> Instant;

    fn origin(&self) -> Origin;

    fn now_ns(&self) -> u64 {
        self.origin().ns_at(self.now())
    }

    /// Why a loop would be dropped without having ended.
    fn why_gone(&self) -> EndReason;
}

/// One loop's way in to its control actor.
pub(crate) struct Mailbox {
    loop_id: u64,
    home: Arc<dyn Home>,
    room: Semaphore,
    /// A signal is on its way to the control actor.
    signalled: AtomicBool,
    frame_requested: AtomicBool,
}

impl Mailbox {
    pub(super) fn new(loop_id: u64, home: Arc<dyn Home>) -> Self {
        Self {
            loop_id,
            home,
            room: Semaphore::new(COMMAND_CAPACITY),
            signalled: AtomicBool::new(false),
            frame_requested: AtomicBool::new(false),
        }
    }

    pub fn home(&self) -> &dyn Home {
        &*self.home
    }

    /// Waits for room and sends the command. Returns `false` if the loop has closed, or its actors are gone.
    pub(super) async fn send(&self, command: Command) -> bool {
        let Ok(room) = self.room.acquire().await else { return false };
        room.forget();
        self.home.command(self.loop_id, Box::new(command)).is_ok()
    }

    /// The control actor has taken a command to serve it.
    pub fn make_room(&self) {
        self.room.add_permits(1);
    }

    pub(super) fn close(&self) {
        self.room.close();
    }

    /// Has the control actor look at the loop again. It never waits, since at most one signal a loop is under way.
    pub fn signal(&self) {
        if !self.signalled.swap(true, Ordering::AcqRel) {
            self.home.signal(self.loop_id);
        }
    }

    pub fn is_signalled(&self) -> bool {
        self.signalled.load(Ordering::Acquire)
    }

    /// Lets the next signal through. The caller then looks at everything that a signal can be about.
    pub fn take_signal(&self) -> bool {
        self.signalled.swap(false, Ordering::AcqRel)
    }

    pub fn request_frame(&self) {
        self.frame_requested.store(true, Ordering::Release);
        self.signal();
    }

    pub fn take_frame_request(&self) -> bool {
        self.frame_requested.swap(false, Ordering::AcqRel)
    }
}
