//! Plain loops share their runtime's actors.

use frameloop::Pacing;
use frameloop_tests::paused_runtime;

use crate::prelude::*;

#[apply(both_ways)]
async fn plain_loops_share_six_tasks_which_go_with_the_last() -> Outcome {
    let first = counter(60).name("room").spawn()?;
    sleep(ms(500)).await;
    let mut later = (0..100).map(|_| counter(10).name("room").spawn()).collect::<Result<Vec<_>, _>>()?;
    sleep(ms(505)).await;
    assert_eq!((alive_tasks(), first.shutdown().await?), (6, 60));
    let last = later.pop().unwrap();
    for game in later {
        assert_eq!(game.shutdown().await?, 5);
    }
    assert_eq!((alive_tasks(), last.shutdown().await?, alive_tasks()), (6, 5, 0));

    let again = counter(10).spawn()?;
    sleep(secs(1)).await;
    assert_eq!((again.shutdown().await?, alive_tasks()), (10, 0));
    Ok(())
}

#[apply(start_paused)]
async fn no_task_is_left_in_whichever_order_loops_end_and_are_joined() -> Outcome {
    let (a, b) = (counter(10).spawn()?, counter(10).spawn()?);
    a.handle().stop();
    a.ended().await?;
    let handle = b.detach();
    handle.stop();
    handle.ended().await?;
    assert_eq!((a.join().await?, alive_tasks()), (0, 0));

    let (a, b) = (counter(10).spawn()?, counter(10).spawn()?);
    tokio::try_join!(a.shutdown(), b.shutdown())?;
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(start_paused)]
async fn a_precise_loop_has_actors_of_its_own() -> Outcome {
    let _shared = [counter(10).spawn()?, counter(10).pacing(Pacing::Standard).spawn()?];
    let own = [counter(10).pacing(Pacing::Precise).spawn()?, counter(10).pacing(Pacing::Precise).spawn()?];
    assert_eq!(alive_tasks(), 18);
    for game in own {
        game.shutdown().await?;
    }
    assert_eq!(alive_tasks(), 6);
    Ok(())
}

#[test]
fn runtimes_share_no_actors_and_no_clock() -> Outcome {
    let (one, other) = (paused_runtime(), paused_runtime());
    let (a, b) = (one.block_on(async { counter(10).spawn() })?, other.block_on(async { counter(10).spawn() })?);
    one.block_on(async { sleep(secs(3)).await });
    drop(one);
    let c = other.block_on(async { counter(10).spawn() })?;
    other.block_on(async {
        sleep(secs(1)).await;
        assert_eq!((b.shutdown().await?, c.shutdown().await?, alive_tasks()), (10, 10, 0));
        assert!(refusal(a.join().await).contains("its runtime shut down"));
        Ok(())
    })
}

#[apply(start_paused)]
async fn loops_whose_systems_wait_have_a_task_each_meanwhile_and_go_on_in_time() -> Outcome {
    let start = Instant::now();
    let waiter = |wait| {
        let builder = list(10).async_system(Stage::Late, "wait", waits(ms(wait)));
        builder.system(Stage::After, "note", move |times, _| times.push(start.elapsed())).spawn()
    };

    let games = (0..1_500).map(|number| waiter(10 + number % 3)).collect::<Result<Vec<_>, _>>()?;
    sleep(ms(105)).await;
    assert_eq!(alive_tasks(), 1_506);
    sleep(ms(150)).await;
    assert_eq!(alive_tasks(), 6);
    games.iter().for_each(|game| game.handle().stop());
    for (number, game) in (0..).zip(games) {
        assert_eq!(game.join().await?, [110, 210].map(|time| ms(time + number % 3)));
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_long_frame_of_ready_async_systems_lets_other_tasks_run() -> Outcome {
    let game = counter(1_000).paused().async_system(Stage::Fixed, "ready", waits(ms(0))).spawn()?;
    let handle = game.handle();
    let interrupt = async {
        handle.wait_for(|status| status.elapsed() > ms(0)).await?;
        handle.interrupt_and_wait().await
    };
    let (advanced, interrupted) = tokio::join!(handle.advance(secs(100_000)), interrupt);
    assert!(refusal(advanced).contains("interrupted") && interrupted?.elapsed() < secs(10));
    Ok(())
}
