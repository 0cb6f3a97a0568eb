//! The one timer of a clock actor.

#[cfg_attr(all(target_os = "linux", feature = "timerfd"), path = "alarm/timerfd.rs")]
#[cfg_attr(not(all(target_os = "linux", feature = "timerfd")), path = "alarm/portable.rs")]
mod fine;
mod precise;

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::time::{Instant, Sleep, sleep_until};

use self::precise::Precise;
use super::agenda::Wake;
use crate::base::fence;
use crate::base::time::Origin;
use crate::model::{Error, Pacing};

pub(super) struct Alarm {
    origin: Origin,
    /// Always set along with the precise timer, so that it is this one that paused time drives.
    sleep: Pin<Box<Option<Sleep>>>,
    sleep_ns: Option<u64>,
    precise: Option<Box<Precise>>,
}

impl Alarm {
    pub fn new(origin: Origin, pacing: Pacing) -> Result<Self, Error> {
        // tokio has no way to ask whether a driver is enabled, other than to see it panic.
        fence::catch(|| drop(sleep_until(Instant::now())))
            .map_err(|_| Error::NoRuntime { needs: "a tokio runtime with timers: build it with enable_time()" })?;
        let precise = (pacing == Pacing::Precise).then(|| Precise::new(origin).map(Box::new)).transpose()?;
        Ok(Self { origin, sleep: Box::pin(None), sleep_ns: None, precise })
    }

    #[inline]
    pub fn set(&mut self, wake: Option<Wake>, batch_is_out: bool) {
        let first_ns = wake.map(|wake| wake.first_ns);
        if self.sleep_ns != first_ns {
            self.sleep_ns = first_ns;
            self.sleep.set(first_ns.and_then(|first_ns| self.origin.instant(first_ns)).map(sleep_until));
        }
        if let Some(precise) = &mut self.precise {
            precise.set(wake.map(|wake| wake.last_ns), !batch_is_out);
        }
    }

    /// Ready once, at or after the time that was set.
    #[inline]
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.precise.as_mut().is_some_and(|precise| precise.poll(cx).is_ready()) {
            return Poll::Ready(());
        }
        std::task::ready!(self.sleep.as_mut().as_pin_mut().map_or(Poll::Pending, |sleep| sleep.poll(cx)));
        self.sleep.set(None);
        self.sleep_ns = None;
        Poll::Ready(())
    }
}
