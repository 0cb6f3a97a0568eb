//! Real processes are killed while matches finish, fall asleep and wake.

use frameloop_cluster::{Delivery, MatchState};
use tokio::time::sleep;

use crate::rig::{Cluster, Database, Options, Outcome, Payouts, Plant, ms, until};

on_both!(
    whenever_nodes_die_each_match_is_paid_with_one_state_and_no_bid_is_lost,
    the_checker_finds_bids_that_are_lost_in_falling_asleep,
    the_checker_finds_a_result_that_is_never_delivered,
    the_checker_finds_a_payment_that_comes_before_its_result,
);

fn lots(dies_at: Option<&str>, plant: Option<Plant>) -> Options {
    Options { runs_lots: true, lease: ms(1_000), dies_at: dies_at.map(String::from), plant, ..Options::default() }
}

/// Waits until no match has anything left to do, and checks them all.
async fn settle(cluster: &Cluster) -> Outcome<Payouts> {
    until("all are over", async || {
        let matches = cluster.asker.list("", 10_000).await.ok()?;
        let mut open = matches.iter().filter(|info| info.delivery != Some(Delivery::Delivered));
        open.all(|info| info.state == MatchState::Failed).then_some(())
    })
    .await?;
    cluster.payouts().await
}

async fn whenever_nodes_die_each_match_is_paid_with_one_state_and_no_bid_is_lost(database: Database) -> Outcome {
    let falling_asleep = ["stopped for a move", "released"];
    let waking = ["claimed matches that are due", "woke matches"];
    let finishing = ["has its last snapshot", "finished", "delivered"];
    let mut cluster = Cluster::new(database).await?;
    let mut other = cluster.start(lots(None, None)).await?;
    let mut count = 0;
    for (round, moment) in [&falling_asleep[..], &waking, &finishing].concat().into_iter().enumerate() {
        let mut victim = cluster.start(lots(Some(moment), None)).await?;
        // It is then the one that wakes them.
        if waking.contains(&moment) {
            other.signal("KILL").await?;
        }
        while !victim.has_ended() {
            let asker = cluster.asker.clone();
            let is_new = !waking.contains(&moment) || asker.list_in_state(MatchState::Asleep, "", 1).await?.is_empty();
            count += usize::from(is_new);
            tokio::spawn(async move {
                if is_new {
                    asker.spawn("lot", &format!("lot-{count}"), &()).await.ok();
                }
                asker.remote(&format!("lot-{}", count.saturating_sub(4))).with_timeout(ms(500)).status().await.ok();
            });
            sleep(ms(150)).await;
        }
        // This one dies at no chosen moment.
        if round % 2 == 1 || waking.contains(&moment) {
            other = cluster.start(lots(None, None)).await?;
        }
    }
    let payouts = settle(&cluster).await?;
    assert_eq!([&payouts.unpaid, &payouts.conflicting, &payouts.lost_bids], [&Vec::<String>::new(); 3]);
    assert!(
        payouts.results >= 5 && payouts.sleeps >= 5 && payouts.bids >= 5 && payouts.repeated_payments > 0,
        "{payouts:?}"
    );
    Ok(())
}

async fn the_checker_finds_bids_that_are_lost_in_falling_asleep(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let _node = cluster.start(lots(None, Some(Plant::DropsLastSnapshot))).await?;
    // A match must fall asleep twice, which one on a busy machine may not.
    for number in 1.. {
        cluster.asker.spawn("lot", &format!("lot-{number}"), &()).await?;
        if !settle(&cluster).await?.lost_bids.is_empty() {
            break;
        }
        assert!(number < 10, "the checker finds nothing");
    }
    Ok(())
}

async fn the_checker_finds_a_result_that_is_never_delivered(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let _node = cluster.start(lots(None, Some(Plant::DropsFailedDelivery))).await?;
    cluster.asker.spawn("lot", "one", &()).await?;
    assert_eq!(settle(&cluster).await?.unpaid, ["one is finished, and was never paid"]);
    Ok(())
}

async fn the_checker_finds_a_payment_that_comes_before_its_result(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let mut first = cluster.start(lots(Some("has its last snapshot"), Some(Plant::PaysEarly))).await?;
    cluster.asker.spawn("lot", "one", &()).await?;
    until("its death", async || first.has_ended().then_some(())).await?;
    let _second = cluster.start(lots(None, None)).await?;
    let payouts = settle(&cluster).await?;
    assert_eq!((payouts.conflicting.len(), payouts.unpaid.len()), (1, 0), "{payouts:?}");
    Ok(())
}
