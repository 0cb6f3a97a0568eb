//! A loop that saves itself to a store, and is restored from there, life after life.
//!
//! Its saves run on other threads, at a moment within the period that no seed decides. So the script goes in rounds: the
//! frame that is due, one command, and a look at the store once any save that those two call for must have landed.

mod model;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{Builder, Error, Handle, Loop, Rate, Stage};
use tokio::time::sleep;

use self::model::{End, Model, Order, Rules, Save};
use crate::coverage::{Coverage, Seen};
use crate::dice::{Dice, mix};
use crate::game::panic_quietly;
use crate::play::on_paused_runtime;

const LIVES: usize = 3;

/// One frame's period, and one round's.
const ROUND: Duration = Duration::from_millis(10);

/// How far into a round the store is looked at: more than any period of saving, and the millisecond that tokio rounds up.
const LOOK: Duration = Duration::from_millis(7);

#[derive(Default)]
struct Store {
    is_down: AtomicBool,
    /// Since the last look.
    landed: Mutex<Vec<Snapshot>>,
}

pub fn check(seed: u64, coverage: &mut Coverage) -> Result<(), String> {
    let (dice, mut story) = (&mut Dice(seed), Vec::new());
    let checked = on_paused_runtime(false, async {
        let mut from = None;
        for _ in 0..LIVES {
            from = live(from, dice, coverage, &mut story).await?;
        }
        Ok(())
    });
    checked.map_err(|broken| format!("with a store, {broken}\n  {}", story.join("\n  ")))
}

/// Runs one life, and returns the snapshot for the next, with what the model knows of it.
async fn live(
    from: Option<(Snapshot, Save)>,
    dice: &mut Dice,
    coverage: &mut Coverage,
    story: &mut Vec<String>,
) -> Result<Option<(Snapshot, Save)>, String> {
    let start = from.as_ref().map(|(_, save)| *save).unwrap_or_default();
    let (rules, store) = (Rules::random(dice, &start), Arc::<Store>::default());
    story.push(format!("{rules:?} from {start:?}"));
    let builder = from.iter().fold(builder(rules, &store), |builder, (snapshot, _)| builder.restore(snapshot.clone()));
    let game = match (builder.spawn().map_err(Error::from), rules.refusal(&start)) {
        (Ok(game), None) => game,
        (Err(Error::Replay(ReplayError::Finished { .. })), Some(seen)) => {
            coverage.count(seen);
            return Ok(None);
        }
        (other, _) => return Err(format!("only a match that is over is refused: got {:?}", other.err())),
    };
    coverage.count_if(start.end == Some(End::TimeUp), Seen::TimeUpWentOn);
    let (handle, mut model, mut next) = (game.handle(), Model::new(rules, start, coverage), from);
    // A snapshot holds a part of a period, and this puts the frames back in step with the rounds.
    handle.rewind_to(start.moment.frame).await.map_err(|error| error.to_string())?;

    let mut handed_over = None;
    for rounds_left in (0..dice.between(3, 16)).rev() {
        model.begin_round();
        let order = model.order(dice, rounds_left == 0);
        story.push(format!("{order:?}"));
        match order {
            Order::Store { is_down } => store.is_down.store(is_down, Relaxed),
            Order::HandOver => handed_over = handle.snapshot_and_stop().await.ok(),
            _ => give(order, &handle).await,
        }
        model.follow(order);
        sleep(LOOK).await;

        for snapshot in std::mem::take(&mut *store.landed.lock().unwrap()) {
            next = Some((snapshot.clone(), model.stored(&snapshot)?));
        }
        let shown = handle.with(|digest| *digest).await.ok();
        model.check_round(&handle.status(), shown)?;
        if shown.is_none() {
            break;
        }
        sleep(ROUND - LOOK).await;
    }
    match game.join().await {
        Ok(digest) => model.joined(Some(digest), false)?,
        Err(error) => model.joined(error.into_state(), true)?,
    }
    match handed_over {
        Some(snapshot) => model.handed_over(&snapshot).map(|save| Some((snapshot, save))),
        None => Ok(next),
    }
}

fn builder(rules: Rules, store: &Arc<Store>) -> Builder<u64> {
    let store = store.clone();
    let builder = Loop::builder(0)
        .rate(Rate::every(ROUND))
        .paused()
        .on_fault(rules.policy)
        .keep_past(Duration::from_secs(60))
        .keyframe_every(ROUND * rules.keyframe_every)
        .system(Stage::Early, "play", move |digest, tick| {
            *digest = mix(*digest, tick.frame());
            if rules.won_in == Some(tick.frame()) {
                tick.stop();
            } else if rules.faults_in(tick.frame()) {
                panic_quietly();
            }
        })
        .store_every(Duration::from_millis(rules.period_ms), move |snapshot| {
            let is_down = store.is_down.load(Relaxed);
            store.landed.lock().unwrap().extend((!is_down).then_some(snapshot));
            async move { if is_down { Err("as planned".into()) } else { Ok(()) } }
        });
    rules.last_frame.into_iter().fold(builder, |builder, frame| builder.stop_at(ROUND * frame as u32))
}

/// What comes of it is checked at the end of the round, and its answer by the other model.
async fn give(order: Order, handle: &Handle<u64>) {
    match order {
        Order::Pause => drop(handle.pause().await),
        Order::Resume => drop(handle.resume().await),
        Order::Advance => drop(handle.advance_frames(1).await),
        Order::Change => {
            let status = handle.status();
            let unused = &status.schedules()[0];
            drop(handle.set_schedule_enabled(unused.name(), !unused.is_enabled()).await);
        }
        Order::Rewind { to } => drop(handle.rewind_to(to).await),
        Order::Update { panics } => {
            let update = move |digest: &mut u64| {
                *digest = mix(*digest, 0);
                if panics {
                    panic_quietly();
                }
            };
            drop(handle.update(update).await);
        }
        Order::Stop => handle.stop(),
        Order::Wait | Order::Store { .. } | Order::HandOver => {}
    }
}
