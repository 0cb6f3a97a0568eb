//! Turns a plan into a real loop, whose systems write down all that they are told.

mod actor;
mod ports;

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use frameloop::{Builder, CatchUp, Gate, Loop, Place, Root, Stage, WeakHandle};

use self::actor::Actor;
use self::ports::Ports;
use crate::journal::{Event, Journal};
use crate::plan::{
    CHECKSUM_EVERY, Covered, Fate, GoneInput, Hook, Kind, LoopPlan, Spot, convert, input_name, root_name,
};
use crate::world::World;

/// Panics without the panic hook's message.
pub fn panic_quietly() -> ! {
    resume_unwind(Box::new("as planned"))
}

/// One loop's plan, and what its systems reach from inside.
pub struct Game {
    pub plan: LoopPlan,
    pub journal: Journal,
    pub ports: Ports,
    pub gate: Gate,
    first_schedule: String,
    /// Set for a live loop, and not for a replay.
    pub handle: OnceLock<WeakHandle<World>>,
    /// Whether a system is waiting, which is the only way to be inside a frame when no task has anything to do.
    pub is_waiting: AtomicBool,
    /// The frame that differs from what it was if it is run again, or 0.
    pub desyncs_in: AtomicU64,
    /// The digest that the publisher saw last.
    pub published: AtomicU64,
    /// Each frame of the last branch, with the digest just before the next one began.
    pub trail: Mutex<Vec<(u64, u64)>>,
}

/// A builder and a root have the same methods, and no trait in common.
macro_rules! add_system {
    ($to:expr, $game:expr, $index:expr) => {{
        let (actor, name) = (Actor { game: $game.clone(), index: $index }, format!("s{}", $index));
        let (system, ports) = (&$game.plan.systems[$index], &$game.ports);
        let place = $game.place(system.spot);
        match system.kind {
            Kind::Probe | Kind::Plain => $to.try_system(place, name, move |world, tick| actor.act(world, tick)),
            Kind::Async { timeout_ms: None } => $to.async_system(place, name, actor),
            Kind::Async { timeout_ms: Some(ms) } => {
                $to.async_system_with_timeout(place, name, Duration::from_millis(ms), actor)
            }
            Kind::Handler { input } => {
                $to.on_input(place, &ports.inputs[input], move |world, value, tick| actor.handle(world, value, tick))
            }
            Kind::Answers => $to.on_answer(place, ports.job(), move |world, request, answer, tick| {
                actor.handle(world, ports::answered(request, answer), tick);
            }),
            Kind::Controls => $to.on_step_input(place, ports.controls(), move |world, player, control, tick| {
                actor.control(world, player, control, tick);
            }),
        }
    }};
}

impl Game {
    pub fn new(plan: &LoopPlan, journal: Journal) -> Arc<Self> {
        let (handle, is_waiting, desyncs_in, published, trail) = Default::default();
        let (ports, first_schedule, plan) = (Ports::new(plan, &journal), plan.schedule_name(0), plan.clone());
        let gate = Gate::new();
        gate.open();
        Arc::new(Self { plan, journal, ports, gate, first_schedule, handle, is_waiting, desyncs_in, published, trail })
    }

    pub fn builder(self: &Arc<Self>) -> Builder<World> {
        let (journal, hook) = (self.journal.clone(), self.plan.hook);
        self.with_systems(self.with_saving(self.settings())).on_end(move |world, ending| {
            let (reason, half_updated) = (ending.reason(), ending.may_be_half_updated());
            journal.write(Event::HookRan { reason, half_updated, digest: world.digest() });
            async move {
                match hook {
                    Hook::Succeeds => Ok(()),
                    Hook::Fails => Err("as planned".into()),
                    Hook::Hangs => pending().await,
                }
            }
        })
    }

