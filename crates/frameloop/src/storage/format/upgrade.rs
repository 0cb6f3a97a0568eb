//! Whether a file fits a builder, and what becomes of its values if it is from an earlier version of the game.

use std::any::TypeId;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use super::codec::Overwrite;
use super::records::Opening;
use super::values::{Held, how_to_serialize};
use crate::base::log::log;
use crate::model::{AnyValue, Encoding, Error, PortKind, ReplayError};
use crate::ports::{ATTACHMENT_PREFIX, Loading, Port};
use crate::sim::{PortEntry, SavedPort, Sim};

/// What a builder has said about one earlier version.
#[derive(Default)]
pub(crate) struct Upgrade {
    pub state: Option<Overwrite>,
    /// By the port's name in that version.
    pub conversions: Vec<(String, Conversion)>,
    /// The ports whose values may be dropped.
    pub expendable: Vec<String>,
}

impl Upgrade {
    /// A misspelt name would otherwise show only in a deploy, and only if a value is waiting.
    pub fn check_targets(&self, sim: &Sim) -> Result<(), Error> {
        let names = || sim.ports().iter().map(|entry| entry.port.name());
        match self.conversions.iter().find(|(_, conversion)| names().all(|name| name != conversion.to)) {
            Some((_, Conversion { to, .. })) => {
                Err(Error::UnknownName { kind: "port", name: to.clone(), known: names().map(Into::into).collect() })
            }
            None => Ok(()),
        }
    }
}

pub(crate) struct Conversion {
    /// The port's name in this version, and the type of its values.
    pub to: String,
    pub value_type: TypeId,
    pub convert: Convert,
}

pub(crate) type Convert = Box<dyn FnMut(&[u8], Encoding) -> Result<Option<Box<AnyValue>>, String> + Send>;

/// The way from a file's values to a loop's.
pub(crate) struct Fit {
    loop_name: Arc<str>,
    encoding: Encoding,
    /// Set if the file is from an earlier version: how to read its state.
    pub upgrade_state: Option<Overwrite>,
    pub is_upgrade: bool,
    /// Whether the values' types may have changed with no new game version to say so.
    refuses_renames: bool,
    /// For each of the file's ports.
    pub routes: Vec<Route>,
}

