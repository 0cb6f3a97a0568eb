//! Subscribers hear frames and hold up nothing.

use crate::prelude::*;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};

#[apply(both_ways)]
async fn a_subscriber_that_falls_behind_is_told_how_far_and_no_stage_misses_a_tick() -> Outcome {
    let mut builder = Loop::builder([0; 4]).rate(Rate::hz(100));
    for (index, stage) in Stage::ALL.into_iter().enumerate() {
        builder = builder.system(stage, stage.to_string(), move |runs, _| runs[index] += 1);
    }
    let game = builder.spawn()?;
    let mut ticks = game.handle().subscribe();
    sleep(secs(10)).await;
    assert_eq!(game.shutdown().await?, [1_000; 4]);
    assert_eq!(ticks.recv().await, Err(RecvError::Lagged(744)));
    for frame in 745..=1_000 {
        let tick = ticks.recv().await?;
        assert_eq!((tick.frame(), tick.delta(), tick.elapsed()), (frame, ms(10), ms(10 * frame)));
    }
    assert_eq!(ticks.recv().await, Err(RecvError::Closed));
    Ok(())
}

#[apply(both_ways)]
async fn a_subscriber_hears_frames_from_now_on_and_no_commands() -> Outcome {
    let game = counter(10).paused().spawn()?;
    let handle = game.handle();
    drop(handle.subscribe());
    handle.advance_frames(2).await?;
    let mut ticks = handle.subscribe();
    handle.set_speed(2.0).await?;
    handle.advance(secs(1)).await?;
    assert_eq!(ticks.try_recv().map(|tick| (tick.frame(), tick.delta())), Ok((3, secs(1))));
    assert_eq!(ticks.try_recv(), Err(TryRecvError::Empty));
    game.shutdown().await?;
    assert_eq!(handle.subscribe().try_recv(), Err(TryRecvError::Closed));
    Ok(())
}

#[apply(both_ways)]
async fn a_frame_that_a_fault_broke_off_is_not_announced() -> Outcome {
    let game = counter(10).system(Stage::Late, "bad", once_in(2, |_| panic!("boom"))).spawn()?;
    let mut ticks = game.handle().subscribe();
    assert_eq!((ticks.recv().await?.frame(), ticks.recv().await), (1, Err(RecvError::Closed)));
    Ok(())
}
