//! Where a panic in foreign code stops.

use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use super::log::{OneLine, log};

/// A panic's message.
pub(crate) struct Panic(pub String);

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "panicked: {}", OneLine(&self.0))
    }
}

#[inline]
pub(crate) fn catch<T>(call: impl FnOnce() -> T) -> Result<T, Panic> {
    catch_unwind(AssertUnwindSafe(call)).map_err(read_payload)
}

#[cold]
fn read_payload(payload: Box<dyn std::any::Any + Send>) -> Panic {
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    let panic = Panic(text.unwrap_or("(no message)").into());
    // The payload is foreign too, and so is its destructor.
    catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
    panic
}

/// Runs code that reports what happens, and whose own panic there is nowhere to report.
#[inline]
pub(crate) fn quietly(report: impl FnOnce()) {
    catch(report).ok();
}

/// Drops a foreign value.
pub(crate) fn discard<T>(value: T) {
    if let Err(panic) = catch(|| drop(value)) {
        log!(error, "a destructor {panic}");
    }
}

/// Drops foreign values one by one, since two panics in one drop would abort the process.
pub(crate) fn discard_all(values: impl IntoIterator) {
    for value in values {
        discard(value);
    }
}

/// Awaits a foreign future. It catches a panic in the future's destructor too, which is where a cancellation runs.
pub(crate) async fn catch_future<F: Future>(future: F) -> Result<F::Output, Panic> {
    struct Clear<'a, F>(Pin<&'a mut Option<F>>);

    impl<F> Drop for Clear<'_, F> {
        fn drop(&mut self) {
            if let Err(panic) = catch(|| self.0.set(None)) {
                log!(error, "a destructor {panic}");
            }
        }
    }

    let future = pin!(Some(future));
    let mut future = Clear(future);
    poll_fn(|cx| match catch(|| future.0.as_mut().as_pin_mut().map_or(Poll::Pending, |future| future.poll(cx))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}

/// Locks a mutex whose data is whole at every point where its holder can panic.
#[inline]
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A foreign value that is [discarded](discard) unless it is taken out.
pub(crate) struct Discarded<T>(pub Option<T>);

impl<T> Drop for Discarded<T> {
    fn drop(&mut self) {
        discard(self.0.take());
    }
}