/// Where the values of one of a file's ports go.
pub(crate) struct Route {
    kind: PortKind,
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
        sim: &mut Sim,
        loop_name: &Arc<str>,
        now: Duration,
        upgrades: Vec<(String, Upgrade)>,
        is_replay: bool,
    ) -> Result<Self, ReplayError> {
        let game_version = &*sim.save_rules().game_version;
        let saved = &opening.saved;
        let own = sim.save(now);
        let is_upgrade = opening.game_version != game_version;
        let mut upgrade =
            if is_upgrade { find(upgrades, &opening.game_version, game_version)? } else { Upgrade::default() };
        let routes: Vec<_> = saved.ports.iter().map(|port| Route::new(port, sim, &mut upgrade)).collect();
        let is_unrouted = |from: &str| {
            routes.iter().any(|route| route.name == from)
                && !routes.iter().any(|route| route.name == from && route.convert.is_some())
        };
        if let Some((_, Conversion { to, .. })) = upgrade.conversions.iter().find(|(from, _)| is_unrouted(from)) {
            let needs = "of the same kind, whose values are of the type that it makes";
            return Err(ReplayError::misuse(format!("upgrade_values needs a serializable port {to:?} {needs}")));
        }
        // A replay sends nothing, so its outputs make no difference.
        let same_ports = || {
            let [file, own] = [&saved.ports, &own.ports].map(|ports| described(ports, !is_replay));
            same("inputs", &file.inputs, &own.inputs)?;
            same("other ports", &file.others, &own.others)
        };
        let unknown = sim.unknown_names(saved);

        if is_replay || !is_upgrade {
            same("schedules", &saved.schedules, &own.schedules)?;
        }
        if !is_upgrade {
            same_ports()?;
            unknown.first().map_or(Ok(()), |error| Err(ReplayError::mismatch(error.to_string())))?;
        } else if is_replay {
            // A value is handled in the step that it was, so its handler must stand where it did.
            for (port, route) in saved.ports.iter().zip(&routes).filter(|(port, _)| port.place.is_some()) {
                if route.to.as_ref().is_none_or(|(index, _)| own.ports[*index].place != port.place) {
                    same_ports()?;
                }
            }
        }
        sim.load(saved, is_upgrade && !is_replay, now)?;

        let fit = Self {
            loop_name: loop_name.clone(),
            encoding: opening.encoding,
            upgrade_state: upgrade.state,
            is_upgrade,
            refuses_renames: !is_upgrade,
            routes,
        };
        for (name, _) in &saved.schedules {
            if own.schedules.iter().all(|(own, _)| own != name) {
                fit.log_dropped(format_args!("the schedule {name:?}"));
            }
        }
        for route in fit.routes.iter().filter(|route| is_upgrade && route.to.is_none()) {
            fit.log_dropped(format_args!("the {} {:?}", route.kind, route.name));
        }
        for error in &unknown {
            fit.log_dropped(format_args!("a switch or a wake time: {error}"));
        }
        Ok(fit)
    }

    /// For what this very loop has written.
    pub fn own(sim: &Sim, loop_name: &Arc<str>, encoding: Encoding) -> Self {
        let route = |(index, PortEntry { port, .. }): (usize, &PortEntry)| {
            let kind = port.base().kind;
            let name = port.name().into();
            Route { kind, name, to: Some((index, port.clone())), convert: None, expendable: false }
        };
        let routes = sim.ports().iter().enumerate().map(route).collect();
        Self {
            loop_name: loop_name.clone(),
            encoding,
            upgrade_state: None,
            is_upgrade: false,
            refuses_renames: false,
            routes,
        }
    }

    pub fn log_dropped(&self, what: std::fmt::Arguments<'_>) {
        log!(warn, "loop" = &*self.loop_name, "the upgrade drops {what}");
    }

    /// A value of the file's port with this index, or `None` if it is dropped: one that the port held, or else one that
    /// was recorded for its handler.
    pub fn read(&mut self, port: usize, bytes: &[u8], is_recorded: bool) -> Result<Option<Box<AnyValue>>, ReplayError> {
        let Route { kind, name, to, convert, expendable } = &mut self.routes[port];
        let is_answer = is_recorded && *kind == PortKind::Job;
        let read = match (convert, to) {
            (Some(convert), _) if !is_answer => convert(bytes, self.encoding),
            (_, Some((_, port))) => match if is_recorded { port.base().recorded_codec } else { port.base().codec } {
                Some(codec) if self.refuses_renames => (codec.decode_same)(bytes, self.encoding).map(Some),
                Some(codec) => (codec.decode)(bytes, self.encoding).map(Some),
                None => Err(how_to_serialize(*kind)),
            },
            // These have been sent, and nothing waits for them.
            (_, None) if *kind == PortKind::Output => Ok(None),
            (_, None) => Err(format!("this version has no such {kind}")),
        };
        let advice = if self.is_upgrade { " (see Builder::upgrade_values and Builder::discard_values)" } else { "" };
        read.or_else(|problem| match expendable {
            true => Ok(None),
            false => {
                Err(ReplayError::mismatch(format!("a value of the {kind} {name:?} cannot be read: {problem}{advice}")))
            }
        })
    }

    /// Reads what the file's ports held, for each of the loop's ports.
    pub fn read_ports(&mut self, saved: &[SavedPort], ports: usize) -> Result<Vec<Option<Held>>, ReplayError> {
        let mut held: Vec<Option<Held>> = (0..ports).map(|_| None).collect();
        for (index, SavedPort { name, data, .. }) in saved.iter().enumerate() {
            let mut values = Vec::new();
            for (notes, bytes) in &data.values {
                values.extend(self.read(index, bytes, false)?.map(|value| (*notes, value)));
            }
            if let dropped @ 1.. = data.values.len() - values.len() {
                self.log_dropped(format_args!("{dropped} of the values that waited in {name:?}"));
            }
            if let Some((port, _)) = self.routes[index].to {
                let held = held[port].get_or_insert_default();
                held.counts.extend(&data.counts);
                held.values.extend(values);
            }
        }
        Ok(held)
    }
}

