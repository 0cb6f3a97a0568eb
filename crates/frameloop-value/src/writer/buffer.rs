//! A buffer that stops at a limit, and holds little more memory than it uses.

use std::io;
use std::ops::Range;

use crate::error::Problem;
use crate::{Result, ValueError};

/// Up to this size the buffer doubles. Beyond it, doubling could waste as much as a whole copy of the state.
const GENTLE_FROM_BYTES: usize = 4 << 20;
/// Enough for most inputs in one allocation.
const FIRST_STEP_BYTES: usize = 64;

/// Appends at most `limit` bytes to a vector. Call [`finish`](Self::finish) when done.
#[derive(Debug)]
pub struct BoundedBuffer<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    limit: usize,
    /// The length up to which `out` passes neither its capacity nor the limit.
    free_until: usize,
    failure: Option<ValueError>,
}

impl<'a> BoundedBuffer<'a> {
    /// A buffer that writes to the end of `out`.
    pub fn new(out: &'a mut Vec<u8>, limit: usize) -> Self {
        let start = out.len();
        let free_until = out.capacity().min(start.saturating_add(limit));
        Self { out, start, limit, free_until, failure: None }
    }

    /// Keeps what was appended if all went well, and otherwise removes it.
    ///
    /// # Errors
    ///
    /// Why the buffer refused a write, if it did, since an encoder may hide that. Otherwise the encoder's `result`.
    pub fn finish(self, result: Result) -> Result {
        let result = self.failure.map_or(result, Err);
        if result.is_err() {
            self.out.truncate(self.start);
        }
        result
    }

    /// The length of the whole vector, to which all positions refer.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.out.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, byte: u8) -> Result {
        self.reserve(1)?;
        self.out.push(byte);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn put(&mut self, bytes: &[u8]) -> Result {
        self.reserve(bytes.len())?;
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    pub(crate) fn get(&self, range: Range<usize>) -> &[u8] {
        &self.out[range]
    }

    /// Makes `range` exactly `len` long by moving what follows it, and returns it. Its first bytes stay as they are.
    #[inline]
    pub(crate) fn resize(&mut self, range: Range<usize>, len: usize) -> Result<&mut [u8]> {
        let end = range.start + len;
        if end != range.end {
            self.move_tail(range.end, end)?;
        }
        Ok(&mut self.out[range.start..end])
    }

    #[inline(always)]
    pub(crate) fn replace(&mut self, range: Range<usize>, bytes: &[u8]) -> Result {
        self.resize(range, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn move_tail(&mut self, from: usize, to: usize) -> Result {
        let old_len = self.len();
        let more = to.saturating_sub(from);
        self.reserve(more)?;
        self.out.resize(old_len + more, 0);
        self.out.copy_within(from..old_len, to);
        self.out.truncate(old_len - from + to);
        Ok(())
    }

    #[inline]
    fn reserve(&mut self, more: usize) -> Result {
        if more <= self.free_until - self.len() {
            return Ok(());
        }
        self.grow(more)
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result {
        let len = self.len();
        let end = self.start.saturating_add(self.limit);
        let step = if len < GENTLE_FROM_BYTES { len.max(FIRST_STEP_BYTES) } else { len / 8 };
        let step = step.max(more).min(end - len);
        let problem = if step < more {
            Problem::TooLarge { limit: self.limit }
        } else if self.out.try_reserve_exact(step).is_err() {
            Problem::NoMemory { size: len.saturating_add(step) }
        } else {
            self.free_until = self.out.capacity().min(end);
            return Ok(());
        };
        Err(self.failure.get_or_insert(problem.into()).clone())
    }
}

#[cold]
fn io_error(error: ValueError) -> io::Error {
    io::Error::other(error)
}

impl io::Write for BoundedBuffer<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put(bytes).map_err(io_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
