//! Turns a plan into a real loop, whose systems write down all that they are told.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use frameloop::{
    BoxError, Builder, CatchUp, Error, Input, Loop, Place, Root, Stage, System, Tick, WeakHandle, async_trait,
};
use serde::{Deserialize, Serialize};

use crate::dice::mix;
use crate::journal::{Event, Journal, Outside, Reading};
use crate::plan::{Hook, Kind, LoopPlan, Spot, Trick, root_name, schedule_name};

/// A digest of everything that was ever done to it, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct World {
    own: u64,
    roots: Vec<World>,
}

impl World {
    pub fn new(roots: usize) -> Self {
        Self { own: 0, roots: vec![Self::default(); roots] }
    }

    pub fn part(&mut self, root: Option<usize>) -> &mut Self {
        match root {
            Some(root) => &mut self.roots[root],
            None => self,
        }
    }

    pub fn absorb(&mut self, value: u64) {
        self.own = mix(self.own, value);
    }

    pub fn absorb_run(&mut self, system: usize, reading: Reading) {
        let Reading { frame, number, delta_ns, elapsed_ns, real_ns } = reading;
        [system as u64, frame, number, delta_ns, elapsed_ns, real_ns].into_iter().for_each(|value| self.absorb(value));
    }

    pub fn digest(&self) -> u64 {
        self.roots.iter().fold(self.own, |digest, root| mix(digest, root.own))
    }
}

/// Panics without the panic hook's message.
pub fn panic_quietly() -> ! {
    resume_unwind(Box::new("as planned"))
}

/// One loop's plan, and what its systems reach from inside.
pub struct Game {
    pub plan: LoopPlan,
    pub journal: Journal,
    pub inputs: Vec<Input<u64>>,
    pub handle: OnceLock<WeakHandle<World>>,
}

/// A builder and a root have the same methods, and no trait in common.
macro_rules! add_system {
    ($to:expr, $game:expr, $index:expr) => {{
        let (actor, name) = (Actor { game: $game.clone(), index: $index }, format!("s{}", $index));
        let system = &$game.plan.systems[$index];
        let place = place(system.spot);
        match system.kind {
            Kind::Probe | Kind::Plain => $to.try_system(place, name, move |world, tick| actor.act(world, tick)),
            Kind::Async { timeout_ms: None } => $to.async_system(place, name, actor),
            Kind::Async { timeout_ms: Some(ms) } => {
                $to.async_system_with_timeout(place, name, Duration::from_millis(ms), actor)
            }
            Kind::Handler { input } => {
                $to.on_input(place, &$game.inputs[input], move |world, value, tick| actor.handle(world, value, tick))
            }
        }
    }};
}

impl Game {
    pub fn new(plan: &LoopPlan, journal: Journal) -> Arc<Self> {
        let inputs = plan.inputs.iter().enumerate();
        let inputs = inputs.map(|(index, input)| Input::serializable(format!("i{index}"), input.capacity)).collect();
        Arc::new(Self { plan: plan.clone(), journal, inputs, handle: OnceLock::new() })
    }

