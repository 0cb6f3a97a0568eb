//! A loop that stands in its past, and the new timeline that starts when it goes on from there.

use std::mem::swap;
use std::sync::Arc;
use std::time::Duration;

use super::{Life, Sim, SimEvent};
use crate::model::{AnyValue, Timer, Wakes};
use crate::ports::{Exchange, PortData, Replayed};

/// Which timeline a loop is on, and where in it.
#[derive(Default)]
pub(super) struct Timeline {
    pub branch: u64,
    /// Set while it stands at an earlier frame than it has reached.
    pub present: Option<Box<Aside>>,
}

/// All that a rewind changes in a loop, as the very values that they were at one frame.
pub(crate) struct Aside {
    state: ExchangeState,
    ports: Vec<Exchange>,
    timer: Timer,
    /// The systems', and then the roots'.
    switches: Vec<bool>,
    wakes: Wakes,
    half_updated: bool,
    catch_up_changed: bool,
}

/// Each call exchanges a loop's state with the one that it keeps.
pub(crate) type ExchangeState = Box<dyn FnMut(&mut AnyValue) + Send>;

impl Sim {
    /// The number of the timeline that it is on.
    pub fn branch(&self) -> u64 {
        self.cold.timeline.branch
    }

    /// That number never goes back.
    pub fn raise_branch(&mut self, branch: u64) {
        self.cold.timeline.branch = self.cold.timeline.branch.max(branch);
        self.renew_context();
    }

    /// Whether it stands at an earlier frame than it has reached.
    pub fn is_rewound(&self) -> bool {
        self.cold.timeline.present.is_some()
    }

    fn replayed_ports(&self) -> impl Iterator<Item = Arc<dyn Replayed>> {
        self.cold.ports.iter().filter_map(|entry| entry.port.clone().replayed())
    }

    /// Takes the loop out, and leaves it with another state and empty ports, ready to load a keyframe.
    pub fn set_aside(&mut self, mut state: ExchangeState) -> Aside {
        state(self.state.get());
        let systems = self.systems.iter().map(|entry| entry.switched_on);
        Aside {
            state,
            ports: self.replayed_ports().map(|port| port.load_keyframe(PortData::default())).collect(),
            timer: self.timer.clone(),
            switches: systems.chain(self.cold.roots.iter().map(|(_, on)| *on)).collect(),
            wakes: self.cold.demand.wakes.clone(),
            half_updated: self.cold.damage.half_updated,
            catch_up_changed: self.cold.declared.catch_up_changed,
        }
    }

    /// Makes the loop what was set aside, even from the middle of a frame, and returns what it was.
    pub fn exchange(&mut self, mut aside: Aside) -> Aside {
        (aside.state)(self.state.get());
        for port in &mut aside.ports {
            port();
        }
        let systems = self.systems.iter_mut().map(|entry| &mut entry.switched_on);
        for (own, other) in systems.chain(self.cold.roots.iter_mut().map(|(_, on)| on)).zip(&mut aside.switches) {
            swap(own, other);
        }
        swap(&mut self.timer, &mut aside.timer);
        swap(&mut self.cold.demand.wakes, &mut aside.wakes);
        swap(&mut self.cold.damage.half_updated, &mut aside.half_updated);
        swap(&mut self.cold.declared.catch_up_changed, &mut aside.catch_up_changed);
        self.apply_switches();
        self.renew_context();
        aside
    }

    /// Keeps what was set aside as the present, until the loop goes on from an earlier frame.
    pub fn keep_as_present(&mut self, present: Aside) {
        self.cold.timeline.present = Some(Box::new(present));
    }

    /// Puts a loop that stands in its past at the present again, and returns where it stood.
    pub fn go_to_present(&mut self) -> Option<Aside> {
        let present = self.cold.timeline.present.take()?;
        Some(self.exchange(*present))
    }

    /// Undoes [`go_to_present`](Self::go_to_present).
    pub fn go_back(&mut self, stood: Option<Aside>) {
        if let Some(stood) = stood {
            let present = self.exchange(stood);
            self.keep_as_present(present);
        }
    }

    /// Shows `look` the present, wherever the loop stands.
    pub fn at_present<R>(&mut self, look: impl FnOnce(&mut Self) -> R) -> R {
        let stood = self.go_to_present();
        let seen = look(self);
        self.go_back(stood);
        seen
    }

    /// Comes before anything that moves the simulation. Frames that are run again move nothing.
    pub(super) fn go_on(&mut self) {
        if self.is_rewound() && !self.is_replay() {
            self.cold.timeline.present = None;
            self.cold.damage.broken_after.retain(|frame| *frame <= self.timer.frame());
            let branch = self.cold.timeline.branch.saturating_add(1);
            self.raise_branch(branch);
            self.cold.damage.update_panicked_after.take_if(|_| !self.cold.damage.half_updated);
            for port in self.replayed_ports() {
                port.branched();
            }
            self.tell(SimEvent::Branched(branch));
        }
    }

    /// Makes a loop live again that has run recorded frames, whatever came of them.
    pub fn end_rerun(&mut self) {
        self.swap_source(None);
        self.life = Life::Going;
    }

    /// The last step of a rewind. `before` was the loop's timer.
    pub fn finish_rewind(&mut self, before: &Timer, now: Duration) {
        let is_rewound = self.is_rewound();
        // The time since the last on-demand frame is part of the present.
        if is_rewound || !self.timer.is_on_demand() {
            self.timer.restart_pace(before, now);
        }
        self.timer.set_idle(now, before.is_idle());
        self.cold.damage.half_updated |=
            self.cold.damage.update_panicked_after.is_some_and(|frame| frame <= self.timer.frame());
        // A request from outside waits, as an input's values do.
        if self.cold.demand.requested_after.take() == Some(before.frame()) {
            self.timer.request_frame(now);
            self.cold.demand.requested_after = Some(self.timer.frame());
        }
        for port in self.replayed_ports() {
            port.rewound(is_rewound);
        }
        self.ask_to_publish();
    }
}
