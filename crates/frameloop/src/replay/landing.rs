//! Getting a snapshot into its file: whole or not at all, and never after it was given up.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::{Snapshot, writers};
use crate::base::fence::lock;
use crate::base::wait::race;
use crate::model::ReplayError;

/// A save that takes longer than this has a thread to itself.
const SAVE_PATIENCE: Duration = Duration::from_secs(1);

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy)]
enum Phase {
    Queued,
    /// Since this time.
    Writing(Instant),
    /// It is taking the file's name, and can no longer be given up.
    Landing,
    GivenUp,
}

/// Writes a draft and syncs it, and gives it the file's name if `may_land` says so then.
pub(super) fn save(snapshot: &Snapshot, path: &Path, may_land: &dyn Fn() -> bool) -> Result<(), ReplayError> {
    let file = follow_links(path).map_err(failed(path))?;
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().prefix(".snapshot-").tempfile_in(folder).map_err(failed(path))?;
    snapshot.write_blocks(draft.as_file_mut())?.and_then(|()| draft.as_file().sync_all()).map_err(failed(path))?;
    if may_land() {
        draft.persist(&file).map_err(|error| failed(path)(error.error))?;
        // Makes the new name durable. Not every system can open a folder, and the file is whole either way.
        File::open(folder).and_then(|folder| folder.sync_all()).ok();
    }
    Ok(())
}

/// Saves on one of the shared threads, and gives up `limit` after the save got its turn, or when this is dropped.
pub(super) async fn save_within(snapshot: Snapshot, path: Arc<Path>, limit: Duration) -> Result<(), ReplayError> {
    struct Attempt(Arc<Mutex<Phase>>);

    impl Drop for Attempt {
        fn drop(&mut self) {
            advance(&self.0, Phase::GivenUp);
        }
    }

    let (_hold, attempt) = (writers::hold_paused_time(), Attempt(Arc::new(Mutex::new(Phase::Queued))));
    let ((done, mut saved), phase, target) = (oneshot::channel(), attempt.0.clone(), path.clone());
    writers::run(SAVE_PATIENCE, move || {
        if advance(&phase, Phase::Writing(Instant::now())) {
            let result = save(&snapshot, &target, &|| advance(&phase, Phase::Landing));
            drop(snapshot);
            drop(done.send(result));
        }
    });

    let began = || if let Phase::Writing(began) = *lock(&attempt.0) { Some(began) } else { None };
    let given_up = async {
        writers::overrun(limit, began).await;
        // Whether a save that has begun to land is in its file is known only once it is through.
        if advance(&attempt.0, Phase::GivenUp) { None } else { std::future::pending().await }
    };
    let late = || io::Error::new(io::ErrorKind::TimedOut, format!("it took over {limit:?}, and was given up"));
    race(async { (&mut saved).await.ok() }, given_up).await.unwrap_or_else(|| Err(failed(&path)(late())))
}

/// Moves on, unless the save's fate is settled.
fn advance(phase: &Mutex<Phase>, to: Phase) -> bool {
    let mut phase = lock(phase);
    let is_open = matches!(*phase, Phase::Queued | Phase::Writing(_));
    if is_open {
        *phase = to;
    }
    is_open
}

fn failed(path: &Path) -> impl FnOnce(io::Error) -> ReplayError {
    move |error| ReplayError::io(format!("save the snapshot {path:?}"))(error)
}

/// The file that a path leads to, whether or not it exists yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_path_buf();
    for _ in 0..=MAX_LINKS {
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() => path = path.with_file_name(fs::read_link(&path)?),
            Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a file: name one")),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("its symbolic links go round in a circle"))
}
