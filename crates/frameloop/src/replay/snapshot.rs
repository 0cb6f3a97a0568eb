use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::blocks::{BlockReader, BlockWriter, Kind, push_record};
use super::codec::{self, Overwrite};
use super::format::Opening;
use crate::api::Handle;
use crate::base::wait::BoxFuture;
use crate::model::{Error, ReplayError, typed};
use crate::ports::Loading;
use crate::sim::Sim;

/// A loop as it stood between two frames: its state, timer, schedules, switches, wake times, and every input that it
/// had accepted and not handled. [`Builder::restore`](crate::Builder::restore) goes on from it as if it had never
/// stopped.
///
/// **Values captured inside systems are not saved,** and neither are background tasks, sleeping tasks or presence.
/// Keep whatever the simulation depends on in the state.
///
/// Its reading and writing block, so keep them off the loop's threads if the state is large.
#[derive(Clone)]
pub struct Snapshot(Arc<Opening>);

impl<S: Serialize + Send + 'static> Handle<S> {
    /// Takes a snapshot between frames. The loop goes on.
    ///
    /// # Errors
    ///
    /// If the state cannot be serialized, or values are waiting in an input that is not
    /// [`serializable`](crate::Input::serializable); and those of [every command](Handle#errors).
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        self.call("snapshot", |sim, now| Ok(Snapshot(capture::<S>(sim, now)?.into()))).await
    }

    /// Takes a snapshot and ends the loop in one step, to hand a match over to another process: no frame runs after
    /// it, and every value is either in it or handed back to its sender.
    ///
    /// # Errors
    ///
    /// As [`snapshot`](Self::snapshot); the loop then goes on.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the loop may end with the snapshot lost.
    pub async fn snapshot_and_stop(&self) -> Result<Snapshot, Error> {
        self.call("snapshot_and_stop", |sim, now| {
            let state = capture::<S>(sim, now)?.state;
            sim.hand_over();
            sim.ports().iter().for_each(|entry| entry.port.seal());
            // Once more, for the values that came in since the first time.
            Ok(Snapshot(Opening { state, ..capture_ports(sim, now)? }.into()))
        })
        .await
    }
}

pub(super) fn save_ended<S: Serialize + 'static>(
    sim: &mut Sim,
    now: Duration,
    grace: Duration,
    path: PathBuf,
) -> BoxFuture<'static, Result<(), Error>> {
    let opening = capture::<S>(sim, now);
    Box::pin(async move {
        let (snapshot, failed) = (Snapshot(opening?.into()), ReplayError::io(format!("save the snapshot {path:?}")));
        match tokio::time::timeout(grace, tokio::task::spawn_blocking(move || snapshot.save(path))).await {
            Ok(Ok(saved)) => saved,
            Ok(Err(error)) => Err(failed(error.into()).into()),
            Err(late) => Err(failed(late.into()).into()),
        }
    })
}

fn capture<S: Serialize + 'static>(sim: &mut Sim, now: Duration) -> Result<Opening, Error> {
    let state = sim.read(|state| codec::encode(typed::<S>(state)))?.map_err(ReplayError::unsaveable("the state"))?;
    Ok(Opening { state: Some(state), ..capture_ports(sim, now)? })
}

fn capture_ports(sim: &Sim, now: Duration) -> Result<Opening, ReplayError> {
    let mut saved = sim.save(now);
    sim.save_ports(&mut saved)?;
    Ok(Opening::of(saved))
}

impl Snapshot {
    /// Writes a file, atomically: a crash in mid-save leaves the earlier file of that name whole.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or the state takes over 1 GiB.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let failed = || ReplayError::io(format!("save the snapshot {path:?}"));
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().prefix(".snapshot-").tempfile_in(folder).map_err(failed())?;
        self.write(&mut draft)?;
        draft.as_file().sync_all().map_err(failed())?;
        draft.persist(path).map_err(|error| failed()(error.error))?;
        // Makes the new name durable. Not every system can open a folder, and the file is whole either way.
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
        Ok(())
    }

    /// Reads a file.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::read(BufReader::new(File::open(path).map_err(ReplayError::io(format!("open the snapshot {path:?}")))?))
    }

    /// Writes the bytes of a snapshot file to any writer.
    ///
    /// # Errors
    ///
    /// If the writer fails, or the state takes over 1 GiB.
    pub fn write(&self, writer: impl Write) -> Result<(), Error> {
        let mut stream = Vec::new();
        push_record(&mut stream, &*self.0)?;
        Ok(BlockWriter::new(writer, Kind::Snapshot).write(&stream).map_err(ReplayError::io("write the snapshot"))?)
    }

    /// Reads the bytes of a snapshot file from any reader, to its end.
    ///
    /// # Errors
    ///
    /// If the reader fails, or the bytes are foreign, newer, cut off or corrupt.
    pub fn read(reader: impl Read) -> Result<Self, Error> {
        let mut blocks = BlockReader::new(reader, Kind::Snapshot)?;
        let opening: Opening = blocks.next()?.ok_or_else(|| blocks.cut_off())?;
        blocks.expect_end()?;
        Ok(Self(opening.into()))
    }

    /// The [game version](crate::Builder::game_version) of the loop that was saved.
    pub fn game_version(&self) -> &str {
        &self.0.game_version
    }

    /// The number of its last frame.
    pub fn frame(&self) -> u64 {
        self.0.timer.frame()
    }

    /// Its simulated time.
    pub fn elapsed(&self) -> Duration {
        self.0.timer.elapsed()
    }

    /// Whether it was saved at the end of a loop that had [stopped itself](crate::EndReason::Finished). Restoring it
    /// would play on past that end.
    pub fn is_finished(&self) -> bool {
        self.0.finished
    }

    pub(super) fn apply(
        &self,
        sim: &mut Sim,
        now: Duration,
        overwrite: Overwrite,
    ) -> Result<Vec<Loading>, ReplayError> {
        let saved = self.0.saved();
        sim.load(&saved, now)?;
        let state = self.0.state.as_ref().ok_or(ReplayError::Corrupt { offset: 0, problem: "it holds no state" })?;
        let ports = sim.load_ports(&saved)?;
        overwrite(state, sim.state()).map_err(codec::unreadable_state)?;
        Ok(ports)
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut snapshot = f.debug_struct("Snapshot");
        snapshot.field("game_version", &self.game_version()).field("frame", &self.frame()).finish_non_exhaustive()
    }
}
