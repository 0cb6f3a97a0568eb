//! Whether a file fits a builder, and what becomes of its values if it is from an earlier version of the game.

use std::any::TypeId;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use super::codec::Overwrite;
use super::format::Opening;
use crate::base::log::log;
use crate::model::{AnyValue, Encoding, ReplayError};
use crate::ports::{Loading, Port, PortData};
use crate::sim::{SavedPort, Sim};

/// What a builder has said about one earlier version.
#[derive(Default)]
pub(super) struct Upgrade {
    pub state: Option<Overwrite>,
    /// By the port's name in that version.
    pub conversions: Vec<(String, Conversion)>,
    /// The ports whose values may be dropped.
    pub expendable: Vec<String>,
}

pub(super) struct Conversion {
    /// The port's name in this version, and the type of its values.
    pub to: String,
    pub value_type: TypeId,
    pub convert: Convert,
}

pub(super) type Convert = Box<dyn FnMut(&[u8], Encoding) -> Result<Option<Box<AnyValue>>, String> + Send>;

/// The way from a file's values to a loop's.
pub(super) struct Fit {
    loop_name: Arc<str>,
    encoding: Encoding,
    /// Set if the file is from an earlier version: how to read its state.
    pub upgrade_state: Option<Overwrite>,
    pub is_upgrade: bool,
    /// For each of the file's ports.
    pub routes: Vec<Route>,
}

/// Where the values of one of a file's ports go.
pub(super) struct Route {
    name: String,
    /// Which of the loop's ports, and that port; `None` if it is gone.
    pub to: Option<(usize, Arc<dyn Port>)>,
    convert: Option<Convert>,
    expendable: bool,
}

impl Fit {
    /// Checks the file against the loop, and gives the loop its timer, switches and wake times.
    pub fn load(
        opening: &Opening,
        (sim, loop_name, now): (&mut Sim, &Arc<str>, Duration),
        (game_version, upgrades): (&str, Vec<(String, Upgrade)>),
        is_replay: bool,
    ) -> Result<Self, ReplayError> {
        let (saved, own, is_upgrade) = (&opening.saved, sim.save(now), opening.game_version != game_version);
        let mut upgrade =
            if is_upgrade { find(upgrades, &opening.game_version, game_version)? } else { Upgrade::default() };
        let routes =
            saved.ports.iter().map(|port| Route::new(port, sim, &mut upgrade)).collect::<Result<Vec<_>, _>>()?;
        let unknown = sim.unknown_names(saved);

        if is_replay || !is_upgrade {
            same("schedules", &saved.schedules, &own.schedules)?;
        }
        if !is_upgrade {
            same("inputs", &described(&saved.ports), &described(&own.ports))?;
            unknown.first().map_or(Ok(()), |error| Err(ReplayError::mismatch(error.to_string())))?;
        } else if is_replay {
            // A value is handled in the step that it was, so its handler must stand where it did.
            for (port, route) in saved.ports.iter().zip(&routes) {
                if route.to.as_ref().is_none_or(|(index, _)| own.ports[*index].place != port.place) {
                    same("inputs", &described(&saved.ports), &described(&own.ports))?;
                }
            }
        }
        sim.load(saved, is_upgrade && !is_replay, now)?;

        let fit = Self {
            loop_name: loop_name.clone(),
            encoding: opening.encoding,
            upgrade_state: upgrade.state,
            is_upgrade,
            routes,
        };
        let schedules = saved.schedules.iter().filter(|(name, _)| own.schedules.iter().all(|(own, _)| own != name));
        schedules.for_each(|(name, _)| fit.log_dropped(format_args!("the schedule {name:?}")));
        let ports = fit.routes.iter().filter(|route| route.to.is_none());
        ports.for_each(|route| fit.log_dropped(format_args!("the input {:?}", route.name)));
        unknown.iter().for_each(|error| fit.log_dropped(format_args!("a switch or a wake time: {error}")));
        Ok(fit)
    }

