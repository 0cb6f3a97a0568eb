//! What holds for any rates and any script.

use std::time::Duration;

use frameloop_core::{CatchUp, Rate, Step, Timer};
use proptest::collection::vec;
use proptest::prelude::*;

fn rate() -> impl Strategy<Value = Rate> {
    prop_oneof![
        (1..500_u32).prop_map(Rate::hz),
        (2_000_000..900_000_000_u64).prop_map(|ns| Rate::every(Duration::from_nanos(ns))),
        (1_000..200_000_u64, 997..1_003_u64).prop_map(|(count, secs)| Rate::try_ratio(count, secs).unwrap()),
    ]
}

fn timer(frames: Rate, schedules: &[Rate]) -> Timer {
    let mut timer = Timer::new(frames);
    for (index, rate) in schedules.iter().enumerate() {
        timer.add_schedule(&index.to_string(), *rate).unwrap();
    }
    timer
}

fn steps(timer: &mut Timer) -> Vec<Step> {
    let steps = std::iter::from_fn(|| timer.next_step()).collect();
    timer.end_frame();
    steps
}

#[derive(Clone, Debug)]
enum Move {
    Wait(u64),
    Pause(bool),
    Rate(Rate),
    /// In thousandths.
    Speed(u64),
    Advance(u64),
    AdvanceFrame,
}

fn script() -> impl Strategy<Value = Vec<Move>> {
    let one = prop_oneof![
        4 => prop_oneof![0..30_000_000_u64, 0..2_000_000_000_u64].prop_map(Move::Wait),
        1 => any::<bool>().prop_map(Move::Pause),
        2 => rate().prop_map(Move::Rate),
        1 => (0..3_000_u64).prop_map(Move::Speed),
        1 => (0..100_000_000_u64).prop_map(Move::Advance),
        1 => Just(Move::AdvanceFrame),
    ];
    vec(one, 0..60)
}

/// Plays the script, calls `on_frame` for each frame that has begun, and returns the time.
fn play(timer: &mut Timer, script: &[Move], mut on_frame: impl FnMut(&mut Timer, bool)) -> Duration {
    let mut now = Duration::ZERO;
    for step in script {
        match *step {
            Move::Wait(ns) => now += Duration::from_nanos(ns),
            Move::Pause(paused) => timer.set_paused(now, paused),
            Move::Rate(rate) => timer.set_rate(now, rate),
            Move::Speed(thousandths) => timer.set_speed(now, thousandths as f64 / 1_000.0).unwrap(),
            Move::Advance(ns) => timer.advance(Duration::from_nanos(ns)).unwrap(),
            Move::AdvanceFrame => timer.advance_frame().unwrap(),
        }
        if timer.is_in_frame() {
            on_frame(timer, true);
        }
        while timer.begin_frame(now) {
            on_frame(timer, false);
        }
    }
    now
}

proptest! {
    #[test]
    fn the_steps_are_those_of_plain_arithmetic_however_time_is_sliced(
        frames in rate(), schedules in vec(rate(), 1..4), script in script(),
    ) {
        let mut timer = timer(frames, &schedules);
        let mut ran = Vec::new();
        play(&mut timer, &script, |timer, _| ran.extend(steps(timer)));

        // Step n of a schedule is due at n * secs / count seconds. One more of each must lie past the end.
        let mut expected = Vec::new();
        for (index, schedule) in timer.schedules().iter().enumerate() {
            let (count, secs) = schedule.rate().as_ratio();
            expected.extend((1..=schedule.steps()).map(|n| (u128::from(n * secs), u128::from(count), index, n)));
            prop_assert!(schedule.rate().periods(schedule.steps()) <= timer.elapsed());
            prop_assert!(schedule.rate().periods(schedule.steps() + 1) >= timer.elapsed());
        }
        expected.sort_by(|a, b| (a.0 * b.1).cmp(&(b.0 * a.1)).then(a.2.cmp(&b.2)));
        let expected = expected.iter().map(|&(num, den, index, n)| (index, n, num * 1_000_000_000 / den));
        prop_assert!(ran.iter().map(|step| (step.schedule(), step.number(), step.elapsed().as_nanos())).eq(expected));
    }

    #[test]
    fn time_is_conserved(frames in rate(), script in script(), all in any::<bool>()) {
        let mut timer = timer(frames, &[]);
        timer.set_catch_up(if all { CatchUp::All } else { CatchUp::default() });
        let (mut deltas, mut owed_ns, mut real) = (Duration::ZERO, 0.0, Duration::ZERO);
        let mut frames = 0;
        play(&mut timer, &script, |timer, advanced| {
            let passed = timer.real_elapsed() - std::mem::replace(&mut real, timer.real_elapsed());
            owed_ns += passed.as_nanos() as f64 * if advanced { 1.0 } else { timer.speed() };
            (deltas, frames) = (deltas + timer.delta(), frames + 1);
            timer.end_frame();
        });
        prop_assert_eq!((deltas, frames), (timer.elapsed(), timer.frame()));
        prop_assert!(!all || timer.dropped().is_zero());
        // This test's own sum rounds each frame's real time to a nanosecond, at a speed of up to 3.
        let error_ns = (timer.elapsed() + timer.dropped()).as_nanos() as f64 - owed_ns;
        prop_assert!(error_ns.abs() <= 2.0 + 3.0 * script.len() as f64, "{error_ns} ns are unaccounted for");
    }

    #[test]
    fn changing_the_rate_neither_loses_nor_gains_a_nanosecond(frames in rate(), script in script()) {
        let script: Vec<_> = script.into_iter().filter(|step| matches!(step, Move::Wait(_) | Move::Rate(_))).collect();
        let mut timer = timer(frames, &[]);
        timer.set_catch_up(CatchUp::All);
        play(&mut timer, &script, |timer, _| timer.end_frame());
        let deadline = timer.next_deadline().unwrap();
        prop_assert!(timer.begin_frame(deadline));
        prop_assert!(deadline - timer.elapsed() <= Duration::from_nanos(1));
    }

    #[test]
    fn a_schedule_at_the_frame_rate_takes_one_step_a_frame_after_anything(
        rate in rate(), script in script(), jitter in vec(0..2_000_000_u64, 50),
    ) {
        let mut timer = timer(rate, &[rate]);
        let now = play(&mut timer, &script, |timer, _| timer.end_frame());
        timer.set_paused(now, false);
        timer.set_speed(now, 1.0).unwrap();
        timer.set_rate(now, rate);
        // The first frame may still be the uneven one of a change of rate.
        prop_assert!(timer.begin_frame(timer.next_deadline().unwrap().max(now)));
        for late_ns in jitter {
            prop_assert!(timer.begin_frame(timer.next_deadline().unwrap() + Duration::from_nanos(late_ns)));
            prop_assert_eq!(steps(&mut timer).len(), 1);
            prop_assert!((0.0..1.0).contains(&timer.alpha("0").unwrap()));
        }
    }
}

