//! Recordings that start and stop while their loop runs, and copies of its past.

use std::sync::Arc;
use std::time::Duration;

use super::journal::{Journal, RecordingFile};
use super::past::{Past, none_kept};
use super::ports::check_serializable;
use super::rewind::note_in_file;
use super::save_rules::SaveRules;
use super::{PastFrame, Recorder};
use crate::api::Handle;
use crate::base::apart;
use crate::base::shield::shield;
use crate::link::Link;
use crate::model::{Error, ReplayError, Status};
use crate::sim::Sim;

impl<S: ?Sized> Handle<S> {
    /// Starts to record a live loop. The file begins with the [kept past](crate::Builder::keep_past), or else with the
    /// loop as it stands, and ends with the loop or with [`stop_recording`](Self::stop_recording).
    ///
    /// # Errors
    ///
    /// If the builder lacks [`capture_state`](crate::Builder::capture_state), a port is not `serializable`, the loop is being recorded or is a replay,
    /// the recorder has been used, or the state cannot be saved; and those of [every command](Handle#errors). The loop
    /// goes on as it was.
    pub async fn start_recording(&self, recorder: &Recorder) -> Result<Status, Error> {
        let (recorder, link) = (recorder.clone(), self.link().clone());
        let start = move |sim: &mut Sim, now| {
            let mut journal = sim.remove_listener().map_or_else(|| Journal::new(sim, &link), |journal| *journal);
            let started = start_file(&mut journal, recorder, (sim, &link, now));
            keep_if_needed(sim, journal);
            started?;
            note_in_file(sim, now);
            Ok(link.status())
        };
        self.call_slowly("start_recording", start).await
    }

    /// Finishes the recording that is under way, whether [`record`](crate::Builder::record) or
    /// [`start_recording`](Self::start_recording) began it, and answers once it is written. The loop goes on meanwhile.
    ///
    /// # Errors
    ///
    /// If there is none; the error that ended it, as [`Recorder::result`] has it, also if its writer outlasts the grace
    /// period; and those of [every command](Handle#errors).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped after the command was sent, the file is still finished.
    pub async fn stop_recording(&self) -> Result<Status, Error> {
        let link = self.link().clone();
        let stop = move |sim: &mut Sim, _| {
            let written = sim.remove_listener::<Journal>().and_then(|mut journal| {
                let written = journal.finish_file(Some(sim.state()));
                keep_if_needed(sim, *journal);
                written
            });
            Ok((link.status(), written.ok_or_else(|| ReplayError::misuse("the loop is not being recorded"))?))
        };
        let (status, written) = self.call_slowly("stop_recording", stop).await?;
        shield(written).await?;
        Ok(status)
    }

    /// The [kept past](crate::Builder::keep_past) as the bytes of a recording's file, up to its last frame wherever the
    /// loop stands. The loop does not wait while they are made.
    ///
    /// # Errors
    ///
    /// If the loop keeps no past; and those of [every command](Handle#errors).
    pub async fn past_recording(&self) -> Result<Vec<u8>, Error> {
        let copy = |sim: &mut Sim, _| {
            let (past, rules) = (kept_past(sim)?, SaveRules::of(sim));
            let checksum = rules.recorded_checksum().map(|checksum| sim.at_present(|sim| checksum.of(sim.state())));
            // The frames that led to a state which cannot be serialized are worth having all the more.
            Ok((past, checksum.and_then(Result::ok)))
        };
        let (past, checksum) = self.call_slowly("past", copy).await?;
        Ok(shield(apart::FOR_STATES.run(move || past.to_file(String::new(), checksum))).await?)
    }

    /// What the handlers got in this frame of the [kept past](crate::Builder::keep_past), and what followed it.
    ///
    /// # Errors
    ///
    /// If the frame is not kept; and those of [every command](Handle#errors).
    pub async fn past_frame(&self, frame: u64) -> Result<PastFrame, Error> {
        let past = self.call("past", |sim, _| Ok(kept_past(sim)?)).await?;
        Ok(shield(apart::FOR_STATES.run(move || PastFrame::of(&past, frame))).await?)
    }
}

/// A copy, which shares its bytes.
fn kept_past(sim: &mut Sim) -> Result<Past, ReplayError> {
    sim.listener::<Journal>().and_then(|journal| journal.past.clone()).ok_or_else(none_kept)
}

fn start_file(
    journal: &mut Journal,
    recorder: Recorder,
    (sim, link, now): (&mut Sim, &Arc<Link>, Duration),
) -> Result<(), ReplayError> {
    let rules = SaveRules::of(sim);
    if sim.is_replay() {
        return Err(ReplayError::misuse("a replay cannot be recorded"));
    } else if rules.captured.is_none() {
        return Err(ReplayError::misuse("a recording that starts late needs the state: use Builder::capture_state"));
    } else if journal.is_recording() {
        return Err(ReplayError::misuse("the loop is being recorded already: call stop_recording first"));
    }
    check_serializable(sim)?;
    let (opening, records) = match journal.past.as_ref().filter(|past| past.frames().is_some()) {
        Some(past) => past.to_records()?,
        None => (journal.take_keyframe(sim, now)?, Vec::new()),
    };
    journal.file = Some(RecordingFile::start(recorder, (&rules, &link.about.name, sim.timer()), opening, records)?);
    Ok(())
}

/// A loop with neither a file nor a past pays nothing for them.
pub(super) fn keep_if_needed(sim: &mut Sim, journal: Journal) {
    if journal.file.is_some() || journal.past.is_some() {
        sim.add_listener(journal);
    }
}
