//! Which of this process's loops saves to which file, so that a second is refused at its spawn.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::draft::{self, folder_of};
use super::spare;
use crate::base::fence::lock;
use crate::link::Link;
use crate::model::EndReason;

/// By folder, and then by file. Both paths are canonical.
static CLAIMS: Mutex<BTreeMap<PathBuf, HashMap<PathBuf, Weak<Link>>>> = Mutex::new(BTreeMap::new());

/// A loop's hold on a file. It takes no descriptor.
pub(super) struct Claim {
    file: PathBuf,
    link: Weak<Link>,
}

impl Claim {
    /// Claims a file in a folder that exists, or returns the loop that has it. The first in a folder removes the drafts
    /// that a killed process has left there.
    pub fn new(file: &Path, link: &Arc<Link>) -> io::Result<Result<Self, Arc<Link>>> {
        let folder = fs::canonicalize(folder_of(file))?;
        let file = folder.join(file.file_name().ok_or_else(|| io::Error::other("it is not a file: name one"))?);
        let mut claims = lock(&CLAIMS);
        let files = claims.entry(folder.clone()).or_default();
        if let Some(holder) = files.get(&file).and_then(Weak::upgrade).filter(|holder| will_save(holder)) {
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
}

/// Whether it may yet save anything that the next loop is not restored from.
fn will_save(link: &Link) -> bool {
    !link.life.is_finished() && !matches!(link.life.end_reason(), Some(EndReason::HandedOver | EndReason::Abandoned))
}

impl Drop for Claim {
    fn drop(&mut self) {
        let (mut claims, folder) = (lock(&CLAIMS), folder_of(&self.file));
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
