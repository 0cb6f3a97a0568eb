//! What a builder has been told about files, and how that gets into its loop.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::format::codec::Overwrite;
use super::format::keyframe::Keyframe;
use super::format::upgrade::{Fit, Upgrade, make_room};
use super::format::values::{Held, check_serializable};
use super::journal::Journal;
use super::past::flight::{self, FlightRecorder};
use super::past::{self, Past};
use super::recording::file::RecordingFile;
use super::recording::player::Player;
use super::recording::recorder::Recorder;
use super::saving::autosave::{Autosave, AutosaveRules, MAX_PERIOD_MS, MIN_PERIOD_MS};
use super::saving::keeper::Keeping;
use super::saving::restore::Restore;
use super::saving::save_file::SaveFile;
use super::saving::snapshot::Snapshot;
use crate::driver::EndSave;
use crate::link::{Gate, Link};
use crate::model::{Change, Checksum, Encoding, Error, MAX_VALUE_BYTES, ReplayError, SaveRules, check_range};
use crate::sim::Sim;

#[derive(Default)]
pub(crate) struct StorageSetup {
    pub rules: SaveRules,
    /// Set if the builder knows how to read its own state.
    pub overwrite: Option<Overwrite>,
    /// Set if it captures the state: [`Checksum::whole`].
    pub whole_checksum: Option<fn(bool, Encoding) -> Checksum>,
    pub upgrades: Vec<(String, Upgrade)>,
    pub restore: Option<Restore>,
    pub recorder: Option<Recorder>,
    pub autosave: Option<AutosaveRules>,
    pub keeping: Option<Keeping>,
    pub past: PastRules,
    pub first_branch: u64,
    /// Set for a replay, which neither restores, records nor saves.
    pub player: Option<Player>,
}

#[derive(Default)]
pub(crate) struct PastRules {
    /// Set if the loop keeps its past.
    pub span: Option<Duration>,
    pub max_bytes: Option<usize>,
    pub flight_folder: Option<PathBuf>,
    pub max_flight_bytes: Option<u64>,
}

impl StorageSetup {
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
        let has_past = past.span.is_some();
        let has_state = rules.captured.is_some();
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

    /// Gives the keeper, if there is one, the loop's gate and its periodic saves. It comes first.
    pub fn admit_keeper(&mut self, gate: &mut Option<Gate>) -> Result<(), Error> {
        let (Some(keeping), Some(autosave)) = (&self.keeping, &mut self.autosave) else { return Ok(()) };
        if gate.replace(keeping.gate.clone()).is_some() {
            return Err(ReplayError::misuse(
                "a loop that a cluster or another keeper runs has that one's gate: remove Builder::gate",
            )
            .into());
        }
        if autosave.period().is_some() {
            let problem =
                "a loop that a cluster or another keeper runs is saved by that one: remove save_every or store_every";
            return Err(ReplayError::misuse(problem).into());
        }
        autosave.to_store = Some((keeping.store(), keeping.period));
        Ok(())
    }

    /// Makes the checks of [`install`](Self::install) that change no file, and starts nothing.
    pub fn rehearse(self, sim: &mut Sim, loop_name: &Arc<str>) -> Result<(), Error> {
        self.check()?;
        for (_, upgrade) in &self.upgrades {
            upgrade.check_targets(sim)?;
        }
        if self.autosave.is_some() || self.recorder.is_some() || self.past.span.is_some() {
            check_serializable(sim)?;
        }
        let overwrite = self.autosave.and_then(|autosave| autosave.overwrite).or(self.overwrite);
        let rules = Arc::new(self.rules);
        sim.set_save_rules(rules.clone());
        if let Some(restore) = self.restore
            && let Some((snapshot, overwrite)) = restore.peek(sim.stop_at())?.zip(overwrite)
        {
            let restored = load(&snapshot, overwrite, self.upgrades, sim, loop_name, Duration::ZERO)?;
            make_room(sim, restored.held)?;
        }
        if let Some(captured) = rules.captured.filter(|_| self.recorder.is_some() || self.past.span.is_some()) {
            let state = rules.encode_state(captured.codec.encode, sim.state())?;
            if self.recorder.is_some() || self.past.flight_folder.is_some() {
                rules.check_opening_state(Some(rules.encoding), &state)?;
            }
        }
        Ok(())
    }

