//! The methods that record a loop, and play a recording back.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rewind::note_in_file;
use super::run::Replay;
use crate::api::{Builder, Handle};
use crate::base::shield::shield;
use crate::link::Link;
use crate::model::{Checksum, Error, ReplayError, Status};
use crate::sim::Sim;
use crate::storage::format::codec;
use crate::storage::format::values::check_serializable;
use crate::storage::journal::Journal;
use crate::storage::recording::file::RecordingFile;
use crate::storage::recording::reader::Recording;
use crate::storage::recording::recorder::Recorder;

/// # Recording and replaying
impl<S: Send + 'static> Builder<S> {
    /// Records the loop from its start.
    ///
    /// [`spawn`](Self::spawn) refuses a loop with a port that is not [`serializable`](crate::Input::serializable), and one
    /// that has neither [`capture_state`](Self::capture_state) nor a [`checksum`](Self::checksum). It also refuses a state that
    /// serde cannot read back. Later states and values are not read back, which would slow every frame.
    ///
    /// A recording holds each frame's times and where it was cut short, each input, control and answer with the step
    /// that handled it, each command that changes the simulation, and checksums of the state. That of a restored loop
    /// starts from the snapshot's state, which after an [upgrade](Self::upgrade_from) needs `capture_state`.
    ///
    /// Where something could not be recorded, the file has a gap. That is logged when it happens, and stops a replay at
    /// that frame with [`ReplayError::Gap`], which says what is missing. An `update` without `capture_state` leaves a
    /// gap, and so does a last frame that was cancelled at the end of the grace period.
    pub fn record(self, recorder: &Recorder) -> Self {
        self.storage(|setup| setup.recorder = Some(recorder.clone()))
    }

    /// Puts the whole state into a recording at its start, after each [`update`](crate::Handle::update) and in
    /// [keyframes](Self::keyframe_every). Unless the builder names a [`checksum`](Self::checksum), a recording gets
    /// one of the whole state with each keyframe, and every 60 frames while that takes under 1 ms.
    ///
    /// Without this, a replay starts from the builder's own state, and stops with
    /// [`ReplayError::Gap`](super::ReplayError::Gap) at an update.
    pub fn capture_state(self) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.storage(|setup| {
            setup.rules.captured = Some(codec::of_state::<S>());
            setup.whole_checksum = Some(Checksum::whole::<S>);
            setup.overwrite = Some(codec::overwrite(codec::decode_same::<S>));
        })
    }

    /// Starts a paused loop that stands at the start of the recording.
    ///
    /// Its handlers get no values but the recorded ones, its outputs send nothing, its jobs and background tasks do no
    /// work, and its end hook does not run. It neither records, keeps a past, restores nor saves, and it stops where
    /// the recording does.
    ///
    /// # Errors
    ///
    /// If the recording's game version, schedules, inputs or state do not fit the builder; and as
    /// [`spawn`](Self::spawn).
    pub fn replay(mut self, recording: Recording) -> Result<Replay<S>, Error> {
        self.settings.on_end = Vec::new();
        self.rules.stop_at = None;
        Replay::start(recording, |player| Ok(self.storage(|setup| setup.player = Some(player)).paused().spawn()?))
    }

    /// Puts a checksum of the state into a recording at its start, at its end, and after every `every_frames`-th
    /// frame (never, for 0), so that a replay notices when it differs. It costs nothing in a loop that does neither.
    ///
    /// It takes the place of the one that comes with [`capture_state`](Self::capture_state). It runs at the end of After,
    /// until one takes over 1 ms, and from then on on another thread.
    pub fn checksum(self, every_frames: u64, checksum: impl FnMut(&S) -> u64 + Send + 'static) -> Self {
        self.storage(|setup| setup.rules.checksum = Some(Checksum::own(every_frames, checksum)))
    }

    /// Like [`checksum`](Self::checksum), of the whole state as it serializes.
    ///
    /// The order of a map or a hash set and the bits of a NaN make no difference. A recording in an earlier format is
    /// compared as it was made.
    pub fn checksum_serialized(self, every_frames: u64) -> Self
    where
        S: Serialize,
    {
        self.storage(|setup| setup.rules.checksum = Some(Checksum::serialized::<S>(every_frames)))
    }

    /// Sets the simulated time between keyframes, which is the most that a seek or a rewind runs again. One is also taken
    /// after 4,096 frames. [`spawn`](Self::spawn) refuses a period that is not from 1 ms to a day.
    ///
    /// By default it is 4 s in the kept past, where it is never over 10 s. In a file it is 10 s, or longer for a large
    /// state: until the records between two keyframes are an eighth of one. A keyframe is taken at the end of After,
    /// until one takes over 1 ms, and from then on on another thread.
    pub fn keyframe_every(self, period: Duration) -> Self {
        self.storage(|setup| setup.rules.keyframe_period = Some(period))
    }
}

