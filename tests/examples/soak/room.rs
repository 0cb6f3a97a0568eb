//! One loop's life, from its spawn to its state coming back.

use std::future::pending;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use frameloop::{BoxError, Error, FaultPolicy, Handle, Host, Input, Loop, Rate, Stage, System, Tick, async_trait};
use tokio::sync::{broadcast, oneshot};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::dice::Dice;

/// What takes longer than this, even on a busy machine, is taken to hang.
pub const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Counts {
    pub loops: AtomicU64,
    pub states: AtomicU64,
    pub answers: AtomicU64,
    pub inputs: AtomicU64,
    pub faults: AtomicU64,
    pub dropped: AtomicU64,
}

#[derive(Clone, Default)]
struct World {
    handled: u64,
    steps: u64,
    /// Values or steps that came out of turn.
    disorder: u64,
    trouble: Option<Trouble>,
    /// Makes a state that leaks show.
    _ballast: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Trouble {
    Panic,
    Fail,
    Hang,
    Slow,
    /// Enough work for the loop to count as heavy.
    Busy,
    Task,
    Pause,
}

struct Troublemaker;

#[async_trait]
impl System<World> for Troublemaker {
    async fn run(&mut self, world: &mut World, tick: &mut Tick) -> Result<(), BoxError> {
        match world.trouble.take() {
            None => {}
            Some(Trouble::Panic) => resume_unwind(Box::new("as planned")),
            Some(Trouble::Fail) => return Err("as planned".into()),
            Some(Trouble::Hang) => pending().await,
            Some(Trouble::Slow) => sleep(Duration::from_millis(3)).await,
            Some(Trouble::Busy) => std::thread::sleep(Duration::from_micros(100)),
            Some(Trouble::Task) => drop(tick.spawn(pending())),
            Some(Trouble::Pause) => tick.pause(),
        }
        Ok(())
    }
}

/// Plays one loop for a moment, or else up to `lasts_until`.
pub async fn play(host: &Host, dice: &mut Dice, lasts_until: Option<Instant>, counts: &Counts) -> Result<(), BoxError> {
    let (input, token, (saved, save)) = (Input::new("moves", 8), CancellationToken::new(), oneshot::channel());
    let policies = [FaultPolicy::Continue, FaultPolicy::Pause, FaultPolicy::Stop];
    let mut builder = Loop::builder(World { _ballast: vec![1; 4_096], ..World::default() })
        .rate(random_rate(dice))
        .schedule("physics", random_rate(dice))
        .on_fault(dice.pick(&policies[..if lasts_until.is_some() { 2 } else { 3 }]))
        .grace_period(Duration::from_millis(50))
        .max_tasks(2)
        .cancel_on(token.clone())
        .on_input("physics", &input, |world, value: u64, _| {
            world.disorder += u64::from(value != world.handled);
            world.handled += 1;
        })
        .system("physics", "count", |world, tick| {
            world.steps += 1;
            world.disorder += u64::from(tick.number() != world.steps);
        })
        .async_system_with_timeout(Stage::Late, "trouble", Duration::from_millis(20), Troublemaker)
        .on_end(|world, _| {
            drop(saved.send(world.clone()));
            async { Ok(()) }
        });
    builder = if dice.one_in(5) { builder.on_demand() } else { builder };
    builder = if dice.one_in(5) { builder.idle_when_empty() } else { builder };
    let game = if dice.one_in(4) { builder.spawn() } else { builder.spawn_on(host) }?;
    counts.loops.fetch_add(1, Relaxed);

    let (handle, mut accepted) = (game.handle(), 0);
    let (mut _presence, mut listener) = (Some(handle.enter()), tokio::spawn(listen(handle.subscribe())));
    let end = lasts_until.unwrap_or_else(|| Instant::now() + Duration::from_millis(dice.between(0, 600)));
    while Instant::now() < end {
        match dice.index(16) {
            0..3 => sleep(Duration::from_millis(dice.between(1, 20))).await,
            3 | 4 => accepted += u64::from(input.try_send(accepted).is_ok()),
            5 => accepted += u64::from(matches!(timeout(Duration::ZERO, input.send(accepted)).await, Ok(Ok(())))),
            6 => _presence = (!dice.one_in(3)).then(|| handle.enter()),
            7 => std::mem::replace(&mut listener, tokio::spawn(listen(handle.subscribe()))).abort(),
            8 => {
                let abandoned =
                    async { tokio::join!(handle.sleep(Duration::from_secs(3_600)), command(&handle, dice)) };
                tokio::select! {
                    biased;
                    _ = abandoned => {}
                    () = tokio::task::yield_now() => drop(counts.dropped.fetch_add(1, Relaxed)),
                }
            }
            _ => {
                let mut other_dice = Dice(dice.roll());
                let both = async { tokio::join!(command(&handle, dice), command(&handle, &mut other_dice)) };
                let (first, second) = in_time("a command's answer", both).await?;
                first.and(second)?;
                counts.answers.fetch_add(2, Relaxed);
            }
        }
    }

    counts.faults.fetch_add(handle.status().faults(), Relaxed);
    drop(handle);
    let joined = match dice.index(3) {
        0 => Some(in_time("shutdown", game.shutdown()).await?),
        1 => {
            token.cancel();
            Some(in_time("the end by a token", game.join()).await?)
        }
        _ => {
            drop(game);
            None
        }
    };
    let hooked = in_time("the end hook", save).await?.map_err(|_| "the end hook did not run")?;
    let world = match joined {
        Some(outcome) => outcome.or_else(|error| error.into_state().ok_or("a state did not come back"))?,
        None => hooked,
    };
    let gaps = in_time("the end of a subscription", listener).await??;
    if world.disorder > 0 || world.handled > accepted || accepted - world.handled > 8 || gaps > 0 {
        let World { disorder, handled, .. } = world;
        return Err(format!("{handled} of {accepted} values handled, {disorder} out of turn, {gaps} ticks lost").into());
    }
    counts.inputs.fetch_add(world.handled, Relaxed);
    counts.states.fetch_add(1, Relaxed);
    Ok(())
}

async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> Result<T, String> {
    timeout(PATIENCE, future).await.map_err(|_| format!("{what} did not come within {PATIENCE:?}"))
}

/// Returns how many ticks did not follow the one before, with no word of a lag.
async fn listen(mut ticks: broadcast::Receiver<frameloop::FrameTick>) -> u64 {
    let (mut last, mut gaps) = (None, 0);
    loop {
        match ticks.recv().await {
            Ok(tick) => gaps += u64::from(last.replace(tick.frame()).is_some_and(|last| last + 1 != tick.frame())),
            Err(broadcast::error::RecvError::Lagged(_)) => last = None,
            Err(broadcast::error::RecvError::Closed) => return gaps,
        }
    }
}

fn random_rate(dice: &mut Dice) -> Rate {
    Rate::hz(dice.between(10, 240) as u32)
}

/// Sends a random command, and returns an error only if it is one that the command cannot have earned.
async fn command(handle: &Handle<World>, dice: &mut Dice) -> Result<(), Error> {
    use Trouble::{Busy, Fail, Hang, Panic, Pause, Slow, Task};
    let answer = match dice.index(16) {
        0 => handle.pause().await.map(drop),
        1..5 => handle.resume().await.map(drop),
        5 => handle.set_rate(random_rate(dice)).await.map(drop),
        6 => handle.set_speed(dice.pick(&[0.0, 0.3, 1.0, 1.0, 4.0, f64::NAN])).await.map(drop),
        7 => handle.set_schedule_rate("physics", random_rate(dice)).await.map(drop),
        8 => handle.set_system_enabled("input:moves", !dice.one_in(4)).await.map(drop),
        9 => handle.advance(Duration::from_millis(dice.between(0, 100))).await.map(drop),
        10 => handle.advance_frames(dice.between(0, 5)).await.map(drop),
        11 => handle.advance_steps("physics", dice.between(0, 5)).await.map(drop),
        12 => {
            let trouble = dice.pick(&[Panic, Fail, Hang, Slow, Slow, Busy, Task, Pause]);
            handle.update(move |world| world.trouble = Some(trouble)).await
        }
        13 => {
            handle.interrupt();
            handle.request_frame();
            handle.set_profiling(dice.one_in(8));
            handle.with(|world| world.steps).await.map(drop)
        }
        _ => handle.with(|world| world.handled).await.map(drop),
    };
    match answer {
        Err(Error::NotPaused { .. } | Error::AdvanceCut { .. } | Error::Fault(_) | Error::Time(_)) => Ok(()),
        answer => answer,
    }
}
