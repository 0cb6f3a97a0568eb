use std::time::Duration;

use frameloop::Rate;
use frameloop_cluster::Error;
use futures_util::future::try_join_all;

use crate::rig::{Cluster, Database, Local, Options, Outcome, PAUSED, assert_says, counter, ms};

on_both!(
    any_node_commands_any_match,
    commands_follow_a_moving_match_and_run_exactly_once,
    a_command_that_a_stopped_node_has_not_collected_never_runs,
    a_command_that_is_not_answered_in_time_says_that_its_fate_is_unknown,
    calls_reach_the_applications_function,
);

async fn any_node_commands_any_match(database: Database) -> Outcome {
    let owner =
        Local::with(&database, |node| node.kind("count", |start| Ok(counter(start)?.keep_past(ms(60_000))))).await?;
    let other = Local::with(&database, |node| node).await?;
    for (asker, name) in [(&owner, "near"), (&other, "far")] {
        let (epoch, remote) = (asker.spawn("count", name, PAUSED).await?.epoch, asker.remote(name));
        let status = remote.advance_frames(30).await?;
        assert_eq!(
            (status.node, status.epoch, status.frame, status.mode()),
            (owner.id(), epoch, 30, Some(frameloop::Mode::Paused))
        );
        assert_eq!(remote.advance(ms(500)).await?.elapsed, Duration::from_secs(1));
        assert_eq!(remote.advance_steps("count", 5).await?.steps("count"), Some(65));
        assert_eq!(remote.rewind_to(30).await?.past, Some(0..=32));
        assert_eq!(remote.set_rate(Rate::hz(20)).await?.rate, Rate::hz(20));
        remote.set_schedule_rate("count", Rate::hz(10)).await?;
        assert_eq!(remote.advance(ms(1_000)).await?.steps("count"), Some(40));
        remote.set_system_enabled("add", false).await?;
        remote.advance(ms(1_000)).await?;
        remote.set_schedule_enabled("count", false).await?;
        assert_eq!((remote.advance(ms(1_000)).await?.steps("count"), owner.count(name).await?.steps), (Some(50), 40));
        assert_eq!(remote.set_speed(2.5).await?.speed, 2.5);
        assert!(!remote.resume().await?.is_paused);
        assert_says(remote.advance_frames(1).await, "the loop is not paused");
        assert_says(remote.set_speed(f64::NAN).await, "speed");
        assert_says(remote.set_root_enabled("rules", false).await, r#"no root named "rules""#);
        assert!(
            remote.pause().await?.is_paused
                && remote.interrupt_and_wait().await?.is_paused
                && remote.status().await?.is_paused
        );
    }
    assert!(matches!(other.remote("nope").status().await, Err(Error::UnknownMatch { .. })));
    Ok(())
}

async fn commands_follow_a_moving_match_and_run_exactly_once(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    a.spawn("count", "one", PAUSED).await?;
    let commands = try_join_all([&a, &b, &a, &b].map(async |node| {
        for _ in 0..25 {
            node.remote("one").advance_frames(1).await?;
            tokio::time::sleep(ms(5)).await;
        }
        Ok::<_, Error>(())
    }));
    let moves = async {
        for target in [&b, &a].repeat(6) {
            a.move_to("one", target.id()).await?;
        }
        Ok(())
    };
    tokio::try_join!(commands, moves)?;
    assert_eq!(a.count("one").await?.steps, 100);
    Ok(())
}

async fn a_command_that_a_stopped_node_has_not_collected_never_runs(database: Database) -> Outcome {
    let mut cluster = Cluster::new(database).await?;
    let owner = cluster.start(Options { lease: ms(60_000), ..Options::default() }).await?;
    cluster.spawn("one").await?;
    cluster.suspend(&owner).await?;
    let answer = cluster.asker.remote("one").with_timeout(ms(300)).pause().await;
    assert!(matches!(answer, Err(Error::NotDelivered { .. })), "{answer:?}");
    owner.signal("CONT").await?;
    assert!(!cluster.asker.remote("one").status().await?.is_paused);
    Ok(())
}

async fn a_command_that_is_not_answered_in_time_says_that_its_fate_is_unknown(database: Database) -> Outcome {
    let (owner, other) = (Local::join(&database).await?, Local::with(&database, |node| node).await?);
    owner.spawn("count", "one", PAUSED).await?;
    for asker in [&owner, &other] {
        let answer = asker.remote("one").with_timeout(ms(1_500)).advance_frames(1 << 36).await;
        assert!(matches!(answer, Err(Error::Unanswered { node, .. }) if node == owner.id()), "{answer:?}");
        assert!(asker.remote("one").interrupt_and_wait().await?.frame > 0);
    }
    Ok(())
}

async fn calls_reach_the_applications_function(database: Database) -> Outcome {
    let answer = async |bytes: Vec<u8>| match bytes.len() {
        0 => Err("say something".into()),
        1 => panic!("too curt"),
        _ => Ok(bytes.repeat(2)),
    };
    let (a, b) = (Local::with(&database, |node| node.on_call(answer)).await?, Local::join(&database).await?);
    for asker in [&a, &b] {
        assert_eq!(asker.call(a.id(), b"echo".into()).await?, b"echoecho");
        assert_eq!(asker.call(a.id(), vec![7; 2 << 20]).await?.len(), 4 << 20);
        assert_says(asker.call(a.id(), vec![7; 3 << 20]).await, "the call's answer has 6291456 bytes");
        assert_says(asker.call(a.id(), Vec::new()).await, "say something");
        assert_says(asker.call(a.id(), vec![1]).await, "too curt");
        assert_says(asker.call(b.id(), Vec::new()).await, "takes no calls");
    }
    Ok(())
}
