//! What the operating system says about this process and machine.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// The value after `name` in one of Linux's "name: value" files.
pub fn field(path: impl AsRef<Path>, name: &str) -> Result<String> {
    let path = path.as_ref();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {} (needs Linux)", path.display()))?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Ok(found.with_context(|| format!("{} has no {name}", path.display()))?.1.trim().to_owned())
}

pub fn number(path: impl AsRef<Path>, name: &str) -> Result<f64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse()?)
}

pub fn resident_kib() -> Result<f64> {
    // Unlike the one in `status`, this count is exact.
    number("/proc/self/smaps_rollup", "Rss")
}

/// How often every thread but the main one has gone to sleep.
pub fn sleeps_of_other_threads() -> Result<f64> {
    let main = std::process::id().to_string();
    let mut sleeps = 0.0;
    for thread in fs::read_dir("/proc/self/task").context("cannot list the threads (needs Linux)")? {
        let thread = thread?;
        if thread.file_name() != *main {
            sleeps += number(thread.path().join("status"), "voluntary_ctxt_switches")?;
        }
    }
    Ok(sleeps)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// On Linux this names the running program even after a rebuild has replaced its file.
pub fn own_program() -> Result<std::path::PathBuf> {
    Ok(if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? })
}
