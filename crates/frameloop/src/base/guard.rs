//! The fence around users' code: a panic stops here, and the code knows which loop is waiting for it.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use crate::{BoxError, Cause};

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
}

impl Drop for Inside {
    #[inline]
    fn drop(&mut self) {
        WAITING.set(self.0);
    }
}

#[inline]
pub(crate) fn catch<T>(call: impl FnOnce() -> T) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|payload| {
        let cause = Cause::from_panic(&*payload);
        // The payload is the user's too, and so is its destructor.
        catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
        cause
    })
}

/// Awaits a user's future. It catches a panic in the future's destructor too, which is where a cancellation runs.
pub(crate) async fn catch_future(future: impl Future<Output = Result<(), BoxError>>) -> Result<(), Cause> {
    struct Fenced<'a, F>(std::pin::Pin<&'a mut Option<F>>);

    impl<F> Drop for Fenced<'_, F> {
        fn drop(&mut self) {
            discard(|| self.0.set(None));
        }
    }

    let future = pin!(Some(future));
    let mut fenced = Fenced(future);
    poll_fn(|cx| match catch(|| fenced.0.as_mut().as_pin_mut().map_or(Poll::Pending, |future| future.poll(cx))) {
        Ok(poll) => poll.map_err(Cause::from_error),
        Err(cause) => Poll::Ready(Err(cause)),
    })
    .await
}

/// Awaits a future for which the loop waits.
pub(crate) async fn inside<F: Future>(loop_id: u64, future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|cx| {
        let _inside = Inside::enter(loop_id);
        future.as_mut().poll(cx)
    })
    .await
}

/// Runs code that drops users' values, where nobody is left to tell about a panic.
pub(crate) fn discard(drop_values: impl FnOnce()) {
    if let Err(cause) = catch(drop_values) {
        tracing::error!("a destructor {cause}");
    }
}

/// Locks a mutex whose data is whole at every point where its holder can panic.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
