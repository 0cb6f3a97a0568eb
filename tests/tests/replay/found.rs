//! Cases that the simulator has found.

use frameloop::replay::ReplayError;
use frameloop::{Builder, Control, Error, FaultPolicy, Input, Loop, Rate, Stage, StepInput};
use frameloop_tests::{Outcome, apply, counter, ms, secs, start_paused};
use tokio::time::sleep;

#[apply(start_paused)]
async fn a_held_seat_keeps_its_loop_running_while_a_condition_holds_its_handler_back() -> Outcome {
    let controls = StepInput::<u64>::new("controls", 1);
    let live = Loop::builder(())
        .rate(Rate::hz(10))
        .schedule("physics", Rate::hz(10))
        .idle_when_empty()
        .on_step_input("physics", &controls, |_, _, _, _| {})
        .run_if("controls:controls", |_| false)
        .spawn()?;
    let (handle, seat) = (live.handle(), controls.join(7)?);
    sleep(secs(1)).await;
    let status = handle.pause().await?;
    assert_eq!((status.frame(), status.is_idle()), (10, false));

    drop(seat);
    sleep(secs(1)).await;
    assert!(handle.status().is_idle(), "it does not wait for a seat that no step can let go");
    Ok(())
}

/// Pauses with a fault in its second frame.
fn faulty() -> Builder<u64> {
    let builder = Loop::builder(0).rate(Rate::hz(10)).paused().on_fault(FaultPolicy::Pause).keep_past(secs(60));
    builder.store_every(secs(1), async |_| Ok(())).try_system(Stage::Early, "count", |frames, tick| {
        *frames += 1;
        if tick.frame() == 2 { Err("as planned".into()) } else { Ok(()) }
    })
}

