//! From a builder to a running loop. A refusal at any point leaves ports and host as they were.

use std::any::TypeId;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::oneshot;

use super::attachment::{check_attachments, precede_inputs};
use super::builder::RunSettings;
use super::{Builder, Handle, Host, Loop, SpawnError};
use crate::actors::{Actors, Group, LastExit, OpenLine, Threads};
use crate::base::log::log;
use crate::driver::{Driver, EndPlan};
use crate::link::{About, KeepAlive, Link, metrics};
use crate::model::{Error, Pacing, check_name};
use crate::ports::Claim;
use crate::sim::{Plan, Sim};

pub(super) fn launch<S: Send + 'static>(builder: Builder<S>, host: Option<&Host>) -> Result<Loop<S>, SpawnError<S>> {
    let Builder { state, mut systems, rules, mut settings } = builder;
    precede_inputs(&rules.outputs, &mut systems);
    let checked = Plan::new(rules, systems).and_then(|plan| {
        check_settings(&mut settings)?;
        Ok((plan, place(&settings, host)?))
    });
    let (plan, Placement { line, group, exit }) = match checked {
        Ok(checked) => checked,
        Err(error) => return Err(SpawnError::new(error, Some(Box::new(state)))),
    };

    let unplaced_root = plan.root_with_own_schedule().map(String::from);
    let mut loaded = plan.into_sim(state);
    let home = line.home();
    let (sim, now_ns): (&mut Sim, _) = (&mut loaded, home.now_ns());
    let now = Duration::from_nanos(now_ns);
    sim.restart_clock(Duration::ZERO, now);
    let link = Link::new(about::<S>(&mut settings, sim, host), sim.timer(), home);
    link.profiling.store(settings.profile, Ordering::Relaxed);

    #[cfg(feature = "replay")]
    let keeps_past = settings.storage.as_ref().is_some_and(|setup| setup.past.span.is_some());
    #[cfg(not(feature = "replay"))]
    let keeps_past = false;
    let installed = check_attachments(sim, keeps_past).and_then(|()| enlist(&link, sim.idles())).map(|()| None);
    #[cfg(feature = "replay")]
    let installed = match settings.storage.take() {
        Some(setup) if installed.is_ok() => setup.install(sim, &link, now),
        _ => installed,
    };
    let save = match installed {
        Ok(save) => save,
        Err(error) => {
            for entry in sim.ports().iter() {
                entry.port.base().release(link.about.id);
            }
            link.finish(false);
            return Err(SpawnError::new(error, sim.take_state()));
        }
    };

    if let Some(root) = unplaced_root {
        let advice = "to put it on one of the game's, use Builder::mount_on";
        log!(warn, "loop" = link.name(), "the root {root:?} gets a schedule \"fixed\" of its own: {advice}");
    }
    log!(debug, "loop" = link.name(), rate = %sim.timer().rate(), "started");
    let (joiner, outcome) = oneshot::channel();
    let end = EndPlan {
        save,
        hooks: settings.on_end,
        state_needs_drop: std::mem::needs_drop::<S>(),
        joiner: Some(joiner),
        _actors: group.map(|group| group as _),
    };
    let task = settings.token.map(|token| Box::pin(link.clone().obey(token)) as _);
    match line.start_loop(Driver::new(loaded, link.clone(), end, now_ns), task) {
        Ok(()) => {
            let handle = Handle::new(KeepAlive::new(link));
            handle.start_attachments(host);
            Ok(Loop::new(handle, outcome, exit))
        }
        Err(driver) => Err(SpawnError::new(link.ended_error(), driver.into_state())),
    }
}

fn check_settings(settings: &mut RunSettings) -> Result<(), Error> {
    #[cfg(feature = "replay")]
    if let Some(setup) = &mut settings.storage {
        setup.admit_keeper(&mut settings.gate)?;
    }
    settings.name.as_ref().map_or(Ok(()), |name| check_name("loop", name))
}

