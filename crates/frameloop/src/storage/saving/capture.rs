//! Taking a snapshot of a loop, and reading it back. Neither runs on the actors.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::snapshot::Snapshot;
use crate::base::apart;
use crate::link::Link;
use crate::model::{Codec, EndReason, ReplayError, SaveRules};
use crate::sim::{PortEntry, SavedPort, Sim};
use crate::storage::format::records::{END_REASONS, Opening};
use crate::storage::format::stamp::Stamp;
use crate::storage::format::values::{ReadBack, unsaveable_values};

/// A snapshot in the making.
pub(crate) struct Capture {
    rules: Arc<SaveRules>,
    stamp: Stamp,
    opening: Opening,
    state: Vec<u8>,
    /// Of the state, until it has been done. The ports' values are read back as they are encoded.
    read_back: Option<ReadBack>,
    /// The first thing that has not come back as it was.
    rejection: Option<ReplayError>,
}

impl Capture {
    /// The part for which the loop must wait. `end` is set if the loop ends with this snapshot.
    pub fn new(
        sim: &mut Sim,
        link: &Link,
        now: Duration,
        codec: Codec,
        end: Option<EndReason>,
    ) -> Result<Self, ReplayError> {
        let mut capture = Self::without_ports(sim, link, now, codec, end)?;
        capture.save_ports(sim.ports())?;
        Ok(capture)
    }

    pub fn without_ports(
        sim: &mut Sim,
        link: &Link,
        now: Duration,
        codec: Codec,
        end: Option<EndReason>,
    ) -> Result<Self, ReplayError> {
        let rules = sim.save_rules();
        let state = rules.encode_state(codec.encode, sim.state())?;
        let read_back = rules.read_back(codec, sim.state(), &state);
        let code = (0..).zip(END_REASONS).find(|(_, reason)| Some(*reason) == end).map(|(code, _)| code);
        let mut opening = Opening { end: code, state: Some(rules.encoding), ..rules.opening(sim, now) };
        // Whoever restores a loop that stands in its past goes on from there.
        opening.saved.branch = opening.saved.branch.saturating_add(sim.is_rewound().into());
        let stamp = Stamp::new(sim, link, now, &rules.ancestors, end.is_some());
        Ok(Self { rules, stamp, opening, state, read_back, rejection: None })
    }

    /// Reads the state back, unless that has been done, and says whether all has come back as it was.
    pub fn check(&mut self) -> Result<(), ReplayError> {
        if let Some(Err(problem)) = self.read_back.take().map(|read_back| read_back.check(&self.state)) {
            self.rejection = Some(ReplayError::unsaveable("the state")(problem));
        }
        self.rejection.clone().map_or(Ok(()), Err)
    }

    /// The snapshot, whatever its check says.
    pub fn into_snapshot(self) -> Snapshot {
        Snapshot::new(self.stamp, self.opening, self.state)
    }

    /// Checks it on another thread, while its loop goes on.
    pub async fn finish(mut self) -> Result<Snapshot, ReplayError> {
        apart::FOR_STATES.run(move || self.check().map(|()| self.into_snapshot())).await
    }

    pub fn is_half_updated(&self) -> bool {
        self.opening.saved.half_updated
    }

    /// Adds the values that have come since the last call.
    pub fn save_ports(&mut self, ports: &[PortEntry]) -> Result<(), ReplayError> {
        let Self { rules, opening, rejection, .. } = self;
        for (entry, saved) in ports.iter().zip(&mut opening.saved.ports) {
            let mut encode = |value: &dyn Any| {
                let bytes = rules.encode_value(entry, value)?;
                let read_back = entry.port.base().codec.and_then(|codec| rules.read_back(codec, value, &bytes));
                if let Some(Err(problem)) = read_back.map(|read_back| read_back.check(&bytes)) {
                    rejection.get_or_insert(unsaveable_values(entry)(problem));
                }
                Ok(bytes)
            };
            entry.port.save(&mut saved.data, &mut encode)?;
        }
        Ok(())
    }

    /// Saves the values that keep coming in until none is missing, and seals all the ports in that instant. This ends,
    /// since the ports are bounded and the loop takes nothing out of them meanwhile.
    pub fn seal_ports(&mut self, ports: &[PortEntry]) -> Result<(), ReplayError> {
        fn seal(ports: &[PortEntry], saved: &[SavedPort]) -> bool {
            let ([entry, ports @ ..], [first, saved @ ..]) = (ports, saved) else { return true };
            entry.port.seal_if_saved(&first.data, &mut || seal(ports, saved))
        }
        while !seal(ports, &self.opening.saved.ports) {
            self.save_ports(ports)?;
            self.check()?;
            // A value that has come meanwhile wants a frame as much as any.
            self.stamp.want_frame();
        }

        Ok(())
    }
}
