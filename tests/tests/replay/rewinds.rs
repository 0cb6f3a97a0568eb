//! Keeping the past of a live loop, and going back in it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use frameloop::replay::ReplayError;
use frameloop::{BoxError, Builder, Error, Handle, Input, Loop, Rate, Stage, Status};
use frameloop_tests::{Outcome, apply, both_ways, counter, refusal, secs, start_paused};
use tokio::time::sleep;

use crate::dice::Dice;
use crate::game::*;

/// All that a rewind must bring back.
pub type Seen = (World, std::time::Duration, Rate, u64, Vec<(Rate, u64, bool)>);

pub async fn seen(handle: &Handle<World>) -> Result<Seen, Error> {
    let (world, status) = (handle.with(World::clone).await?, handle.status());
    let schedules = status.schedules().iter().map(|it| (it.rate(), it.steps(), it.is_enabled())).collect();
    Ok((world, status.elapsed(), status.rate(), status.speed().to_bits(), schedules))
}

/// Changes a paused match in some way, or not at all.
async fn meddle(handle: &Handle<World>, dice: &mut Dice) -> Result<Status, Error> {
    let value = dice.between(1, 200);
    match dice.between(0, 19) {
        0 => handle.set_rate(Rate::hz(value as u32)).await,
        1 => handle.set_schedule_rate("ai", Rate::hz(value as u32)).await,
        2 => handle.set_speed(value as f64 / 50.0).await,
        3 => handle.set_root_enabled("sky", value < 100).await,
        4 => handle.set_schedule_enabled("ai", value < 150).await,
        5 => handle.update(move |world| world.stir(value)).await.map(|()| handle.status()),
        _ => Ok(handle.status()),
    }
}

/// Plays a paused match on for some frames, and notes each as it was just before the next.
pub async fn play(
    (handle, moves): (&Handle<World>, &Input<u64>),
    frames: u64,
    dice: &mut Dice,
    timeline: &mut BTreeMap<u64, Seen>,
) -> Outcome {
    timeline.split_off(&(handle.status().frame() + 1));
    for _ in 0..frames {
        if dice.between(0, 4) == 0 {
            moves.try_send(dice.between(1, 9))?;
        }
        let frame = handle.advance(ms(dice.between(0, 60))).await?.frame();
        meddle(handle, dice).await?;
        timeline.insert(frame, seen(handle).await?);
    }
    Ok(())
}

