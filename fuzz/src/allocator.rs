//! Caps single allocations. libFuzzer's `-malloc_limit_mb` does so only under a sanitizer, and `-rss_limit_mb` does not
//! see memory that is reserved and never touched.

use std::alloc::{GlobalAlloc, Layout, System};

const MAX_BYTES: usize = 64 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

/// It aborts, since `try_reserve` would hide a refusal.
fn check(bytes: usize) {
    if bytes > MAX_BYTES {
        eprintln!("an allocation of {bytes} bytes is over the limit of {MAX_BYTES}");
        std::process::abort();
    }
}

// SAFETY: each call that returns is passed on to the system's allocator as it came.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        check(layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        check(bytes);
        unsafe { System.realloc(pointer, layout, bytes) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
