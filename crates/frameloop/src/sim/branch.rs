//! A loop that stands in its past, and the new timeline that starts when it goes on from there.

use std::time::Duration;

use super::{Life, Sim};
use crate::model::Timer;

impl Sim {
    /// The number of the timeline that it is on.
    pub fn branch(&self) -> u64 {
        self.cold.branch
    }

    /// That number never goes back.
    pub fn raise_branch(&mut self, branch: u64) {
        self.cold.branch = self.cold.branch.max(branch);
        self.renew_context();
    }

    /// Whether it stands at an earlier frame than it has reached.
    pub fn is_rewound(&self) -> bool {
        self.cold.is_rewound
    }

    pub fn set_rewound(&mut self, is_rewound: bool) {
        self.cold.is_rewound = is_rewound;
    }

    /// Comes before anything that moves the simulation.
    pub(super) fn go_on(&mut self) {
        if std::mem::take(&mut self.cold.is_rewound) {
            let branch = self.cold.branch.saturating_add(1);
            self.raise_branch(branch);
            self.cold.update_panicked_after.take_if(|_| !self.cold.half_updated);
            self.cold.ports.iter().for_each(|entry| entry.port.clone().branched());
            self.seams.iter_mut().for_each(|seams| seams.tell(|listener| listener.branched(branch)));
        }
    }

    /// Makes a loop live again that has been loaded, and has run recorded frames. `before` was its timer.
    pub fn finish_rewind(&mut self, before: &Timer, is_rewound: bool, now: Duration) {
        self.timer.restart_pace(before, now);
        self.cold.is_rewound = is_rewound;
        self.cold.half_updated |= self.cold.update_panicked_after.is_some_and(|frame| frame <= self.timer.frame());
        // A request from outside waits, as an input's values do.
        if self.cold.requested_after.take() == Some(before.frame()) {
            self.timer.request_frame(now);
            self.cold.requested_after = Some(self.timer.frame());
        }
        self.cold.ports.iter().for_each(|entry| entry.port.rewound(is_rewound));
        self.seams.iter_mut().for_each(|seams| seams.tell(|listener| listener.rewound()));
        self.ask_to_publish();
    }

    /// Puts all but the state and the ports back as they were, even from the middle of a frame.
    #[cfg(feature = "replay")]
    pub fn undo_rewind(&mut self, saved: &super::Saved, timer: Timer, was_rewound: bool, now: Duration) {
        // It has saved these values itself.
        self.load(saved, false, now).ok();
        (self.life, self.timer, self.cold.is_rewound) = (Life::Going, timer, was_rewound);
    }
}
