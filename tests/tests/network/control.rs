//! Whatever happens to the link, the client's clock or the server's process, a player soon has control again.

use std::time::Duration;

use frameloop::BoxError;
use frameloop_tests::*;

use crate::link::{CLEAN, Play, Row, Tally, Trouble};

/// Upsets a match at each of some speeds. `upset` returns once timings flow. Every step must have its value from a round
/// trip plus a second later.
async fn has_control(what: &str, upset: impl AsyncFn(&mut Play) -> Result<(), BoxError>) -> Outcome {
    for (seed, speed) in [(0, 1.0), (1, 1.0), (2, 0.25), (3, 2.0)] {
        let (mut play, mut tally) = (Play::new(CLEAN, seed)?, Tally::default());
        play.game.handle().set_speed(speed).await?;
        play.run(secs(6)).await;
        upset(&mut play).await?;
        play.run(play.round_trip() + secs(1)).await;
        play.measure(secs(4), &mut tally).await;
        let max_wait_steps = 6.0 + play.uplink.slower_ms as f64 * 0.06;
        tally.check(&format!("{what}, speed {speed}"), &Row { max_wait_steps, ..CLEAN });
    }
    Ok(())
}

#[track_caller]
fn assert_no_step_twice(made: &[(u64, Duration)]) {
    assert_eq!(made.windows(2).find(|pair| pair[0].0 >= pair[1].0), None);
}