    /// Whether the loop will look at its state after the last system.
    pub fn reviews(&self) -> bool {
        let looks = self.rules.checksum.is_some() || self.rules.captured.is_some();
        looks && (self.player.is_some() || self.recorder.is_some() || self.past.span.is_some())
    }

    /// Prepares a loop that nothing else has refused, and that has not started. Its clock reads `now`. It changes files and ports
    /// last, since those changes would remain if the spawn failed. Returns what saves the loop at its end, if anything does.
    pub fn install(self, sim: &mut Sim, link: &Arc<Link>, now: Duration) -> Result<Option<Box<dyn EndSave>>, Error> {
        self.check()?;
        for (_, upgrade) in &self.upgrades {
            upgrade.check_targets(sim)?;
        }
        let Self { mut rules, overwrite, whole_checksum, upgrades, restore, recorder, mut autosave, past, .. } = self;
        rules.whole_checksum = whole_checksum.map(|whole| whole(!rules.compares, rules.encoding));
        let name = &link.about.name;
        if let Some(player) = self.player {
            let rules = Arc::new(rules);
            sim.set_save_rules(rules.clone());
            let fit = Fit::load(&player.opening, sim, name, now, upgrades, true)?;
            player.install(sim, now, fit, &rules, overwrite)?;
            return Ok(None);
        }
        if autosave.is_some() || recorder.is_some() || past.span.is_some() {
            check_serializable(sim)?;
        }
        let overwrite = autosave.as_mut().and_then(|autosave| autosave.overwrite.take()).or(overwrite);
        let restored_id = restore.as_ref().and_then(Restore::id);
        let autosave = autosave.map(|autosave| autosave.claim(link, restored_id)).transpose()?;
        let snapshot = find_snapshot(restore, autosave.as_ref(), &mut rules, sim, name)?;
        sim.set_save_rules(Arc::new(rules));
        sim.raise_branch(self.first_branch);
        // A kept match is restored again and again, and its builder's pause was meant for its first start.
        if self.keeping.is_some() && snapshot.is_some() {
            sim.change(&Change::Resume, now)?;
        }

        let restored = match snapshot.as_ref().zip(overwrite) {
            Some((snapshot, overwrite)) => load(snapshot, overwrite, upgrades, sim, name, now)?,
            None => Restored::default(),
        };
        let mut journal = Journal::new(sim, link);
        let is_journalled = recorder.is_some() || past.span.is_some();
        let first = is_journalled.then(|| first_keyframe(&mut journal, &restored, sim, now)).transpose()?;
        let loadings = make_room(sim, restored.held)?;
        if let Some(first) = first {
            start_journal(&mut journal, first, past, recorder, sim, name)?;
        }
        if restored.is_upgrade && journal.file.is_some() && sim.save_rules().captured.is_none() {
            journal.gap("the upgraded state that it starts from (use Builder::capture_state)".into());
        }
        journal.install(sim);
        for load in loadings {
            load();
        }
        Ok(autosave.map(|autosave| autosave.install(sim, link)))
    }
}

/// The snapshot to go on from, if any. It refuses a file to save to which holds another match.
fn find_snapshot(
    restore: Option<Restore>,
    autosave: Option<&Autosave>,
    rules: &mut SaveRules,
    sim: &Sim,
    loop_name: &str,
) -> Result<Option<Snapshot>, Error> {
    let files: Vec<&SaveFile> = autosave.into_iter().flat_map(Autosave::files).collect();
    let paths: Vec<_> = files.iter().map(|file| file.path()).collect();
    let snapshot = restore.map_or(Ok(None), |restore| restore.find(sim.stop_at(), &paths, loop_name))?;
    if let Some(snapshot) = &snapshot {
        rules.ancestors = snapshot.stamp().lineage();
    }
    for file in &files {
        file.check(&rules.ancestors)?;
    }
    // Only a file can be older than the snapshot that the loop is restored from.
    if files.is_empty() {
        rules.ancestors.truncate(1);
    }
    Ok(snapshot)
}

