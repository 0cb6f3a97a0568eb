//! A loop between two frames as plain values, and back. The state is left to the caller, who knows its type.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use frameloop_core::SavedTimer;

use super::{Life, Sim};
use crate::model::{Error, Rate, ReplayError, Schedule, SystemId, Timer, Wakes};
use crate::ports::{Loading, PortData};

/// What a saved loop must agree with, besides the ports.
pub(crate) struct Signature {
    game_version: Arc<str>,
    declared_rates: Box<[Rate]>,
}

impl Signature {
    pub(super) fn of(timer: &Timer) -> Self {
        Self { game_version: Arc::default(), declared_rates: timer.schedules().iter().map(Schedule::rate).collect() }
    }
}

#[derive(Clone)]
pub(crate) struct Saved {
    pub game_version: String,
    /// As the builder declared them, whatever their rates have become.
    pub schedules: Vec<(String, Rate)>,
    pub ports: Vec<SavedPort>,
    pub timer: SavedTimer,
    pub disabled_systems: Vec<String>,
    pub disabled_roots: Vec<String>,
    pub wakes: Vec<(String, Duration)>,
    pub half_updated: bool,
    /// The loop had stopped itself.
    pub finished: bool,
}

#[derive(Clone)]
pub(crate) struct SavedPort {
    pub name: String,
    /// The name of its handler's stage, and of its schedule.
    pub place: (String, Option<String>),
    pub data: PortData,
}

impl Sim {
    pub fn set_game_version(&mut self, version: Arc<str>) {
        self.cold.signature.game_version = version;
    }

    /// All but the state and what the ports hold.
    pub fn save(&self, now: Duration) -> Saved {
        let name_of = |id| self.cold.infos.iter().find(|info| info.id() == id).map(|info| info.name().into());
        Saved {
            game_version: self.cold.signature.game_version.to_string(),
            schedules: self.declared_schedules(),
            ports: self.empty_ports(),
            timer: self.timer.save(now),
            disabled_systems: self.disabled_systems(),
            disabled_roots: self.disabled_roots(),
            wakes: self.cold.wakes.iter().filter_map(|(system, time)| Some((name_of(system)?, time))).collect(),
            half_updated: self.cold.half_updated,
            finished: matches!(self.life, Life::Finished),
        }
    }

    /// Adds what the ports hold.
    pub fn save_ports(&self, saved: &mut Saved) -> Result<(), ReplayError> {
        for (entry, saved) in self.cold.ports.iter().zip(&mut saved.ports) {
            saved.data = entry.port.save()?;
        }
        Ok(())
    }

    /// Puts a saved timer, switches and wake times in the place of the loop's own, or else changes nothing. The loop
    /// is paused if either was.
    pub fn load(&mut self, saved: &Saved, now: Duration) -> Result<(), ReplayError> {
        same("game version", &saved.game_version.as_str(), &&*self.cold.signature.game_version)?;
        same("schedules", &saved.schedules, &self.declared_schedules())?;
        same("inputs", &described(&saved.ports), &described(&self.empty_ports()))?;

        let names_agree = saved.timer.schedule_names().eq(saved.schedules.iter().map(|(name, _)| name));
        let timer = self.timer.restore(&saved.timer, now).filter(|_| names_agree);
        let mut timer = timer.ok_or(ReplayError::Corrupt { offset: 0, problem: "no timer can have its values" })?;
        timer.set_paused(now, timer.is_paused() || self.timer.is_paused());

        let unknown = |error: Error| ReplayError::mismatch(error.to_string());
        let systems = saved.disabled_systems.iter().chain(saved.wakes.iter().map(|(name, _)| name));
        systems.map(|name| self.find_system(name)).try_for_each(|found| found.map(drop).map_err(unknown))?;
        saved.disabled_roots.iter().try_for_each(|name| self.find_root(name).map(drop).map_err(unknown))?;

        for (entry, info) in self.systems.iter_mut().zip(self.cold.infos.iter()) {
            entry.switched_on = !saved.disabled_systems.iter().any(|name| name == info.name());
        }
        for (root, on) in &mut self.cold.roots {
            *on = !saved.disabled_roots.iter().any(|name| **name == **root);
        }
        self.cold.wakes = Wakes::default();
        for (name, time) in &saved.wakes {
            self.cold.wakes.set(SystemId::of(name), Some(*time), timer.frame());
        }
        (self.timer, self.cold.half_updated) = (timer, saved.half_updated);
        self.apply_switches();
        self.renew_context();
        Ok(())
    }

    /// Reads what the ports held. They take it when the results are called.
    pub fn load_ports(&self, saved: &Saved) -> Result<Vec<Loading>, ReplayError> {
        saved.ports.iter().map(|saved| self.find_port(&saved.name)?.port.clone().load(&saved.data)).collect()
    }

    pub fn find_port(&self, name: &str) -> Result<&super::PortEntry, ReplayError> {
        let found = self.cold.ports.iter().find(|entry| entry.port.name() == name);
        found.ok_or_else(|| ReplayError::mismatch("its inputs have other names"))
    }

    fn declared_schedules(&self) -> Vec<(String, Rate)> {
        let names = self.timer.schedules().iter().map(|schedule| schedule.name().into());
        names.zip(self.cold.signature.declared_rates.iter().copied()).collect()
    }

    fn empty_ports(&self) -> Vec<SavedPort> {
        let empty = |entry: &super::PortEntry| {
            let place = self.handler(entry).place();
            let place = (place.stage().to_string(), place.schedule().map(String::from));
            SavedPort { name: entry.port.name().into(), place, data: PortData::default() }
        };
        self.cold.ports.iter().map(empty).collect()
    }
}

fn described(ports: &[SavedPort]) -> Vec<String> {
    let describe = |SavedPort { name, place: (stage, schedule), .. }: &SavedPort| match schedule {
        Some(schedule) => format!("{name} on {schedule}"),
        None => format!("{name} in {stage}"),
    };
    let mut ports: Vec<_> = ports.iter().map(describe).collect();
    ports.sort();
    ports
}

fn same<T: PartialEq + Debug>(what: &str, file: &T, builder: &T) -> Result<(), ReplayError> {
    if file == builder {
        Ok(())
    } else {
        Err(ReplayError::mismatch(format!("it has the {what} {file:?}, and the builder has {builder:?}")))
    }
}
