//! Step inputs: one control for each seat in each step.

use frameloop::Control::*;

use crate::prelude::*;

type Log = Vec<(u64, u64, Control<char>)>;

fn logged(controls: &StepInput<char>) -> Builder<Log> {
    Loop::builder(Log::new())
        .on_step_input("fixed", controls, |log, player, control, tick| log.push((tick.number(), player, control)))
}

/// The controls of so many further steps.
async fn steps(game: &Loop<Log>, count: u64) -> Result<Vec<Control<char>>, Error> {
    game.handle().advance_steps("fixed", count).await?;
    game.handle().update(|log| log.drain(..).map(|(_, _, control)| control).collect()).await
}

#[apply(both_ways)]
async fn seats_come_in_the_order_of_their_players_also_in_a_frame_that_catches_up() -> Outcome {
    let controls = StepInput::new("controls", 2);
    let game = logged(&controls).spawn()?;
    let (nine, two) = (controls.join(9)?, game.handle().step_input::<char>("controls")?.join(2)?);
    assert_eq!(refusal(controls.join(5)), "no room: the limit of 2 seats is reached");
    nine.send(1, 'a')?;
    nine.send(2, 'b')?;
    two.send(2, 'x')?;
    burn(ms(35));
    assert_eq!(game.handle().pause().await?.frame(), 1);
    let expected =
        [(1, 2, Joined), (1, 2, Missing), (1, 9, Joined), (1, 9, Fresh('a')), (2, 2, Fresh('x')), (2, 9, Fresh('b'))];
    assert_eq!(game.shutdown().await?, expected);
    assert!(nine.send(3, 'c').is_err_and(|error| error.is_ended()) && !nine.is_held());
    assert!(refusal(controls.join(9)).contains("has ended"));
    Ok(())
}

#[apply(both_ways)]
async fn every_outcome_is_counted() -> Outcome {
    let controls = StepInput::new("controls", 1).with_max_ahead(4).with_max_repeats(2);
    let game = logged(&controls).paused().spawn()?;
    let seat = controls.join(7)?;
    seat.send(1, '-')?;
    seat.send(1, 'a')?;
    assert!(
        seat.send(5, 'z').is_err_and(|error| error.is_full() && error.kind() == SendErrorKind::TooFarAhead)
            && seat.send(u64::MAX, 'z').is_err()
    );
    assert_eq!(steps(&game, 5).await?, [Joined, Fresh('a'), Repeated('a'), Repeated('a'), Missing, Missing]);

    for (step, value) in [(0, '-'), (1, '-'), (2, '-'), (4, 'b'), (3, '-'), (9, 'e')] {
        seat.send(step, value)?;
    }
    assert_eq!(steps(&game, 2).await?, [Late('b'), Repeated('b')]);
    seat.send(7, '-')?;
    seat.send(8, 'd')?;
    assert_eq!(steps(&game, 3).await?, [Fresh('d'), Fresh('e'), Repeated('e')]);

    let [status] = &game.handle().seats()[..] else { panic!() };
    assert_eq!((status.port(), status.player(), Some(status)), ("controls", 7, seat.status().as_ref()));
    assert_eq!([status.fresh(), status.late(), status.repeated(), status.missing(), status.missed()], [3, 1, 4, 2, 7]);
    assert_eq!([status.stale(), status.replaced(), status.refused()], [5, 1, 2]);
    let port = game.handle().status().ports()[0].clone();
    assert_eq!((port.kind(), port.depth(), port.refused()), (PortKind::StepInput, 1, 2));
    Ok(())
}

