//! On a link that stays as it is.

use frameloop_tests::*;

use crate::dice::Dice;
use crate::link::{Play, ROWS, Row, Tally};

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn few_steps_miss_their_value_and_values_wait_little() -> Outcome {
    for row in ROWS {
        let mut tally = Tally::default();
        for seed in 0..6 {
            let mut play = Play::new(row, seed)?;
            play.run(secs(2)).await;
            play.measure(secs(60), &mut tally).await;
            assert!(play.made.windows(2).all(|pair| pair[0].0 < pair[1].0), "a step was given twice");
            let round_trip = play.pacer.round_trip().ok_or("no round trip")?;
            assert!(round_trip.abs_diff(play.round_trip()) <= ms(row.jitter_ms + 1), "{round_trip:?}");
        }
        tally.check("steady", &row);
    }
    Ok(())
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn at_a_quarter_of_the_speed_repeats_come_later_and_values_wait_longer() -> Outcome {
    let mut tally = Tally::default();
    for seed in 0..6 {
        let mut play = Play::new(ROWS[1], seed)?;
        play.game.handle().set_speed(0.25).await?;
        play.run(secs(2)).await;
        play.measure(secs(60), &mut tally).await;
    }
    tally.check("quarter speed", &Row { max_missed: 0.01, max_wait_steps: 5.0, ..ROWS[1] });
    Ok(())
}

#[apply(start_paused)]
#[ignore = "a mean over many seeds, which is slow"]
async fn where_delays_come_in_bursts_few_steps_miss_their_value() -> Outcome {
    let row = Row { delay_ms: 25, jitter_ms: 5, loss_percent: 1, frame_hz: 60, max_missed: 0.025, max_wait_steps: 3.5 };
    let mut tally = Tally::default();
    for seed in 0..6 {
        let (mut play, mut dice) = (Play::new(row, seed)?, Dice(100 + seed));
        play.run(secs(2)).await;
        while play.elapsed() < secs(62) {
            play.run(ms(dice.between(500, 5_500))).await;
            let slower_ms = dice.between(20, 80);
            (play.uplink.slower_ms, play.downlink.slower_ms) = (slower_ms, slower_ms);
            play.run(ms(dice.between(50, 250))).await;
            (play.uplink.slower_ms, play.downlink.slower_ms) = (0, 0);
        }
        play.count_since(secs(2), &mut tally);
    }
    tally.check("bursts", &row);
    Ok(())
}

#[apply(start_paused)]
async fn early_counts_up_to_the_frame_and_not_to_the_steps_due_time() -> Outcome {
    let (mut play, mut tally) = (Play::new(ROWS[0], 0)?, Tally::default());
    play.game.handle().pause().await?;
    // From here on, each step is due 11 ms before its frame.
    play.game.handle().advance(ms(11)).await?;
    play.game.handle().resume().await?;
    play.run(secs(2)).await;
    play.measure(secs(10), &mut tally).await;
    tally.check("steps out of phase", &ROWS[0]);
    let early = play.game.handle().seats()[0].early_secs().ok_or("nothing arrived")?;
    assert!((0.0..0.008).contains(&early), "{early}");
    Ok(())
}

#[apply(start_paused)]
async fn a_client_that_asks_once_in_a_drawn_frame_leads_by_that_much_more() -> Outcome {
    for poll_ms in [16, 17, 33] {
        let (mut play, mut tally) = (Play::new(ROWS[0], poll_ms)?, Tally::default());
        play.poll_ms = poll_ms;
        play.run(secs(3)).await;
        play.measure(secs(20), &mut tally).await;
        tally.check("drawn frames", &Row { max_wait_steps: 0.5 + poll_ms as f64 / 33.0, ..ROWS[0] });
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_slower_link_is_met_by_running_at_most_a_tenth_fast() -> Outcome {
    let mut play = Play::new(ROWS[0], 0)?;
    play.run(secs(3)).await;
    let (before, lead) = (play.made.len(), play.pacer.lead().ok_or("no lead")?);
    play.row.delay_ms += 50;
    play.run(secs(3)).await;
    let spans = play.made[before..].windows(11).map(|made| (made[10].1 - made[0].1).as_millis());
    assert_eq!((spans.clone().min(), spans.max()), (Some(151), Some(167)));
    assert!((play.pacer.lead().ok_or("no lead")? - lead).abs_diff(ms(50)) <= ms(2));
    Ok(())
}
