//! The recent frames of a live loop: a recording in memory, cut into stretches that each start with a keyframe.

pub(crate) mod flight;
pub(crate) mod frame;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::format::blocks::{BlockWriter, Kind, UNREADABLE, push_record, split_record};
use super::format::event::Events;
use super::format::keyframe::{Cadence, Keyframe};
use super::format::records::{Opening, Record, Records};
use crate::model::{ReplayError, Timer};

pub(crate) const DEFAULT_MAX_BYTES: usize = 64 << 20;

/// Between keyframes, by default: a step back runs at most this much again.
const KEYFRAME_PERIOD: Duration = Duration::from_secs(4);

/// How much longer than its span the past may be.
const MAX_EXCESS: Duration = Duration::from_secs(20);

/// The past can be cut only at keyframes, so they must be well within that.
const MAX_KEYFRAME_PERIOD: Duration = Duration::from_secs(10);

/// A stretch ends when its records are this part of the bound, so that the bound never takes all of the past at once.
const MIN_STRETCHES: usize = 8;

/// A clone shares its bytes.
#[derive(Clone)]
pub(crate) struct Past {
    /// Oldest first. There is none while no keyframe fits the bound.
    stretches: VecDeque<Stretch>,
    pub last_frame: u64,
    /// Set while the loop stands at an earlier frame.
    pub rewound: Option<Mark>,
    span: Duration,
    cadence: Cadence,
    bytes: usize,
    max_bytes: usize,
}

#[derive(Clone)]
pub(crate) struct Stretch {
    pub keyframe: Arc<Keyframe>,
    records: Arc<Vec<u8>>,
    /// For each update: where its record starts, and the checksum of the whole state before it.
    updates: Arc<Vec<(usize, u64)>>,
}

/// A point between two frames.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub frame: u64,
    /// How much of the records of that frame's stretch leads there.
    pub offset: usize,
}

impl Stretch {
    fn bytes(&self) -> usize {
        self.keyframe.bytes() + self.records.len() + size_of_val(&self.updates[..])
    }

    /// The checksum of the state before the update whose record starts here.
    pub fn checksum_before_update(&self, offset: usize) -> Option<u64> {
        let index = self.updates.binary_search_by_key(&offset, |(start, _)| *start).ok()?;
        Some(self.updates[index].1)
    }

    /// What followed its keyframe.
    pub fn events(&self) -> Events<InMemory> {
        Events::new(InMemory { records: self.records.clone(), offset: 0 }, &self.keyframe.opening)
    }
}

impl Past {
    pub fn new(span: Duration, max_bytes: usize, keyframe_period: Option<Duration>, timer: &Timer) -> Self {
        let cadence = Cadence::new(keyframe_period.unwrap_or(KEYFRAME_PERIOD).min(MAX_KEYFRAME_PERIOD), timer);
        Self {
            stretches: VecDeque::new(),
            last_frame: timer.frame(),
            rewound: None,
            span,
            cadence,
            bytes: 0,
            max_bytes,
        }
    }

    pub fn frames(&self) -> Option<RangeInclusive<u64>> {
        Some(self.stretches.front()?.keyframe.frame()..=self.last_frame)
    }

    pub fn is_rewound(&self) -> bool {
        self.rewound.is_some()
    }

    /// The stretch that leads to this frame with the fewest others.
    pub fn stretch_of(&self, frame: u64) -> Result<&Stretch, ReplayError> {
        let frames = self.frames().ok_or_else(none_kept)?;
        let index = self.stretches.partition_point(|stretch| stretch.keyframe.frame() <= frame).checked_sub(1);
        index
            .filter(|_| frames.contains(&frame))
            .map(|index| &self.stretches[index])
            .ok_or(ReplayError::NotKept { frame, frames })
    }

    /// The keyframe that ends this frame's stretch, unless the present does.
    pub fn keyframe_after(&self, frame: u64) -> Option<&Keyframe> {
        let index = self.stretches.partition_point(|stretch| stretch.keyframe.frame() <= frame);
        Some(&self.stretches.get(index)?.keyframe)
    }

    /// Comes before the record of an update, with the checksum of the whole state before it.
    pub fn note_update(&mut self, checksum: u64) {
        if let Some(last) = self.stretches.back_mut() {
            Arc::make_mut(&mut last.updates).push((last.records.len(), checksum));
            self.bytes += size_of::<(usize, u64)>();
        }
    }

    /// Takes records, and then the state that belongs to the last of them. Says whether older frames had to go.
    #[inline]
    pub fn append(&mut self, records: &[u8], state: &[u8]) -> bool {
        let Some(last) = self.stretches.back_mut() else { return false };
        let kept = Arc::make_mut(&mut last.records);
        kept.extend_from_slice(records);
        kept.extend_from_slice(state);
        self.bytes += records.len() + state.len();
        let has_shrunk = self.bytes > self.max_bytes && self.shrink_to(self.max_bytes);
        // Many updates in a row can overfill the one stretch, which only a frame can end.
        if self.stretches.is_empty() {
            self.cadence.make_due();
        }
        has_shrunk
    }

    /// Drops the oldest stretches until it fits, and says whether there were any.
    pub fn shrink_to(&mut self, max_bytes: usize) -> bool {
        let before = self.stretches.len();
        while self.bytes > max_bytes {
            self.drop_oldest();
        }
        self.stretches.len() < before
    }