#[apply(both_ways)]
async fn a_reconnect_takes_the_seat_over_and_the_handler_hears_nothing_of_it() -> Outcome {
    let controls = StepInput::new("controls", 1);
    let game = logged(&controls).paused().spawn()?;
    let first = controls.join(7)?;
    first.send(2, 'a')?;
    assert_eq!(steps(&game, 1).await?, [Joined, Missing]);
    let second = controls.join(7)?;
    assert!(refusal(first.send(3, '-')).contains("taken over") && first.status().is_none());
    first.leave();
    drop(first);
    assert_eq!(steps(&game, 1).await?, [Fresh('a')]);

    second.send(3, '-')?;
    second.leave();
    let third = controls.join(7)?;
    assert_eq!(steps(&game, 1).await?, [Left, Joined, Missing]);
    third.leave();
    assert!(controls.join(8).is_err(), "the game never has more players than seats");
    assert_eq!(steps(&game, 2).await?, [Left]);
    controls.join(8)?.leave();
    assert_eq!(steps(&game, 2).await?, [Joined, Left]);
    Ok(())
}

#[apply(both_ways)]
async fn the_server_takes_a_seat_away_once_whether_it_is_held_or_lingers() -> Outcome {
    let controls = StepInput::new("controls", 2);
    let game = logged(&controls).paused().spawn()?;
    let held = controls.join(7)?;
    drop(controls.join(8)?);
    held.send(2, 'a')?;
    assert_eq!(steps(&game, 1).await?, [Joined, Missing, Joined, Missing]);
    [7, 7, 8, 9].into_iter().for_each(|player| controls.unseat(player));
    assert!(held.is_taken_over() && held.send(3, 'b').is_err());
    assert_eq!(steps(&game, 2).await?, [Left, Left]);
    Ok(())
}

#[apply(both_ways)]
async fn a_seat_that_nobody_holds_leaves_after_10_s_of_which_no_pause_is_part() -> Outcome {
    let controls = StepInput::new("controls", 1);
    let game = logged(&controls).paused().spawn()?;
    let (seat, handle) = (controls.join(7)?, game.handle());
    let copy = seat.clone();
    drop(seat);
    handle.advance(secs(20)).await?;
    drop(copy);
    sleep(secs(60)).await;
    handle.advance(secs(4)).await?;
    handle.set_speed(2.0).await?;
    handle.resume().await?;
    sleep(secs(3)).await;
    handle.pause().await?;
    handle.advance(secs(60)).await?;
    assert_eq!(game.shutdown().await?.last(), Some(&((20 + 4 + 6 + 3) * 60, 7, Left)));
    Ok(())
}

#[apply(start_paused)]
async fn an_on_demand_loop_runs_for_a_value_and_for_a_seat_that_lingers() -> Outcome {
    let controls = StepInput::new("controls", 1).with_max_repeats(0).with_linger(secs(1));
    let game = logged(&controls).on_demand().spawn()?;
    let seat = controls.join(7)?;
    sleep(secs(3_000)).await;
    assert_eq!(game.handle().status().frame(), 1);
    // The steps since the last frame have not run, so the schedule's count is behind the time.
    seat.send(180_003, 'a')?;
    sleep(secs(1)).await;
    drop(seat);
    sleep(secs(100)).await;
    let mut log = game.shutdown().await?;
    log.retain(|(_, _, control)| *control != Missing);
    assert_eq!(log, [(1, 7, Joined), (180_003, 7, Fresh('a')), (180_120, 7, Left)]);
    Ok(())
}

#[apply(both_ways)]
async fn a_condition_is_asked_once_in_a_step_and_a_fault_costs_one_seat_its_control() -> Outcome {
    let controls = StepInput::<char>::new("controls", 3);
    let builder = Loop::builder(Vec::new()).paused().on_fault(FaultPolicy::Continue);
    let builder = builder.try_on_step_input("fixed", &controls, |players, player, control, _| {
        players.extend(control.value().map(|_| player));
        if control == Fresh('!') { Err("bad value".into()) } else { Ok(()) }
    });
    let game = builder.run_if("controls:controls", Vec::is_empty).spawn()?;
    let seats = [controls.join(1)?, controls.join(2)?, controls.join(3)?];
    for (seat, value) in seats.iter().zip(['a', '!', 'c']) {
        seat.send(1, value)?;
    }
    assert_eq!(game.handle().advance_frames(500).await?.faults(), 1);
    // The window follows the schedule while the handler is held back.
    seats[0].send(560, 'a')?;
    assert_eq!(game.shutdown().await?, [1, 2, 3]);
    Ok(())
}

