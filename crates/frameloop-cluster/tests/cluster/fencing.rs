use frameloop_cluster::NodeId;

use crate::rig::{Cluster, Database, Findings, Options, Outcome, ms, runs_on, until, until_match};

on_both!(
    a_node_that_is_stopped_past_its_lease_wakes_to_run_nothing,
    a_node_that_has_lost_only_its_lease_gets_its_matches_back_whole,
    no_stale_write_lands,
    without_the_fence_the_checker_finds_stale_writes,
);

async fn joined_after(cluster: &Cluster, last: NodeId) -> Outcome<NodeId> {
    until("it joins again", async || {
        cluster.asker.nodes().await.ok()?.pop().map(|node| node.id).filter(|id| *id > last)
    })
    .await
}

async fn a_node_that_is_stopped_past_its_lease_wakes_to_run_nothing(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let (a, b) = (cluster.start(Options::default()).await?, cluster.start(Options::default()).await?);
    cluster.spawn("one").await?;
    cluster.saved("one").await?;
    cluster.suspend(&a).await?;
    runs_on(&cluster.asker, "one", b.id).await?;

    // It cannot learn its fate at first, so only the check at each frame's start holds it.
    let lock = cluster.database.lock().await?;
    a.signal("CONT").await?;
    tokio::time::sleep(ms(300)).await;
    drop(lock);
    let again = joined_after(&cluster, b.id).await?;
    cluster.asker.move_to("one", again).await?;
    runs_on(&cluster.asker, "one", again).await?;
    let findings = cluster.check([a, b]).await?;
    findings.assert_sound();
    assert_eq!(findings.branches("one"), [0, 1, 1]);
    Ok(())
}

async fn a_node_that_has_lost_only_its_lease_gets_its_matches_back_whole(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let a = cluster.start(Options::default()).await?;
    cluster.spawn("one").await?;
    cluster.saved("one").await?;
    cluster.suspend(&a).await?;
    until_match(&cluster.asker, "one", |info| info.node.is_none()).await?;
    a.signal("CONT").await?;
    runs_on(&cluster.asker, "one", joined_after(&cluster, a.id).await?).await?;
    let findings = cluster.check([a]).await?;
    findings.assert_sound();
    assert_eq!((findings.branches("one"), findings.runs["one"][0].epochs.len()), (vec![0], 2));
    Ok(())
}

/// The database gives a match away behind its node's back, as one that has lost a commit would.
async fn steal(database: Database, is_unfenced: bool) -> Outcome<Findings> {
    let mut cluster = Cluster::new(database).await?;
    let a = cluster.start(Options { lease: ms(60_000), is_unfenced, ..Options::default() }).await?;
    cluster.spawn("one").await?;
    let b = cluster.start(Options::default()).await?;
    let many = async || {
        cluster.database.rows::<(i64,)>("SELECT serial FROM frameloop_matches WHERE serial > 12").await.ok()?.pop()
    };
    until("its checkpoints outnumber the next owner's", many).await?;
    cluster.suspend(&a).await?;
    cluster.database.execute("UPDATE frameloop_matches SET owner = NULL").await?;
    runs_on(&cluster.asker, "one", b.id).await?;
    a.signal("CONT").await?;
    tokio::time::sleep(ms(1_000)).await;
    cluster.check([a, b]).await
}

async fn no_stale_write_lands(database: Database) -> Outcome {
    let findings = steal(database, false).await?;
    assert_eq!(findings.stale_writes, [""; 0]);
    let [stale, current] = &findings.runs["one"][..] else { panic!("{:?}", findings.branches("one")) };
    assert!(
        stale.frames_us.last().unwrap() + 100_000 < *current.frames_us.last().unwrap(),
        "the refusal did not end it"
    );
    Ok(())
}

async fn without_the_fence_the_checker_finds_stale_writes(database: Database) -> Outcome {
    let findings = steal(database, true).await?;
    assert_eq!(findings.stale_writes.first().map(String::as_str), Some("one: the run 1 wrote in epoch 2"));
    assert_eq!(findings.two_owners.len(), 1);
    Ok(())
}

#[cfg(target_os = "linux")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_node_whose_machine_is_suspended_past_its_lease_wakes_to_run_nothing() -> Outcome {
    let mut cluster = Cluster::new(Database::sqlite().await?).await?;
    let a = cluster.start(Options { can_be_suspended: true, ..Options::default() }).await?;
    let b = cluster.start(Options::default()).await?;
    cluster.spawn("one").await?;
    cluster.saved("one").await?;
    cluster.suspend(&a).await?;
    let suspended = std::time::Instant::now();
    runs_on(&cluster.asker, "one", b.id).await?;

    let lock = cluster.database.lock().await?;
    cluster.leave_out(suspended.elapsed())?;
    a.signal("CONT").await?;
    tokio::time::sleep(ms(300)).await;
    drop(lock);
    joined_after(&cluster, b.id).await?;
    cluster.check([a, b]).await?.assert_sound();
    Ok(())
}
