//! One version of a game takes over another's files.

use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{BoxError, Builder, Input, Loop, Rate, Root, Stage};
use tokio::time::sleep;

use crate::game::*;

type Log = Vec<String>;

fn v1(moves: &Input<u8>) -> Builder<Log> {
    Loop::builder(Log::new())
        .game_version("v1")
        .rate(Rate::hz(10))
        .schedule("physics", Rate::hz(10))
        .schedule("ai", Rate::hz(1))
        .schedule("weather", Rate::hz(2))
        .on_input(Stage::Early, moves, |log, value, _| log.push(format!("move {value}")))
        .system(Stage::Late, "cheat", |_, _| {})
        .system(Stage::Late, "alarm", |_, tick| tick.wake_at(ms(99_000)))
        .mount(Root::new("sky").system(Stage::Late, "rain", |_: &mut Log, _| {}), |log| log)
}

fn v2() -> Builder<Log> {
    Loop::builder(Log::new()).game_version("v2").rate(Rate::hz(10)).upgrade_from("v1", |log: Log| log)
}

/// After 1.3 s, with these moves waiting.
async fn saved(waiting: &[u8]) -> Snapshot {
    let moves = Input::serializable("moves", 8);
    let old = v1(&moves).spawn().unwrap().handle();
    sleep(ms(1_300)).await;
    old.set_schedule_rate("physics", Rate::hz(5)).await.unwrap();
    old.set_system_enabled("cheat", false).await.unwrap();
    old.set_root_enabled("sky", false).await.unwrap();
    waiting.iter().for_each(|value| moves.try_send(*value).unwrap());
    old.snapshot_and_stop().await.unwrap()
}

