//! Last snapshots that senders try to overtake, at moments that the test chooses.

use std::sync::{Arc, Mutex};

use frameloop::Control::*;
use frameloop::replay::Snapshot;
use frameloop::{BoxError, Builder, Input, Job, Stage};
use frameloop_tests::{Outcome, apply, list, start_paused};
use serde::{Deserialize, Serialize, Serializer};

use crate::seats::{controls, logged};

/// A value that does something the first time that it is saved.
#[derive(Default, Serialize, Deserialize)]
struct Trap {
    #[serde(serialize_with = "spring", deserialize_with = "sprung")]
    deed: Deed,
}

type Deed = Mutex<Option<Box<dyn FnOnce() + Send>>>;

fn spring<S: Serializer>(deed: &Deed, serializer: S) -> Result<S::Ok, S::Error> {
    deed.lock().unwrap().take().into_iter().for_each(|deed| deed());
    serializer.serialize_unit()
}

fn sprung<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Deed, D::Error> {
    <()>::deserialize(deserializer).map(|()| Deed::default())
}

fn trap(deed: impl FnOnce() + Send + 'static) -> Trap {
    Trap { deed: Mutex::new(Some(Box::new(deed))) }
}

fn traps() -> [Input<Trap>; 2] {
    ["earlier", "last"].map(|name| Input::serializable(name, 1))
}

/// The traps are saved last, and an idle job stands between them and the other ports.
fn with_traps<S: Send + 'static>(builder: Builder<S>, traps: &[Input<Trap>; 2]) -> Builder<S> {
    let job = Job::serializable("idle", 1, async |()| Ok(()));
    let builder = builder.paused().on_answer(Stage::Late, &job, |_, (), _, _| {});
    traps.iter().fold(builder, |builder, traps| builder.on_input(Stage::After, traps, |_, _, _| {}))
}

async fn after_one_frame<S>(builder: Builder<S>, snapshot: Snapshot) -> Result<S, BoxError>
where
    S: serde::de::DeserializeOwned + Send + 'static,
{
    let game = with_traps(builder, &traps()).restore(snapshot).spawn()?;
    game.handle().advance_frames(1).await?;
    Ok(game.shutdown().await?)
}

#[apply(start_paused)]
async fn an_input_that_is_added_to_or_cleared_once_it_has_been_saved_is_saved_as_it_ends() -> Outcome {
    let game = |moves: &Input<u8>| list(10).on_input(Stage::Early, moves, |seen, value, _| seen.push(value));
    for (clears, expected) in [(false, &[1, 2, 3, 4][..]), (true, &[3, 4])] {
        let (moves, traps) = (Input::serializable("moves", 4), traps());
        let old = with_traps(game(&moves), &traps).spawn()?;
        [1, 2].into_iter().try_for_each(|value| moves.try_send(value))?;
        traps[1].try_send(trap(move || {
            clears.then(|| moves.clear());
            [3, 4].into_iter().for_each(|value| moves.try_send(value).unwrap());
        }))?;
        let snapshot = old.handle().snapshot_and_stop().await?;
        assert_eq!(after_one_frame(game(&Input::serializable("moves", 4)), snapshot).await?, expected);
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_seat_can_overtake_a_hand_over_once_and_is_then_told_to_wait() -> Outcome {
    let (seats, traps) = (controls(), traps());
    let old = with_traps(logged(&seats), &traps).spawn()?;
    let (seat, earlier, (tell, told)) = (seats.join(1)?, traps[0].clone(), std::sync::mpsc::channel());
    traps[1].try_send(trap(move || {
        seat.send(1, 11).unwrap();
        earlier.try_send(trap(move || tell.send(seat.send(1, 99)).unwrap())).unwrap();
    }))?;
    let snapshot = old.handle().snapshot_and_stop().await?;
    assert!(told.try_recv()?.is_err_and(|error| error.is_full()
        && error.kind() == frameloop::SendErrorKind::HandingOver
        && error.to_string().contains("being handed over")));
    assert_eq!(after_one_frame(logged(&controls()), snapshot).await?, [(1, 1, Joined), (1, 1, Fresh(11))]);
    Ok(())
}

#[apply(start_paused)]
async fn seats_that_nobody_has_sent_to_stay_open_while_a_later_port_is_saved_again() -> Outcome {
    let (seats, traps) = (controls(), traps());
    let old = with_traps(logged(&seats), &traps).spawn()?;
    let (seat, earlier) = (Arc::new(seats.join(1)?), traps[0].clone());
    let holder = seat.clone();
    traps[1].try_send(trap(move || earlier.try_send(trap(move || holder.send(1, 11).unwrap())).unwrap()))?;
    let snapshot = old.handle().snapshot_and_stop().await?;
    assert!(seat.send(1, 99).is_err_and(|error| error.is_ended()));
    assert_eq!(after_one_frame(logged(&controls()), snapshot).await?, [(1, 1, Joined), (1, 1, Fresh(11))]);
    Ok(())
}

#[apply(start_paused)]
async fn nothing_is_accepted_that_the_snapshot_at_the_end_would_lack() -> Outcome {
    let (folder, moves, seats, traps) = (tempfile::tempdir()?, Input::serializable("moves", 4), controls(), traps());
    let builder = logged(&seats).on_input(Stage::Early, &moves, |_, _, _| {}).save_on_end(folder.path().join("end"));
    let game = with_traps(builder, &traps).spawn()?;
    let (seat, share, (tell, told)) = (seats.join(1)?, moves.share(1), std::sync::mpsc::channel());
    share.try_send(1)?;
    traps[1].try_send(trap(move || tell.send([moves.try_send(2), share.try_send(3), seat.send(1, 4)]).unwrap()))?;
    game.shutdown().await?;
    assert_eq!(told.try_recv()?.map(|sent| sent.is_err_and(|error| error.is_ended())), [true; 3]);
    Ok(())
}
