//! What a builder has been told about files, and how that gets into its loop.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Recorder;
use super::autosave::{Autosave, AutosaveRules, MAX_PERIOD_MS, MIN_PERIOD_MS};
use super::checksum::Checksum;
use super::codec::{MAX_VALUE_BYTES, Overwrite};
use super::flight::{self, FlightRecorder};
use super::journal::{Journal, RecordingFile};
use super::keyframe::Keyframe;
use super::live::keep_if_needed;
use super::past::{self, Past};
use super::player::Player;
use super::ports::check_serializable;
use super::restore::Restore;
use super::save_file::SaveFile;
use super::save_rules::SaveRules;
use super::upgrade::{Fit, Upgrade, make_room};
use crate::api::Extension;
use crate::driver::EndSave;
use crate::link::Link;
use crate::model::{Encoding, Error, ReplayError, check_range};
use crate::sim::Sim;

#[derive(Default)]
pub(super) struct Saving {
    pub rules: SaveRules,
    /// Set if the builder knows how to read its own state.
    pub overwrite: Option<Overwrite>,
    /// Set if it captures the state: [`Checksum::whole`].
    pub whole_checksum: Option<fn(bool, Encoding) -> Checksum>,
    pub upgrades: Vec<(String, Upgrade)>,
    pub restore: Option<Restore>,
    pub recorder: Option<Recorder>,
    pub autosave: Option<AutosaveRules>,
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
        let Self { rules, past, .. } = self;
        let (has_past, has_state) = (past.span.is_some(), rules.captured.is_some());
        let lacks_upgrade = self.upgrades.iter().any(|(_, upgrade)| upgrade.state.is_none());
        let misuses = [
            (
                past.flight_folder.is_some() && !has_past,
                "a flight recorder writes the kept past: use Builder::keep_past",
            ),
            (past.max_bytes.is_some() && !has_past, "max_past_bytes bounds the kept past: use Builder::keep_past"),
            (
                past.max_flight_bytes.is_some() && past.flight_folder.is_none(),
                "max_flight_bytes bounds a flight recorder: use Builder::flight_recorder",
            ),
            (
                rules.keyframe_period.is_some() && !has_state,
                "keyframe_every needs keyframes: use Builder::capture_state or Builder::keep_past",
            ),
            (
                lacks_upgrade,
                "upgrade_values and discard_values are part of an upgrade: use Builder::upgrade_from for that version",
            ),
            (
                self.recorder.is_some() && self.player.is_none() && !has_state && rules.checksum.is_none(),
                "a replay of this recording could differ unnoticed: use Builder::capture_state, or Builder::checksum",
            ),
        ];
        if let Some((_, problem)) = misuses.into_iter().find(|(is_misuse, _)| *is_misuse) {
            return Err(ReplayError::misuse(problem).into());
        }
        let save_period = self.autosave.as_ref().and_then(AutosaveRules::period);
        for (name, period) in [("save_every", save_period), ("keyframe_every", self.rules.keyframe_period)] {
            let period_ms = period.map_or(MIN_PERIOD_MS, |period| period.as_millis().try_into().unwrap_or(usize::MAX));
            check_range(format_args!("the period of {name} in milliseconds"), period_ms, MIN_PERIOD_MS, MAX_PERIOD_MS)?;
        }
        Ok(())
    }
}

impl Extension for Saving {
    fn reviews(&self) -> bool {
        let looks = self.rules.checksum.is_some() || self.rules.captured.is_some();
        looks && (self.player.is_some() || self.recorder.is_some() || self.past.span.is_some())
    }

    /// Whatever outlives a refusal is touched last.
    fn install(self: Box<Self>, sim: &mut Sim, link: &Arc<Link>, now: Duration) -> Result<Option<EndSave>, Error> {
        self.check()?;
        self.upgrades.iter().try_for_each(|(_, upgrade)| upgrade.check_targets(sim))?;
        let Self {
            mut rules,
            overwrite,
            whole_checksum,
            upgrades,
            restore,
            recorder,
            mut autosave,
            past,
            first_branch,
            player,
        } = *self;
        rules.whole_checksum = whole_checksum.map(|whole| whole(!rules.compares, rules.encoding));
        let name = &link.about.name;
        if let Some(player) = player {
            let fit = Fit::load(&player.opening, (sim, name, now), (&rules.game_version, upgrades), true)?;
            player.install((sim, now), fit, &rules, overwrite)?;
            sim.set_saving(Arc::new(rules));
            return Ok(None);
        }
        if autosave.is_some() || recorder.is_some() || past.span.is_some() {
            check_serializable(sim)?;
        }
        let overwrite = autosave.as_mut().and_then(|autosave| autosave.overwrite.take()).or(overwrite);
        let autosave =
            autosave.map(|autosave| autosave.claim(link, restore.as_ref().and_then(Restore::id))).transpose()?;
        let saved_to: Vec<_> = autosave.iter().flat_map(Autosave::files).map(SaveFile::path).collect();
        let restore = restore.map_or(Ok(None), |restore| restore.find(sim.stop_at(), &saved_to, name))?;
        if let Some(snapshot) = &restore {
            rules.ancestors = snapshot.stamp().lineage();
        }
        for file in autosave.iter().flat_map(Autosave::files) {
            file.check(&rules.ancestors)?;
        }
        // Only a file can be older than the snapshot that the loop is restored from.
        if saved_to.is_empty() {
            rules.ancestors.truncate(1);
        }
        let rules = Arc::new(rules);
        sim.set_saving(rules.clone());
        sim.raise_branch(first_branch);
        let (mut held, mut restored, mut is_upgrade) = (Vec::new(), None, false);
        if let Some((snapshot, own)) = restore.as_ref().zip(overwrite) {
            let (mut opening, (state, encoding)) = (Cow::Borrowed(snapshot.opening()), snapshot.state_bytes()?);
            let passed = snapshot.stamp().time_passed();
            if sim.timer().is_on_demand() && !passed.is_zero() {
                opening.to_mut().saved.timer.pass(passed);
            }
            let mut fit = Fit::load(&opening, (sim, name, now), (&rules.game_version, upgrades), false)?;
            // The loop that was saved went on, unless it ended with this snapshot.
            sim.raise_branch(opening.saved.branch.saturating_add(opening.end.is_none().into()));
            if snapshot.stamp().is_broken {
                sim.set_broken(true);
            }
            // The new version's systems have yet to set their wake times.
            if fit.is_upgrade {
                sim.request_frame(now);
            }
            held = fit.read_ports(&opening.saved.ports, sim.ports().len())?;
            (restored, is_upgrade) = ((!fit.is_upgrade).then_some((state, encoding)), fit.is_upgrade);
            fit.upgrade_state.unwrap_or(own)(state, encoding, sim.state())?;
        }
        let mut journal = Journal::new(sim, link);
        let mut first =
            (recorder.is_some() || past.span.is_some()).then(|| journal.take_keyframe(sim, now)).transpose()?;
        if let Some(Keyframe { opening, state, .. }) = &mut first {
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
