//! What a builder has been told about files, and how that gets into its loop.

use std::sync::Arc;
use std::time::Duration;

use super::autosave::{Autosave, MAX_PERIOD_MS, MIN_PERIOD_MS};
use super::capture::SaveRules;
use super::checksum::Checksum;
use super::codec::{MAX_VALUE_BYTES, Overwrite};
use super::listener::{RecordingListener, Start};
use super::player::Player;
use super::upgrade::{Fit, Upgrade, make_room};
use super::{Recorder, Snapshot};
use crate::api::Extension;
use crate::driver::EndSave;
use crate::link::Link;
use crate::model::{Encode, Error, check_range};
use crate::sim::Sim;

#[derive(Default)]
pub(super) struct Saving {
    pub rules: SaveRules,
    pub checksum: Option<Checksum>,
    /// Set if recordings hold the state.
    pub encode_state: Option<Encode>,
    /// Set if the builder knows how to read its own state.
    pub overwrite: Option<Overwrite>,
    pub upgrades: Vec<(String, Upgrade)>,
    pub restore: Option<Snapshot>,
    pub recorder: Option<Recorder>,
    pub autosave: Option<Autosave>,
    /// Takes the place of the three above.
    pub player: Option<Player>,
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
        let Some((_, period)) = self.autosave.as_ref().and_then(|autosave| autosave.every.as_ref()) else {
            return Ok(());
        };
        let period_ms = period.as_millis().try_into().unwrap_or(usize::MAX);
        check_range("the period of save_every in milliseconds", period_ms, MIN_PERIOD_MS, MAX_PERIOD_MS)
    }
}

impl Extension for Saving {
    fn reviews(&self) -> bool {
        self.checksum.is_some() && (self.recorder.is_some() || self.player.is_some())
    }

    /// Whatever outlives a refusal is touched last.
    fn install(self: Box<Self>, sim: &mut Sim, link: &Arc<Link>, now: Duration) -> Result<Option<EndSave>, Error> {
        self.check()?;
        let Self { rules, checksum, encode_state, overwrite, upgrades, restore, recorder, autosave, player } = *self;
        let (rules, name) = (Arc::new(rules), &link.about.name);
        sim.set_saving(rules.clone());
        let versions = (&*rules.game_version, upgrades);
        if let Some(player) = player {
            let fit = Fit::load(&player.opening, (sim, name, now), versions, true)?;
            player.install(sim, fit, checksum, overwrite)?;
            return Ok(None);
        }

        let (mut held, mut start) = (Vec::new(), Start::Built);
        if let Some((snapshot, own)) = restore.as_ref().zip(overwrite) {
            let (opening, (state, encoding)) = (snapshot.opening(), snapshot.state_bytes()?);
            let mut fit = Fit::load(opening, (sim, name, now), versions, false)?;
            if opening.end.is_none() {
                sim.start_branch();
            }
            held = fit.read_ports(&opening.saved.ports, sim.ports().len())?;
            start = if fit.is_upgrade { Start::Upgraded } else { Start::Restored(state, encoding) };
            fit.upgrade_state.unwrap_or(own)(state, encoding, sim.state())?;
        }
        let requests = if recorder.is_some() { rules.encode_requests(sim.ports(), &held)? } else { Vec::new() };
        let loadings = make_room(sim, held)?;
        if let Some(recorder) = recorder {
            let start = (start, requests);
            let listener = RecordingListener::start(recorder, (sim, link, now), (checksum, encode_state), start)?;
            sim.add_listener(listener);
        }
        loadings.into_iter().for_each(|load| load());
        Ok(autosave.map(|autosave| autosave.install(sim, link)))
    }
}
