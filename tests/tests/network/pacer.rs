//! What a pacer makes of timings that are old, out of order or absurd.

use std::time::Duration;

use frameloop::{Loop, Pacer, StepInput, Timing};
use frameloop_tests::*;
use serde_json::json;
use tokio::time::sleep;

use crate::dice::Dice;

/// Of a 60 Hz loop: running after 1 s and 1.1 s, and then paused.
async fn timings() -> Result<[Timing; 3], frameloop::BoxError> {
    let controls = StepInput::<()>::new("controls", 1);
    let game = Loop::builder(()).on_step_input("fixed", &controls, |_, _, _, _| {}).spawn()?;
    let seat = controls.join(1)?;
    sleep(ms(1_005)).await;
    let first = seat.timing();
    sleep(ms(100)).await;
    let second = seat.timing();
    game.handle().pause().await?;
    Ok([first, second, seat.timing()])
}

fn given(pacer: &mut Pacer, millis: std::ops::Range<u64>) -> Vec<u64> {
    millis.flat_map(|millis| pacer.due(ms(millis))).collect()
}

#[apply(start_paused)]
async fn it_stands_still_with_no_timing_in_a_pause_and_once_its_newest_is_500_ms_old() -> Outcome {
    let ([first, second, paused], mut pacer) = (timings().await?, Pacer::new());
    assert_eq!((first.step(), first.steps_per_second(), paused.steps_per_second()), (60, 60.0, 0.0));
    assert_eq!((given(&mut pacer, 0..100), pacer.lead()), (vec![], None));

    pacer.observe(ms(100), second);
    assert_eq!(given(&mut pacer, 100..600), Vec::from_iter(72..=102));
    // Neither an older timing nor the same again is news.
    pacer.observe(ms(600), first);
    pacer.observe(ms(600), second);
    assert!(given(&mut pacer, 600..2_000).is_empty());
    pacer.observe(ms(2_000), paused);
    assert_eq!((given(&mut pacer, 2_000..3_000), pacer.position(ms(2_000))), (vec![], None));
    Ok(())
}

#[apply(start_paused)]
async fn a_timing_is_small_and_comes_back_from_any_encoding() -> Outcome {
    let [timing, ..] = timings().await?;
    let bytes = postcard::to_stdvec(&timing)?;
    assert!(bytes.len() <= 48, "{}", bytes.len());
    assert_eq!(postcard::from_bytes::<Timing>(&bytes)?, timing);
    assert_eq!(serde_json::from_str::<Timing>(&serde_json::to_string(&timing)?)?.step(), 60);
    Ok(())
}

#[test]
fn absurd_timings_and_clocks_cost_bounded_work_and_give_no_step_twice() -> Outcome {
    let (counts, reals) = ([0, 1, 60, 1 << 40, (1 << 62) - 1, u64::MAX], [0.0, -1.0, 0.5, 60.0, 1e10, 1e15, f64::MAX]);
    let mut steps = 0;
    for seed in 0..300 {
        let (mut dice, mut pacer, mut last, mut now) = (Dice(seed), Pacer::new(), 0, Duration::ZERO);
        for _ in 0..100 {
            let timing = json!({
                "branch": 0, "clock": dice.between(0, 1), "at_us": dice.pick(&counts), "step": dice.pick(&counts),
                "beyond": dice.pick(&reals), "rate": dice.pick(&reals), "early_us": i32::MIN,
                "newest": last, "ages": ([dice.roll() as u16; 12]),
            });
            now = [now.saturating_add(ms(20)), ms(dice.roll()), Duration::MAX][dice.index(12).saturating_sub(9)];
            pacer.observe(now, serde_json::from_value(timing)?);
            let due = pacer.due(now);
            assert!(due.start > last && due.clone().count() <= 1_024, "{due:?} after {last}");
            (steps, last) = (steps + due.clone().count(), due.end - 1);
            std::hint::black_box((pacer.lead(), pacer.round_trip(), pacer.position(now)));
        }
    }
    assert!(steps > 300);
    Ok(())
}

#[apply(start_paused)]
async fn a_server_at_an_earlier_step_is_believed_at_its_second_timing() -> Outcome {
    let ([_, old, _], [first, second, _], mut pacer) = (timings().await?, timings().await?, Pacer::new());
    let mut far_on = serde_json::to_value(old)?;
    far_on["step"] = json!(1_066);
    pacer.observe(ms(0), serde_json::from_value(far_on)?);
    assert_eq!(given(&mut pacer, 0..100), Vec::from_iter(1_072..=1_078));
    pacer.observe(ms(100), first);
    assert!(given(&mut pacer, 100..200).is_empty());
    pacer.observe(ms(200), second);
    assert_eq!(given(&mut pacer, 200..300), Vec::from_iter(72..=78));
    Ok(())
}

/// The steps whose first arrival a timing lists.
fn listed(timing: Timing) -> Result<Vec<u64>, frameloop::BoxError> {
    let timing = serde_json::to_value(timing)?;
    let newest = timing["newest"].as_u64().ok_or("no newest")?;
    Ok((0..12).filter(|back| timing["ages"][back] != 0).map(|back| newest - back as u64).rev().collect())
}

#[apply(start_paused)]
async fn a_repeat_that_comes_after_a_rewind_or_a_reconnect_is_no_first_arrival() -> Outcome {
    let controls = StepInput::<()>::serializable("controls", 1);
    let builder = Loop::builder(()).paused().keep_past(secs(5));
    let game = builder.on_step_input("fixed", &controls, |_, _, _, _| {}).spawn()?;
    let seat = controls.join(1)?;
    game.handle().advance_frames(20).await?;
    (21..=25).try_for_each(|step| seat.send(step, ()))?;
    assert_eq!(listed(seat.timing())?, [21, 22, 23, 24, 25]);

    game.handle().rewind_to(10).await?;
    (22..=26).try_for_each(|step| seat.send(step, ()))?;
    assert_eq!(listed(seat.timing())?, [26]);

    let seat = controls.join(1)?;
    (24..=28).try_for_each(|step| seat.send(step, ()))?;
    assert_eq!(listed(seat.timing())?, [27, 28]);
    Ok(())
}

#[test]
fn a_timing_keeps_the_form_that_clients_of_other_releases_read() -> Result<(), frameloop::BoxError> {
    let json = r#"{"branch":1,"clock":2,"at_us":3,"step":4,"beyond":0.5,"rate":2.0,"early_us":-7,"newest":8,"ages":[9,0,0,0,0,0,0,0,0,0,0,300]}"#;
    let timing: Timing = serde_json::from_str(json)?;
    assert_eq!(serde_json::to_string(&timing)?, json);
    let floats = [0.5_f64, 2.0].map(f64::to_le_bytes).concat();
    let bytes = [&[1, 2, 3, 4][..], &floats, &[1, 13, 8, 9], &[0; 10], &[172, 2]].concat();
    assert_eq!(postcard::to_stdvec(&timing)?, bytes);
    Ok(())
}
