//! The way from a loop's handles to whichever set of actors has it now.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Command;
use crate::base::fence::lock;
use crate::base::time::Origin;
use crate::model::EndReason;

/// How many commands may wait for one loop. Further callers wait for room, so a stuck loop holds up no other.
const COMMAND_CAPACITY: usize = 64;

/// A set of actors, as its loops see it. No method waits.
pub(crate) trait Home: Send + Sync {
    /// Hands the command back if the actors are gone.
    fn command(&self, loop_id: u64, command: Box<Command>) -> Result<(), Box<Command>>;

    fn signal(&self, loop_id: u64);

    /// Replaces one loop's part of the load.
    fn reweigh(&self, old: u64, new: u64);

    /// Whether a loop that blocks is moved to other threads.
    fn moves_loops(&self) -> bool;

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
    /// Held while sending, so that a move never overtakes a message.
    address: Mutex<Address>,
    room: Semaphore,
    /// A signal is on its way to the control actor.
    signalled: AtomicBool,
    frame_requested: AtomicBool,
}

struct Address {
    home: Arc<dyn Home>,
    /// The nanoseconds of each second that the loop is likely to take there.
    weight: u64,
}

impl Mailbox {
    pub(super) fn new(loop_id: u64, home: Arc<dyn Home>) -> Self {
        Self {
            loop_id,
            address: Mutex::new(Address { home, weight: 0 }),
            room: Semaphore::new(COMMAND_CAPACITY),
            signalled: AtomicBool::new(false),
            frame_requested: AtomicBool::new(false),
        }
    }

    pub fn home(&self) -> Arc<dyn Home> {
        lock(&self.address).home.clone()
    }

    /// Changes the address, if `deliver` gets the loop there. Nothing can be sent while it runs.
    pub fn move_to<E>(&self, home: Arc<dyn Home>, deliver: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let mut address = lock(&self.address);
        deliver()?;
        address.home.reweigh(address.weight, 0);
        home.reweigh(0, address.weight);
        address.home = home;
        Ok(())
    }

    pub fn weight(&self) -> u64 {
        lock(&self.address).weight
    }

    pub fn set_weight(&self, weight: u64) {
        let address = &mut *lock(&self.address);
        if weight != address.weight {
            address.home.reweigh(std::mem::replace(&mut address.weight, weight), weight);
        }
    }

    /// Waits for room and sends the command. Returns `false` if the loop has closed, or its actors are gone.
    pub(super) async fn send(&self, command: Command) -> bool {
        let Ok(room) = self.room.acquire().await else { return false };
        room.forget();
        // A command that comes back can hold a handle, whose drop needs the lock.
        let sent = lock(&self.address).home.command(self.loop_id, Box::new(command));
        sent.is_ok()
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
            lock(&self.address).home.signal(self.loop_id);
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
