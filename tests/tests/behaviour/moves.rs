//! Loops that move from one set of actors to another.

use std::collections::HashSet;

use crate::prelude::*;

/// A host of two sets, with all these loops on one of them.
async fn lopsided<S: Send + 'static>(builders: Vec<Builder<S>>) -> Result<(Host, Vec<Loop<S>>), BoxError> {
    let host = Host::builder().actor_sets(2).build()?;
    let ballast = Loop::builder(()).rate(Rate::hz(1_000_000)).spawn_on(&host)?;
    let games = builders.into_iter().map(|builder| builder.spawn_on(&host)).collect::<Result<_, _>>()?;
    ballast.shutdown().await?;
    Ok((host, games))
}

/// How many control actors serve these loops.
async fn sets<S: Send + 'static>(games: &[Loop<S>]) -> Result<usize, Error> {
    let mut sets = HashSet::new();
    for game in games {
        sets.insert(game.handle().with(|_| tokio::task::id()).await?);
    }
    Ok(sets.len())
}

#[apply(start_paused)]
async fn a_move_loses_no_step_and_shifts_no_deadline() -> Outcome {
    let start = Instant::now();
    let punctual = |_| list(10).system(Stage::Fixed, "note", move |times, _| times.push(start.elapsed()));
    let (host, games) = lopsided((0..10).map(punctual).collect()).await?;
    sleep(ms(130)).await;
    assert_eq!(sets(&games).await?, 1);
    assert_eq!((host.rebalance().await?, sets(&games).await?, host.rebalance().await?), (5, 2, 0));
    sleep(ms(200)).await;
    host.shutdown().await?;
    for game in games {
        assert_eq!(game.join().await?, [100, 200, 300].map(ms));
    }
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(start_paused)]
async fn an_advance_a_sleep_a_token_and_an_input_all_follow_their_loop() -> Outcome {
    let (token, inputs) = (CancellationToken::new(), [Input::new("moves", 4), Input::new("moves", 4)]);
    let room = |input| {
        let builder = counter(10).on_demand().paused().cancel_on(token.clone());
        builder
            .async_system(Stage::Late, "slow", waits(ms(10)))
            .on_input(Stage::Early, input, |sum, n: u64, _| *sum += n)
    };
    let (host, games) = lopsided(inputs.iter().map(room).collect()).await?;
    let moved = games[0].handle();
    let rebalance = async {
        sleep(ms(25)).await;
        host.rebalance().await
    };
    let (slept, advanced, count) = tokio::join!(biased; moved.sleep(secs(1)), moved.advance_frames(10), rebalance);
    assert_eq!((slept?, advanced?.frame(), count?, sets(&games).await?), ((), 10, 1, 2));

    moved.resume().await?;
    inputs[0].send(1_000).await?;
    sleep(ms(150)).await;
    assert_eq!(moved.with(|sum| *sum).await?, 1_011);
    token.cancel();
    assert_eq!(moved.ended().await?.reason(), EndReason::Cancelled);
    Ok(())
}

#[apply(real_time)]
async fn commands_keep_their_order_while_their_loop_moves() -> Outcome {
    let mut moves = 0;
    for _ in 0..20 {
        let (host, games) = lopsided((0..4).map(|_| list::<u32>(1_000)).collect()).await?;
        let senders = games.iter().map(Loop::handle).map(|handle| {
            tokio::spawn(async move {
                for burst in 0..10 {
                    for number in burst * 50..burst * 50 + 50 {
                        is_pending(pin!(tokio::task::unconstrained(handle.update(move |seen| seen.push(number)))));
                    }
                    handle.with(|_| ()).await?;
                }
                Ok::<_, Error>(())
            })
        });
        let senders: Vec<_> = senders.collect();
        moves += host.rebalance().await?;
        for (sender, game) in senders.into_iter().zip(games) {
            sender.await??;
            assert_eq!(game.shutdown().await?, Vec::from_iter(0..500));
        }
    }
    assert_eq!(moves, 40);
    Ok(())
}
