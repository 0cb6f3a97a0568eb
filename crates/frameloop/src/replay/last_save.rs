//! The save that a loop makes at its end, whether or not its runtime lasts until that has landed.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::capture::Capture;
use super::destination::{Destination, runtime_gone};
use super::save_file::Save;
use crate::base::log::log;
use crate::driver::{EndSave, Saving};
use crate::link::Link;
use crate::model::{Codec, EndReason, Error, ReplayError};

pub(super) fn plan(link: Arc<Link>, codec: Codec, turn: Arc<Mutex<()>>, mut to: VecDeque<Destination>) -> EndSave {
    Box::new(move |sim, now, ending| -> Result<Saving, Error> {
        let reason = if link.life.is_handed_over() { EndReason::HandedOver } else { ending.reason() };
        // Whoever hands a loop over has its snapshot, and decides what the store is told.
        to.retain(|to| matches!(to, Destination::File(_)) || reason != EndReason::HandedOver);
        if to.is_empty() {
            return Ok(Box::pin(async { Ok(()) }));
        }
        let capture = Capture::new(sim, &link, now, codec, Some(reason));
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
        let mut result = Ok(false);
        self.is_under_way = true;
        while let Some(to) = self.to.front() {
            let saved = to.save(self.save.clone(), self.link.about.grace).await;
            result = result.and_then(|has_landed| Ok(has_landed | saved?));
            self.to.pop_front();
        }
        self.report(result)
    }

    fn report(&self, has_landed: Result<bool, ReplayError>) -> Result<(), Error> {
        let result = has_landed.map_err(Error::from);
        if !matches!(result, Ok(false)) {
            self.link.report_save(result.clone().map(|_| self.save.snapshot.frame()));
        }
        result.map(drop)
    }
}

/// Whatever is left, the runtime has shut down before.
impl Drop for LastSave {
    fn drop(&mut self) {
        while let Some(to) = self.to.pop_front() {
            let was_called = std::mem::take(&mut self.is_under_way) && matches!(to, Destination::Store(_));
            let saved = if was_called { Err(runtime_gone()) } else { to.save_at_once(self.save.clone()) };
            if let Err(error) = self.report(saved) {
                log!(error, "loop" = self.link.name(), "{error}");
            }
        }
    }
}
