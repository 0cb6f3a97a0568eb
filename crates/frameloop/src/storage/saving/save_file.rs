//! The file that a loop saves itself to. A save replaces only an earlier one of its own match.
//!
//! Whose a file is, is read from its [`Stamp`] under the file's lock, just before each save takes its name. So of two
//! processes with one path, the first to save keeps it.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claims::PathClaim;
use super::snapshot::Snapshot;
use crate::link::Link;
use crate::model::{EndReason, ReplayError, SaveId};
use crate::storage::disk::draft::{self, Draft, failed, folder_of, follow_links, name_beside};
use crate::storage::disk::spare::{self, OpenFile};
use crate::storage::format::stamp::Stamp;

pub(crate) struct SaveFile {
    path: PathBuf,
    claim: PathClaim,
}

/// What is at a path.
enum Found {
    Nothing,
    Empty,
    Snapshot(Stamp),
    /// Why it is no snapshot.
    Other(ReplayError),
}

/// What a save does about that.
enum Verdict {
    Replace,
    /// The match has gone on elsewhere, or has been saved since.
    Skip,
    Refuse(ReplayError),
}

/// A snapshot on its way to a file.
#[derive(Clone)]
pub(crate) struct Save {
    pub snapshot: Snapshot,
    /// Why it must replace nothing, whatever is there.
    pub rejection: Option<ReplayError>,
}

impl SaveFile {
    /// Makes the folder, and refuses a path that cannot be written or is another loop's. Returns `None` if this loop has
    /// claimed the file already, by this path or another.
    pub fn claim(path: &Path, link: &Arc<Link>, restored: Option<SaveId>) -> Result<Option<Self>, ReplayError> {
        let claimed = std::path::absolute(path).and_then(|path| {
            let file = follow_links(&path)?;
            fs::create_dir_all(folder_of(&file))?;
            let claim = PathClaim::new(&file, link, restored)?;
            Draft::beside(&file)?;
            Ok((path, claim))
        });
        match claimed.map_err(failed(path))? {
            (path, Ok(claim)) => Ok(Some(Self { path, claim })),
            (_, Err(holder)) if Arc::ptr_eq(&holder, link) => Ok(None),
            (path, Err(holder)) => Err(occupied(
                &path,
                format!("the loop {:?} saves there until it has ended: give each match its own path", holder.name()),
            )),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Refuses a file that a loop with these ancestors must not replace.
    pub fn check(&self, ancestors: &[SaveId]) -> Result<(), ReplayError> {
        let problem = match look_at(&self.path).map_err(failed(&self.path))? {
            Found::Nothing | Found::Empty => return Ok(()),
            Found::Snapshot(found) if found.leads_to(ancestors) => return Ok(()),
            Found::Snapshot(_) => "it holds a saved match that this loop was not restored from: go on with that by \
                                   Builder::restore_if_exists, or move the file away"
                .into(),
            Found::Other(error) => format!("{error}: move the file away, or name another"),
        };
        Err(occupied(&self.path, problem))
    }

    /// Blocks, and says whether it has landed: not if `may_land` says no once it is written, or the match has gone on
    /// elsewhere. A loop's last save that is refused is kept beside the file.
    pub fn save(&self, save: &Save, may_land: &dyn Fn() -> bool) -> Result<bool, ReplayError> {
        spare::if_needed(|| self.try_save(save, may_land)).map_err(failed(&self.path))?
    }

    fn try_save(&self, save: &Save, may_land: &dyn Fn() -> bool) -> io::Result<Result<bool, ReplayError>> {
        let file = follow_links(&self.path)?;
        let mut draft = save.snapshot.to_draft(&file)?;
        let refusal = loop {
            let locked = lock_file(&file)?;
            let found = look_at(&file)?;
            match self.judge(save, &found) {
                Verdict::Refuse(refusal) => break refusal,
                Verdict::Skip => return Ok(Ok(false)),
                Verdict::Replace if self.claim.has_lapsed() || !may_land() => return Ok(Ok(false)),
                Verdict::Replace if locked.is_some() => return draft.replace(&file).map(|()| Ok(true)),
                Verdict::Replace => match draft.create(&file)? {
                    // Another process has been quicker.
                    Some(unused) => draft = unused,
                    None => return Ok(Ok(true)),
                },
            }
        };
        if save.snapshot.end_reason().is_none() || !may_land() {
            return Ok(Err(refusal));
        }
        let kept_as = name_beside(&file, "rejected");
        draft.replace(&kept_as)?;
        Ok(Err(ReplayError::Rejected { cause: refusal.into(), kept_as }))
    }

    fn judge(&self, Save { snapshot, rejection }: &Save, found: &Found) -> Verdict {
        if let Some(rejection) = rejection {
            return Verdict::Refuse(rejection.clone());
        }
        let own = snapshot.stamp();
        let found = match found {
            Found::Nothing | Found::Empty => return Verdict::Replace,
            Found::Other(error) => return Verdict::Refuse(occupied(&self.path, error.to_string())),
            Found::Snapshot(found) => found,
        };
        let is_handed_over = snapshot.end_reason() == Some(EndReason::HandedOver);
        if found.leads_to(&[own.id]) || found.leads_to(&own.ancestors) {
            match own.is_broken && !found.is_broken {
                false => Verdict::Replace,
                true if is_handed_over => Verdict::Skip,
                true => Verdict::Refuse(broken()),
            }
        } else if found.id.run == own.id.run || is_handed_over && own.leads_to(&found.ancestors) {
            Verdict::Skip
        } else {
            Verdict::Refuse(occupied(&self.path, "another loop or process has saved a match there".into()))
        }
    }
}

/// Waits for the lock of the file that has this name, if one has.
fn lock_file(path: &Path) -> io::Result<Option<OpenFile>> {
    let file = if_found(spare::open(|| File::open(path)))?;
    if let Some(file) = &file {
        draft::lock(file);
    }
    Ok(file)
}

fn look_at(path: &Path) -> io::Result<Found> {
    let Some(file) = if_found(spare::open(|| File::open(path)))? else { return Ok(Found::Nothing) };
    if file.metadata()?.len() == 0 {
        return Ok(Found::Empty);
    }
    match Snapshot::read_stamp(BufReader::new(&*file)) {
        Ok(stamp) => Ok(Found::Snapshot(stamp)),
        Err(ReplayError::Io { error, .. }) => Err(io::Error::new(error.kind(), error)),
        Err(error) => Ok(Found::Other(error)),
    }
}

pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn occupied(path: &Path, problem: String) -> ReplayError {
    ReplayError::Occupied { path: path.into(), problem }
}

/// Why a state that is half changed is not saved.
pub(crate) fn broken() -> ReplayError {
    let problem = "a fault has left it half changed, so the save from before stays until the loop goes on";
    ReplayError::unsaveable("the state")(problem.into())
}
