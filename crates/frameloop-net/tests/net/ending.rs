//! A match's end, as its clients see it.

use std::sync::Arc;

use frameloop::{Host, Input, Loop, Output, Stage};
use frameloop_net::{Client, ClientState, Error, Link, Message, Net, Serve, Server};
use tokio::time::timeout;

use crate::rig::*;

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
    assert!(matches!(timeout(ms(60_000), client.ended()).await, Ok(Error::Over { .. })), "{:?}", client.status());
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
async fn a_finished_match_is_let_go_with_its_host_or_after_a_minute_when_any_client_comes() -> Outcome {
    for drops_host in [true, false] {
        let (host, held) = (Host::new(), Arc::new(()));
        let is_held = Arc::downgrade(&held);
        let net = Net::view(move |(), _| Arc::strong_count(&held));
        Loop::builder(()).name("room").serve(net).stop_at(ms(1_000)).spawn_on(&host)?.detach();
        let link = Link::to(&Server::new(&host, admit));
        join::<usize>(&link, "1").await?.ended().await;
        wait(10_000).await;
        assert_eq!(is_held.strong_count(), 1);
        if drops_host {
            drop((host, link));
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
async fn players_see_the_end_of_a_restored_match_that_has_finished_before_any_came_back() -> Outcome {
    for is_same_host in [true, false] {
        let rig = Rig::new(auction())?;
        let client = rig.join("1").await?;
        let snapshot = rig.game.handle().snapshot_and_stop().await?;
        wait(20_000).await;
        let host = if is_same_host { rig.host.clone() } else { Host::new() };
        auction().name("room").restore(snapshot).spawn_on(&host)?.join().await?;
        rig.link.point_to(&Server::new(&host, admit));
        assert_has_seen_the_end(&client).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn each_server_of_a_host_shows_the_end() -> Outcome {
    let rig = Rig::new(auction())?;
    let link = Link::to(&Server::new(&rig.host, admit));
    let clients = [rig.join("1").await?, join(&link, "2").await?];
    wait(9_000).await;
    link.stall(ms(2_000));
    link.cut();
    for client in &clients {
        assert_has_seen_the_end(client).await;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_client_that_is_long_away_over_a_move_and_the_end_makes_no_new_room() -> Outcome {
    let rig = Rig::new(auction())?;
    let client = rig.join::<Option<u64>>("1").await?;
    rig.link.stall(ms(100_000));
    rig.link.cut();
    let host = Host::new();
    auction().name("room").restore(rig.game.handle().snapshot_and_stop().await?).spawn_on(&host)?.detach();
    rig.link.point_to(&Server::new(&host, admit).rooms(|_| Ok(auction())));
    wait(105_000).await;
    assert!(matches!(client.status().state, ClientState::Ended(Error::Over { .. })), "{:?}", client.status());
    assert_eq!(host.len(), 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_that_a_client_never_heard_of_does_not_end_its_next_one() -> Outcome {
    let link = Link::to(&Server::new(&Host::new(), admit).rooms(|_| Ok(auction()))).delay(ms(50));
    let _first = join::<Option<u64>>(&link, "1").await?;
    wait(8_000).await;
    let lose_the_welcome = async {
        wait(75).await;
        link.stall(ms(3_000));
        link.cut();
    };
    let (client, ()) = tokio::join!(join::<Option<u64>>(&link, "2"), lose_the_welcome);
    let client = client?;
    link.cut();
    wait(2_000).await;
    assert_eq!((client.status().state, *client.view()), (ClientState::Playing, None));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_winning_move_counts_as_delivered_though_its_acknowledgement_is_lost() -> Outcome {
    let moves = Input::<Message<u8>>::new("moves", 16);
    let room = Loop::builder(0).on_demand().serve(Net::shared_view(u8::clone).messages(&moves));
    let rig = Rig::new(room.on_input(Stage::Early, &moves, |last, message, tick| {
        *last = message.into_value();
        tick.stop();
    }))?;
    let link = rig.link.clone().delay(ms(50));
    let client = join::<u8>(&link, "1").await?;
    client.send("moves", &7)?;
    wait(80).await;
    link.cut();
    client.ended().await;
    assert_eq!(*client.view(), 7);
    Ok(client.leave().await?)
}
