use std::io;

/// Waits until the process is asked to stop: by Ctrl-C, or on Unix by the SIGTERM that systemd, Docker and Kubernetes send.
///
/// Then shut the host down or drain the node, so that a deploy loses no step. From its first poll on, these signals no longer end
/// the process by themselves.
///
/// # Errors
///
/// If the system refuses a handler.
pub async fn stop_signal() -> io::Result<()> {
    #[cfg(unix)]
    {
        let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        tokio::select! {
            interrupted = tokio::signal::ctrl_c() => interrupted,
            _ = terminate.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
