//! Frames only when there is something to do. Deltas show the very millisecond of each request.

use crate::prelude::*;

fn turns() -> Builder<Vec<Duration>> {
    deltas(10).on_demand()
}

#[apply(start_paused)]
async fn an_input_gets_a_frame_whose_delta_is_the_whole_gap() -> Outcome {
    let (host, input) = (Host::new(), Input::new("moves", 4));
    let game = turns().on_input(Stage::Early, &input, |_, (), _| {}).spawn_on(&host)?;
    sleep(ms(600_007)).await;
    assert_eq!((game.handle().status().frame(), game.handle().status().mode()), (1, Mode::OnDemand));
    input.try_send(())?;
    sleep(secs(600)).await;
    let status = game.handle().status();
    assert_eq!((status.steps("fixed"), status.dropped(), host.stats().wakeups()), (Some(6_000), ms(0), 1));
    assert_eq!(game.shutdown().await?, [ms(100), ms(599_907)]);
    Ok(())
}

#[apply(both_ways)]
async fn frames_never_come_faster_than_the_rate() -> Outcome {
    let game = turns().spawn()?;
    let start = Instant::now();
    while start.elapsed() < ms(290) {
        game.handle().request_frame();
        sleep(ms(1)).await;
    }
    sleep(secs(5)).await;
    assert_eq!(game.shutdown().await?, [ms(100); 3]);
    Ok(())
}

#[apply(both_ways)]
async fn a_system_can_ask_for_another_frame() -> Outcome {
    let game = turns().system(Stage::Late, "again", once_in(1, Tick::request_frame)).spawn()?;
    game.handle().request_frame();
    sleep(secs(5)).await;
    assert_eq!(game.shutdown().await?, [ms(100); 2]);
    Ok(())
}

#[apply(both_ways)]
async fn each_system_has_one_wake_time_that_it_can_replace_or_cancel() -> Outcome {
    let game = turns()
        .system(Stage::Late, "early bird", once_in(1, |tick| tick.wake_at(secs(5))))
        .system(Stage::Late, "postpones", |_, tick| match tick.number() {
            1 => tick.wake_at(secs(10)),
            2 => tick.wake_at(secs(30)),
            _ => {}
        })
        .system(Stage::Late, "cancels", |_, tick| tick.wake_at((tick.number() == 1).then_some(secs(20))))
        .spawn()?;
    game.handle().request_frame();
    sleep(secs(600)).await;
    assert_eq!(game.shutdown().await?, [100, 4_900, 25_000].map(ms));
    Ok(())
}

#[apply(start_paused)]
async fn a_wake_time_follows_pause_and_speed() -> Outcome {
    let (handle, start) = (turns().system(Stage::Late, "timeout", |_, tick| tick.wake_at(secs(30))), Instant::now());
    let handle = handle.spawn()?.handle();
    handle.request_frame();
    sleep(secs(10)).await;
    handle.pause().await?;
    sleep(secs(100)).await;
    handle.set_speed(4.0).await?;
    handle.resume().await?;
    let tick = handle.subscribe().recv().await?;
    assert_eq!((tick.frame(), tick.elapsed(), start.elapsed()), (2, secs(30), secs(115)));
    Ok(())
}

#[apply(both_ways)]
async fn an_input_on_a_slow_schedule_gets_frames_until_its_step() -> Outcome {
    let input = Input::new("moves", 4);
    let builder = list(10).on_demand().schedule("slow", Rate::hz(2));
    let game = builder.on_input("slow", &input, |seen, (), tick| seen.push(tick.elapsed())).spawn()?;
    input.try_send(())?;
    sleep(secs(60)).await;
    assert_eq!(game.handle().status().elapsed(), ms(500));
    assert_eq!(game.shutdown().await?, [ms(500)]);
    Ok(())
}