/// What a snapshot leaves to do once its timer and its state are in the loop.
#[derive(Default)]
struct Restored<'a> {
    /// For each port.
    held: Vec<Option<Held>>,
    /// The bytes of the state, if they are of the builder's version.
    state: Option<(&'a [u8], Encoding)>,
    is_upgrade: bool,
}

/// `overwrite` reads a state of the builder's own version.
fn load<'a>(
    snapshot: &'a Snapshot,
    overwrite: Overwrite,
    upgrades: Vec<(String, Upgrade)>,
    sim: &mut Sim,
    loop_name: &Arc<str>,
    now: Duration,
) -> Result<Restored<'a>, Error> {
    let mut opening = Cow::Borrowed(snapshot.opening());
    let (state, encoding) = snapshot.state_bytes()?;
    let passed = snapshot.stamp().time_passed();
    if sim.timer().is_on_demand() && !passed.is_zero() {
        opening.to_mut().saved.timer.pass(passed);
    }
    let mut fit = Fit::load(&opening, sim, loop_name, now, upgrades, false)?;
    // The loop that was saved went on, unless it ended with this snapshot.
    sim.raise_branch(opening.saved.branch.saturating_add(opening.end.is_none().into()));
    if snapshot.stamp().is_broken {
        sim.set_broken(true);
    }
    // The new version's systems have yet to set their wake times.
    let is_upgrade = fit.is_upgrade;
    if is_upgrade {
        sim.request_frame(now);
    }
    let held = fit.read_ports(&opening.saved.ports, sim.ports().len())?;
    fit.upgrade_state.unwrap_or(overwrite)(state, encoding, sim.state())?;
    Ok(Restored { held, state: (!is_upgrade).then_some((state, encoding)), is_upgrade })
}

/// The loop as it will start, although its ports are still empty.
fn first_keyframe(
    journal: &mut Journal,
    restored: &Restored<'_>,
    sim: &mut Sim,
    now: Duration,
) -> Result<Keyframe, Error> {
    let mut keyframe = journal.take_keyframe(sim, now)?;
    let requests = sim.save_rules().encode_requests(sim.ports(), &restored.held)?;
    for (saved, data) in keyframe.opening.saved.ports.iter_mut().zip(requests) {
        saved.data = data;
    }
    if let Some((bytes, encoding)) = restored.state.filter(|_| keyframe.opening.state.is_none()) {
        keyframe.state = bytes.to_vec();
        keyframe.opening.state = Some(encoding);
    }
    Ok(keyframe)
}

fn start_journal(
    journal: &mut Journal,
    first: Keyframe,
    rules: PastRules,
    recorder: Option<Recorder>,
    sim: &Sim,
    loop_name: &Arc<str>,
) -> Result<(), Error> {
    let first = Arc::new(first);
    // A recorder makes the same check.
    if rules.flight_folder.is_some() && recorder.is_none() {
        sim.save_rules().check_opening_state(first.opening.state, &first.state)?;
    }
    if let Some(span) = rules.span {
        let max_bytes = rules.max_flight_bytes.unwrap_or(flight::DEFAULT_MAX_BYTES);
        journal.flight = rules.flight_folder.map(|folder| FlightRecorder::new(folder, max_bytes)).transpose()?;
        let max_bytes = rules.max_bytes.unwrap_or(past::DEFAULT_MAX_BYTES);
        let past = journal.past.insert(Past::new(span, max_bytes, sim.save_rules().keyframe_period, sim.timer()));
        past.add_keyframe(Some(first.clone()), sim.timer());
    }
    if let Some(recorder) = recorder {
        journal.file = Some(RecordingFile::start(recorder, sim, loop_name, Arc::unwrap_or_clone(first), Vec::new())?);
    }
    Ok(())
}
