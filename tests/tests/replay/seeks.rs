//! Going to any frame of a recording.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::replay::{Recording, Replay};
use frameloop::{BoxError, Builder, EndReason, Error, Loop, Rate, Stage};
use frameloop_tests::{Outcome, apply, counter, refusal, secs, start_paused};

use crate::dice::Dice;
use crate::formats::RECORDING_1;
use crate::game::*;
use crate::rewinds::{Seen, play, seen};

/// `branching_match` with seed 1. Never change or regenerate it.
const BRANCHES_2: &[u8] = include_bytes!("files/version-2-branches.rec");

/// A match that was rewound four times, and each frame of its last branch.
pub async fn branching_match(seed: u64) -> Result<(Vec<u8>, BTreeMap<u64, Seen>), BoxError> {
    let (moves, tape, mut dice) = (moves(), Tape::default(), Dice(seed));
    let live = game(&moves).paused().keep_past(secs(60)).keyframe_every(ms(900)).record(&tape.recorder()).spawn()?;
    let handle = live.handle();
    let mut timeline = BTreeMap::from([(0, seen(&handle).await?)]);
    for round in 0..5 {
        if round > 0 {
            handle.rewind_to(dice.between(0, handle.status().frame())).await?;
        }
        play((&handle, &moves), 50, &mut dice, &mut timeline).await?;
    }
    live.shutdown().await?;
    Ok((tape.bytes(), timeline))
}

fn seekable(file: &[u8]) -> Result<Replay<World>, Error> {
    game(&moves()).replay(Recording::seekable(Cursor::new(file.to_vec()))?)
}

