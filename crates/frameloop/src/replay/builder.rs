//! What the feature adds to a builder.

use std::any::{Any, TypeId};
use std::path::PathBuf;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::autosave::AutosaveRules;
use super::checksum::Checksum;
use super::destination::Store;
use super::install::Saving;
use super::restore::Restore;
use super::upgrade::{Conversion, Convert};
use super::{Recorder, Recording, Replay, Snapshot, codec};
use crate::api::Builder;
use crate::base::fence;
use crate::model::{AnyValue, BoxError, Encoding, Error};

impl<S: Send + 'static> Builder<S> {
    fn saving(self, change: impl FnOnce(&mut Saving)) -> Self {
        self.set(|settings| {
            let extension: &mut dyn Any = &mut **settings.extension.get_or_insert_with(|| Box::new(Saving::default()));
            change(extension.downcast_mut().expect("this floor is the only one with an extension"));
        })
    }

    fn autosave(self, change: impl FnOnce(&mut AutosaveRules)) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        let overwrite = Some(codec::overwrite(codec::decode_same::<S>));
        let none = AutosaveRules { codec: codec::of::<S>(), overwrite, on_end: None, to_file: None, to_store: None };
        self.saving(|saving| change(saving.autosave.get_or_insert(none)))
    }
}

/// Recordings and snapshots; see the module [`replay`](crate::replay).
impl<S: Send + 'static> Builder<S> {
    /// Names the version of the game's rules and types. It is saved in each file, and a builder with another version
    /// refuses that file, unless it can [`upgrade_from`](Self::upgrade_from) it. The default is empty.
    pub fn game_version(self, version: impl AsRef<str>) -> Self {
        self.saving(|saving| saving.rules.game_version = version.as_ref().into())
    }

    /// Chooses how the state and the ports' values are stored in new files. Files are read as they were written.
    pub fn encoding(self, encoding: Encoding) -> Self {
        self.saving(|saving| saving.rules.encoding = encoding)
    }

    /// Sets how many bytes the state, or one value in a port, may take in a file. Saving a larger one fails as soon as
    /// it gets that far. The default, and the most, is 1 GiB.
    pub fn max_saved_bytes(self, bytes: usize) -> Self {
        self.saving(|saving| saving.rules.max_bytes = bytes)
    }

    /// Says whether a save fails unless it comes back as the value that was saved, which it does by default.
    ///
    /// Each save is read back, and the copy must serialize as the original does, whatever the order of maps and hash sets.
    /// Turn that off for types that are meant to change in saving. A save must then only be readable, and rewinds and the
    /// default checksum compare states as they come back. A state or a value of over 64 MiB is not read back.
    pub fn compare_saves(self, compares: bool) -> Self {
        self.saving(|saving| saving.rules.compares = compares)
    }

    /// Puts a checksum of the state into a recording at its start, at its end, and after every `every_frames`-th
    /// frame (never, for 0), so that a replay notices when it differs. It costs nothing in a loop that does neither.
    ///
    /// It takes the place of the one that comes with [`capture_state`](Self::capture_state). It runs at the end of After,
    /// until one takes over 1 ms, and from then on on another thread.
    pub fn checksum(self, every_frames: u64, checksum: impl FnMut(&S) -> u64 + Send + 'static) -> Self {
        self.saving(|saving| saving.rules.checksum = Some(Checksum::own(every_frames, checksum)))
    }

    /// Like [`checksum`](Self::checksum), of the whole state as it serializes.
    ///
    /// The order of a map or a hash set and the bits of a NaN make no difference. A recording in an earlier format is
    /// compared as it was made.
    pub fn checksum_serialized(self, every_frames: u64) -> Self
    where
        S: Serialize,
    {
        self.saving(|saving| saving.rules.checksum = Some(Checksum::serialized::<S>(every_frames)))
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
        self.saving(|saving| {
            saving.rules.captured = Some(codec::of_state::<S>());
            saving.whole_checksum = Some(Checksum::whole::<S>);
            saving.overwrite = Some(codec::overwrite(codec::decode_same::<S>));
        })
    }

    /// Records the loop from its start.
    ///
    /// [`spawn`](Self::spawn) refuses a loop with a port that is not [`serializable`](crate::Input::serializable), and one
    /// that has neither [`capture_state`](Self::capture_state) nor a [`checksum`](Self::checksum).
    pub fn record(self, recorder: &Recorder) -> Self {
        self.saving(|saving| saving.recorder = Some(recorder.clone()))
    }

    /// Sets the simulated time between keyframes, which is the most that a seek or a rewind runs again. One is also taken
    /// after 4,096 frames. [`spawn`](Self::spawn) refuses a period that is not from 1 ms to a day.
    ///
    /// By default it is 4 s in the kept past, where it is never over 10 s. In a file it is 10 s, or longer for a large
    /// state: until the records between two keyframes are an eighth of one. A keyframe is taken at the end of After,
    /// until one takes over 1 ms, and from then on on another thread.
    pub fn keyframe_every(self, period: Duration) -> Self {
        self.saving(|saving| saving.rules.keyframe_period = Some(period))
    }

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
        self.capture_state().saving(|saving| saving.past.span = Some(span))
    }

    /// Sets how many bytes the kept past may take. Beyond that it is shorter than its span, and there is none while a
    /// single keyframe does not fit. The default is 64 MiB.
    pub fn max_past_bytes(self, bytes: usize) -> Self {
        self.saving(|saving| saving.past.max_bytes = Some(bytes))
    }

    /// Has a fault write the [kept past](Self::keep_past), up to and including the frame that failed, into this folder,
    /// so that the crash can be [replayed](Self::replay) elsewhere. Any number of loops can share one.
    ///
    /// The file is named `LOOP.frame-N.RANDOM.fault.rec`, where all but letters, digits and `-` in the loop's name are
    /// `_`, and its path is logged. A loop that ends waits for it, within the grace period. One that survives its faults
    /// writes at most one file in 10 s. [`spawn`](Self::spawn) makes the folder, and refuses a loop that keeps no past.
    pub fn flight_recorder(self, folder: impl Into<PathBuf>) -> Self {
        self.saving(|saving| saving.past.flight_folder = Some(folder.into()))
    }

    /// Sets how many bytes the `.fault.rec` files in the [flight recorder](Self::flight_recorder)'s folder may take
    /// together. The oldest are removed to stay within that, and within 1,000 files. The default is 256 MiB.
    pub fn max_flight_bytes(self, bytes: u64) -> Self {
        self.saving(|saving| saving.past.max_flight_bytes = Some(bytes))
    }

    /// Saves a snapshot to this path when the loop ends, before its end hook. That includes the end of its runtime, as when
    /// `main` returns. To go on with that match at the next start, add [`restore_if_exists`](Self::restore_if_exists).
    ///
    /// A save replaces only an earlier one of the same match. [`spawn`](Self::spawn) makes the folder. It refuses a path that
    /// cannot be written, that another loop saves to, or that holds anything but a snapshot which this loop is restored from;
    /// and a port that is not [`serializable`](crate::Input::serializable).
    ///
    /// The earlier file stays:
    ///
    /// - After a fault that ends the loop.
    /// - If the snapshot cannot be made or written, or writing outlasts the grace period, counted from when it gets its turn.
    /// - If it does not [come back as it was](Self::compare_saves), if the loop has not gone on from a fault that paused it,
    ///   or if another process has saved there. It is then kept beside that file, as `NAME.rejected-RANDOM`.
    ///
    /// A failure is logged, [`join`](crate::Loop::join) returns the error with the state, and
    /// [`Host::shutdown`](crate::Host::shutdown) names the loop.
    pub fn save_on_end(self, path: impl Into<PathBuf>) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.autosave(|autosave| autosave.on_end = Some(path.into()))
    }

    /// Saves a snapshot to this path once in each `period` of real time, so that a crash loses about that much; and at
    /// the end. All that [`save_on_end`](Self::save_on_end) says of the path holds here too.
    ///
    /// Each loop has a moment of its own within the period. A loop in which nothing has changed is not saved again, and
    /// sets no timer. A save that fails is logged, shows in [`Status::save_error`](crate::Status::save_error) and is tried
    /// again a period later, and the earlier file stays. [`spawn`](Self::spawn) refuses a period that is not from 1 ms to a
    /// day.
    pub fn save_every(self, period: Duration, path: impl Into<PathBuf>) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.autosave(|autosave| autosave.to_file = Some((path.into(), period)))
    }

    /// Saves regularly by calling `store`, for example to write to a database. Use either this or
    /// [`save_every`](Self::save_every), whose timing it has.
    ///
    /// `store` gets one snapshot at a time, each newer than the one before, and none that does not read back or that a fault
    /// has left half changed. The last has an [`end_reason`](Snapshot::end_reason), and there is no such after a fault or a
    /// [hand-over](crate::Handle::snapshot_and_stop). A call that fails, panics or outlasts the grace period counts as a
    /// save that has failed.
    ///
    /// If the runtime shuts down under the loop, the last call is cancelled where it first has to wait.
    pub fn store_every<F>(self, period: Duration, store: impl Fn(Snapshot) -> F + Send + Sync + 'static) -> Self
    where
        S: Serialize + DeserializeOwned,
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let store = Store::new(Box::new(move |snapshot| Box::pin(store(snapshot))));
        self.autosave(|autosave| autosave.to_store = Some((store, period)))
    }

    /// Starts the loop in this [branch](crate::Status::branch), unless a restore gives it a higher one. It is for a
    /// snapshot that is restored more than once, so that each of the timelines has a number of its own.
    pub fn first_branch(self, branch: u64) -> Self {
        self.saving(|saving| saving.first_branch = branch)
    }

    /// The game versions whose snapshots it can [`restore`](Self::restore): its own, and then those that it can
    /// [`upgrade_from`](Self::upgrade_from).
    pub fn game_versions(&self) -> Vec<&str> {
        let saving = self.settings.extension.as_deref().and_then(|it| (it as &dyn Any).downcast_ref::<Saving>());
        let Some(Saving { rules, upgrades, .. }) = saving else { return vec![""] };
        let earlier = upgrades.iter().filter(|(_, upgrade)| upgrade.state.is_some()).map(|(version, _)| &**version);
        std::iter::once(&*rules.game_version).chain(earlier).collect()
    }

    /// Goes on from a snapshot: its state, timer, switches and what its ports held take the place of the builder's. The
    /// loop starts paused if the saved one was, or the builder says so.
    ///
    /// | which wins | with the same game version | in an [upgrade](Self::upgrade_from) |
    /// | --- | --- | --- |
    /// | the frame rate | the snapshot's | the builder's if it declares another than the old one did, or else the snapshot's |
    /// | a schedule's rate | the snapshot's; declaring another is refused | the same as for the frame rate |
    /// | the speed | the snapshot's | the snapshot's |
    /// | [`catch_up`](Self::catch_up) | the builder's, unless a command had changed it | the same |
    ///
    /// [`spawn`](Self::spawn) reads the state, on the calling thread. It refuses a snapshot:
    ///
    /// - Of a version that the builder cannot upgrade from.
    /// - Of the same game version, if its schedules or ports are not the builder's, or a field looks renamed: a struct has
    ///   both lost a stored field and gained one.
    /// - Of a match that has stopped itself. One that has only reached its [`stop_at`](Self::stop_at) can go on under a later
    ///   one, or none.
    pub fn restore(self, snapshot: Snapshot) -> Self
    where
        S: DeserializeOwned,
    {
        self.restoring(Restore::From(snapshot))
    }

    /// [Restores](Self::restore) the snapshot at this path if there is one, and else starts a new match. Give it the path
    /// that the loop [saves to](Self::save_every).
    ///
    /// If the saved match is over, its file is renamed to `NAME.finished-RANDOM`, and a new match starts.
    /// [`spawn`](Self::spawn) refuses a file that cannot be read, and leaves it as it is.
    pub fn restore_if_exists(self, path: impl Into<PathBuf>) -> Self
    where
        S: DeserializeOwned,
    {
        self.restoring(Restore::IfExists(path.into()))
    }

    fn restoring(self, restore: Restore) -> Self
    where
        S: DeserializeOwned,
    {
        self.saving(|saving| {
            saving.overwrite.get_or_insert_with(|| codec::overwrite(codec::decode_strictly::<S>));
            saving.restore = Some(restore);
        })
    }

    /// Lets [`restore`](Self::restore) and [`replay`](Self::replay) take files of an earlier game version, whose state
    /// is an `Old`. Call it once for each such version. It does not apply to the builder's own.
    ///
    /// The frame number, the time and the waiting values go on. Schedules, ports and switches are matched by name:
    ///
    /// - A schedule that stays keeps its count. If it is declared with another rate, its next step is due one new
    ///   period after its last, or at once. A new one takes step 1 one period after the restore.
    /// - What is gone is dropped, with a line in the log. But values that wait in a port that is gone, or that can no
    ///   longer be read, refuse the restore: see [`upgrade_values`](Self::upgrade_values) and
    ///   [`discard_values`](Self::discard_values).
    /// - A replay needs the same schedules, and may have more ports. It compares the builder's own
    ///   [`checksum`](Self::checksum), and skips [`checksum_serialized`](Self::checksum_serialized).
    ///
    /// ```
    /// #[derive(Default, serde::Deserialize)]
    /// struct Purse { gold: u64, silver: u64 }
    ///
    /// let builder = frameloop::Loop::builder(Purse::default())
    ///     .game_version("v2")
    ///     .upgrade_from("v1", |coins: u64| Purse { gold: coins / 100, silver: coins % 100 });
    /// ```
    pub fn upgrade_from<Old: DeserializeOwned>(
        self,
        version: impl AsRef<str>,
        convert: impl FnMut(Old) -> S + Send + 'static,
    ) -> Self {
        self.saving(|saving| saving.upgrade(version.as_ref()).state = Some(codec::overwrite_upgraded(convert)))
    }

    /// In an [upgrade](Self::upgrade_from) from this version, sends the values of its port `from` through `convert`, to
    /// the port `to`, which may be the same. One for which that returns `None` is dropped, with a line in the log.
    /// An output's values are its kept events, and a job's are its open requests. [`spawn`](Self::spawn) refuses a `to`
    /// that is none of the loop's ports.
    pub fn upgrade_values<Old: DeserializeOwned, New: Send + 'static>(
        self,
        version: impl AsRef<str>,
        from: impl AsRef<str>,
        to: impl AsRef<str>,
        mut convert: impl FnMut(Old) -> Option<New> + Send + 'static,
    ) -> Self {
        let convert: Convert = Box::new(move |bytes, encoding| {
            let old = codec::decode(bytes, encoding)?;
            let new = fence::catch(|| convert(old)).map_err(|panic| format!("its conversion {panic}"))?;
            Ok(new.map(|new| Box::new(new) as Box<AnyValue>))
        });
        let conversion = Conversion { to: to.as_ref().into(), value_type: TypeId::of::<New>(), convert };
        self.saving(|saving| saving.upgrade(version.as_ref()).conversions.push((from.as_ref().into(), conversion)))
    }

    /// In an [upgrade](Self::upgrade_from) from this version, drops those values of its port that have nowhere to go
    /// or can no longer be read, with a line in the log.
    pub fn discard_values(self, version: impl AsRef<str>, port: impl AsRef<str>) -> Self {
        self.saving(|saving| saving.upgrade(version.as_ref()).expendable.push(port.as_ref().into()))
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
        (self.settings.on_end, self.rules.stop_at) = (Vec::new(), None);
        Replay::start(recording, |player| self.saving(|saving| saving.player = Some(player)).paused().spawn())
    }
}