#[apply(start_paused)]
async fn a_branch_from_a_broken_frame_is_stored_only_if_that_had_been_mended() -> Outcome {
    for (keyframe_period, mends, saved_frame) in [(ms(100), false, 3), (secs(4), false, 3), (secs(4), true, 2)] {
        let live = faulty().keyframe_every(keyframe_period).spawn()?;
        let handle = live.handle();
        handle.advance_frames(2).await.unwrap_err();
        if mends {
            handle.update(|frames| *frames = 2).await?;
        }
        handle.advance_frames(1).await?;
        sleep(secs(2)).await;

        handle.rewind_to(2).await?;
        handle.set_speed(2.0).await?;
        sleep(secs(2)).await;
        let status = handle.status();
        assert_eq!((status.saved_frame(), status.save_error().is_none()), (Some(saved_frame), mends));
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_room_that_has_emptied_during_a_rewind_is_idle_back_at_the_present() -> Outcome {
    let live = counter(10).on_demand().idle_when_empty().paused().keep_past(secs(60)).spawn()?;
    let (handle, guest) = (live.handle(), live.handle().enter());
    handle.advance_frames(5).await?;
    assert!(!handle.rewind_to(2).await?.is_idle());
    drop(guest);
    assert!(handle.rewind_to(5).await?.is_idle());
    Ok(())
}

#[apply(start_paused)]
async fn an_empty_loop_idles_as_soon_as_its_input_is_cleared() -> Outcome {
    let moves = Input::new("moves", 1);
    let live = counter(1).idle_when_empty().on_input(Stage::Early, &moves, |_, _: u64, _| {}).spawn()?;
    let (handle, guest) = (live.handle(), live.handle().enter());
    moves.try_send(7)?;
    drop(guest);
    sleep(ms(10)).await;
    assert!(!handle.status().is_idle());

    assert_eq!(moves.clear(), [7]);
    sleep(secs(5)).await;
    assert_eq!((handle.status().frame(), handle.status().is_idle()), (0, true));
    Ok(())
}

#[apply(start_paused)]
async fn a_rewind_that_meets_a_fatal_fault_leaves_the_loop_as_it_was() -> Outcome {
    let builder =
        Loop::builder(0_u64).paused().keep_past(secs(60)).try_system(Stage::Early, "count", |frames, tick| {
            *frames += 1;
            if tick.is_replay() && tick.frame() == 4 { Err("as planned".into()) } else { Ok(()) }
        });
    let live = builder.spawn()?;
    let handle = live.handle();
    handle.advance_frames(5).await?;
    for frame in [2, 4] {
        assert!(matches!(handle.rewind_to(frame).await, Err(Error::Fault(fault)) if fault.frame() == 4));
    }
    let status = handle.advance_frames(1).await?;
    assert_eq!((status.frame(), status.branch(), status.faults()), (6, 0, 0));
    assert_eq!(live.shutdown().await?, 6);
    Ok(())
}

#[apply(start_paused)]
async fn a_rewind_that_fails_after_a_seats_earlier_stay_leaves_the_later_one_as_it_was() -> Outcome {
    let (controls, (got, heard)) = (StepInput::<u64>::serializable("controls", 1), std::sync::mpsc::channel());
    let builder = Loop::builder(false).schedule("physics", Rate::hz(10)).paused().keep_past(secs(60));
    let live = builder
        .on_step_input("physics", &controls, move |differs, _, control, tick| {
            *differs = tick.is_replay();
            if tick.number() == 4 {
                got.send(control).unwrap();
            }
        })
        .spawn()?;
    let (handle, seat) = (live.handle(), controls.join(7)?);
    for step in 1..=3 {
        seat.send(step, step)?;
        handle.advance_steps("physics", 1).await?;
    }
    seat.leave();
    let seat = controls.join(7)?;
    assert!(matches!(handle.rewind_to(2).await, Err(Error::Replay(ReplayError::Desync { .. }))));

    seat.send(2, 20)?;
    handle.advance_steps("physics", 1).await?;
    assert_eq!(Vec::from_iter(heard.try_iter()), [Control::Left, Control::Joined, Control::Late(20)]);
    Ok(())
}

#[apply(start_paused)]
async fn a_hand_over_from_the_past_keeps_the_late_value_of_a_player_who_has_left_and_joined_again() -> Outcome {
    let builder = |controls: &StepInput<u64>| {
        let builder = Loop::builder(Vec::new()).schedule("physics", Rate::hz(10)).paused().keep_past(secs(60));
        builder.on_step_input("physics", controls, |values: &mut Vec<u64>, _, control, _| {
            values.extend(control.into_value());
        })
    };
    let controls = StepInput::serializable("controls", 1);
    let live = builder(&controls).spawn()?;
    let (handle, seat) = (live.handle(), controls.join(7)?);
    for step in 1..=3 {
        seat.send(step, step)?;
        handle.advance_steps("physics", 1).await?;
    }
    handle.rewind_to(2).await?;
    seat.leave();
    let seat = controls.join(7)?;
    seat.send(2, 20)?;

    let snapshot = handle.snapshot_and_stop().await?;
    let moved = builder(&StepInput::serializable("controls", 1)).restore(snapshot).spawn()?;
    moved.handle().advance_steps("physics", 1).await?;
    assert_eq!(moved.shutdown().await?, [1, 2, 3, 20]);
    Ok(())
}

#[apply(start_paused)]
async fn a_sleeper_whose_time_a_rewind_has_passed_gets_a_frame_on_demand() -> Outcome {
    let handle = Loop::builder(0_u64).on_demand().paused().keep_past(secs(60)).spawn()?.detach();
    handle.advance_frames(60).await?;
    handle.rewind_to(1).await?;
    let mut sleeper = std::pin::pin!(handle.sleep(ms(100)));
    assert!(tokio::time::timeout(secs(1), &mut sleeper).await.is_err());
    handle.rewind_to(60).await?;
    handle.resume().await?;
    tokio::time::timeout(secs(1), sleeper).await??;
    Ok(())
}
