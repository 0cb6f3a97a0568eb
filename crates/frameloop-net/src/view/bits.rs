//! Numbers as bits, the lowest first.

use super::{Result, ViewError};

#[inline]
pub(super) fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)).cast_unsigned()
}

#[inline]
pub(super) fn unzigzag(value: u64) -> i64 {
    (value >> 1).cast_signed() ^ -(value & 1).cast_signed()
}

#[inline]
pub(super) fn bit_length(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[inline]
fn low_bits(value: u64, count: u32) -> u64 {
    value & u64::MAX.unbounded_shr(u64::BITS - count)
}

/// About how many bits [`BitWriter::number`] takes.
#[inline]
pub(super) fn cost(value: u64, order: u32) -> u32 {
    2 * bit_length((value >> order).saturating_add(1)) - 1 + order
}

pub(super) struct BitWriter {
    out: Vec<u8>,
    pending: u64,
    /// How many bits are pending: under 64.
    count: u32,
}

impl BitWriter {
    pub fn new(out: Vec<u8>) -> Self {
        Self { out, pending: 0, count: 0 }
    }

    /// `value` must fit in `count` bits, which are up to 64.
    #[inline(always)]
    pub fn bits(&mut self, value: u64, count: u32) {
        self.pending |= value << self.count;
        let total = self.count + count;
        if total >= u64::BITS {
            self.out.extend_from_slice(&self.pending.to_le_bytes());
            self.pending = value.unbounded_shr(u64::BITS - self.count);
        }
        self.count = total % u64::BITS;
    }

    #[inline]
    pub fn bit(&mut self, is_set: bool) {
        self.bits(is_set.into(), 1);
    }

    /// An exponential Golomb code, in which values below 2^order are the shortest.
    #[inline(always)]
    pub fn number(&mut self, value: u64, order: u32) {
        let high = (value >> order).wrapping_add(1);
        let zeros = high.checked_ilog2().unwrap_or(u64::BITS);
        let length = 2 * zeros + 1 + order;
        if length < u64::BITS {
            let tail = (high ^ 1 << zeros) | (value & ((1 << order) - 1)) << zeros;
            self.bits((tail << 1 | 1) << zeros, length);
        } else {
            self.long_number(value, order, high, zeros);
        }
    }

    #[cold]
    fn long_number(&mut self, value: u64, order: u32, high: u64, zeros: u32) {
        self.bits(0, zeros);
        self.bit(true);
        self.bits(low_bits(high, zeros), zeros);
        self.bits(low_bits(value, order), order);
    }

    /// A number of order 0 that is mostly 0.
    #[inline(always)]
    pub fn skip(&mut self, count: u64) {
        if count == 0 { self.bit(true) } else { self.number(count, 0) }
    }

    /// For a number of any size: its length, and then all its bits but the highest.
    pub fn wide(&mut self, value: u64) {
        let length = bit_length(value);
        self.number(length.into(), 2);
        let rest = length.saturating_sub(1);
        self.bits(low_bits(value, rest), rest);
    }

    /// Their number, and then the bytes from the start of a byte.
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64, 3);
        self.align();
        self.out.extend_from_slice(bytes);
    }

    fn align(&mut self) {
        self.out.extend_from_slice(&self.pending.to_le_bytes()[..self.count.div_ceil(8) as usize]);
        self.pending = 0;
        self.count = 0;
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.align();
        self.out
    }
}

pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: usize,
}

fn cut_off() -> ViewError {
    ViewError::new("it is cut off")
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next 64 bits, with zeros beyond the end.
    #[inline]
    fn peek(&self) -> u64 {
        let rest = &self.bytes[self.position / 8..];
        let window = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut window = [0; 16];
            window[..rest.len()].copy_from_slice(rest);
            window
        });
        (u128::from_le_bytes(window) >> (self.position % 8)) as u64
    }

    #[inline]
    pub fn bits(&mut self, count: u32) -> Result<u64> {
        let value = low_bits(self.peek(), count);
        let end = self.position + count as usize;
        if end.div_ceil(8) > self.bytes.len() {
            return Err(cut_off());
        }
        self.position = end;
        Ok(value)
    }

    #[inline]
    pub fn bit(&mut self) -> Result<bool> {
        Ok(self.bits(1)? == 1)
    }

    #[inline]
    pub fn number(&mut self, order: u32) -> Result<u64> {
        let zeros = self.peek().trailing_zeros();
        self.bits(zeros)?;
        let is_ended = self.bit()?;
        let high = (1 << zeros | u128::from(self.bits(zeros)?)) - 1;
        let value = u64::try_from(high << order | u128::from(self.bits(order)?));
        value.ok().filter(|_| is_ended).ok_or_else(|| ViewError::new("a number in it has over 64 bits"))
    }

    /// A number that counts something in memory.
    #[inline]
    pub fn count(&mut self, order: u32) -> Result<usize> {
        let count = u32::try_from(self.number(order)?).ok().filter(|count| *count < 1 << 30);
        count.map(|count| count as usize).ok_or_else(|| ViewError::new("a count in it is too large"))
    }

    pub fn wide(&mut self) -> Result<u64> {
        match self.count(2)? as u32 {
            0 => Ok(0),
            length @ 1..=64 => Ok(1 << (length - 1) | self.bits(length - 1)?),
            _ => Err(ViewError::new("a number in it has over 64 bits")),
        }
    }

    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.count(3)?;
        let start = self.position.div_ceil(8);
        let bytes = self.bytes[start..].get(..length).ok_or_else(cut_off)?;
        self.position = (start + length) * 8;
        Ok(bytes)
    }

    pub fn finish(self) -> Result {
        if self.position.div_ceil(8) == self.bytes.len() { Ok(()) } else { Err(ViewError::new("bytes follow its end")) }
    }
}
