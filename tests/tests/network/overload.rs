//! A server that cannot keep up slows the match, and takes no control away.

use frameloop::CatchUp;
use frameloop_tests::*;

use crate::link::{CLEAN, Cost, Play, Row, Tally};

const fn each_step(steps_ms: &'static [u64]) -> Cost {
    Cost { steps_ms, frame_ms: 0 }
}

/// Each with the steps per second that it leaves, and the longest mean wait, in steps of 1/60 s.
const LOADS: [(Cost, f64, f64); 7] = [
    (each_step(&[18]), 55.6, 2.5),
    (each_step(&[25]), 40.0, 2.5),
    (each_step(&[40]), 25.0, 3.5),
    (each_step(&[100]), 10.0, 9.0),
    (each_step(&[18, 40, 22, 35, 19, 18, 21, 38, 40, 33, 27]), 35.4, 8.0),
    (Cost { steps_ms: &[], frame_ms: 400 }, 37.5, 14.0),
    (Cost { steps_ms: &[10], frame_ms: 300 }, 33.3, 19.0),
];

#[apply(start_paused)]
async fn every_step_has_its_value_and_timings_tell_the_real_pace() -> Outcome {
    for catch_up in [CatchUp::default(), CatchUp::All] {
        for (cost, pace, max_wait_steps) in LOADS {
            let mut play = Play::with(CLEAN, 1, |builder| builder.catch_up(catch_up))?;
            play.run(secs(2)).await;
            play.set_cost(cost);
            let (mut onset, mut tally) = (Tally::default(), Tally::default());
            play.measure(secs(8), &mut onset).await;
            assert_eq!(onset.missed(), 0.0, "{cost:?}");

            play.measure(secs(10), &mut tally).await;
            tally.check(&format!("{cost:?}, {catch_up:?}"), &Row { max_wait_steps, ..CLEAN });
            let timing = play.seat.timing();
            assert!((timing.steps_per_second() / pace - 1.0).abs() < 0.05, "{cost:?}: {timing:?}");
            assert!(timing.early_secs().is_some_and(|early| early > 0.0), "{cost:?}: {timing:?}");
        }
    }
    Ok(())
}

#[apply(start_paused)]
async fn whatever_a_late_frame_may_cover() -> Outcome {
    for limit in [ms(0), ms(50), secs(3)] {
        let (mut play, mut tally) =
            (Play::with(CLEAN, 2, |builder| builder.catch_up(CatchUp::UpTo(limit)))?, Tally::default());
        play.run(secs(2)).await;
        play.set_cost(LOADS[4].0);
        play.run(secs(1)).await;
        play.measure(secs(15), &mut tally).await;
        tally.check(&format!("up to {limit:?}"), &Row { max_wait_steps: 10.0, ..CLEAN });
    }
    Ok(())
}

#[apply(start_paused)]
async fn also_on_demand_and_for_a_player_who_joins_in_the_middle() -> Outcome {
    for on_demand in [false, true] {
        let mut play = Play::with(CLEAN, 3, |builder| if on_demand { builder.on_demand() } else { builder })?;
        play.set_cost(each_step(&[30]));
        play.run(secs(5)).await;
        play.pacer = frameloop::Pacer::new();
        play.run(play.round_trip() + secs(1)).await;
        let mut tally = Tally::default();
        play.measure(secs(10), &mut tally).await;
        tally.check(&format!("on demand: {on_demand}"), &Row { max_wait_steps: 3.0, ..CLEAN });
    }
    Ok(())
}

#[apply(start_paused)]
async fn once_the_load_is_gone_the_pace_and_the_lead_are_as_before() -> Outcome {
    for (cost, ..) in LOADS {
        let (mut play, mut tally) = (Play::new(CLEAN, 4)?, Tally::default());
        play.set_cost(cost);
        play.run(secs(6)).await;
        play.set_cost(Cost::default());
        play.run(play.round_trip() + secs(1)).await;
        play.measure(secs(2), &mut tally).await;
        tally.check(&format!("after {cost:?}"), &CLEAN);
        assert_eq!((tally.steps(), play.seat.timing().steps_per_second()), (120, 60.0));
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_long_hang_leaves_no_client_far_ahead_of_a_server_that_is_slow_to_catch_up() -> Outcome {
    for catch_up in [CatchUp::default(), CatchUp::All] {
        let (mut play, mut tally) = (Play::with(CLEAN, 5, |builder| builder.catch_up(catch_up))?, Tally::default());
        play.set_cost(each_step(&[14]));
        play.run(secs(2)).await;
        play.stall(secs(10));
        play.run(secs(5)).await;
        assert_eq!(play.seat.timing().steps_per_second(), 0.0);
        play.run(secs(5) + play.round_trip() + secs(1)).await;
        play.measure(secs(5), &mut tally).await;
        tally.check(&format!("after a hang, {catch_up:?}"), &Row { max_wait_steps: 4.0, ..CLEAN });
    }
    Ok(())
}
