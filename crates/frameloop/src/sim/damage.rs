//! What faults and panics have done to the state.

use super::Sim;

#[derive(Default)]
pub(super) struct Damage {
    /// Some code has stopped half way through changing the state, at any time.
    pub half_updated: bool,
    /// The frame after which an update first panicked on this branch. A recording has only the state that it left.
    pub update_panicked_after: Option<u64>,
    /// The frames, of the kept past and the present, after which a fault or a panic left the state half changed, and no resume
    /// or update followed. A recording does not hold them.
    pub broken_after: Vec<u64>,
}

impl Sim {
    /// Whether the state is as a fault or a panic has left it, and nothing has gone on from there: no frame, no resume
    /// and no update.
    pub fn is_broken(&self) -> bool {
        self.cold.damage.broken_after.contains(&self.timer.frame())
    }

    /// Frames that are run again change nothing of this.
    pub fn set_broken(&mut self, is_broken: bool) {
        if !self.is_replay() {
            let frame = self.timer.frame();
            let kept = self.past().map_or(frame, |past| *past.start())..frame;
            self.cold.damage.broken_after.retain(|earlier| kept.contains(earlier));
            self.cold.damage.broken_after.extend(is_broken.then_some(frame));
        }
    }
}
