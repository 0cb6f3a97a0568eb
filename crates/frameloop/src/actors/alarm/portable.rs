//! A timer with the resolution of the system's `sleep`, anywhere.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use crate::base::apart;
use crate::base::wait::BoxFuture;
use crate::model::Error;

/// How late tokio's timer can be. Only this last stretch holds a thread, since a sleep cannot be called off.
const LAST_STRETCH: Duration = Duration::from_millis(if cfg!(windows) { 18 } else { 3 });

pub(super) struct FineTimer(Option<BoxFuture<'static, ()>>);

impl FineTimer {
    pub fn new() -> Result<Self, Error> {
        Ok(Self(None))
    }

    pub fn set(&mut self, wait: Option<Duration>) {
        let began = Instant::now();
        self.0 = wait.map(|wait| -> BoxFuture<'static, ()> {
            Box::pin(async move {
                if let Some(coarse) = wait.checked_sub(LAST_STRETCH) {
                    tokio::time::sleep(coarse).await;
                }
                let rest = move || std::thread::sleep(wait.saturating_sub(began.elapsed()).min(LAST_STRETCH));
                apart::FOR_SYSTEMS.run(rest).await;
            })
        });
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.0.as_mut().map_or(Poll::Pending, |wait| wait.as_mut().poll(cx)));
        self.0 = None;
        Poll::Ready(())
    }
}