#[apply(both_ways)]
async fn an_input_that_comes_during_a_frame_or_a_pause_is_not_forgotten() -> Outcome {
    let input = Input::new("moves", 4);
    let builder = list(10).on_demand().async_system(Stage::Late, "slow", waits(ms(50)));
    let game = builder.on_input(Stage::Early, &input, |seen, value, tick| seen.push((value, tick.number()))).spawn()?;
    input.try_send('a')?;
    sleep(ms(120)).await;
    input.try_send('b')?;
    sleep(secs(1)).await;
    game.handle().pause().await?;
    input.try_send('c')?;
    sleep(secs(1)).await;
    assert_eq!(game.handle().resume().await?.frame(), 2);
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, [('a', 1), ('b', 2), ('c', 3)]);
    Ok(())
}

#[apply(start_paused)]
async fn sleep_counts_from_now_and_not_from_the_last_frame() -> Outcome {
    let game = turns().spawn()?;
    sleep(secs(10)).await;
    assert!(timeout(secs(1), game.handle().sleep(secs(2))).await.is_err());
    let start = Instant::now();
    game.handle().sleep(secs(5)).await?;
    assert_eq!(start.elapsed(), secs(5));
    Ok(())
}

#[apply(start_paused)]
async fn a_sleep_begun_in_a_pause_lasts_its_whole_time_after_the_resume() -> Outcome {
    let handle = turns().spawn()?.handle();
    sleep(secs(10)).await;
    handle.pause().await?;
    let start = Instant::now();
    let (slept, resumed) = tokio::join!(biased; handle.sleep(secs(5)), handle.resume());
    slept.and(resumed)?;
    assert_eq!(start.elapsed(), secs(5));
    Ok(())
}

#[apply(start_paused)]
async fn time_spent_idle_is_no_part_of_the_gap() -> Outcome {
    let game = turns().idle_when_empty().spawn()?;
    for _ in 0..2 {
        sleep(secs(60)).await;
        let _presence = game.handle().enter();
        sleep(secs(2)).await;
    }
    game.handle().request_frame();
    sleep(secs(60)).await;
    assert_eq!(game.handle().status().frame(), 1);
    let _presence = game.handle().enter();
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, [ms(100), ms(3_900)]);
    Ok(())
}

#[apply(both_ways)]
async fn a_frame_that_was_asked_for_runs_before_a_later_command_or_shutdown() -> Outcome {
    let input = Input::new("moves", 4);
    let game = list(10).on_demand().on_input(Stage::Early, &input, |seen, value, _| seen.push(value)).spawn()?;
    sleep(secs(1)).await;
    input.try_send('a')?;
    assert_eq!(game.handle().with(Vec::clone).await?, ['a']);
    sleep(secs(1)).await;
    game.handle().request_frame();
    assert_eq!(game.handle().set_speed(1.0).await?.frame(), 3);
    sleep(secs(1)).await;
    input.try_send('b')?;
    assert_eq!(game.shutdown().await?, ['a', 'b']);
    Ok(())
}

#[apply(both_ways)]
async fn a_move_that_comes_before_the_actors_have_seen_the_loop_is_not_lost_at_shutdown() -> Outcome {
    let moves = Input::new("moves", 1);
    let game = list(10).on_demand().on_input(Stage::Early, &moves, |seen, value, _| seen.push(value)).spawn()?;
    burn(secs(1));
    moves.try_send(7_u8)?;
    assert_eq!(game.shutdown().await?, [7]);
    Ok(())
}

/// A game that lists each move with the simulated time at which it was handled.
fn moves_in(place: impl Into<Place>, input: &Input<char>) -> Builder<Vec<(char, Duration)>> {
    list(10).on_demand().on_input(place, input, |seen, value, tick| seen.push((value, tick.elapsed())))
}

