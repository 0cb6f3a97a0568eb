use frameloop::Host;
use frameloop_cluster::{Error, MatchState, Node, Store};
use futures_util::future::try_join_all;

use crate::rig::{Count, Database, Local, Outcome, PAUSED, assert_says, counter, ms};

on_both!(
    a_match_starts_on_the_least_loaded_node_of_its_kind,
    spawns_that_come_at_once_are_spread_too,
    nodes_that_race_to_create_a_name_get_one_match,
    a_match_that_no_node_can_start_is_not_created,
    a_node_whose_host_is_full_is_passed_over,
    a_match_is_prepared_before_its_first_frame,
    matches_are_listed_in_pages,
    bad_names_sizes_and_settings_are_refused,
);

async fn a_match_starts_on_the_least_loaded_node_of_its_kind(database: Database) -> Outcome {
    let a = Local::with(&database, |node| node.address("a:1").kind("count", counter)).await?;
    let matchmaker = Local::with(&database, |node| node).await?;
    for name in ["one", "two"] {
        assert_eq!(matchmaker.spawn("count", name, PAUSED).await?.address.as_deref(), Some("a:1"));
    }
    let b = Local::join(&database).await?;
    let mut placed = Vec::new();
    for name in ["three", "four", "five", "six"] {
        placed.push(matchmaker.spawn("count", name, PAUSED).await?.node.unwrap());
    }
    assert_eq!(placed, [b.id(), b.id(), a.id(), b.id()]);
    let loads: Vec<_> = a.nodes().await?.iter().map(|node| node.matches).collect();
    assert_eq!((loads, a.host.len(), b.host.len()), (vec![3, 0, 3], 3, 3));
    assert_says(a.spawn("chess", "seven", &()).await, r#"no node takes matches of the kind "chess" (known: count)"#);
    assert_eq!(a.find("seven").await?, None);
    Ok(())
}

async fn spawns_that_come_at_once_are_spread_too(database: Database) -> Outcome {
    let (a, b) = (Local::join(&database).await?, Local::join(&database).await?);
    let names: Vec<_> = (0..40).map(|number| format!("match-{number}")).collect();
    let infos = try_join_all(names.iter().map(|name| a.spawn("count", name, PAUSED))).await?;
    let epochs: std::collections::HashSet<_> = infos.iter().map(|info| info.epoch).collect();
    assert_eq!((epochs.len(), a.host.len() + b.host.len()), (40, 40));
    assert!(a.host.len().abs_diff(b.host.len()) <= 8, "{} and {}", a.host.len(), b.host.len());
    Ok(())
}

async fn nodes_that_race_to_create_a_name_get_one_match(database: Database) -> Outcome {
    let nodes = try_join_all((0..4).map(|_| Local::join(&database))).await?;
    for round in 1..=10 {
        let name = format!("match-{round}");
        let infos = try_join_all(nodes.iter().map(|node| node.spawn("count", &name, PAUSED))).await?;
        assert!(
            infos[0].node.is_some()
                && infos.iter().all(|info| (info.node, info.epoch) == (infos[0].node, infos[0].epoch))
        );
        nodes[0].remote(&name).status().await?;
        assert_eq!(nodes.iter().map(|node| node.host.len()).sum::<usize>(), round);
    }
    Ok(())
}

async fn a_match_that_no_node_can_start_is_not_created(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.kind("count", counter).kind::<()>("panics", |_| panic!("no map")).kind("unprepared", |start| {
            start.prepare(async |_| Err("no lobby".into()));
            counter(start)
        })
    });
    let node = node.await?;
    assert_says(node.spawn("count", "one", &"seven").await, "its parameters cannot be read");
    assert_says(node.spawn("panics", "one", &()).await, "no map");
    assert_says(node.spawn("unprepared", "one", PAUSED).await, "cannot start it: no lobby");
    assert_eq!(node.list("", 10).await?, []);
    assert_eq!(node.spawn("count", "one", PAUSED).await?.node, Some(node.id()));
    assert_says(node.spawn("panics", "one", &()).await, r#"a match of the kind "count""#);
    Ok(())
}

async fn a_node_whose_host_is_full_is_passed_over(database: Database) -> Outcome {
    let host = Host::builder().max_loops(0).build()?;
    let full = Node::builder(Store::connect(&database.url).await?, &host).kind("count", counter).join().await?;
    let other = Local::join(&database).await?;
    let info = full.spawn("count", "one", PAUSED).await?;
    assert_eq!((info.node, info.problem), (Some(other.id()), None));
    assert_eq!(full.remote("one").status().await?.branch, 0);
    Ok(())
}

async fn a_match_is_prepared_before_its_first_frame(database: Database) -> Outcome {
    let node = Local::with(&database, |node| {
        node.kind("count", |start| {
            start.prepare(async |handle| {
                tokio::time::sleep(ms(100)).await;
                Ok(handle.downcast::<Count>().unwrap().update(|count| count.values.push(count.steps)).await?)
            });
            counter(start)
        })
    });
    let node = node.await?;
    node.spawn("count", "one", &false).await?;
    node.handle::<Count>("one")?.wait_for(|status| status.frame() > 2).await?;
    assert_eq!(node.count("one").await?.values, [0]);
    Ok(())
}

async fn matches_are_listed_in_pages(database: Database) -> Outcome {
    let node = Local::join(&database).await?;
    for name in ["b", "é", "a'; --", "Z", "%"] {
        node.spawn("count", name, PAUSED).await?;
    }
    let page = async |after| node.list(after, 3).await.unwrap().into_iter().map(|info| info.name).collect::<Vec<_>>();
    assert_eq!(page("").await, ["%", "Z", "a'; --"]);
    assert_eq!(page("a'; --").await, ["b", "é"]);
    let info = node.find("é").await?.unwrap();
    assert_eq!((&*info.kind, info.state, info.takeovers), ("count", MatchState::Live, 0));
    assert_eq!(node.find("nul\0").await?, None);
    Ok(())
}

async fn bad_names_sizes_and_settings_are_refused(database: Database) -> Outcome {
    let node = Local::join(&database).await?;
    assert_says(node.spawn("count", "", PAUSED).await, "has 0 bytes, but must have from 1 to 256");
    assert_says(node.spawn("count", &"x".repeat(257), PAUSED).await, "has 257 bytes");
    assert_says(node.spawn("count", "a\nb", PAUSED).await, "must hold no control character");
    assert_says(node.spawn("count", "big", &"x".repeat(70_000)).await, "the limit is 65536");
    assert_says(node.list("", 10_001).await, "at most 10000");
    assert_says(node.call(node.id(), vec![0; 5 << 20]).await, "the limit is 4194304");

    let store = Store::connect(&database.url).await?;
    let builder = || Node::builder(store.clone(), &node.host);
    assert_says(builder().lease(ms(0)).join().await, "the lease is 0ns, but must be from 100ms to 86400s");
    assert_says(builder().lease(std::time::Duration::MAX).join().await, "the lease is");
    assert_says(builder().checkpoint_every(ms(0)).join().await, "the period of checkpoints is 0ns");
    assert_says(builder().set_aside_after(0, ms(1)).join().await, "the number of takeovers is 0");
    let twice = builder().kind("count", counter).kind("count", counter).join().await;
    assert!(matches!(twice, Err(Error::Invalid { .. })));
    assert_eq!(node.nodes().await?.len(), 1);
    Ok(())
}
