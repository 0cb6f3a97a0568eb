//! What every kind of port has: a name, a bound, a count of refusals, and its one loop.

use std::any::type_name;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::base::fence::lock;
use crate::model::{Codec, Error, Owner, PortKind, Tick, check_range};

/// Far more than a frame can handle.
pub(super) const MAX_CAPACITY: usize = 1 << 24;

#[repr(C)] // Senders and frames read the first two fields.
pub(crate) struct PortBase {
    /// Set once a loop that sleeps until it is signalled has claimed it.
    may_rouse: AtomicBool,
    refused: AtomicU64,
    pub kind: PortKind,
    pub name: Arc<str>,
    pub capacity: usize,
    /// The name of its values' type, for messages.
    pub type_name: &'static str,
    /// How the values that it holds are saved, if they can be.
    pub codec: Option<Codec>,
    /// How those for its handler are recorded. Only in a job are they others: the answers.
    pub recorded_codec: Option<Codec>,
    claim: Mutex<Option<Claim>>,
}

/// All that a port knows of its loop.
#[derive(Clone)]
pub(crate) struct Claim {
    pub loop_id: u64,
    /// Whether the loop sleeps until it is signalled.
    pub on_demand: bool,
    /// Whether it idles when it is empty.
    pub idles: bool,
    pub owner: Weak<dyn Owner>,
}

impl PortBase {
    pub(super) fn new<T>(kind: PortKind, name: &str, capacity: usize, codec: Option<Codec>) -> Self {
        Self {
            may_rouse: AtomicBool::new(false),
            refused: AtomicU64::new(0),
            kind,
            name: name.into(),
            capacity,
            type_name: type_name::<T>(),
            codec,
            recorded_codec: codec,
            claim: Mutex::new(None),
        }
    }

    /// Refuses settings that are out of range.
    pub(super) fn check(&self) -> Result<(), Error> {
        check_range(format_args!("the capacity of the {} {:?}", self.kind, self.name), self.capacity, 1, MAX_CAPACITY)
    }

    /// Ties the port to its one loop.
    pub fn claim(&self, claim: Claim) -> Result<(), Error> {
        let mut own = lock(&self.claim);
        if own.is_some() {
            return Err(Error::PortInUse { kind: self.kind, name: self.name.to_string() });
        }
        self.may_rouse.store(claim.on_demand, Ordering::SeqCst);
        *own = Some(claim);
        Ok(())
    }

    /// Undoes this loop's claim, if it has one.
    pub fn release(&self, loop_id: u64) {
        lock(&self.claim).take_if(|claim| claim.loop_id == loop_id);
    }

    pub fn refused(&self) -> u64 {
        self.refused.load(Ordering::Relaxed)
    }

    pub(super) fn loop_id(&self) -> Option<u64> {
        lock(&self.claim).as_ref().map(|claim| claim.loop_id)
    }

    pub(super) fn owner(&self) -> Option<Arc<dyn Owner>> {
        lock(&self.claim).as_ref()?.owner.upgrade()
    }

    /// Whether the port belongs to the loop that made this tick.
    pub(super) fn is_of(&self, tick: &Tick) -> bool {
        let claim = lock(&self.claim);
        claim.as_ref().zip(tick.owner()).is_some_and(|(claim, owner)| std::ptr::addr_eq(claim.owner.as_ptr(), owner))
    }

    /// Tells an on-demand loop that a value is waiting. It finds those left over after a frame by itself.
    #[inline]
    pub(super) fn rouse(&self) {
        if self.may_rouse.load(Ordering::SeqCst) {
            self.signal_owner(|claim| claim.on_demand);
        }
    }

    fn signal_owner(&self, is_concerned: fn(&Claim) -> bool) {
        let sleeping =
            lock(&self.claim).as_ref().filter(|claim| is_concerned(claim)).map(|claim| claim.owner.upgrade());
        if let Some(owner) = sleeping.flatten() {
            owner.signal();
        }
    }

    /// Tells a loop that idles when it is empty that the port's part in that has changed.
    pub(super) fn reconsider_idling(&self) {
        self.signal_owner(|claim| claim.idles);
    }

    pub(super) fn count_refusals(&self, count: u64) {
        self.refused.fetch_add(count, Ordering::Relaxed);
        if let Some(owner) = self.owner() {
            owner.count_refusals(self.kind, &self.name, count);
        }
    }
}
