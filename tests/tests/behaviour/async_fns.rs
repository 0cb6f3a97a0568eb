//! Async systems that are no struct.

use crate::prelude::*;

async fn slowly(log: &mut Vec<u64>, tick: &mut Tick) -> Outcome {
    sleep(ms(5)).await;
    log.push(tick.number() * 100);
    Ok(())
}

#[apply(both_ways)]
async fn an_async_function_or_closure_is_a_system_and_keeps_the_state_across_an_await() -> Outcome {
    let (sender, mut sent) = mpsc::channel(8);
    let part = Root::<Vec<u64>>::new("part").async_fn(Stage::After, "clear", async |log, _| {
        log.retain(|entry| *entry != 100);
        Ok(())
    });
    let game = list(10)
        .async_system(Stage::Early, "function", slowly)
        .async_fn(Stage::Late, "closure", async move |log, tick| {
            sender.send(log.len()).await?;
            log.push(tick.number());
            Ok(())
        })
        .mount(part, |log| log)
        .spawn()?;
    sleep(ms(250)).await;
    assert_eq!(game.shutdown().await?, [1, 200, 2]);
    assert_eq!([sent.recv().await, sent.recv().await, sent.recv().await], [Some(1), Some(2), None]);
    Ok(())
}

#[apply(both_ways)]
async fn an_async_closure_can_have_a_timeout() -> Outcome {
    let hangs = async |_: &mut u64, _: &mut Tick| takes(secs(9)).await;
    let game = counter(10).async_system_with_timeout(Stage::Late, "hang", ms(20), hangs).spawn()?;
    assert!(refusal(game.join().await).ends_with("timed out after 20ms"));
    Ok(())
}
