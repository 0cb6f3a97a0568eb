//! The save that a loop makes at its end, whether or not its runtime lasts until that has landed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime;
use tokio::sync::Mutex;

use super::capture::Capture;
use super::destination::{Destination, runtime_gone};
use super::save_file::Save;
use crate::base::log::log;
use crate::driver::{EndSave, Saving};
use crate::link::Link;
use crate::model::{Codec, EndReason, Error};

pub(super) fn plan(link: Arc<Link>, codec: Codec, turn: Arc<Mutex<()>>, mut to: VecDeque<Destination>) -> EndSave {
    Box::new(move |sim, now, ending| -> Result<Saving, Error> {
        // Whoever hands a loop over has its snapshot, and decides what the store is told.
        to.retain(|to| matches!(to, Destination::File(_)) || ending.reason() != EndReason::HandedOver);
        if to.is_empty() {
            return Ok(Box::pin(async { Ok(()) }));
        }
        let capture = Capture::new(sim, &link, now, codec, Some(ending.reason()));
        let mut capture = capture.inspect_err(|error| link.report_save(Err(error.clone().into())))?;
        let save = Save { rejection: capture.check().err(), snapshot: capture.into_snapshot() };
        Ok(Box::pin(LastSave { link, save, to, is_under_way: false }.run(turn)))
    })
}

struct LastSave {
    link: Arc<Link>,
    save: Save,
    /// Those that it has yet to reach.
    to: VecDeque<Destination>,
    /// To the first of them.
    is_under_way: bool,
}

impl LastSave {
    async fn run(mut self, turn: Arc<Mutex<()>>) -> Result<(), Error> {
        let _turn = turn.lock().await;
        let mut result = Ok(self.save.snapshot.frame());
        self.is_under_way = true;
        while let Some(to) = self.to.front() {
            let saved = to.save(self.save.clone(), self.link.about.grace).await;
            result = result.and_then(|frame| Ok(saved.map(|()| frame)?));
            self.to.pop_front();
        }
        self.link.report_save(result.clone());
        result.map(drop)
    }
}

/// Whatever is left, the runtime has shut down before.
impl Drop for LastSave {
    fn drop(&mut self) {
        for to in self.to.drain(..) {
            let was_called = std::mem::take(&mut self.is_under_way) && matches!(to, Destination::Store(_));
            let saved = if was_called { Err(runtime_gone()) } else { to.save_at_once(self.save.clone()) };
            if let Err(error) = &saved {
                log!(error, "loop" = self.link.name(), "{error}");
            }
            self.link.report_save(saved.map(|()| self.save.snapshot.frame()).map_err(Error::from));
        }
    }
}

/// A loop with a thread of its own outlasts the runtime that has spawned it, but not the process. So if it is ending when
/// that runtime shuts down, as when `main` returns, the runtime waits for it.
pub(super) fn hold_exit_for(link: &Arc<Link>) {
    struct Waiter(Arc<Link>);
    impl Drop for Waiter {
        fn drop(&mut self) {
            // One for the frame under way, and one for the save.
            let (began, limit) = (Instant::now(), self.0.about.grace.saturating_mul(2));
            while self.0.life.is_ending() && !self.0.life.is_finished() && began.elapsed() < limit {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
    if let Ok(spawner) = runtime::Handle::try_current()
        && link.about.may_block
        && spawner.id() != link.mailbox.home().runtime().id()
    {
        let waiter = Waiter(link.clone());
        spawner.spawn(async move {
            waiter.0.life.finished().await;
            drop(waiter);
        });
    }
}
