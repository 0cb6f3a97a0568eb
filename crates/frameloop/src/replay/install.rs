//! What a builder has been told about files, and how that gets into its loop.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::autosave::{Autosave, MAX_PERIOD_MS, MIN_PERIOD_MS};
use super::capture::SaveRules;
use super::codec::{MAX_VALUE_BYTES, Overwrite};
use super::flight::{self, FlightRecorder};
use super::journal::{Journal, RecordingFile};
use super::keyframe::Keyframe;
use super::live::keep_if_needed;
use super::past::{self, Past};
use super::player::Player;
use super::upgrade::{Fit, Upgrade, make_room};
use super::{Recorder, Snapshot};
use crate::api::Extension;
use crate::driver::EndSave;
use crate::link::Link;
use crate::model::{Error, ReplayError, check_range};
use crate::sim::Sim;

#[derive(Default)]
pub(super) struct Saving {
    pub rules: SaveRules,
    /// Set if the builder knows how to read its own state.
    pub overwrite: Option<Overwrite>,
    pub upgrades: Vec<(String, Upgrade)>,
    pub restore: Option<Snapshot>,
    pub recorder: Option<Recorder>,
    pub autosave: Option<Autosave>,
    pub past: PastRules,
    pub first_branch: u64,
    /// Takes the place of the five above.
    pub player: Option<Player>,
}

#[derive(Default)]
pub(super) struct PastRules {
    /// Set if the loop keeps its past.
    pub span: Option<Duration>,
    pub max_bytes: Option<usize>,
    pub flight_folder: Option<PathBuf>,
    pub max_flight_bytes: Option<u64>,
}

impl Saving {
    pub fn upgrade(&mut self, version: &str) -> &mut Upgrade {
        let index = self.upgrades.iter().position(|(known, _)| known == version).unwrap_or(self.upgrades.len());
        if index == self.upgrades.len() {
            self.upgrades.push((version.into(), Upgrade::default()));
        }
        &mut self.upgrades[index].1
    }

    fn check(&self) -> Result<(), Error> {
        check_range("max_saved_bytes", self.rules.max_bytes, 1, MAX_VALUE_BYTES)?;
        if self.past.flight_folder.is_some() && self.past.span.is_none() {
            return Err(ReplayError::misuse("a flight recorder writes the kept past: use Builder::keep_past").into());
        }
        let save_period = self.autosave.as_ref().and_then(|autosave| Some(autosave.every.as_ref()?.1));
        for (name, period) in [("save_every", save_period), ("keyframe_every", self.rules.keyframe_period)] {
            let period_ms = period.map_or(MIN_PERIOD_MS, |period| period.as_millis().try_into().unwrap_or(usize::MAX));
            check_range(format_args!("the period of {name} in milliseconds"), period_ms, MIN_PERIOD_MS, MAX_PERIOD_MS)?;
        }
        Ok(())
    }
}

impl Extension for Saving {
    fn reviews(&self) -> bool {
        let (sums, keyframes) = (self.rules.checksum.is_some(), self.rules.captured.is_some());
        if self.player.is_some() {
            sums
        } else {
            (sums || keyframes) && (self.recorder.is_some() || self.past.span.is_some())
        }
    }

    /// Whatever outlives a refusal is touched last.
    fn install(self: Box<Self>, sim: &mut Sim, link: &Arc<Link>, now: Duration) -> Result<Option<EndSave>, Error> {
        self.check()?;
        self.upgrades.iter().try_for_each(|(_, upgrade)| upgrade.check_targets(sim))?;
        let Self { rules, overwrite, upgrades, restore, recorder, autosave, past, first_branch, player } = *self;
        let (rules, name) = (Arc::new(rules), &link.about.name);
        sim.set_saving(rules.clone());
        let versions = (&*rules.game_version, upgrades);
        if let Some(player) = player {
            let fit = Fit::load(&player.opening, (sim, name, now), versions, true)?;
            player.install((sim, now), fit, &rules, overwrite)?;
            return Ok(None);
        }

        sim.raise_branch(first_branch);
        let (mut held, mut restored, mut is_upgrade) = (Vec::new(), None, false);
        if let Some((snapshot, own)) = restore.as_ref().zip(overwrite) {
            let (opening, (state, encoding)) = (snapshot.opening(), snapshot.state_bytes()?);
            let mut fit = Fit::load(opening, (sim, name, now), versions, false)?;
            // The loop that was saved went on, unless it ended with this snapshot.
            sim.raise_branch(opening.saved.branch.saturating_add(opening.end.is_none().into()));
            held = fit.read_ports(&opening.saved.ports, sim.ports().len())?;
            (restored, is_upgrade) = ((!fit.is_upgrade).then_some((state, encoding)), fit.is_upgrade);
            fit.upgrade_state.unwrap_or(own)(state, encoding, sim.state())?;
        }

        let mut journal = Journal::new(sim, link);
        let mut first =
            (recorder.is_some() || past.span.is_some()).then(|| journal.take_keyframe(sim, now)).transpose()?;
        if let Some(Keyframe { opening, state }) = &mut first {
            let played = rules.encode_requests(sim.ports(), &held)?;
            opening.saved.ports.iter_mut().zip(played).for_each(|(saved, data)| saved.data = data);
            if let Some((bytes, encoding)) = restored.filter(|_| opening.state.is_none()) {
                (*state, opening.state) = (bytes.to_vec(), Some(encoding));
            }
        }
        let loadings = make_room(sim, held)?;
        if let Some(span) = past.span {
            let max_bytes = past.max_flight_bytes.unwrap_or(flight::DEFAULT_MAX_BYTES);
            journal.flight = past.flight_folder.map(|folder| FlightRecorder::new(folder, max_bytes)).transpose()?;
            let max_bytes = past.max_bytes.unwrap_or(past::DEFAULT_MAX_BYTES);
            let past = journal.past.insert(Past::new(span, max_bytes, rules.keyframe_period, sim.timer()));
            past.add_keyframe(if recorder.is_some() { first.clone() } else { first.take() }.map(Arc::new), sim.timer());
        }
        if let Some((recorder, first)) = recorder.zip(first) {
            journal.file = Some(RecordingFile::start(recorder, (&rules, name, sim.timer()), first, Vec::new())?);
            if is_upgrade && rules.captured.is_none() {
                journal.gap("the upgraded state that it starts from (use Builder::capture_state)".into());
            }
        }
        keep_if_needed(sim, journal);
        loadings.into_iter().for_each(|load| load());
        Ok(autosave.map(|autosave| autosave.install(sim, link)))
    }
}
