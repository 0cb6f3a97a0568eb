//! The timer, driven by hand.

use std::time::Duration;

use frameloop_core::{CatchUp, Rate, TimeError, Timer};

const ZERO: Duration = Duration::ZERO;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn ns(nanos: u64) -> Duration {
    Duration::from_nanos(nanos)
}

fn timer(hz: u32, schedules: &[(&str, u32)]) -> Timer {
    let mut timer = Timer::new(Rate::hz(hz));
    for (position, (name, hz)) in schedules.iter().enumerate() {
        assert_eq!(timer.add_schedule(name, Rate::hz(*hz)), Ok(position));
    }
    timer
}

/// Finishes the frame, and returns its steps as "a20 b50": the schedule, then the due time in milliseconds.
fn finish(timer: &mut Timer) -> String {
    let mut steps = Vec::new();
    while let Some(step) = timer.next_step() {
        steps.push(format!("{}{}", timer.schedules()[step.schedule()].name(), step.elapsed().as_millis()));
    }
    timer.end_frame();
    steps.join(" ")
}

/// Runs the frame that is due, and counts its steps.
fn frame(timer: &mut Timer, now: Duration) -> usize {
    assert!(timer.begin_frame(now), "no frame is due at {now:?}");
    finish(timer).split_whitespace().count()
}

#[test]
fn late_wake_ups_do_not_drift() {
    let mut timer = timer(20, &[]);
    let mut now = ZERO;
    for _ in 0..200 {
        now = timer.next_deadline().unwrap() + ms(4);
        frame(&mut timer, now);
    }
    assert_eq!((now, timer.frame(), timer.elapsed(), timer.delta()), (ms(10_004), 200, ms(10_000), ms(50)));
}

#[test]
fn a_frame_is_due_at_its_deadline_and_not_a_nanosecond_before() {
    let mut timer = timer(60, &[]);
    assert_eq!(timer.next_deadline(), Some(ns(16_666_667)));
    assert!(!timer.begin_frame(ns(16_666_666)) && !timer.is_in_frame());
    assert!(timer.begin_frame(ns(16_666_667)) && timer.is_in_frame());
}

#[test]
fn an_hour_on_a_millisecond_timer_gives_exact_counts() {
    let mut timer = timer(60, &[("a", 60), ("b", 20), ("c", 997)]);
    for now in 0..=3_600_000 {
        if timer.begin_frame(ms(now)) {
            timer.end_frame();
        }
    }
    let steps: Vec<_> = timer.schedules().iter().map(|schedule| schedule.steps()).collect();
    assert_eq!((timer.frame(), steps, timer.dropped()), (216_000, vec![216_000, 72_000, 3_589_200], ZERO));
}

#[test]
fn a_step_tells_its_own_count_due_time_and_size() {
    let mut timer = timer(1, &[("a", 60)]);
    timer.advance(ms(50)).unwrap();
    let steps = std::iter::from_fn(|| timer.next_step());
    let steps: Vec<_> = steps.map(|step| (step.number(), step.elapsed(), step.delta(), step.delta_secs())).collect();
    let secs = 1.0 / 60.0;
    let expected = [(1, 16_666_666, 16_666_666), (2, 33_333_333, 16_666_667), (3, 50_000_000, 16_666_667)];
    assert_eq!(steps, expected.map(|(number, elapsed, delta)| (number, ns(elapsed), ns(delta), secs)));
}

#[test]
fn schedules_interleave_by_due_time_and_ties_go_to_the_first_declared() {
    let mut timer = timer(60, &[("b", 20), ("a", 50)]);
    timer.advance(ms(110)).unwrap();
    assert_eq!((timer.alpha("a"), timer.alpha("b"), timer.alpha("c")), (Some(0.5), Some(0.2), None));
    timer.next_step();
    assert_eq!((timer.step_alpha("a"), timer.step_alpha("b")), (Some(0.0), Some(0.4)));
    assert_eq!(finish(&mut timer), "a40 b50 a60 a80 b100 a100");
}

#[test]
fn alpha_counts_fractions_of_a_nanosecond_and_stays_under_one() {
    let mut timer = timer(3, &[("micro", 1_000_000)]);
    timer.add_schedule("day", "24h".parse().unwrap()).unwrap();
    timer.advance_frame().unwrap();
    assert!((timer.alpha("micro").unwrap() - 1.0 / 3.0).abs() < 1e-12);
    timer.set_schedule_enabled("day", false).unwrap();
    timer.set_schedule_enabled("micro", false).unwrap();
    timer.set_rate(ZERO, Rate::try_ratio(999_999_999_999, 1_000_000_000_000).unwrap());
    timer.advance_frame().unwrap();
    timer.advance(ms(86_400_000) - timer.elapsed() - ns(1)).unwrap();
    assert!((0.999_999..1.0).contains(&timer.alpha("day").unwrap()));
}

