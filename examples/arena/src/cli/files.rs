//! The files that a run reads and writes. Each is checked before the match starts, so that a typo costs no match.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use arena::room::{self, MAX_ROOMS};
use frameloop::Error;
use frameloop::replay::{Recorder, ReplayError, Snapshot};

use super::args::ServeArgs;

/// The files to go on from, by the numbers of their rooms.
pub fn to_restore(args: &ServeArgs) -> Result<BTreeMap<usize, PathBuf>> {
    let mut files = BTreeMap::new();
    let Some(path) = &args.restore else { return Ok(files) };
    let saves_there = saves_where_it_restores(args);
    if saves_there && !path.exists() {
        return Ok(files);
    }
    if !is_folder(path) {
        let found = fs::metadata(path).with_context(|| format!("--restore {path:?}"))?;
        if found.len() > 0 || !saves_there {
            files.insert(1, path.clone());
        }
        return Ok(files);
    }
    for entry in fs::read_dir(path).with_context(|| format!("--restore {path:?}"))? {
        let file = entry.with_context(|| format!("--restore {path:?}"))?.path();
        if let Some(number) = room_of(&file) {
            ensure!(number <= MAX_ROOMS, "--restore {file:?}: there can be at most {MAX_ROOMS} rooms");
            if fs::metadata(&file).with_context(|| format!("--restore {file:?}"))?.len() > 0 {
                ensure!(files.insert(number, file).is_none(), "--restore {path:?} holds room {number} twice");
            }
        }
    }
    ensure!(saves_there || !files.is_empty(), "--restore {path:?} holds no saved match, such as arena-1.snap");
    Ok(files)
}

/// One command line then serves the first start and every later one.
fn saves_where_it_restores(args: &ServeArgs) -> bool {
    args.save.as_deref().zip(args.restore.as_deref()).is_some_and(|(save, restore)| identity(save) == identity(restore))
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

/// Refuses what the library cannot know to be wrong with `--save`.
pub fn check_saves(args: &ServeArgs, rooms: usize) -> Result<()> {
    let Some(save) = &args.save else { return Ok(()) };
    if rooms > 1 && !is_folder(save) {
        bail!("--save {save:?} names a file, which holds one room of the {rooms}: name a folder, such as saves/");
    }
    let Some(record) = args.record.as_deref().map(identity) else { return Ok(()) };
    for path in (1..=rooms).filter_map(|number| save_path(args, number)) {
        ensure!(identity(&path) != record, "--record and --save both name {path:?}: give each a file of its own");
    }
    Ok(())
}

/// With `--overwrite`, empties a file that is in the way of a room's save and is not a saved match.
pub fn clear_the_way(args: &ServeArgs, number: usize) -> Result<()> {
    if args.overwrite
        && !saves_where_it_restores(args)
        && let Some(path) = save_path(args, number)
        && matches!(Snapshot::load(&path), Err(Error::Replay(ReplayError::Foreign { .. })))
    {
        File::create(&path).with_context(|| format!("--save {path:?}: cannot overwrite it"))?;
    }
    Ok(())
}

/// Says why a room cannot be opened, in terms of the flags where its save is the cause.
pub fn explain(args: &ServeArgs, number: usize, error: Error) -> anyhow::Error {
    let (Error::Replay(ReplayError::Occupied { path, .. }), Some(save)) = (&error, &args.save) else {
        return anyhow!(error).context(format!("cannot open {}", room::name(number)));
    };
    match Snapshot::load(path) {
        Ok(_) => anyhow!(
            "--save {save:?} holds a saved match, which this run would replace: go on with it by --restore {save:?}, \
             or save under another name"
        ),
        Err(Error::Replay(ReplayError::Foreign { .. })) => {
            anyhow!("--save {path:?} exists and is not a saved match: choose another name, or add --overwrite")
        }
        Err(cause) => anyhow!("--save {path:?} cannot be read ({cause}): move it away, or save under another name"),
    }
}

pub fn recorder(args: &ServeArgs) -> Result<Option<Recorder>> {
    let Some(path) = &args.record else { return Ok(None) };
    ensure!(args.overwrite || !path.exists(), "--record {path:?} exists: choose another name, or add --overwrite");
    let file = if args.overwrite { File::create(path) } else { File::create_new(path) };
    Ok(Some(Recorder::new(file.with_context(|| format!("--record {path:?}: cannot create it"))?)))
}

/// Removes the recording of a run that was refused, so that a second try finds no file in its way.
pub fn discard_recording(args: &ServeArgs) {
    if let Some(path) = args.record.as_ref().filter(|_| !args.overwrite) {
        fs::remove_file(path).ok();
    }
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

/// The number in a name such as `arena-12.snap`, in any letter case.
fn room_of(file: &Path) -> Option<usize> {
    let name = file.file_name()?.to_str()?.to_lowercase();
    name.strip_prefix("arena-")?.strip_suffix(".snap")?.parse().ok().filter(|number| *number > 0)
}

/// The same for two spellings of one path, whether or not it exists.
fn identity(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    for folder in path.ancestors() {
        if let (Ok(existing), Ok(rest)) = (folder.canonicalize(), path.strip_prefix(folder)) {
            return existing.join(rest);
        }
    }
    path
}