#[apply(start_paused)]
async fn a_move_just_before_any_stop_from_outside_gets_a_last_frame_at_once() -> Outcome {
    for way in ["handle", "token", "host"] {
        let (host, token, input, start) =
            (Host::new(), CancellationToken::new(), Input::new("moves", 4), Instant::now());
        let game = moves_in(Stage::Early, &input).cancel_on(token.clone()).spawn_on(&host)?;
        sleep(ms(1_050)).await;
        input.try_send('a')?;
        sleep(ms(10)).await;
        input.try_send('b')?;
        match way {
            "handle" => game.handle().stop(),
            "token" => token.cancel(),
            _ => host.shutdown().await?,
        }
        assert_eq!((game.join().await?, start.elapsed()), (vec![('a', ms(1_050)), ('b', ms(1_060))], ms(1_060)));
    }
    Ok(())
}

#[apply(start_paused)]
async fn the_last_frame_goes_on_to_a_step_that_is_within_one_period_and_no_further() -> Outcome {
    for (rate, expected, frames) in [(Rate::hz(10), vec![('a', ms(100))], 1), (Rate::hz(1), vec![], 0)] {
        let input = Input::new("moves", 4);
        let game = moves_in("turns", &input).schedule("turns", rate).spawn()?;
        let handle = game.handle();
        input.try_send('a')?;
        assert_eq!((game.shutdown().await?, handle.status().frame()), (expected, frames));
    }
    Ok(())
}

#[apply(start_paused)]
async fn there_is_no_last_frame_for_a_value_that_cannot_be_handled_and_never_a_second() -> Outcome {
    for hindrance in ["pause", "switch", "idle", "none"] {
        let input = Input::new("moves", 4);
        let again = input.clone();
        let builder =
            moves_in(Stage::Early, &input).system(Stage::Late, "again", move |_, _| drop(again.try_send('b')));
        let game = if hindrance == "idle" { builder.idle_when_empty() } else { builder }.spawn()?;
        let handle = game.handle();
        handle.set_system_enabled("input:moves", hindrance != "switch").await?;
        if hindrance == "pause" {
            handle.pause().await?;
        }
        input.try_send('a')?;
        let frames = usize::from(hindrance == "none");
        assert_eq!((game.shutdown().await?.len(), handle.status().frame()), (frames, frames as u64), "{hindrance}");
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_cancelled_sleep_brings_no_frame() -> Outcome {
    let game = turns().spawn()?;
    assert!(timeout(secs(1), game.handle().sleep(secs(2))).await.is_err());
    sleep(secs(10)).await;
    assert_eq!(game.shutdown().await?, [ms(100)]);
    Ok(())
}

#[apply(start_paused)]
async fn a_turn_times_out_although_nobody_ever_moves() -> Outcome {
    let time_out =
        |_: &mut _, tick: &mut Tick| if tick.elapsed() < secs(30) { tick.wake_at(secs(30)) } else { tick.stop() };
    assert_eq!(turns().system(Stage::Late, "time out", time_out).spawn()?.join().await?, [ms(100), ms(29_900)]);
    Ok(())
}

#[apply(start_paused)]
async fn a_shut_gate_holds_back_its_frames_and_not_its_time() -> Outcome {
    let (gate, overslept) = (frameloop::Gate::new(), Arc::new(std::sync::Mutex::new(Vec::new())));
    let noted = overslept.clone();
    gate.open_until(Instant::now() + secs(1));
    let builder = turns().gate(&gate).system(Stage::Early, "wake", once_in(1, |tick| tick.wake_at(secs(30))));
    let game = builder
        .system(Stage::Late, "overslept", move |_, tick| noted.lock().unwrap().push(tick.overslept()))
        .spawn()?;
    sleep(secs(100)).await;
    assert_eq!((game.handle().status().frame(), game.handle().status().mode()), (1, Mode::Gated));
    gate.open();
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, [ms(100), ms(99_900)]);
    assert_eq!(*overslept.lock().unwrap(), [secs(0), secs(70)]);
    Ok(())
}
