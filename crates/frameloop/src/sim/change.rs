//! What can be done to a loop between frames.

use std::time::Duration;

use super::{Sim, SimEvent};
use crate::base::fence;
use crate::model::{AnyValue, Change, Error, SystemInfo};

impl Sim {
    pub fn change(&mut self, change: &Change, now: Duration) -> Result<(), Error> {
        if *change != Change::Pause {
            self.check_whole()?;
        }
        if self.is_rewound() && !self.is_replay() && self.is_set_already(change) {
            return Ok(());
        }
        match change {
            Change::Pause => self.timer.set_paused(now, true),
            Change::Resume => {
                self.timer.set_paused(now, false);
                self.set_broken(false);
            }
            Change::Rate(rate) => self.timer.set_rate(now, *rate),
            Change::Speed(speed) => self.timer.set_speed(now, *speed)?,
            Change::CatchUp(catch_up) => {
                self.timer.set_catch_up(catch_up.get());
                self.cold.declared.catch_up_changed = true;
            }
            Change::ScheduleRate(name, rate) => {
                self.timer.set_schedule_rate(name, *rate)?;
                self.renew_context();
            }
            Change::ScheduleEnabled(name, enabled) => self.timer.set_schedule_enabled(name, *enabled)?,
            Change::SystemEnabled(name, enabled) => {
                let position = self.find_system(name)?;
                self.systems[position].switched_on = *enabled;
                self.apply_switches();
            }
            Change::RootEnabled(name, enabled) => {
                let index = self.find_root(name)?;
                self.cold.roots[index].1 = *enabled;
                self.apply_switches();
            }
        }
        if *change != Change::Pause {
            self.go_on();
        }
        self.tell(SimEvent::Changed(change));
        Ok(())
    }

    /// Such a change is not worth the frames that a branch would drop.
    fn is_set_already(&self, change: &Change) -> bool {
        let timer = &self.timer;
        let schedule = |name| timer.find_schedule(name).map(|index| &timer.schedules()[index]);
        match change {
            Change::Pause | Change::Resume => false,
            Change::Rate(rate) => *rate == timer.rate(),
            Change::Speed(speed) => timer.has_speed(*speed),
            Change::CatchUp(catch_up) => catch_up.get() == timer.catch_up(),
            Change::ScheduleRate(name, rate) => schedule(name).is_ok_and(|schedule| schedule.rate() == *rate),
            Change::ScheduleEnabled(name, on) => schedule(name).is_ok_and(|schedule| schedule.is_enabled() == *on),
            Change::SystemEnabled(name, on) => {
                self.find_system(name).is_ok_and(|at| self.systems[at].switched_on == *on)
            }
            Change::RootEnabled(name, on) => self.find_root(name).is_ok_and(|at| self.cold.roots[at].1 == *on),
        }
    }

    pub(super) fn find_system(&self, name: &str) -> Result<usize, Error> {
        find("system", name, self.cold.infos.iter().map(SystemInfo::name))
    }

    pub(super) fn find_root(&self, name: &str) -> Result<usize, Error> {
        find("root", name, self.cold.roots.iter().map(|(name, _)| &**name))
    }

    pub(super) fn apply_switches(&mut self) {
        let roots = self.disabled_roots();
        for (entry, info) in self.systems.iter_mut().zip(self.cold.infos.iter()) {
            entry.enabled = entry.switched_on && !roots.iter().any(|root| info.root() == Some(root));
        }
    }

    /// The names of the systems that are switched off one by one.
    pub fn disabled_systems(&self) -> Vec<String> {
        let off = self.systems.iter().zip(self.cold.infos.iter()).filter(|(entry, _)| !entry.switched_on);
        off.map(|(_, info)| info.name().into()).collect()
    }

    pub fn disabled_roots(&self) -> Vec<String> {
        self.cold.roots.iter().filter(|(_, on)| !on).map(|(name, _)| name.to_string()).collect()
    }

    /// Shows the state to foreign code.
    pub fn read<R>(&mut self, read: impl FnOnce(&mut AnyValue) -> R) -> Result<R, Error> {
        fence::catch(|| read(self.state.get())).map_err(|panic| Error::Closure(panic.into()))
    }

    /// Lets foreign code change the state.
    pub fn update<R>(&mut self, update: impl FnOnce(&mut AnyValue) -> R) -> Result<R, Error> {
        self.go_on();
        if let Some(seams) = &mut self.seams {
            seams.tell(SimEvent::Updating(self.state.get()));
        }
        let result = self.read(update);
        self.set_broken(result.is_err());
        if result.is_err() {
            self.cold.damage.half_updated = true;
            self.cold.damage.update_panicked_after.get_or_insert(self.timer.frame());
        }
        self.ask_to_publish();
        if let Some(seams) = &mut self.seams {
            seams.tell(SimEvent::Updated(self.state.get()));
        }
        result
    }
}

fn find<'a>(kind: &'static str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Result<usize, Error> {
    let position = known.clone().position(|known| known == name);
    position.ok_or_else(|| Error::UnknownName { kind, name: name.into(), known: known.map(String::from).collect() })
}
