//! Lengths of time as people write them.

use std::time::Duration;

use jiff::SignedDuration;

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_lowercase().replace('μ', "µ");
    let bad = |cause| format!("{text:?} is not a length of time: {cause} (write it like 250ms, 0.5 s or 1m30s)");
    if text.starts_with('-') {
        return Err(bad("it is negative"));
    }
    if text.contains(',') {
        return Err(bad("a comma is ambiguous, so use a point for decimals and nothing between thousands"));
    }
    match text.parse::<f64>() {
        Ok(0.0) => return Ok(Duration::ZERO),
        Ok(number) if number.is_finite() => return Err(bad("it has no unit")),
        _ => {}
    }
    let whole = if text.starts_with('.') { format!("0{text}") } else { text.clone() };
    let parsed: SignedDuration =
        whole.parse().map_err(|_| bad("it must be numbers with the units h, m, s, ms, us or ns, largest first"))?;
    parsed.try_into().map_err(|_| bad("it is negative"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        let cases = [("250ms", 250), (" 0.5 S ", 500), (".5s", 500), ("1m30s", 90_000), ("1 min 30 sec", 90_000)];
        for (text, ms) in cases.into_iter().chain([("0", 0), ("2h", 7_200_000), ("1000μs", 1)]) {
            assert_eq!(parse(text), Ok(Duration::from_millis(ms)), "{text}");
        }
    }

    #[test]
    fn names_what_is_wrong_and_never_guesses() {
        let cases = [("10", "no unit"), ("-1s", "negative"), ("1s ago", "negative"), ("1,500ms", "comma")];
        let unreadable = ["", "soon", "1 5s", "5 parsecs", "nan", "18446744073709551615s 1000ms"];
        for (text, cause) in cases.into_iter().chain(unreadable.map(|text| (text, "must be numbers"))) {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
