//! A `tracing` subscriber that panics on the threads of some seeds, and wants nothing on the others.

use std::cell::Cell;
use std::sync::Once;

use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::{Interest, set_global_default};
use tracing::{Event, Metadata, Subscriber};

use crate::game::panic_quietly;

/// Every frame has several spans, and a panic takes microseconds. A prime, so that each kind of call has its turn.
const SPAN_CALLS_PER_PANIC: u64 = 23;

thread_local! {
    static IS_BROKEN: Cell<bool> = const { Cell::new(false) };
    static SPAN_CALLS: Cell<u64> = const { Cell::new(0) };
    static PANICS: Cell<u64> = const { Cell::new(0) };
}

/// For this thread.
pub fn set_broken(is_broken: bool) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| set_global_default(BrokenLog).unwrap());
    IS_BROKEN.set(is_broken);
    SPAN_CALLS.set(0);
}

/// How often it has panicked on this thread since the last call.
pub fn take_panics() -> u64 {
    PANICS.take()
}

fn fail() {
    PANICS.set(PANICS.get() + 1);
    panic_quietly()
}

fn fail_now_and_then() {
    SPAN_CALLS.set(SPAN_CALLS.get() + 1);
    if SPAN_CALLS.get().is_multiple_of(SPAN_CALLS_PER_PANIC) {
        fail();
    }
}

struct BrokenLog;

impl Subscriber for BrokenLog {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        IS_BROKEN.get()
    }

    fn event(&self, _: &Event<'_>) {
        fail();
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        fail_now_and_then();
        Id::from_u64(1)
    }

    fn enter(&self, _: &Id) {
        fail_now_and_then();
    }

    fn exit(&self, _: &Id) {
        fail_now_and_then();
    }

    fn try_close(&self, _: Id) -> bool {
        fail_now_and_then();
        false
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}
}