/// # Recording
impl<S: ?Sized> Handle<S> {
    /// Starts to record a live loop. The file begins with the [kept past](crate::Builder::keep_past), or else with the
    /// loop as it stands, and ends with the loop or with [`stop_recording`](Self::stop_recording).
    ///
    /// # Errors
    ///
    /// If the builder lacks [`capture_state`](crate::Builder::capture_state), a port is not `serializable`, the loop is being recorded or is a replay,
    /// the recorder has been used, or the state cannot be saved; and those of [every command](Handle#errors). The loop
    /// goes on as it was.
    pub async fn start_recording(&self, recorder: &Recorder) -> Result<Status, Error> {
        let recorder = recorder.clone();
        let link = self.link().clone();
        let start = move |sim: &mut Sim, now| {
            let mut journal = sim.take_archive().unwrap_or_else(|| Journal::new(sim, &link));
            let started = start_file(&mut journal, recorder, sim, &link, now);
            journal.install(sim);
            started?;
            note_in_file(sim, now);
            Ok(link.status())
        };
        self.call_slowly("start_recording", start).await
    }

    /// Finishes the recording that is under way, whether [`record`](crate::Builder::record) or
    /// [`start_recording`](Self::start_recording) began it, and answers once it is written. The loop goes on meanwhile.
    ///
    /// # Errors
    ///
    /// If there is none; the error that ended it, as [`Recorder::result`] has it, also if its writer outlasts the grace
    /// period; and those of [every command](Handle#errors).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped after the command was sent, the file is still finished.
    pub async fn stop_recording(&self) -> Result<Status, Error> {
        let link = self.link().clone();
        let stop = move |sim: &mut Sim, _| {
            let written = sim.take_archive::<Journal>().and_then(|mut journal| {
                let written = journal.finish_file(Some(sim.state()));
                journal.install(sim);
                written
            });
            Ok((link.status(), written.ok_or_else(|| ReplayError::misuse("the loop is not being recorded"))?))
        };
        let (status, written) = self.call_slowly("stop_recording", stop).await?;
        shield(written).await?;
        Ok(status)
    }
}

fn start_file(
    journal: &mut Journal,
    recorder: Recorder,
    sim: &mut Sim,
    link: &Link,
    now: Duration,
) -> Result<(), ReplayError> {
    let rules = sim.save_rules();
    if sim.is_replay() {
        return Err(ReplayError::misuse("a replay cannot be recorded"));
    } else if rules.captured.is_none() {
        return Err(ReplayError::misuse("a recording that starts late needs the state: use Builder::capture_state"));
    } else if journal.is_recording() {
        return Err(ReplayError::misuse("the loop is being recorded already: call stop_recording first"));
    }
    check_serializable(sim)?;
    let (opening, records) = match journal.past.as_ref().filter(|past| past.frames().is_some()) {
        Some(past) => past.to_records()?,
        None => (journal.take_keyframe(sim, now)?, Vec::new()),
    };
    journal.file = Some(RecordingFile::start(recorder, sim, &link.about.name, opening, records)?);
    Ok(())
}