#[apply(both_ways)]
async fn a_flood_fills_one_seat_and_harms_no_other() -> Outcome {
    let controls = StepInput::new("controls", 2);
    let game = logged(&controls).paused().spawn()?;
    let (flooder, honest) = (controls.join(1)?, controls.join(2)?);
    (0..100_000_u64)
        .for_each(|n| drop(flooder.send(if n % 2 == 0 { n / 2 % 100 } else { n.wrapping_mul(!0 / 7) }, '-')));
    honest.send(1, 'a')?;
    assert_eq!(controls.seats().iter().map(SeatStatus::buffered).collect::<Vec<_>>(), [64, 1]);
    assert_eq!(steps(&game, 1).await?, [Joined, Fresh('-'), Joined, Fresh('a')]);
    Ok(())
}

#[apply(start_paused)]
async fn a_timing_says_how_early_values_came_and_soon_forgets_an_absurd_one() -> Outcome {
    let controls = StepInput::new("controls", 1);
    let _game = logged(&controls).rate(Rate::hz(20)).schedule("fixed", Rate::hz(60)).spawn()?;
    let seat = controls.join(7)?;
    let early_ms = || seat.timing().early_secs().map(|early| (early * 1e3).round());
    sleep(ms(10)).await;
    assert!(seat.send(u64::MAX, '-').is_err() && seat.send(70, '-').is_err());
    assert_eq!(early_ms(), Some(1_190.0));
    seat.send(4, 'a')?;
    assert_eq!(early_ms(), Some(90.0));
    sleep(ms(60)).await;
    seat.send(1, 'b')?;
    seat.send(4, 'a')?;
    assert_eq!(early_ms(), Some(-20.0));
    sleep(ms(1_010)).await;
    assert_eq!(early_ms(), None);
    Ok(())
}

