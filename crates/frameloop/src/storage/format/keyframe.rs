//! A loop between two frames, inside a recording.
//!
//! Unlike a snapshot, it holds only what the simulation has made: no value that is waiting, and no event.

use std::time::Duration;

use super::records::Opening;
use crate::model::{AnyValue, ReplayError, SaveRules, Timer};
use crate::ports::PortData;
use crate::sim::{PortEntry, Sim};

/// However little time they cover, so that going to a frame never runs more than these again.
const MAX_FRAMES_BETWEEN: u64 = 4_096;

#[derive(Clone)]
pub(crate) struct Keyframe {
    pub opening: Opening,
    /// Empty if the opening says that there is none.
    pub state: Vec<u8>,
    /// In the kept past: the checksum of the whole state, by which a rewind checks itself.
    pub whole_checksum: Option<u64>,
}

impl Keyframe {
    pub fn frame(&self) -> u64 {
        self.opening.saved.timer.frame()
    }

    pub fn elapsed(&self) -> Duration {
        self.opening.saved.timer.elapsed()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let port = |data: &PortData| {
            let values = data.values.iter().map(|value| size_of_val(value) + value.1.len());
            size_of_val(&*data.counts) + values.sum::<usize>()
        };
        size_of::<Self>() + self.state.len() + self.opening.saved.ports.iter().map(|p| port(&p.data)).sum::<usize>()
    }
}

/// The part of a keyframe that takes time to make.
pub(crate) struct Contents {
    state: Vec<u8>,
    ports: Vec<PortData>,
    checksum: Option<u64>,
    pub whole_checksum: Option<u64>,
}

impl Contents {
    /// It has no state unless the builder captures that.
    pub fn of(
        rules: &SaveRules,
        state: &AnyValue,
        ports: &[PortEntry],
        checksum: Option<u64>,
    ) -> Result<Self, ReplayError> {
        let state =
            rules.captured.map_or(Ok(Vec::new()), |captured| rules.encode_state(captured.codec.encode, state))?;
        let port = |entry: &PortEntry| match entry.port.clone().replayed() {
            Some(port) => port.save_keyframe(&mut |value| rules.encode_value(entry, value)),
            None => Ok(PortData::default()),
        };
        Ok(Self { state, ports: ports.iter().map(port).collect::<Result<_, _>>()?, checksum, whole_checksum: None })
    }

    pub fn into_keyframe(self, rules: &SaveRules, sim: &Sim, now: Duration) -> Keyframe {
        let mut opening = rules.opening(sim, now);
        for (saved, data) in opening.saved.ports.iter_mut().zip(self.ports) {
            saved.data = data;
        }
        opening.checksum = rules.recorded_checksum().map(|checksum| checksum.kind).zip(self.checksum);
        opening.state = rules.captured.map(|_| rules.encoding);
        Keyframe { opening, state: self.state, whole_checksum: self.whole_checksum }
    }
}

/// When the next keyframe is due.
#[derive(Clone)]
pub(crate) struct Cadence {
    period: Duration,
    /// One is due at this frame, or at this simulated time.
    next_frame: u64,
    next_elapsed: Duration,
}

impl Cadence {
    pub fn new(period: Duration, timer: &Timer) -> Self {
        let mut cadence = Self { period, next_frame: 0, next_elapsed: Duration::ZERO };
        cadence.restart(timer.frame(), timer.elapsed());
        cadence
    }

    /// Counts from a keyframe at this frame and time.
    pub fn restart(&mut self, frame: u64, elapsed: Duration) {
        self.next_frame = frame + MAX_FRAMES_BETWEEN;
        self.next_elapsed = elapsed + self.period;
    }

    pub fn make_due(&mut self) {
        self.next_frame = 0;
    }

    #[inline]
    pub fn is_due(&self, timer: &Timer) -> bool {
        timer.frame() >= self.next_frame || timer.elapsed() >= self.next_elapsed
    }
}
