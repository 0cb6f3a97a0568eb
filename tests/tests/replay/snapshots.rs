use frameloop::replay::{Encoding, ReplayError, Snapshot};
use frameloop::{BoxError, Builder, CatchUp, EndReason, Input, Loop, Stage};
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
        (status.schedules(), status.ports(), status.dropped()),
        (saved.schedules(), saved.ports(), saved.dropped())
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
    sleep(ms(5_000)).await;
    let restored = builder().restore(snapshot).spawn()?;
    sleep(ms(14_999)).await;
    assert_eq!(restored.handle().with(Vec::clone).await?, [16, 1_000]);
    sleep(ms(1)).await;
    assert_eq!(restored.shutdown().await?, [16, 1_000, 31_000]);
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

    let live = Loop::builder(7).save_on_end(folder.path().join("none/a")).spawn()?;
    std::fs::remove_dir(folder.path().join("none"))?;
    let error = live.shutdown().await.unwrap_err();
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

#[tokio::test(start_paused = true)]
async fn a_catch_up_that_a_command_has_set_is_recorded_and_saved_and_otherwise_the_builder_decides()
-> Result<(), BoxError> {
    let (tape, limit) = (Tape::default(), CatchUp::UpTo(ms(100)));
    let live = game(&moves()).record(&tape.recorder()).spawn()?;
    let before = live.handle().snapshot().await?;
    assert_eq!(live.handle().set_catch_up(CatchUp::All).await?.catch_up(), CatchUp::All);
    tokio::time::advance(ms(1_000)).await;
    sleep(ms(1)).await;
    let after = live.handle().snapshot().await?;
    assert_eq!((after.elapsed(), live.handle().status().dropped()), (ms(1_000), ms(0)));
    live.shutdown().await?;

    assert_eq!(game(&moves()).replay(tape.recording())?.run().await?.catch_up(), CatchUp::All);
    for (snapshot, expected) in [(before, limit), (after, CatchUp::All)] {
        assert_eq!(game(&moves()).catch_up(limit).restore(snapshot).spawn()?.handle().status().catch_up(), expected);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_recording_of_a_restored_match_never_replays_from_the_wrong_state() -> Result<(), BoxError> {
    let counting = |start: u64| Loop::builder(start).system(Stage::Fixed, "count", |steps, _| *steps += 1);
    let snapshot = counting(500).spawn()?.handle().snapshot().await?;
    let record = async |builder: Builder<u64>| {
        let tape = Tape::default();
        builder
            .stop_at(ms(100))
            .restore(snapshot.clone())
            .record(&tape.recorder())
            .spawn()
            .unwrap()
            .join()
            .await
            .unwrap();
        tape
    };
    let play = async |builder: Builder<u64>, tape: &Tape| {
        let mut replay = builder.replay(tape.recording())?;
        replay.run().await?;
        replay.handle().with(|steps| *steps).await
    };

    let tape = record(counting(0).checksum(0, |_| 0)).await;
    assert!(replay_error(play(counting(0), &tape).await).to_string().contains("capture_state"));
    assert_eq!(play(counting(0).capture_state(), &tape).await?, 506);
    assert_eq!(play(counting(0).restore(snapshot.clone()), &tape).await?, 506);

    let tape = record(counting(0).checksum_serialized(0)).await;
    assert!(play(counting(0).checksum_serialized(0), &tape).await.is_err());
    assert_eq!(play(counting(500).checksum_serialized(0), &tape).await?, 506);

    let upgraded = || counting(0).game_version("2").upgrade_from("", |old: u64| old + 1);
    assert!(matches!(
        replay_error(play(upgraded(), &record(upgraded().checksum(0, |_| 0)).await).await),
        ReplayError::Gap { .. }
    ));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_tells_its_state_and_how_its_loop_ended() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let live = Loop::builder(7_u32).save_on_end(&path).spawn()?;
    let running = live.handle().snapshot().await?;
    live.handle().update(|_| panic!("oops")).await.unwrap_err();
    live.shutdown().await?;
    let told =
        |snapshot: &Snapshot| (snapshot.state::<u32>().ok(), snapshot.end_reason(), snapshot.may_be_half_updated());
    assert_eq!(told(&running), (Some(7), None, false));
    assert_eq!(told(&Snapshot::load(&path)?), (Some(7), Some(EndReason::Shutdown), true));
    assert!(replay_error(running.state::<String>()).to_string().contains("expected a string"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_state_past_a_limit_is_refused_in_saving_and_in_reading() -> Result<(), BoxError> {
    for encoding in [Encoding::Named, Encoding::Compact] {
        let live = |limit| Loop::builder(vec![200_u8; 300_000]).encoding(encoding).max_saved_bytes(limit).spawn();
        assert!(replay_error(live(1_000)?.handle().snapshot().await).to_string().contains("1000"));
        assert!(live(0).unwrap_err().to_string().contains("max_saved_bytes"));

        let file = bytes_of(&live(301_000)?.handle().snapshot().await?);
        assert!(matches!(replay_error(Snapshot::read_up_to(&file[..70_000], 299_000)), ReplayError::TooLarge { .. }));
        assert_eq!(Snapshot::read_up_to(&file[..], 301_000)?.state::<Vec<u8>>()?, [200; 300_000]);
    }
    Ok(())
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn a_save_follows_a_link_and_refuses_what_is_not_a_file() -> Result<(), BoxError> {
    use std::os::unix::fs::{FileTypeExt, symlink};
    let (folder, snapshot) = (tempfile::tempdir()?, Loop::builder(7).spawn()?.handle().snapshot().await?);
    let path = |name: &str| folder.path().join(name);
    std::fs::create_dir(path("disk"))?;
    symlink("disk/match.snap", path("link"))?;
    symlink("circle", path("circle"))?;
    assert!(std::process::Command::new("mkfifo").arg(path("fifo")).status()?.success());

    for _ in 0..2 {
        snapshot.save(path("link"))?;
        assert!(path("link").is_symlink() && Snapshot::load(path("disk/match.snap")).is_ok());
    }
    for (name, cause) in [("fifo", "not a file"), ("disk", "not a file"), ("circle", "circle")] {
        assert!(replay_error(snapshot.save(path(name))).to_string().contains(cause));
    }
    assert!(path("fifo").metadata()?.file_type().is_fifo() && folder.path().read_dir()?.count() == 4);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_that_finishes_just_before_its_hand_over_is_saved_as_finished() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let live = game(&moves()).stop_at(ms(50)).save_on_end(&path).spawn()?;
    live.handle().with(|_| ()).await?;
    frameloop_tests::burn(ms(50));
    let snapshot = live.handle().snapshot_and_stop().await?;
    live.join().await?;
    assert!(snapshot.is_finished() && Snapshot::load(&path)?.is_finished());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn restored_values_take_their_room_and_a_refused_restore_gives_it_back() -> Result<(), BoxError> {
    let both = |[first, second]: &[Input<u8>; 2]| {
        let builder = Loop::builder(()).paused().on_input(Stage::Early, first, |(), _, _| {});
        builder.on_input(Stage::Late, second, |(), _, _| {})
    };
    let inputs = || ["first", "second"].map(|name| Input::serializable(name, 3));
    let fill = |input: &Input<u8>| (0..9).filter(|value| input.try_send(*value).is_ok()).count();
    let old = inputs();
    old.iter().try_for_each(|input| input.try_send(1))?;
    let snapshot = both(&old).spawn()?.handle().snapshot_and_stop().await?;

    let (taken, refused) = (inputs(), inputs());
    let _game = both(&taken).restore(snapshot.clone()).spawn()?;
    assert_eq!([fill(&taken[0]), fill(&refused[1])], [2, 3]);
    assert!(replay_error(both(&refused).restore(snapshot).spawn()).to_string().contains(r#""second" has no room"#));
    assert_eq!(fill(&refused[0]), 3);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_switch_of_a_system_that_the_same_version_lacks_refuses_the_restore() -> Result<(), BoxError> {
    let old = Loop::builder(()).system(Stage::Late, "rain", |(), _| {}).spawn()?;
    old.handle().set_system_enabled("rain", false).await?;
    let error = replay_error(Loop::builder(()).restore(old.handle().snapshot().await?).spawn());
    assert!(error.to_string().contains(r#"no system named "rain""#), "{error}");
    Ok(())
}
