//! Times that hold 1/60 s without rounding.

use std::cmp::Ordering;
use std::ops::{Add, Sub};
use std::time::Duration;

/// The largest denominator. It keeps the sum of two numerators within a `u64`.
const MAX_DEN: u64 = 1 << 63;

/// A time or a length of time: `ns + num / den` nanoseconds, with `num < den`. It saturates at both ends.
///
/// Sums are exact while the fractions have a common denominator up to [`MAX_DEN`]. Only a long run of changes between
/// unrelated rates passes that; the left operand is then rounded up by less than 10⁻²⁷ s, once, onto a grid on which
/// further sums with the same right operand are exact again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exact {
    ns: u64,
    num: u64,
    den: u64,
}

impl Exact {
    pub const ZERO: Self = Self::from_ns(0);

    pub const fn from_ns(ns: u64) -> Self {
        Self { ns, num: 0, den: 1 }
    }

    /// `num / den` nanoseconds, rounded up if the fraction does not fit.
    pub fn from_ratio(num: u128, den: u128) -> Self {
        let whole = num / den;
        let rest = num % den;
        let common = gcd(rest, den);
        let mut rest = rest / common;
        let mut den = den / common;
        if den > u128::from(MAX_DEN) {
            let excess_bits = den.ilog2() - MAX_DEN.ilog2() + 1;
            rest = (rest >> excess_bits) + 1;
            den >>= excess_bits;
        }
        Self::carried(whole, rest, den as u64)
    }

    fn carried(ns: u128, num: u128, den: u64) -> Self {
        let wide_den = u128::from(den);
        match u64::try_from(ns.saturating_add(num / wide_den)) {
            Ok(ns) => Self { ns, num: (num % wide_den) as u64, den },
            Err(_) => Self::from_ns(u64::MAX),
        }
    }

    #[inline]
    pub fn floor_ns(self) -> u64 {
        self.ns
    }

    #[inline]
    pub fn ceil_ns(self) -> u64 {
        self.ns.saturating_add(u64::from(self.num > 0))
    }

    #[inline]
    pub fn floor(self) -> Duration {
        Duration::from_nanos(self.ns)
    }

    pub fn as_secs_f64(self) -> f64 {
        self.as_ns_f64() / 1e9
    }

    pub fn as_ns_f64(self) -> f64 {
        self.ns as f64 + self.num as f64 / self.den as f64
    }

    pub fn times(self, count: u64) -> Self {
        let count = u128::from(count);
        Self::carried(u128::from(self.ns) * count, u128::from(self.num) * count, self.den)
    }

    /// `self * by / per`, for factors under 2⁶⁰.
    pub fn scaled(self, by: u64, per: u64) -> Self {
        let by = u128::from(by);
        let per = u128::from(per);
        let den = u128::from(self.den);
        let whole = u128::from(self.ns) * by;
        let rest = Self::from_ratio(whole % per * den + u128::from(self.num) * by, den * per);
        rest + Self::carried(whole / per, 0, 1)
    }

    /// How many whole `period`s fit. A period of zero fits without end.
    pub fn periods(self, period: Self) -> u64 {
        let units = |time: Self| {
            let den = u128::from(period.den);
            u128::from(time.ns) * den + u128::from(time.num) * den / u128::from(time.den)
        };
        units(self).checked_div(units(period)).and_then(|count| count.try_into().ok()).unwrap_or(u64::MAX)
    }

    /// Both values over one denominator.
    #[inline]
    fn aligned(self, other: Self) -> (Self, Self) {
        if self.den == other.den || other.num == 0 {
            (self, Self { den: self.den, ..other })
        } else {
            self.realigned(other)
        }
    }

    fn realigned(self, other: Self) -> (Self, Self) {
        if self.den.is_multiple_of(other.den) {
            return (self, Self { ns: other.ns, num: other.num * (self.den / other.den), den: self.den });
        }
        if self.num == 0 {
            return (Self { den: other.den, ..self }, other);
        }
        let own = u128::from(self.den) / gcd(self.num.into(), self.den.into());
        let multiple = own / gcd(own, other.den.into());
        let multiple = multiple.min((MAX_DEN / other.den).into()) as u64;
        let den = other.den * multiple;
        let num = (u128::from(self.num) * u128::from(den)).div_ceil(self.den.into());
        (Self::carried(self.ns.into(), num, den), Self { ns: other.ns, num: other.num * multiple, den })
    }

    #[cfg(feature = "serde")]
    pub fn to_parts(self) -> [u64; 3] {
        [self.ns, self.num, self.den]
    }

    #[cfg(feature = "serde")]
    pub fn from_parts([ns, num, den]: [u64; 3]) -> Option<Self> {
        (num < den && den <= MAX_DEN).then_some(Self { ns, num, den })
    }
}

impl From<Duration> for Exact {
    #[inline]
    fn from(duration: Duration) -> Self {
        Self::from_ns(nanos(duration))
    }
}