    fn settings(&self) -> Builder<World> {
        let plan = &self.plan;
        let mut builder = Loop::builder(World::new(plan.roots))
            .rate(plan.rate.rate())
            .speed(plan.speed as f64 / 1e3)
            .catch_up(plan.catch_up_ms.map_or(CatchUp::All, |ms| CatchUp::UpTo(Duration::from_millis(ms))))
            .on_fault(plan.policy)
            .grace_period(Duration::from_millis(plan.grace_ms))
            .max_tasks(plan.max_tasks);
        builder = if plan.paused { builder.paused() } else { builder };
        builder = if plan.on_demand { builder.on_demand() } else { builder };
        builder = if plan.idle_when_empty { builder.idle_when_empty() } else { builder };
        builder = if plan.has_gate { builder.gate(&self.gate) } else { builder };
        if let Some(ms) = plan.stop_at_ms {
            builder = builder.stop_at(Duration::from_millis(ms));
        }
        for (index, hz) in plan.schedules.iter().enumerate() {
            builder = builder.schedule(plan.schedule_name(index), hz.rate());
        }
        builder
    }

    fn with_saving(self: &Arc<Self>, builder: Builder<World>) -> Builder<World> {
        let (plan, game) = (&self.plan, self.clone());
        let mut builder = builder
            .game_version(plan.version.to_string())
            .encoding(plan.encoding)
            .capture_state()
            .keyframe_every(Duration::from_millis(plan.keyframe_ms));
        builder = if plan.has_checksum { builder.checksum(CHECKSUM_EVERY, World::digest) } else { builder };
        if let Some(ms) = plan.past_ms {
            builder = builder.keep_past(Duration::from_millis(ms));
        }
        if plan.is_played_again() {
            builder = builder.publish("show", move |world, _| game.published.store(world.digest(), Relaxed));
        }
        let Some(earlier) = plan.version.checked_sub(1).map(|version| version.to_string()) else { return builder };
        let version = plan.version;
        builder = builder.upgrade_from(&earlier, move |mut world: World| {
            world.absorb(version);
            world
        });
        let Some(GoneInput { index, named_in, fate }) = plan.gone_input else { return builder };
        let gone = input_name(index, named_in);
        match fate {
            Fate::Converted => builder.upgrade_values(earlier, gone, plan.input_name(index), convert),
            Fate::Discarded => builder.discard_values(earlier, gone),
            Fate::Unsaid => builder,
        }
    }

    fn with_systems(self: &Arc<Self>, mut builder: Builder<World>) -> Builder<World> {
        let (plan, last) = (&self.plan, self.plan.systems.len() - 1);
        let systems_of = |root| (0..last).filter(move |index| plan.systems[*index].root == root);
        let conditions_of = |root| {
            plan.conditions.iter().filter(move |condition| condition.root == root).map(move |&condition| {
                let name = match condition.covers {
                    Covered::Root(root) => root_name(root),
                    Covered::System(index) if root.is_some() => plan.short_name(index),
                    Covered::System(index) => plan.system_name(index),
                };
                (name, move |world: &World| condition.holds(world))
            })
        };

        builder = systems_of(None).fold(builder, |builder, index| add_system!(builder, self, index));
        for root in 0..plan.roots {
            let empty = Root::<World>::new(root_name(root));
            let filled = systems_of(Some(root)).fold(empty, |root, index| add_system!(root, self, index));
            let guarded = conditions_of(Some(root)).fold(filled, |root, (name, holds)| root.run_if(name, holds));
            builder = builder.mount(guarded, move |world| world.part(Some(root)));
        }
        builder = conditions_of(None).fold(builder, |builder, (name, holds)| builder.run_if(name, holds));
        builder = self.ports.output.iter().fold(builder, Builder::output);
        add_system!(builder, self, last)
    }

    fn place(&self, spot: Spot) -> Place {
        match spot {
            Spot::Early => Stage::Early.into(),
            Spot::Schedule(index) => self.plan.schedule_name(index).into(),
            Spot::Late => Stage::Late.into(),
            Spot::After => Stage::After.into(),
        }
    }
}

/// Waits this long, or for ever.
async fn wait(ms: Option<u64>) {
    match ms {
        Some(ms) => tokio::time::sleep(Duration::from_millis(ms)).await,
        None => pending().await,
    }
}

/// Awaits the work, and then says whether it was dropped first.
async fn watch(work: impl Future<Output = ()>, report: impl Fn(bool)) {
    struct Report<F: Fn(bool)>(F, bool);

    impl<F: Fn(bool)> Drop for Report<F> {
        fn drop(&mut self) {
            self.0(self.1);
        }
    }

    let mut report = Report(report, true);
    work.await;
    report.1 = false;
    drop(report);
}
