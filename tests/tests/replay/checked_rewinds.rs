//! A rewind shows a state that the match really had, or is refused; and the present is kept as it is.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use frameloop::replay::{Recording, ReplayError, Snapshot};
use frameloop::{Builder, Input, Job, Loop, Stage};
use frameloop_tests::{Outcome, counter, secs};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::game::*;

/// Its system depends on the order of the map.
fn walker() -> Builder<(HashMap<u64, u64>, u64)> {
    let builder = Loop::builder(((0..64).zip(0..).collect::<HashMap<_, _>>(), 0_u64)).paused().keep_past(secs(60));
    builder.system(Stage::Fixed, "walk", |(map, hash), _| {
        for key in map.keys() {
            *hash = hash.wrapping_mul(31).wrapping_add(*key);
        }
    })
}

#[tokio::test(start_paused = true)]
async fn a_game_that_walks_a_hash_map_is_not_rewound_and_keeps_its_very_state() -> Outcome {
    for builder in [walker(), walker().checksum_serialized(60), walker().checksum(1, |(map, _)| map.len() as u64)] {
        let handle = builder.spawn()?.handle();
        handle.advance_frames(300).await?;
        let look = async || handle.with(|(map, hash)| (Vec::from_iter(map.keys().copied()), *hash)).await;
        let present = look().await?;
        for frame in [290, 299, 240, 100, 0] {
            assert!(matches!(replay_error(handle.rewind_to(frame).await), ReplayError::Desync { .. }), "{frame}");
        }
        assert_eq!((handle.rewind_to(300).await?.branch(), look().await?), (0, present));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_update_does_not_hide_frames_that_come_out_differently() -> Outcome {
    let handle = walker().spawn()?.handle();
    handle.advance_frames(100).await?;
    handle.update(|(map, _)| map.clear()).await?;
    handle.advance_frames(100).await?;
    assert!(matches!(replay_error(handle.rewind_to(50).await), ReplayError::Desync { frame: 100, .. }));
    assert_eq!(handle.rewind_to(150).await?.frame(), 150);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_world_whose_ids_differ_once_it_is_loaded_is_not_rewound() -> Outcome {
    #[derive(Default, Serialize, Deserialize)]
    struct World {
        entities: Vec<u32>,
        #[serde(skip)]
        last_id: u32,
    }
    let builder =
        Loop::builder(World::default()).paused().keep_past(secs(60)).system(Stage::Fixed, "spawn", |world, _| {
            world.last_id += 1;
            world.entities.push(world.last_id);
        });
    let handle = builder.spawn()?.handle();
    handle.advance_frames(300).await?;
    assert!(matches!(replay_error(handle.rewind_to(290).await), ReplayError::Desync { .. }));
    assert_eq!(handle.with(|world| world.last_id).await?, 300);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_present_comes_back_with_what_no_save_holds_and_without_a_frame_run_again() -> Outcome {
    #[derive(Default, Serialize, Deserialize)]
    struct State {
        steps: u64,
        #[serde(skip)]
        socket: Option<&'static str>,
    }
    let runs = Arc::new(AtomicU64::new(0));
    let counted = runs.clone();
    let builder = Loop::builder(State { steps: 0, socket: Some("open") }).paused().keep_past(secs(60));
    let builder = builder.system(Stage::Fixed, "count", move |state, _| {
        state.steps += 1;
        counted.fetch_add(1, Ordering::Relaxed);
    });
    let handle = builder.spawn()?.handle();
    handle.advance_frames(300).await?;
    handle.set_system_enabled("count", false).await?;
    for frame in [299, 10] {
        assert!(handle.rewind_to(frame).await?.disabled_systems().is_empty());
        assert_eq!(handle.with(|state| (state.steps, state.socket)).await?, (frame, None));
    }
    runs.store(0, Ordering::Relaxed);
    assert_eq!(handle.rewind_to(300).await?.disabled_systems(), ["count"]);
    assert_eq!(
        (handle.with(|state| (state.steps, state.socket)).await?, runs.load(Ordering::Relaxed)),
        ((300, Some("open")), 0)
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_look_into_the_past_is_not_what_is_saved_handed_over_or_handed_back() -> Outcome {
    for hands_over in [false, true] {
        let (folder, hooked) = (tempfile::tempdir()?, Arc::new(Mutex::new(0)));
        let (path, seen, input) = (folder.path().join("match.snap"), hooked.clone(), Input::serializable("moves", 4));
        let game = |input: &Input<u64>| {
            let job = Job::serializable("ask", 4, |_: u64| std::future::pending::<Result<(), _>>());
            let builder = counter(60)
                .paused()
                .keep_past(secs(60))
                .on_input(Stage::Early, input, |steps, value, _| *steps += value);
            let builder = builder.on_answer(Stage::Early, &job, |_, _, _, _| {});
            builder.system(Stage::Late, "ask", frameloop_tests::once_in(2_000, move |tick| job.start(tick, 1).unwrap()))
        };
        let builder = game(&input).save_every(secs(1), &path).on_end(move |steps, _| {
            *seen.lock().unwrap() = *steps;
            async { Ok(()) }
        });
        let live = builder.spawn()?;
        let handle = live.handle();
        handle.advance_frames(3_000).await?;
        handle.rewind_to(100).await?;
        input.try_send(1_000_000)?;
        sleep(secs(5)).await;
        assert_eq!((Snapshot::load(&path)?.frame(), handle.status().saved_frame()), (3_000, Some(3_000)));
        assert_eq!((handle.with(|steps| *steps).await?, handle.snapshot().await?.frame()), (100, 100));

        if hands_over {
            assert_eq!(handle.snapshot_and_stop().await?.state::<u64>()?, 3_000);
        }
        assert_eq!((live.shutdown().await?, *hooked.lock().unwrap(), handle.status().frame()), (3_000, 3_000, 3_000));
        let next = game(&Input::serializable("moves", 4)).restore_if_exists(&path).spawn()?;
        let status = next.handle().advance_frames(1).await?;
        assert_eq!((status.branch(), status.ports()[1].depth(), next.shutdown().await?), (0, 1, 1_003_001));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn once_the_loop_has_gone_on_from_its_past_that_is_what_is_saved() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let handle = counter(60).paused().keep_past(secs(60)).save_every(secs(1), &path).spawn()?.handle();
    handle.advance_frames(3_000).await?;
    sleep(secs(2)).await;
    handle.rewind_to(100).await?;
    handle.advance_frames(1).await?;
    sleep(secs(2)).await;
    assert_eq!(Snapshot::load(&path).map(|saved| (saved.frame(), saved.branch()))?, (101, 1));
    Ok(())
}

/// Adds a number to a set and to a list in each step. A replay puts the list's at the other end if it `strays`.
fn collector(strays: bool) -> Builder<(HashSet<u64>, Vec<u64>)> {
    let builder = Loop::builder((HashSet::new(), Vec::new())).paused().keep_past(secs(60));
    builder.system(Stage::Fixed, "collect", move |(set, list), tick| {
        set.insert(tick.number());
        list.insert(if strays && tick.is_replay() { 0 } else { list.len() }, tick.number());
    })
}

#[tokio::test(start_paused = true)]
async fn with_no_checksum_named_a_list_in_another_order_is_a_desync_and_a_set_is_not() -> Outcome {
    for (frames, found_at) in [(30, [30, 30]), (300, [60, 240])] {
        let tape = Tape::default();
        let live = collector(false).record(&tape.recorder()).spawn()?;
        let only_past = collector(false).spawn()?;
        live.handle().advance_frames(frames).await?;
        only_past.handle().advance_frames(frames).await?;
        assert_eq!(live.handle().rewind_to(frames - 10).await?.frame(), frames - 10);
        live.shutdown().await?;

        for (file, found_at) in [tape.bytes(), only_past.handle().past_recording().await?].into_iter().zip(found_at) {
            let replay = |builder: Builder<_>| builder.replay(Recording::read(Cursor::new(file.clone()))?);
            assert_eq!(replay(collector(false))?.run().await?.frame(), frames);
            // A checksum that is named later is not what the file has.
            assert_eq!(replay(collector(false).checksum(1, |_| 7))?.run().await?.frame(), frames);
            let error = replay_error(replay(collector(true))?.run().await);
            assert!(matches!(error, ReplayError::Desync { frame, .. } if frame == found_at), "{error}");
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_state_that_depends_on_the_order_of_a_map_only_for_a_frame_is_shown_right_or_not_at_all() -> Outcome {
    let builder = Loop::builder((HashMap::from([(1_u8, ()), (2, ())]), 0_u8)).paused().keep_past(secs(60));
    let handle =
        builder.system(Stage::Fixed, "lead", |(map, first), _| *first = *map.keys().next().unwrap()).spawn()?.handle();
    handle.advance_frames(20).await?;
    let (first, mut shown) = (handle.with(|(_, first)| *first).await?, Vec::new());
    // One in four is shown.
    for _ in 0..200 {
        if handle.rewind_to(10).await.is_ok() {
            shown.push(handle.with(|(_, first)| *first).await?);
        }
    }
    shown.dedup();
    assert_eq!(shown, [first]);
    Ok(())
}
