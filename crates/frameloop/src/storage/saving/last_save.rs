//! The save that a loop makes at its end, whether or not its runtime lasts until that has landed.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::capture::Capture;
use super::destination::{Destination, runtime_gone};
use super::exit;
use super::save_file::Save;
use crate::base::log::log;
use crate::driver::{EndSave, PendingSave};
use crate::link::Link;
use crate::model::{Codec, EndReason, Ending, Error, ReplayError};
use crate::sim::Sim;

/// A loop's last save, before the loop has ended.
pub(crate) struct LastSavePlan {
    pub link: Arc<Link>,
    pub codec: Codec,
    pub turn: Arc<Mutex<()>>,
    pub to: VecDeque<Destination>,
}

impl EndSave for LastSavePlan {
    fn start(self: Box<Self>, sim: &mut Sim, now: Duration, ending: &Ending) -> Option<PendingSave> {
        if ending.reason() == EndReason::Abandoned {
            return None;
        }
        let link = self.link.clone();
        if let Some(fault) = ending.fault() {
            // An earlier fault is no news to whoever shuts the host down.
            let closing = link.about.registry.as_ref().filter(|registry| registry.is_closed())?;
            closing.note_unsaved(link.name(), &fault.clone().into());
            return None;
        }
        let pending = self.take_snapshot(sim, now, ending);
        Some(Box::pin(async move {
            let saved = async { pending?.await }.await;
            if let Err(error) = &saved {
                log!(error, "loop" = link.name(), "{error}");
                if let Some(registry) = &link.about.registry {
                    registry.note_unsaved(link.name(), error);
                }
            }
            saved
        }))
    }

    fn save_at_exit(self: Box<Self>, sim: &mut Sim) {
        let link = self.link.clone();
        exit::save_at_once(sim, &link, |sim, now, ending| self.take_snapshot(sim, now, ending).map(drop));
    }
}

impl LastSavePlan {
    fn take_snapshot(self, sim: &mut Sim, now: Duration, ending: &Ending) -> Result<PendingSave, Error> {
        let Self { link, codec, turn, mut to } = self;
        let reason = if link.life.is_handed_over() { EndReason::HandedOver } else { ending.reason() };
        // Whoever hands a loop over has its snapshot, and decides what the store is told.
        to.retain(|to| matches!(to, Destination::File(_)) || !link.life.is_handed_over());
        if to.is_empty() {
            return Ok(Box::pin(async { Ok(()) }));
        }
        let capture = Capture::new(sim, &link, now, codec, Some(reason));
        let mut capture = capture.inspect_err(|error| link.report_save(Err(error.clone().into())))?;
        let save = Save { rejection: capture.check().err(), snapshot: capture.into_snapshot() };
        Ok(Box::pin(LastSave { link, save, to, is_under_way: false }.run(turn)))
    }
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

/// If the runtime shuts down first, this saves to the remaining destinations on the current thread.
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
