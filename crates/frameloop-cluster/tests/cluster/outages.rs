use frameloop::Mode;
use frameloop_cluster::Error;
use tokio::time::sleep;

use crate::rig::{Count, Database, LEASE, Local, Outcome, PAUSED, RUNNING, assert_says, counter, ms, runs_on, until};

on_both!(
    a_message_that_the_database_refuses_is_not_blamed_on_a_node,
    a_drain_that_meets_an_outage_says_so_and_loses_nothing,
    matches_stand_still_through_an_outage_and_stay_where_they_are,
    an_option_lets_matches_run_through_an_outage
);

async fn matches_stand_still_through_an_outage_and_stay_where_they_are(database: Database) -> Outcome {
    let join = || Local::with(&database, |node| node.lease(LEASE).kind("count", counter));
    let (a, b) = (join().await?, join().await?);
    let before = [a.spawn("count", "one", RUNNING).await?, b.spawn("count", "two", PAUSED).await?];
    let handle = a.handle::<Count>("one")?;
    let lock = database.lock().await?;
    let held = handle.wait_for(|status| status.mode() == Mode::Gated).await?;
    assert!(!held.is_paused() && !a.is_ready());
    sleep(LEASE * 2).await;
    assert_eq!(handle.status().frame(), held.frame());
    drop(lock);

    runs_on(&b, "one", a.id()).await?;
    sleep(LEASE * 3 / 2).await;
    for info in before {
        let status = a.remote(&info.name).status().await?;
        assert_eq!((Some(status.node), status.epoch, status.branch), (info.node, info.epoch, 0));
        assert_eq!(status.is_paused, info.name == "two");
    }
    assert!(a.is_ready());
    Ok(())
}

async fn a_drain_that_meets_an_outage_says_so_and_loses_nothing(database: Database) -> Outcome {
    let node = Local::with(&database, |node| node.lease(ms(4_000)).kind("count", counter)).await?;
    node.spawn("count", "one", PAUSED).await?;
    let handle = node.handle::<Count>("one")?;
    handle.advance_frames(7).await?;
    // Only the writes to matches fail, so the drain gets as far as stopping one.
    let [refuse, allow] = if database.is_sqlite() {
        ["CREATE TRIGGER no BEFORE UPDATE ON frameloop_matches BEGIN SELECT raise(FAIL, 'no'); END", "DROP TRIGGER no"]
    } else {
        [
            "ALTER TABLE frameloop_matches ADD CONSTRAINT nay CHECK (FALSE) NOT VALID",
            "ALTER TABLE frameloop_matches DROP CONSTRAINT nay",
        ]
    };
    database.execute(refuse).await?;
    assert!(matches!(node.drain().await, Err(Error::Store { .. })));
    assert_eq!(handle.status().mode(), Mode::Ended);
    database.execute(allow).await?;
    node.drain().await?;
    let status = Local::join(&database).await?.remote("one").status().await?;
    assert_eq!((status.frame, status.branch), (7, 0));
    Ok(())
}

async fn an_option_lets_matches_run_through_an_outage(database: Database) -> Outcome {
    let node = Local::with(&database, |node| node.lease(ms(500)).run_through_outages().kind("count", counter)).await?;
    node.spawn("count", "one", RUNNING).await?;
    let (handle, _lock) = (node.handle::<Count>("one")?, database.lock().await?);
    until("it doubts its lease", async || (!node.is_ready()).then_some(())).await?;
    let frame = handle.status().frame();
    assert_eq!(handle.wait_for(|status| status.frame() > frame + 10).await?.mode(), Mode::Running);
    Ok(())
}

/// What only a server can do to its clients.
mod postgres_only {
    use super::*;
    use crate::rig::{Cluster, Findings, Options, Process, Proxy, Server, bounded};

