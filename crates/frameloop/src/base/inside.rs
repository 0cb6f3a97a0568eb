//! Tells the code on a thread which loop is waiting for it, so that it does not wait for that loop in turn.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;

thread_local! {
    /// The id of the loop that is waiting for the code now running on this thread, or 0.
    static WAITING: Cell<u64> = const { Cell::new(0) };
}

/// While this lives, the code on this thread is part of a loop's frame. Never held across an await.
pub(crate) struct Inside(u64);

impl Inside {
    #[inline]
    pub fn enter(loop_id: u64) -> Self {
        Self(WAITING.replace(loop_id))
    }

    pub fn is(loop_id: u64) -> bool {
        WAITING.get() == loop_id
    }

    /// Whether any loop is waiting for this code.
    pub fn is_any() -> bool {
        WAITING.get() != 0
    }

    /// Awaits a future for which the loop waits.
    pub async fn scope<F: Future>(loop_id: u64, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            let _inside = Self::enter(loop_id);
            future.as_mut().poll(cx)
        })
        .await
    }
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        WAITING.set(self.0);
    }
}
