//! Settings in files that people type.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::prelude::*;

#[derive(Serialize, Deserialize)]
struct File<T> {
    setting: T,
}

/// What TOML, JSON and YAML each make of this value.
fn read<T: DeserializeOwned>(value: &str) -> [Result<T, String>; 3] {
    let files = [
        toml::from_str(&format!("\r\nsetting = {value}\r\n")).map_err(|error| error.to_string()),
        serde_json::from_str(&format!(r#"{{"setting": {value}}}"#)).map_err(|error| error.to_string()),
        serde_norway::from_str(&format!("setting: {}", value.trim_matches('"'))).map_err(|error| error.to_string()),
    ];
    files.map(|file| file.map(|File { setting }| setting))
}

#[track_caller]
fn assert_reads<T: Serialize + DeserializeOwned + Copy + PartialEq + std::fmt::Debug>(cases: &[(&str, T)]) {
    for (typed, value) in cases {
        assert_eq!(read(typed), [Ok(*value), Ok(*value), Ok(*value)], "{typed}");
        assert_eq!(read(&serde_json::to_string(value).unwrap()), [Ok(*value), Ok(*value), Ok(*value)]);
        assert_eq!(postcard::from_bytes(&postcard::to_stdvec(value).unwrap()), Ok(*value));
    }
}

#[track_caller]
fn assert_refuses<T: DeserializeOwned + std::fmt::Debug>(typed: &[&str], hint: &str) {
    for error in typed.iter().flat_map(|typed| read::<T>(typed)).map(refusal) {
        assert!(error.contains(hint), "{error}");
    }
}

#[test]
fn each_setting_reads_as_typed_and_as_written() -> Outcome {
    let (sixty, ntsc) = (Rate::hz(60), "59.94".parse()?);
    assert_reads(&[("60", sixty), ("60.0", sixty), (r#""60 Hz""#, sixty), (r#""60""#, sixty), ("59.94", ntsc)]);
    assert_reads(&[(r#""20ms""#, Rate::hz(50)), ("1e3", Rate::hz(1_000)), (r#""1/3""#, Rate::every(secs(3)))]);
    let limits =
        [("100ms", ms(100)), (" 0.5 S ", ms(500)), ("2 min", secs(120)), ("0s", ms(0)), ("1.5µs", ms(3) / 2_000)];
    for (typed, limit) in limits.into_iter().chain([("18446744073709551615.999999999s", Duration::MAX)]) {
        assert_reads(&[(&format!("\"{typed}\""), CatchUp::UpTo(limit))]);
    }
    assert_reads(&[(r#""all""#, CatchUp::All), (r#""All""#, CatchUp::All)]);
    assert_reads(&[(r#""pause""#, FaultPolicy::Pause), (r#""Stop""#, FaultPolicy::Stop)]);
    assert_reads(&[(r#""CONTINUE ""#, FaultPolicy::Continue)]);
    assert_reads(&[(r#""precise""#, Pacing::Precise), (r#""Standard""#, Pacing::Standard)]);
    Ok(())
}

#[test]
fn a_bad_setting_is_told_what_is_allowed() {
    assert_refuses::<Rate>(&[r#""fast""#, "-60", "true", r#""59,94""#, "[60]"], r#""20ms""#);
    assert_refuses::<Rate>(&["0", "2000000"], "one a day to 1,000,000 Hz");
    let limits = ["100", r#""100""#, r#""60 Hz""#, r#""-1s""#, r#""none""#, r#""99999999999999999999999 h""#];
    assert_refuses::<CatchUp>(&limits, r#""all", or a limit with its unit, such as "100ms""#);
    assert_refuses::<FaultPolicy>(&[r#""halt""#, "1"], r#""stop", "pause" or "continue""#);
    assert_refuses::<Pacing>(&[r#""exact""#, "true"], r#""standard" or "precise""#);
}