impl Add for Exact {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (a, b) = self.aligned(other);
        let sum = a.num + b.num;
        let (carry, num) = if sum >= a.den { (1, sum - a.den) } else { (0, sum) };
        Self { ns: a.ns.saturating_add(b.ns).saturating_add(carry), num, den: a.den }
    }
}

impl Sub for Exact {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        if self <= other {
            return Self::ZERO;
        }
        let (a, b) = self.aligned(other);
        let (borrow, num) = if a.num < b.num { (1, a.den - b.num + a.num) } else { (0, a.num - b.num) };
        Self { ns: (a.ns - b.ns).saturating_sub(borrow), num, den: a.den }
    }
}

impl Ord for Exact {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let cross = |a: &Self, b: &Self| u128::from(a.num) * u128::from(b.den);
        self.ns.cmp(&other.ns).then_with(|| cross(self, other).cmp(&cross(other, self)))
    }
}

impl PartialOrd for Exact {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Exact {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Exact {}

/// A duration in nanoseconds, saturating at 584 years.
#[doc(hidden)]
#[inline]
pub fn nanos(duration: Duration) -> u64 {
    // Below the limit, the compiler can see that this undoes a `Duration::from_nanos`, and leaves both out.
    match duration.as_secs() {
        secs @ ..18_000_000_000 => secs * 1_000_000_000 + u64::from(duration.subsec_nanos()),
        _ => duration.as_nanos().try_into().unwrap_or(u64::MAX),
    }
}

pub(crate) const fn gcd(mut a: u128, mut b: u128) -> u128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ratio(num: u128, den: u128) -> Exact {
        Exact::from_ratio(num, den)
    }

    #[test]
    fn sums_and_differences_of_unlike_fractions_are_exact() {
        assert_eq!(ratio(2, 3) + ratio(5, 7), ratio(29, 21));
        assert_eq!(ratio(5, 6) + ratio(2, 3), ratio(3, 2));
        assert_eq!(ratio(29, 21) - ratio(5, 7), ratio(2, 3));
        assert_eq!(ratio(7, 3) - ratio(4, 3), Exact::from_ns(1));
        assert_eq!((ratio(1, 3) + ratio(2, 3)).ceil_ns(), 1);
    }

    #[test]
    fn both_ends_saturate() {
        assert_eq!(ratio(1, 3) - ratio(1, 2), Exact::ZERO);
        assert_eq!(Exact::from_ns(u64::MAX) + Exact::from_ns(1), Exact::from_ns(u64::MAX));
        assert_eq!(ratio(7, 3).times(u64::MAX), Exact::from_ns(u64::MAX));
    }

    #[test]
    fn a_denominator_that_is_no_longer_needed_makes_room() {
        let p = 1_000_000_000_039;
        let q = 999_999_999_989;
        let whole = ratio(1, p) + ratio(p - 1, p);
        assert_eq!(whole + ratio(1, q), ratio(q + 1, q));
    }

    #[test]
    fn a_sum_that_cannot_be_exact_is_rounded_up_once_and_barely() {
        let p = 1_000_000_000_039;
        let q = 999_999_999_989;
        let rounded = ratio(1, p) + ratio(1, q);
        let excess = u128::from(rounded.num) * p * q - (p + q) * u128::from(rounded.den);
        assert!(excess > 0 && excess < p * q && rounded.den > MAX_DEN / 2);
        assert_eq!(rounded + ratio(1, q) - ratio(1, q), rounded);
    }

    #[test]
    fn a_ratio_that_does_not_fit_is_rounded_up_barely() {
        let den = (1 << 70) + 1;
        let rounded = ratio(den / 3, den);
        assert!((MAX_DEN / 2..=MAX_DEN).contains(&rounded.den));
        assert!(rounded > ratio(1, 3) && rounded < ratio(1, 3) + ratio(1, 3 << 59));
    }

    #[test]
    fn a_sum_is_exact_whenever_the_least_common_denominator_fits() {
        let p = 1_000_000_000_039;
        let q = 999_999_999_989;
        assert_eq!(ratio(1, 11 * p) + ratio(1, 2 * p), ratio(13, 22 * p));
        let unreduced = ratio(1, 11) + ratio(1, p) - ratio(1, p);
        assert_eq!(unreduced + ratio(1, q), ratio(q + 11, 11 * q));
    }

    #[test]
    fn fractions_count_towards_whole_periods() {
        assert_eq!(ratio(14, 3).periods(ratio(7, 3)), 2);
        assert_eq!(ratio(23, 5).periods(ratio(7, 3)), 1);
        assert_eq!(ratio(19, 10).periods(ratio(1, 3)), 5);
    }

    #[test]
    fn scaling_is_exact() {
        assert_eq!(ratio(50, 3).scaled(7, 4), ratio(175, 6));
    }
}
