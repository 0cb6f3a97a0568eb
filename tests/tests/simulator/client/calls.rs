//! A script's commands as real calls.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use frameloop::{Handle, SendError, Status};
use tokio::task::unconstrained;

use crate::game::{Game, panic_quietly};
use crate::journal::{Answer, Facts, Offer};
use crate::plan::root_name;
use crate::script::Command;
use crate::world::World;

pub type Call<T> = Pin<Box<dyn Future<Output = T> + Send>>;

pub fn poll_once<T>(call: &mut Call<T>) -> Option<T> {
    match std::pin::pin!(unconstrained(call)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

pub(super) fn offer(result: Result<(), SendError<u64>>, value: u64) -> Offer {
    let Err(error) = result else { return Offer::Accepted };
    let outcome = if error.is_full() { Offer::Full } else { Offer::Ended };
    assert_eq!(error.into_inner(), value, "a refused value comes back");
    outcome
}

pub(super) fn call(game: &Arc<Game>, handle: &Handle<World>, command: Command) -> Call<Answer> {
    let (game, handle) = (game.clone(), handle.clone());
    Box::pin(async move {
        let status = |status: Status| Answer::Status(Facts::of(&status, &game.plan));
        let answer = match command {
            Command::Pause => handle.pause().await.map(status),
            Command::Resume => handle.resume().await.map(status),
            Command::SetRate(hz) => handle.set_rate(hz.rate()).await.map(status),
            Command::SetSpeed(speed) => handle.set_speed(speed as f64 / 1e3).await.map(status),
            Command::SetScheduleRate(i, hz) => {
                handle.set_schedule_rate(game.plan.schedule_name(i), hz.rate()).await.map(status)
            }
            Command::SwitchSchedule(i, on) => {
                handle.set_schedule_enabled(game.plan.schedule_name(i), on).await.map(status)
            }
            Command::SwitchSystem(i, on) => handle.set_system_enabled(game.plan.system_name(i), on).await.map(status),
            Command::SwitchRoot(i, on) => handle.set_root_enabled(root_name(i), on).await.map(status),
            Command::AdvanceNs(ns) => handle.advance(Duration::from_nanos(ns)).await.map(status),
            Command::AdvanceFrames(count) => handle.advance_frames(count).await.map(status),
            Command::AdvanceSteps(i, count) => {
                handle.advance_steps(game.plan.schedule_name(i), count).await.map(status)
            }
            Command::Read => handle.with(World::digest).await.map(Answer::Digest),
            Command::Update(value) => {
                let update = move |world: &mut World| {
                    world.absorb(value);
                    world.digest()
                };
                handle.update(update).await.map(Answer::Digest)
            }
            Command::PanickingUpdate => {
                let update = |world: &mut World| {
                    world.absorb(0);
                    panic_quietly()
                };
                handle.update(update).await
            }
            Command::SleepMs(ms) => handle.sleep(Duration::from_millis(ms)).await.map(|()| Answer::Slept),
        };
        answer.unwrap_or_else(Answer::from)
    })
}