    macro_rules! tests {
        ($(async fn $name:ident() $body:block)*) => {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            #[ignore = "needs PostgreSQL"]
            async fn $name() -> Outcome {
                bounded(async { $body; Ok(()) }).await
            }
        )*};
    }

    /// A node behind a proxy, and one that is not.
    async fn pair(options: Options) -> Outcome<(Cluster, Proxy, [Process; 2])> {
        let mut cluster = Cluster::new(Database::postgres().await?).await?;
        let proxy = Proxy::to(&cluster.database.url).await?;
        let behind = cluster.start(Options { url: Some(proxy.url.clone()), ..options.clone() }).await?;
        let direct = cluster.start(options).await?;
        assert_eq!(cluster.spawn("one").await?, Some(behind.id));
        cluster.saved("one").await?;
        Ok((cluster, proxy, [behind, direct]))
    }

    async fn cut_off(runs_through_outages: bool) -> Outcome<Findings> {
        let (cluster, proxy, nodes) = pair(Options { runs_through_outages, ..Options::default() }).await?;
        proxy.drop_all_replies(true);
        runs_on(&cluster.asker, "one", nodes[1].id).await?;
        sleep(ms(300)).await;
        proxy.drop_all_replies(false);
        until("it joins again", async || cluster.asker.nodes().await.ok().filter(|nodes| nodes.len() == 3)).await?;
        sleep(ms(300)).await;
        cluster.check(nodes).await
    }

    tests! {
        async fn a_node_that_hears_no_replies_holds_its_matches_before_it_is_taken_over() {
            let findings = cut_off(false).await?;
            findings.assert_sound();
            assert_eq!(findings.branches("one"), [0, 1]);
        }

        async fn without_the_gate_the_checker_finds_two_owners_and_still_no_stale_write() {
            let findings = cut_off(true).await?;
            assert_eq!((findings.two_owners.len(), findings.stale_writes.len()), (1, 0));
        }

        async fn a_move_loses_nothing_whichever_reply_is_dropped() {
            let (cluster, proxy, nodes) = pair(Options { lease: ms(4_000), ..Options::default() }).await?;
            let [behind, direct] = [nodes[0].id, nodes[1].id];
            let cases = [
                ("SET owner = NULL", behind, direct),
                ("INSERT INTO frameloop_messages", behind, direct),
                ("SET checkpoint = its_checkpoint", behind, direct),
                ("SET expires =", behind, direct),
                ("WITH picked", direct, behind),
                ("SELECT name, kind, epoch", direct, behind),
            ];
            for (count, (statement, from, to)) in (1..).zip(cases) {
                cluster.asker.move_to("one", from).await?;
                proxy.drop_reply_to(statement);
                if statement.contains("checkpoint") || statement.contains("expires") {
                    until(statement, async || (proxy.dropped() == count).then_some(())).await?;
                }
                cluster.asker.move_to("one", to).await.ok();
                runs_on(&cluster.asker, "one", cluster.asker.remote("one").status().await?.node).await?;
                assert_eq!(proxy.dropped(), count, "{statement}");
            }
            let findings = cluster.check(nodes).await?;
            findings.assert_sound();
            assert!(findings.branches("one").iter().all(|branch| *branch == 0));
        }

        async fn a_command_whose_collection_is_not_answered_is_not_run_twice() {
            let database = Database::postgres().await?;
            let proxy = Proxy::to(&database.url).await?;
            let (owner, asker) = (Local::join(&database).await?, Local::at(&proxy.url, |node| node.lease(ms(4_000))).await?);
            owner.spawn("count", "one", PAUSED).await?;
            proxy.drop_reply_to("INSERT INTO frameloop_messages");
            assert_eq!(asker.remote("one").advance_frames(1).await?.frame, 1);
            assert_eq!((proxy.dropped(), owner.count("one").await?.steps), (1, 1));
        }

        async fn a_database_that_is_stopped_for_a_minute_costs_no_step_and_moves_no_match() {
            let server = Server::new()?;
            let mut cluster = Cluster::new(Database::at(&server.url())?).await?;
            let options = Options { lease: ms(10_000), ..Options::default() };
            let nodes = [cluster.start(options.clone()).await?, cluster.start(options).await?];
            for name in ["one", "two"] {
                cluster.spawn(name).await?;
                cluster.saved(name).await?;
            }
            server.stop()?;
            assert!(matches!(cluster.asker.find("one").await, Err(Error::Store { .. })));
            sleep(ms(60_000)).await;
            server.start()?;
            sleep(ms(12_000)).await;
            runs_on(&cluster.asker, "one", nodes[0].id).await?;
            runs_on(&cluster.asker, "two", nodes[1].id).await?;
            let findings = cluster.check(nodes).await?;
            findings.assert_sound();
            for runs in findings.runs.values() {
                assert_eq!((runs.len(), runs[0].epochs.len()), (1, 1));
                assert!(runs[0].frames_us.windows(2).any(|frames| frames[1] - frames[0] > 50_000_000));
            }
        }

        async fn a_synchronous_standby_takes_over_with_every_epoch() {
            let primary = Server::new()?;
            let (standby, direct) = (primary.standby()?, Database::at(&primary.url())?);
            direct.execute("ALTER SYSTEM SET synchronous_standby_names = '*'").await?;
            direct.execute("SELECT pg_reload_conf()").await?;
            let is_synchronous = "SELECT sync_state FROM pg_stat_replication WHERE sync_state = 'sync'";
            until("replication", async || direct.rows::<(String,)>(is_synchronous).await.ok()?.pop()).await?;

            let proxy = Proxy::to(&primary.url()).await?;
            let mut cluster = Cluster::new(Database::at(&proxy.url)?).await?;
            let options = Options { lease: ms(4_000), ..Options::default() };
            let nodes = [cluster.start(options.clone()).await?, cluster.start(options).await?];
            cluster.spawn("one").await?;
            let (asker, ids) = (cluster.asker.clone(), [nodes[1].id, nodes[0].id]);
            let moves = async {
                for target in ids.repeat(20) {
                    asker.remote("one").with_timeout(ms(1_000)).status().await.ok();
                    tokio::time::timeout(ms(3_000), asker.move_to("one", target)).await.ok();
                    sleep(ms(30)).await;
                }
            };
            let fail_over = async {
                sleep(ms(500)).await;
                let promoted = tokio::task::spawn_blocking(move || primary.stop().and(standby.promote()).map(|()| standby));
                let standby = promoted.await??;
                proxy.point_to(&standby.url());
                Outcome::Ok(standby)
            };
            let _standby = tokio::join!(moves, fail_over).1?;
            until("a move", async || asker.move_to("one", ids[0]).await.ok()).await?;
            runs_on(&asker, "one", ids[0]).await?;
            let findings = cluster.check(nodes).await?;
            findings.assert_sound();
            assert!(findings.runs["one"].len() > 10 && findings.branches("one").iter().all(|branch| *branch == 0));
        }
    }
}

async fn a_message_that_the_database_refuses_is_not_blamed_on_a_node(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::with(&database, |node| node).await?);
    a.spawn("count", "one", PAUSED).await?;
    let refuse = if database.is_sqlite() {
        "CREATE TRIGGER no BEFORE INSERT ON frameloop_messages BEGIN SELECT raise(FAIL, 'no_room'); END"
    } else {
        "ALTER TABLE frameloop_messages ADD CONSTRAINT no_room CHECK (FALSE) NOT VALID"
    };
    database.execute(refuse).await?;
    assert_says(b.remote("one").with_timeout(ms(1_500)).pause().await, "no_room");
    Ok(())
}
