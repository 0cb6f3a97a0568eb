//! Who is let in, and where.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use frameloop::{Host, Input, Loop, Output, Stage, StepInput};
use frameloop_net::{Admit, Arrival, Client, ClientState, Error, Hello, Link, Message, Net, Refusal, Serve, Server};
use futures_util::future::join_all;

use crate::rig::*;

async fn enter(link: &Link, room: &str, token: &str) -> Result<Client<Places>, Error> {
    Client::connect(link, Hello::new(room, token)).await
}

async fn refusal(link: &Link, room: &str, token: &str) -> String {
    enter(link, room, token).await.unwrap_err().to_string()
}

#[tokio::test(start_paused = true)]
async fn of_twenty_who_wait_in_admit_four_play_and_the_rest_are_told_why() -> Outcome {
    let host = Host::new();
    let slow = |hello| async {
        wait(8_000).await;
        admit(hello).await
    };
    let link = Link::to(&Server::new(&host, slow).rooms(|_| Ok(game())));
    let tokens = Vec::from_iter((1..=20).map(|player| player.to_string()));
    let answers = join_all(tokens.iter().map(|token| enter(&link, "room", token))).await;
    let refusals = Vec::from_iter(answers.iter().filter_map(|answer| Some(answer.as_ref().err()?.to_string())));
    assert_eq!(refusals, ["refused: the room is full: it holds 4 players"; 16]);
    wait(100).await;
    assert_eq!((host.len(), host.find("room").unwrap().seats().len()), (1, 4));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn watchers_and_the_servers_own_seats_count_against_their_limits() -> Outcome {
    let rig = Rig::new(game_with(|net| net.max_players(2).max_watchers(1)))?;
    let _bot = rig.game.handle().step_input::<i64>("controls")?.join(99)?;
    let _there = (rig.player("1").await?, rig.player("watch").await?);
    assert_eq!(refusal(&rig.link, "room", "2").await, "refused: the room is full: it holds 2 players");
    assert_eq!(refusal(&rig.link, "room", "watch").await, "refused: the room is full: it holds 1 watchers");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_reconnect_passes_admit_with_a_fresh_token() -> Outcome {
    let host = Host::new();
    let tokens = Arc::new(Mutex::new(Vec::new()));
    let seen = tokens.clone();
    let server = Server::new(&host, move |hello: Hello| {
        seen.lock().unwrap().push(hello.token().to_owned());
        async move {
            match hello.token() {
                "t2" => Err(Refusal::try_again("the accounts are away")),
                "t4" => Err(Refusal::new("the account is closed")),
                _ => Ok(Admit::player(1).with("one")),
            }
        }
    });
    let link = Link::to(&server.rooms(|_| Ok(game())));
    let mut count = 1;
    let fresh = move || {
        count += 1;
        std::future::ready(Ok::<_, String>(format!("t{count}")))
    };
    let client = Client::<Places>::builder(&link, Hello::new("room", "t1")).fresh_token(fresh).connect().await?;
    link.cut();
    wait(1_000).await;
    assert_eq!(client.status().state, ClientState::Playing);
    link.cut();
    assert_eq!(client.ended().await.to_string(), "refused: the account is closed");
    wait(10_000).await;
    assert_eq!(*tokens.lock().unwrap(), ["t1", "t2", "t3", "t4"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_room_that_cannot_be_made_is_told_of_and_not_listed() -> Outcome {
    let host = Host::new();
    let server = Server::new(&host, admit).max_rooms(1).rooms(|name| match name {
        "lost" => Err("there is no such map".into()),
        "mad" => panic!("a secret"),
        "bare" => Ok(Loop::builder(World::default())),
        "broken" => Ok(game().system("no-such-schedule", "x", |_, _| {})),
        _ => Ok(game()),
    });
    let link = Link::to(&server);
    assert_eq!(refusal(&link, "lost", "1").await, "refused: the room cannot be made: there is no such map");
    for room in ["mad", "bare", "broken"] {
        let told = "the connection has failed: the room cannot be made; the server's log says why";
        assert_eq!(refusal(&link, room, "1").await, told);
    }
    assert!(refusal(&link, "../etc", "1").await.contains("1 to 64 ASCII letters"));
    assert_eq!(refusal(&link, "good", "a guess").await, "refused: that token is unknown");
    assert!(host.is_empty());

    let _first = enter(&link, "good", "1").await?;
    assert_eq!(refusal(&link, "next", "1").await, "could not connect: the server has as many rooms as it takes");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_serves_nothing_is_no_room() -> Outcome {
    let rig = Rig::new(Loop::builder(()))?;
    assert_eq!(refusal(&rig.link, "room", "1").await, "refused: there is no room named \"room\"");
    assert_eq!(refusal(&rig.link, "other", "1").await, "refused: there is no room named \"other\"");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_made_room_ends_after_a_minute_empty_unless_it_is_on_demand() -> Outcome {
    let host = Host::new();
    let server = Server::new(&host, admit).rooms(|name| Ok(if name == "turns" { game().on_demand() } else { game() }));
    let link = Link::to(&server);
    let clients = [enter(&link, "action", "1").await?, enter(&link, "turns", "1").await?];
    wait(100_000).await;
    drop(clients);
    wait(59_900).await;
    assert_eq!(host.len(), 2);
    wait(200).await;
    assert!(host.find("action").is_none());
    let turns = host.find("turns").unwrap().downcast::<World>().unwrap();
    assert_eq!(turns.with(|world| world.log.len()).await?, 4, "it has heard that the player left");
    assert_eq!(turns.status().present(), 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn any_room_fills_one_before_it_makes_the_next_and_spares_private_ones() -> Outcome {
    let host = Host::new();
    let _private = game().name("private").spawn_on(&host)?;
    let any = |hello| async { Ok(admit(hello).await?.in_any_room("open-")) };
    let link = Link::to(&Server::new(&host, any).rooms(|_| Ok(game())));
    let tokens = Vec::from_iter((1..=9).map(|player| player.to_string()));
    let clients = futures_util::future::try_join_all(tokens.iter().map(|token| enter(&link, "private", token))).await?;
    let rooms = Vec::from_iter(clients.iter().map(|client| client.status().room));
    link.cut();
    wait(500).await;
    assert_eq!(Vec::from_iter(clients.iter().map(|client| client.status().room)), rooms);
    assert_eq!(Vec::from_iter(host.loops().iter().map(|room| room.seats().len())), [0, 4, 4, 1]);
    assert_eq!(enter(&link, "", "2").await?.status().room, rooms[1], "a player's new client finds the player's room");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_second_client_replaces_the_first_even_if_that_was_away() -> Outcome {
    let rig = Rig::new(game())?;
    let first = rig.player("1").await?;
    let bad_link = Link::to(&rig.server);
    let second: Client<Places> = join(&bad_link, "1").await?;
    assert!(matches!(first.ended().await, Error::Replaced { .. }));

    bad_link.stall(ms(2_000));
    bad_link.cut();
    let third = rig.player("1").await?;
    assert!(matches!(second.ended().await, Error::Replaced { .. }));
    wait(20_000).await;
    assert_eq!(third.status().state, ClientState::Playing);
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_game_turns_a_player_out_and_keeps_it_out() -> Outcome {
    let rig = Rig::new(game())?;
    let client = rig.player("1").await?;
    wait(100).await;
    rig.game.handle().update(|world| world.banned.push(1)).await?;
    assert_eq!(client.ended().await.to_string(), "refused: you are banned");
    assert_eq!(refusal(&rig.link, "room", "1").await, "refused: you are banned");
    wait(100).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat", "1 rose", "1 left"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_arrival_comes_before_the_first_message_wherever_its_handler_is() -> Outcome {
    let arrivals = Input::<Arrival<String>>::new("arrivals", 1);
    let say = Input::<Message<u8>>::new("say", 8);
    let builder = Loop::builder(Vec::new())
        .schedule("slow", frameloop::Rate::hz(1))
        .idle_when_empty()
        .serve(Net::view(|_, _| ()).arrivals(&arrivals).messages(&say))
        .on_input(Stage::Early, &say, |log, message, _| log.push(format!("{} said", message.player())))
        .on_input("slow", &arrivals, |log, arrival, _| log.push(format!("{arrival:?}")));
    let rig = Rig::new(builder)?;
    let client = rig.join::<()>("1").await?;
    client.send("say", &1)?;
    drop(client);
    wait(15_000).await;
    let log = rig.game.handle().with(|log| log.clone()).await?;
    assert_eq!(log, ["Came { player: 1, data: \"p1\" }", "1 said", "Left { player: 1 }"]);
    assert!(rig.game.handle().status().is_idle());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_full_server_says_to_try_again() -> Outcome {
    let rig = Rig::new(game())?;
    let asked = Arc::new(AtomicUsize::new(0));
    let counted = asked.clone();
    let count = move |hello| {
        counted.fetch_add(1, Ordering::Relaxed);
        admit(hello)
    };
    let link = Link::to(&Server::new(&rig.host, count).max_connections(1));
    let first = enter(&link, "room", "1").await?;
    let leave = async {
        wait(3_000).await;
        first.leave().await
    };
    let (second, left) = tokio::join!(enter(&link, "room", "2"), leave);
    assert_eq!((second?.player(), left, asked.load(Ordering::Relaxed)), (Some(2), Ok(()), 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn spawn_refuses_a_net_that_does_not_fit_its_loop() {
    let refusal = |builder: frameloop::Builder<()>| builder.spawn().unwrap_err().to_string();
    let net = || Net::view(|_: &(), _| ());
    let say = Input::<Message<u8>>::serializable("say", 8);
    let arrivals = Input::<Arrival>::serializable("arrivals", 8);
    let controls = StepInput::<u8>::new("controls", 2);
    assert!(refusal(Loop::builder(()).serve(net().messages(&say))).ends_with("add it with Builder::on_input"));
    assert!(refusal(Loop::builder(()).serve(net().events(&Output::<u8>::new("o", 1)))).ends_with("Builder::output"));
    let seated = || Loop::builder(()).on_step_input(Stage::Fixed, &controls, |_, _, _, _| {});
    assert_eq!(
        refusal(seated().serve(net().controls(&controls).max_players(3))),
        "max_players is 3, but the controls have 2 seats"
    );
    assert!(refusal(seated().serve(net().controls(&controls).controls(&controls))).contains("called twice"));
    let late = Loop::builder(()).keep_past(ms(1_000)).on_input(Stage::Late, &arrivals, |_, _, _| {});
    assert!(refusal(late.serve(net().arrivals(&arrivals))).contains("handle \"arrivals\" in Stage::Early"));
}

#[tokio::test(start_paused = true)]
async fn connections_do_not_keep_a_loop_alive() -> Outcome {
    let Rig { host, link, game, .. } = Rig::new(game())?;
    let client = enter(&link, "room", "1").await?;
    drop(game);
    wait(1_000).await;
    assert!(host.is_empty());
    assert_eq!(client.status().problem.as_deref(), Some("there is no room named \"room\" now"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_room_that_idles_has_let_its_absent_players_go() -> Outcome {
    let controls = StepInput::<u8>::new("controls", 1);
    let builder = Loop::builder(()).idle_when_empty().on_step_input(Stage::Fixed, &controls, |_, _, _, _| {});
    let rig = Rig::new(builder.serve(Net::view(|_, _| ()).controls(&controls)))?;
    drop(rig.join::<()>("1").await?);
    wait(9_900).await;
    assert!(rig.join::<()>("2").await.is_err(), "the place is kept");
    wait(200).await;
    assert!(rig.game.handle().status().is_idle());
    assert_eq!(rig.join::<()>("2").await?.player(), Some(2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_guests_number_is_the_hash_of_a_secret_that_is_long_enough() -> Outcome {
    let server =
        Server::new(&Host::new(), |hello: Hello| async move { Ok(Admit::guest(hello.token())?.with("guest")) });
    let link = Link::to(&server.rooms(|_| Ok(game())));
    assert_eq!(enter(&link, "a", &"a".repeat(32)).await?.player(), Some(0x3ba3_f5f4_3b92_6026));
    assert!(refusal(&link, "a", &"a".repeat(31)).await.contains("32 bytes or more"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn seeing_clients_off_ends_with_the_last_connection_or_after_three_seconds() -> Outcome {
    let host = Host::new();
    let server = Server::new(&host, |_| async { Ok(Admit::watcher()) }).rooms(|_| Ok(game()));
    let client = enter(&Link::to(&server), "a", "").await?;
    let began = tokio::time::Instant::now();
    server.see_off().await;
    assert_eq!((began.elapsed(), client.status().state), (ms(3_000), ClientState::Playing));

    host.shutdown().await?;
    server.see_off().await;
    assert!(began.elapsed() < ms(3_100));
    wait(10).await;
    assert_eq!(client.status().state, ClientState::Reconnecting);
    Ok(())
}
