//! What commands do to a loop between frames.

use std::time::Duration;

use tokio::sync::oneshot;

use super::Body;
use crate::base::guard::{self, Inside};
use crate::link::command::{Change, Command};
use crate::model::health::Activity;
use crate::model::system::AnyState;
use crate::{Error, SystemInfo};

impl Body {
    /// Carries out a command and answers it; an advance is answered later, when it is over.
    pub fn serve(&mut self, command: Command) {
        match command {
            Command::Change(change, reply) => {
                let now_ns = self.now_ns();
                let result = self.change(&change, now_ns);
                match &result {
                    Ok(()) => tracing::info!("loop" = self.name(), command = ?change, "command"),
                    Err(error) => tracing::info!("loop" = self.name(), command = ?change, %error, "command refused"),
                }
                self.settle(now_ns);
                let flush = self.tick.observer.as_mut().filter(|_| change == Change::Pause).and_then(|o| o.paused());
                drop(reply.send(result.map(|()| (self.shared.status(), flush))));
            }
            Command::Advance(plan, interrupts, reply) => self.start_advance(plan, interrupts, reply),
            Command::Call(name, call) => {
                tracing::debug!("loop" = self.name(), command = name, "command");
                // If the caller has gone, the closure's result is dropped in there.
                guard::discard(|| call(self));
            }
        }
    }

    pub fn change(&mut self, change: &Change, now_ns: u64) -> Result<(), Error> {
        let (timer, now) = (&mut self.tick.timer, Duration::from_nanos(now_ns));
        match change {
            Change::Pause => timer.set_paused(now, true),
            Change::Resume => timer.set_paused(now, false),
            Change::Rate(rate) => timer.set_rate(now, *rate),
            Change::Speed(speed) => timer.set_speed(now, *speed)?,
            Change::ScheduleRate(name, rate) => timer.set_schedule_rate(name, *rate)?,
            Change::ScheduleEnabled(name, enabled) => timer.set_schedule_enabled(name, *enabled)?,
            Change::SystemEnabled(name, enabled) => {
                let index = find("system", name, self.shared.about.systems.iter().map(SystemInfo::name))?;
                self.cold.switches[index] = *enabled;
                self.apply_switches();
            }
            Change::RootEnabled(name, enabled) => {
                let index = find("root", name, self.cold.roots.iter().map(|(name, _)| &**name))?;
                self.cold.roots[index].1 = *enabled;
                self.apply_switches();
            }
        }
        self.dirty = true;
        if let Some(observer) = &mut self.tick.observer {
            observer.changed(change);
        }
        Ok(())
    }

    fn apply_switches(&mut self) {
        let (infos, switches, roots) = (&self.shared.about.systems, &self.cold.switches, &self.cold.roots);
        let disabled_roots: Vec<_> = roots.iter().filter(|(_, on)| !on).map(|(name, _)| name.to_string()).collect();
        let mut disabled_systems = Vec::new();
        for ((entry, info), on) in self.systems.iter_mut().zip(infos.iter()).zip(switches) {
            entry.enabled = *on && !disabled_roots.iter().any(|root| info.root() == Some(root));
            disabled_systems.extend((!on).then(|| info.name().to_string()));
        }
        let settings = &mut self.shared.board().settings;
        (settings.disabled_systems, settings.disabled_roots) = (disabled_systems, disabled_roots);
    }

    pub fn lend_state<R>(&mut self, call: impl FnOnce(&mut AnyState) -> R) -> Result<R, Error> {
        let _inside = Inside::enter(self.id);
        self.shared.activity.begin(Activity::CLOSURE, self.now_ns());
        let result = guard::catch(|| call(self.state.get()));
        self.shared.activity.rest();
        result.map_err(Error::Closure)
    }

    pub fn update_state<R>(&mut self, call: impl FnOnce(&mut AnyState) -> R) -> Result<R, Error> {
        let result = self.lend_state(call);
        self.cold.half_updated |= result.is_err();
        if let Some(observer) = &mut self.tick.observer {
            observer.updated(self.state.get());
        }
        result
    }

    pub fn add_sleeper(&mut self, duration: Duration) -> Result<oneshot::Receiver<Result<(), Error>>, Error> {
        let now_ns = self.now_ns();
        let start = self.tick.timer.elapsed_at(Duration::from_nanos(now_ns));
        self.settles = true;
        let woken = self.cold.sleepers.add(start.saturating_add(duration))?;
        self.wake_sleepers(now_ns);
        Ok(woken)
    }
}

fn find<'a>(kind: &'static str, name: &str, known: impl Iterator<Item = &'a str> + Clone) -> Result<usize, Error> {
    let position = known.clone().position(|known| known == name);
    position.ok_or_else(|| Error::UnknownName { kind, name: name.into(), known: known.map(String::from).collect() })
}
