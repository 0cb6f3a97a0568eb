//! What an operator does from any node.

use frameloop_cluster::{NodeId, NodeState};
use futures_util::FutureExt;

use crate::rig::{Count, Database, HOUR, Local, Outcome, PAUSED, assert_says, auction, counter, ms, until};

on_both!(
    a_node_is_drained_from_another_and_hears_of_it,
    a_drain_from_another_node_says_what_cannot_move,
    nodes_are_evened_out_and_played_matches_move_last,
    a_node_that_has_died_shows_as_silent_before_its_lease_runs_out,
);

async fn a_node_is_drained_from_another_and_hears_of_it(database: Database) -> Outcome {
    let a = Local::join(&database).await?;
    a.spawn("count", "one", PAUSED).await?;
    let b = Local::join(&database).await?;
    assert!(a.left().now_or_never().is_none());
    let id = a.id();
    // Its process ends as soon as it has left.
    let process = tokio::spawn(async move { a.left().await });
    assert_eq!((b.drain_node(id).await?.moved, b.host.len()), (1, 1));
    process.await?;
    assert_says(b.drain_node(NodeId::from(99)).await, "node 99 does not collect its messages");
    assert_eq!((b.drain_node(b.id()).await?.waiting, b.nodes().await?.len()), (1, 0));
    Ok(())
}

async fn a_drain_from_another_node_says_what_cannot_move(database: Database) -> Outcome {
    let a = Local::join(&database).await?;
    a.spawn("count", "one", PAUSED).await?;
    let b = Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.game_version("v2")))).await?;
    assert_says(b.drain_node(a.id()).await, r#"the node stays, since 1 of its matches cannot move; "one""#);
    let nodes: Vec<_> = b.nodes().await?.iter().map(|node| (node.state(), node.matches)).collect();
    assert_eq!(nodes, [(NodeState::Draining, 1), (NodeState::Ready, 0)]);
    assert!(a.left().now_or_never().is_none());
    Ok(())
}

async fn nodes_are_evened_out_and_played_matches_move_last(database: Database) -> Outcome {
    let at = |address: &'static str| Local::with(&database, move |node| node.address(address).kind("count", counter));
    let a = at("a:1").await?;
    for number in 0..10 {
        a.spawn("count", &format!("match-{number}"), PAUSED).await?;
    }
    let _players = ["match-1", "match-5", "match-9"].map(|name| a.handle::<Count>(name).unwrap().enter());
    let (b, c, unreachable) = (at("b:1").await?, at("c:1").await?, at("").await?);
    let other = Local::with(&database, |node| node.address("d:1").kind("auction", auction)).await?;
    other.spawn("auction", "lot", HOUR).await?;

    assert_eq!((other.even_out().await?, other.even_out().await?), (6, 0));
    assert_eq!([&a, &b, &c, &unreachable, &other].map(|node| node.host.len()), [4, 3, 3, 0, 1]);
    assert!(["match-1", "match-5", "match-9"].iter().all(|name| a.host.find(name).is_some()));
    Ok(())
}

async fn a_node_that_has_died_shows_as_silent_before_its_lease_runs_out(database: Database) -> Outcome {
    let a = Local::with(&database, |node| node.lease(ms(4_000))).await?;
    let b = Local::join(&database).await?;
    drop(a);
    until("it is silent", async || b.nodes().await.ok().filter(|nodes| nodes[0].state() == NodeState::Silent))
        .await
        .map(drop)
}
