use std::time::Duration;

use frameloop_cluster::MatchState;
use tokio::time::timeout;

use crate::rig::{
    Cluster, Database, Findings, Options, Outcome, Process, assert_says, ms, runs_on, until, until_match,
};

on_both!(
    a_killed_node_is_taken_over_from_its_checkpoint,
    a_source_that_dies_once_it_has_stopped_the_match_is_a_crash,
    a_source_that_dies_once_it_has_let_go_loses_nothing,
    a_target_that_dies_once_it_has_claimed_loses_nothing,
    a_target_that_dies_once_it_has_started_is_a_crash,
    a_drain_whose_only_target_dies_leaves_the_match_for_the_next_node,
    a_spawn_does_not_wait_long_for_a_node_that_dies_as_it_starts_the_match,
    a_match_that_kills_its_nodes_is_set_aside_and_its_neighbours_are_not,
    running_for_a_while_clears_the_count_of_takeovers,
);

/// Many leases, but less than the 30 s for which a node waits for the answer of one that is alive.
const SOON: Duration = Duration::from_secs(25);

async fn a_killed_node_is_taken_over_from_its_checkpoint(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let (a, b) = (cluster.start(Options::default()).await?, cluster.start(Options::default()).await?);
    cluster.spawn("one").await?;
    cluster.saved("one").await?;
    a.signal("KILL").await?;
    runs_on(&cluster.asker, "one", b.id).await?;
    let findings = cluster.check([a, b]).await?;
    findings.assert_sound();
    let [before, after] = &findings.runs["one"][..] else { panic!("{:?}", findings.branches("one")) };
    assert!((1..=before.last_step()).contains(&after.from_step) && after.branch == 1);
    Ok(())
}

/// Moves a match, while its source or its target dies at that step.
async fn move_with_a_death(database: Database, steps: [Option<&str>; 2]) -> Outcome<Findings> {
    let mut cluster = Cluster::new(database).await?;
    let [at_source, at_target] = steps.map(|step| Options { dies_at: step.map(String::from), ..Options::default() });
    let source = cluster.start(at_source).await?;
    cluster.spawn("one").await?;
    cluster.saved("one").await?;
    let target = cluster.start(at_target).await?;
    let (asker, to) = (cluster.asker.clone(), target.id);
    let moved = tokio::spawn(async move { asker.move_to("one", to).await });
    let (mut dead, survivor) = if steps[0].is_some() { (source, target) } else { (target, source) };
    until("its death", async || dead.has_ended().then_some(())).await?;
    timeout(SOON, runs_on(&cluster.asker, "one", survivor.id)).await??;
    if steps[1].is_some() {
        assert_says(moved.await?, "the match has not moved");
    }
    let findings = cluster.check([survivor]).await?;
    findings.assert_sound();
    Ok(findings)
}

fn lost_steps(findings: &Findings) -> u64 {
    let runs = &findings.runs["one"];
    runs[0].last_step() - runs[runs.len() - 1].from_step
}

async fn a_source_that_dies_once_it_has_stopped_the_match_is_a_crash(database: Database) -> Outcome {
    let findings = move_with_a_death(database, [Some("stopped for a move"), None]).await?;
    assert!(findings.branches("one") == [0, 1] && findings.runs["one"][1].from_step > 0);
    Ok(())
}

async fn a_source_that_dies_once_it_has_let_go_loses_nothing(database: Database) -> Outcome {
    let findings = move_with_a_death(database, [Some("released"), None]).await?;
    assert_eq!((findings.branches("one"), lost_steps(&findings)), (vec![0, 0], 0));
    Ok(())
}

async fn a_target_that_dies_once_it_has_claimed_loses_nothing(database: Database) -> Outcome {
    let findings = move_with_a_death(database, [None, Some("claimed")]).await?;
    assert_eq!((findings.branches("one"), lost_steps(&findings)), (vec![0, 1], 0));
    Ok(())
}

async fn a_target_that_dies_once_it_has_started_is_a_crash(database: Database) -> Outcome {
    let findings = move_with_a_death(database, [None, Some("started")]).await?;
    assert_eq!((findings.branches("one"), lost_steps(&findings)), (vec![0, 0, 1], 0));
    Ok(())
}

fn dying_at_a_claim() -> Options {
    Options { dies_at: Some("claimed".into()), ..Options::default() }
}

async fn a_drain_whose_only_target_dies_leaves_the_match_for_the_next_node(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let mut source = cluster.start(Options::default()).await?;
    cluster.spawn("one").await?;
    let mut target = cluster.start(dying_at_a_claim()).await?;
    // It would notice the death.
    cluster.asker.leave().await?;
    assert!(timeout(SOON, source.drain()).await?? && target.has_ended());
    let info = cluster.asker.find("one").await?.ok_or("it is gone")?;
    assert_eq!((info.state, info.node), (MatchState::Live, None));
    Ok(())
}

async fn a_spawn_does_not_wait_long_for_a_node_that_dies_as_it_starts_the_match(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let survivor = cluster.start(Options::default()).await?;
    cluster.spawn("busy").await?;
    let mut dead = cluster.start(dying_at_a_claim()).await?;
    timeout(SOON, cluster.spawn("one")).await??;
    assert!(dead.has_ended());
    runs_on(&cluster.asker, "one", survivor.id).await
}

async fn a_match_that_kills_its_nodes_is_set_aside_and_its_neighbours_are_not(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let options = Options { lease: ms(800), cleared_after: ms(1_500), ..Options::default() };
    let mut node: Process = cluster.start(options.clone()).await?;
    let neighbours = ["a", "b", "m", "n", "o", "p"];
    for name in neighbours.into_iter().chain(["killer"]) {
        cluster.spawn(name).await?;
    }
    // One node at a time, started again whenever it dies: the hardest case for the neighbours.
    let mut deaths = 0;
    while cluster.asker.find("killer").await?.unwrap().state == MatchState::Live {
        if node.has_ended() {
            (deaths, node) = (deaths + 1, cluster.start(options.clone()).await?);
        }
        tokio::time::sleep(ms(20)).await;
    }
    let killer = cluster.asker.find("killer").await?.unwrap();
    assert_eq!((killer.state, killer.takeovers), (MatchState::SetAside, deaths - 1));
    assert!((4..=6).contains(&deaths) && cluster.asker.checkpoint("killer").await?.is_some(), "{deaths}");
    for name in neighbours {
        until_match(&cluster.asker, name, |info| info.node.is_some() && info.takeovers == 0).await?;
    }
    cluster.check([node]).await?.assert_sound();
    Ok(())
}

async fn running_for_a_while_clears_the_count_of_takeovers(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let options = Options { lease: ms(800), cleared_after: ms(400), ..Options::default() };
    let mut node = cluster.start(options.clone()).await?;
    cluster.spawn("one").await?;
    for _ in 0..4 {
        node.signal("KILL").await?;
        node = cluster.start(options.clone()).await?;
        let is_on_it = |info: &frameloop_cluster::MatchInfo| info.node >= Some(node.id);
        until_match(&cluster.asker, "one", |info| is_on_it(info) && info.takeovers == 0).await?;
    }
    let findings = cluster.check([node]).await?;
    findings.assert_sound();
    assert_eq!(findings.branches("one"), [0, 1, 2, 3, 4]);
    Ok(())
}