#[apply(start_paused)]
async fn after_the_clients_clock_leaps_either_way() -> Outcome {
    for leap in [50, 300, 450, 1_000, 2_500, 4_800, 600_000].map(ms) {
        for is_ahead in [true, false] {
            has_control(&format!("a leap of {leap:?}, ahead: {is_ahead}"), async |play| {
                play.clock = if is_ahead { play.clock + leap } else { play.clock - leap };
                Ok(())
            })
            .await?;
        }
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_slower_downlink_costs_no_more_than_the_wait_for_its_timings() -> Outcome {
    for slower_ms in [100, 450, 2_000, 7_000] {
        let (mut play, mut tally) = (Play::new(CLEAN, slower_ms)?, Tally::default());
        play.run(secs(3)).await;
        play.downlink.slower_ms = slower_ms;
        play.run(ms(slower_ms + 500)).await;
        play.measure(secs(10), &mut tally).await;
        play.downlink.slower_ms = 0;
        play.measure(secs(3), &mut tally).await;
        tally.check(&format!("downlink {slower_ms} ms slower, and back"), &CLEAN);
        assert_no_step_twice(&play.made);
    }
    Ok(())
}

#[apply(start_paused)]
async fn after_the_link_gets_slower_in_one_direction_or_both() -> Outcome {
    for (up_ms, down_ms) in [(55, 0), (70, 0), (300, 0), (600, 0), (0, 2_000), (300, 300), (2_000, 2_000)] {
        has_control(&format!("{up_ms} ms slower up, {down_ms} ms down"), async |play| {
            (play.uplink.slower_ms, play.downlink.slower_ms) = (up_ms, down_ms);
            play.run(ms(down_ms)).await;
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[apply(start_paused)]
async fn after_the_uplink_gets_faster() -> Outcome {
    for slower_ms in [70, 300, 800] {
        has_control(&format!("{slower_ms} ms faster"), async |play| {
            play.uplink.slower_ms = slower_ms;
            play.run(secs(5)).await;
            play.uplink.slower_ms = 0;
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[apply(start_paused)]
async fn an_uplink_that_gets_two_seconds_faster_loses_only_the_steps_sent_before_that_is_heard_of() -> Outcome {
    let (mut play, mut tally) = (Play::new(CLEAN, 0)?, Tally::default());
    play.uplink.slower_ms = 2_000;
    play.run(secs(8)).await;
    play.uplink.slower_ms = 0;
    play.measure(secs(5), &mut tally).await;
    assert_eq!((tally.steps(), (tally.missed() * 299.0).round()), (299, 4.0));
    assert_no_step_twice(&play.made);
    Ok(())
}

#[apply(start_paused)]
async fn after_an_outage_also_if_the_clock_has_leapt_in_it() -> Outcome {
    for leap in [Duration::ZERO, secs(3)] {
        has_control(&format!("an outage with a leap of {leap:?}"), async |play| {
            (play.uplink.is_cut, play.downlink.is_cut) = (true, true);
            play.run(secs(2)).await;
            play.clock += leap;
            play.run(secs(1)).await;
            (play.uplink.is_cut, play.downlink.is_cut) = (false, false);
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[apply(start_paused)]
async fn after_the_server_starts_afresh() -> Outcome {
    for delay_ms in [30, 200] {
        has_control(&format!("a fresh server {delay_ms} ms away"), async |play| {
            let speed = play.game.handle().status().speed();
            play.replace_server(|builder| builder)?;
            play.game.handle().set_speed(speed).await?;
            play.row.delay_ms = delay_ms;
            play.run(ms(delay_ms)).await;
            assert_eq!(play.seat.timing().branch(), 0);
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[apply(start_paused)]
async fn after_a_server_on_a_later_branch_starts_afresh() -> Outcome {
    has_control("back to branch 0", async |play| {
        let checkpoint = play.game.handle().snapshot().await?;
        play.replace_server(|builder| builder.restore(checkpoint))?;
        play.run(secs(2)).await;
        assert_eq!(play.seat.timing().branch(), 1);
        play.replace_server(|builder| builder)
    })
    .await
}

#[apply(start_paused)]
async fn at_three_steps_a_second_a_slower_uplink_costs_four_of_them() -> Outcome {
    let (mut play, mut tally) = (Play::new(CLEAN, 0)?, Tally::default());
    play.game.handle().set_speed(0.05).await?;
    play.run(secs(15)).await;
    play.uplink.slower_ms = 300;
    play.measure(ms(10_100), &mut tally).await;
    assert_eq!((tally.steps(), (tally.missed() * 30.0).round()), (30, 4.0));
    Ok(())
}

#[apply(start_paused)]
async fn the_margin_soon_covers_a_link_that_gets_rough() -> Outcome {
    let calm = Trouble::default();
    for rough in
        [Trouble { jitter_ms: 50, ..calm }, Trouble { jitter_ms: 100, ..calm }, Trouble { batch_ms: 100, ..calm }]
    {
        let (mut play, mut tally) = (Play::new(CLEAN, 0)?, Tally::default());
        play.run(secs(10)).await;
        play.uplink = rough;
        play.run(play.round_trip() + secs(1)).await;
        play.measure(secs(10), &mut tally).await;
        tally.check(&format!("{rough:?}"), &Row { max_missed: 0.03, max_wait_steps: 7.0, ..CLEAN });
    }
    Ok(())
}

#[apply(start_paused)]
async fn ten_seconds_after_five_of_lag_the_lead_is_as_before() -> Outcome {
    let calm = Trouble::default();
    for amount_ms in [20, 60, 300, 2_000] {
        let (slower, rough) = (Trouble { slower_ms: amount_ms, ..calm }, Trouble { jitter_ms: amount_ms, ..calm });
        for lag in [slower, rough, Trouble { batch_ms: amount_ms, ..calm }] {
            let mut play = Play::new(CLEAN, amount_ms)?;
            play.run(secs(10)).await;
            let before = play.pacer.lead().ok_or("no lead")?;
            (play.uplink, play.downlink) = (lag, lag);
            play.run(secs(5)).await;
            (play.uplink, play.downlink) = (calm, calm);
            play.run(secs(10)).await;
            let after = play.pacer.lead().ok_or("no lead")?;
            assert!(after.abs_diff(before) <= ms(3), "{lag:?}: from {before:?} to {after:?}");
            assert_no_step_twice(&play.made);
        }
    }
    Ok(())
}
