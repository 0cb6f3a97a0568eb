//! The last save of a loop whose runtime shuts down under it, as when `main` returns.

use std::future::ready;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use crate::base::fence;
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::link::Link;
use crate::model::{Cause, EndReason, Ending, Error};
use crate::sim::{self, Life, Progress, Runner, SLICE_STEPS, Sim};

/// Blocks until the loop is saved, unless it has been broken off in the middle of a system.
pub(crate) fn save_at_once(
    sim: &mut Sim,
    link: &Link,
    save: impl FnOnce(&mut Sim, Duration, &Ending) -> Result<(), Error>,
) {
    let home = link.mailbox.home();
    if link.life.is_abandoned() || home.why_gone() == EndReason::ActorPanicked {
        return;
    }
    let _runtime = fence::catch(|| home.runtime().enter());
    let _inside = Inside::enter(link.about.id);
    let now = Duration::from_nanos(home.now_ns());
    if sim.is_replay() {
        sim.end_rerun();
    }
    sim.go_to_present();
    if sim.is_in_frame() && !sim.has_lost_a_system() {
        finish_frame(sim, now);
    }
    if sim.is_in_frame() || matches!(sim.life(), Life::Faulted(_)) {
        log!(error, "loop" = link.name(), "not saved: its runtime shut down while a system waited, or after a fault");
        return;
    }
    let reason = link.life.end_reason().unwrap_or(EndReason::RuntimeGone);
    for entry in sim.ports().iter() {
        entry.port.seal(reason);
    }
    let ending = Ending::new(reason, None, sim.is_half_updated());
    if let Err(error) = save(sim, now, &ending) {
        log!(error, "loop" = link.name(), "{error}");
    }
}

/// Cuts a long frame short.
struct Hurried<'a>(&'a mut Sim);

impl Runner for Hurried<'_> {
    fn sim(&mut self) -> &mut Sim {
        self.0
    }

    fn before_step(&mut self) -> bool {
        if self.0.steps_in_frame() >= SLICE_STEPS.into() {
            self.0.cut_frame();
        }
        false
    }
}

/// Runs the rest of a frame that was on its way from one actor to the next. An async system that would have to wait is cancelled.
fn finish_frame(sim: &mut Sim, now: Duration) {
    while let Progress::Await(_) = sim::run_frame(&mut Hurried(sim)) {
        let limit = pin!(ready(Cause::Cancelled(Duration::ZERO)));
        drop(pin!(sim.await_system(limit)).poll(&mut Context::from_waker(Waker::noop())));
    }
    sim.end_frame(now);
}
