//! How soon a client is back within its targets. Each test counts the second that follows the time allowed.

use std::time::Duration;

use frameloop::BoxError;
use frameloop_tests::*;

use crate::link::{Play, ROWS, Row, Tally};

/// Upsets each of a few matches several times. `upset` returns the time allowed.
async fn recovers(what: &str, upset: impl AsyncFn(&mut Play, u64) -> Result<Duration, BoxError>) -> Outcome {
    for row in ROWS {
        let mut tally = Tally::default();
        for seed in 0..5 {
            let mut play = Play::with(row, seed, |builder| builder.keep_past(secs(5)))?;
            play.run(secs(8)).await;
            for round in 0..12 {
                let allowed = upset(&mut play, round).await?;
                play.run(allowed).await;
                play.measure(secs(1), &mut tally).await;
                play.run(ms(137)).await;
            }
        }
        tally.check(what, &row);
    }
    Ok(())
}

fn soon(play: &Play) -> Duration {
    play.round_trip() + ms(250)
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_a_pause() -> Outcome {
    recovers("pause", async |play, round| {
        play.game.handle().pause().await?;
        play.run(ms(30 + round * 110)).await;
        if round.is_multiple_of(3) {
            play.game.handle().advance_frames(100).await?;
        }
        play.game.handle().resume().await?;
        Ok(soon(play))
    })
    .await
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_a_rewind() -> Outcome {
    recovers("rewind", async |play, round| {
        let handle = play.game.handle();
        let frame = handle.pause().await?.frame();
        play.run(ms(round % 4 * 200)).await;
        handle.rewind_to(frame - 1 - round * 3).await?;
        play.run(ms(round % 3 * 200)).await;
        handle.resume().await?;
        Ok(soon(play))
    })
    .await
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_a_frame_that_hangs() -> Outcome {
    recovers("hang", async |play, round| {
        let stall = ms(100 + round * 130);
        play.stall(stall);
        Ok(ms(1_000) / play.row.frame_hz + stall + soon(play))
    })
    .await
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_a_stall_of_the_whole_machine() -> Outcome {
    recovers("stall", async |play, round| {
        tokio::time::advance(ms(60 + round * 170)).await;
        Ok(soon(play))
    })
    .await
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_the_link_slows_by_50_ms_or_gets_as_much_faster() -> Outcome {
    recovers("link", async |play, round| {
        play.row.delay_ms = if round.is_multiple_of(2) { play.row.delay_ms + 50 } else { play.row.delay_ms - 50 };
        Ok(ms(1_500))
    })
    .await
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_a_change_of_speed_or_of_rate() -> Outcome {
    recovers("speed", async |play, round| {
        let (handle, speed) = (play.game.handle(), [2.0, 0.0, 0.5, 1.0][round as usize % 4]);
        handle.set_speed(speed).await?;
        play.run(ms(500)).await;
        // Steps stay at 60 a second, for which the targets are made.
        let speed = if speed == 0.0 { 3.0 } else { speed };
        handle.set_speed(speed).await?;
        handle.set_schedule_rate("physics", frameloop::Rate::hz((60.0 / speed) as u32)).await?;
        Ok(ms(1_500))
    })
    .await
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn after_a_change_of_speed_that_puts_steps_and_so_repeats_further_apart() -> Outcome {
    for (before, after) in [(1.0, 0.5), (2.0, 1.0)] {
        for row in [ROWS[1], ROWS[3]] {
            let mut tally = Tally::default();
            for seed in 0..6 {
                let mut play = Play::new(row, seed)?;
                play.game.handle().set_speed(before).await?;
                play.run(secs(25)).await;
                play.game.handle().set_speed(after).await?;
                play.run(ms(1_500)).await;
                play.measure(secs(12), &mut tally).await;
            }
            // The tally counts in steps of 1/60 s.
            tally.check(
                &format!("speed {before} to {after}"),
                &Row { max_wait_steps: row.max_wait_steps / after, ..row },
            );
        }
    }
    Ok(())
}

#[apply(start_paused)]
async fn after_a_hand_over_with_no_step_twice_and_after_a_crash_in_a_new_branch() -> Outcome {
    let (mut play, mut tally) = (Play::new(ROWS[1], 2)?, Tally::default());
    play.run(secs(3)).await;
    let handed_over = play.game.handle().snapshot_and_stop().await?;
    play.replace_server(|builder| builder.restore(handed_over))?;
    play.run(secs(1)).await;
    play.measure(secs(3), &mut tally).await;
    assert!(play.made.windows(2).all(|pair| pair[0].0 < pair[1].0));

    let checkpoint = play.game.handle().snapshot().await?;
    play.run(secs(5)).await;
    play.replace_server(|builder| builder.restore(checkpoint))?;
    play.run(secs(1)).await;
    play.measure(secs(3), &mut tally).await;
    assert_eq!(play.game.handle().status().branch(), 1);
    assert!(tally.missed() <= 0.01, "{}", tally.missed());
    Ok(())
}
