use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::model::Busy;

/// The mark that a loop leaves before it calls a user's code.
#[derive(Debug)]
pub(crate) struct Activity {
    since_ns: AtomicU64,
    /// A system's position, or one of the constants.
    code: AtomicU32,
    /// The position of the system for whose sake the loop runs on other threads, or `RESTING`.
    blocker: AtomicU32,
}

impl Activity {
    const RESTING: u32 = u32::MAX;
    pub const CLOSURE: u32 = u32::MAX - 1;

    pub fn new() -> Self {
        Self {
            since_ns: AtomicU64::new(0),
            code: AtomicU32::new(Self::RESTING),
            blocker: AtomicU32::new(Self::RESTING),
        }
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

    pub fn set_blocker(&self, position: Option<u32>) {
        self.blocker.store(position.unwrap_or(Self::RESTING), Ordering::Relaxed);
    }

    pub(super) fn blocker(&self) -> Option<usize> {
        Some(self.blocker.load(Ordering::Relaxed)).filter(|code| *code != Self::RESTING).map(|code| code as usize)
    }

    /// The time is never older than the code's own, so a reader that races a writer cannot see a false stall.
    pub(super) fn read(&self, system: impl FnOnce(usize) -> Busy) -> (Option<Busy>, u64) {
        let busy = match self.code.load(Ordering::Acquire) {
            Self::RESTING => None,
            Self::CLOSURE => Some(Busy::Closure),
            position => Some(system(position as usize)),
        };
        (busy, self.since_ns.load(Ordering::Relaxed))
    }
}