#[test]
fn a_stall_is_covered_up_to_the_limit_and_the_rest_is_dropped() {
    let mut timer = timer(20, &[("a", 20)]);
    assert_eq!(frame(&mut timer, ms(2_010)), 5);
    assert_eq!((timer.elapsed(), timer.dropped(), timer.real_elapsed()), (ms(250), ms(1_750), ms(2_000)));
    assert_eq!(timer.next_deadline(), Some(ms(2_050)));
    assert_eq!(frame(&mut timer, ms(2_100)), 2);
}

#[test]
fn the_limit_is_simulated_time_but_jitter_drops_nothing() {
    for (hz, speed, now, elapsed, dropped) in [
        (20, 2.0, 1_000, 200, 1_800),
        (1, 1.0, 1_900, 1_000, 0),
        (1_000, 100.0, 10, 1_000, 0),
        (1_000, 100.0, 11, 1_000, 100),
    ] {
        let mut timer = timer(hz, &[]);
        timer.set_speed(ZERO, speed).unwrap();
        frame(&mut timer, ms(now));
        assert_eq!((timer.elapsed(), timer.dropped()), (ms(elapsed), ms(dropped)), "{hz} Hz at speed {speed}");
    }
}

#[test]
fn catching_up_with_all_repays_the_debt_also_across_a_pause() {
    let mut timer = timer(20, &[("a", 20)]);
    timer.set_catch_up(CatchUp::All);
    assert_eq!(frame(&mut timer, ms(600)), 5);
    timer.set_paused(ms(600), true);
    timer.set_paused(ms(9_000), false);
    assert_eq!([frame(&mut timer, ms(9_000)), frame(&mut timer, ms(9_000))], [5, 2]);
    assert_eq!((timer.elapsed(), timer.dropped(), timer.next_deadline()), (ms(600), ZERO, Some(ms(9_050))));
}

#[test]
fn a_pause_and_idling_each_hold_the_rest_of_the_period() {
    let mut timer = timer(10, &[]);
    timer.set_paused(ms(30), true);
    timer.set_paused(ms(40), true);
    timer.set_idle(ms(50), true);
    assert!(timer.is_paused() && timer.is_idle() && !timer.begin_frame(ms(500)));
    timer.set_paused(ms(600), false);
    assert_eq!((timer.next_deadline(), timer.is_paused()), (None, false));
    timer.set_idle(ms(1_000), false);
    timer.set_paused(ms(1_020), false);
    assert_eq!((timer.next_deadline(), timer.is_idle()), (Some(ms(1_070)), false));
    frame(&mut timer, ms(1_070));
    assert_eq!((timer.delta(), timer.real_elapsed()), (ms(100), ms(100)));
}

#[test]
fn a_timer_moves_to_another_clock() {
    let mut timer = timer(10, &[]);
    timer.restart_clock(ms(30), ms(5_000));
    assert_eq!(timer.next_deadline(), Some(ms(5_070)));
}

#[test]
fn speed_changes_the_number_of_steps_and_zero_runs_none() {
    let mut timer = timer(50, &[("a", 50)]);
    timer.set_speed(ZERO, 4.000_000_4).unwrap();
    assert_eq!((timer.speed(), frame(&mut timer, ms(20))), (4.0, 4));
    timer.set_speed(ms(20), 0.0).unwrap();
    assert_eq!(frame(&mut timer, ms(5_000)), 0);
    assert_eq!((timer.delta(), timer.dropped(), timer.real_elapsed()), (ZERO, ZERO, ms(5_000)));
}

#[test]
fn a_bad_speed_is_refused_and_changes_nothing() {
    let mut timer = timer(50, &[]);
    for speed in [-0.1, 10_000.1, f64::NAN, f64::INFINITY] {
        assert!(Timer::check_speed(speed).is_err());
        assert!(timer.set_speed(ZERO, speed).unwrap_err().to_string().contains("0 to 10,000"));
    }
    assert_eq!((timer.speed(), Timer::check_speed(10_000.0)), (1.0, Ok(())));
}

