//! Seats through a snapshot, an upgrade and a replay.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::Control::*;
use frameloop::replay::{Recording, ReplayError, Snapshot};
use frameloop::{BoxError, Builder, Control, EndReason, Error, Loop, Rate, Stage, StepInput};
use frameloop_tests::{refusal, secs};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::game::{Tape, bytes_of, replay_error};

/// `saved()`, and the recording of `go_on` from there. Never change or regenerate them.
const SNAPSHOT_2: &[u8] = include_bytes!("files/version-2-seats.snap");
const RECORDING_2: &[u8] = include_bytes!("files/version-2-seats.rec");

pub type Log<T = u64> = Vec<(u64, u64, Control<T>)>;

pub fn controls() -> StepInput<u64> {
    StepInput::serializable("controls", 4).with_max_repeats(2).with_linger(secs(1))
}

pub fn logged<T: Serialize + DeserializeOwned + Clone + Send + 'static>(controls: &StepInput<T>) -> Builder<Log<T>> {
    Loop::builder(Log::new()).paused().game_version("v1").capture_state().checksum_serialized(1).on_step_input(
        "fixed",
        controls,
        |log, player, control, tick| {
            log.extend((!matches!(control, Missing)).then(|| (tick.number(), player, control)))
        },
    )
}

/// After step 3. Player 1 repeats 12 and has 15 buffered, 2 has a late 22, 3 is leaving, and 4 has only just joined.
async fn saved() -> Result<Snapshot, BoxError> {
    let controls = controls();
    let game = logged(&controls).spawn()?;
    let seats = [controls.join(1)?, controls.join(2)?, controls.join(3)?];
    seats[0].send(2, 12)?;
    seats[0].send(6, 16)?;
    game.handle().advance_frames(3).await?;
    game.handle().update(Vec::clear).await?;
    seats[1].send(2, 22)?;
    seats[2].leave();
    controls.join(4)?.send(4, 44)?;
    let snapshot = game.handle().snapshot_and_stop().await?;
    assert!(seats[0].send(7, 17).is_err_and(|error| error.is_ended()));
    Ok(Snapshot::read(&bytes_of(&snapshot)[..])?)
}

/// What follows that, if only player 1 comes back, and sends 17.
const AFTERWARDS: [(u64, u64, Control<u64>); 15] = [
    (4, 1, Repeated(12)),
    (4, 2, Late(22)),
    (4, 3, Left),
    (4, 4, Joined),
    (4, 4, Fresh(44)),
    (5, 2, Repeated(22)),
    (5, 4, Repeated(44)),
    (6, 1, Fresh(16)),
    (6, 2, Repeated(22)),
    (6, 4, Repeated(44)),
    (7, 1, Fresh(17)),
    (8, 1, Repeated(17)),
    (9, 1, Repeated(17)),
    (63, 2, Left),
    (63, 4, Left),
];

