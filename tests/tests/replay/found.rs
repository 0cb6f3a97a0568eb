//! Cases that the simulator has found.

use frameloop::{Builder, FaultPolicy, Loop, Rate, Stage, StepInput};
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