#[apply(both_ways)]
async fn bad_settings_are_refused_by_name() -> Outcome {
    let refused = |controls: StepInput<char>| refusal(logged(&controls).spawn());
    assert!(
        refused(StepInput::new("c", 0)).contains(r#"seats in the step input "c" is 0, but must be from 1 to 65536"#)
    );
    assert!(refused(StepInput::new("c", 1).with_max_ahead(u64::MAX)).contains("from 1 to 4096"));
    let in_stage = Loop::builder(()).on_step_input(Stage::Late, &StepInput::<()>::new("c", 1), |_, _, _, _| {});
    assert!(refusal(in_stage.spawn()).contains("takes no steps: name a schedule"));

    let controls = StepInput::new("c", 1).with_linger(Duration::MAX);
    let game = logged(&controls).spawn()?;
    assert!(refused(controls).contains("already in use"));
    assert!(refusal(game.handle().step_input::<u8>("c")).contains("carries char, not u8"));
    Ok(())
}

#[test]
fn a_history_keeps_its_span_and_clamps_to_it() {
    let mut history = History::new(ms(250));
    assert_eq!(history.around(ms(0)), None);
    (1..=100).for_each(|step| history.push(&Tick::step(step, Rate::hz(10)), step));
    assert_eq!(history.len(), 4);
    assert_eq!(history.around(ms(9_825)), Some((&98, &99, 0.25)));
    assert_eq!(history.around(ms(9_900)), Some((&99, &100, 0.0)));
    assert_eq!(history.around(ms(0)), Some((&97, &98, 0.5)));
    assert_eq!(history.around(Duration::MAX), Some((&100, &100, 0.0)));
    history.push_at(ms(9_900), 0);
    assert_eq!((history.len(), history.around(ms(9_950))), (3, Some((&0, &0, 0.0))));
}

#[apply(both_ways)]
async fn a_holder_can_tell_a_takeover_from_its_own_leaving_and_from_the_end() -> Outcome {
    let controls = StepInput::new("controls", 3);
    let game = logged(&controls).paused().spawn()?;
    let (first, leaver, stayer) = (controls.join(1)?, controls.join(2)?, controls.join(3)?);
    assert!(!first.is_taken_over());
    let second = controls.join(1)?;
    [&first, &second, &leaver].into_iter().for_each(|seat| seat.leave());
    assert_eq!(first.send(1, 'a').unwrap_err().kind(), SendErrorKind::NotHeld);
    steps(&game, 2).await?;
    game.shutdown().await?;
    let seats = [first, second, leaver, stayer];
    assert_eq!(seats.each_ref().map(|seat| seat.is_taken_over()), [true, false, false, false]);
    assert_eq!(seats.map(|seat| seat.is_held()), [false; 4]);
    Ok(())
}

#[apply(start_paused)]
async fn an_empty_loop_idles_only_once_its_seats_have_left() -> Outcome {
    for drops_the_seat_first in [false, true] {
        let controls = StepInput::<char>::new("controls", 2).with_linger(secs(3));
        let handle = logged(&controls).idle_when_empty().spawn()?.handle();
        let (mut presence, seat) = (Some(handle.enter()), controls.join(1)?);
        presence.take_if(|_| !drops_the_seat_first);
        sleep(secs(1)).await;
        assert!(!handle.status().is_idle());
        drop((seat, presence));
        sleep(secs(60)).await;
        assert_eq!(
            (handle.status().mode(), handle.status().elapsed(), controls.seats().len()),
            (Mode::Idle, secs(4), 0)
        );
        assert_eq!(handle.with(|log| log.last().map(|(_, _, control)| *control)).await?, Some(Left));
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_seat_that_is_taken_in_an_idle_loop_wakes_it_until_it_has_left() -> Outcome {
    let controls = StepInput::<char>::new("controls", 2);
    let game = logged(&controls).idle_when_empty().spawn()?;
    sleep(secs(1)).await;
    controls.join(1)?.leave();
    sleep(secs(1)).await;
    assert_eq!(game.handle().status().mode(), Mode::Idle);
    assert_eq!(Vec::from_iter(game.shutdown().await?.into_iter().map(|(_, _, control)| control)), [Joined, Left]);
    Ok(())
}

#[apply(start_paused)]
async fn a_seat_keeps_its_bound_in_an_on_demand_loop_that_is_far_behind_the_time() -> Outcome {
    let controls = StepInput::new("controls", 3).with_max_ahead(2);
    let game = logged(&controls).on_demand().spawn()?;
    let seats = [controls.join(1)?, controls.join(2)?];
    sleep(secs(10)).await;
    let status = game.handle().status();
    let taken = status.steps("fixed").ok_or("no schedule")?;
    assert_eq!(status.ports()[0].depth(), 2);
    let sent = [1, 2, 3, 2, 0].map(|ahead| seats[0].send(taken + ahead, 'a').is_ok());
    assert_eq!(sent, [true, true, false, true, true]);
    assert_eq!(seats[0].status().map(|status| status.buffered()), Some(3));
    Ok(())
}

#[apply(start_paused)]
async fn one_value_wakes_an_on_demand_loop_that_has_gone_to_sleep() -> Outcome {
    let controls = StepInput::new("controls", 1).with_max_repeats(0);
    let (game, seat) = (logged(&controls).on_demand().spawn()?, controls.join(1)?);
    sleep(secs(1)).await;
    let mut frames = game.handle().subscribe();
    seat.send(61, 'a')?;
    timeout(ms(100), frames.recv()).await??;
    sleep(ms(100)).await;
    assert_eq!(game.shutdown().await?.last(), Some(&(61, 1, Fresh('a'))));
    Ok(())
}