    pub fn log_dropped(&self, what: std::fmt::Arguments<'_>) {
        log!(warn, "loop" = &*self.loop_name, "the upgrade drops {what}");
    }

    /// One of the values of the file's port with this index; or `None` if the builder has it dropped.
    pub fn read(&mut self, port: usize, bytes: &[u8]) -> Result<Option<Box<AnyValue>>, ReplayError> {
        let Route { name, to, convert, expendable } = &mut self.routes[port];
        let read = match (convert, to) {
            (Some(convert), _) => convert(bytes, self.encoding),
            (None, Some((_, port))) => match port.codec() {
                Some(codec) => (codec.decode)(bytes, self.encoding).map(Some),
                None => Err("make it with Input::serializable".into()),
            },
            (None, None) => Err("this version has no such input".into()),
        };
        let advice = if self.is_upgrade { " (see Builder::upgrade_values and Builder::discard_values)" } else { "" };
        read.or_else(|problem| match expendable {
            true => Ok(None),
            false => {
                Err(ReplayError::mismatch(format!("a value of the input {name:?} cannot be read: {problem}{advice}")))
            }
        })
    }

    /// Reads what waited in the file's ports. The loop's ports take it when the results are called.
    pub fn load_ports(&mut self, saved: &[SavedPort]) -> Result<Vec<Loading>, ReplayError> {
        let mut loadings = Vec::new();
        for (index, SavedPort { name, data, .. }) in saved.iter().enumerate() {
            let mut values = Vec::new();
            for (notes, bytes) in &data.values {
                values.extend(self.read(index, bytes)?.map(|value| (*notes, value)));
            }
            if let dropped @ 1.. = data.values.len() - values.len() {
                self.log_dropped(format_args!("{dropped} of the values that waited in {name:?}"));
            }
            if let Some((_, port)) = self.routes[index].to.clone() {
                loadings.push(port.load(PortData { counts: data.counts.clone(), values })?);
            }
        }
        // Each goes in front of what is there, so where two go to one port, the first comes last.
        loadings.reverse();
        Ok(loadings)
    }
}

impl Route {
    fn new(saved: &SavedPort, sim: &Sim, upgrade: &mut Upgrade) -> Result<Self, ReplayError> {
        let position = upgrade.conversions.iter().rposition(|(from, _)| *from == saved.name);
        let conversion = position.map(|position| upgrade.conversions.remove(position).1);
        let name = conversion.as_ref().map_or(&saved.name, |conversion| &conversion.to);
        let to = sim.ports().iter().map(|entry| entry.port.clone()).enumerate().find(|(_, port)| port.name() == name);
        if let Some(Conversion { value_type, .. }) = &conversion
            && to.as_ref().and_then(|(_, port)| port.codec()).is_none_or(|codec| (codec.value_type)() != *value_type)
        {
            let problem =
                format!("upgrade_values needs a serializable port {name:?} whose values are of the type that it makes");
            return Err(ReplayError::misuse(problem));
        }
        let (convert, expendable) =
            (conversion.map(|conversion| conversion.convert), upgrade.expendable.contains(&saved.name));
        Ok(Self { name: saved.name.clone(), to, convert, expendable })
    }
}

fn find(upgrades: Vec<(String, Upgrade)>, file: &str, own: &str) -> Result<Upgrade, ReplayError> {
    let upgrades: Vec<_> = upgrades.into_iter().filter(|(_, upgrade)| upgrade.state.is_some()).collect();
    let known: Vec<_> = upgrades.iter().map(|(version, _)| version.clone()).collect();
    upgrades.into_iter().find(|(version, _)| version == file).map(|(_, upgrade)| upgrade).ok_or_else(|| {
        let others =
            if known.is_empty() { "see Builder::upgrade_from".into() } else { format!("it upgrades from {known:?}") };
        ReplayError::mismatch(format!("it has the game version {file:?}, and the builder has {own:?} ({others})"))
    })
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
