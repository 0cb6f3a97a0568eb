use frameloop::{Loop, Rate};
use frameloop_cluster::MatchState;

use crate::rig::{Database, Local, Outcome, assert_says, ms, until, until_match};

on_both!(
    a_rolling_deploy_upgrades_live_matches_and_none_goes_back,
    a_match_that_its_target_cannot_read_returns_to_its_source,
    a_damaged_checkpoint_sets_its_match_aside_and_no_other,
);

async fn first(database: &Database) -> Outcome<Local> {
    Local::with(database, |node| {
        node.lease(ms(2_000)).kind("bank", |_| {
            let bank = Loop::builder(0_u64).game_version("v1").paused().schedule("pay", Rate::hz(60));
            Ok(bank.system("pay", "add", |coins, _| *coins += 1))
        })
    })
    .await
}

async fn second(database: &Database) -> Outcome<Local> {
    Local::with(database, |node| {
        node.kind("bank", |_| {
            let bank = Loop::builder((0_u64, 0_u64)).game_version("v2").paused().schedule("pay", Rate::hz(60));
            Ok(bank.upgrade_from("v1", |coins: u64| (coins / 100, coins % 100)))
        })
    })
    .await
}

async fn a_rolling_deploy_upgrades_live_matches_and_none_goes_back(database: Database) -> Outcome {
    let old = first(&database).await?;
    old.spawn("bank", "one", &()).await?;
    old.remote("one").advance_frames(250).await?;
    let new = second(&database).await?;
    assert_eq!(old.drain().await?.moved, 1);
    assert_eq!(new.handle::<(u64, u64)>("one")?.with(|purse| *purse).await?, (2, 50));

    let (old, epoch) = (first(&database).await?, new.remote("one").status().await?.epoch);
    assert_says(old.move_to("one", old.id()).await, r#"cannot restore the kind "bank" in game version "v2""#);
    assert_says(new.drain().await, r#"cannot move; "one": node 3 cannot restore the kind "bank""#);
    assert_eq!(new.leave().await?.waiting, 1);
    tokio::time::sleep(ms(700)).await;
    let info = old.find("one").await?.unwrap();
    assert_eq!((info.node, info.epoch, info.game_version.as_deref()), (None, epoch, Some("v2")));
    assert_eq!(second(&database).await?.remote("one").status().await?.frame, 250);
    Ok(())
}

async fn a_match_that_its_target_cannot_read_returns_to_its_source(database: Database) -> Outcome {
    let source = first(&database).await?;
    source.spawn("bank", "one", &()).await?;
    source.remote("one").advance_frames(9).await?;
    let careless = Local::with(&database, |node| {
        node.kind("bank", |_| Ok(Loop::builder(String::new()).game_version("v1").schedule("pay", Rate::hz(60))))
    });
    let careless = careless.await?;
    assert_says(source.move_to("one", careless.id()).await, "cannot start it: the file does not fit this game");
    let status = careless.remote("one").status().await?;
    assert_eq!((status.node, status.frame, status.branch), (source.id(), 9, 0));

    assert_eq!(source.leave().await?.waiting, 1);
    let info = until_match(&careless, "one", |info| info.problem.is_some()).await?;
    assert_eq!((info.state, info.node), (MatchState::Live, None));
    let status = first(&database).await?.remote("one").status().await?;
    assert_eq!((status.frame, status.branch), (9, 0));
    Ok(())
}

async fn a_damaged_checkpoint_sets_its_match_aside_and_no_other(database: Database) -> Outcome {
    let a = first(&database).await?;
    for name in ["cut", "whole"] {
        a.spawn("bank", name, &()).await?;
        a.remote(name).advance_frames(3).await?;
    }
    a.drain().await?;
    let cut =
        "UPDATE frameloop_matches SET checkpoint = substr(checkpoint, 1, length(checkpoint) - 3) WHERE name = 'cut'";
    database.execute(cut).await?;

    let b = first(&database).await?;
    let info = until_match(&b, "cut", |info| info.state == MatchState::SetAside).await?;
    assert!(info.problem.unwrap().starts_with("its checkpoint is damaged"));
    assert_says(b.checkpoint("cut").await, "corrupt");
    assert_says(b.remote("cut").status().await, "it is marked as set aside");
    assert_eq!(b.remote("whole").status().await?.frame, 3);

    let repair =
        "UPDATE frameloop_matches SET checkpoint = (SELECT checkpoint FROM frameloop_matches WHERE name = 'whole')";
    database.execute(repair).await?;
    b.revive("cut").await?;
    assert_eq!(until("it runs", async || b.remote("cut").status().await.ok()).await?.frame, 3);
    Ok(())
}
