//! One connection's views: their encoding, and how many may be on their way.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::room::{AnyView, Close, Shown, Visit, fenced};
use crate::wire::{Down, Stamp, ViewEncoder, ViewError};

/// As many views may be unacknowledged as fill the link's shortest round trip, and this many more; but never over the most.
const SPARE_VIEWS: usize = 3;
const MAX_VIEWS: usize = 24;

/// No further view is sent while this many bytes of views are unacknowledged.
const MAX_BYTES: usize = 64 << 10;

/// A view up to this size takes a fraction of a millisecond. A larger one is encoded off the threads that run frames.
const SMALL_BYTES: usize = 256 << 10;

type Encoded = Result<Result<Option<Vec<u8>>, ViewError>, String>;

#[derive(Default)]
pub(super) struct Views {
    encoder: Option<ViewEncoder>,
    pub sent: u64,
    last_stamp: Option<Stamp>,
    /// When each was sent, and its bytes.
    unseen: VecDeque<(Instant, usize)>,
    shortest_trip: Option<Duration>,
    pub round_trip: Option<Duration>,
}

impl Views {
    pub fn has_room(&self, period: Duration) -> bool {
        let in_a_trip = self.shortest_trip.unwrap_or_default().div_duration_f64(period).ceil() as usize;
        self.unseen.len() < in_a_trip.saturating_add(SPARE_VIEWS).min(MAX_VIEWS)
            && self.unseen.iter().map(|(_, bytes)| bytes).sum::<usize>() < MAX_BYTES
    }

    pub fn seen(&mut self, number: u64) -> Result<(), Close> {
        let unseen = self
            .sent
            .checked_sub(number)
            .ok_or_else(|| Close::malformed("the client has seen a view that was not sent"))?;
        let news = self.unseen.len().saturating_sub(usize::try_from(unseen).unwrap_or(usize::MAX));
        if let Some((sent_at, _)) = self.unseen.drain(..news).next_back() {
            let trip = sent_at.elapsed();
            self.shortest_trip = Some(self.shortest_trip.map_or(trip, |shortest| shortest.min(trip)));
            self.round_trip = Some(self.round_trip.map_or(trip, |usual| (usual * 7 + trip) / 8));
        }
        Ok(())
    }

    pub async fn write(
        &mut self,
        Shown { view, stamp }: Shown,
        visit: &Visit,
        is_seated: bool,
        encoders: &Semaphore,
        batch: &mut Vec<u8>,
    ) -> Result<(), Close> {
        let room = visit.room();
        // Where frames run on demand, a view with nothing new would tell that somebody else has done something.
        let is_quiet = room.is_on_demand() && !is_seated;
        let skips_same = self.last_stamp.is_some_and(|last| last == stamp || is_quiet && !stamp.breaks_with(last));
        let failed = |problem: String, told: &str| {
            room.note_failure(visit.line().viewer(), &format!("the view cannot be sent: {problem}"));
            Close::failed(format!("this viewer's view cannot be sent: {told}"))
        };
        let bits = match self.encode(view, skips_same, room.max_view_bytes(), encoders).await {
            Ok(Ok(Some(bits))) => bits,
            Ok(Ok(None)) => return Ok(()),
            Ok(Err(error)) => return Err(failed(error.to_string(), &error.to_string())),
            Err(panic) => return Err(failed(format!("its Serialize {panic}"), "its Serialize panicked")),
        };
        Down::View { number: self.sent + 1, baseline: self.sent, stamp, bits: &bits }.write(batch);
        self.sent += 1;
        self.last_stamp = Some(stamp);
        self.unseen.push_back((Instant::now(), bits.len()));
        Ok(())
    }

    async fn encode(
        &mut self,
        view: Box<dyn AnyView>,
        skips_same: bool,
        limit: usize,
        encoders: &Semaphore,
    ) -> Encoded {
        let mut encoder = self.encoder.take().unwrap_or_default();
        if encoder.size_bytes() <= SMALL_BYTES {
            encoder.set_limit(limit.min(SMALL_BYTES));
            let encoded = fenced(|| view.encode(&mut encoder, skips_same))?;
            if limit <= SMALL_BYTES || !encoded.as_ref().is_err_and(ViewError::is_too_large) {
                self.encoder = Some(encoder);
                return Ok(encoded);
            }
        }
        encoder.set_limit(limit);
        let _turn = encoders.acquire().await;
        let work = tokio::task::spawn_blocking(move || (fenced(|| view.encode(&mut encoder, skips_same)), encoder));
        let (encoded, encoder) = work.await.map_err(|error| error.to_string())?;
        self.encoder = Some(encoder);
        encoded
    }
}
