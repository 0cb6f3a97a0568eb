//! Rates and times as people type them: in settings, to the inspector, and at arena's console.

#![no_main]

// These parsers are private, so they are compiled in from their sources.
#[path = "../../examples/arena/src/cli"]
#[allow(dead_code)]
mod cli {
    pub mod command;
    pub mod duration;
}
#[path = "../../crates/frameloop-inspect/src/routes/delta.rs"]
mod delta;

/// As much of the inspector's as `delta` needs.
mod refusal {
    pub struct Refusal;

    impl Refusal {
        pub fn bad(cause: impl ToString) -> Self {
            assert!(!cause.to_string().is_empty());
            Self
        }
    }
}

use frameloop::{CatchUp, Rate};
use frameloop_fuzz as _;
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, from_str, from_value, to_value};

use self::cli::command::Command;

fuzz_target!(|bytes: &[u8]| String::from_utf8_lossy(bytes).split('\n').for_each(read));

fn read(text: &str) {
    let json = Value::from(text);
    for rate in [text.parse::<Rate>().ok(), from_str(text).ok()].into_iter().flatten() {
        assert!((Rate::try_ratio(1, 86_400).unwrap()..=Rate::hz(1_000_000)).contains(&rate));
        assert_eq!(rate.to_string().parse(), Ok(rate));
        assert_eq!(
            rate.periods(rate.as_ratio().0).as_nanos().min(1 << 63),
            (u128::from(rate.as_ratio().1) * 1_000_000_000).min(1 << 63)
        );
    }
    let catch_up = from_value::<CatchUp>(json.clone()).ok();
    if let Some(catch_up) = catch_up {
        assert_eq!(from_value::<CatchUp>(to_value(catch_up).unwrap()).unwrap(), catch_up);
    }

    let limit = catch_up.and_then(|catch_up| if let CatchUp::UpTo(limit) = catch_up { Some(limit) } else { None });
    let times: Vec<_> =
        [limit, delta::parse(&json).ok(), cli::duration::parse(text).ok()].into_iter().flatten().collect();
    assert!(times.iter().all(|time| *time == times[0]), "{text:?} is read as each of {times:?}");

    if let Ok(Command::Steer(x, y)) = text.parse() {
        assert!(x.is_finite() && y.is_finite());
    }
}
