//! Asks the processor for memory ahead of its use.
//!
//! Among thousands of loops, every cache line that a frame touches is a miss. Asked for together they arrive together,
//! where the frame itself would wait for them one at a time.

const LINE_BYTES: usize = 64;

/// The most that is fetched of one value. A loop's own fields fit, with the start of its state.
const MAX_BYTES: usize = 12 * LINE_BYTES;

#[inline]
pub(crate) fn value<T: ?Sized>(value: &T) {
    bytes(std::ptr::from_ref(value).addr(), size_of_val(value));
}

#[inline]
pub(crate) fn bytes(address: usize, length: usize) {
    let end = address.wrapping_add(length.min(MAX_BYTES));
    let mut next = if length == 0 { end } else { address & !(LINE_BYTES - 1) };
    while next < end {
        line(next);
        next += LINE_BYTES;
    }
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn line(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    #[expect(unsafe_code)]
    // SAFETY: the instruction needs SSE, which every x86-64 processor has. It is only a hint: it reads no value and
    // cannot fault, whatever the address.
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline]
fn line(_: usize) {}
