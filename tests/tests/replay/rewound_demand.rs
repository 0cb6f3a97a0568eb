//! Rewinds of loops that do not run all the time.

use frameloop::{Builder, Control, Loop, Rate, Stage, StepInput};
use frameloop_tests::{Outcome, apply, counter, ms, secs, start_paused};
use tokio::time::sleep;

/// Asks for one frame after another, up to the tenth.
fn animation() -> Builder<u64> {
    let builder = Loop::builder(0).rate(Rate::hz(10)).on_demand().keep_past(secs(60));
    builder.system(Stage::Late, "animate", |frames, tick| {
        *frames += 1;
        if *frames < 10 {
            tick.request_frame();
        }
    })
}

#[apply(start_paused)]
async fn a_frame_that_a_system_had_asked_for_runs_one_period_after_the_resume() -> Outcome {
    for keyframe_period in [ms(100), secs(4)] {
        let live = animation().keyframe_every(keyframe_period).spawn()?;
        let handle = live.handle();
        handle.request_frame();
        sleep(secs(5)).await;
        assert_eq!(handle.pause().await?.frame(), 10);

        for (frame, soon) in [(10, 10), (4, 5)] {
            handle.rewind_to(3).await?;
            handle.rewind_to(frame).await?;
            handle.resume().await?;
            sleep(ms(95)).await;
            assert_eq!(handle.with(|frames| *frames).await?, frame);
            sleep(ms(10)).await;
            assert_eq!(handle.with(|frames| *frames).await?, soon);
            sleep(secs(5)).await;
            assert_eq!(handle.pause().await?.frame(), 10);
        }
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_request_from_outside_waits_through_rewinds() -> Outcome {
    let live = counter(10).on_demand().paused().keep_past(secs(60)).spawn()?;
    let handle = live.handle();
    handle.advance_frames(5).await?;
    handle.request_frame();
    handle.rewind_to(1).await?;
    handle.rewind_to(2).await?;
    handle.resume().await?;
    sleep(secs(5)).await;
    assert_eq!(handle.pause().await?.frame(), 3);

    handle.rewind_to(2).await?;
    handle.resume().await?;
    sleep(secs(5)).await;
    assert_eq!(handle.pause().await?.frame(), 2, "it has been answered");
    Ok(())
}

#[apply(start_paused)]
async fn a_quiet_hour_before_a_rewind_does_not_make_a_seat_linger_longer() -> Outcome {
    let controls = StepInput::<u64>::serializable("controls", 1);
    let builder = Loop::builder(0).on_demand().keep_past(secs(60));
    let builder = builder.on_step_input("fixed", &controls, |left, _, control, _| {
        *left += u64::from(control == Control::Left);
    });
    let (live, seat) = (builder.spawn()?, controls.join(1)?);
    let handle = live.handle();
    sleep(secs(3_600)).await;
    let frame = handle.pause().await?.frame();
    drop(seat);
    handle.rewind_to(frame).await?;
    handle.resume().await?;
    sleep(ms(9_900)).await;
    assert_eq!(handle.with(|left| *left).await?, 0);
    sleep(ms(200)).await;
    assert_eq!(live.shutdown().await?, 1);
    Ok(())
}

#[apply(start_paused)]
async fn an_idle_loop_is_idle_after_a_rewind() -> Outcome {
    let live = counter(10).idle_when_empty().paused().keep_past(secs(60)).spawn()?;
    assert!(live.handle().advance_frames(5).await?.is_idle());
    assert!(live.handle().rewind_to(2).await?.is_idle());
    Ok(())
}
