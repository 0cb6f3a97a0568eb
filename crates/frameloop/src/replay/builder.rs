//! What the feature adds to a builder.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{self, Overwrite};
use super::player::Player;
use super::{Codec, Recorder, Recording, Replay, ReplayError, Snapshot, snapshot};
use crate::body::Body;
use crate::model::system::{AnyState, typed};
use crate::{Builder, Error, Rate, Timer, base::guard};

/// A builder's settings for recordings and snapshots.
#[derive(Default)]
pub(crate) struct Saving {
    game_version: Option<Arc<str>>,
    checksum: Option<Checksum>,
    state: Option<Codec>,
    recorder: Option<Recorder>,
    restore: Option<(Snapshot, Overwrite)>,
    /// Takes the place of the two above.
    pub(super) player: Option<Player>,
}

pub(super) struct Checksum {
    pub every_frames: u64,
    /// Never locked: the mutex only lets a `Tick` be `Sync` when the user's function is not.
    of: Mutex<Box<HashState>>,
}

type HashState = dyn FnMut(&mut AnyState) -> Result<u64, String> + Send;

impl Checksum {
    pub fn of(&mut self, state: &mut AnyState) -> Result<u64, ReplayError> {
        let of = self.of.get_mut().unwrap_or_else(PoisonError::into_inner);
        let checksum = guard::catch(|| of(state)).unwrap_or_else(|cause| Err(format!("its function {cause}")));
        checksum.map_err(ReplayError::unsaveable("a checksum"))
    }
}

/// What a file must agree with, besides the inputs.
pub(crate) struct Shape {
    pub(super) game_version: Arc<str>,
    declared_rates: Box<[Rate]>,
}

impl Shape {
    pub(super) fn schedules(&self, timer: &Timer) -> Vec<(String, Rate)> {
        timer
            .schedules()
            .iter()
            .zip(&self.declared_rates)
            .map(|(schedule, rate)| (schedule.name().into(), *rate))
            .collect()
    }
}

impl Saving {
    pub fn shape(&self, timer: &Timer) -> Shape {
        let declared_rates = timer.schedules().iter().map(crate::Schedule::rate).collect();
        Shape { game_version: self.game_version.clone().unwrap_or_default(), declared_rates }
    }

    /// Prepares a body that has not started. Whatever outlives a refusal is touched last.
    pub fn install(self, body: &mut Body) -> Result<(), ReplayError> {
        if let Some(player) = self.player {
            return player.install(body, self.checksum, self.state);
        }
        let waiting = self.restore.map(|(snapshot, overwrite)| snapshot.apply(body, overwrite)).transpose()?;
        if let Some(recorder) = self.recorder {
            recorder.install(body, self.checksum, self.state)?;
        }
        waiting.map_or(Ok(()), |waiting| waiting.put_back(body))
    }
}

/// Recordings and snapshots; see the module [`replay`](crate::replay).
impl<S: Send + 'static> Builder<S> {
    /// Names the version of the game's rules and types. It is saved in each file, and a builder with another version
    /// refuses that file. The default is empty.
    pub fn game_version(self, version: impl AsRef<str>) -> Self {
        self.set(|settings| settings.saving.game_version = Some(version.as_ref().into()))
    }

    /// Puts a checksum of the state into a recording at its start, at its end, and after every `every_frames`-th
    /// frame (never, for 0), so that a replay notices when it differs. It costs nothing in a loop that does neither.
    pub fn checksum(self, every_frames: u64, mut checksum: impl FnMut(&S) -> u64 + Send + 'static) -> Self {
        let of = Box::new(move |state: &mut AnyState| Ok(checksum(typed(state))));
        self.set(|settings| settings.saving.checksum = Some(Checksum { every_frames, of: Mutex::new(of) }))
    }

    /// Like [`checksum`](Self::checksum), with [`replay::checksum`](super::checksum) of the whole state, which must
    /// hold no `HashMap` or `HashSet`.
    pub fn checksum_serialized(self, every_frames: u64) -> Self
    where
        S: Serialize,
    {
        let of = Box::new(|state: &mut AnyState| codec::hash(typed::<S>(state)));
        self.set(|settings| settings.saving.checksum = Some(Checksum { every_frames, of: Mutex::new(of) }))
    }

    /// Puts the whole state into a recording at its start and after each [`update`](crate::Handle::update).
    ///
    /// Without this, a replay starts from the builder's own state, and stops with [`ReplayError::Gap`] at an update.
    pub fn capture_state(self) -> Self
    where
        S: Serialize + DeserializeOwned,
    {
        self.set(|settings| settings.saving.state = Some(Codec::of::<S>()))
    }

    /// Records the loop from its start. Its inputs should be [`serializable`](crate::Input::serializable).
    pub fn record(self, recorder: &Recorder) -> Self {
        self.set(|settings| settings.saving.recorder = Some(recorder.clone()))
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
        self.set(|settings| settings.end_save = Some(Box::new(|body| snapshot::save_ended::<S>(body, path))))
    }

    /// Goes on from a snapshot: its state, timer, rates, switches and waiting inputs take the place of the builder's.
    /// The loop starts paused if the saved one was, or the builder says so.
    ///
    /// [`spawn`](Self::spawn) refuses a snapshot whose game version, schedules or inputs are not the builder's.
    pub fn restore(self, snapshot: Snapshot) -> Self
    where
        S: DeserializeOwned,
    {
        self.set(|settings| settings.saving.restore = Some((snapshot, codec::overwrite::<S>)))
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
        (self.settings.on_end, self.settings.end_save, self.settings.stop_at) = (Vec::new(), None, None);
        Replay::start(recording, |player| self.set(|settings| settings.saving.player = Some(player)).paused().spawn())
    }
}
