//! What a node was told, and the times that follow from its lease.

use std::time::Duration;

use crate::Error;

/// How many matches one claim or one message takes. A drain's gaps grow with it, and its total time falls.
pub(crate) const BATCH: usize = 64;

/// How long work that goes batch by batch waits for one. What takes longer goes on beside the next batch, so a match that
/// is stuck holds up no other for long.
pub(crate) const WAIT_FOR_BATCH: Duration = Duration::from_millis(500);

/// The largest checkpoint: half of what both databases take in one value.
pub(crate) const MAX_CHECKPOINT_BYTES: usize = 512 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub address: String,
    pub lease: Duration,
    pub checkpoint_period: Duration,
    pub max_saved_bytes: usize,
    pub max_takeovers: u64,
    pub probation: Duration,
    pub runs_through_outages: bool,
    pub max_start_time: Duration,
    pub sleep_after: Option<Duration>,
    pub results_expire_after: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            address: String::new(),
            lease: Duration::from_secs(10),
            checkpoint_period: Duration::from_secs(5),
            max_saved_bytes: 64 << 20,
            max_takeovers: 3,
            probation: Duration::from_secs(60),
            runs_through_outages: false,
            max_start_time: Duration::from_secs(10),
            sleep_after: None,
            results_expire_after: None,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<(), Error> {
        fn within<T: PartialOrd + std::fmt::Debug>(what: &str, given: T, min: T, max: T) -> Result<(), Error> {
            let problem = || Error::invalid(format!("{what} is {given:?}, but must be from {min:?} to {max:?}"));
            if min <= given && given <= max { Ok(()) } else { Err(problem()) }
        }
        let moment = Duration::from_millis(1);
        let day = Duration::from_secs(86_400);
        within("the lease", self.lease, Duration::from_millis(100), day)?;
        within("the period of checkpoints", self.checkpoint_period, moment, day)?;
        within("the time that clears the count of takeovers", self.probation, moment, day)?;
        within("max_start_time", self.max_start_time, moment, day)?;
        if let Some(time) = self.sleep_after {
            within("sleep_after", time, moment, day)?;
        }
        if let Some(time) = self.results_expire_after {
            within("expire_results_after", time, moment, day * 36_500)?;
        }
        within("the number of takeovers", self.max_takeovers, 1, 1_000)?;
        within("max_saved_bytes", self.max_saved_bytes, 1, MAX_CHECKPOINT_BYTES / 2)?;
        within("the length of the address in bytes", self.address.len(), 0, 1_024)
    }

    pub fn renewal_period(&self) -> Duration {
        self.lease / 5
    }

    /// How long the gates stay open after sending a renewal that is then acknowledged. The last fifth of the lease is for frames
    /// under way, and for clocks that differ.
    pub fn gate_time(&self) -> Duration {
        self.lease * 4 / 5
    }

    /// The time between two looks for matches without a node, and between two tries of a statement.
    pub fn beat(&self) -> Duration {
        (self.lease / 20).clamp(Duration::from_millis(20), Duration::from_millis(500))
    }

    /// How long a node waits for one statement, for one hand-over, or for a match on its way to a chosen node.
    pub fn patience(&self) -> Duration {
        (self.lease / 2).clamp(Duration::from_secs(2), Duration::from_secs(5))
    }

    /// The time between two looks for sleeping matches that fall due. Each look wakes those that are due before the next.
    pub fn wake_period(&self) -> Duration {
        self.beat().min(Duration::from_millis(200))
    }

    /// A node that has not collected a message in this time counts as away.
    pub fn pickup_limit(&self) -> Duration {
        self.patience() / 2
    }
}
