//! The last save of a loop whose runtime shuts down under it, as when `main` returns.

use std::future::ready;
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use super::EndSave;
use super::stage::SLICE_STEPS;
use crate::base::fence;
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::link::Link;
use crate::model::{Cause, EndReason, Ending, Stage};
use crate::sim::{Life, Sim, Turn};

/// Blocks until the loop is saved, unless it has been broken off in the middle of a system.
pub(super) fn save_at_once(sim: &mut Sim, link: &Link, save: EndSave) {
    let home = link.mailbox.home();
    if link.life.is_abandoned() || home.why_gone() == EndReason::ActorPanicked {
        return;
    }
    let (_runtime, _inside) = (fence::catch(|| home.runtime().enter()), Inside::enter(link.about.id));
    let now = Duration::from_nanos(home.now_ns());
    if sim.is_replay() {
        sim.end_rerun();
    }
    sim.go_to_present();
    if sim.is_in_frame() {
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
    let ending = Ending { reason, fault: None, half_updated: sim.is_half_updated() };
    match save(sim, now, &ending) {
        Ok(saving) => drop(saving),
        Err(error) => log!(error, "loop" = link.name(), "{error}"),
    }
}

/// Runs the rest of a frame that was on its way from one actor to the next. A long one is cut short, and an async system
/// that would have to wait is cancelled.
fn finish_frame(sim: &mut Sim, now: Duration) {
    let Some(reached) = sim.stage() else { return };
    for stage in Stage::ALL.into_iter().skip_while(|stage| *stage != reached) {
        if stage != reached {
            sim.begin_stage(stage);
        }
        loop {
            match sim.next_turn(stage) {
                Turn::Ask(_) => drop(sim.ask_guards()),
                Turn::Call(_) => drop(sim.call_system()),
                Turn::Await(_) => {
                    let limit = pin!(ready(Cause::Cancelled(Duration::ZERO)));
                    drop(pin!(sim.await_system(limit)).poll(&mut Context::from_waker(Waker::noop())));
                }
                Turn::Review(_) => sim.review(),
                Turn::Step => {
                    if sim.steps_in_frame() >= SLICE_STEPS.into() {
                        sim.cut_frame();
                    }
                    if !sim.take_step() {
                        break;
                    }
                }
                Turn::Done => break,
            }
        }
    }
    sim.end_frame(now);
}
