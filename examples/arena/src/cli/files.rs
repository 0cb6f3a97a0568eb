//! The files that a run writes. Each is checked before the match starts, so that a typo costs no match.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use frameloop::replay::{Recorder, Snapshot};

use super::args::ServeArgs;

pub fn check_save(args: &ServeArgs) -> Result<()> {
    let Some(path) = &args.save else { return Ok(()) };
    ensure!(!path.is_dir(), "--save {path:?} is a folder: name a file");
    tempfile::tempfile_in(folder_of(path)).with_context(|| format!("--save {path:?}: cannot write in its folder"))?;
    if args.record.as_deref().is_some_and(|record| identity(record) == identity(path)) {
        bail!("--record and --save both name {path:?}: give each a file of its own");
    }
    let is_in_use = fs::metadata(path).is_ok_and(|file| file.len() > 0 || !file.is_file());
    if is_in_use && !args.overwrite && !(path.is_file() && Snapshot::load(path).is_ok()) {
        bail!("--save {path:?} exists and is not a saved match: choose another name, or add --overwrite");
    }
    Ok(())
}

pub fn recorder(args: &ServeArgs) -> Result<Option<Recorder>> {
    let Some(path) = &args.record else { return Ok(None) };
    ensure!(args.overwrite || !path.exists(), "--record {path:?} exists: choose another name, or add --overwrite");
    let file = if args.overwrite { File::create(path) } else { File::create_new(path) };
    Ok(Some(Recorder::new(file.with_context(|| format!("--record {path:?}: cannot create it"))?)))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The same for two spellings of one file, whether or not it exists.
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?)))
}
