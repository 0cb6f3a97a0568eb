//! Settings in a file that people type. Each is written as text, and read from that or from what else is usual.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::rate::text::duration;
use crate::{CatchUp, Rate};

/// Written as its text, such as `"60 Hz"`.
impl Serialize for Rate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Read from any text that it parses, or from a number of hertz.
impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A compact format does not say what comes next, and only ever holds the text.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(RateVisitor)
        } else {
            deserializer.deserialize_string(RateVisitor)
        }
    }
}

struct RateVisitor;

impl Visitor<'_> for RateVisitor {
    type Value = Rate;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a rate, such as 60, 59.94, "60 Hz", "60000/1001" or "20ms""#)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Rate, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, hz: u64) -> Result<Rate, E> {
        self.visit_str(&hz.to_string())
    }

    fn visit_i64<E: Error>(self, hz: i64) -> Result<Rate, E> {
        self.visit_str(&hz.to_string())
    }

    /// A float prints as the shortest decimal that reads back as it, which is what was typed.
    fn visit_f64<E: Error>(self, hz: f64) -> Result<Rate, E> {
        self.visit_str(&hz.to_string())
    }

    fn visit_f32<E: Error>(self, hz: f32) -> Result<Rate, E> {
        self.visit_str(&hz.to_string())
    }
}

/// Written as `"all"`, or as the limit, such as `"250ms"`.
impl Serialize for CatchUp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::All => serializer.serialize_str("all"),
            Self::UpTo(limit) => serializer.collect_str(&format_args!("{limit:?}")),
        }
    }
}

/// Read from `"all"` in any case, or from a limit with its unit, such as `"100ms"` or `"0.5 s"`.
impl<'de> Deserialize<'de> for CatchUp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_string(CatchUpVisitor)
    }
}

struct CatchUpVisitor;

const CATCH_UP: &str = r#"a catch-up policy: "all", or a limit with its unit, such as "100ms""#;

impl Visitor<'_> for CatchUpVisitor {
    type Value = CatchUp;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(CATCH_UP)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<CatchUp, E> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(CatchUp::All);
        }
        let refuse = |problem| E::custom(format_args!("{:?} is not {CATCH_UP} ({problem})", format!("{text:.40}")));
        duration(text.trim()).map(CatchUp::UpTo).map_err(refuse)
    }
}
