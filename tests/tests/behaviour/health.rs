//! The health check.

use crate::prelude::*;

#[apply(start_paused)]
async fn health_names_the_system_that_waits_and_for_how_long() -> Outcome {
    let handle = counter(10).async_system(Stage::After, "save", waits_in(2, secs(4))).spawn()?.handle();
    sleep(ms(150)).await;
    assert_eq!(handle.health().to_string(), "between frames");
    assert!(!handle.health().is_stuck(Duration::ZERO));

    sleep(ms(3_250)).await;
    let health = handle.health();
    assert_eq!(health.to_string(), r#"in system "save" (stage After) for 3.2s"#);
    assert_eq!((health.busy_for(), health.overdue()), (ms(3_200), ms(3_200)));
    assert_eq!((health.is_stuck(ms(3_200)), health.is_stuck(ms(3_201))), (true, false));

    handle.pause().await?;
    sleep(secs(60)).await;
    let health = handle.health();
    assert_eq!((health.system(), health.busy_for(), health.overdue()), (None, ms(0), ms(0)));
    Ok(())
}

#[apply(both_ways)]
async fn a_loop_held_up_by_a_neighbour_is_overdue_and_not_stuck() -> Outcome {
    let host = Host::new();
    let victim = counter(10).spawn_on(&host)?.handle();
    let culprit = counter(10).spawn_on(&host)?.handle();
    let watched = [culprit.clone(), victim];
    let blocks = move |_: &u64| {
        burn(secs(2));
        watched.map(|handle| handle.health().to_string())
    };
    let expected = ["in a closure given to with or update for 2.0s", "waiting for its actors, 1.9s overdue"];
    assert_eq!(culprit.with(blocks).await?, expected);
    Ok(())
}

/// In real time, since a thread really blocks.
#[test]
fn health_and_status_answer_while_a_system_blocks_the_only_thread() -> Outcome {
    let ((entered, inside), (release, released)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel());
    let block = once_in(3, move |tick| {
        entered.send(()).unwrap();
        released.recv().unwrap();
        tick.stop();
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let game = runtime.block_on(async { counter(100).system(Stage::Late, "block", block).spawn() })?;
    let handle = game.handle();
    let thread = std::thread::spawn(move || runtime.block_on(game.join()).is_ok());

    inside.recv()?;
    std::thread::sleep(ms(30));
    let (health, status) = (handle.health(), handle.status());
    release.send(())?;
    assert_eq!((health.system().map(SystemInfo::name), health.is_stuck(ms(30))), (Some("block"), true));
    assert_eq!(status.frame(), 2);
    assert_eq!(thread.join().ok(), Some(true));
    Ok(())
}

#[apply(start_paused)]
async fn a_slow_checksum_shows_in_the_health_and_the_costs_as_a_system_does() -> Outcome {
    let (host, own) = (Host::new(), Arc::new(std::sync::OnceLock::<AnyHandle>::new()));
    let (seen, mut healths) = mpsc::unbounded_channel();
    let watched = own.clone();
    let checksum = move |_: &u64| {
        if let Some(own) = watched.get() {
            burn(ms(100));
            seen.send(own.health().to_string()).ok();
        }
        0
    };
    let builder = counter(1).profiling().checksum(1, checksum).record(&replay::Recorder::new(std::io::sink()));
    let handle = builder.spawn_on(&host)?.handle();
    own.set(handle.erase()).map_err(|_| "set twice")?;
    handle.sleep(secs(2)).await?;

    assert_eq!(healths.recv().await.as_deref(), Some(r#"in system "checksum" (stage After) for 100.0ms"#));
    let profile = handle.profile();
    assert_eq!((profile.mean_cost("checksum"), profile.frames()[1].stage_cost(Stage::After)), (Some(ms(100)), ms(100)));
    assert!((ms(100)..ms(107)).contains(&host.stats().frame_cost().max()));
    assert_eq!(handle.systems().len(), 1);
    Ok(host.shutdown().await?)
}
