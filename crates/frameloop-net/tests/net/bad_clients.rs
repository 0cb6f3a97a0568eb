//! Clients that break the rules get a clear close, and harm no other.

use frameloop_net::wire::{Greeting, Up, Why};
use frameloop_net::{ClientState, Error};

use crate::rig::*;

fn value(value: &impl serde::Serialize) -> Vec<u8> {
    frameloop_value::to_vec(value).unwrap()
}

fn message(number: u64, input: u32, value: &[u8]) -> Up<'_> {
    Up::Message { number, input, seen_us: u64::MAX, step: None, value }
}

#[tokio::test(start_paused = true)]
async fn a_bad_greeting_is_told_what_is_wrong() -> Outcome {
    let rig = Rig::new(game())?;
    let good = greeting("1").to_bytes();
    let cases = [
        (b"GET / HTTP/1.1".to_vec(), "the first message is no greeting of frameloop-net"),
        ([b"fl\x02", &good[3..]].concat(), "the client speaks version 2 of the format, and the server 1"),
        (good[..6].to_vec(), "a packet cannot be read"),
        ([&good[..], &[0]].concat(), "the greeting is too long"),
        (Greeting { room: "a\nb".into(), ..greeting("1") }.to_bytes(), "no control character"),
        (greeting(&"x".repeat(9_000)).to_bytes(), "the token has 9000 bytes, and the limit is 8192"),
        (vec![0; 40_000], "a message has over 32768 bytes"),
    ];
    for (bytes, expected) in cases {
        let mut bare = Bare(rig.link.open());
        bare.0.send(bytes).await;
        let (why, reason) = bare.close().await.unwrap();
        assert!(why == Why::Failed && reason.contains(expected), "{reason}");
    }
    assert!(rig.log().await?.is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn connections_that_never_greet_make_way_and_time_out() -> Outcome {
    let rig = Rig::new(game())?;
    let start = tokio::time::Instant::now();
    let mut silent = Vec::from_iter((0..1_100).map(|_| Bare(rig.link.open())));
    rig.player("1").await?;
    assert_eq!(silent.remove(0).close().await.unwrap().1, "too many connections have yet to greet");
    assert!(start.elapsed() < ms(100));
    assert_eq!(silent.pop().unwrap().close().await.unwrap().1, "no greeting has come in 5 s");
    assert_eq!(start.elapsed(), ms(5_000));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_bad_packet_closes_its_sender_alone() -> Outcome {
    let rig = Rig::new(game())?;
    let honest = rig.player("1").await?;
    let (said, number, text) = (value(&(0, "hi")), value(&1), value(&"left"));
    let control = |count, value| Up::Control { branch: 0, step: 1, count, value };
    let cases = [
        ("2", vec![0xff; 9], "a packet cannot be read"),
        ("2", bytes_of(&[message(1, 2, &said)]), "the room offers this viewer no input number 2"),
        ("2", bytes_of(&[message(1, 0, &number)]), "a message does not fit the input \"say\""),
        ("2", bytes_of(&[message(1, 0, &[0; 20_000])]), "a message's value has over 16384 bytes"),
        ("2", bytes_of(&[control(1, &text)]), "a control does not fit the game's"),
        ("2", bytes_of(&[control(u64::MAX, &number)]), "is for over 128 steps"),
        ("2", bytes_of(&[Up::Seen(1_000)]), "the client has seen a view that was not sent"),
        ("2", bytes_of(&[Up::Heard { output: 0, count: 5 }]), "the client's count of events"),
        ("2", bytes_of(&[Up::Heard { output: 1, count: 0 }]), "the room offers no output number 1"),
        ("watch", bytes_of(&[message(1, 0, &said)]), "the room offers this viewer no input number 0"),
        ("watch", bytes_of(&[control(1, &number)]), "the room offers this viewer no controls"),
    ];
    for (token, bytes, expected) in cases {
        let mut bare = Bare::enter(&rig.link, token).await;
        bare.0.send(bytes).await;
        let (why, reason) = bare.close().await.unwrap();
        assert!(why == Why::Failed && reason.contains(expected), "{reason}");
    }
    assert_eq!(rig.log().await?, ["1 came as p1", "2 came as p2", "1 sat", "2 sat"]);
    assert_eq!(honest.status().state, ClientState::Playing);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_flood_is_closed_and_takes_no_more_than_its_share_of_an_input() -> Outcome {
    let rig = Rig::new(game())?;
    let mut bare = Bare::enter(&rig.link, "2").await;
    for _ in 0..4_000 {
        bare.0.send(Vec::new()).await;
    }
    assert_eq!(bare.close().await.unwrap().1, "the client has flooded the server");

    let mut bare = Bare::enter(&rig.link, "2").await;
    rig.game.handle().pause().await?;
    let said = value(&(0, "spam"));
    bare.0.send(bytes_of(&Vec::from_iter((1..100).map(|number| message(number, 0, &said))))).await;
    assert!(bare.close().await.unwrap().1.contains("over 32 messages or 24576 bytes that are not yet accepted"));
    assert_eq!(rig.game.handle().status().ports()[1].depth(), 4);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn another_players_number_and_session_are_of_no_use() -> Outcome {
    let rig = Rig::new(game())?;
    let mut victim = Bare::enter(&rig.link, "1").await;
    // It has the same session, and the format has no place for a player's number.
    let mut thief = Bare::enter(&rig.link, "2").await;
    let (one, nothing) = (value(&1), value(&()));
    let step = rig.game.handle().status().steps("fixed").unwrap();
    let packets = [Up::Control { branch: 0, step: step + 1, count: 5, value: &one }, message(1, 1, &nothing)];
    thief.0.send(bytes_of(&packets)).await;
    wait(500).await;
    victim.0.send(bytes_of(&[message(1, 0, &value(&(0, "still me")))])).await;
    wait(50).await;
    let world = rig.game.shutdown().await?;
    assert_eq!(world.places, [(1, 0), (2, 15)].into());
    assert_eq!(world.log[4..], [format!("2 shot in {} seeing 83333", step + 1), "1 said still me".into()]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_is_closed_after_ten_seconds() -> Outcome {
    let rig = Rig::new(game())?;
    let bare = Bare::enter(&rig.link, "1").await;
    assert_eq!(bare.close().await, Some((Why::Again, "the client has been silent for 10 s".into())));
    assert_eq!(rig.game.handle().status().elapsed().as_secs(), 10);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_honest_client_is_stopped_before_it_breaks_a_rule() -> Outcome {
    let rig = Rig::new(game())?;
    let (mut player, watcher) = (rig.player("1").await?, rig.player("watch").await?);
    let offered = "the room offers this viewer no input named \"sya\" (offered: say, shots)";
    assert_eq!(player.send("sya", &()).unwrap_err().to_string(), offered);
    assert!(matches!(player.recv::<()>("sad").await, Err(Error::NotOffered { .. })));
    assert!(matches!(player.send("say", &(0, "x".repeat(20_000))), Err(Error::Invalid { .. })));
    assert!(matches!(watcher.send("say", &(0, "")), Err(Error::NotOffered { .. })));
    assert_eq!(watcher.set_control(&1).unwrap_err().to_string(), "the room offers this viewer no controls");

    for _ in 0..300 {
        player.send("say", &(9, "x".repeat(16_000)))?;
    }
    wait(40_000).await;
    assert_eq!((rig.log().await?.len(), player.status().problem), (302, None));
    assert!(rig.link.bytes_up() < 301 * 16_050 + 20_000, "nothing was sent twice");
    Ok(())
}
