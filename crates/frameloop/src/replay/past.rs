//! The methods that keep a loop's past, and read it.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::{Builder, Handle};
use crate::base::apart;
use crate::base::shield::shield;
use crate::model::{Error, ReplayError};
use crate::sim::Sim;
use crate::storage::journal::Journal;
use crate::storage::past::frame::PastFrame;
use crate::storage::past::{Past, none_kept};

/// # Keeping the past
impl<S: Send + 'static> Builder<S> {
    /// Keeps this much simulated time, and at most 20 s more, as a recording in memory: to
    /// [rewind](crate::Handle::rewind_to) the loop, or to [record](crate::Handle::start_recording) what has already
    /// happened. It includes [`capture_state`](Self::capture_state).
    ///
    /// [`spawn`](Self::spawn) refuses a port that is not `serializable`, and a rewind is refused where the systems have not
    /// been deterministic. A single frame is kept whole, however long it is.
    pub fn keep_past(self, span: Duration) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.capture_state().storage(|setup| setup.past.span = Some(span))
    }

    /// Sets how many bytes the kept past may take. Beyond that it is shorter than its span, and there is none while a
    /// single keyframe does not fit. The default is 64 MiB.
    pub fn max_past_bytes(self, bytes: usize) -> Self {
        self.storage(|setup| setup.past.max_bytes = Some(bytes))
    }

    /// Has a fault write the [kept past](Self::keep_past), up to and including the frame that failed, into this folder,
    /// so that the crash can be [replayed](Self::replay) elsewhere. Any number of loops can share one.
    ///
    /// The file is named `LOOP.frame-N.RANDOM.fault.rec`, where all but letters, digits and `-` in the loop's name are
    /// `_`, and its path is logged. A loop that ends waits for it, within the grace period. One that survives its faults
    /// writes at most one file in 10 s. [`spawn`](Self::spawn) makes the folder. It refuses a loop that keeps no past,
    /// and a state that serde cannot read back.
    pub fn flight_recorder(self, folder: impl Into<PathBuf>) -> Self {
        self.storage(|setup| setup.past.flight_folder = Some(folder.into()))
    }

    /// Sets how many bytes the `.fault.rec` files in the [flight recorder](Self::flight_recorder)'s folder may take
    /// together. The oldest are removed to stay within that, and within 1,000 files. The default is 256 MiB.
    pub fn max_flight_bytes(self, bytes: u64) -> Self {
        self.storage(|setup| setup.past.max_flight_bytes = Some(bytes))
    }
}

/// # Reading the past
impl<S: ?Sized> Handle<S> {
    /// The [kept past](crate::Builder::keep_past) as the bytes of a recording's file, up to its last frame wherever the
    /// loop stands. The loop does not wait while they are made.
    ///
    /// # Errors
    ///
    /// If the loop keeps no past; and those of [every command](Handle#errors).
    pub async fn past_recording(&self) -> Result<Vec<u8>, Error> {
        let copy = |sim: &mut Sim, _| {
            let past = kept_past(sim)?;
            let rules = sim.save_rules();
            let checksum = rules.recorded_checksum().map(|checksum| sim.at_present(|sim| checksum.of(sim.state())));
            // The frames that led to a state which cannot be serialized are worth having all the more.
            Ok((past, checksum.and_then(Result::ok)))
        };
        let (past, checksum) = self.call_slowly("past", copy).await?;
        Ok(shield(apart::FOR_STATES.run(move || past.to_file(String::new(), checksum))).await?)
    }

    /// What the handlers got in this frame of the [kept past](crate::Builder::keep_past), and what followed it.
    ///
    /// # Errors
    ///
    /// If the frame is not kept; and those of [every command](Handle#errors).
    pub async fn past_frame(&self, frame: u64) -> Result<PastFrame, Error> {
        let past = self.call("past", |sim, _| Ok(kept_past(sim)?)).await?;
        Ok(shield(apart::FOR_STATES.run(move || PastFrame::of(&past, frame))).await?)
    }
}

/// A copy, which shares its bytes.
fn kept_past(sim: &mut Sim) -> Result<Past, ReplayError> {
    sim.archive::<Journal>().and_then(|journal| journal.past.clone()).ok_or_else(none_kept)
}
