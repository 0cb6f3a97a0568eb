//! What is saved comes back, or the save fails; and what a fault has broken off replaces no good save.

use std::collections::{HashMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex};

use frameloop::replay::{Encoding, ReplayError, Snapshot};
use frameloop::{BoxError, Builder, Error, FaultPolicy, Input, Job, Loop, Mode, Output, Stage, StepInput};
use frameloop_tests::{Outcome, counter, is_pending, refusal, secs};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

use crate::game::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Number {
    Real(f64),
    Whole(u32),
}

type Stored = Arc<Mutex<Vec<Snapshot>>>;

fn storing<S: Serialize + serde::de::DeserializeOwned + Send + 'static>(builder: Builder<S>) -> (Builder<S>, Stored) {
    let stored = Stored::default();
    let list = stored.clone();
    let store = move |snapshot| {
        list.lock().unwrap().push(snapshot);
        async { Ok(()) }
    };
    (builder.store_every(secs(1), store), stored)
}

#[tokio::test(start_paused = true)]
async fn a_state_that_comes_back_as_another_is_saved_in_no_way_and_the_last_save_is_kept_beside() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let live = Loop::builder(Number::Real(0.5)).save_every(secs(1), &path).spawn()?;
    let handle = live.handle();
    sleep(secs(2)).await;
    handle.update(|number| *number = Number::Whole(3)).await?;
    sleep(secs(2)).await;

    for error in [
        handle.status().save_error().ok_or("it was saved")?.to_string(),
        refusal(handle.snapshot().await),
        refusal(handle.snapshot_and_stop().await),
    ] {
        assert!(error.contains("comes back as another value"), "{error}");
    }
    let error = live.shutdown().await.unwrap_err();
    let Error::Replay(ReplayError::Rejected { kept_as, .. }) = error.error() else { panic!("{error}") };
    assert_eq!((Snapshot::load(kept_as)?.frame(), kept_as.parent()), (240, Some(folder.path())));
    assert_eq!(Snapshot::load(&path)?.state::<Number>()?, Number::Real(0.5));
    assert_eq!(error.into_state(), Some(Number::Whole(3)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_waiting_value_that_comes_back_as_another_fails_the_save_too() -> Outcome {
    let input = Input::serializable("numbers", 4);
    let live = Loop::builder(()).paused().on_input(Stage::Early, &input, |_, _: Number, _| {}).spawn()?;
    input.try_send(Number::Whole(3))?;
    assert!(refusal(live.handle().snapshot().await).contains("the input \"numbers\": it comes back as another"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_store_never_gets_a_save_that_cannot_be_read() -> Outcome {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "phase")]
    enum Phase {
        Lobby,
        Playing { pot: u128 },
    }
    let (builder, stored) = storing(Loop::builder(Phase::Lobby).paused());
    let live = builder.spawn()?;
    sleep(secs(2)).await;
    live.handle().update(|phase| *phase = Phase::Playing { pot: u128::MAX }).await?;
    sleep(secs(3)).await;
    assert!(refusal(live.shutdown().await).contains("cannot be read back"));
    assert_eq!(stored.lock().unwrap().len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_order_of_maps_and_sets_is_no_difference_in_either_encoding() -> Outcome {
    for encoding in [Encoding::Named, Encoding::Compact] {
        let state: (HashSet<u32>, HashMap<u32, u32>) = ((0..100).collect(), (0..100).zip(0..).collect());
        let live = Loop::builder(state.clone()).encoding(encoding).spawn()?;
        assert_eq!(live.handle().snapshot().await?.state::<(HashSet<u32>, HashMap<u32, u32>)>()?, state);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_type_that_is_meant_to_change_in_saving_says_so_and_can_then_be_saved_and_rewound() -> Outcome {
    #[derive(Default, Serialize, Deserialize)]
    struct Cached {
        steps: u32,
        #[serde(skip_deserializing)]
        cache: u32,
    }
    let game = || {
        let builder = Loop::builder(Cached::default()).paused().keep_past(secs(60));
        builder
            .system(Stage::Fixed, "count", |state, _| (state.steps, state.cache) = (state.steps + 1, state.cache + 1))
    };
    let strict = game().spawn()?;
    strict.handle().advance_frames(300).await?;
    assert!(refusal(strict.handle().snapshot().await).contains("compare_saves"));

    let lenient = game().compare_saves(false).spawn()?;
    lenient.handle().advance_frames(300).await?;
    assert_eq!(lenient.handle().snapshot().await?.state::<Cached>()?.steps, 300);
    assert_eq!(lenient.handle().rewind_to(290).await?.frame(), 290);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_renamed_field_needs_an_alias_or_a_new_version() -> Outcome {
    #[derive(Default, Serialize, Deserialize)]
    struct Old {
        guild: Option<String>,
    }
    #[derive(Debug, Default, Serialize, Deserialize)]
    struct Renamed {
        clan: Option<String>,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct Aliased {
        #[serde(alias = "guild")]
        clan: Option<String>,
    }
    let old = Loop::builder(Old { guild: Some("owls".into()) }).spawn()?.handle().snapshot().await?;

    for error in
        [refusal(Loop::builder(Renamed::default()).restore(old.clone()).spawn()), refusal(old.state::<Renamed>())]
    {
        assert!(["guild", "clan", "alias", "game_version"].iter().all(|word| error.contains(word)), "{error}");
    }
    let aliased = Loop::builder(Aliased::default()).restore(old.clone()).spawn()?;
    assert_eq!(aliased.shutdown().await?.clan.as_deref(), Some("owls"));
    let upgraded = Loop::builder(Renamed::default()).game_version("2").upgrade_from("", |same: Renamed| same);
    assert_eq!(upgraded.restore(old).spawn()?.shutdown().await?.clan, None);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_renamed_field_is_found_in_a_tagged_message_and_in_a_tagged_state_that_is_saved() -> Outcome {
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Old {
        Join { guild: Option<u8> },
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum New {
        Join { clan: Option<u8> },
    }
    fn inbox<T: Send + 'static>(input: &Input<T>) -> Builder<()> {
        Loop::builder(()).paused().on_input(Stage::Early, input, |_, _, _| {})
    }
    let input = Input::serializable("joins", 4);
    input.try_send(Old::Join { guild: Some(7) })?;
    let snapshot = inbox(&input).spawn()?.handle().snapshot().await?;
    assert!(refusal(inbox(&Input::<New>::serializable("joins", 4)).restore(snapshot).spawn()).contains("guild"));

    let snapshot = Loop::builder(Old::Join { guild: Some(7) }).spawn()?.handle().snapshot().await?;
    let (builder, _) = storing(Loop::builder(New::Join { clan: None }).restore(snapshot));
    assert!(refusal(builder.spawn()).contains("guild"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_saves_records_or_keeps_its_past_refuses_a_port_whose_values_it_would_lose() -> Outcome {
    let folder = tempfile::tempdir()?;
    type AddPort = fn(Builder<u64>) -> Builder<u64>;
    let ports: [(&str, AddPort); 3] = [
        ("input \"a\"", |game| game.on_input(Stage::Early, &Input::<u8>::new("a", 1), |_, _, _| {})),
        ("step input \"b\"", |game| game.on_step_input("fixed", &StepInput::<u8>::new("b", 1), |_, _, _, _| {})),
        ("job \"c\"", |game| game.on_answer(Stage::Early, &Job::new("c", 1, async |()| Ok(())), |_, _, _, _| {})),
    ];
    for (port, add) in ports {
        let game = || add(counter(60));
        let late = game().capture_state().spawn()?.handle().start_recording(&Tape::default().recorder()).await;
        for error in [
            refusal(game().save_on_end(folder.path().join("a")).spawn()),
            refusal(game().save_every(secs(1), folder.path().join("b")).spawn()),
            refusal(storing(game()).0.spawn()),
            refusal(game().capture_state().record(&Tape::default().recorder()).spawn()),
            refusal(game().keep_past(secs(1)).spawn()),
            refusal(late),
        ] {
            assert!(error.contains(port) && error.contains("serializable"), "{error}");
        }
    }
    let with_plain_output = counter(60).output(&Output::<u8>::new("d", 1)).save_on_end(folder.path().join("c"));
    assert_eq!(with_plain_output.spawn()?.shutdown().await?, 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_setting_that_cannot_apply_is_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    for (builder, word) in [
        (counter(60).max_past_bytes(1), "keep_past"),
        (counter(60).keep_past(secs(1)).max_flight_bytes(1), "flight_recorder"),
        (counter(60).keyframe_every(secs(1)), "capture_state"),
        (counter(60).discard_values("1", "moves"), "upgrade_from"),
        (counter(60).record(&Tape::default().recorder()), "checksum"),
        (storing(counter(60).save_every(secs(1), folder.path().join("a"))).0, "not both"),
    ] {
        assert!(refusal(builder.spawn()).contains(word), "{word}");
    }
    Ok(())
}

/// 1,000 coins in two purses. The transfer in frame 200 fails half way.
fn bank() -> Builder<(u32, u32)> {
    Loop::builder((1_000, 0)).on_fault(FaultPolicy::Pause).try_system(Stage::Fixed, "transfer", |(from, to), tick| {
        *from -= 1;
        if tick.number() == 200 {
            return Err("the transfer failed".into());
        }
        *to += 1;
        Ok(())
    })
}

fn coins(snapshot: &Snapshot) -> Result<u32, BoxError> {
    Ok(snapshot.state().map(|(from, to): (u32, u32)| from + to)?)
}

#[tokio::test(start_paused = true)]
async fn a_state_that_a_fault_broke_off_replaces_no_good_save_even_after_a_move() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let live = bank().save_every(secs(1), &path).spawn()?;
    sleep(secs(10)).await;
    live.handle().set_speed(2.0).await?;
    sleep(secs(10)).await;
    assert!(live.handle().status().save_error().ok_or("it was saved")?.to_string().contains("half changed"));
    assert_eq!(coins(&Snapshot::load(&path)?)?, 1_000);

    let moved = live.handle().snapshot_and_stop().await?;
    assert!(moved.is_paused() && moved.may_be_half_updated() && coins(&moved)? == 999);
    let old = live.handle();
    live.join().await?;
    assert_eq!(old.status().saved_frame(), Some(Snapshot::load(&path)?.frame()));
    let live = bank().restore(moved).save_every(secs(1), &path).spawn()?;
    sleep(secs(10)).await;
    assert!(refusal(live.shutdown().await).contains("rejected"));
    assert_eq!((coins(&Snapshot::load(&path)?)?, folder.path().read_dir()?.count()), (1_000, 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn such_a_state_is_saved_once_the_loop_has_gone_on_from_it() -> Outcome {
    for way in ["resume", "advance", "update"] {
        let (builder, stored) = storing(bank());
        let handle = builder.spawn()?.handle();
        sleep(secs(10)).await;
        assert!(stored.lock().unwrap().iter().all(|snapshot| snapshot.frame() < 200));
        match way {
            "resume" => drop(handle.resume().await?),
            "advance" => drop(handle.advance_frames(1).await?),
            _ => handle.update(|(_, to)| *to += 1).await?,
        }
        sleep(secs(2)).await;
        assert!(handle.status().save_error().is_none() && handle.status().saved_frame() >= Some(200), "{way}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_update_that_panics_in_a_paused_loop_is_not_saved_either() -> Outcome {
    let (builder, stored) = storing(counter(60).paused());
    let handle = builder.spawn()?.handle();
    sleep(secs(2)).await;
    handle.update(|steps| panic!("after {}", std::mem::replace(steps, 7))).await.unwrap_err();
    sleep(secs(5)).await;
    assert_eq!((stored.lock().unwrap().len(), handle.status().save_error().is_some()), (1, true));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_that_is_dropped_at_any_point_ends_nothing_and_loses_no_value() -> Outcome {
    let input = Input::serializable("moves", 64);
    let live = Loop::builder(0).on_input(Stage::Early, &input, |sum, value: u32, _| *sum += value).spawn()?;
    let handle = live.handle();
    for wait in [0, 1, 500, 5_000] {
        let mut hand_over = Box::pin(handle.snapshot_and_stop());
        assert!(is_pending(pin!(hand_over.as_mut())));
        // By now the snapshot waits for a caller that never looks.
        sleep(ms(wait)).await;
        input.try_send(1)?;
        drop(hand_over);
        sleep(ms(100)).await;
        assert_eq!(handle.status().mode(), Mode::Running);
    }
    assert_eq!(live.shutdown().await?, 4);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_whose_caller_is_slow_to_look_has_the_values_and_frames_up_to_then() -> Outcome {
    for (wait, frames) in [(500, 0), (5_000, 300)] {
        let game = |input: &Input<u32>| Loop::builder(0).on_input(Stage::Early, input, |sum, value, _| *sum += value);
        let input = Input::serializable("moves", 64);
        let handle = game(&input).catch_up(frameloop::CatchUp::All).spawn()?.handle();
        let mut hand_over = pin!(handle.snapshot_and_stop());
        assert!(is_pending(hand_over.as_mut()));
        sleep(ms(wait)).await;
        input.try_send(7)?;
        let snapshot = hand_over.await?;
        assert!(input.try_send(1).is_err() && handle.status().mode() == Mode::Ended);
        assert_eq!(snapshot.elapsed(), secs(frames) / 60);
        let next = game(&Input::serializable("moves", 64)).restore(snapshot).spawn()?;
        sleep(ms(100)).await;
        assert_eq!(next.shutdown().await?, 7);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_waits_for_a_write_that_is_under_way_and_none_lands_after_it() -> Outcome {
    let (begun, landed) = (Arc::new(tokio::sync::Notify::new()), Arc::new(Mutex::new(Vec::new())));
    let shared = (begun.clone(), landed.clone());
    let store = move |_| {
        let (begun, landed) = shared.clone();
        async move {
            begun.notify_one();
            sleep(secs(3)).await;
            landed.lock().unwrap().push(Instant::now());
            Ok(())
        }
    };
    let handle = counter(60).store_every(secs(1), store).spawn()?.handle();
    begun.notified().await;
    assert!(timeout(secs(1), handle.snapshot_and_stop()).await.is_err());
    let frame = handle.status().frame();
    let (snapshot, handed_over) = (handle.snapshot_and_stop().await?, Instant::now());
    sleep(secs(10)).await;
    assert_eq!((landed.lock().unwrap().clone(), snapshot.frame() - frame), (vec![handed_over], 120));
    Ok(())
}

#[test]
fn saving_goes_on_while_the_applications_work_has_taken_every_blocking_thread() -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?;
    let (folder, (release, held)) = (tempfile::tempdir()?, std::sync::mpsc::channel::<()>());
    runtime.spawn_blocking(move || held.recv());
    runtime.block_on(async {
        let path = folder.path().join("match.snap");
        let live = Loop::builder(vec![7]).paused().keep_past(secs(1)).save_every(ms(1), &path).spawn()?;
        let all_ways = async {
            live.handle().advance_frames(5).await?;
            live.handle().wait_for(|status| status.saved_frame() == Some(5)).await?;
            live.handle().rewind_to(2).await?;
            live.handle().snapshot().await?;
            live.handle().snapshot_and_stop().await?;
            live.detach().ended().await
        };
        timeout(secs(60), all_ways).await??;
        assert_eq!(Snapshot::load(&path)?.end_reason(), Some(frameloop::EndReason::HandedOver));
        Outcome::Ok(())
    })?;
    drop(release);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_that_a_stop_overtakes_still_leaves_the_store_alone() -> Outcome {
    let (builder, stored) = storing(counter(60).paused());
    let live = builder.spawn()?;
    let handle = live.handle();
    sleep(secs(2)).await;
    let mut hand_over = pin!(handle.snapshot_and_stop());
    assert!(is_pending(hand_over.as_mut()));
    sleep(ms(1)).await;
    handle.stop();
    hand_over.await?;
    live.join().await?;
    assert_eq!(Vec::from_iter(stored.lock().unwrap().iter().map(Snapshot::end_reason)), [None]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_that_waits_for_a_write_and_is_never_polled_again_holds_up_no_later_save() -> Outcome {
    let live = counter(60).store_every(secs(1), |_| frameloop_tests::takes(secs(3))).spawn()?;
    let handle = live.handle();
    sleep(secs(2)).await;
    let mut hand_over = pin!(handle.snapshot_and_stop());
    assert!(is_pending(hand_over.as_mut()));
    sleep(secs(60)).await;
    assert!(handle.status().saved_frame() > Some(3_000));
    timeout(secs(10), live.shutdown()).await??;
    assert!(refusal(hand_over.await).contains("shut down"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn no_recording_starts_from_a_state_that_cannot_be_read() -> Outcome {
    #[derive(Debug, Serialize, Deserialize)]
    struct Playing {
        #[serde(flatten)]
        pots: HashMap<String, u128>,
    }
    let game = || Loop::builder(Playing { pots: HashMap::from([("main".into(), u128::MAX)]) }).capture_state();
    assert!(refusal(game().record(&Tape::default().recorder()).spawn()).contains("cannot be read back"));
    assert!(refusal(game().record(&Tape::default().recorder()).rehearse()).contains("cannot be read back"));
    let folder = tempfile::tempdir()?;
    let in_flight = || game().keep_past(secs(1)).flight_recorder(folder.path());
    assert_eq!(refusal(in_flight().rehearse()), refusal(in_flight().spawn()));
    let started = game().spawn()?.handle().start_recording(&Tape::default().recorder()).await;
    assert!(refusal(started).contains("cannot be read back"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_rehearsal_reads_the_file_that_a_spawn_would_and_leaves_it_alone() -> Outcome {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("match.snap");
    let game = |version: &str| counter(10).game_version(version).restore_if_exists(&file).save_on_end(&file);
    game("2").rehearse()?;
    game("1").spawn()?.shutdown().await?;
    assert_eq!(refusal(game("2").rehearse()), refusal(game("2").spawn()));

    game("1").system(Stage::Late, "end", |_, tick| tick.stop()).spawn()?.join().await?;
    game("2").rehearse()?;
    assert!(Snapshot::load(&file)?.is_finished());
    Ok(())
}
