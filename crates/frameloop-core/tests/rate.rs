//! Rates: their range, and how they are written.

use std::time::Duration;

use frameloop_core::{Rate, TimeError};
use proptest::prelude::*;

fn parse(text: &str) -> Rate {
    text.parse().unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn refusal(text: &str) -> String {
    text.parse::<Rate>().expect_err(text).to_string()
}

#[test]
fn what_people_type_is_read_exactly() {
    for (texts, ratio) in [
        (
            &["60", "60hz", " 60 Hz ", "60 fps", "60FPS", "60 tps", "+60", "060.000", "60.", "\u{a0}60\u{a0}Hz\r\n"][..],
            (60, 1),
        ),
        (&["1/60 s", "120 / 2", "0.06 kHz", "1.5/0.025", "60.00000000000000000000000"], (60, 1)),
        (&["59.94"], (2_997, 50)),
        (&["60000/1001", "1001/60000 s"], (60_000, 1_001)),
        (&["20ms", "20 MS", "0.02s", "20000us", "20000 µs", "20000000ns"], (50, 1)),
        (&["0.5 s", ".5 sec", "2"], (2, 1)),
        (&["2 min", "2m", "120 seconds"], (1, 120)),
        (&["24h", "1/86400"], (1, 86_400)),
        (&["1000000", "1us"], (1_000_000, 1)),
    ] {
        for text in texts {
            assert_eq!(parse(text).as_ratio(), ratio, "{text:?}");
        }
    }
}

#[test]
fn a_bad_rate_is_refused_with_its_cause() {
    for (texts, cause) in [
        (&["", "fast", "NaN", "inf", ".", "1.2.3", "6 0", "1/2/3", "/2", "0x10", "１２"][..], "is not a rate"),
        (&["-60"], "negative"),
        (&["59,94", "1,000"], "comma"),
        (&["60 furlongs", "1e3", "60 hz hz"], "unit"),
        (&["1234567890123456789", "0.0000000000000000001"], "too many digits"),
        (&["0", "0ms", "1/0", "0/0", "1000001", "999ns", "24.1h", "999999999999999999 h"], "one a day to 1,000,000 Hz"),
        (&["59.9400599400599", "59.9400599400599401"], "too precise"),
    ] {
        for text in texts {
            assert!(refusal(text).contains(cause), "{text:?}: {}", refusal(text));
        }
    }
    assert!(refusal(&"x\n".repeat(10_000)).len() < 250);
    assert!(!refusal("x\ny").contains('\n'));
}

#[test]
fn the_fallible_twins_take_the_whole_range_and_no_more() {
    let day = Duration::from_secs(86_400);
    assert_eq!(Rate::try_hz(1_000_000), Ok(Rate::hz(1_000_000)));
    assert_eq!(Rate::try_every(day), Ok(Rate::every(day)));
    assert_eq!(Rate::try_ratio(120, 2), Ok(Rate::hz(60)));
    assert!(Rate::try_ratio(1_000_000_000_000, 1_000_000_000_001).is_ok());
    assert!(matches!(Rate::try_ratio(1_000_000_000_001, 1_000_000_000_000), Err(TimeError::RateTooPrecise { .. })));
    let periods = [Duration::ZERO, Duration::from_nanos(999), day + Duration::from_nanos(1), Duration::MAX];
    for result in periods.map(Rate::try_every).into_iter().chain([0, 1_000_001].map(Rate::try_hz)) {
        assert!(matches!(result, Err(TimeError::RateOutOfRange { .. })), "{result:?}");
    }
}

#[test]
#[should_panic = "Rate::hz takes 1 to 1,000,000"]
fn a_bad_literal_panics() {
    Rate::hz(0);
}

#[test]
fn periods_are_rounded_once() {
    let rate = Rate::hz(60);
    assert_eq!(rate.period(), Duration::from_nanos(16_666_666));
    assert_eq!(rate.periods(216_000), Duration::from_secs(3_600));
    assert_eq!((parse("2.5").as_hz(), parse("2.5").period_secs()), (2.5, 0.4));
}

#[test]
fn a_rate_is_shown_as_people_write_it() {
    let shown = ["60", "59.94", "60000/1001", "3 s"].map(|text| parse(text).to_string());
    assert_eq!(shown, ["60 Hz", "59.94 Hz", "60000/1001 Hz", "1/3 Hz"]);
    assert_eq!(format!("{:?}", Rate::hz(5)), "5 Hz");
}

proptest! {
    #[test]
    fn every_rate_parses_back_from_its_text(
        count in prop_oneof![1..1_000_u64, 1..=1_000_000_000_000_u64],
        secs in prop_oneof![Just(1_000_000_u64), 1..1_000_u64, 1..100_000_000_000_000_u64],
    ) {
        if let Ok(rate) = Rate::try_ratio(count, secs) {
            prop_assert_eq!(parse(&rate.to_string()), rate);
        }
    }

    #[test]
    fn any_text_gives_a_rate_in_range_or_an_error(text in r"[0-9]{0,20}\.?[0-9]{0,20}/?[0-9.]{0,20} ?(h|ns|khz|\PC{0,2})") {
        if let Ok(rate) = text.parse::<Rate>() {
            prop_assert!((Duration::from_micros(1)..=Duration::from_secs(86_400)).contains(&rate.period()));
        }
    }
}

#[test]
fn a_faster_rate_is_greater() {
    assert!(parse("59.94") < parse("60000/1001") && parse("60000/1001") < parse("60"));
}
