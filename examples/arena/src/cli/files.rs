//! The files that a run reads and writes. Each is checked before the match starts, so that a typo costs no match.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use arena::room::{self, MAX_ROOMS};
use frameloop::replay::{Recorder, Snapshot};

use super::args::ServeArgs;

/// The matches to go on with, by the numbers of their rooms.
pub fn restored(args: &ServeArgs) -> Result<BTreeMap<usize, Snapshot>> {
    let Some(path) = &args.restore else { return Ok(BTreeMap::new()) };
    let load = |file: &Path| Snapshot::load(file).with_context(|| format!("--restore {file:?}"));
    if !is_folder(path) {
        return Ok(BTreeMap::from([(1, load(path)?)]));
    }
    let mut snapshots = BTreeMap::new();
    for entry in fs::read_dir(path).with_context(|| format!("--restore {path:?}"))? {
        let file = entry.with_context(|| format!("--restore {path:?}"))?.path();
        if let Some(number) = room_of(&file) {
            ensure!(number <= MAX_ROOMS, "--restore {file:?}: there can be at most {MAX_ROOMS} rooms");
            ensure!(snapshots.insert(number, load(&file)?).is_none(), "--restore {path:?} holds room {number} twice");
        }
    }
    // One command line then serves the first start and every later one.
    let saves_there = args.save.as_deref().is_some_and(|save| identity(save) == identity(path));
    ensure!(saves_there || !snapshots.is_empty(), "--restore {path:?} holds no saved match, such as arena-1.snap");
    Ok(snapshots)
}

/// Makes the folder that `--save` names, if it names one.
pub fn make_save_folder(args: &ServeArgs) -> Result<()> {
    let Some(folder) = args.save.as_ref().filter(|path| is_folder(path)) else { return Ok(()) };
    fs::create_dir_all(folder).with_context(|| format!("--save {folder:?}: cannot make the folder"))
}

/// Makes the folder that `--flight-recorder` names. A fault is too late to learn that it cannot be written.
pub fn make_flight_folder(args: &ServeArgs) -> Result<()> {
    let Some(folder) = &args.flight_recorder else { return Ok(()) };
    ensure!(args.past_of(1).is_some(), "--flight-recorder writes the kept past: give --keep-past a time above 0");
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).with_context(|| format!("--flight-recorder {folder:?}: cannot write in that folder"))
}

/// Where the room with this number is saved, if it is.
pub fn save_path(args: &ServeArgs, number: usize) -> Option<PathBuf> {
    let path = args.save.as_ref()?;
    if is_folder(path) {
        Some(path.join(format!("{}.snap", room::name(number))))
    } else {
        (number == 1).then(|| path.clone())
    }
}

pub fn check_saves(args: &ServeArgs, rooms: usize) -> Result<()> {
    let Some(first) = save_path(args, 1) else { return Ok(()) };
    tempfile::tempfile_in(folder_of(&first))
        .with_context(|| format!("--save {first:?}: cannot write in its folder"))?;
    for path in (1..=rooms).filter_map(|number| save_path(args, number)) {
        if args.record.as_deref().is_some_and(|record| identity(record) == identity(&path)) {
            bail!("--record and --save both name {path:?}: give each a file of its own");
        }
        let Ok(found) = fs::metadata(&path) else { continue };
        ensure!(found.is_file(), "--save {path:?} is not a file: choose another name");
        if found.len() > 0 && !args.overwrite && Snapshot::load(&path).is_err() {
            bail!("--save {path:?} exists and is not a saved match: choose another name, or add --overwrite");
        }
    }
    Ok(())
}

pub fn recorder(args: &ServeArgs) -> Result<Option<Recorder>> {
    let Some(path) = &args.record else { return Ok(None) };
    ensure!(args.overwrite || !path.exists(), "--record {path:?} exists: choose another name, or add --overwrite");
    let file = if args.overwrite { File::create(path) } else { File::create_new(path) };
    Ok(Some(Recorder::new(file.with_context(|| format!("--record {path:?}: cannot create it"))?)))
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// The number in a name such as `arena-12.snap`, in any letter case.
fn room_of(file: &Path) -> Option<usize> {
    let name = file.file_name()?.to_str()?.to_lowercase();
    name.strip_prefix("arena-")?.strip_suffix(".snap")?.parse().ok().filter(|number| *number > 0)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The same for two spellings of one file, whether or not it exists.
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().or_else(|| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?)))
}