#[apply(start_paused)]
async fn any_frame_of_any_branch_comes_back_as_it_was_seen() -> Outcome {
    for seed in 0..8 {
        let (moves, mut dice) = (moves(), Dice(seed));
        let live = game(&moves).paused().keep_past(secs(60)).keyframe_every(ms(300)).spawn()?;
        let handle = live.handle();
        let mut timeline = BTreeMap::from([(0, seen(&handle).await?)]);
        let mut branch = 0;
        for _ in 0..6 {
            play((&handle, &moves), 60, &mut dice, &mut timeline).await?;
            let (last, mut frame) = (handle.status().frame(), 0);
            for _ in 0..20 {
                frame = dice.between(0, last);
                let status = handle.rewind_to(frame).await?;
                assert_eq!((status.frame(), status.past(), status.branch()), (frame, Some(0..=last), branch));
                assert_eq!(seen(&handle).await?, timeline[&frame], "seed {seed}, frame {frame}");
            }
            branch += u64::from(frame < last);
        }
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_resume_drops_the_future_and_runs_its_first_frame_one_period_later() -> Outcome {
    let live = counter(10).keep_past(secs(10)).spawn()?;
    let handle = live.handle();
    sleep(ms(2_070)).await;
    assert!(matches!(handle.rewind_to(5).await, Err(Error::NotPaused { .. })));
    handle.pause().await?;
    handle.rewind_to(5).await?;
    assert_eq!(handle.pause().await?.past(), Some(0..=20));

    let status = handle.resume().await?;
    assert_eq!((status.branch(), status.past()), (1, Some(0..=5)));
    sleep(ms(95)).await;
    assert_eq!(handle.with(|steps| *steps).await?, 5);
    sleep(ms(10)).await;
    assert_eq!(handle.with(|steps| *steps).await?, 6);
    handle.pause().await?;
    assert!(refusal(handle.rewind_to(7).await).contains("the frames 0 to 6"));
    Ok(())
}

#[apply(start_paused)]
async fn real_time_never_goes_back_and_frames_that_run_again_are_a_replay() -> Outcome {
    let (ticks, mut told) = tokio::sync::mpsc::unbounded_channel();
    let builder = counter(10).keep_past(secs(10));
    let note = move |_: &mut u64, tick: &mut frameloop::Tick| {
        ticks.send((tick.frame(), tick.is_replay(), tick.branch(), tick.real_elapsed())).unwrap();
    };
    let live = builder.system(Stage::After, "note", note).spawn()?;
    let handle = live.handle();
    sleep(ms(300)).await;
    handle.pause().await?;
    handle.rewind_to(1).await?;
    handle.resume().await?;
    sleep(ms(100)).await;
    live.shutdown().await?;
    let told = Vec::from_iter(std::iter::from_fn(|| told.try_recv().ok()));
    assert_eq!(
        told[3..],
        [
            (1, true, 0, ms(100)),
            (2, true, 0, ms(200)),
            (3, true, 0, ms(300)),
            (1, true, 0, ms(100)),
            (2, false, 1, ms(400))
        ]
    );
    Ok(())
}

#[apply(start_paused)]
async fn a_change_starts_a_branch_and_a_refused_one_or_a_look_does_not() -> Outcome {
    let live = counter(10).paused().keep_past(secs(10)).spawn()?;
    let handle = live.handle();
    handle.advance_frames(20).await?;
    handle.rewind_to(10).await?;
    assert!(handle.set_speed(-1.0).await.is_err() && handle.set_system_enabled("none", false).await.is_err());
    assert_eq!(handle.snapshot().await?.frame(), 10);
    assert_eq!((handle.with(|steps| *steps).await?, handle.status().past()), (10, Some(0..=20)));

    handle.update(|steps| *steps += 100).await?;
    assert_eq!((handle.status().branch(), handle.status().past()), (1, Some(0..=10)));
    handle.rewind_to(9).await?;
    handle.rewind_to(10).await?;
    assert_eq!(handle.with(|steps| *steps).await?, 110);
    assert_eq!(handle.advance_frames(1).await?.branch(), 1, "the last frame has no future to drop");
    Ok(())
}

#[apply(start_paused)]
async fn a_command_that_changes_nothing_starts_no_branch() -> Outcome {
    let root = frameloop::Root::new("root").system(Stage::Late, "rest", |_: &mut u64, _| {});
    let live =
        counter(10).schedule("ai", Rate::hz(2)).mount(root, |steps| steps).paused().keep_past(secs(10)).spawn()?;
    let handle = live.handle();
    handle.advance_frames(20).await?;
    handle.rewind_to(10).await?;
    handle.set_speed(1.0).await?;
    handle.set_rate(Rate::hz(10)).await?;
    handle.set_catch_up(frameloop::CatchUp::default()).await?;
    handle.set_schedule_rate("ai", Rate::hz(2)).await?;
    handle.set_schedule_enabled("ai", true).await?;
    handle.set_system_enabled("root/rest", true).await?;
    let status = handle.set_root_enabled("root", true).await?;
    assert_eq!((status.branch(), status.past()), (0, Some(0..=20)));

    let status = handle.set_speed(2.0).await?;
    assert_eq!((status.branch(), status.past()), (1, Some(0..=10)));
    Ok(())
}

#[apply(start_paused)]
async fn the_past_holds_its_span_and_at_most_20_s_more() -> Outcome {
    for period in [None, Some(secs(3_600))] {
        let builder = counter(10).paused().keep_past(secs(30));
        let live = period.into_iter().fold(builder, Builder::keyframe_every).spawn()?;
        live.handle().advance_frames(300).await?;
        for _ in 0..100 {
            let past = live.handle().advance_frames(13).await?.past().ok_or("no past")?;
            assert!((300..=500).contains(&(past.end() - past.start())), "{past:?}");
        }
    }
    Ok(())
}

#[apply(start_paused)]
async fn the_bound_in_bytes_shortens_the_past_and_a_state_beyond_it_has_none() -> Outcome {
    let builder = Loop::builder("x".repeat(10_000)).paused().keep_past(secs(600)).max_past_bytes(50_000);
    let live = builder.spawn()?;
    let handle = live.handle();
    let past = handle.advance_frames(6_000).await?.past().ok_or("no past")?;
    assert!(*past.start() > 4_000 && *past.start() < 5_700, "{past:?}");
    assert!(handle.past_recording().await?.len() < 51_000);
    handle.rewind_to(*past.start()).await?;

    handle.update(|text| *text = text.repeat(6)).await?;
    assert_eq!(handle.advance_frames(600).await?.past(), None);
    assert!(refusal(handle.rewind_to(1).await).contains("max_past_bytes"));
    handle.update(String::clear).await?;
    assert!(handle.advance_frames(600).await?.past().is_some());
    Ok(())
}

#[apply(start_paused)]
async fn a_loop_without_a_past_says_what_it_lacks() -> Outcome {
    let live = counter(10).paused().spawn()?;
    assert_eq!(live.handle().advance_frames(5).await?.past(), None);
    assert!(refusal(live.handle().rewind_to(1).await).contains("keep_past"));
    assert!(refusal(live.handle().past_recording().await).contains("keep_past"));
    Ok(())
}

/// Goes wrong in frames that are run again, while the flag is set.
fn flaky(is_flaky: &Arc<AtomicBool>, go_wrong: fn(&mut u64)) -> Builder<u64> {
    let is_flaky = is_flaky.clone();
    let builder = counter(10).paused().keep_past(secs(10)).checksum(1, |steps| *steps);
    builder.system(Stage::Fixed, "flaky", move |steps, tick| {
        if tick.is_replay() && tick.number() == 3 && is_flaky.load(Ordering::Relaxed) {
            go_wrong(steps);
        }
    })
}

#[apply(start_paused)]
async fn a_rewind_that_fails_leaves_the_loop_as_it_was() -> Outcome {
    let faults: [fn(&mut u64); 2] = [|steps| *steps += 1, |_| panic!("flake")];
    for (go_wrong, cause) in faults.into_iter().zip(["frames 2 and 3", "flake"]) {
        let is_flaky = Arc::new(AtomicBool::new(true));
        let live = flaky(&is_flaky, go_wrong).spawn()?;
        let handle = live.handle();
        handle.advance_frames(10).await?;
        handle.set_speed(3.0).await?;
        for frame in [10, 2] {
            let error = refusal(handle.rewind_to(5).await);
            assert!(error.contains(cause), "{error}");
            let status = handle.pause().await?;
            assert_eq!((status.frame(), status.past(), status.branch()), (frame, Some(0..=10), 0));
            assert_eq!(status.speed(), if frame == 10 { 3.0 } else { 1.0 });
            assert_eq!(handle.with(|steps| *steps).await?, frame);
            is_flaky.store(false, Ordering::Relaxed);
            handle.rewind_to(2).await?;
            is_flaky.store(true, Ordering::Relaxed);
        }
        handle.rewind_to(10).await?;
        assert_eq!(handle.advance_frames(1).await?.branch(), 0);
        assert_eq!(live.shutdown().await?, 11);
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_value_that_could_not_be_kept_blocks_the_frames_between_its_two_keyframes() -> Outcome {
    let large = Input::<String>::serializable("large", 4);
    let builder = counter(10).max_saved_bytes(50).paused().keep_past(secs(60)).keyframe_every(secs(1));
    let live = builder.on_input(Stage::Fixed, &large, |steps, value, _| *steps += value.len() as u64).spawn()?;
    live.handle().advance_frames(3).await?;
    large.send("x".repeat(100)).await?;
    live.handle().advance_frames(20).await?;
    for frame in [3, 4] {
        assert!(matches!(replay_error(live.handle().rewind_to(frame).await), ReplayError::Gap { after_frame: 3, .. }));
    }
    for (frame, steps) in [(10, 110), (12, 112)] {
        live.handle().rewind_to(frame).await?;
        assert_eq!(live.handle().with(|steps| *steps).await?, steps);
    }
    Ok(())
}

#[apply(start_paused)]
async fn an_interrupt_or_a_shutdown_cuts_a_rewind_that_waits_and_the_state_is_whole() -> Outcome {
    let hangs = |_: &mut u64, tick: &mut frameloop::Tick| frameloop_tests::takes(ms(u64::from(tick.is_replay()) * 500));
    let builder = counter(10).paused().keep_past(secs(10));
    let live = builder.async_system(Stage::Late, "hang", frameloop_tests::awaiting(hangs)).spawn()?;
    let handle = live.handle();
    handle.advance_frames(30).await?;
    let interrupt = async {
        sleep(secs(1)).await;
        handle.interrupt();
    };
    assert!(matches!(tokio::join!(handle.rewind_to(20), interrupt).0, Err(Error::AdvanceCut { .. })));
    let shut_down = async {
        sleep(secs(1)).await;
        live.shutdown().await
    };
    let (rewound, steps) = tokio::join!(handle.rewind_to(20), shut_down);
    assert!(rewound.is_err() && steps? == 30);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_restored_and_upgraded_loop_has_a_past_from_there() -> Result<(), BoxError> {
    let old = counter(10).game_version("v1").paused().keep_past(secs(10)).spawn()?;
    old.handle().advance_frames(50).await?;
    old.handle().rewind_to(40).await?;
    let builder = counter(10).game_version("v2").upgrade_from("v1", |steps: u64| steps * 10).keep_past(secs(10));
    let new = builder.restore(old.handle().snapshot().await?).spawn()?;
    let status = new.handle().advance_frames(5).await?;
    assert_eq!((status.past(), status.branch()), (Some(40..=45), 2));
    new.handle().rewind_to(41).await?;
    assert_eq!((new.handle().with(|steps| *steps).await?, new.shutdown().await?), (401, 405));
    Ok(())
}

#[apply(start_paused)]
async fn a_past_frame_shows_its_values_and_the_commands_that_followed() -> Outcome {
    let moves = moves();
    let live = game(&moves).paused().keep_past(secs(10)).keyframe_every(ms(1)).spawn()?;
    let handle = live.handle();
    handle.advance_frames(2).await?;
    moves.send(42).await?;
    handle.advance_frames(1).await?;
    handle.set_speed(2.0).await?;
    handle.advance_frames(2).await?;

    let frame = handle.past_frame(3).await?;
    let values = Vec::from_iter(frame.values().iter().map(|value| (value.port(), value.number(), value.text())));
    assert_eq!((frame.elapsed(), values), (ms(50), vec![("moves", 5, Some("42"))]));
    assert_eq!(frame.commands(), ["set_speed(2)"]);
    let next = handle.past_frame(4).await?;
    assert!(next.values().is_empty() && next.commands().is_empty() && handle.past_frame(6).await.is_err());
    Ok(())
}

#[apply(start_paused)]
async fn a_loop_that_saves_itself_saves_no_frame_that_a_rewind_shows() -> Outcome {
    let (store, mut stored) = tokio::sync::mpsc::unbounded_channel();
    let builder = counter(10).paused().keep_past(secs(10)).keyframe_every(secs(1));
    let builder = builder
        .store_every(secs(1), move |snapshot| std::future::ready(store.send(snapshot.frame()).map_err(BoxError::from)));
    let live = builder.spawn()?;
    live.handle().advance_frames(20).await?;
    for frame in [5, 20, 10] {
        live.handle().rewind_to(frame).await?;
        sleep(secs(3)).await;
    }
    let mut saved = Vec::from_iter(std::iter::from_fn(|| stored.try_recv().ok()));
    saved.dedup();
    assert_eq!(saved, [20]);
    Ok(())
}

#[apply(start_paused)]
async fn long_frames_keep_the_past_within_20_s_of_its_span() -> Outcome {
    let live = counter(10).paused().keep_past(secs(19)).keyframe_every(secs(10)).spawn()?;
    let mut lengths = Vec::new();
    for _ in 0..8 {
        let past = live.handle().advance(secs(9)).await?.past().ok_or("no past")?;
        lengths.push(9 * (past.end() - past.start()));
    }
    assert_eq!(lengths, [9, 18, 27, 36, 27, 36, 27, 36]);
    Ok(())
}

#[apply(start_paused)]
async fn a_state_that_an_update_left_half_done_is_suspect_from_that_frame_of_that_branch_on() -> Outcome {
    let live = counter(10).paused().keep_past(secs(60)).spawn()?;
    let handle = live.handle();
    let is_suspect_at = async |frame| {
        handle.rewind_to(frame).await?;
        Ok::<_, Error>(handle.snapshot().await?.may_be_half_updated())
    };
    handle.advance_frames(3).await?;
    assert!(handle.update(|_| panic!("half way")).await.is_err());
    handle.advance_frames(3).await?;
    assert_eq!([is_suspect_at(6).await?, is_suspect_at(3).await?, is_suspect_at(2).await?], [true, true, false]);

    handle.advance_frames(3).await?;
    assert!(!is_suspect_at(4).await?);
    Ok(())
}

#[apply(start_paused)]
async fn a_speed_that_rounds_to_the_one_that_is_set_starts_no_branch() -> Outcome {
    let live = counter(10).speed(1.0 / 3.0).paused().keep_past(secs(60)).spawn()?;
    let handle = live.handle();
    handle.advance_frames(5).await?;
    handle.rewind_to(2).await?;
    let status = handle.set_speed(1.0 / 3.0).await?;
    assert_eq!((status.branch(), status.past()), (0, Some(0..=5)));
    let status = handle.set_speed(0.333_334).await?;
    assert_eq!((status.branch(), status.past()), (1, Some(0..=2)));
    Ok(())
}

#[apply(start_paused)]
async fn a_past_that_updates_have_overfilled_starts_anew_with_the_next_frame() -> Outcome {
    let live = Loop::builder("x".repeat(10_000)).paused().keep_past(secs(60)).max_past_bytes(50_000).spawn()?;
    for _ in 0..6 {
        live.handle().update(|_| ()).await?;
    }
    assert_eq!(live.handle().advance_frames(3).await?.past(), Some(1..=3));
    Ok(())
}
