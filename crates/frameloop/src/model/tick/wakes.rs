use std::time::Duration;

use crate::model::SystemId;

/// The simulated times at which systems want to be woken: at most one for each.
#[derive(Clone, Default)]
pub(crate) struct Wakes(Vec<Wake>);

#[derive(Clone)]
struct Wake {
    system: SystemId,
    time: Duration,
    /// The frame in which it asked. Only a later frame can be the answer.
    asked_in: u64,
}

impl Wakes {
    pub fn set(&mut self, system: SystemId, time: Option<Duration>, frame: u64) {
        self.0.retain(|wake| wake.system != system);
        self.0.extend(time.map(|time| Wake { system, time, asked_in: frame }));
    }

    /// Forgets those that this frame has answered, and says whether there were any.
    pub fn answer(&mut self, frame: u64, elapsed: Duration) -> bool {
        let before = self.0.len();
        self.0.retain(|wake| wake.time > elapsed || wake.asked_in == frame);
        self.0.len() < before
    }

    /// Like `clone_from`, which a derived `Clone` does not spare the allocation.
    pub fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    pub fn earliest(&self) -> Option<Duration> {
        self.iter().map(|(_, time)| time).min()
    }

    pub fn iter(&self) -> impl Iterator<Item = (SystemId, Duration)> {
        self.0.iter().map(|wake| (wake.system, wake.time))
    }
}
