//! From a builder to a running loop: every check first, so that a refusal changes nothing.

use std::any::TypeId;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::actors::{Actors, Owner, Pacing};
use crate::api::builder::Settings;
use crate::body::{Body, Entry};
use crate::link::shared::{About, Shared};
use crate::model::error::check_name;
use crate::model::place::{FIXED, PlaceId};
use crate::ports::input::Queue;
use crate::{Builder, Error, Handle, Host, Loop, SystemInfo, Timer};

/// A builder that has passed its checks.
pub(crate) struct Prepared<S> {
    state: S,
    settings: Settings,
    timer: Timer,
    entries: Vec<Entry>,
    systems: Vec<SystemInfo>,
    inputs: Vec<(usize, Arc<dyn Queue>)>,
}

impl<S: Send + 'static> Prepared<S> {
    pub fn new(Builder { state, systems, settings }: Builder<S>) -> Result<Self, Error> {
        let timer = timer(&settings)?;
        let declared = systems.systems;
        check_names("loop", settings.name.as_deref())?;
        check_names("root", settings.roots.iter().map(|name| &**name))?;
        let queues = || declared.iter().filter_map(|system| system.input.as_ref());
        queues().try_for_each(|queue| queue.check())?;
        check_names("input", queues().map(|queue| queue.name()))?;
        check_names("system", declared.iter().map(|system| system.info.name()))?;

        let mut placed = Vec::with_capacity(declared.len());
        for system in declared {
            let place = match system.info.place.schedule() {
                Some(schedule) => PlaceId::of_schedule(timer.find_schedule(schedule)?),
                None => PlaceId::of_stage(system.info.place.stage()),
            };
            placed.push((place, system));
        }
        placed.sort_by_key(|(place, _)| *place);

        let (entries, systems) = (Vec::with_capacity(placed.len()), Vec::with_capacity(placed.len()));
        let mut prepared = Self { state, settings, timer, entries, systems, inputs: Vec::new() };
        for (index, (place, system)) in placed.into_iter().enumerate() {
            prepared.entries.push(Entry::new(place, system.run));
            prepared.systems.push(system.info);
            prepared.inputs.extend(system.input.map(|queue| (index, queue)));
        }
        Ok(prepared)
    }

    pub fn launch(self, host: Option<&Host>) -> Result<Loop<S>, Error> {
        let Self { state, mut settings, mut timer, entries, systems, inputs } = self;

        let owned = |owner: Owner| (owner.actors().clone(), Some(owner));
        let (actors, own) = match (host, settings.own_thread) {
            (Some(host), false) => (host.least_loaded()?, None),
            (Some(host), true) => owned(Actors::start_on_thread(host.pacing(), Some(host.tally()))?),
            (None, false) => owned(Actors::start(Pacing::default(), None)?),
            (None, true) => owned(Actors::start_on_thread(Pacing::default(), None)?),
        };
        timer.restart_clock(Duration::ZERO, Duration::from_nanos(actors.now_ns_from_outside()));

        let (id, name) = identify(settings.name.take(), host);
        let about = About {
            id,
            state_type: TypeId::of::<S>(),
            systems: systems.into(),
            inputs: inputs.into(),
            on_fault: settings.on_fault,
            grace: settings.grace,
            max_tasks: settings.max_tasks,
            on_demand: settings.on_demand,
            #[cfg(feature = "metrics")]
            metric_keys: settings.label_metrics.then(|| crate::link::metrics::Keys::labelled(&name)),
            #[cfg(feature = "replay")]
            shape: settings.saving.shape(&timer),
            registry: host.map(|host| host.registry().clone()),
            actors: actors.clone(),
            name,
        };
        let handle = Handle::new(|keep| Shared::new(about, &timer, keep));
        let shared = handle.shared();
        shared.set_profiling(settings.profile);

        let token = settings.token.take();
        #[cfg(feature = "replay")]
        let saving = std::mem::take(&mut settings.saving);
        let (outcome, joined) = oneshot::channel();
        let mut body = Body::new(shared.clone(), timer, entries, settings, outcome, state);
        // From here on a refusal drops the body, which takes the loop off its host and frees its inputs again.
        body.claim_inputs()?;
        host.map_or(Ok(()), |host| host.registry().admit(shared))?;
        #[cfg(feature = "replay")]
        saving.install(&mut body)?;
        body.start();
        actors.start_loop(body, token)?;
        shared.mark_started();
        Ok(Loop::new(handle, joined, own.map(|own| own.close())))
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

fn timer(settings: &Settings) -> Result<Timer, Error> {
    let mut schedules = settings.schedules.clone();
    if !schedules.iter().any(|(name, _)| &**name == FIXED)
        && let Some(position) = settings.fixed_position.or(schedules.is_empty().then_some(0))
    {
        schedules.insert(position, (FIXED.into(), settings.rate));
    }

    let mut timer = Timer::new(settings.rate);
    for (name, rate) in schedules {
        check_name("schedule", &name)?;
        timer.add_schedule(&name, rate)?;
    }
    timer.set_speed(Duration::ZERO, settings.speed)?;
    timer.set_catch_up(settings.catch_up);
    timer.set_paused(Duration::ZERO, settings.paused);
    if settings.on_demand {
        timer.run_on_demand();
    }
    Ok(timer)
}

fn check_names<'a>(kind: &'static str, names: impl IntoIterator<Item = &'a str>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    names.into_iter().try_for_each(|name| {
        check_name(kind, name)?;
        if seen.insert(name) { Ok(()) } else { Err(Error::RepeatedName { kind, name: name.into() }) }
    })
}