    pub fn drop_oldest(&mut self) {
        self.bytes -= self.stretches.pop_front().map_or(self.bytes, |oldest| oldest.bytes());
    }

    #[inline]
    pub fn wants_keyframe(&self, timer: &Timer) -> bool {
        let is_full =
            |last: &Stretch| last.records.len() > (self.max_bytes / MIN_STRETCHES).max(last.keyframe.state.len());
        self.cadence.is_due(timer) || self.stretches.back().is_some_and(is_full)
    }

    /// Starts a stretch, unless its keyframe could not be taken, and drops those that the span no longer needs.
    pub fn add_keyframe(&mut self, keyframe: Option<Arc<Keyframe>>, timer: &Timer) {
        self.cadence.restart(timer.frame(), timer.elapsed());
        if let Some(keyframe) = keyframe {
            // The next stretch is likely to be as long, and then takes no allocation in its frames.
            let room = self.stretches.back_mut().map_or(0, |last| {
                if let Some(records) = Arc::get_mut(&mut last.records) {
                    records.shrink_to_fit();
                }
                last.records.len()
            });
            self.bytes += keyframe.bytes();
            let records = Arc::new(Vec::with_capacity(room + room / 8));
            self.stretches.push_back(Stretch { keyframe, records, updates: Arc::default() });
        }
        self.trim(timer);
        self.shrink_to(self.max_bytes);
    }

    /// Says whether older frames had to go. Long frames can make it too long before the next keyframe.
    #[inline]
    pub fn end_frame(&mut self, timer: &Timer) -> bool {
        self.last_frame = timer.frame();
        let length = |first: &Stretch| timer.elapsed().saturating_sub(first.keyframe.elapsed());
        self.stretches.front().is_some_and(|first| length(first).saturating_sub(self.span) > MAX_EXCESS)
            && self.trim(timer)
    }

    /// Drops the stretches that the span no longer needs, and says whether there were any.
    fn trim(&mut self, timer: &Timer) -> bool {
        let start = timer.elapsed().checked_sub(self.span);
        let before = self.stretches.len();
        while self.stretches.get(1).is_some_and(|second| Some(second.keyframe.elapsed()) < start) {
            self.drop_oldest();
        }
        self.stretches.len() < before
    }

    /// Makes the frame that the loop stands at the last.
    pub fn drop_future(&mut self) {
        let Some(Mark { frame, offset }) = self.rewound.take() else { return };
        self.stretches.truncate(self.stretches.partition_point(|stretch| stretch.keyframe.frame() <= frame));
        if let Some(last) = self.stretches.back_mut() {
            Arc::make_mut(&mut last.records).truncate(offset);
            Arc::make_mut(&mut last.updates).retain(|(start, _)| *start < offset);
            self.cadence.restart(last.keyframe.frame(), last.keyframe.elapsed());
        }
        self.last_frame = frame;
        self.bytes = self.stretches.iter().map(Stretch::bytes).sum();
    }

    /// Its first keyframe, and all that follows that as records.
    pub fn to_records(&self) -> Result<(Keyframe, Vec<u8>), ReplayError> {
        let first = self.stretches.front().ok_or_else(none_kept)?;
        let mut records = Vec::with_capacity(self.bytes);
        records.extend_from_slice(&first.records);
        for Stretch { keyframe, records: following, .. } in self.stretches.iter().skip(1) {
            push_record(&mut records, &Record::Keyframe(keyframe.opening.clone().into()), |records| {
                records.extend_from_slice(&keyframe.state);
                Ok(0)
            })?;
            records.extend_from_slice(following);
        }
        Ok((Keyframe::clone(&first.keyframe), records))
    }

    /// All of it as a recording's file, with this note, and the checksum of its last state if that is known.
    pub fn to_file(&self, note: String, checksum: Option<u64>) -> Result<Vec<u8>, ReplayError> {
        let (Keyframe { opening, state, .. }, mut records) = self.to_records()?;
        push_record(&mut records, &Record::End { checksum }, |_| Ok(0))?;
        let parts = [Opening { note, ..opening }.to_bytes(state.len())?, state, records];
        let mut file = Vec::new();
        BlockWriter::new(&mut file, Kind::Recording).write(&parts).map_err(ReplayError::io("write the past"))?;
        Ok(file)
    }
}

pub(crate) fn none_kept() -> ReplayError {
    ReplayError::misuse("the loop has no past: it needs Builder::keep_past, and a state that fits max_past_bytes")
}

/// A stretch's records, as far as they have been read.
pub(crate) struct InMemory {
    records: Arc<Vec<u8>>,
    pub offset: usize,
}

impl Records for InMemory {
    fn next_record(&mut self) -> Result<Option<(Record, Vec<u8>)>, ReplayError> {
        let Some((record, rest)) = split_record(&self.records[self.offset..]) else { return Ok(None) };
        let (record, value) = postcard::take_from_bytes(record).map_err(|_| self.corrupt(UNREADABLE))?;
        self.offset = self.records.len() - rest.len();
        Ok(Some((record, value.to_vec())))
    }

    fn corrupt(&self, problem: &'static str) -> ReplayError {
        ReplayError::Corrupt { offset: self.offset as u64, problem }
    }
}
