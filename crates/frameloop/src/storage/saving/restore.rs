//! Which snapshot a new loop goes on from, and whether it may.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::save_file::if_found;
use super::snapshot::Snapshot;
use crate::base::log::log;
use crate::model::{Error, ReplayError, SaveId};
use crate::storage::disk::draft::{follow_links, name_beside};

pub(crate) enum Restore {
    From(Snapshot),
    IfExists(PathBuf),
}

impl Restore {
    /// The snapshot's, if it is known without a look at a file.
    pub fn id(&self) -> Option<SaveId> {
        if let Self::From(snapshot) = self { Some(snapshot.stamp().id) } else { None }
    }

    /// What [`find`](Self::find) would find, with no file changed.
    pub fn peek(self, stop_at: Option<Duration>) -> Result<Option<Snapshot>, Error> {
        match self {
            Self::From(_) => self.find(stop_at, &[], ""),
            Self::IfExists(path) => Ok(load(&path)?.filter(|snapshot| why_over(snapshot, stop_at).is_none())),
        }
    }

    /// `stop_at` is the new loop's set end, and `saved_to` are the paths that it saves to.
    pub fn find(
        self,
        stop_at: Option<Duration>,
        saved_to: &[&Path],
        loop_name: &str,
    ) -> Result<Option<Snapshot>, Error> {
        match self {
            // An earlier format does not say how its match finished.
            Self::From(snapshot) if snapshot.stamp().clock.is_none() => Ok(Some(snapshot)),
            Self::From(snapshot) => match why_over(&snapshot, stop_at) {
                Some(problem) => Err(ReplayError::Finished { problem }.into()),
                None => Ok(Some(snapshot)),
            },
            Self::IfExists(path) => {
                let unless_over = |path: &Path| match load(path)? {
                    Some(snapshot) if why_over(&snapshot, stop_at).is_some() => {
                        let kept_as = set_aside(path)?;
                        log!(info, "loop" = loop_name, ?kept_as, "the saved match is over, so a new one starts");
                        Ok(None)
                    }
                    found => Ok::<_, Error>(found),
                };
                let found = unless_over(&path)?;
                if found.is_none() {
                    // The match that is over may have been saved to two paths. What else they hold is refused later.
                    for path in saved_to {
                        unless_over(path).ok();
                    }
                }
                Ok(found)
            }
        }
    }
}

/// An empty file counts as none.
fn load(path: &Path) -> Result<Option<Snapshot>, Error> {
    let failed = || ReplayError::io(format!("open the snapshot {path:?}"));
    let file = follow_links(path).and_then(|file| if_found(File::open(file))).map_err(failed())?;
    match file {
        Some(file) if file.metadata().map_err(failed())?.len() > 0 => Snapshot::read(BufReader::new(file)).map(Some),
        _ => Ok(None),
    }
}

fn set_aside(path: &Path) -> Result<PathBuf, ReplayError> {
    let moved = follow_links(path).and_then(|file| {
        let kept_as = name_beside(&file, "finished");
        fs::rename(file, &kept_as).map(|()| kept_as)
    });
    moved.map_err(ReplayError::io(format!("set the finished match {path:?} aside")))
}

fn why_over(snapshot: &Snapshot, stop_at: Option<Duration>) -> Option<String> {
    let stamp = snapshot.stamp();
    let frame = snapshot.frame();
    let elapsed = snapshot.elapsed();
    if !snapshot.is_finished() {
        None
    } else if stamp.has_stopped_itself || stamp.clock.is_none() {
        Some(format!("it finished by stopping itself in frame {frame}; Snapshot::state reads its result"))
    } else {
        let problem = format!("it finished at its stop_at, {elapsed:?}; it can go on under a later one, or none");
        stop_at.is_some_and(|stop_at| stop_at <= elapsed).then_some(problem)
    }
}
