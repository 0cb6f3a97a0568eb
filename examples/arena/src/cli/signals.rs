//! Ctrl-C, SIGTERM and SIGHUP.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlClose, ctrl_c, ctrl_close};
use tokio_util::sync::CancellationToken;

/// What shells report for a program that was interrupted.
const INTERRUPTED: i32 = 130;

/// The token is cancelled by the first signal. The third ends the process there and then, should the clean end be
/// stuck; not the second, because `timeout` and `cargo run` can each deliver one signal twice.
pub fn listen() -> io::Result<CancellationToken> {
    let (mut interrupt, mut terminate, mut hangup) = streams()?;
    let token = CancellationToken::new();
    let stop = token.clone();
    tokio::spawn(async move {
        for _ in 0..3 {
            tokio::select! {
                _ = interrupt.recv() => stop.cancel(),
                _ = terminate.recv() => stop.cancel(),
                Some(()) = async { hangup.as_mut()?.recv().await } => stop.cancel(),
            }
        }
        std::process::exit(INTERRUPTED);
    });
    Ok(token)
}

#[cfg(unix)]
fn streams() -> io::Result<(Signal, Signal, Option<Signal>)> {
    let hangup = if ignores_hangup() { None } else { Some(signal(SignalKind::hangup())?) };
    Ok((signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, hangup))
}

/// As under `nohup`, which listening for SIGHUP would undo. Only Linux says so without unsafe code.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).is_some_and(|mask| mask & 1 == 1)
}

#[cfg(windows)]
fn streams() -> io::Result<(CtrlC, CtrlClose, Option<CtrlClose>)> {
    Ok((ctrl_c()?, ctrl_close()?, None))
}