/// The log after one more frame.
async fn handled(builder: Builder<Log>, snapshot: &Snapshot) -> Result<Log, frameloop::Error> {
    let game = builder.paused().restore(snapshot.clone()).spawn()?;
    game.handle().advance_frames(1).await?;
    Ok(game.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn schedules_and_switches_are_matched_by_name() -> Result<(), BoxError> {
    let noting = |builder: Builder<Log>, (name, rate): (&'static str, Rate)| {
        let note = move |log: &mut Log, tick: &mut frameloop::Tick| {
            log.push(format!("{name} {} at {}", tick.number(), tick.elapsed().as_millis()));
        };
        builder.schedule(name, rate).system(name, name, note)
    };
    let schedules =
        [("new", Rate::hz(2)), ("weather", Rate::every(ms(700))), ("ai", Rate::hz(4)), ("physics", Rate::hz(10))];
    let new = schedules.into_iter().fold(v2(), noting).system(Stage::Early, "cheat", |_, _| panic!("switched off"));
    let new = new.restore(saved(&[]).await).spawn()?;
    sleep(ms(500)).await;
    let status = new.handle().pause().await?;
    assert_eq!(
        (status.frame(), status.disabled_systems(), status.disabled_roots()),
        (18, &["cheat".into()][..], &[][..])
    );
    // "ai" is due at once, "weather" one new period after its last, and "physics" keeps the rate that it was given.
    let expected = [
        "ai 2 at 1300",
        "physics 14 at 1500",
        "ai 3 at 1550",
        "weather 3 at 1700",
        "physics 15 at 1700",
        "new 1 at 1800",
        "ai 4 at 1800",
    ];
    assert_eq!(new.shutdown().await?, expected);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_frame_rate_is_the_snapshots_unless_a_new_version_declares_another() -> Result<(), BoxError> {
    let old =
        Loop::builder(Log::new()).game_version("v1").rate(Rate::hz(10)).schedule("s", Rate::hz(1)).spawn()?.handle();
    old.set_rate(Rate::hz(15)).await?;
    let snapshot = old.snapshot().await?;
    for (version, declared, expected) in [("v1", 30, 15), ("v2", 10, 15), ("v2", 30, 30)] {
        let new =
            v2().game_version(version).rate(Rate::hz(declared)).schedule("s", Rate::hz(1)).restore(snapshot.clone());
        assert_eq!(new.spawn()?.handle().status().rate(), Rate::hz(expected));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn waiting_values_refuse_the_restore_unless_the_builder_says_what_to_do_with_them() -> Result<(), BoxError> {
    let snapshot = saved(&[1, 200, 3]).await;
    let with = |name| {
        v2().on_input(Stage::Late, &Input::serializable(name, 8), |log, value: i8, _| log.push(format!("{value}")))
    };
    for (builder, cause) in [(v2(), "no such input"), (with("moves"), "200 does not fit")] {
        let error = replay_error(handled(builder, &snapshot).await).to_string();
        assert!(error.contains(cause) && error.contains("discard_values"), "{error}");
    }

    assert_eq!(handled(v2(), &saved(&[]).await).await?, [""; 0]);
    assert_eq!(handled(v2().discard_values("v1", "moves"), &snapshot).await?, [""; 0]);
    assert_eq!(handled(with("moves").discard_values("v1", "moves"), &snapshot).await?, ["1", "3"]);
    let halve = |old: u8| (old != 3).then_some((old / 2) as i8);
    assert_eq!(handled(with("steps").upgrade_values("v1", "moves", "steps", halve), &snapshot).await?, ["0", "100"]);

    let wrong_type = with("steps").upgrade_values("v1", "moves", "steps", |old: u8| Some(old));
    assert!(matches!(replay_error(handled(wrong_type, &snapshot).await), ReplayError::Misuse { .. }));
    let misspelt = with("steps").upgrade_values("v1", "moves", "step", halve).spawn();
    assert_eq!(misspelt.unwrap_err().to_string(), r#"no port named "step" (known: steps)"#);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn only_the_versions_that_are_named_are_taken_and_the_same_version_must_agree() -> Result<(), BoxError> {
    let (snapshot, refusal) = (saved(&[]).await, |result| replay_error(result).to_string());
    let v3 = || v2().game_version("v3").upgrade_from("v0", |_: u8| Log::new()).upgrade_from("v2", |_: u8| Log::new());
    assert_eq!(handled(v3().upgrade_from("v1", |_: Log| vec!["from v1".into()]), &snapshot).await?, ["from v1"]);

    let other = Loop::builder(Log::new()).game_version("v3").upgrade_from("v2", |log: Log| log);
    assert!(refusal(handled(other, &snapshot).await).contains(r#"it upgrades from ["v2"]"#));
    assert!(refusal(handled(v2().game_version("v1"), &snapshot).await).contains("schedules"));
    assert!(
        refusal(handled(v2().upgrade_from("v1", |_: u8| Log::new()), &snapshot).await).contains("state cannot be read")
    );
    let panics = v2().upgrade_from("v1", |_: Log| panic!("oops"));
    assert!(refusal(handled(panics, &snapshot).await).contains("its upgrade panicked: oops"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_replay_across_an_upgrade_converts_each_state_and_compares_the_games_own_checksum() -> Result<(), BoxError> {
    let old = |moves: &Input<u8>| {
        let builder = Loop::builder(0_u32).game_version("v1").capture_state().system(Stage::Late, "gone", |_, _| {});
        builder.on_input(Stage::Fixed, moves, |sum, value, _| *sum += u32::from(value))
    };
    let new = |gain: u64| {
        Loop::builder((0_u64, ()))
            .game_version("v2")
            .upgrade_from("v1", |sum: u32| (sum.into(), ()))
            .on_input(Stage::Early, &Input::<()>::serializable("chat", 1), |_, _, _| {})
            .on_input(Stage::Fixed, &Input::serializable("moves", 8), move |(sum, ()), value: u64, _| {
                *sum += value * gain
            })
    };
    let record = async |checked: &dyn Fn(Builder<u32>) -> Builder<u32>| {
        let (tape, moves) = (Tape::default(), Input::serializable("moves", 8));
        let live = checked(old(&moves)).paused().record(&tape.recorder()).spawn()?;
        live.handle().update(|sum| *sum = 100).await?;
        live.handle().set_system_enabled("gone", false).await?;
        moves.try_send(5)?;
        live.handle().advance_frames(3).await?;
        live.shutdown().await?;
        Ok::<_, BoxError>(tape)
    };

    let (own, serialized) =
        (record(&|old| old.checksum(1, |sum| (*sum).into())).await?, record(&|old| old.checksum_serialized(1)).await?);
    for (builder, tape) in [
        (new(1).checksum(1, |state| state.0), &own),
        (new(1).checksum_serialized(1), &serialized),
        (new(1).checksum(1, |state| state.0), &serialized),
    ] {
        let mut replay = builder.replay(tape.recording())?;
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?.0, 105);
    }
    let changed = new(2).checksum(1, |state| state.0).replay(own.recording())?.run().await;
    assert!(matches!(replay_error(changed), ReplayError::Desync { frame: 1, .. }));

    assert!(replay_error(new(1).schedule("ai", Rate::hz(1)).replay(own.recording())).to_string().contains("schedules"));
    let portless = Loop::builder(0_u32).game_version("v2").upgrade_from("v1", |sum: u32| sum);
    assert!(replay_error(portless.replay(own.recording())).to_string().contains("moves on fixed"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_that_fails_refuses_the_restore_with_its_cause_and_loses_nothing() -> Result<(), BoxError> {
    let snapshot = saved(&[]).await;
    let needing = |lines: usize| {
        let convert = move |log: Log| if log.len() < lines { Err("the log is\ntoo short".into()) } else { Ok(log) };
        Loop::builder(vec!["built".to_string()]).game_version("v2").try_upgrade_from("v1", convert)
    };
    let refused = needing(1).restore(snapshot.clone()).spawn().unwrap_err();
    assert!(refused.to_string().ends_with(r"its upgrade failed: the log is\ntoo short"), "{refused}");
    assert_eq!(refused.into_state(), ["built"]);
    assert_eq!(handled(needing(0), &snapshot).await?, [""; 0]);
    Ok(())
}
