//! One system or handler.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use frameloop::{BoxError, Control, Error, System, Tick, WeakHandle, async_trait};

use super::{Game, panic_quietly, wait, watch};
use crate::journal::{Event, Outside, Reading, Travel};
use crate::plan::{Request, Trick};
use crate::world::World;

pub(super) struct Actor {
    pub game: Arc<Game>,
    pub index: usize,
}

impl Actor {
    fn trick(&self, tick: &Tick) -> Trick {
        self.game.plan.systems[self.index].trick(tick.number())
    }

    /// Whether a rewind runs this frame again. The systems then touch nothing but the state and the tick.
    fn is_rerun(&self, tick: &Tick) -> bool {
        tick.is_replay() && self.game.handle.get().is_some()
    }

    fn write(&self, tick: &Tick, event: Event) {
        if !self.is_rerun(tick) {
            self.game.journal.write(event);
        }
    }

    pub fn act(&self, world: &mut World, tick: &mut Tick) -> Result<(), BoxError> {
        if self.index == 0 {
            self.begin_frame(world, tick);
        }
        let (trick, reading) = (self.trick(tick), Reading::of(tick));
        let worked = self.perform(trick, tick);
        world.absorb_run(self.index, reading);
        if trick == Trick::Ask {
            world.absorb(worked.into());
        }
        let alpha = tick.alpha(&self.game.first_schedule).unwrap_or(f64::NAN);
        self.write(tick, Event::Ran { system: self.index, reading, alpha, trick, worked });
        match trick {
            Trick::Panic => panic_quietly(),
            Trick::Fail => Err("as planned".into()),
            _ => Ok(()),
        }
    }

    fn begin_frame(&self, world: &mut World, tick: &Tick) {
        let (game, before) = (&self.game, tick.frame() - 1);
        if game.plan.is_subject && !tick.is_replay() {
            let mut trail = game.trail.lock().unwrap();
            let kept = trail.partition_point(|(frame, _)| *frame < before);
            trail.truncate(kept);
            trail.push((before, world.digest()));
        }
        if tick.frame() == game.desyncs_in.load(Relaxed) {
            world.absorb(1);
            game.journal.note(Outside::Travel(Travel::Desynced));
        }
    }

    /// Says whether it worked.
    fn perform(&self, trick: Trick, tick: &mut Tick) -> bool {
        let request = Request::of(self.index, tick.frame(), tick.number());
        match trick {
            Trick::Pause => tick.pause(),
            Trick::Stop => tick.stop(),
            Trick::SetSpeed(speed) => return tick.set_speed(speed as f64 / 1e3).is_ok(),
            Trick::RequestFrame => tick.request_frame(),
            Trick::WakeIn(ms) => tick.wake_at(tick.elapsed() + Duration::from_millis(ms)),
            Trick::Interrupt => {
                let handle = self.game.handle.get().filter(|_| !tick.is_replay()).and_then(WeakHandle::upgrade);
                return handle.inspect(|handle| handle.interrupt()).is_some();
            }
            Trick::Spawn(ms) => {
                let journal = self.game.journal.clone();
                let task = async move {
                    watch(wait(ms), |dropped| journal.note(Outside::TaskEnded { dropped })).await;
                    Ok(())
                };
                return tick.spawn(task).is_ok();
            }
            Trick::Emit => {
                let output = self.game.ports.output();
                output.send(tick, request.0);
                if !tick.is_replay() {
                    self.game.journal.note(Outside::Released(output.last_number()));
                }
            }
            Trick::Ask => return self.game.ports.job().start(tick, request.0).is_ok(),
            _ => {}
        }
        true
    }

    pub fn handle(&self, world: &mut World, value: u64, tick: &Tick) {
        let reading = Reading::of(tick);
        world.absorb_run(self.index, reading);
        world.absorb(value);
        self.write(tick, Event::Handled { system: self.index, reading, value });
        if self.game.plan.is_poison(value) {
            panic_quietly();
        }
    }

    pub fn control(&self, world: &mut World, player: u64, control: Control<u64>, tick: &Tick) {
        let reading = Reading::of(tick);
        world.absorb_run(self.index, reading);
        world.absorb_control(player, control);
        self.write(tick, Event::Controlled { system: self.index, reading, player, control });
        if matches!(control, Control::Fresh(value) if self.game.plan.is_poison(value)) {
            panic_quietly();
        }
    }
}

#[async_trait]
impl System<World> for Actor {
    async fn run(&mut self, world: &mut World, tick: &mut Tick) -> Result<(), BoxError> {
        self.act(world, tick)?;
        match self.trick(tick) {
            // A rewind takes no time, and the one kind of wait that timed out is a fault again.
            Trick::Wait(None) if self.is_rerun(tick) => return Err("timed out".into()),
            Trick::Wait(_) if self.is_rerun(tick) => {}
            Trick::Wait(ms) => {
                self.game.is_waiting.store(true, Relaxed);
                let woke = |dropped| {
                    self.game.is_waiting.store(false, Relaxed);
                    self.game.journal.write(Event::Woke { dropped });
                };
                watch(wait(ms), woke).await;
            }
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
