//! Which of this process's loops saves to which file, so that a second is refused at its spawn.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use crate::base::fence::lock;
use crate::link::Link;
use crate::model::SaveId;
use crate::storage::disk::draft::{self, folder_of};
use crate::storage::disk::spare;

/// By folder, and then by file. Both paths are canonical.
static CLAIMS: Mutex<BTreeMap<PathBuf, HashMap<PathBuf, Weak<Link>>>> = Mutex::new(BTreeMap::new());

/// A loop's hold on a file. It takes no descriptor.
pub(crate) struct PathClaim {
    file: PathBuf,
    link: Weak<Link>,
}

impl PathClaim {
    /// Claims a file in a folder that exists, or returns the loop that has it. The first in a folder removes the drafts
    /// that a killed process has left there.
    pub fn new(file: &Path, link: &Arc<Link>, restored: Option<SaveId>) -> io::Result<Result<Self, Arc<Link>>> {
        let folder = fs::canonicalize(folder_of(file))?;
        let file = folder.join(file.file_name().ok_or_else(|| io::Error::other("it is not a file: name one"))?);
        let mut claims = lock(&CLAIMS);
        let files = claims.entry(folder.clone()).or_default();
        if let Some(holder) = files.get(&file).and_then(Weak::upgrade).filter(|holder| will_save(holder, restored)) {
            return Ok(Err(holder));
        }
        let is_first = files.values().filter_map(Weak::upgrade).all(|other| other.life.is_finished());
        files.insert(file.clone(), Arc::downgrade(link));
        spare::keep();
        drop(claims);
        if is_first {
            draft::sweep(&folder);
        }
        Ok(Ok(Self { file, link: Arc::downgrade(link) }))
    }

    /// Whether its loop has been abandoned, so that the file may be another's by now.
    pub fn has_lapsed(&self) -> bool {
        self.link.upgrade().is_none_or(|link| link.life.is_abandoned())
    }
}

/// Whether it may yet save anything but the snapshot that the next loop is restored from.
fn will_save(link: &Link, restored: Option<SaveId>) -> bool {
    let is_succeeded = link.life.is_handed_over() && restored == Some(SaveId::last_of(link));
    !(link.life.is_finished() || link.life.is_abandoned() || is_succeeded)
}

impl Drop for PathClaim {
    fn drop(&mut self) {
        let mut claims = lock(&CLAIMS);
        let folder = folder_of(&self.file);
        let Some(files) = claims.get_mut(folder) else { return };
        if files.get(&self.file).is_some_and(|holder| holder.ptr_eq(&self.link)) {
            files.remove(&self.file);
        }
        if files.is_empty() {
            claims.remove(folder);
        }
        if claims.is_empty() {
            spare::release();
        }
    }
}
