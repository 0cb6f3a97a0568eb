use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{BoxError, EndReason, Input, Loop, Stage};
use tokio::time::sleep;

use crate::game::*;

#[tokio::test(start_paused = true)]
async fn a_restored_loop_goes_on_as_if_it_had_never_stopped() -> Result<(), BoxError> {
    let (snapshot, live) = snapshot_of_eventful_match().await;
    let saved = live.handle().status();
    sleep(ms(5_000)).await;
    let world = live.shutdown().await?;
    assert_eq!(world.moves.len(), 6);

    let snapshot = Snapshot::read(&bytes_of(&snapshot)[..])?;
    assert_eq!(
        (snapshot.frame(), snapshot.elapsed(), snapshot.game_version()),
        (saved.frame(), saved.elapsed(), "test 1")
    );
    let restored = game(&moves()).restore(snapshot).spawn()?;
    let status = restored.handle().status();
    assert_eq!(
        (status.schedules(), status.inputs(), status.dropped()),
        (saved.schedules(), saved.inputs(), saved.dropped())
    );
    assert_eq!((status.disabled_systems(), status.disabled_roots()), (&["think".into()][..], &["sky".into()][..]));
    sleep(ms(5_000)).await;
    assert_eq!(restored.shutdown().await?, world);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_loses_no_value_and_keeps_the_pause() -> Result<(), BoxError> {
    let old = moves();
    let live = game(&old).paused().spawn()?;
    let handle = live.handle();
    old.try_send(1)?;
    let (snapshot, late) = tokio::join!(handle.snapshot_and_stop(), handle.update(|world| world.stir(1)));
    assert!(late.is_err() && old.try_send(2).unwrap_err().is_ended());
    assert_eq!(live.join().await?, World::default());

    let new = moves();
    new.try_send(2)?;
    let restored = game(&new).restore(snapshot?).spawn()?;
    restored.handle().advance_frames(1).await?;
    assert_eq!(restored.shutdown().await?.moves, [(1, 1), (2, 1)]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_turns_timeout_survives_a_restore() -> Result<(), BoxError> {
    let builder = || {
        Loop::builder(Vec::<u128>::new()).on_demand().system(Stage::Early, "turn", |frames, tick| {
            frames.push(tick.elapsed().as_millis());
            tick.wake_at(tick.elapsed() + ms(30_000));
        })
    };
    let live = builder().spawn()?;
    sleep(ms(1_000)).await;
    live.handle().request_frame();
    sleep(ms(10_000)).await;
    let snapshot = live.handle().snapshot_and_stop().await?;
    sleep(ms(600_000)).await;

    let restored = builder().restore(snapshot).spawn()?;
    sleep(ms(19_999)).await;
    assert_eq!(restored.handle().with(Vec::clone).await?, [1_000]);
    sleep(ms(1)).await;
    assert_eq!(restored.shutdown().await?, [1_000, 31_000]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_restored_match_can_be_recorded_and_replayed() -> Result<(), BoxError> {
    let tape = Tape::default();
    let live = game(&moves()).record(&tape.recorder()).restore(snapshot_of_eventful_match().await.0).spawn()?;
    sleep(ms(1_000)).await;
    let world = live.shutdown().await?;

    let mut replay = game(&moves()).replay(tape.recording())?;
    replay.run().await?;
    assert_eq!(replay.into_loop().shutdown().await?, world);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn values_that_cannot_be_saved_fail_the_snapshot_and_not_the_loop() -> Result<(), BoxError> {
    let plain = Input::new("moves", 4);
    let live = game(&plain).paused().spawn()?;
    plain.try_send(1)?;
    let error = replay_error(live.handle().snapshot_and_stop().await);
    assert!(
        matches!(error, ReplayError::Unsaveable { .. }) && error.to_string().contains(r#"input "moves""#),
        "{error}"
    );
    live.handle().advance_frames(1).await?;
    assert_eq!(live.handle().snapshot().await?.frame(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_does_not_fit_is_refused_with_the_cause() {
    let (snapshot, _) = snapshot_of_eventful_match().await;
    let small = Input::serializable("moves", 1);
    let error = replay_error(game(&small).restore(snapshot.clone()).spawn());
    assert!(error.to_string().contains("no room") && small.waiting() == 0, "{error}");
    assert!(
        replay_error(game(&moves()).game_version("2").restore(snapshot).spawn()).to_string().contains("game version")
    );

    let text = Loop::builder("a long text".to_string()).spawn().unwrap().handle().snapshot().await.unwrap();
    assert!(replay_error(Loop::builder(0_u8).restore(text).spawn()).to_string().contains("state cannot be read"));
}

#[tokio::test(start_paused = true)]
async fn a_reader_never_sees_half_a_save() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let snapshot = Loop::builder(vec![7_u8; 300_000]).spawn()?.handle().snapshot().await?;
    snapshot.save(&path)?;
    let whole = std::fs::read(&path)?;
    std::thread::scope(|scope| {
        let saver = scope.spawn(|| (0..5).for_each(|_| snapshot.save(&path).unwrap()));
        while !saver.is_finished() {
            assert!(std::fs::read(&path).unwrap() == whole);
        }
    });
    assert_eq!((Snapshot::load(&path)?.frame(), folder.path().read_dir()?.count()), (0, 1));
    assert!(replay_error(snapshot.save(folder.path().join("none/match.snap"))).to_string().contains("none/match.snap"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_loop_saves_itself_at_its_end_unless_a_fault_broke_the_frame() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    game(&moves()).stop_at(ms(5_010)).save_on_end(&path).spawn()?.join().await?;
    let restored = || Ok::<_, BoxError>(game(&moves()).restore(Snapshot::load(&path)?).save_on_end(&path));

    restored()?.system(Stage::Late, "bug", |_, _| panic!("oops")).spawn()?.join().await.unwrap_err();
    assert_eq!(Snapshot::load(&path)?.elapsed(), ms(5_010));
    restored()?.stop_at(ms(10_000)).spawn()?.join().await?;
    assert_eq!((Snapshot::load(&path)?.elapsed(), Snapshot::load(&path)?.is_finished()), (ms(10_000), true));

    let error = Loop::builder(7).save_on_end(folder.path().join("none/a")).spawn()?.shutdown().await.unwrap_err();
    assert!(error.to_string().contains("none/a"));
    assert_eq!(error.into_state(), Some(7));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_is_no_real_end_and_a_half_updated_state_stays_suspect() -> Result<(), BoxError> {
    let live = Loop::builder(0_u8).spawn()?;
    live.handle().update(|_| panic!("oops")).await.unwrap_err();
    let snapshot = live.handle().snapshot_and_stop().await?;
    assert_eq!((live.ended().await?.reason(), snapshot.is_finished()), (EndReason::HandedOver, false));

    let restored = Loop::builder(0_u8).restore(snapshot).spawn()?;
    restored.handle().stop();
    assert!(restored.ended().await?.may_be_half_updated());
    Ok(())
}
