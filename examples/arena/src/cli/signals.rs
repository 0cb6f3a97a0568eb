//! Ctrl-C and SIGTERM.

use std::io;

use tokio_util::sync::CancellationToken;

/// What shells report for a program that was interrupted.
const INTERRUPTED: i32 = 130;

/// The token is cancelled by the first signal. The third ends the process there and then, should the clean end be
/// stuck; not the second, because `timeout` and `cargo run` can each deliver one signal twice.
pub fn listen() -> io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = streams()?;
    let token = CancellationToken::new();
    let stop = token.clone();
    tokio::spawn(async move {
        for _ in 0..3 {
            tokio::select! {
                _ = interrupt.recv() => stop.cancel(),
                _ = terminate.recv() => stop.cancel(),
            }
        }
        std::process::exit(INTERRUPTED);
    });
    Ok(token)
}

#[cfg(unix)]
fn streams() -> io::Result<(tokio::signal::unix::Signal, tokio::signal::unix::Signal)> {
    use tokio::signal::unix::{SignalKind, signal};
    Ok((signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
}

#[cfg(windows)]
fn streams() -> io::Result<(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlClose)> {
    Ok((tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?))
}
