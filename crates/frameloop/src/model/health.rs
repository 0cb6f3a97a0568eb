use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use crate::SystemInfo;
use crate::link::shared::Shared;

/// What a loop is doing right now, from [`Handle::health`](crate::Handle::health).
///
/// It is read without asking any actor, so it answers while a system hangs or blocks its thread. It displays as a
/// sentence, such as `in system "save" (stage After) for 3.2s`.
#[derive(Clone, Debug)]
pub struct Health {
    busy: Option<Busy>,
    busy_for: Duration,
    overdue: Duration,
}

#[derive(Clone, Debug)]
enum Busy {
    System(SystemInfo),
    Closure,
}

impl Health {
    pub(crate) fn of(shared: &Shared) -> Self {
        let (code, since_ns) = shared.activity.read();
        let deadline_ns = shared.board().deadline_ns;
        let now_ns = shared.about.actors.now_ns_from_outside();
        let busy = match code {
            Activity::RESTING => None,
            Activity::CLOSURE => Some(Busy::Closure),
            system => shared.about.systems.get(system as usize).cloned().map(Busy::System),
        };
        let age = |time_ns| Duration::from_nanos(now_ns.saturating_sub(time_ns));
        Self { busy_for: if busy.is_some() { age(since_ns) } else { Duration::ZERO }, busy, overdue: age(deadline_ns) }
    }

    /// The system that is running or waiting.
    pub fn system(&self) -> Option<&SystemInfo> {
        match &self.busy {
            Some(Busy::System(system)) => Some(system),
            _ => None,
        }
    }

    /// How long that system, or a closure given to `with` or `update`, has been at it.
    ///
    /// To spare quick systems a reading of the clock each, the count for one of them may start with its frame.
    pub fn busy_for(&self) -> Duration {
        self.busy_for
    }

    /// How long the unfinished frame has been due. It also grows while a neighbour blocks the actors.
    pub fn overdue(&self) -> Duration {
        self.overdue
    }

    /// Whether the loop has been in one system or closure for `limit` or longer.
    pub fn is_stuck(&self, limit: Duration) -> bool {
        self.busy.is_some() && self.busy_for >= limit
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.busy {
            Some(Busy::System(system)) => {
                write!(f, "in system {:?} ({}) for {:.1?}", system.name(), system.place(), self.busy_for)
            }
            Some(Busy::Closure) => write!(f, "in a closure given to with or update for {:.1?}", self.busy_for),
            None if self.overdue.is_zero() => f.write_str("between frames"),
            None => write!(f, "waiting for its actors, {:.1?} overdue", self.overdue),
        }
    }
}

/// The mark that a loop leaves before it calls a user's code.
#[derive(Debug)]
pub(crate) struct Activity {
    since_ns: AtomicU64,
    /// A system's position, or one of the constants.
    code: AtomicU32,
}

impl Activity {
    const RESTING: u32 = u32::MAX;
    pub const CLOSURE: u32 = u32::MAX - 1;

    pub fn new() -> Self {
        Self { since_ns: AtomicU64::new(0), code: AtomicU32::new(Self::RESTING) }
    }

    #[inline]
    pub fn begin(&self, code: u32, now_ns: u64) {
        self.since_ns.store(now_ns, Ordering::Relaxed);
        self.code.store(code, Ordering::Release);
    }

    #[inline]
    pub fn rest(&self) {
        self.code.store(Self::RESTING, Ordering::Relaxed);
    }

    /// The time is never older than the code's own, so a reader that races a writer cannot see a false stall.
    fn read(&self) -> (u32, u64) {
        (self.code.load(Ordering::Acquire), self.since_ns.load(Ordering::Relaxed))
    }
}
