//! The flight recorder: a fault writes the kept past into a folder of bounded size.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, iter};

use tokio_util::sync::CancellationToken;

use super::Past;
use crate::base::fence::lock;
use crate::base::log::log;
use crate::base::time::hold_paused_time;
use crate::base::wait::race;
use crate::link::Link;
use crate::model::{Fault, ReplayError};
use crate::storage::disk::writers;

pub(crate) const DEFAULT_MAX_BYTES: u64 = 256 << 20;

/// Each write lists the folder.
const MAX_FILES: usize = 1_000;

/// No other file in the folder is counted or removed.
const SUFFIX: &str = ".fault.rec";

/// How long a runtime that shuts down waits for a file, which may hold the whole past.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// How much of a loop's name goes into a file's.
const MAX_NAME_CHARS: usize = 64;

/// A loop that survives its faults writes one file in this much real time.
const QUIET_NS: u64 = 10_000_000_000;

/// A write that takes longer than this has a thread to itself.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct FlightRecorder {
    folder: Arc<Path>,
    max_bytes: u64,
    /// The latest since the last write.
    fault: Option<Fault>,
    quiet_until_ns: u64,
    /// The last write's turn, and its end.
    writing: Option<(WriteStart, CancellationToken)>,
}

/// When a write got its turn.
type WriteStart = Arc<Mutex<Option<Instant>>>;

impl FlightRecorder {
    pub fn new(folder: PathBuf, max_bytes: u64) -> Result<Self, ReplayError> {
        let made = fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder));
        let folder = made.map_err(ReplayError::io(format!("make the flight recorder's folder {folder:?}")))?.into();
        Ok(Self { folder, max_bytes, fault: None, quiet_until_ns: 0, writing: None })
    }

    pub fn note(&mut self, fault: &Fault) {
        self.fault = Some(fault.clone());
    }

    /// The frame of a fault that it has yet to write.
    pub fn pending_frame(&self) -> Option<u64> {
        self.fault.as_ref().map(Fault::frame)
    }

    /// Starts to write the past, if there has been a fault. One that has ended the loop is always written.
    #[inline]
    pub fn write_if_due(&mut self, past: &Past, link: &Link, is_last: bool) {
        let Some(fault) = self.fault.take() else { return };
        let now_ns = link.mailbox.home().now_ns();
        let is_busy = self.writing.as_ref().is_some_and(|(_, done)| !done.is_cancelled());
        if !is_last && (now_ns < self.quiet_until_ns || is_busy) {
            return;
        }
        let done = CancellationToken::new();
        let began = WriteStart::default();
        let finished = done.clone().drop_guard();
        self.quiet_until_ns = now_ns.saturating_add(QUIET_NS);
        self.writing = Some((began.clone(), done));
        let past = past.clone();
        let name = link.about.name.clone();
        let folder = self.folder.clone();
        let max_bytes = self.max_bytes;
        writers::run(PATIENCE, move || {
            *lock(&began) = Some(Instant::now());
            match write(past, &name, &fault, &folder, max_bytes) {
                Ok(path) => log!(warn, "loop" = &*name, frame = fault.frame(), ?path, "wrote the past up to the fault"),
                Err(error) => log!(error, "loop" = &*name, "the flight recorder {error}"),
            }
            drop(finished);
        });
    }

    /// Waits for the last write, for `limit` after it got its turn.
    pub async fn written(mut self, limit: Duration) {
        let Some((began, done)) = &self.writing else { return };
        let _hold = hold_paused_time();
        race(done.cancelled(), writers::overrun(limit, || *lock(began))).await;
        self.writing = None;
    }
}

/// Only a runtime that shuts down drops one whose write has not been waited for.
impl Drop for FlightRecorder {
    fn drop(&mut self) {
        if let Some((_, done)) = &self.writing {
            writers::wait_before_exit(EXIT_PATIENCE, || done.is_cancelled());
        }
    }
}

fn write(mut past: Past, name: &str, fault: &Fault, folder: &Path, max_bytes: u64) -> Result<PathBuf, ReplayError> {
    /// Held from making room to taking it.
    static FOLDERS: Mutex<()> = Mutex::new(());

    let failed = || ReplayError::io(format!("write the past into {folder:?}"));
    past.shrink_to(max_bytes.try_into().unwrap_or(usize::MAX));
    // A file is a little larger than the past, by its note and its blocks' heads.
    let bytes = loop {
        match past.to_file(fault.to_string(), None) {
            Ok(bytes) if bytes.len() as u64 <= max_bytes => break bytes,
            Ok(_) => past.drop_oldest(),
            Err(_) => return Err(failed()(io::Error::other(format!("none of it fits in {max_bytes} bytes")))),
        }
    };

    let plain = |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
    let name: String = name.trim_start_matches('-').chars().map(plain).take(MAX_NAME_CHARS).collect();
    let prefix = format!("{name}.frame-{}.", fault.frame());
    let _turn = lock(&FOLDERS);
    let written = fs::create_dir_all(folder).and_then(|()| {
        make_room(folder, max_bytes - bytes.len() as u64)?;
        let mut file = tempfile::Builder::new().prefix(&prefix).suffix(SUFFIX).tempfile_in(folder)?;
        file.write_all(&bytes)?;
        Ok(file.keep()?.1)
    });
    written.map_err(failed())
}

/// Removes the oldest of its files, until there is room for one more and the rest take at most `max_bytes`.
fn make_room(folder: &Path, max_bytes: u64) -> io::Result<()> {
    let is_own = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().ends_with(SUFFIX.as_bytes());
    let describe = |entry: fs::DirEntry| {
        let found = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((found.modified().ok()?, found.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter(is_own).filter_map(describe).collect();
    files.sort_by(|a, b| b.cmp(a));
    let mut total = 0_u64;
    for (count, (_, bytes, path)) in iter::zip(1.., files) {
        total = total.saturating_add(bytes);
        if count >= MAX_FILES || total > max_bytes {
            // Another process may have been quicker.
            fs::remove_file(path)
                .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
        }
    }
    Ok(())
}
