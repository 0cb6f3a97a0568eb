//! What the feature adds to a builder.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{self, Overwrite};
use super::player::Player;
use super::{Recorder, Recording, Replay, Snapshot, snapshot};
use crate::api::{Builder, Extension};
use crate::base::fence;
use crate::link::Link;
use crate::model::{AnyValue, Codec, Error, ReplayError, typed};
use crate::sim::Sim;

/// A builder's settings for recordings and snapshots.
#[derive(Default)]
struct Saving {
    game_version: Arc<str>,
    checksum: Option<Checksum>,
    state: Option<(Codec, Overwrite)>,
    recorder: Option<Recorder>,
    restore: Option<(Snapshot, Overwrite)>,
    /// Takes the place of the two above.
    player: Option<Player>,
}

pub(super) struct Checksum {
    pub every_frames: u64,
    of: Box<HashState>,
}

type HashState = dyn FnMut(&mut AnyValue) -> Result<u64, String> + Send;

impl Checksum {
    pub fn of(&mut self, state: &mut AnyValue) -> Result<u64, ReplayError> {
        let checksum = fence::catch(|| (self.of)(state)).unwrap_or_else(|cause| Err(format!("its function {cause}")));
        checksum.map_err(ReplayError::unsaveable("a checksum"))
    }
}

impl Extension for Saving {
    /// Whatever outlives a refusal is touched last.
    fn install(self: Box<Self>, sim: &mut Sim, link: &Arc<Link>, now: Duration) -> Result<(), Error> {
        sim.set_game_version(self.game_version);
        if let Some(player) = self.player {
            return Ok(player.install(sim, now, self.checksum, self.state.map(|(_, overwrite)| overwrite))?);
        }
        let ports = self.restore.map(|(snapshot, overwrite)| snapshot.apply(sim, now, overwrite)).transpose()?;
        if let Some(recorder) = self.recorder {
            recorder.install(sim, link, now, self.checksum, self.state.map(|(codec, _)| codec))?;
        }
        ports.into_iter().flatten().for_each(|load| load());
        Ok(())
    }
}

impl<S: Send + 'static> Builder<S> {
    fn saving(self, change: impl FnOnce(&mut Saving)) -> Self {
        self.set(|settings| {
            let extension: &mut dyn Any = &mut **settings.extension.get_or_insert_with(|| Box::new(Saving::default()));
            change(extension.downcast_mut().expect("this floor is the only one with an extension"));
        })
    }

    fn checked_by(mut self, every_frames: u64, of: Box<HashState>) -> Self {
        self.settings.reviewed = true;
        self.saving(|saving| saving.checksum = Some(Checksum { every_frames, of }))
    }
}

/// Recordings and snapshots; see the module [`replay`](crate::replay).
impl<S: Send + 'static> Builder<S> {
    /// Names the version of the game's rules and types. It is saved in each file, and a builder with another version
    /// refuses that file. The default is empty.
    pub fn game_version(self, version: impl AsRef<str>) -> Self {
        self.saving(|saving| saving.game_version = version.as_ref().into())
    }

    /// Puts a checksum of the state into a recording at its start, at its end, and after every `every_frames`-th
    /// frame (never, for 0), so that a replay notices when it differs. It costs nothing in a loop that does neither.
    pub fn checksum(self, every_frames: u64, mut checksum: impl FnMut(&S) -> u64 + Send + 'static) -> Self {
        let of = Box::new(move |state: &mut AnyValue| Ok(checksum(typed(state))));
        self.checked_by(every_frames, of)
    }

    /// Like [`checksum`](Self::checksum), with [`replay::checksum`](super::checksum) of the whole state, which must
    /// hold no `HashMap` or `HashSet`.
    pub fn checksum_serialized(self, every_frames: u64) -> Self
    where
        S: Serialize,
    {
        let of = Box::new(|state: &mut AnyValue| codec::hash(typed::<S>(state)));
        self.checked_by(every_frames, of)
    }

    /// Puts the whole state into a recording at its start and after each [`update`](crate::Handle::update).
    ///
    /// Without this, a replay starts from the builder's own state, and stops with [`ReplayError::Gap`] at an update.
    pub fn capture_state(self) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.saving(|saving| saving.state = Some((codec::of::<S>(), codec::overwrite::<S>)))
    }

    /// Records the loop from its start. Its inputs should be [`serializable`](crate::Input::serializable).
    pub fn record(self, recorder: &Recorder) -> Self {
        self.saving(|saving| saving.recorder = Some(recorder.clone()))
    }

    /// [Saves](Snapshot::save) a snapshot to this path when the loop ends, for whatever reason, before its end hook.
    ///
    /// After a fault that broke off a frame nothing is saved, and an earlier file stays. If saving fails or outlasts
    /// the grace period, that is logged, and [`join`](crate::Loop::join) returns the error with the state.
    pub fn save_on_end(self, path: impl Into<PathBuf>) -> Self
    where
        S: Serialize,
    {
        let path = path.into();
        self.set(|settings| {
            settings.end_save = Some(Box::new(|sim, now, grace| snapshot::save_ended::<S>(sim, now, grace, path)))
        })
    }

    /// Goes on from a snapshot: its state, timer, rates, switches and waiting inputs take the place of the builder's.
    /// The loop starts paused if the saved one was, or the builder says so.
    ///
    /// [`spawn`](Self::spawn) refuses a snapshot whose game version, schedules or inputs are not the builder's.
    pub fn restore(self, snapshot: Snapshot) -> Self
    where
        S: DeserializeOwned,
    {
        self.saving(|saving| saving.restore = Some((snapshot, codec::overwrite::<S>)))
    }

    /// Starts a paused loop that stands at the start of the recording.
    ///
    /// Its inputs take no values but the recorded ones, its background tasks do not start, and its end hook does not
    /// run. It neither records, restores nor saves, and it stops where the recording does.
    ///
    /// # Errors
    ///
    /// If the recording's game version, schedules, inputs or state do not fit the builder; and as
    /// [`spawn`](Self::spawn).
    pub fn replay(mut self, recording: Recording) -> Result<Replay<S>, Error> {
        (self.settings.on_end, self.settings.end_save, self.rules.stop_at) = (Vec::new(), None, None);
        Replay::start(recording, |player| self.saving(|saving| saving.player = Some(player)).paused().spawn())
    }
}
