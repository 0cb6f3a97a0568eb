//! Keeps callers' wakers out of the channels that the actors use.
//!
//! A waker runs on the thread that wakes it. One that panicked there would end an actor, and even behind a fence it
//! would leave the other waiters of that channel unwoken.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::fence::{catch, discard};
use super::log::log;

/// Awaits a future that an actor will wake.
pub(crate) async fn shield<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let mut shield = None::<(Arc<Shield>, Waker)>;
    poll_fn(|cx| {
        shield.take_if(|(shield, _)| !shield.0.will_wake(cx.waker()));
        let (_, waker) = shield.get_or_insert_with(|| {
            let shield = Arc::new(Shield(cx.waker().clone()));
            (shield.clone(), shield.into())
        });
        future.as_mut().poll(&mut Context::from_waker(waker))
    })
    .await
}

struct Shield(Waker);

impl Wake for Shield {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if let Err(panic) = catch(|| self.0.wake_by_ref()) {
            log!(error, "a waker {panic}");
        }
    }
}

impl Drop for Shield {
    fn drop(&mut self) {
        discard(std::mem::replace(&mut self.0, Waker::noop().clone()));
    }
}