#[test]
fn a_new_rate_counts_from_the_last_frame() {
    let mut timer = timer(10, &[]);
    frame(&mut timer, ms(100));
    timer.set_rate(ms(110), Rate::hz(20));
    assert_eq!((timer.rate(), timer.next_deadline()), (Rate::hz(20), Some(ms(150))));
    frame(&mut timer, ms(150));
    assert_eq!(timer.delta(), ms(50));
}

#[test]
fn a_new_period_that_has_passed_gives_one_frame_for_the_whole_gap() {
    let mut timer = timer(1, &[]);
    timer.set_rate(ms(905), Rate::hz(100));
    frame(&mut timer, ms(906));
    assert_eq!((timer.delta(), timer.dropped(), timer.next_deadline()), (ms(905), ZERO, Some(ms(915))));
    frame(&mut timer, ms(915));
    assert_eq!(timer.delta(), ms(10));
}

#[test]
fn a_new_rate_is_no_way_round_the_catch_up_limit() {
    let mut timer = timer(20, &[]);
    timer.set_rate(ms(2_000), Rate::hz(20));
    frame(&mut timer, ms(2_000));
    assert_eq!((timer.delta(), timer.dropped()), (ms(250), ms(1_750)));
}

#[test]
fn a_schedules_new_rate_counts_from_its_last_step_with_no_burst() {
    let mut timer = timer(10, &[("a", 10)]);
    timer.advance(ms(130)).unwrap();
    timer.end_frame();
    timer.set_schedule_rate("a", Rate::hz(20)).unwrap();
    timer.advance(ms(100)).unwrap();
    assert_eq!(finish(&mut timer), "a150 a200");

    timer.set_schedule_rate("a", Rate::hz(200)).unwrap();
    timer.set_speed(ZERO, 0.0).unwrap();
    assert_eq!(frame(&mut timer, ms(100)), 0);
    timer.advance(ms(10)).unwrap();
    assert_eq!(finish(&mut timer), "a230 a235 a240");
    assert_eq!((timer.schedules()[0].steps(), timer.schedules()[0].rate()), (6, Rate::hz(200)));
}

#[test]
fn a_disabled_schedule_keeps_its_beat_and_makes_nothing_up() {
    let mut timer = timer(10, &[("a", 20), ("b", 10)]);
    timer.set_schedule_enabled("a", false).unwrap();
    assert!(!timer.schedules()[0].is_enabled() && timer.schedules()[1].is_enabled());
    assert!(matches!(timer.advance_steps("a", 1), Err(TimeError::DisabledSchedule { .. })));
    timer.advance(ms(220)).unwrap();
    assert_eq!(finish(&mut timer), "b100 b200");
    timer.set_schedule_enabled("a", true).unwrap();
    timer.advance(ms(80)).unwrap();
    assert_eq!(finish(&mut timer), "a250 a300 b300");
    assert_eq!(timer.schedules()[0].steps(), 2);
}

