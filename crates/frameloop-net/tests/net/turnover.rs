//! Players who come and go faster than frames run, and who crowd each other.

use std::time::Duration;

use frameloop::{Host, Input, Loop, Stage, StepInput};
use frameloop_net::{Admit, Arrival, Client, Hello, Link, Message, Net, Serve, Server};
use tokio::time::timeout;

use crate::rig::{Outcome, Places, Rig, admit, game, game_with, join, ms, wait};

#[tokio::test(start_paused = true)]
async fn the_game_hears_who_has_left_before_it_hears_who_has_the_place() -> Outcome {
    let rig = Rig::new(game_with(|net| net.max_players(1)))?;
    let first = rig.player("1").await?;
    wait(100).await;
    rig.game.handle().pause().await?;
    first.leave().await?;
    let _second = rig.player("2").await?;
    rig.game.handle().resume().await?;
    wait(500).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 sat", "1 rose", "1 left", "2 came as p2", "2 sat"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_player_who_leaves_and_joins_again_in_a_pause_is_told_as_both() -> Outcome {
    let rig = Rig::new(game())?;
    let first = rig.player("1").await?;
    wait(100).await;
    rig.game.handle().pause().await?;
    first.leave().await?;
    let again = rig.player("1").await?;
    again.send("say", &(0, "back"))?;
    wait(100).await;
    rig.game.handle().resume().await?;
    wait(20_000).await;
    let mut log = rig.log().await?;
    log[5..].sort();
    assert_eq!(log, ["1 came as p1", "1 sat", "1 rose", "1 left", "1 came as p1", "1 said back", "1 sat"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_paused_room_keeps_no_more_than_twice_its_players_who_have_left() -> Outcome {
    let rig = Rig::new(game().paused())?;
    for player in 1..=8 {
        rig.player(&player.to_string()).await?.leave().await?;
    }
    assert!(timeout(ms(5_000), rig.player("9")).await.is_err());
    rig.game.handle().resume().await?;
    rig.player("9").await?;
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn players_with_a_backlog_do_not_keep_another_out_of_an_input() -> Outcome {
    let notes = Input::<Message<()>>::new("notes", 8);
    let room = Loop::builder(Vec::new()).serve(Net::view(|_: &Vec<u64>, _| ()).messages(&notes));
    let rig = Rig::new(room.on_input(Stage::Early, &notes, |senders, note, _| senders.push(note.player())))?;
    let mut clients = Vec::new();
    for player in 1..=7 {
        clients.push(rig.join::<()>(&player.to_string()).await?);
    }
    for _ in 0..300 {
        for busy in &clients[..6] {
            busy.send("notes", &())?;
        }
    }
    wait(100).await;
    clients[6].send("notes", &())?;
    wait(200).await;
    let senders = rig.game.handle().with(Vec::clone).await?;
    assert!(senders.contains(&7) && senders.len() < 300, "{senders:?}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_first_view_of_an_on_demand_room_has_the_present_time() -> Outcome {
    let rig = Rig::new(Loop::builder(()).on_demand().serve(Net::view(|(), _| ())))?;
    wait(86_400_000).await;
    assert!(rig.join::<()>("watch").await?.status().elapsed >= Duration::from_secs(86_400));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_view_after_an_update_of_an_on_demand_room_has_the_present_time() -> Outcome {
    let rig = Rig::new(Loop::builder(0).on_demand().serve(Net::shared_view(u8::clone)))?;
    let mut client = rig.join::<u8>("watch").await?;
    wait(40_000).await;
    rig.game.handle().update(|state| *state = 9).await?;
    while *client.changed().await? != 9 {}
    assert!(client.status().elapsed >= Duration::from_secs(40));

    // Updates that come faster than views starve none.
    for update in 10..110 {
        rig.game.handle().update(move |state| *state = update).await?;
        wait(10).await;
        assert!(update - *client.view() <= 6, "{} at {update}", client.view());
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn any_room_passes_over_those_that_have_begun_and_makes_none_for_a_player_whom_all_refuse() -> Outcome {
    let pairs = |_: &str| {
        let arrivals = Input::<Arrival>::new("arrivals", 8);
        let net = Net::view(|_: &Vec<u64>, _| ()).arrivals(&arrivals).turn_out(|seated, viewer| {
            let player = viewer.player()?;
            (player == 99 || seated.len() == 2 && !seated.contains(&player)).then(|| "not you".into())
        });
        Ok(Loop::builder(Vec::new()).serve(net).on_input(Stage::Early, &arrivals, |seated, arrival, _| {
            if let Arrival::Came { player, .. } = arrival {
                seated.push(player);
            }
        }))
    };
    let host = Host::new();
    let any = async |hello: Hello| Ok(Admit::player(hello.token().parse().unwrap()).in_any_room("open-"));
    let link = Link::to(&Server::new(&host, any).rooms(pairs));
    let mut clients = Vec::new();
    for player in 1..=6 {
        clients.push(join::<()>(&link, &player.to_string()).await?);
        wait(100).await;
    }
    assert_eq!(host.len(), 3);
    for _ in 0..5 {
        assert!(join::<()>(&link, "99").await.is_err_and(|error| error.to_string() == "refused: not you"));
    }
    assert_eq!(host.len(), 4);

    // These fill the empty room, and those are all turned out of the same ones.
    for (pair, rooms) in [(["7", "8"], 4), (["9", "10"], 5)] {
        let (first, second) = tokio::try_join!(join::<()>(&link, pair[0]), join::<()>(&link, pair[1]))?;
        clients.extend([first, second]);
        wait(100).await;
        assert_eq!(host.len(), rooms);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_made_room_is_not_ended_in_a_pause_while_a_player_may_come_back() -> Outcome {
    let host = Host::new();
    let link = Link::to(&Server::new(&host, admit).rooms(|_| Ok(game())));
    let client: Client<Places> = join(&link, "1").await?;
    wait(100).await;
    let room = host.find("room").ok_or("no room")?;
    room.pause().await?;
    drop(client);
    wait(600_000).await;
    room.resume().await?;
    wait(120_000).await;
    assert!(host.is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_player_whose_messages_are_stuck_in_a_pause_still_gives_the_place_up() -> Outcome {
    let rig = Rig::new(game().paused())?;
    let client = rig.player("1").await?;
    client.send("say", &(0, "hello"))?;
    assert!(matches!(client.leave().await, Err(frameloop_net::Error::Backlog { count: 1, .. })));
    wait(100).await;
    rig.game.handle().resume().await?;
    wait(1_000).await;
    assert_eq!(rig.log().await?, ["1 came as p1", "1 left"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_made_room_that_all_have_left_is_ended_in_a_pause_too() -> Outcome {
    let host = Host::new();
    let link = Link::to(&Server::new(&host, admit).rooms(|_| Ok(game())));
    let client: Client<Places> = join(&link, "1").await?;
    wait(100).await;
    host.find("room").ok_or("no room")?.pause().await?;
    client.leave().await?;
    wait(62_000).await;
    assert!(host.is_empty());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn any_room_passes_over_a_begun_one_that_all_have_left_and_makes_only_one_with_a_bot_for_a_refused_player()
-> Outcome {
    for has_bot in [false, true] {
        let solo = move |_: &str| {
            let controls = StepInput::<()>::new("controls", 4);
            let bot = has_bot.then(|| controls.join(0)).transpose()?;
            let net = Net::view(|_: &Option<u64>, _| ()).controls(&controls).turn_out(|first, viewer| {
                let player = viewer.player()?;
                (player == 99 || first.is_some_and(|first| first != player)).then(|| "not you".into())
            });
            Ok(Loop::builder(None).serve(net).on_step_input(Stage::Fixed, &controls, move |first, player, _, _| {
                *first = first.or(Some(player).filter(|_| bot.as_ref().is_none_or(|bot| bot.player() != player)));
            }))
        };
        let host = Host::new();
        let any = async |hello: Hello| Ok(Admit::player(hello.token().parse().unwrap()).in_any_room("open-"));
        let link = Link::to(&Server::new(&host, any).rooms(solo));
        for player in ["1", "2"] {
            let client = join::<()>(&link, player).await?;
            wait(100).await;
            client.leave().await?;
            wait(100).await;
        }
        for pause in [0, 0, 0, 6_000, 6_000, 6_000] {
            wait(pause).await;
            assert!(join::<()>(&link, "99").await.is_err_and(|error| error.to_string() == "refused: not you"));
        }
        assert_eq!(host.len(), 3);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn any_room_passes_over_one_whose_door_has_shut_before_a_player_came() -> Outcome {
    let lobby = || {
        let net = Net::view(|_: &bool, _| ());
        let net = net.turn_out(|is_shut, viewer| viewer.player().filter(|_| *is_shut).map(|_| "it has begun".into()));
        Loop::builder(false)
            .serve(net)
            .system(Stage::Late, "shut", |is_shut, tick| *is_shut = tick.elapsed() > ms(10_000))
    };
    let any = async |hello| Ok(admit(hello).await?.in_any_room("open-"));
    let host = Host::new();
    let _shut = lobby().name("open-first").spawn_on(&host)?;
    wait(11_000).await;

    let without_new_rooms = Link::to(&Server::new(&host, any));
    assert_eq!(join::<()>(&without_new_rooms, "1").await.unwrap_err().to_string(), "refused: it has begun");
    let client = join::<()>(&Link::to(&Server::new(&host, any).rooms(move |_| Ok(lobby()))), "1").await?;
    assert_ne!(client.status().room, "open-first");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn any_room_makes_ever_fewer_for_a_banned_player_and_one_when_the_ban_is_lifted() -> Outcome {
    let (ban, is_banned) = tokio::sync::watch::channel(true);
    let room = move |_: &str| {
        let net = Net::view(|_: &bool, _| ()).turn_out(|is_banned, _| is_banned.then(|| "banned".into()));
        Ok(Loop::builder(*is_banned.borrow()).on_demand().serve(net))
    };
    let host = Host::new();
    let link = Link::to(&Server::new(&host, async |hello| Ok(admit(hello).await?.in_any_room("open-"))).rooms(room));
    for _ in 0..60 {
        assert_eq!(join::<()>(&link, "1").await.unwrap_err().to_string(), "refused: banned");
        wait(10_000).await;
    }
    assert_eq!(host.len(), 4, "they are made after 0, 1, 3 and 7 minutes");
    ban.send_replace(false);
    wait(360_000).await;
    join::<()>(&link, "1").await?;
    Ok(())
}
