//! A timer with the kernel's own resolution, on Linux.

use std::os::fd::OwnedFd;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::base::fence;
use crate::model::Error;

const ZERO: Timespec = Timespec { tv_sec: 0, tv_nsec: 0 };

pub(super) struct FineTimer {
    fd: AsyncFd<OwnedFd>,
    armed: bool,
}

impl FineTimer {
    pub fn new() -> Result<Self, Error> {
        let fd =
            rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)
                .map_err(|error| Error::io("create a timerfd")(error.into()))?;
        #[expect(unsafe_code)]
        // SAFETY: an `OwnedFd` is open and always gives the same descriptor. The `AsyncFd` owns it, and nothing here
        // borrows it mutably, so it is closed only when the `AsyncFd` is dropped.
        let register = || unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) };
        let needs = "a tokio runtime with I/O for precise pacing: build it with enable_all()";
        let fd = fence::catch(register).map_err(|_| Error::NoRuntime { needs })?;
        Ok(Self { fd: fd.map_err(|error| Error::io("watch a timerfd")(error.into()))?, armed: false })
    }

    /// If the kernel refuses, the timer stays silent and tokio's own wakes the clock.
    pub fn set(&mut self, wait: Option<Duration>) {
        if wait.is_some() || self.armed {
            // Zero would switch the timer off.
            let it_value = wait.and_then(|wait| wait.max(Duration::from_nanos(1)).try_into().ok()).unwrap_or(ZERO);
            let setting = Itimerspec { it_interval: ZERO, it_value };
            let result = rustix::time::timerfd_settime(self.fd.get_ref(), TimerfdTimerFlags::empty(), &setting);
            self.armed = wait.is_some() && result.is_ok();
        }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while self.armed
            && let Ok(mut readable) = ready!(self.fd.poll_read_ready(cx))
        {
            readable.clear_ready();
            // The read fails if the timer was set anew after it rang.
            if rustix::io::read(self.fd.get_ref(), &mut [0; 8]).is_ok() {
                self.armed = false;
                return Poll::Ready(());
            }
        }
        Poll::Pending
    }
}
