//! A snapshot's file is written under another name first, so that it is there whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::spare::{self, OpenFile};
use crate::base::numbers::random_id;
use crate::model::ReplayError;

const PREFIX: &str = ".snapshot-";
const RANDOM_CHARS: usize = 6;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// It is locked while it lives, which tells it from one that a killed process has left. Dropping it removes it.
pub(crate) struct Draft(NamedTempFile<OpenFile>);

impl Draft {
    /// An empty one, in this file's folder.
    pub fn beside(file: &Path) -> io::Result<Self> {
        loop {
            // tempfile's own way to open it hides the system's error code.
            let open =
                |path: &Path| spare::open(|| owner_only(File::options().write(true).create_new(true)).open(path));
            let draft =
                tempfile::Builder::new().prefix(PREFIX).rand_bytes(RANDOM_CHARS).make_in(folder_of(file), open)?;
            lock(draft.as_file());
            // A sweep can have come before the lock.
            if draft.path().try_exists()? {
                return Ok(Self(draft));
            }
        }
    }

    /// One that holds what `write` has written, on the disk.
    pub fn filled(file: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<Self> {
        let draft = Self::beside(file)?;
        write(draft.0.as_file())?;
        draft.0.as_file().sync_all()?;
        Ok(draft)
    }

    /// Gives it the file's name, in the place of whatever has that.
    pub fn replace(self, file: &Path) -> io::Result<()> {
        self.0.persist(file).map_err(|refused| refused.error)?;
        sync_name(file);
        Ok(())
    }

    /// Gives it the file's name; or hands it back, if something has that name.
    pub fn create(self, file: &Path) -> io::Result<Option<Self>> {
        match self.0.persist_noclobber(file) {
            Ok(_) => sync_name(file),
            Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => {
                return Ok(Some(Self(refused.file)));
            }
            Err(refused) => return Err(refused.error),
        }
        Ok(None)
    }
}

/// Makes a new name durable. Not every system can open a folder, and the file is whole either way.
fn sync_name(file: &Path) {
    spare::open(|| File::open(folder_of(file))).and_then(|folder| folder.sync_all()).ok();
}

pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A new name beside the file's, such as `match.snap.finished-1f0c93a2b7e4`.
pub(crate) fn name_beside(file: &Path, word: &str) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(format!(".{word}-{:012x}", random_id() >> 16));
    name.into()
}

/// Removes the drafts in this folder that no process is writing.
pub(crate) fn sweep(folder: &Path) {
    let is_draft = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let random = name.as_encoded_bytes().strip_prefix(PREFIX.as_bytes());
        random.is_some_and(|random| random.len() == RANDOM_CHARS && random.iter().all(u8::is_ascii_alphanumeric))
            && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(is_draft) {
        if let Ok(draft) = File::open(entry.path())
            && is_left_over(&draft)
        {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// The file that a path leads to, whether or not it exists yet.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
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

pub(crate) use self::system::lock;
use self::system::{is_left_over, owner_only};

#[cfg(unix)]
mod system {
    use std::fs::{File, OpenOptions};
    use std::os::unix::fs::OpenOptionsExt;

    use rustix::fs::{FlockOperation, flock};
    use rustix::io::retry_on_intr;

    /// Waits for the file's lock, and holds it until the file is closed. A file system that has no locks goes without.
    pub(crate) fn lock(file: &File) {
        retry_on_intr(|| flock(file, FlockOperation::LockExclusive)).ok();
    }

    pub(crate) fn is_left_over(draft: &File) -> bool {
        flock(draft, FlockOperation::NonBlockingLockExclusive).is_ok()
    }

    pub(crate) fn owner_only(options: &mut OpenOptions) -> &mut OpenOptions {
        options.mode(0o600)
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::{File, OpenOptions};
    use std::time::Duration;

    pub(crate) fn lock(_: &File) {}

    /// With no lock to tell by, it takes an hour without a write.
    pub(crate) fn is_left_over(draft: &File) -> bool {
        let written = draft.metadata().and_then(|found| found.modified());
        written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age > Duration::from_secs(3_600)))
    }

    pub(crate) fn owner_only(options: &mut OpenOptions) -> &mut OpenOptions {
        options
    }
}

pub(crate) fn failed(path: &Path) -> impl FnOnce(io::Error) -> ReplayError {
    move |error| ReplayError::io(format!("save the snapshot {path:?}"))(error)
}
