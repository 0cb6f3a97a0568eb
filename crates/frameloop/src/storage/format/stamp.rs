//! What a snapshot says of itself: whose save it is, when it was taken, and whether its match may go on.
//!
//! It is a snapshot's first record from format 3 on, so the order of these fields is part of the format.

use std::io::Read;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::blocks::{BlockReader, UNREADABLE};
use crate::base::numbers::random_id;
use crate::base::time::wall_clock;
use crate::link::Link;
use crate::model::{ReplayError, SaveId};
use crate::sim::Sim;

/// How many restores back a loop that saves to files knows its ancestors. A file that it has not written for that many
/// counts as another match's.
const MAX_ANCESTORS: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub id: SaveId,
    /// The snapshot that its loop was restored from, that one's, and so on.
    pub ancestors: Vec<SaveId>,
    /// A snapshot of an earlier format has none.
    pub clock: Option<WallTime>,
    /// A fault or a panic had left the state half changed, and the loop had not gone on from it.
    pub is_broken: bool,
    /// A system had stopped the loop. One that had only come to its set end has finished too, but not stopped itself.
    pub has_stopped_itself: bool,
}

/// When a snapshot was taken, and what that means for its loop's time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct WallTime {
    /// Since 1970.
    pub taken_at: Duration,
    /// How long after that the loop wanted its next frame.
    pub next_frame_in: Option<Duration>,
    pub time: Time,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Time {
    /// The loop's time is that of its last frame.
    InFrames,
    /// It runs on demand, and is paused or idle.
    Held,
    /// It runs on demand, and its time passes while it is a snapshot.
    Passing,
}

impl SaveId {
    /// That of the snapshot with which a loop ends. A hand-over and the file that the loop then writes are the same save.
    pub fn last_of(link: &Link) -> Self {
        static FIRST_RUN: LazyLock<u64> = LazyLock::new(random_id);
        Self { run: FIRST_RUN.wrapping_add(link.about.id), serial: u64::MAX }
    }

    fn next_of(link: &Link) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        Self { serial: SERIAL.fetch_add(1, Ordering::Relaxed), ..Self::last_of(link) }
    }
}

impl Stamp {
    /// For the loop as it stands when its clock reads `now`. `is_last` says that it ends with this snapshot.
    pub fn new(sim: &Sim, link: &Link, now: Duration, ancestors: &[SaveId], is_last: bool) -> Self {
        let time = match sim.timer() {
            timer if !timer.is_on_demand() || sim.is_finished() => Time::InFrames,
            timer if timer.is_paused() || timer.is_idle() => Time::Held,
            _ => Time::Passing,
        };
        let since_now = Duration::from_nanos(link.mailbox.home().now_ns()).saturating_sub(now);
        let next_frame_in = sim.next_frame_at(now).map(|due| due.saturating_sub(now));
        let mut stamp = Self {
            id: if is_last { SaveId::last_of(link) } else { SaveId::next_of(link) },
            ancestors: ancestors.to_vec(),
            clock: Some(WallTime { taken_at: wall_clock().saturating_sub(since_now), next_frame_in, time }),
            is_broken: sim.is_broken(),
            has_stopped_itself: sim.has_stopped_itself(),
        };
        // A snapshot of the past does not follow from the saves of the present.
        if sim.is_rewound() {
            stamp.id.run = random_id();
            stamp.ancestors = Vec::new();
        }
        stamp
    }

    /// Reads a snapshot's first record, if its format has this one.
    pub fn read(blocks: &mut BlockReader<impl Read>) -> Result<Option<Self>, ReplayError> {
        if blocks.version() < 3 {
            return Ok(None);
        }
        let (stamp, rest) = blocks.next()?.ok_or_else(|| blocks.cut_off())?;
        if rest.is_empty() { Ok(Some(stamp)) } else { Err(blocks.corrupt(UNREADABLE)) }
    }

    /// For a snapshot of an earlier format, which is known by its bytes.
    pub fn of_old(opening: &[u8], state: &[u8]) -> Self {
        let run = u64::from(crc32fast::hash(opening)) << 32 | u64::from(crc32fast::hash(state));
        Self { id: SaveId { run, serial: state.len() as u64 }, ..Self::default() }
    }

    /// Notes that an on-demand loop wants its next frame at once.
    pub fn want_frame(&mut self) {
        if let Some(clock) = self.clock.as_mut().filter(|clock| clock.time == Time::Passing) {
            clock.next_frame_in = Some(Duration::ZERO);
        }
    }

    /// The ancestors of a loop that is restored from this snapshot.
    pub fn lineage(&self) -> Vec<SaveId> {
        std::iter::once(&self.id).chain(&self.ancestors).take(MAX_ANCESTORS).copied().collect()
    }

    /// Whether this snapshot is one of those, or an earlier save of the same loop.
    pub fn leads_to(&self, saves: &[SaveId]) -> bool {
        saves.iter().any(|save| self.id.run == save.run && self.id.serial <= save.serial)
    }

    /// The real time that has passed for its loop since it was taken. A clock that has gone back counts as none.
    pub fn time_passed(&self) -> Duration {
        let clock = self.clock.filter(|clock| clock.time == Time::Passing);
        clock.map_or(Duration::ZERO, |clock| wall_clock().saturating_sub(clock.taken_at))
    }
}
