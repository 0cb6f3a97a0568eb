//! The length of an advance, as people type it.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::Value;

use crate::refusal::Refusal;

pub(crate) fn parse(delta: &Value) -> Result<Duration, Refusal> {
    let parsed = match delta.as_str().map(str::trim) {
        Some(text) if text.contains(',') => {
            Err("a comma is ambiguous, so use a point for decimals and nothing between thousands".into())
        }
        Some(text) => match text.parse::<SignedDuration>() {
            Ok(signed) => Duration::try_from(signed).map_err(|_| "it is negative".into()),
            Err(_) => Err(diagnose(text)),
        },
        None => Err("it must be text with a unit".into()),
    };
    parsed.map_err(|problem| {
        Refusal::bad(format_args!(
            r#"the delta {delta} is not a duration: {problem} (write it like "100ms" or "1.5s")"#
        ))
    })
}

/// What is wrong with text that did not parse. The parser's own errors speak of its grammar.
fn diagnose(text: &str) -> String {
    let is_unit = |word: &str| format!("1{word}").parse::<SignedDuration>().is_ok();
    let mut words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    let number = text.trim_end_matches(char::is_alphabetic).trim_end();
    let is_one_number = number.parse::<f64>().is_ok() && !number.ends_with('.');
    let problem = match text.chars().next() {
        None => "it is empty",
        Some('-') => "it is negative",
        Some(first) if !first.is_ascii_digit() => "it must start with a digit",
        _ if number == text => "it must end with a unit",
        _ => match words.find(|word| !is_unit(word)) {
            Some(word) => return format!("{word:?} is not a unit, as ns, us, ms, s, m and h are"),
            None if is_one_number => "its number has too many digits",
            None => "each part must be a number and its unit, the largest first",
        },
    };
    problem.into()
}
