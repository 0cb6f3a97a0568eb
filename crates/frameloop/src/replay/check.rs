use super::run::Replay;
use crate::model::{Error, ReplayError, Status, SystemInfo};

/// How many frames each replay runs before the two are compared.
const STRIDE: u64 = 16;

impl<S: Send + 'static> Replay<S> {
    /// Plays the rest of this replay beside a twin, and compares their checksums after every system, to name the first
    /// that is not deterministic. Make the twin from the same builder and the same recording.
    ///
    /// # Errors
    ///
    /// [`NotDeterministic`](ReplayError::NotDeterministic) where the two first differ. A
    /// [`Desync`](ReplayError::Desync) means that they agree with each other and not with the recording: the code,
    /// the machine or something outside the state differs from the live run. Also if the builders have no
    /// [`checksum`](crate::Builder::checksum), or do not match; and as [`run`](Self::run).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the two may stand at different frames.
    pub async fn check_against(&mut self, twin: &mut Self) -> Result<Status, Error> {
        if self.playback().checksum.is_none() || twin.playback().checksum.is_none() {
            return Err(ReplayError::misuse("a check compares checksums: give the builder one").into());
        }
        if self.playback().frame != twin.playback().frame || self.handle().systems() != twin.handle().systems() {
            return Err(
                ReplayError::misuse("a check needs two replays with the same systems, at the same frame").into()
            );
        }
        loop {
            let target = self.playback().frame.saturating_add(STRIDE);
            self.playback().probes = Some(Vec::new());
            twin.playback().probes = Some(Vec::new());
            let first = self.run_to(target).await;
            let second = twin.run_to(target).await;

            let probes = [&self, &twin].map(|replay| replay.playback().probes.take().unwrap_or_default());
            if let Some((probe, _)) = probes[0].iter().zip(&probes[1]).find(|(first, second)| first != second) {
                let system = self.handle().systems().iter().find(|system| system.id() == probe.system).cloned();
                let system = system.unwrap_or_else(SystemInfo::review);
                return Err(ReplayError::NotDeterministic { system, number: probe.number, frame: probe.frame }.into());
            }
            let status = first.and_then(|status| second.map(|_| status))?;
            if self.is_finished() {
                return Ok(status);
            }
        }
    }
}
