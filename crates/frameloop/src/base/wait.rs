//! Small ways to wait, which spare the library tokio's macros.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The output of whichever future is ready first, `first` on a tie. The other is dropped.
pub(crate) async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    let mut first = pin!(first);
    let mut second = pin!(second);
    poll_fn(|cx| {
        let poll = first.as_mut().poll(cx);
        if poll.is_ready() { poll } else { second.as_mut().poll(cx) }
    })
    .await
}

/// Its output, if it needs no waiting. Otherwise nothing will wake it, so a task must poll it again.
#[inline]
pub(crate) fn poll_once<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    match Pin::new(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    }
}

/// Sleeps for `limit` and returns it, or waits for ever if there is none.
pub(crate) async fn expiry(limit: Option<Duration>) -> Duration {
    let Some(limit) = limit else { return pending().await };
    tokio::time::sleep(limit).await;
    limit
}
