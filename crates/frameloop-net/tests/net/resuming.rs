//! Reconnects, moves, upgrades, rewinds and crashes, one by one. `simulation.rs` mixes them.

use frameloop::replay::Snapshot;
use frameloop::{Host, Input, Loop, Output, Stage};
use frameloop_net::wire::Up;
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

#[tokio::test(start_paused = true)]
async fn a_player_whose_place_a_crash_has_given_back_to_one_who_left_waits_for_it() -> Outcome {
    let pair = || game_with(|net| net.max_players(2));
    let mut rig = Rig::new(pair())?;
    let (_stays, leaves) = (rig.player("1").await?, rig.player("2").await?);
    let snapshot = rig.game.handle().snapshot().await?;
    leaves.leave().await?;
    let newcomer = rig.player("3").await?;
    rig.game.handle().abandon();
    rig.replace(pair().restore(snapshot))?;
    wait(15_000).await;
    assert_eq!(newcomer.status().state, ClientState::Playing);
    Ok(())
}

/// A file for each version of the saved list of clients. Its player had sent these messages to a paused match, whose share of the
/// shots holds four. Never regenerate them.
#[tokio::test(start_paused = true)]
async fn a_kept_snapshot_knows_which_messages_its_game_has() -> Outcome {
    for file in [&include_bytes!("../files/clients-1.snap")[..], include_bytes!("../files/clients-2.snap")] {
        let rig = Rig::new(game().restore(Snapshot::read(file)?))?;
        rig.game.handle().resume().await?;
        let mut client = Bare::enter(&rig.link, "1").await;
        let message = |number, input, value| Up::Message { number, input, seen_us: 0, step: None, value };
        let shots = (1..=5).map(|number| message(number, 1, &b"null"[..]));
        client.0.send(bytes_of(&Vec::from_iter(shots.chain([message(6, 0, br#"[0, "hello"]"#)])))).await;
        wait(100).await;
        let log = rig.log().await?;
        let count = |word| log.iter().filter(|line| line.contains(word)).count();
        assert_eq!(["came", "shot", "said"].map(count), [1, 5, 1], "{log:?}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_look_at_the_past_turns_nobody_out() -> Outcome {
    let rig = Rig::new(game().keep_past(ms(60_000)))?;
    let handle = rig.game.handle();
    handle.update(|world| world.banned.push(1)).await?;
    wait(1_000).await;
    handle.update(|world| world.banned.clear()).await?;
    let client = rig.player("1").await?;
    wait(1_000).await;
    let present = handle.pause().await?.frame();
    handle.rewind_to(30).await?;
    wait(200).await;
    rig.link.cut();
    wait(200).await;
    handle.rewind_to(present).await?;
    handle.resume().await?;
    wait(1_000).await;
    assert_eq!((client.status().state, rig.log().await?.len()), (ClientState::Playing, 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn going_forward_within_the_past_and_on_from_there_is_one_going_back() -> Outcome {
    let rig = Rig::new(game().keep_past(ms(60_000)))?;
    let (handle, client) = (rig.game.handle(), rig.player("1").await?);
    wait(2_000).await;
    handle.pause().await?;
    for frame in [30, 60] {
        handle.rewind_to(frame).await?;
        wait(200).await;
    }
    handle.resume().await?;
    wait(200).await;
    assert_eq!(client.status().times_gone_back, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn one_whom_a_rewind_brings_back_to_a_full_room_does_not_sit_down_again() -> Outcome {
    let rig = Rig::new(game().keep_past(ms(60_000)))?;
    let leaves = rig.player("1").await?;
    wait(1_000).await;
    leaves.leave().await?;
    let mut others = Vec::new();
    for player in ["2", "3", "4", "5"] {
        wait(100).await;
        others.push(rig.player(player).await?);
    }
    wait(100).await;
    let handle = rig.game.handle();
    handle.pause().await?;
    handle.rewind_to(30).await?;
    handle.resume().await?;
    wait(1_000).await;
    let log = Vec::from_iter(rig.log().await?.into_iter().filter(|line| line.starts_with('1')));
    assert_eq!(log, ["1 came as p1", "1 sat", "1 left", "1 rose"]);
    Ok(())
}