#[test]
fn unknown_and_repeated_schedules_are_named() {
    let mut timer = timer(60, &[("physics", 60), ("ai", 10)]);
    let error = timer.set_schedule_rate("physic", Rate::hz(1)).unwrap_err();
    assert_eq!(error.to_string(), r#"no schedule named "physic" (known: physics, ai)"#);
    assert!(matches!(timer.add_schedule("ai", Rate::hz(1)), Err(TimeError::RepeatedSchedule { .. })));
}

#[test]
fn an_advance_just_short_of_a_step_goes_on_to_it_call_after_call() {
    let mut timer = timer(60, &[("a", 60), ("b", 1_000)]);
    for step in 1..=600 {
        timer.advance(ms(1_000) / 60).unwrap();
        timer.end_frame();
        assert_eq!(timer.schedules()[0].steps(), step);
    }
    assert_eq!((timer.elapsed(), timer.real_elapsed()), (ms(10_000), ms(10_000)));

    timer.advance(ms(1) - ns(1)).unwrap();
    assert_eq!(finish(&mut timer), "", "a whole nanosecond short is short");
}

#[test]
fn advances_by_frames_and_steps_ignore_the_speed_and_the_deadlines() {
    let mut timer = timer(10, &[("a", 25)]);
    timer.set_speed(ZERO, 3.0).unwrap();
    assert_eq!(timer.elapsed_after_frames(3), Ok(ms(300)));
    timer.advance_frame().unwrap();
    assert_eq!(finish(&mut timer), "a40 a80");
    timer.advance_steps("a", 2).unwrap();
    assert_eq!((finish(&mut timer).as_str(), timer.delta()), ("a120 a160", ms(60)));
    timer.advance_steps("a", 0).unwrap();
    assert_eq!((finish(&mut timer).as_str(), timer.frame(), timer.real_elapsed()), ("", 3, ms(160)));
    assert_eq!(timer.next_deadline(), Some(ms(100)));
}

#[test]
fn a_cut_ends_the_frame_at_its_step_after_the_ties() {
    let mut timer = timer(5, &[("a", 20), ("b", 20)]);
    assert!(!timer.cut_frame());
    assert!(timer.begin_frame(ms(200)));
    timer.next_step();
    assert!(timer.cut_frame() && !timer.cut_frame());
    assert_eq!((finish(&mut timer).as_str(), timer.elapsed(), timer.dropped()), ("b50", ms(50), ms(150)));

    timer.advance(ms(500)).unwrap();
    assert!(timer.cut_frame_at(ms(120)));
    assert_eq!(finish(&mut timer), "a100 b100");
    assert!(!timer.cut_frame());
    assert_eq!((timer.elapsed(), timer.dropped(), timer.real_elapsed()), (ms(120), ms(150), ms(270)));
}

#[test]
fn simulated_time_ends_at_500_years() {
    let mut timer = timer(1, &[("a", 1_000_000)]);
    assert_eq!(Timer::MAX_ELAPSED.as_secs(), 15_778_800_000);
    timer.advance(Timer::MAX_ELAPSED - ms(400)).unwrap();
    for refused in [
        timer.advance(ms(401)),
        timer.advance(Duration::MAX),
        timer.advance_frame(),
        timer.advance_steps("a", u64::MAX),
    ] {
        assert!(matches!(refused, Err(TimeError::TooLong { left, .. }) if left == ms(400)));
    }
    assert!(timer.elapsed_after_frames(u64::MAX).is_err() && timer.clone().advance(ms(400)).is_ok());

    assert!(timer.begin_frame(ms(1_000)));
    timer.end_frame();
    assert_eq!((timer.elapsed(), timer.dropped()), (Timer::MAX_ELAPSED, ms(600)));
    assert_eq!(timer.schedules()[0].steps(), 15_778_800_000_000_000);
}

#[test]
fn on_demand_a_frame_covers_the_whole_gap_and_is_never_early() {
    let mut timer = timer(10, &[]);
    assert!(!timer.is_on_demand());
    timer.run_on_demand();
    assert_eq!((timer.is_on_demand(), timer.next_deadline(), timer.elapsed_at(ms(70))), (true, None, ms(70)));

    timer.request_frame(ms(60_030));
    timer.request_frame(ms(60_040));
    frame(&mut timer, ms(61_040));
    assert_eq!((timer.delta(), timer.dropped(), timer.next_deadline()), (ms(61_030), ZERO, None));
    timer.request_frame(ms(61_040));
    assert_eq!(timer.next_deadline(), Some(ms(61_130)));
}

#[test]
fn on_demand_each_stretch_of_the_gap_keeps_its_speed() {
    let mut timer = timer(10, &[]);
    timer.run_on_demand();
    timer.set_wake_time(Some(ms(10_000)));
    timer.set_speed(ms(2_000), 2.0).unwrap();
    timer.set_speed(ms(3_000), 0.0).unwrap();
    assert_eq!(timer.next_deadline(), None);
    timer.set_speed(ms(5_000), 3.0).unwrap();
    assert_eq!(timer.next_deadline(), Some(ms(7_000)));
    frame(&mut timer, ms(7_000));
    assert_eq!(timer.elapsed(), ms(10_000));

    timer.set_speed(ms(7_000), 0.0).unwrap();
    assert_eq!(timer.next_deadline(), Some(ms(7_100)), "a time that has come is due at any speed");
    timer.set_wake_time(None);
    assert_eq!(timer.next_deadline(), None);
}

#[test]
fn on_demand_changes_of_speed_and_rate_hold_no_frame_back() {
    let mut timer = timer(1, &[]);
    timer.run_on_demand();
    timer.set_speed(ms(10_000), 2.0).unwrap();
    timer.set_rate(ms(10_000), Rate::hz(1));
    timer.request_frame(ms(10_100));
    frame(&mut timer, ms(10_100));
    assert_eq!((timer.delta(), timer.real_elapsed()), (ms(10_200), ms(10_100)));
}
