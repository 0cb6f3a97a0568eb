//! Rates as people write them.

use std::fmt;
use std::str::FromStr;

use super::{NS_PER_SEC, Rate};
use crate::TimeError;

/// The most digits in one number. The product of two such numbers and a unit fits a `u128` or is out of range anyway.
const MAX_DIGITS: usize = 18;

/// How much of a bad text an error repeats.
const MAX_QUOTED_CHARS: usize = 40;

/// The most decimals that a rate is shown with; one that needs more is shown as a fraction.
const MAX_DECIMALS: u32 = 6;

enum Unit {
    Hertz(u128),
    Nanoseconds(u128),
}

impl FromStr for Rate {
    type Err = TimeError;

    fn from_str(text: &str) -> Result<Self, TimeError> {
        let text = text.trim();
        let quoted = || text.chars().take(MAX_QUOTED_CHARS).collect::<String>();
        let (count, secs) = fraction(text).map_err(|problem| TimeError::NotARate { text: quoted(), problem })?;
        Self::checked(count, secs).map_err(|flaw| flaw.error(format!("{:?}", quoted())))
    }
}

/// The rate that `text` spells, as a count and a number of seconds.
fn fraction(text: &str) -> Result<(u128, u128), &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (above, below) = number.split_once('/').unwrap_or((number, "1"));
    let above = decimal(above.trim(), MAX_DIGITS)?;
    let below = decimal(below.trim(), MAX_DIGITS)?;
    let num = above.0 * below.1;
    let den = above.1 * below.0;
    Ok(match self::unit(unit)? {
        Unit::Hertz(hz) => (num.saturating_mul(hz), den),
        Unit::Nanoseconds(ns) => (den.saturating_mul(NS_PER_SEC), num.saturating_mul(ns)),
    })
}

/// The length of time that `text` spells, to the nanosecond below.
#[cfg(feature = "serde")]
pub(crate) fn duration(text: &str) -> Result<std::time::Duration, &'static str> {
    /// As many as the longest `Duration` has.
    const MAX_DIGITS: usize = 29;
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (count, scale) = decimal(number.trim(), MAX_DIGITS)?;
    let Ok(Unit::Nanoseconds(unit_ns)) = self::unit(unit) else {
        return Err("it needs one of the units ns, us, ms, s, min and h");
    };
    let ns = count.checked_mul(unit_ns).ok_or("it is too long")? / scale;
    let secs = (ns / NS_PER_SEC).try_into().map_err(|_| "it is too long")?;
    Ok(std::time::Duration::new(secs, (ns % NS_PER_SEC) as u32))
}

fn decimal(text: &str, max_digits: usize) -> Result<(u128, u128), &'static str> {
    if text.starts_with('-') {
        return Err("it is negative");
    }
    if text.contains(',') {
        return Err("a comma is ambiguous, so use a point for decimals and nothing between thousands");
    }
    let text = text.strip_prefix('+').unwrap_or(text);
    let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
    if whole.len() + decimals.len() == 0 || !whole.chars().chain(decimals.chars()).all(|c| c.is_ascii_digit()) {
        return Err("it does not start with a number");
    }
    let decimals = decimals.trim_end_matches('0');
    let digits = [whole.trim_start_matches('0'), decimals].concat();
    if digits.len().max(decimals.len()) > max_digits {
        return Err("it has too many digits");
    }
    let value = digits.bytes().fold(0, |value, digit| value * 10 + u128::from(digit - b'0'));
    Ok((value, 10_u128.pow(decimals.len() as u32)))
}

fn unit(text: &str) -> Result<Unit, &'static str> {
    Ok(match text.to_lowercase().as_str() {
        "" | "hz" | "fps" | "tps" => Unit::Hertz(1),
        "khz" => Unit::Hertz(1_000),
        "ns" => Unit::Nanoseconds(1),
        "us" | "µs" | "μs" => Unit::Nanoseconds(1_000),
        "ms" => Unit::Nanoseconds(1_000_000),
        "s" | "sec" | "secs" | "second" | "seconds" => Unit::Nanoseconds(NS_PER_SEC),
        "m" | "min" => Unit::Nanoseconds(60 * NS_PER_SEC),
        "h" => Unit::Nanoseconds(3_600 * NS_PER_SEC),
        _ => return Err("its unit is none of Hz, kHz, fps, ns, us, ms, s, min and h"),
    })
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if 10_u64.pow(MAX_DECIMALS).is_multiple_of(self.secs) {
            // At most 13 digits, which a float prints without error.
            f.pad(&format!("{} Hz", self.as_hz()))
        } else {
            f.pad(&format!("{}/{} Hz", self.count, self.secs))
        }
    }
}

impl fmt::Debug for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
