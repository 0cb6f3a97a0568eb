//! A loop between two frames as plain values, and back. The state, and what the ports hold, are left to the caller,
//! who knows how to encode them.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use frameloop_core::SavedTimer;
use serde::{Deserialize, Serialize};

use super::{Life, PortEntry, Sim};
use crate::model::{Error, PortKind, Rate, ReplayError, SaveRules, SavedCatchUp, SystemId, SystemInfo, Wakes};
use crate::ports::PortData;

/// The order of these fields is part of the file format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// These two as the builder declared them, whatever the rates have become.
    pub rate: Rate,
    pub schedules: Vec<(String, Rate)>,
    pub ports: Vec<SavedPort>,
    pub timer: SavedTimer,
    /// Set if a command has replaced the builder's.
    pub catch_up: Option<SavedCatchUp>,
    pub disabled_systems: Vec<String>,
    pub disabled_roots: Vec<String>,
    pub wakes: Vec<(String, Duration)>,
    pub half_updated: bool,
    /// The loop had stopped itself.
    pub finished: bool,
    pub branch: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SavedPort {
    pub kind: PortKind,
    pub name: String,
    /// If it has a handler: the name of its stage, and of its schedule.
    pub place: Option<(String, Option<String>)>,
    pub data: PortData,
}

impl Sim {
    pub fn save_rules(&self) -> Arc<SaveRules> {
        static DEFAULT: LazyLock<Arc<SaveRules>> = LazyLock::new(Arc::default);
        self.cold.save_rules.as_ref().unwrap_or(&DEFAULT).clone()
    }

    pub fn set_save_rules(&mut self, rules: Arc<SaveRules>) {
        self.cold.save_rules = Some(rules);
    }

    /// The id of each port's handler.
    pub fn handler_ids(&self) -> Vec<SystemId> {
        self.cold.ports.iter().map(|entry| self.handler(entry).map_or(SystemId::NONE, SystemInfo::id)).collect()
    }

    /// Its ports are listed, and empty.
    pub fn save(&self, now: Duration) -> Saved {
        let name_of = |id| self.cold.infos.iter().find(|info| info.id() == id).map(|info| info.name().into());
        let port = |entry: &PortEntry| {
            let place = self.handler(entry).map(SystemInfo::place);
            let place = place.map(|place| (place.stage().to_string(), place.schedule().map(String::from)));
            SavedPort { kind: entry.port.base().kind, name: entry.port.name().into(), place, data: PortData::default() }
        };
        Saved {
            rate: self.cold.declared.rate,
            schedules: self.declared_schedules(),
            ports: self.cold.ports.iter().map(port).collect(),
            timer: self.timer.save(now),
            catch_up: self.cold.declared.catch_up_changed.then(|| SavedCatchUp::of(self.timer.catch_up())),
            disabled_systems: self.disabled_systems(),
            disabled_roots: self.disabled_roots(),
            wakes: self.cold.demand.wakes.iter().filter_map(|(system, time)| Some((name_of(system)?, time))).collect(),
            half_updated: self.cold.damage.half_updated,
            finished: self.is_finished(),
            branch: self.cold.timeline.branch,
        }
    }

    /// The names among the saved switches and wake times that this loop does not know.
    pub fn unknown_names(&self, saved: &Saved) -> Vec<Error> {
        let systems = saved.disabled_systems.iter().chain(saved.wakes.iter().map(|(name, _)| name));
        let roots = saved.disabled_roots.iter().map(|name| self.find_root(name));
        systems.map(|name| self.find_system(name)).chain(roots).filter_map(Result::err).collect()
    }

    /// Puts a saved timer, switches and wake times in the place of the loop's own, or else changes nothing.
    ///
    /// All is matched by name, and what the loop lacks is left out. The loop is paused if either was. A schedule that
    /// is declared with another rate than before gets it, and so do the frames if `redeclare_frames`.
    pub fn load(&mut self, saved: &Saved, redeclare_frames: bool, now: Duration) -> Result<(), ReplayError> {
        let names_agree = saved.timer.schedule_names().eq(saved.schedules.iter().map(|(name, _)| name));
        let timer = self.timer.restore(&saved.timer, now).filter(|_| names_agree);
        let mut timer = timer.ok_or(ReplayError::Corrupt { offset: 0, problem: "no timer can have its values" })?;
        timer.set_paused(now, timer.is_paused() || self.timer.is_paused());
        timer.redeclare(&saved.schedules, &self.declared_schedules(), now);
        if redeclare_frames && saved.rate != self.cold.declared.rate {
            timer.set_rate(now, self.cold.declared.rate);
        }
        timer.set_catch_up(saved.catch_up.map_or(self.cold.declared.catch_up, SavedCatchUp::get));
        self.cold.declared.catch_up_changed = saved.catch_up.is_some();

        for (entry, info) in self.systems.iter_mut().zip(self.cold.infos.iter()) {
            entry.switched_on = !saved.disabled_systems.iter().any(|name| name == info.name());
        }
        for (root, on) in &mut self.cold.roots {
            *on = !saved.disabled_roots.iter().any(|name| **name == **root);
        }
        let mut wakes = Wakes::default();
        for (name, time) in saved.wakes.iter().filter(|(name, _)| self.find_system(name).is_ok()) {
            wakes.set(SystemId::of(name), Some(*time), timer.frame());
        }
        self.timer = timer;
        if matches!(self.life, Life::AtFault(_)) {
            self.life = Life::Going;
        }
        self.cold.demand.wakes = wakes;
        self.cold.damage.half_updated = saved.half_updated;
        self.cold.timeline.branch = self.cold.timeline.branch.max(saved.branch);
        self.apply_switches();
        self.renew_context();
        Ok(())
    }

    fn declared_schedules(&self) -> Vec<(String, Rate)> {
        let names = self.timer.schedules().iter().map(|schedule| schedule.name().into());
        names.zip(self.cold.declared.schedule_rates.iter().copied()).collect()
    }
}