/// The loop's ports take what is theirs when the results are called.
pub(crate) fn make_room(sim: &Sim, held: Vec<Option<Held>>) -> Result<Vec<Loading>, ReplayError> {
    sim.ports().iter().zip(held).filter_map(|(entry, held)| Some(entry.port.clone().load(held?))).collect()
}

impl Route {
    fn new(saved: &SavedPort, sim: &Sim, upgrade: &mut Upgrade) -> Self {
        let SavedPort { kind, name, .. } = saved;
        let find = |name: &str| {
            let mut ports = sim.ports().iter().map(|entry| entry.port.clone()).enumerate();
            ports.find(|(_, port)| (port.base().kind, port.name()) == (*kind, name))
        };
        let fits = |(from, Conversion { to, value_type, .. }): &(String, Conversion)| {
            let codec = find(to).and_then(|(_, port)| port.base().codec);
            from == name && codec.is_some_and(|codec| (codec.value_type)() == *value_type)
        };
        let conversion = upgrade.conversions.iter().rposition(fits).map(|index| upgrade.conversions.remove(index).1);
        let to = find(conversion.as_ref().map_or(name, |conversion| &conversion.to));
        let convert = conversion.map(|conversion| conversion.convert);
        let expendable = upgrade.expendable.contains(name);
        Self { kind: *kind, name: name.clone(), to, convert, expendable }
    }
}

pub(crate) fn find(upgrades: Vec<(String, Upgrade)>, file: &str, own: &str) -> Result<Upgrade, ReplayError> {
    let upgrades: Vec<_> = upgrades.into_iter().filter(|(_, upgrade)| upgrade.state.is_some()).collect();
    let known: Vec<_> = upgrades.iter().map(|(version, _)| version.clone()).collect();
    upgrades.into_iter().find(|(version, _)| version == file).map(|(_, upgrade)| upgrade).ok_or_else(|| {
        let others =
            if known.is_empty() { "see Builder::upgrade_from".into() } else { format!("it upgrades from {known:?}") };
        ReplayError::mismatch(format!("it has the game version {file:?}, and the builder has {own:?} ({others})"))
    })
}

/// The names and places of some ports, in order.
struct Described {
    inputs: Vec<String>,
    others: Vec<String>,
}

fn described(ports: &[SavedPort], with_outputs: bool) -> Described {
    let mut inputs = Vec::new();
    let mut others = Vec::new();
    let counts = |port: &&SavedPort| port.place.is_some() || with_outputs && !port.name.starts_with(ATTACHMENT_PREFIX);
    for SavedPort { kind, name, place, .. } in ports.iter().filter(counts) {
        if *kind == PortKind::Input { &mut inputs } else { &mut others }.push(match place {
            Some((_, Some(schedule))) => format!("{name} on {schedule}"),
            Some((stage, None)) => format!("{name} in {stage}"),
            None => name.clone(),
        });
    }
    inputs.sort();
    others.sort();
    Described { inputs, others }
}

fn same<T: PartialEq + Debug>(what: &str, file: &T, builder: &T) -> Result<(), ReplayError> {
    if file == builder {
        Ok(())
    } else {
        Err(ReplayError::mismatch(format!("it has the {what} {file:?}, and the builder has {builder:?}")))
    }
}
