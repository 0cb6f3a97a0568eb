//! A loop that runs only while someone is there.

use crate::prelude::*;

#[apply(start_paused)]
async fn time_stands_still_while_nobody_is_present() -> Outcome {
    let game = deltas(10).idle_when_empty().spawn()?;
    let handle = game.handle();
    assert_eq!(handle.status().mode(), Mode::Idle);
    sleep(secs(60)).await;
    let (first, second) = (handle.enter(), handle.enter());
    sleep(ms(100)).await;
    assert_eq!((handle.status().mode(), handle.status().present()), (Mode::Running, 2));
    drop(first);
    sleep(ms(130)).await;
    drop(second);
    sleep(secs(60)).await;
    let status = handle.status();
    assert_eq!((status.mode(), status.elapsed(), status.dropped(), status.present()), (Mode::Idle, ms(200), ms(0), 0));

    let (_back, start) = (handle.enter(), Instant::now());
    assert_eq!((handle.subscribe().recv().await?.real_elapsed(), start.elapsed()), (ms(300), ms(70)));
    assert_eq!(game.shutdown().await?, [ms(100); 3]);
    Ok(())
}

fn slow_handler(input: &Input<&'static str>) -> Builder<Vec<&'static str>> {
    let builder = list(10).idle_when_empty().schedule("slow", Rate::hz(1));
    builder.on_input("slow", input, |log, line, _| log.push(line))
}

#[apply(both_ways)]
async fn accepted_inputs_are_handled_before_the_loop_stands_still_and_later_ones_wait() -> Outcome {
    let input = Input::new("chat", 4);
    let game = slow_handler(&input).spawn()?;
    let presence = game.handle().enter();
    sleep(ms(200)).await;
    input.try_send("goodbye")?;
    drop(presence);
    sleep(secs(60)).await;
    input.try_send("anybody there?")?;
    game.handle().set_speed(1.0).await?;
    sleep(secs(60)).await;
    assert_eq!((game.handle().status().mode(), game.handle().status().elapsed()), (Mode::Idle, secs(1)));

    drop(game.handle().enter());
    sleep(secs(60)).await;
    assert_eq!((game.handle().status().mode(), game.handle().status().elapsed()), (Mode::Idle, secs(2)));
    assert_eq!(game.shutdown().await?, ["goodbye", "anybody there?"]);
    Ok(())
}

#[apply(both_ways)]
async fn an_input_that_cannot_be_handled_does_not_keep_an_empty_loop_running() -> Outcome {
    for obstacle in 0..3 {
        let input = Input::new("chat", 4);
        let handle = slow_handler(&input).spawn()?.handle();
        let presence = handle.enter();
        match obstacle {
            0 => handle.set_speed(0.0).await?,
            1 => handle.set_schedule_enabled("slow", false).await?,
            _ => handle.set_system_enabled("input:chat", false).await?,
        };
        input.try_send("stuck")?;
        drop(presence);
        sleep(secs(5)).await;
        assert_eq!((handle.status().mode(), handle.status().frame(), input.waiting()), (Mode::Idle, 0, 1));
    }
    Ok(())
}

#[apply(both_ways)]
async fn presence_and_pause_are_independent_and_an_advance_ignores_presence() -> Outcome {
    let handle = counter(10).idle_when_empty().spawn()?.handle();
    assert!(matches!(handle.advance(secs(1)).await, Err(Error::NotPaused { .. })));
    handle.pause().await?;
    let status = handle.advance(secs(1)).await?;
    assert_eq!((status.steps("fixed"), status.mode(), status.is_idle()), (Some(10), Mode::Paused, true));

    let presence = handle.enter();
    sleep(secs(5)).await;
    let status = handle.status();
    assert_eq!((status.frame(), status.mode(), status.is_idle()), (1, Mode::Paused, false));

    drop(presence);
    assert_eq!(handle.resume().await?.mode(), Mode::Idle);
    sleep(secs(5)).await;
    assert_eq!(handle.status().frame(), 1);
    Ok(())
}

#[apply(both_ways)]
async fn an_ordinary_loop_ignores_presence() -> Outcome {
    let game = counter(10).spawn()?;
    drop(game.handle().enter());
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, 10);
    Ok(())
}

#[apply(start_paused)]
async fn an_empty_loop_idles_as_soon_as_the_values_that_it_owed_are_cleared() -> Outcome {
    let input = Input::new("lines", 1);
    let game = slow_handler(&input).spawn()?;
    let presence = game.handle().enter();
    input.try_send("goodbye")?;
    drop(presence);
    sleep(ms(150)).await;
    assert_eq!((game.handle().status().mode(), input.clear()), (Mode::Running, vec!["goodbye"]));
    sleep(secs(5)).await;
    assert_eq!((game.handle().status().mode(), game.handle().status().frame()), (Mode::Idle, 1));
    Ok(())
}
