//! From declarations to a loop: the checks, and the order of a frame.

pub(super) mod order;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use self::order::Names;
use super::{
    Cold, Condition, Declared, DeclaredTime, Demand, Entry, Frame, Guards, Life, Ordering, PortEntry, Sim, SimOf, bit,
};
use crate::base::fence::lock;
use crate::model::{
    CatchUp, Error, FIXED, FaultPolicy, PlaceId, PortKind, Rate, Schedule, SystemId, SystemInfo, Timer, check_name,
};
use crate::ports::Port;

/// All that decides what a loop computes, besides its state and its systems.
pub(crate) struct Rules {
    pub rate: Rate,
    pub speed: f64,
    pub catch_up: CatchUp,
    pub schedules: Vec<(Arc<str>, Rate)>,
    /// How many schedules had been declared when a system was first placed on "fixed".
    pub fixed_position: Option<usize>,
    pub roots: Vec<Arc<str>>,
    pub orderings: Vec<Ordering>,
    pub conditions: Vec<Condition>,
    pub outputs: Vec<Arc<dyn Port>>,
    pub stop_at: Option<Duration>,
    pub paused: bool,
    pub on_demand: bool,
    pub idle_when_empty: bool,
    pub on_fault: FaultPolicy,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            rate: Rate::hz(60),
            speed: 1.0,
            catch_up: CatchUp::default(),
            schedules: Vec::new(),
            fixed_position: None,
            roots: Vec::new(),
            orderings: Vec::new(),
            conditions: Vec::new(),
            outputs: Vec::new(),
            stop_at: None,
            paused: false,
            on_demand: false,
            idle_when_empty: false,
            on_fault: FaultPolicy::default(),
        }
    }
}

/// Rules and systems that have passed their checks.
pub(crate) struct Plan {
    rules: Box<Rules>,
    timer: Timer,
    /// In the order of a frame.
    systems: Vec<(PlaceId, Declared)>,
    guards: Option<Box<Guards>>,
}

impl Plan {
    pub fn new(mut rules: Box<Rules>, declared: Vec<Declared>) -> Result<Self, Error> {
        let timer = timer(&rules)?;
        check_names("root", rules.roots.iter().map(|name| &**name))?;
        let ports = || declared.iter().filter_map(|system| system.port.as_ref()).chain(&rules.outputs);
        for port in ports() {
            port.check()?;
        }
        for kind in PortKind::ALL {
            check_names(kind.name(), ports().filter(|port| port.base().kind == kind).map(|port| port.name()))?;
        }
        check_names("system", declared.iter().map(|system| system.info.name()))?;

        let mut systems = Vec::with_capacity(declared.len());
        for system in declared {
            let place = match system.info.place().schedule() {
                Some(schedule) => PlaceId::of_schedule(timer.find_schedule(schedule)?),
                None => PlaceId::of_stage(system.info.place().stage()),
            };
            if let Some(port) =
                system.port.as_ref().filter(|port| port.stepped().is_some() && place.schedule().is_none())
            {
                return Err(Error::NeedsSchedule { name: port.name().into(), stage: system.info.place().stage() });
            }
            systems.push((place, system));
        }
        let systems = order::sort(systems, &rules.roots, &rules.orderings)?;

        let conditions = std::mem::take(&mut rules.conditions);
        let mut guards = None;
        let publishers = systems.iter().filter(|(_, system)| system.is_publisher).count();
        if !conditions.is_empty() || publishers > 0 {
            let names = Names::new(&rules.roots, &systems);
            guards = Some(Box::new(Guards::new(conditions, &names, systems.len(), publishers)?));
        }
        Ok(Self { rules, timer, systems, guards })
    }

    /// A root that has brought the schedule "fixed" into a game whose own are all named.
    pub fn root_with_own_schedule(&self) -> Option<&str> {
        let declared = &self.rules.schedules;
        let on_fixed = self.systems.iter().map(|(_, system)| &system.info);
        let mut roots = on_fixed.filter(|info| info.place().schedule() == Some(FIXED)).map(SystemInfo::root);
        let is_own = !declared.is_empty() && declared.iter().all(|(name, _)| **name != *FIXED);
        if is_own && roots.clone().all(|root| root.is_some()) { roots.next()? } else { None }
    }