#[apply(start_paused)]
async fn a_run_plays_the_rewinds_and_a_seek_finds_any_frame_of_the_last_branch() -> Outcome {
    for seed in 0..7 {
        let (file, timeline) = branching_match(seed.max(1)).await?;
        let (mut replay, mut dice) = (seekable(if seed == 0 { BRANCHES_2 } else { &file })?, Dice(seed));
        let last = replay.run().await?.frame();
        assert_eq!((replay.frames()?, &seen(&replay.handle()).await?), (0..=last, &timeline[&last]));
        for _ in 0..60 {
            let frame = dice.between(0, last);
            assert_eq!(replay.seek(frame).await?.frame(), frame);
            assert_eq!(seen(&replay.handle()).await?, timeline[&frame], "seed {seed}, frame {frame}");
        }
        assert!(refusal(replay.seek(last + 1).await).contains(&format!("0 to {last}")));
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?, timeline[&last].0);
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_seek_runs_no_more_than_the_frames_since_a_keyframe() -> Outcome {
    let (tape, runs) = (Tape::default(), Arc::new(AtomicU64::new(0)));
    let builder = |runs: Arc<AtomicU64>| {
        let count = move |_: &mut u64, _: &mut frameloop::Tick| _ = runs.fetch_add(1, Ordering::Relaxed);
        counter(10).paused().capture_state().system(Stage::After, "count runs", count)
    };
    let live = builder(Arc::default()).record(&tape.recorder()).spawn()?;
    live.handle().advance_frames(5_000).await?;
    live.shutdown().await?;

    let mut replay = builder(runs.clone()).replay(Recording::seekable(Cursor::new(tape.bytes()))?)?;
    for (frame, frames_run) in [(4_950, 50), (4_960, 10), (4_959, 59), (1_200, 0), (0, 0)] {
        replay.seek(frame).await?;
        assert_eq!((replay.handle().with(|steps| *steps).await?, runs.swap(0, Ordering::Relaxed)), (frame, frames_run));
    }
    Ok(())
}

#[apply(start_paused)]
async fn format_1_seeks_both_ways_by_playing_from_its_start() -> Outcome {
    let mut replay = seekable(RECORDING_1)?;
    for frame in [20, 3, 21, 0, 9] {
        let mut forward = game(&moves()).replay(Recording::read(Cursor::new(RECORDING_1))?)?;
        forward.seek(frame).await?;
        replay.seek(frame).await?;
        assert_eq!(seen(&replay.handle()).await?, seen(&forward.handle()).await?);
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_seek_includes_the_changes_after_its_frame_and_only_a_file_that_seeks_goes_back() -> Outcome {
    let tape = Tape::default();
    let live = counter(10).paused().capture_state().record(&tape.recorder()).spawn()?;
    live.handle().advance_frames(5).await?;
    live.handle().update(|steps| *steps += 100).await?;
    live.handle().advance_frames(5).await?;
    live.shutdown().await?;

    let mut replay = counter(10).capture_state().replay(tape.recording())?;
    replay.run_to(5).await?;
    assert_eq!(replay.handle().with(|steps| *steps).await?, 5);
    replay.seek(5).await?;
    assert!(refusal(replay.seek(4).await).contains("Recording::open") && replay.run_to(4).await.is_err());
    assert_eq!(replay.handle().with(|steps| *steps).await?, 105);
    Ok(())
}

#[apply(start_paused)]
async fn a_file_that_is_cut_off_anywhere_seeks_in_what_it_has() -> Outcome {
    let (file, _) = branching_match(3).await?;
    let mut opened = 0;
    for length in (0..file.len()).step_by(file.len() / 40) {
        let Ok(mut replay) = seekable(&file[..length]) else { continue };
        let frames = replay.frames()?;
        for frame in [*frames.end(), *frames.start()] {
            assert_eq!(replay.seek(frame).await?.frame(), frame);
        }
        opened += 1;
    }
    assert!(opened > 0);
    Ok(())
}

#[apply(start_paused)]
async fn a_seek_or_a_run_that_is_dropped_at_any_point_harms_no_later_seek() -> Outcome {
    for has_rewind in [false, true] {
        let (builder, tape) = (|| counter(10).paused().keep_past(secs(99)).keyframe_every(secs(5)), Tape::default());
        let live = builder().record(&tape.recorder()).spawn()?;
        live.handle().advance_frames(200).await?;
        live.handle().rewind_to(if has_rewind { 120 } else { 200 }).await?;
        live.handle().update(|steps| *steps += 1_000).await?;
        let turn = live.handle().status().frame();
        live.handle().advance_frames(300 - turn).await?;
        live.shutdown().await?;

        let (mut replay, mut dice) = (builder().replay(Recording::seekable(Cursor::new(tape.bytes()))?)?, Dice(1));
        for round in 0..300 {
            let (dropped, frame) = (dice.between(0, 300), dice.between(0, 300));
            let mut call =
                Box::pin(async { if round % 4 == 0 { replay.run().await } else { replay.seek(dropped).await } });
            for _ in 0..dice.between(1, 12) {
                if !frameloop_tests::is_pending(std::pin::Pin::new(&mut call)) {
                    break;
                }
                tokio::task::yield_now().await;
            }
            drop(call);
            assert_eq!(replay.seek(frame).await?.frame(), frame);
            assert_eq!(replay.handle().with(|steps| *steps).await?, frame + 1_000 * u64::from(frame >= turn));
        }
    }
    Ok(())
}

/// Counts its steps, two in a frame, and fails in the first step of frame 8. A publisher tells `shown` the count.
fn crashing(shown: Arc<AtomicU64>) -> Builder<u64> {
    let builder = Loop::builder(0).rate(Rate::hz(10)).schedule("physics", Rate::hz(20));
    let builder = builder.capture_state().keyframe_every(ms(300)).try_system("physics", "count", |steps, tick| {
        *steps += 1;
        if tick.number() == 15 { Err("as planned".into()) } else { Ok(()) }
    });
    builder.publish("show", move |steps, _| shown.store(*steps, Ordering::Relaxed))
}

async fn replay_of_crash(shown: Arc<AtomicU64>) -> Result<Replay<u64>, BoxError> {
    let tape = Tape::default();
    crashing(Arc::default()).record(&tape.recorder()).spawn()?.join().await.unwrap_err();
    Ok(crashing(shown).replay(Recording::seekable(Cursor::new(tape.bytes()))?)?)
}

fn is_the_crash<T>(result: Result<T, Error>) -> bool {
    matches!(result, Err(Error::Fault(fault)) if (fault.frame(), fault.step()) == (8, Some(15)))
}

#[apply(start_paused)]
async fn a_replay_that_stands_at_a_fatal_fault_seeks_back_and_runs_into_it_again() -> Outcome {
    let shown = Arc::<AtomicU64>::default();
    let mut replay = replay_of_crash(shown.clone()).await?;
    let handle = replay.handle();
    for frame in [7, 0, 6, 2] {
        assert!(is_the_crash(replay.run().await));
        assert_eq!((handle.status().frame(), handle.with(|steps| *steps).await?), (8, 15));

        assert_eq!(replay.seek(frame).await?.frame(), frame);
        assert_eq!([handle.with(|steps| *steps).await?, shown.load(Ordering::Relaxed)], [2 * frame; 2]);
    }
    assert!(is_the_crash(replay.seek(8).await) && is_the_crash(replay.seek(8).await));
    assert_eq!((handle.with(|steps| *steps).await?, shown.load(Ordering::Relaxed)), (15, 4));
    replay.seek(3).await?;
    assert_eq!(replay.into_loop().shutdown().await?, 6);
    Ok(())
}

#[apply(start_paused)]
async fn a_replay_neither_goes_on_from_a_fatal_fault_nor_saves_it() -> Outcome {
    let mut replay = replay_of_crash(Arc::default()).await?;
    let handle = replay.handle();
    assert!(is_the_crash(replay.run().await) && is_the_crash(replay.run_to(8).await));
    assert!(is_the_crash(handle.advance_frames(1).await) && is_the_crash(handle.resume().await));
    assert!(is_the_crash(handle.snapshot().await) && is_the_crash(handle.snapshot_and_stop().await));

    let ended = replay.into_loop().join().await.unwrap_err();
    assert!(is_the_crash::<()>(Err(ended.error().clone())));
    assert_eq!((handle.ended().await?.reason(), ended.into_state()), (EndReason::Fault, Some(15)));
    Ok(())
}

#[apply(start_paused)]
async fn a_replay_that_is_dropped_at_a_fatal_fault_ends_its_loop() -> Outcome {
    let mut replay = replay_of_crash(Arc::default()).await?;
    let handle = replay.handle();
    assert!(is_the_crash(replay.run().await));
    drop(replay);
    assert_eq!(tokio::time::timeout(secs(60), handle.ended()).await??.reason(), EndReason::Fault);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_replay_does_not_wait_for_a_keyframe_that_is_being_read() -> Outcome {
    /// 1 has the next read wait, which makes it 2, until it is 0 again.
    static HOLD_UP: AtomicU64 = AtomicU64::new(0);
    #[derive(serde::Serialize)]
    struct Slow;
    impl<'de> serde::Deserialize<'de> for Slow {
        fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            HOLD_UP.compare_exchange(1, 2, Ordering::SeqCst, Ordering::SeqCst).ok();
            let began = std::time::Instant::now();
            while HOLD_UP.load(Ordering::SeqCst) == 2 && began.elapsed() < secs(30) {
                std::thread::sleep(ms(1));
            }
            HOLD_UP.store(0, Ordering::SeqCst);
            <serde::de::IgnoredAny as serde::Deserialize>::deserialize(from).map(|_| Self)
        }
    }
    let game = || Loop::builder(Slow).paused().keep_past(secs(5));
    let live = game().spawn()?;
    live.handle().advance_frames(9).await?;
    let mut replay = game().replay(Recording::seekable(Cursor::new(live.handle().past_recording().await?))?)?;
    replay.run().await?;

    HOLD_UP.store(1, Ordering::SeqCst);
    let is_reading = async {
        while HOLD_UP.load(Ordering::SeqCst) != 2 {
            tokio::time::sleep(ms(1)).await;
        }
    };
    tokio::select! {
        sought = replay.seek(2) => panic!("no keyframe was read: {sought:?}"),
        () = is_reading => drop(replay),
    }
    assert_eq!(HOLD_UP.swap(0, Ordering::SeqCst), 2);
    Ok(())
}

#[apply(start_paused)]
async fn a_replay_stands_at_a_publishers_fault_too_until_it_is_left() -> Outcome {
    let game = || counter(10).keep_past(secs(60)).publish("show", |count, _| assert_ne!(*count, 5));
    let tape = Tape::default();
    game().record(&tape.recorder()).spawn()?.join().await.unwrap_err();
    let mut replay = game().replay(Recording::seekable(Cursor::new(tape.bytes()))?)?;
    for _ in 0..2 {
        assert!(matches!(replay.run().await, Err(Error::Fault(fault)) if fault.frame() == 5));
        assert_eq!(replay.handle().with(|count| *count).await?, 5);
        assert_eq!(replay.seek(4).await?.frame(), 4);
    }
    let game = replay.into_loop();
    game.handle().update(|count| *count = 5).await.ok();
    assert!(refusal(game.join().await).contains("show"));
    Ok(())
}

#[apply(start_paused)]
async fn stepping_through_a_past_notices_a_difference_at_the_next_keyframe() -> Outcome {
    let game = |luck| {
        Loop::builder(0).paused().keep_past(secs(60)).system(Stage::Fixed, "roll", move |sum: &mut u64, _| *sum += luck)
    };
    let live = game(1).spawn()?;
    live.handle().advance_frames(300).await?;
    let mut replay = game(2).replay(Recording::seekable(Cursor::new(live.handle().past_recording().await?))?)?;
    replay.seek(239).await?;
    assert!(refusal(replay.seek(240).await).contains("between frames 0 and 240"));
    Ok(())
}
