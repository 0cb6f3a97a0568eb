//! An on-demand loop's time is the wall clock's, also while it is a snapshot.

use std::time::Duration;

use frameloop::replay::Snapshot;
use frameloop::{Builder, Control, Input, Loop, Stage, StepInput};
use frameloop_tests::{Outcome, counter, paused_runtime, secs};
use tokio::time::{Instant, sleep};

use crate::game::*;

const HOUR: Duration = Duration::from_secs(3_600);

/// Stops at the deadline that is its state, 8 hours in.
fn turn() -> Builder<Duration> {
    turn_after(Loop::builder(HOUR * 8))
}

fn turn_after(builder: Builder<Duration>) -> Builder<Duration> {
    builder.on_demand().system(Stage::Late, "time out", |deadline, tick| {
        if tick.elapsed() >= *deadline { tick.stop() } else { tick.wake_at(*deadline) }
    })
}

#[tokio::test(start_paused = true)]
async fn a_crash_seven_hours_into_a_turn_of_eight_leaves_one() -> Outcome {
    let (folder, start) = (tempfile::tempdir()?, Instant::now());
    let path = folder.path().join("match.snap");
    let live = turn().save_every(secs(5), &path).spawn()?;
    sleep(secs(10)).await;
    let first_save = std::fs::read(&path)?;
    sleep(HOUR * 7 - secs(10)).await;
    live.handle().abandon();

    let saved = Snapshot::load(&path)?;
    assert_eq!((saved.frame(), saved.elapsed(), bytes_of(&saved)), (1, HOUR * 7, first_save));
    let wait = saved.next_frame_at().ok_or("it wants no frame")?.duration_since(saved.taken_at().ok_or("no date")?)?;
    assert!((HOUR * 8 - secs(6)..HOUR * 8).contains(&wait), "{wait:?}");
    turn().restore_if_exists(&path).save_every(secs(5), &path).spawn()?.join().await?;
    assert_eq!((start.elapsed(), Snapshot::load(&path)?.next_frame_at()), (HOUR * 8, None));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn its_time_passes_at_its_speed_but_not_if_it_was_paused_or_idle_or_does_not_run_on_demand() -> Outcome {
    for (case, hours) in [("fast", 4), ("paused", 1), ("idle", 1)] {
        let game = || turn().speed(if case == "fast" { 2.0 } else { 1.0 }).idle_when_empty();
        let (stored, mut store) = tokio::sync::mpsc::unbounded_channel();
        let store_it = move |snapshot| std::future::ready(stored.send(snapshot).map_err(Into::into));
        let handle = game().store_every(secs(5), store_it).spawn()?.handle();
        let mut presence = Some(handle.enter());
        sleep(HOUR).await;
        match case {
            "paused" => drop(handle.pause().await?),
            "idle" => drop(presence.take()),
            _ => {}
        }
        sleep(HOUR).await;
        let saved = std::iter::from_fn(|| store.try_recv().ok()).last().ok_or("nothing was saved")?;
        assert_eq!((saved.elapsed(), saved.next_frame_at().is_some()), (HOUR * hours, case == "fast"), "{case}");

        let restored = game().restore(saved).spawn()?.handle();
        assert_eq!(restored.snapshot().await?.elapsed(), HOUR * hours, "{case}");
    }
    let paced = counter(60).spawn()?.handle();
    sleep(secs(1)).await;
    let saved = paced.snapshot_and_stop().await?;
    sleep(HOUR).await;
    assert_eq!((saved.elapsed(), counter(60).restore(saved).spawn()?.shutdown().await?), (secs(1), 60));
    Ok(())
}

#[test]
fn a_clock_that_has_gone_back_counts_as_no_time() -> Outcome {
    let saved = paused_runtime().block_on(async {
        let handle = turn().spawn()?.handle();
        sleep(HOUR * 7).await;
        handle.snapshot().await
    })?;
    paused_runtime().block_on(async {
        let start = Instant::now();
        assert_eq!(saved.elapsed(), HOUR * 7);
        turn().restore(saved).spawn()?.join().await?;
        assert_eq!(start.elapsed(), HOUR);
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn a_game_can_give_back_the_time_that_an_outage_took_past_its_deadline() -> Outcome {
    let start = Instant::now();
    let game = || {
        turn_after(Loop::builder(HOUR * 8).system(Stage::Early, "forgive", |deadline, tick| {
            if tick.overslept() > secs(60) {
                *deadline += tick.overslept() + HOUR;
            }
        }))
    };
    let handle = game().spawn()?.handle();
    sleep(HOUR * 7).await;
    let saved = handle.snapshot_and_stop().await?;
    sleep(HOUR * 3).await;
    assert_eq!(game().restore(saved).spawn()?.join().await?, HOUR * 11);
    assert_eq!(start.elapsed(), HOUR * 11);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_new_version_runs_a_frame_so_that_its_systems_can_set_their_wake_times() -> Outcome {
    let old = Loop::builder(HOUR).on_demand().spawn()?.handle();
    sleep(secs(60)).await;
    let new = turn().game_version("2").upgrade_from("", |deadline: Duration| deadline);
    let handle = new.restore(old.snapshot_and_stop().await?).spawn()?.handle();
    sleep(HOUR).await;
    assert_eq!((handle.status().frame(), handle.status().elapsed()), (3, HOUR));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_with_a_value_that_waits_wants_a_frame_at_once() -> Outcome {
    let input = Input::serializable("moves", 4);
    let handle = turn().on_input(Stage::Early, &input, |_, _: u8, _| {}).spawn()?.handle();
    sleep(secs(60)).await;
    let mut hand_over = std::pin::pin!(handle.snapshot_and_stop());
    assert!(frameloop_tests::is_pending(hand_over.as_mut()));
    sleep(ms(1)).await;
    input.try_send(1)?;
    let saved = hand_over.await?;
    assert!(saved.next_frame_at().is_some() && saved.next_frame_at() == saved.taken_at());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_seat_that_was_held_lingers_from_the_restore_however_old_the_save_is() -> Outcome {
    let game = |controls: &StepInput<u8>| {
        Loop::builder(false).on_demand().on_step_input("fixed", controls, |has_left, _, control, _| {
            *has_left |= control == Control::Left;
        })
    };
    let controls = StepInput::serializable("controls", 2);
    let (handle, _seat) = (game(&controls).spawn()?.handle(), controls.join(7)?);
    sleep(secs(1)).await;
    let saved = handle.snapshot().await?;
    sleep(secs(60)).await;
    let restored = game(&StepInput::serializable("controls", 2)).restore(saved).spawn()?.handle();
    for (wait, has_left) in [(9, false), (2, true)] {
        sleep(secs(wait)).await;
        assert_eq!(restored.with(|has_left| *has_left).await?, has_left);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_look_into_the_past_gives_no_time_back() -> Outcome {
    let (start, live) = (Instant::now(), turn().keep_past(HOUR * 9).spawn()?);
    sleep(HOUR * 7).await;
    live.handle().pause().await?;
    for frame in [0, 1] {
        live.handle().rewind_to(frame).await?;
    }
    live.handle().resume().await?;
    live.join().await?;
    assert_eq!(start.elapsed(), HOUR * 8);
    Ok(())
}
