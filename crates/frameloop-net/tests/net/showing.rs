//! What viewers are sent, and when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use frameloop::{Input, Loop, Output, Rate, Stage};
use frameloop_net::wire::{Down, Up};
use frameloop_net::{Client, ClientState, Error, Link, Message, Net, RoomStatus, Serve, Viewer};

use crate::rig::*;

fn counter(net: Net<u64>) -> frameloop::Builder<u64> {
    Loop::builder(0).system(Stage::Fixed, "count", |count, _| *count += 1).serve(net)
}

fn count_view() -> Net<u64> {
    Net::view(|count: &u64, _| *count)
}

fn views(rig: &Rig<impl Send + 'static>) -> Vec<u64> {
    RoomStatus::of(&rig.game.handle()).unwrap().connections.iter().map(|connection| connection.views).collect()
}

#[tokio::test(start_paused = true)]
async fn a_client_that_joins_a_changing_match_gets_every_second_frame_whole() -> Outcome {
    let rig = Rig::new(counter(Net::view(|count: &u64, _| vec![*count; 50])))?;
    wait(1_010).await;
    let mut client = rig.join::<Vec<u64>>("watch").await?;
    assert_eq!(*client.view(), [60; 50]);
    for frame in (62..=120).step_by(2) {
        assert_eq!(*client.changed().await?, [frame; 50]);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_latest_state_comes_after_a_pause_an_update_a_rewind_and_the_end() -> Outcome {
    let rig = Rig::new(counter(count_view()).keep_past(ms(5_000)))?;
    let handle = rig.game.handle();
    let mut client = rig.join::<u64>("watch").await?;
    wait(1_020).await;
    assert_eq!(handle.pause().await?.frame(), 61);
    wait(100).await;
    assert_eq!((*client.view(), client.status().state), (61, ClientState::Paused));

    handle.rewind_to(20).await?;
    wait(100).await;
    assert_eq!((*client.view(), client.status().times_gone_back), (20, 1));
    for value in 100..110 {
        handle.update(move |count| *count = value).await?;
    }
    wait(100).await;
    assert_eq!((*client.view(), client.status().times_gone_back), (109, 1));

    handle.advance_frames(1_000).await?;
    handle.stop();
    assert!(matches!(client.ended().await, Error::Over { reason, .. } if reason == "the match has been stopped"));
    assert_eq!(*client.changed().await?, 1_109);
    assert!(client.changed().await.is_err());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_last_view_is_made_before_an_end_hook_takes_the_state() -> Outcome {
    let builder =
        Loop::builder(0_u64).system(Stage::Fixed, "count", |count, _| *count += 1).stop_at(Rate::hz(60).periods(31));
    let builder = builder.on_end(|count, _| {
        *count = 0;
        async { Ok(()) }
    });
    let rig = Rig::new(builder.serve(count_view()))?;
    let client = rig.join::<u64>("watch").await?;
    assert_eq!((client.ended().await.to_string(), *client.view()), ("the match is over".into(), 31));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn each_player_has_its_own_hand_through_a_shift_and_a_reveal() -> Outcome {
    type Hand = Vec<(String, bool)>;
    let show = |hand: &Hand, viewer: Viewer| {
        Vec::from_iter(
            hand.iter().map(|(card, is_open)| (*is_open || viewer.player() == Some(1)).then(|| card.clone())),
        )
    };
    let hand = Vec::from(["A", "K", "Q", "J", "T"].map(|card| (card.to_owned(), false)));
    let rig = Rig::new(Loop::builder(hand).on_demand().serve(Net::view(show)))?;
    let owner = rig.join::<Vec<Option<char>>>("1").await?;
    let other = rig.join::<Vec<Option<char>>>("2").await?;
    rig.game.handle().update(|hand| drop(hand.remove(0))).await?;
    wait(100).await;
    rig.game.handle().update(|hand| hand[2].1 = true).await?;
    wait(100).await;
    assert_eq!(*owner.view(), ['K', 'Q', 'J', 'T'].map(Some));
    assert_eq!(*other.view(), [None, None, Some('J'), None]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_entity_comes_back_into_sight_with_its_current_values() -> Outcome {
    let is_hidden = |count: u64| count == 10 || (20..220).contains(&count);
    let rig = Rig::new(counter(Net::view(move |count: &u64, _| {
        (*count, BTreeMap::from_iter((!is_hidden(*count)).then_some((7, count * 3))))
    })))?;
    let mut client = rig.join::<(u64, BTreeMap<u8, u64>)>("1").await?;
    for _ in 0..120 {
        let (count, seen) = &*client.changed().await?;
        assert_eq!(seen.get(&7).copied(), (!is_hidden(*count)).then_some(count * 3));
    }
    Ok(())
}

/// All that player 2 is sent after its welcome, while player 1 has so many secrets and events.
async fn bytes_beside_secrets(secrets: u64, on_demand: bool) -> Outcome<Vec<Vec<u8>>> {
    let hide = Input::<Message<u64>>::new("hide", 8);
    let whispers = Output::<u64>::new("whispers", 4);
    let net = Net::view(|state: &BTreeMap<u64, u64>, viewer: Viewer| {
        BTreeMap::from_iter(state.clone().into_iter().filter(|(key, _)| *key == 0 || viewer.player() == Some(1)))
    });
    let net = net.messages(&hide).events_for(&whispers, |key, viewer| *key == 0 || viewer.player() == Some(1));
    let builder = Loop::builder(BTreeMap::new()).output(&whispers).serve(net).on_input(
        Stage::Early,
        &hide,
        move |state, key, tick| {
            if state.remove(key.value()).is_none() {
                state.insert(*key.value(), 5);
            }
            whispers.send(tick, *key.value());
        },
    );
    let rig = Rig::new(if on_demand { builder.on_demand() } else { builder })?;
    let first = rig.join::<BTreeMap<u64, u64>>("1").await?;
    let mut second = Bare::enter(&rig.link, "2").await;
    let play = async {
        for turn in 0..12 {
            if turn < 2 * secrets {
                first.send("hide", &(1 + turn / 2))?;
            }
            wait(100).await;
        }
        first.send("hide", &0)?;
        wait(90).await;
        Outcome::Ok(())
    };
    let mut batches = Vec::new();
    let listen = async {
        while let Some(batch) = second.batch().await {
            let mut rest = &batch[..];
            while let Ok(packet) = Down::take(&mut rest) {
                if let Down::View { number, .. } = packet {
                    second.0.send(bytes_of(&[Up::Seen(number)])).await;
                }
            }
            batches.push(batch);
        }
    };
    tokio::select! {
        played = play => played?,
        () = listen => {}
    }
    Ok(batches)
}

#[tokio::test(start_paused = true)]
async fn hidden_entities_and_events_change_no_byte_that_another_player_gets() -> Outcome {
    for on_demand in [false, true] {
        let without = bytes_beside_secrets(0, on_demand).await?;
        assert!(without.len() >= 2);
        assert_eq!(bytes_beside_secrets(5, on_demand).await?, without);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_shared_view_is_made_once_for_all() -> Outcome {
    let made = Arc::new(AtomicUsize::new(0));
    let counted = made.clone();
    let net = Net::shared_view(move |count: &u64| {
        counted.fetch_add(1, Ordering::Relaxed);
        *count
    });
    let rig = Rig::new(counter(net.view_rate(Rate::hz(10))))?;
    let clients = [rig.join::<u64>("watch").await?, rig.join("watch").await?, rig.join("1").await?];
    made.store(0, Ordering::Relaxed);
    wait(1_010).await;
    assert_eq!(made.load(Ordering::Relaxed), 10);
    assert_eq!(clients.each_ref().map(|client| *client.view()), [60; 3]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_client_that_acknowledges_nothing_gets_three_views_and_then_the_present() -> Outcome {
    let rig = Rig::new(counter(count_view()))?;
    let mut bare = Bare::enter(&rig.link, "watch").await;
    for _ in 0..180 {
        bare.0.send(Vec::new()).await;
        wait(1_000).await;
    }
    let status = RoomStatus::of(&rig.game.handle()).unwrap().connections.remove(0);
    assert!(status.views == 3 && status.skipped_views > 5_300 && status.bytes_sent < 300, "{status:?}");

    bare.0.send(bytes_of(&[Up::Seen(3)])).await;
    loop {
        let batch = bare.batch().await.unwrap();
        if let Ok(Down::View { number: 4, stamp, .. }) = Down::take(&mut &batch[..]) {
            assert_eq!(stamp.elapsed_us, 180_066_666);
            return Ok(());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_link_gets_all_its_views_and_shows_its_round_trip() -> Outcome {
    let rig = Rig::new(counter(count_view()))?;
    let _client: Client<u64> = join(&Link::to(&rig.server).delay(ms(200)), "1").await?;
    wait(2_000).await;
    let before = views(&rig)[0];
    wait(3_000).await;
    assert!((89..=91).contains(&(views(&rig)[0] - before)));
    let round_trip = RoomStatus::of(&rig.game.handle()).unwrap().connections[0].round_trip.unwrap();
    assert!((ms(400)..ms(405)).contains(&round_trip), "{round_trip:?}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_view_that_panics_or_is_too_large_closes_that_viewer_alone() -> Outcome {
    let net = Net::view(|count: &u64, viewer: Viewer| match viewer.player() {
        Some(2) if *count > 30 => panic!("the secret is 42"),
        Some(3) if *count > 60 => vec![0_u64; 100],
        _ => vec![*count],
    });
    let rig = Rig::new(counter(net.max_view_bytes(1_000)))?;
    let clients = [rig.join::<Vec<u64>>("1").await?, rig.join("2").await?, rig.join("3").await?];
    let problem = || RoomStatus::of(&rig.game.handle()).unwrap().problem.unwrap();

    assert_eq!(
        clients[1].ended().await.to_string(),
        "the connection has failed: the game panicked in making this viewer's view"
    );
    assert_eq!(problem(), "player 2: the view's function panicked: the secret is 42");
    assert!(clients[2].ended().await.to_string().contains("it takes over 1000 bytes"));
    assert!(problem().starts_with("player 3: the view cannot be sent: it takes over 1000 bytes"));
    wait(990).await;
    assert_eq!((clients[0].view()[0], rig.game.handle().status().faults()), (120, 0));
    assert!(rig.game.handle().reports()[0].problem.as_ref().is_some_and(|problem| problem.ends_with("(failure 2)")));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_crowd_gets_a_view_of_a_megabyte_and_no_frame_is_dropped() -> Outcome {
    let map = "#".repeat(1 << 20);
    let rig = Rig::new(Loop::builder(map).on_demand().serve(Net::view(|map: &String, _| map.clone())))?;
    let crowd = futures_util::future::try_join_all((0..50).map(|_| rig.join::<String>("watch"))).await?;
    assert!(crowd.iter().all(|client| client.view().len() == 1 << 20));
    assert!(rig.game.handle().status().dropped().is_zero());
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn frames_go_on_while_a_large_view_is_being_encoded() -> Outcome {
    /// Once it is past the size of a small view, it waits for ten more frames.
    struct Slow(Arc<AtomicUsize>);
    impl serde::Serialize for Slow {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let until = self.0.load(Ordering::Relaxed) + 10;
            while self.0.load(Ordering::Relaxed) < until {
                std::thread::sleep(ms(1));
            }
            serializer.serialize_unit()
        }
    }
    let builder = Loop::builder(Arc::new(AtomicUsize::new(0)))
        .system(Stage::Fixed, "count", |frames, _| _ = frames.fetch_add(1, Ordering::Relaxed))
        .serve(
            Net::view(|frames: &Arc<AtomicUsize>, _| ("#".repeat(1 << 20), Slow(frames.clone())))
                .view_rate(Rate::every(ms(3_600_000))),
        );
    let rig = Rig::new(builder)?;
    let client = rig.join::<(String, ())>("watch").await?;
    assert_eq!(client.view().0.len(), 1 << 20);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_view_that_arrives_during_leave_changes_nothing() -> Outcome {
    let rig = Rig::new(game())?;
    let link = Link::to(&rig.server).delay(ms(100));
    let client: Client<Places> = join(&link, "1").await?;
    client.send("say", &(0, "bye"))?;
    client.leave().await?;
    wait(200).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat", "1 said bye", "1 rose", "1 left"]);
    assert_eq!(rig.game.handle().status().present(), 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn connections_are_in_the_metrics() -> Outcome {
    use metrics_util::debugging::{DebugValue, DebuggingRecorder};
    let recorder = DebuggingRecorder::new();
    let _recording = metrics::set_default_local_recorder(&recorder);
    let rig = Rig::new(game())?;
    let link = Link::to(&rig.server).delay(ms(20));
    let client: Client<Places> = join(&link, "1").await?;
    wait(2_000).await;
    client.leave().await?;
    wait(100).await;

    let values = recorder.snapshotter().snapshot().into_vec();
    let value =
        |name: &str| &values.iter().find(|(key, ..)| key.key().name() == format!("frameloop_net_{name}")).unwrap().3;
    assert_eq!(*value("received_bytes_total"), DebugValue::Counter(link.bytes_up()));
    assert_eq!(*value("connections"), DebugValue::Gauge(0.0.into()));
    assert_eq!(*value("closes_total"), DebugValue::Counter(1));
    assert!(matches!(value("views_total"), DebugValue::Counter(60..=63)));
    assert!(matches!(value("missed_steps_total"), DebugValue::Counter(90..=125)), "it has set no control");
    assert!(matches!(value("round_trip_seconds"), DebugValue::Histogram(trips) if (0.04..0.045).contains(&trips[1].0)));
    Ok(())
}
