//! What a system asks of its loop, in every combination.

use crate::prelude::*;

#[apply(start_paused)]
async fn all_that_one_frame_asks_for_is_granted_and_shown() -> Outcome {
    for asked in 0..16 {
        let [pause, stop, speed, frame] = [1, 2, 4, 8].map(|bit| asked & bit != 0);
        let ask = once_in(1, move |tick| {
            pause.then(|| tick.pause());
            stop.then(|| tick.stop());
            speed.then(|| tick.set_speed(2.0).unwrap());
            frame.then(|| tick.request_frame());
        });
        let game = counter(10).on_demand().system(Stage::Late, "ask", ask).spawn()?;
        game.handle().request_frame();
        sleep(secs(1)).await;
        let status = game.handle().status();
        assert_eq!(
            (status.is_paused(), status.mode() == Mode::Ended, status.speed() == 2.0, status.frame() == 2),
            (pause, stop, speed, frame && !pause && !stop),
            "{asked:04b}"
        );
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_pause_and_a_speed_from_one_frame_both_show_in_the_status() -> Outcome {
    let ask = once_in(1, |tick| {
        tick.pause();
        tick.set_speed(2.0).unwrap();
    });
    let game = counter(10).system(Stage::Late, "ask", ask).spawn()?;
    sleep(secs(1)).await;
    assert_eq!((game.handle().status().mode(), game.handle().status().speed()), (Mode::Paused, 2.0));
    Ok(())
}