    /// The loop at time zero of its caller's clock.
    pub fn into_sim<S: Send + 'static>(self, state: S) -> SimOf<Option<S>> {
        let Self { rules, timer, systems, guards } = self;
        let infos = shared_list(systems.iter().map(|(_, system)| &system.info));
        let mut entries = Vec::with_capacity(systems.len());
        let mut ports = Vec::new();
        for (position, (place, Declared { run, port, .. })) in systems.into_iter().enumerate() {
            let guarded = guards.as_ref().is_some_and(|guards| guards.guard(position));
            entries.push(Entry { run, place, switched_on: true, enabled: true, guarded, held: false });
            ports.extend(port.map(|port| PortEntry { port, handler: Some(position) }));
        }
        ports.extend(rules.outputs.into_iter().map(|port| PortEntry { port, handler: None }));

        let mut stages = 0;
        for system in infos.iter() {
            stages |= bit(system.place().stage());
        }
        let mut sim = SimOf {
            life: Life::Going,
            stages,
            settles: rules.on_demand || rules.idle_when_empty || rules.stop_at.is_some(),
            frame: Frame::new(&timer, 0),
            systems: entries.into(),
            context: None,
            seams: None,
            cold: Box::new(Cold {
                infos,
                ports: if ports.is_empty() { Arc::default() } else { ports.into() },
                roots: rules.roots.into_iter().map(|name| (name, true)).collect(),
                guards,
                owner: None,
                on_fault: rules.on_fault,
                requested_speed: 0.0,
                declared: DeclaredTime {
                    rate: timer.rate(),
                    schedule_rates: timer.schedules().iter().map(Schedule::rate).collect(),
                    catch_up: rules.catch_up,
                    catch_up_changed: false,
                },
                demand: Demand {
                    farewell: rules.idle_when_empty.then(Box::default),
                    stop_at: rules.stop_at,
                    ..Demand::default()
                },
                damage: Default::default(),
                timeline: Default::default(),
                #[cfg(feature = "replay")]
                save_rules: None,
            }),
            timer,
            state: Some(state),
        };
        Sim::renew_context(&mut sim);
        sim
    }
}

/// One list of systems for all the loops of a game. Their names would otherwise be a seventh of a loop's memory.
fn shared_list<'a>(infos: impl Iterator<Item = &'a SystemInfo> + Clone) -> Arc<[SystemInfo]> {
    /// A server runs few kinds of game. With more, some loops merely have a list of their own.
    const KINDS: usize = 8;
    static RECENT: Mutex<VecDeque<Weak<[SystemInfo]>>> = Mutex::new(VecDeque::new());

    let mut recent = lock(&RECENT);
    recent.iter().filter_map(Weak::upgrade).find(|list| list.iter().eq(infos.clone())).unwrap_or_else(|| {
        let list = infos.cloned().collect();
        recent.truncate(KINDS - 1);
        recent.push_front(Arc::downgrade(&list));
        list
    })
}

fn timer(rules: &Rules) -> Result<Timer, Error> {
    let mut schedules: Vec<_> = rules.schedules.iter().map(|(name, rate)| (&**name, *rate)).collect();
    if !schedules.iter().any(|(name, _)| *name == FIXED)
        && let Some(position) = rules.fixed_position.or(schedules.is_empty().then_some(0))
    {
        schedules.insert(position, (FIXED, rules.rate));
    }

    let mut timer = Timer::new(rules.rate);
    for (name, rate) in schedules {
        check_name("schedule", name)?;
        timer.add_schedule(name, rate)?;
    }
    timer.set_speed(Duration::ZERO, rules.speed)?;
    timer.set_catch_up(rules.catch_up);
    timer.set_paused(Duration::ZERO, rules.paused);
    if rules.on_demand {
        timer.run_on_demand();
    }
    Ok(timer)
}

/// Names are compared by their ids, so that no two systems of a loop share one.
fn check_names<'a>(kind: &'static str, names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    /// So many are compared one by one, which takes no allocation.
    const FEW: usize = 16;
    let mut first = [SystemId::NONE; FEW];
    let mut rest = BTreeSet::new();
    for (index, name) in names.enumerate() {
        check_name(kind, name)?;
        let id = SystemId::of(name);
        if first.contains(&id) || index >= FEW && !rest.insert(id) {
            return Err(Error::RepeatedName { kind, name: name.into() });
        }
        if let Some(free) = first.get_mut(index) {
            *free = id;
        }
    }
    Ok(())
}
