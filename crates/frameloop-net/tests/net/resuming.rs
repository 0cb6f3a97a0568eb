//! Reconnects, moves, upgrades, rewinds and crashes, one by one. `simulation.rs` mixes them.

use std::sync::Arc;

use frameloop::{Host, Input, Loop, Output, Stage};
use frameloop_net::{Client, ClientState, Error, Link, Message, Net, Serve, Server};

use crate::rig::*;

fn say(client: &Client<Places>, text: &str) -> Result<(), Error> {
    client.send("say", &(0, text))
}

#[tokio::test(start_paused = true)]
async fn a_message_whose_acknowledgement_is_lost_in_a_move_is_handled_once() -> Outcome {
    let mut rig = Rig::new(game())?;
    rig.link = rig.link.clone().delay(ms(50));
    let client = rig.player("1").await?;
    wait(100).await;
    say(&client, "handled")?;
    wait(30).await;
    say(&client, "lost on the way")?;
    wait(45).await;
    assert_eq!(rig.log().await?.last().unwrap(), "1 said handled");
    rig.link.cut();
    rig.replace(game().restore(rig.game.handle().snapshot_and_stop().await?))?;
    wait(20_000).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat", "1 said handled", "1 said lost on the way"]);
    assert_eq!(heard(&client), ["handled", "lost on the way"]);
    assert_eq!((client.status().times_gone_back, client.status().dropped_messages), (0, 0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_crash_is_told_and_what_its_frames_handled_is_not_sent_again() -> Outcome {
    let mut rig = Rig::new(game())?;
    rig.link = rig.link.clone().delay(ms(50));
    let client = rig.player("1").await?;
    say(&client, "saved")?;
    wait(500).await;
    let checkpoint = rig.game.handle().snapshot().await?;
    say(&client, "abandoned")?;
    wait(500).await;
    say(&client, "abandoned, and never acknowledged")?;
    wait(75).await;
    rig.link.cut();
    rig.game.handle().abandon();
    rig.replace(game().restore(checkpoint))?;
    wait(10).await;
    say(&client, "afterwards")?;
    wait(1_000).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat", "1 said saved", "1 said afterwards"]);
    assert_eq!(heard(&client), ["saved", "abandoned", "afterwards"]);
    assert_eq!((client.status().times_gone_back, client.status().dropped_messages), (1, 1));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_rewind_tells_the_game_again_who_has_come_and_gone() -> Outcome {
    let rig = Rig::new(game().keep_past(ms(10_000)))?;
    let handle = rig.game.handle();
    let early = rig.player("1").await?;
    wait(1_000).await;
    early.leave().await?;
    let late = rig.player("2").await?;
    say(&late, "abandoned")?;
    wait(1_000).await;
    handle.pause().await?;
    handle.rewind_to(30).await?;
    wait(100).await;
    say(&late, "in the past")?;
    wait(100).await;
    handle.resume().await?;
    wait(1_000).await;
    let log = ["1 came as p1", "1 sat", "1 left", "2 came as p2", "1 rose", "2 sat", "2 said in the past"];
    assert_eq!(rig.log().await?, log);
    assert_eq!(late.status().times_gone_back, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_look_at_the_past_and_back_changes_nothing() -> Outcome {
    let rig = Rig::new(game().keep_past(ms(10_000)))?;
    let handle = rig.game.handle();
    wait(500).await;
    let _client = rig.player("1").await?;
    wait(500).await;
    let present = handle.pause().await?.frame();
    handle.rewind_to(10).await?;
    handle.rewind_to(present).await?;
    handle.resume().await?;
    wait(500).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_with_clients_replays_without_its_net() -> Outcome {
    let plain = |say: &Input<Message<u8>>| {
        Loop::builder(0_u64)
            .on_input(Stage::Early, say, |sum, message, _| *sum += message.player() * u64::from(*message.value()))
    };
    let say = Input::serializable("say", 8);
    let rig = Rig::new(plain(&say).keep_past(ms(10_000)).serve(Net::view(|sum: &u64, _| *sum).messages(&say)))?;
    let client = rig.join::<u64>("3").await?;
    client.send("say", &5)?;
    wait(500).await;
    let recording = rig.game.handle().past_recording().await?;
    let mut replay = plain(&Input::serializable("say", 8))
        .capture_state()
        .replay(frameloop::replay::Recording::read(std::io::Cursor::new(recording))?)?;
    replay.run().await?;
    assert_eq!(replay.handle().with(|sum| *sum).await?, 15);

    let restored = plain(&Input::serializable("say", 8)).restore(rig.game.handle().snapshot().await?).spawn()?;
    assert_eq!(restored.shutdown().await?, 15);
    assert_eq!(rig.game.handle().status().ports().len(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_upgrade_may_change_the_view_and_the_ports() -> Outcome {
    #[derive(serde::Serialize)]
    struct Wider {
        count: u64,
        more: bool,
    }
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Narrow {
        count: u64,
    }
    let old_input = Input::<Message<u8>>::serializable("old", 8);
    let old = Loop::builder(1_u64).game_version("1").on_input(Stage::Early, &old_input, |_, _, _| {});
    let mut rig = Rig::new(old.serve(Net::view(|count: &u64, _| Narrow { count: *count }).messages(&old_input)))?;
    let mut client = rig.join::<Narrow>("1").await?;
    let snapshot = rig.game.handle().snapshot_and_stop().await?;
    client.send("old", &1)?;

    let news = Output::<u8>::serializable("news", 8);
    let net = Net::view(|count: &u64, _| Wider { count: *count, more: true }).events(&news);
    let new = Loop::builder(0_u64).game_version("2").upgrade_from("1", |count: u64| count + 1).output(&news).serve(net);
    rig.link.stall(ms(500));
    rig.replace(
        new.system(Stage::Fixed, "tell", move |_, tick| news.send(tick, tick.number() as u8)).restore(snapshot),
    )?;
    wait(20).await;
    while client.changed().await?.count != 2 {}
    assert!(matches!(client.recv::<u8>("news").await, Err(Error::Missed { .. })), "8 are kept, and 30 were sent");
    assert_eq!(client.status().dropped_messages, 1);
    assert_eq!(
        client.send("old", &1).unwrap_err().to_string(),
        "the room offers this viewer no input named \"old\" (offered: )"
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn silence_makes_a_client_reconnect_and_a_long_one_is_a_departure() -> Outcome {
    let rig = Rig::new(game())?;
    let client = rig.player("1").await?;
    wait(1_000).await;
    rig.link.stall(ms(7_000));
    wait(4_900).await;
    assert_eq!(client.status().state, ClientState::Playing);
    wait(200).await;
    assert_eq!(client.status().state, ClientState::Reconnecting);
    wait(3_000).await;
    assert_eq!((client.status().state, rig.log().await?.len()), (ClientState::Playing, 2));

    rig.link.stall(ms(180_000));
    say(&client, "back")?;
    wait(183_000).await;
    assert_eq!(rig.log().await?[2..], ["1 rose", "1 left", "1 came as p1", "1 said back", "1 sat"]);
    assert_eq!((client.status().state, client.status().times_gone_back), (ClientState::Playing, 0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_client_that_was_away_at_the_end_hears_that_it_is_over_and_makes_no_new_room() -> Outcome {
    let host = Host::new();
    let link = Link::to(&Server::new(&host, admit).rooms(|_| Ok(game().stop_at(ms(1_000)))));
    // After a minute, the last events are gone.
    for (away, events) in [(2_000, &[][..]), (62_000, &["missed"])] {
        let client: Client<Places> = join(&link, "1").await?;
        link.stall(ms(away));
        link.cut();
        assert_eq!(client.ended().await.to_string(), "the match is over");
        assert_eq!(heard(&client), events);
        assert_eq!(host.len(), 0);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_server_that_has_handed_a_match_over_makes_no_second_one() -> Outcome {
    let host = Host::new();
    let link = Link::to(&Server::new(&host, admit).rooms(|_| Ok(game())));
    let client: Client<Places> = join(&link, "1").await?;
    host.find("room").unwrap().downcast::<World>().unwrap().snapshot_and_stop().await?;
    wait(100_000).await;
    assert_eq!((client.status().problem.as_deref(), host.len()), (Some("the match has left this server"), 0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn clients_wait_out_a_restart_of_a_server_that_saves() -> Outcome {
    let folder = tempfile::tempdir()?;
    let start = || {
        let (host, folder) = (Host::new(), folder.path().to_owned());
        let saved = move |name: &str| Ok(game().restore_if_exists(folder.join(name)).save_on_end(folder.join(name)));
        (Server::new(&host, admit).rooms(saved), host)
    };
    let (server, host) = start();
    let link = Link::to(&server);
    let client: Client<Places> = join(&link, "1").await?;
    say(&client, "before")?;
    wait(500).await;
    host.shutdown().await?;
    say(&client, "meanwhile")?;
    wait(3_000).await;
    let (server, host) = start();
    link.point_to(&server);
    wait(3_000).await;
    assert_eq!((heard(&client), client.status().times_gone_back), (vec!["before".into(), "meanwhile".into()], 0));
    Ok(host.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn a_client_queues_a_thousand_messages_and_their_events() -> Outcome {
    let rig = Rig::new(game())?;
    let (client, other) = (rig.player("1").await?, rig.player("2").await?);
    let texts = Vec::from_iter((0..2_000).map(|number| number.to_string()));
    for text in &texts[..1_024] {
        say(&client, text)?;
    }
    assert!(matches!(say(&client, "one too many"), Err(Error::Backlog { count: 1_024, .. })));
    wait(100).await;
    other.send("say", &(2, "a quiet player is not crowded out"))?;
    wait(50).await;
    assert!(heard(&other).iter().any(|text| text.starts_with("a quiet")));
    wait(5_000).await;
    for text in &texts[1_024..] {
        say(&client, text)?;
    }
    wait(5_000).await;
    rig.link.cut();
    wait(500).await;
    let mut events = heard(&client);
    assert!((1_024..2_000).contains(&events.len()), "the rest wait on the server: {}", events.len());
    wait(500).await;
    events.extend(heard(&client));
    assert_eq!(events, texts);
    Ok(())
}

/// It runs on demand, and after 10 s says so, shows a winner and stops.
fn auction() -> frameloop::Builder<bool> {
    let said = Output::<Said>::serializable("said", 8);
    let net = Net::view(|is_sold: &bool, viewer| viewer.player().filter(|_| *is_sold)).events(&said);
    let builder = Loop::builder(false).on_demand().output(&said).serve(net);
    builder.system(Stage::Late, "hammer", move |is_sold, tick| {
        *is_sold = tick.elapsed() >= ms(10_000);
        if *is_sold {
            said.send(tick, (0, "sold".into()));
            tick.stop();
        } else {
            tick.wake_at(ms(10_000));
        }
    })
}

async fn assert_has_seen_the_end(client: &Client<Option<u64>>) {
    assert!(matches!(client.ended().await, Error::Over { .. }));
    assert_eq!((*client.view(), heard(client)), (client.player(), vec!["sold".to_owned()]), "{:?}", client.status());
    assert_eq!(client.status().times_gone_back, 0);
}

#[tokio::test(start_paused = true)]
async fn a_client_that_is_away_at_the_end_still_gets_the_last_view_and_events() -> Outcome {
    for is_cut in [true, false] {
        let link = Link::to(&Server::new(&Host::new(), admit).rooms(|_| Ok(auction())));
        let clients = [join(&link, "1").await?, join(&link, "watch").await?, join(&link, "watch").await?];
        wait(9_000).await;
        // A connection that is only stalled seems alive to the server.
        link.stall(ms(3_000));
        wait(if is_cut { 0 } else { 2_000 }).await;
        link.cut();
        for client in &clients {
            assert_has_seen_the_end(client).await;
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_client_that_loses_its_connection_again_while_it_is_shown_the_end_still_gets_it() -> Outcome {
    for second_cut in (0..500).step_by(20) {
        let link = Link::to(&Server::new(&Host::new(), admit).rooms(|_| Ok(auction()))).delay(ms(50));
        let client = join(&link, "1").await?;
        wait(9_000).await;
        link.stall(ms(2_000));
        link.cut();
        wait(2_000 + second_cut).await;
        link.cut();
        assert_has_seen_the_end(&client).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_finished_match_is_let_go_with_its_server_or_after_a_minute_when_any_client_comes() -> Outcome {
    for drops_server in [true, false] {
        let (host, held) = (Host::new(), Arc::new(()));
        let is_held = Arc::downgrade(&held);
        let net = Net::view(move |(), _| Arc::strong_count(&held));
        Loop::builder(()).name("room").serve(net).stop_at(ms(1_000)).spawn_on(&host)?.detach();
        let link = Link::to(&Server::new(&host, admit));
        join::<usize>(&link, "1").await?.ended().await;
        wait(10_000).await;
        assert_eq!(is_held.strong_count(), 1);
        if drops_server {
            drop(link);
        } else {
            wait(50_000).await;
            assert!(join::<usize>(&link, "2").await.is_err());
        }
        assert_eq!(is_held.strong_count(), 0);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn players_see_the_end_of_a_match_whose_deadline_has_passed_during_a_restart() -> Outcome {
    let folder = tempfile::tempdir()?;
    let start = |host: &Host, version: &'static str| {
        let file = folder.path().join("room.snap");
        let make = move |_: &str| Ok(auction().game_version(version).restore_if_exists(&file).save_on_end(&file));
        Server::new(host, admit).rooms(make)
    };
    let host = Host::new();
    let link = Link::to(&start(&host, "1")).delay(ms(30));
    let clients = [join(&link, "1").await?, join(&link, "2").await?];
    wait(7_000).await;
    host.shutdown().await?;

    // This deploy cannot read the file, and the clients wait for one that can.
    link.point_to(&start(&Host::new(), "2"));
    wait(5_000).await;
    link.point_to(&start(&Host::new(), "1"));
    for client in &clients {
        assert_has_seen_the_end(client).await;
    }
    assert_eq!(*join::<Option<u64>>(&link, "1").await?.view(), None, "a new client gets a new match");
    Ok(())
}
