use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::replay::ReplayError;
use frameloop::{BoxError, Builder, Loop};
use tokio::time::sleep;

use crate::game::*;

/// The planted bug: from its 50th step on, "loot" reads a counter that lives outside the state.
fn buggy(outside: &Arc<AtomicU64>) -> Builder<World> {
    let outside = outside.clone();
    game(&moves()).system("physics", "loot", move |world, tick| {
        if tick.number() >= 50 {
            world.stir(outside.fetch_add(1, Ordering::Relaxed));
        }
    })
}

async fn record(builder: Builder<World>) -> Tape {
    let tape = Tape::default();
    let live = builder.record(&tape.recorder()).spawn().unwrap();
    sleep(ms(1_000)).await;
    live.shutdown().await.unwrap();
    tape
}

#[tokio::test(start_paused = true)]
async fn a_replay_that_differs_says_between_which_frames() -> Result<(), BoxError> {
    let outside = Arc::default();
    let mut replay = buggy(&outside).replay(record(buggy(&outside)).await.recording())?;
    let error = replay_error(replay.run().await);
    assert_eq!(error.to_string(), "desync: the replay differs from the recording between frames 20 and 30");
    assert_eq!(replay.handle().status().frame(), 30);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_check_names_the_first_frame_and_system_that_is_not_deterministic() -> Result<(), BoxError> {
    let outside = Arc::default();
    let tape = record(buggy(&outside)).await;
    let mut twin = buggy(&outside).replay(tape.recording())?;
    let error = replay_error(buggy(&outside).replay(tape.recording())?.check_against(&mut twin).await);
    assert!(
        matches!(&error, ReplayError::NotDeterministic { system, number: 50, frame: 25, .. } if system.name() == "loot"),
        "{error}"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_check_passes_a_sound_game_and_tells_changed_code_from_chance() -> Result<(), BoxError> {
    let (tape, _) = record_eventful_match().await;
    let mut twin = game(&moves()).replay(tape.recording())?;
    game(&moves()).replay(tape.recording())?.check_against(&mut twin).await?;
    assert!(twin.is_finished());

    let changed = || game(&moves()).system("ai", "new rule", |world, _| world.stir(1)).replay(tape.recording());
    let error = replay_error(changed()?.check_against(&mut changed()?).await);
    assert!(matches!(error, ReplayError::Desync { last_good: Some(0), frame: 10, .. }), "{error}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn another_start_and_a_difference_after_the_last_checksum_are_found_too() -> Result<(), BoxError> {
    let builder =
        |start: u64, step| Loop::builder(start).checksum(0, |n| *n).system("fixed", "add", move |n, _| *n += step);
    let tape = Tape::default();
    let live = builder(1, 1).record(&tape.recorder()).spawn()?;
    sleep(ms(100)).await;
    live.shutdown().await?;

    let error = replay_error(builder(2, 1).replay(tape.recording())?.run().await);
    assert!(matches!(error, ReplayError::Desync { last_good: None, frame: 0, .. }), "{error}");
    let error = replay_error(builder(1, 2).replay(tape.recording())?.run().await);
    assert!(matches!(error, ReplayError::Desync { last_good: Some(0), frame: 6, .. }), "{error}");

    let blind = || Loop::builder(1_u64).replay(tape.recording());
    assert!(replay_error(blind()?.check_against(&mut blind()?).await).to_string().contains("checksum"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn checksum_serialized_ignores_a_maps_order_and_a_nans_bits_and_nothing_else() -> Result<(), BoxError> {
    let builder = |nan_bits: u64, first: u32| {
        let map: HashMap<u32, u32> = (0..100).map(|key| (key, if key == 0 { first } else { key })).collect();
        Loop::builder((map, f64::from_bits(f64::NAN.to_bits() | nan_bits))).checksum_serialized(1)
    };
    let tape = Tape::default();
    builder(0, 0).stop_at(ms(50)).record(&tape.recorder()).spawn()?.join().await?;
    assert_eq!(builder(1, 0).replay(tape.recording())?.run().await?.frame(), 3);
    assert!(matches!(replay_error(builder(0, 7).replay(tape.recording())?.run().await), ReplayError::Desync { .. }));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_and_a_check_can_run_on_a_task_of_their_own() -> Result<(), BoxError> {
    let tape = record(game(&moves())).await;
    let open = || game(&moves()).replay(tape.recording());
    let (mut replay, mut twin) = (open()?, open()?);
    assert_eq!(tokio::spawn(async move { replay.check_against(&mut twin).await }).await??.frame(), 60);
    Ok(())
}
