//! Cases that the simulator has found.

use frameloop::{Loop, Rate, StepInput};
use frameloop_tests::{Outcome, apply, secs, start_paused};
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
