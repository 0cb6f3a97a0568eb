use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Far enough inside 2^53 that a client with nothing but doubles can add and subtract such numbers exactly.
pub(super) const MAX_UNITS: i64 = 1 << 50;

/// A `Quantized` is a newtype whose name is this, followed by its scale in ten digits.
const PREFIX: &str = "FrameloopQuantized";
const NAME_BYTES: usize = PREFIX.len() + 10;

/// A number in a view that is kept to one part in `SCALE`, so that its motion costs a few bits.
///
/// `Quantized<100>` has hundredths. Each view rounds the true value anew, so the error never adds up. NaN becomes 0, and a
/// number beyond ±2⁵⁰ / `SCALE`, infinity included, becomes that bound. To other formats it is a plain number, and a client may
/// read it as `f32` or `f64`. In a [smoothed](crate::ClientCore::smoothed) view it can lie between two multiples.
///
/// ```
/// use frameloop_net::Quantized;
///
/// assert_eq!(Quantized::<100>::from(1.234_f32).get(), 1.23);
/// assert_eq!(Quantized::<100>::from(f64::NAN).get(), 0.0);
/// ```
///
/// A scale of 0 does not compile:
///
/// ```compile_fail
/// let x = frameloop_net::Quantized::<0>::from(1.0_f32);
/// ```
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Quantized<const SCALE: u32>(f64);

impl<const SCALE: u32> Quantized<SCALE> {
    const NAME_BYTES: &[u8; NAME_BYTES] = &{
        let mut name = [b'0'; NAME_BYTES];
        name.split_at_mut(PREFIX.len()).0.copy_from_slice(PREFIX.as_bytes());
        let mut rest = SCALE;
        let mut index = NAME_BYTES;
        while rest > 0 {
            index -= 1;
            name[index] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        name
    };

    const NAME: &str = match str::from_utf8(Self::NAME_BYTES) {
        Ok(name) => name,
        Err(_) => unreachable!(),
    };

    /// The number.
    pub fn get(self) -> f32 {
        self.0 as f32
    }

    /// The number, for one that is too large for an `f32` to hold to `SCALE`.
    pub fn get_f64(self) -> f64 {
        self.0
    }
}

/// The nearest multiple of 1 / `scale`, counted in those.
#[inline]
pub(super) fn units(value: f64, scale: u32) -> i64 {
    let scaled = value * f64::from(scale);
    // The cast makes 0 of NaN.
    ((scaled + 0.5_f64.copysign(scaled)) as i64).clamp(-MAX_UNITS, MAX_UNITS)
}

/// The scale, if this is the name of a `Quantized`.
#[inline]
pub(super) fn scale_of(name: &str) -> Option<u32> {
    let digits: &[u8; 10] = name.as_bytes().strip_prefix(PREFIX.as_bytes())?.try_into().ok()?;
    let scale = digits.iter().fold(0_u32, |scale, digit| scale.wrapping_mul(10).wrapping_add((digit & 15).into()));
    (scale > 0).then_some(scale)
}

impl<const SCALE: u32> From<f64> for Quantized<SCALE> {
    #[inline]
    fn from(value: f64) -> Self {
        const { assert!(SCALE > 0, "the scale of a Quantized is at least 1") };
        Self(units(value, SCALE) as f64 / f64::from(SCALE))
    }
}

impl<const SCALE: u32> From<f32> for Quantized<SCALE> {
    #[inline]
    fn from(value: f32) -> Self {
        f64::from(value).into()
    }
}

impl<const SCALE: u32> fmt::Debug for Quantized<SCALE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<const SCALE: u32> Serialize for Quantized<SCALE> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct(Self::NAME, &self.0)
    }
}

impl<'de, const SCALE: u32> Deserialize<'de> for Quantized<SCALE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = deserializer.deserialize_newtype_struct(Self::NAME, Number)?;
        let is_in_range = value.abs() <= MAX_UNITS as f64 / f64::from(SCALE);
        Ok(if is_in_range { Self(value) } else { value.into() })
    }
}

struct Number;

impl<'de> Visitor<'de> for Number {
    type Value = f64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<f64, D::Error> {
        f64::deserialize(deserializer)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<f64, E> {
        Ok(value)
    }
}