/// Builds the loop as a plain value, restores it, and drops it.
#[cfg(feature = "replay")]
pub(crate) fn rehearse<S: Send + 'static>(builder: Builder<S>) -> Result<(), Error> {
    let Builder { state, systems, rules, mut settings } = builder;
    let plan = Plan::new(rules, systems)?;
    check_settings(&mut settings)?;
    let Some(setup) = settings.storage.take() else { return Ok(()) };
    setup.rehearse(&mut plan.into_sim(state), &settings.name.take().unwrap_or_default())
}

/// Where a new loop runs.
struct Placement {
    line: Arc<OpenLine>,
    /// What the loop must hold, if it shares actors that have no host.
    group: Option<Arc<Group>>,
    exit: Option<LastExit>,
}

fn place(settings: &RunSettings, host: Option<&Host>) -> Result<Placement, Error> {
    let pacing = settings.pacing.or(host.map(Host::pacing)).unwrap_or_default();
    let Actors { open, exit } = match host {
        _ if settings.own_thread => Actors::start_on_thread(pacing, host.map(Host::tally))?,
        Some(host) if pacing != host.pacing() => Actors::start(pacing, Some(host.tally()), Threads::pool(1))?,
        Some(host) => return Ok(Placement { line: host.shortest_line()?, group: None, exit: None }),
        // Sharing would cost a precise loop up to a cell of the agenda.
        None if pacing == Pacing::Precise => Actors::start(pacing, None, Threads::pool(1))?,
        None => {
            let group = Group::of_runtime()?;
            return Ok(Placement { line: group.shortest_line()?, exit: Some(group.last_exit()), group: Some(group) });
        }
    };
    Ok(Placement { line: open, group: None, exit: Some(LastExit::of_own(exit)) })
}

fn about<S: 'static>(settings: &mut RunSettings, sim: &Sim, host: Option<&Host>) -> About {
    let (id, name) = identify(settings.name.take(), host);
    About {
        id,
        state_type: TypeId::of::<S>(),
        systems: sim.systems().clone(),
        ports: sim.ports().clone(),
        #[cfg(feature = "replay")]
        reviewed: settings.storage.as_ref().is_some_and(|setup| setup.reviews()),
        #[cfg(not(feature = "replay"))]
        reviewed: false,
        on_demand: sim.timer().is_on_demand(),
        may_block: settings.may_block || settings.own_thread,
        gate: settings.gate.take(),
        #[cfg(feature = "replay")]
        keeper: settings.storage.as_ref().and_then(|setup| Some(setup.keeping.as_ref()?.fenced())),
        #[cfg(not(feature = "replay"))]
        keeper: None,
        grace: settings.grace,
        max_tasks: settings.max_tasks,
        metric_keys: settings.label_metrics.then(|| metrics::Keys::labelled(&name)),
        port_meters: metrics::PortMeters::new(sim.ports().len()),
        registry: host.map(|host| host.registry().clone()),
        name,
    }
}

/// A new loop's id, and its name. A default name is never one that a loop on the host was given.
fn identify(given: Option<Arc<str>>, host: Option<&Host>) -> (u64, Arc<str>) {
    static LAST_ID: AtomicU64 = AtomicU64::new(0);
    loop {
        let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
        if let Some(name) = given {
            return (id, name);
        }
        let name = format!("loop-{id}");
        if host.is_none_or(|host| host.registry().find(&name).is_none()) {
            return (id, name.into());
        }
    }
}

/// Claims the loop's ports, and its place on the host.
fn enlist(link: &Arc<Link>, idles: bool) -> Result<(), Error> {
    let About { id, on_demand, ports, registry, .. } = &link.about;
    for entry in ports.iter() {
        entry.port.base().claim(Claim {
            loop_id: *id,
            on_demand: *on_demand,
            idles,
            owner: Arc::<Link>::downgrade(link),
        })?;
    }
    registry.as_ref().map_or(Ok(()), |registry| registry.admit(link))
}
