use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::replay::{Recorder, Recording, ReplayError};
use frameloop::{BoxError, Error, FaultPolicy, Input, Loop, Rate, Stage};
use tokio::time::sleep;

use crate::game::*;

#[tokio::test(start_paused = true)]
async fn a_match_with_one_of_everything_replays_to_the_same_state_and_status() -> Result<(), BoxError> {
    let (tape, moves) = (Tape::default(), moves());
    let live = game(&moves).record(&tape.recorder().with_note("seed 7")).spawn()?;
    eventful_match(&live, &moves).await?;
    let handle = live.handle();
    let (world, end) = (live.shutdown().await?, handle.status());
    assert!(end.dropped() > ms(1_000) && world.moves.len() == 4);

    let recording = tape.recording();
    assert_eq!((recording.game_version(), recording.note()), ("test 1", "seed 7"));
    let mut replay = game(&crate::game::moves()).replay(recording)?;
    let status = replay.run().await?;
    assert_eq!((status.frame(), status.elapsed(), status.dropped()), (end.frame(), end.elapsed(), end.dropped()));
    assert_eq!((status.schedules(), status.speed(), status.rate()), (end.schedules(), end.speed(), end.rate()));
    assert!(replay.is_finished() && !replay.is_cut_off() && !replay.was_paused() && status.is_paused());
    assert_eq!(replay.bytes_read(), tape.bytes().len() as u64);
    assert_eq!(replay.into_loop().shutdown().await?, world);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_stops_at_a_chosen_frame_and_steps_on() -> Result<(), BoxError> {
    let (tape, world) = record_eventful_match().await;
    let mut replay = game(&moves()).replay(tape.recording())?;
    assert_eq!(replay.run_to(6).await?.frame(), 6);
    assert_eq!(replay.handle().with(|world| world.moves.clone()).await?, []);
    assert_eq!(replay.run_to(7).await?.frame(), 7);
    assert_eq!(replay.handle().with(|world| world.moves.clone()).await?, [(1, 13), (2, 13)]);
    assert!(replay_error(replay.run_to(6).await).to_string().contains("cannot go back"));

    replay.run_to(1_000_000).await?;
    assert_eq!(replay.into_loop().shutdown().await?, world);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_that_was_advanced_by_hand_says_so() -> Result<(), BoxError> {
    let mut replay = game(&moves()).replay(record_eventful_match().await.0.recording())?;
    replay.handle().advance_frames(1).await?;
    assert!(replay_error(replay.run().await).to_string().contains("by hand"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_at_any_point_goes_on_where_it_was() -> Result<(), BoxError> {
    let (tape, world) = record_eventful_match().await;
    for yields in 0..40 {
        let mut replay = game(&moves()).replay(tape.recording())?;
        let impatience = async {
            for _ in 0..yields {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! { biased; () = impatience => {}, result = replay.run() => drop(result?) }
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?, world);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_sends_and_saves_nothing_and_takes_no_live_input() -> Result<(), BoxError> {
    let effects = Arc::new(AtomicU64::new(0));
    let builder = |input: &Input<u64>| {
        let (sent, saved, ended) = (effects.clone(), effects.clone(), effects.clone());
        Loop::builder(0)
            .rate(Rate::hz(1))
            .on_input(Stage::Early, input, |sum, value, _| *sum += value)
            .try_system(Stage::After, "output", move |_, tick| {
                sent.fetch_add(u64::from(!tick.is_replay()), Ordering::Relaxed);
                let saved = saved.clone();
                Ok(tick.spawn(async move { Ok(_ = saved.fetch_add(10, Ordering::Relaxed)) })?)
            })
            .on_end(move |_, _| async move { Ok(_ = ended.fetch_add(100, Ordering::Relaxed)) })
    };
    let (tape, input) = (Tape::default(), moves());
    input.try_send(5)?;
    let live = builder(&input).checksum(0, |_| 0).record(&tape.recorder()).spawn()?;
    sleep(ms(2_000)).await;
    assert_eq!((live.shutdown().await?, effects.load(Ordering::Relaxed)), (5, 122));

    let input = moves();
    let mut replay = builder(&input).replay(tape.recording())?;
    assert!(input.try_send(1).unwrap_err().is_ended());
    replay.run().await?;
    assert_eq!((replay.into_loop().shutdown().await?, effects.load(Ordering::Relaxed)), (5, 122));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_advance_replays_to_the_same_step() -> Result<(), BoxError> {
    let tape = Tape::default();
    let live = game(&moves()).paused().record(&tape.recorder()).spawn()?;
    let handle = live.handle();
    let interrupt = async {
        while handle.status().elapsed().is_zero() {
            tokio::task::yield_now().await;
        }
        handle.interrupt();
    };
    let (advanced, ()) = tokio::join!(handle.advance(ms(1_000_000_000)), interrupt);
    assert!(matches!(advanced, Err(Error::AdvanceCut { .. })));
    let world = live.shutdown().await?;

    let mut replay = game(&moves()).replay(tape.recording())?;
    assert_eq!(replay.run().await?.elapsed(), handle.status().elapsed());
    assert!(replay.was_paused());
    assert_eq!(replay.into_loop().shutdown().await?, world);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_that_stopped_itself_stays_open_at_its_last_frame() -> Result<(), BoxError> {
    let referee = || game(&moves()).system("ai", "referee", |_, tick| _ = (tick.number() == 3).then(|| tick.stop()));
    for builder in [&referee as &dyn Fn() -> _, &|| game(&moves()).stop_at(ms(333))] {
        let tape = Tape::default();
        let world = builder().record(&tape.recorder()).spawn()?.join().await?;
        let mut replay = builder().replay(tape.recording())?;
        replay.run().await?;
        assert_eq!(replay.handle().with(World::clone).await?, world);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_fault_comes_back_in_its_frame_under_every_policy() -> Result<(), BoxError> {
    for policy in [FaultPolicy::Stop, FaultPolicy::Pause, FaultPolicy::Continue] {
        let builder = || {
            game(&moves())
                .on_fault(policy)
                .try_system("physics", "bug", |_, tick| if tick.number() == 41 { Err("oops".into()) } else { Ok(()) })
        };
        let tape = Tape::default();
        let live = builder().record(&tape.recorder()).spawn()?;
        sleep(ms(500)).await;
        live.handle().resume().await.ok();
        sleep(ms(500)).await;
        let world = live.shutdown().await.unwrap_or_else(|error| error.into_state().unwrap());

        let mut replay = builder().replay(tape.recording())?;
        assert_eq!(replay.run().await.is_err(), policy == FaultPolicy::Stop);
        assert_eq!(replay.handle().status().last_fault().map(|fault| fault.frame()), Some(21));
        assert_eq!(replay.into_loop().shutdown().await.unwrap_or_else(|error| error.into_state().unwrap()), world);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_update_that_cannot_be_captured_is_reported_at_its_frame() -> Result<(), BoxError> {
    let (builder, tape) = (|| Loop::builder(0).rate(Rate::hz(10)).checksum(0, |_| 0), Tape::default());
    let live = builder().record(&tape.recorder()).spawn()?;
    sleep(ms(350)).await;
    live.handle().update(|n| *n += 1).await?;
    sleep(ms(400)).await;
    live.shutdown().await?;

    let mut replay = builder().replay(tape.recording())?;
    let error = replay_error(replay.run().await);
    assert!(matches!(&error, ReplayError::Gap { after_frame: 3, what, .. } if what.contains("capture_state")));
    assert_eq!(replay.handle().status().frame(), 3);
    assert_eq!(replay.run().await?.frame(), 7);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_builder_that_does_not_fit_is_refused_with_the_cause() {
    let (tape, _) = record_eventful_match().await;
    let extra = Input::<u8>::serializable("chat", 1);
    for (builder, cause) in [
        (game(&moves()).game_version("test 2"), r#"game version "test 1", and the builder has "test 2""#),
        (game(&moves()).schedule("score", Rate::hz(1)), "score"),
        (game(&moves()).on_input(Stage::Late, &extra, |_, _, _| {}), "chat in Late"),
        (game(&Input::serializable("steps", 1)), "moves on physics"),
    ] {
        let error = replay_error(builder.replay(tape.recording()));
        assert!(matches!(error, ReplayError::Mismatch { .. }) && error.to_string().contains(cause), "{error}");
    }
    assert!(extra.try_send(1).is_ok(), "a refusal leaves the inputs as they were");

    let mut replay = game(&Input::new("moves", 1)).replay(tape.recording()).unwrap();
    assert!(replay_error(replay.run().await).to_string().contains("Input::serializable"));
}

#[tokio::test(start_paused = true)]
async fn a_long_recording_is_read_as_it_is_played() -> Result<(), BoxError> {
    let tape = Tape::default();
    let live = Loop::builder(()).checksum(0, |()| 0).paused().record(&tape.recorder()).spawn()?;
    live.handle().advance_frames(30_000).await?;
    live.shutdown().await?;

    let mut replay = Loop::builder(()).replay(tape.recording())?;
    replay.run_to(100).await?;
    assert!(replay.bytes_read() < 140_000 && tape.bytes().len() > 600_000);
    assert_eq!(replay.run().await?.frame(), 30_000);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_recording_is_never_overwritten_or_shared() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.rec");
    let recorder = Recorder::create(&path)?;
    let live = Loop::builder(()).checksum(0, |()| 0).record(&recorder).spawn()?;
    assert!(replay_error(Recorder::create(&path)).to_string().contains("match.rec"));
    assert!(
        replay_error(Loop::builder(()).capture_state().record(&recorder).spawn())
            .to_string()
            .contains("already in use")
    );
    sleep(ms(1_000)).await;
    live.shutdown().await?;
    assert_eq!(Loop::builder(()).replay(Recording::open(&path)?)?.run().await?.frame(), 60);
    Ok(())
}