    pub fn builder(self: &Arc<Self>) -> Builder<World> {
        let plan = &self.plan;
        let mut builder = Loop::builder(World::new(plan.roots))
            .rate(plan.rate.rate())
            .speed(plan.speed as f64 / 1e3)
            .catch_up(plan.catch_up_ms.map_or(CatchUp::All, |ms| CatchUp::UpTo(Duration::from_millis(ms))))
            .on_fault(plan.policy)
            .grace_period(Duration::from_millis(plan.grace_ms))
            .max_tasks(plan.max_tasks)
            .capture_state()
            .checksum(3, World::digest);
        builder = if plan.paused { builder.paused() } else { builder };
        builder = if plan.on_demand { builder.on_demand() } else { builder };
        builder = if plan.idle_when_empty { builder.idle_when_empty() } else { builder };
        if let Some(ms) = plan.stop_at_ms {
            builder = builder.stop_at(Duration::from_millis(ms));
        }
        for (index, hz) in plan.schedules.iter().enumerate() {
            builder = builder.schedule(schedule_name(index), hz.rate());
        }

        let last = plan.systems.len() - 1;
        let systems_of = |root| (0..last).filter(move |index| plan.systems[*index].root == root);
        builder = systems_of(None).fold(builder, |builder, index| add_system!(builder, self, index));
        for root in 0..plan.roots {
            let empty = Root::<World>::new(root_name(root));
            let filled = systems_of(Some(root)).fold(empty, |root, index| add_system!(root, self, index));
            builder = builder.mount(filled, move |world| world.part(Some(root)));
        }

        let (journal, hook) = (self.journal.clone(), plan.hook);
        add_system!(builder, self, last).on_end(move |world, ending| {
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
}

fn place(spot: Spot) -> Place {
    match spot {
        Spot::Early => Stage::Early.into(),
        Spot::Schedule(index) => schedule_name(index).into(),
        Spot::Late => Stage::Late.into(),
        Spot::After => Stage::After.into(),
    }
}

struct Actor {
    game: Arc<Game>,
    index: usize,
}

impl Actor {
    fn trick(&self, tick: &Tick) -> Trick {
        self.game.plan.systems[self.index].trick(tick.number())
    }

    fn act(&self, world: &mut World, tick: &mut Tick) -> Result<(), BoxError> {
        let (trick, reading, mut worked) = (self.trick(tick), Reading::of(tick), true);
        match trick {
            Trick::Pause => tick.pause(),
            Trick::Stop => tick.stop(),
            Trick::SetSpeed(speed) => worked = tick.set_speed(speed as f64 / 1e3).is_ok(),
            Trick::RequestFrame => tick.request_frame(),
            Trick::WakeIn(ms) => tick.wake_at(tick.elapsed() + Duration::from_millis(ms)),
            Trick::Interrupt => {
                let handle = self.game.handle.get().and_then(WeakHandle::upgrade);
                worked = handle.inspect(|handle| handle.interrupt()).is_some();
            }
            Trick::Spawn(ms) => {
                let journal = self.game.journal.clone();
                let task = async move {
                    wait(ms, |dropped| journal.note(Outside::TaskEnded { dropped })).await;
                    Ok(())
                };
                worked = tick.spawn(task).is_ok();
            }
            _ => {}
        }
        world.absorb_run(self.index, reading);
        let alpha = tick.alpha("schedule0").unwrap_or(f64::NAN);
        self.game.journal.write(Event::Ran { system: self.index, reading, alpha, trick, worked });
        match trick {
            Trick::Panic => panic_quietly(),
            Trick::Fail => Err("as planned".into()),
            _ => Ok(()),
        }
    }

    fn handle(&self, world: &mut World, value: u64, tick: &Tick) {
        let reading = Reading::of(tick);
        world.absorb_run(self.index, reading);
        world.absorb(value);
        self.game.journal.write(Event::Handled { system: self.index, reading, value });
        if self.game.plan.is_poison(value) {
            panic_quietly();
        }
    }
}

#[async_trait]
impl System<World> for Actor {
    async fn run(&mut self, world: &mut World, tick: &mut Tick) -> Result<(), BoxError> {
        self.act(world, tick)?;
        match self.trick(tick) {
            Trick::Wait(ms) => wait(ms, |dropped| self.game.journal.write(Event::Woke { dropped })).await,
            Trick::AwaitOwnLoop => {
                // Any other outcome is a hang or a fault that the model does not expect.
                if let Some(handle) = self.game.handle.get().and_then(WeakHandle::upgrade) {
                    assert!(matches!(handle.pause().await, Err(Error::OwnLoop { .. })));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Waits this long, or for ever, and then says whether it was dropped first.
async fn wait(ms: Option<u64>, report: impl Fn(bool)) {
    struct Report<F: Fn(bool)>(F, bool);

    impl<F: Fn(bool)> Drop for Report<F> {
        fn drop(&mut self) {
            self.0(self.1);
        }
    }

    let mut report = Report(report, true);
    match ms {
        Some(ms) => tokio::time::sleep(Duration::from_millis(ms)).await,
        None => pending().await,
    }
    report.1 = false;
    drop(report);
}