async fn go_on(snapshot: Snapshot, tape: &Tape) -> Result<Log, BoxError> {
    let controls = controls();
    let game = logged(&controls).restore(snapshot).record(&tape.recorder()).spawn()?;
    let seat = controls.join(1)?;
    seat.send(7, 17)?;
    assert_eq!(game.handle().advance_frames(100).await?.branch(), 0);
    assert_eq!(seat.status().map(|status| status.fresh()), Some(3));
    Ok(game.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn a_restore_keeps_seats_and_values_and_its_recording_replays() -> Result<(), BoxError> {
    let tape = Tape::default();
    assert_eq!(go_on(saved().await?, &tape).await?, AFTERWARDS);
    assert_eq!(go_on(Snapshot::read(SNAPSHOT_2)?, &Tape::default()).await?, AFTERWARDS);

    for recording in [tape.recording(), Recording::read(RECORDING_2)?] {
        let controls = controls();
        let mut replay = logged(&controls).replay(recording)?;
        assert!(controls.join(1).is_err());
        replay.run().await?;
        assert_eq!(replay.handle().seats().len(), 1);
        assert_eq!(replay.into_loop().shutdown().await?, AFTERWARDS);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_converts_the_values_in_seats_and_in_a_recording() -> Result<(), BoxError> {
    let (snapshot, tape) = (saved().await?, Tape::default());
    go_on(snapshot.clone(), &tape).await?;
    let v2 = || {
        let builder = logged(&StepInput::<String>::serializable("keys", 1)).game_version("v2");
        let builder = builder.upgrade_from("v1", |_: Log| Log::new());
        builder.upgrade_values("v1", "controls", "keys", |value: u64| Some(format!("#{value}")))
    };
    let game = v2().restore(snapshot).spawn()?;
    game.handle().advance_frames(1).await?;
    let mut replay = v2().replay(tape.recording())?;
    replay.run_to(4).await?;
    for log in [game.shutdown().await?, replay.into_loop().shutdown().await?] {
        assert_eq!((log.len(), &log[0].2, &log[4].2), (5, &Repeated("#12".into()), &Fresh("#44".into())));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn plain_values_refuse_a_snapshot_and_the_loop_goes_on() -> Result<(), BoxError> {
    let plain = StepInput::new("controls", 1);
    let game = logged::<u64>(&plain).spawn()?;
    let seat = plain.join(1)?;
    seat.send(1, 11)?;
    assert!(refusal(game.handle().snapshot_and_stop().await).contains("StepInput::serializable"));
    seat.send(2, 12)?;
    game.handle().advance_frames(2).await?;
    assert_eq!(game.shutdown().await?.len(), 3);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hand_over_under_a_flood_ends_and_holds_the_last_value_that_was_accepted() -> Result<(), BoxError> {
    for _ in 0..20 {
        let (old, accepted) = (controls(), Arc::new(AtomicU64::new(0)));
        let (game, seat, last) = (logged(&old).spawn()?, old.join(1)?, accepted.clone());
        seat.send(1, 0)?;
        let flood = std::thread::spawn(move || {
            for value in 1.. {
                match seat.send(1, value) {
                    Ok(()) => last.store(value, Ordering::Relaxed),
                    Err(error) if error.is_ended() => return,
                    Err(_) => {}
                }
            }
        });
        let snapshot = game.handle().snapshot_and_stop().await?;
        flood.join().unwrap();
        let game = logged(&controls()).restore(snapshot).spawn()?;
        game.handle().advance_frames(1).await?;
        assert_eq!(game.shutdown().await?[1].2, Fresh(accepted.load(Ordering::Relaxed)));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_player_of_two_ports_that_an_upgrade_merges_is_rewound_as_they_ran() -> Result<(), BoxError> {
    let (feet, hands) = (controls(), StepInput::serializable("hands", 4));
    let old = logged(&feet).on_step_input("fixed", &hands, |_, _, _: Control<u64>, _| {}).spawn()?;
    feet.join(1)?.send(1, 11)?;
    hands.join(1)?.send(1, 22)?;
    old.handle().advance_frames(1).await?;

    let new = logged(&controls()).game_version("v2").upgrade_from("v1", |_: Log| Log::new());
    let new = new.upgrade_values("v1", "hands", "controls", Some::<u64>).keep_past(secs(1));
    let new = new.restore(old.handle().snapshot_and_stop().await?).spawn()?;
    new.handle().advance_frames(2).await?;
    new.handle().rewind_to(2).await?;
    assert_eq!(new.handle().with(Log::clone).await?, [(2, 1, Repeated(22))]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_join_that_meets_a_hand_over_is_told_so_then_and_ever_after() -> Result<(), BoxError> {
    let is_handed_over = |error: &Error| matches!(error, Error::Ended { reason: EndReason::HandedOver, .. });
    for _ in 0..20 {
        let controls = controls();
        let (game, door) = (logged(&controls).spawn()?, controls.clone());
        let joining = std::thread::spawn(move || std::iter::repeat_with(|| door.join(1)).find_map(Result::err));
        game.handle().snapshot_and_stop().await?;
        game.join().await?;
        for error in [joining.join().unwrap().unwrap(), controls.join(1).unwrap_err()] {
            assert!(is_handed_over(&error), "{error}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_rewind_that_fails_leaves_no_trace_of_an_earlier_stay_in_a_seat() -> Result<(), BoxError> {
    let (controls, runs) = (controls(), AtomicU64::new(0));
    let builder = logged(&controls).keep_past(secs(60)).system(Stage::Late, "unrepeatable", move |log, tick| {
        log.extend((tick.frame() == 5).then(|| (runs.fetch_add(1, Ordering::Relaxed), 0, Missing)));
    });
    let (game, seat) = (builder.spawn()?, controls.join(1)?);
    seat.send(3, 13)?;
    game.handle().advance_frames(3).await?;
    seat.leave();
    game.handle().advance_frames(3).await?;

    let seat = controls.join(1)?;
    assert!(matches!(replay_error(game.handle().rewind_to(5).await), ReplayError::Desync { .. }));
    seat.send(2, 22)?;
    game.handle().update(Vec::clear).await?;
    game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?, [(7, 1, Joined), (7, 1, Late(22))]);
    Ok(())
}

#[tokio::test]
async fn players_who_join_before_a_restore_keep_their_stay_unless_they_had_left() -> Result<(), BoxError> {
    let controls = controls();
    let _seats = [controls.join(1)?, controls.join(3)?, controls.join(4)?];
    let game = logged(&controls).restore(saved().await?).spawn()?;
    game.handle().advance_frames(1).await?;
    let expected =
        [(4, 1, Repeated(12)), (4, 2, Late(22)), (4, 3, Left), (4, 3, Joined), (4, 4, Joined), (4, 4, Fresh(44))];
    assert_eq!(game.shutdown().await?, expected);
    Ok(())
}

#[tokio::test]
async fn a_rewind_to_the_start_of_a_restored_loop_lets_a_newcomer_join_again() -> Result<(), BoxError> {
    let controls = controls();
    let game = logged(&controls).keep_past(secs(60)).restore(saved().await?).spawn()?;
    let _seat = controls.join(4)?;
    game.handle().advance_frames(2).await?;
    game.handle().rewind_to(3).await?;
    game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?, [(4, 1, Repeated(12)), (4, 4, Joined)]);
    Ok(())
}

#[tokio::test]
async fn seats_that_an_upgrade_moves_to_a_younger_schedule_take_values_for_its_steps() -> Result<(), BoxError> {
    let controls = controls();
    let builder = Loop::builder(Log::new()).paused().game_version("v2").upgrade_from("v1", |log: Log| log);
    let builder =
        builder.schedule("young", Rate::hz(60)).on_step_input("young", &controls, |log, player, control, tick| {
            log.extend((player == 1).then(|| (tick.number(), player, control)))
        });
    let game = builder.restore(saved().await?).spawn()?;
    let seat = controls.join(1)?;
    assert_eq!(seat.status().map(|status| status.buffered()), Some(0));
    game.handle().advance_steps("young", 1).await?;
    seat.send(1, 21)?;
    game.handle().advance_steps("young", 1).await?;
    assert_eq!(game.shutdown().await?, [(1, 1, Repeated(12)), (2, 1, Late(21))]);
    Ok(())
}

#[tokio::test]
async fn after_a_rewind_to_a_late_value_only_one_for_that_very_step_is_newer() -> Result<(), BoxError> {
    let controls = controls();
    let (game, seat) = (logged(&controls).keep_past(secs(60)).spawn()?, controls.join(1)?);
    game.handle().advance_frames(2).await?;
    seat.send(2, 12)?;
    game.handle().advance_frames(3).await?;
    game.handle().rewind_to(3).await?;
    seat.send(2, 22)?;
    assert_eq!(seat.status().map(|status| status.stale()), Some(1));
    seat.send(3, 23)?;
    game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?, [(1, 1, Joined), (3, 1, Late(12)), (4, 1, Late(23))]);
    Ok(())
}
