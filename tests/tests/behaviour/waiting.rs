//! Awaiting a status, or an interrupt.

use crate::prelude::*;

#[apply(start_paused)]
async fn a_status_is_awaited_through_frames_commands_presence_and_the_end() -> Outcome {
    let (handle, start) = (counter(10).spawn()?.handle(), Instant::now());
    assert_eq!(handle.wait_for(|_| true).await?.frame(), 0);
    assert_eq!((handle.wait_for(|status| status.frame() >= 3).await?.frame(), start.elapsed()), (3, ms(300)));

    let (paused, _) = tokio::join!(handle.wait_for(Status::is_paused), handle.pause());
    let (entered, _guard) =
        tokio::join!(biased; handle.wait_for(|status| status.present() == 1), async { handle.enter() });
    assert_eq!((paused?.frame(), entered?.present(), start.elapsed()), (3, 1, ms(300)));

    let ended = handle.wait_for(|status| status.mode() == Mode::Ended);
    let (ended, never, ()) = tokio::join!(biased; ended, handle.wait_for(|_| false), async { handle.stop() });
    assert_eq!((ended?.frame(), refusal(never)), (3, "the loop has ended: it was shut down".into()));
    Ok(())
}

#[apply(both_ways)]
async fn a_system_cannot_await_its_own_loops_status() -> Outcome {
    let game = Loop::builder(WeakHandle::<dyn std::any::Any>::default()).paused().async_fn(
        Stage::Late,
        "wait",
        async |own, _| Ok(own.upgrade().ok_or("gone")?.wait_for(|_| false).await.map(drop)?),
    );
    let handle = game.spawn()?.handle();
    let own = handle.erase().downgrade();
    handle.update(|state| *state = own).await?;
    assert!(refusal(handle.advance_frames(1).await).contains("cannot wait for its own loop"));
    Ok(())
}

#[apply(both_ways)]
async fn an_awaited_interrupt_answers_once_the_advances_have_stopped() -> Outcome {
    let handle = counter(10).paused().async_system(Stage::Fixed, "slow", waits(ms(40))).spawn()?.handle();
    let interrupt = async {
        sleep(ms(100)).await;
        handle.interrupt_and_wait().await
    };
    let (first, second, stopped) = tokio::join!(biased; handle.advance_frames(50), handle.advance(secs(9)), interrupt);
    assert!([first, second].iter().all(|cut| matches!(cut, Err(Error::AdvanceCut { by: CutBy::Interrupt, .. }))));
    let stopped = stopped?;
    assert_eq!((stopped.frame(), stopped.advancing_to(), stopped.is_paused()), (3, None, true));
    assert_eq!(handle.interrupt_and_wait().await?.frame(), 3);
    assert_eq!(handle.advance_frames(1).await?.frame(), 4);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_system_gets_a_task_only_if_it_waits_for_longer_than_a_yield() -> Outcome {
    for (yields, own_tasks) in [(0, 0), (1, 0), (2, 1)] {
        let game = list(10).async_fn(Stage::Late, "yield", async move |alive, _| {
            for _ in 0..yields {
                tokio::task::yield_now().await;
            }
            alive.push(alive_tasks());
            Ok(())
        });
        let game = game.spawn()?;
        sleep(ms(250)).await;
        // Control, the clock and one ring.
        assert_eq!(game.shutdown().await?, [6 + own_tasks; 2]);
    }
    Ok(())
}