#[cfg(feature = "serde")]
mod saved {
    use frameloop_core::{SavedFrame, SavedTimer};
    use serde_json::{Value, json};

    use super::*;

    fn readings(timer: &mut Timer) -> impl PartialEq + std::fmt::Debug + use<> {
        (steps(timer), timer.frame(), timer.elapsed(), timer.delta(), timer.dropped(), timer.real_elapsed())
    }

    proptest! {
        #[test]
        fn a_restored_timer_goes_on_as_the_saved_one(
            frames in rate(), schedules in vec(rate(), 1..3), before in script(), after in script(), on_demand: bool,
        ) {
            let mut fresh = timer(frames, &schedules);
            if on_demand {
                fresh.run_on_demand();
            }
            let mut original = fresh.clone();
            let now = play(&mut original, &before, |timer, _| timer.end_frame());
            original.request_frame(now);
            let saved = original.save(now);
            prop_assert_eq!((saved.frame(), saved.elapsed(), saved.is_paused()), (original.frame(), original.elapsed(), original.is_paused()));
            prop_assert!(saved.schedule_names().eq(original.schedules().iter().map(|schedule| schedule.name())));

            let mut restored = fresh.restore(&saved, Duration::ZERO).unwrap();
            original.restart_clock(now, Duration::ZERO);
            let [first, second] = [&mut original, &mut restored].map(|timer| {
                let mut frames = Vec::new();
                play(timer, &after, |timer, _| frames.push(readings(timer)));
                frames
            });
            prop_assert_eq!(first, second);
        }

        #[test]
        fn repeated_frames_read_as_the_live_ones(frames in rate(), schedules in vec(rate(), 1..3), script in script()) {
            // As after a restore, the recording does not start at zero.
            let mut repeated = timer(frames, &schedules);
            let start = repeated.next_deadline().unwrap();
            prop_assert!(repeated.begin_frame(start));
            repeated.end_frame();
            repeated.restart_clock(start, Duration::ZERO);
            play(&mut repeated.clone(), &script, |live, _| {
                repeated.repeat_frame(&live.save_frame()).unwrap();
                if live.frame() % 3 == 0 {
                    assert_eq!((live.next_step(), live.cut_frame()), (repeated.next_step(), repeated.cut_frame()));
                }
                assert_eq!(readings(live), readings(&mut repeated));
            });
        }
    }

    #[test]
    fn values_that_no_timer_can_have_are_refused() {
        let mut timer = timer(Rate::hz(10), &[Rate::hz(10)]);
        timer.advance_frame().unwrap();
        let frame = serde_json::to_value(timer.save_frame()).unwrap();
        timer.end_frame();
        let saved = serde_json::to_value(timer.save(Duration::ZERO)).unwrap();
        let with = |whole: &Value, pointer, value| {
            let mut whole = whole.clone();
            *whole.pointer_mut(pointer).unwrap() = value;
            whole
        };
        for (pointer, value) in [
            ("/elapsed", json!([100_000_000, 1, 1])),
            ("/next", json!([0, 0, u64::MAX])),
            ("/frame", json!(1_u64 << 62)),
            ("/speed", json!(-1.0)),
            ("/schedules/0/steps", json!(1_u64 << 62)),
            ("/schedules/0/next", json!([5, 0, 1])),
            ("/schedules/0/last", json!([100_000_001, 0, 1])),
        ] {
            let saved: SavedTimer = serde_json::from_value(with(&saved, pointer, value)).unwrap();
            assert!(timer.restore(&saved, Duration::ZERO).is_none(), "{pointer}");
        }
        for end in [5, u64::MAX] {
            let frame: SavedFrame = serde_json::from_value(with(&frame, "/end/0", json!(end))).unwrap();
            assert_eq!(timer.repeat_frame(&frame), None);
        }
    }
}
