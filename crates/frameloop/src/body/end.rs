//! The end of a loop: close it, wait for its tasks, run its hook, and hand the state back.

use std::mem;

use super::Body;
use crate::base::wait::{expiry, race};
use crate::model::ending::EndHook;
use crate::model::system::AnyState;
use crate::{Cause, Ending, Error, base::guard};

/// What `join` gets.
pub(crate) struct Outcome {
    pub state: Option<Box<AnyState>>,
    pub error: Option<Error>,
}

impl Body {
    pub fn is_halted(&self) -> bool {
        self.halted
    }

    /// Ends the loop as it stands: no further frame runs, and no further command is served.
    #[cfg(feature = "replay")]
    pub fn hand_over(&mut self) {
        self.halted = true;
        self.shared.end(crate::EndReason::HandedOver);
    }

    /// From here on, commands fail at once and inputs hand their values back.
    pub fn close(&mut self) -> Ending {
        let fault = self.cold.fatal.clone();
        let ending = Ending { reason: self.shared.end_reason(), fault, half_updated: self.cold.half_updated };
        self.shared.close(ending.clone());
        self.shared.about.inputs.iter().for_each(|(_, queue)| queue.seal());
        self.cold.sleepers = Default::default();
        ending
    }

    pub async fn end(mut self: Box<Self>, ending: Ending) {
        let observed = self.tick.observer.as_mut().and_then(|o| o.ended(&ending, self.state.get()));
        let save = self.cold.end_save.take().filter(|_| ending.fault.is_none()).map(|save| save(&mut self));
        // Values that nobody will handle are dropped, so that a reply channel in one tells its asker.
        self.shared.about.inputs.iter().for_each(|(_, queue)| queue.close());
        let saved = match save {
            Some(save) => save.await.inspect_err(|error| tracing::error!("loop" = self.name(), "{error}")),
            None => Ok(()),
        };
        if let Some(extra) = self.tick.extra_if_used() {
            extra.tasks.finish(&self.shared).await;
        }
        if let Some(observed) = observed {
            observed.await;
        }
        let mut hook_failure = None;
        for hook in mem::take(&mut self.cold.on_end) {
            if let Err(cause) = self.run_end_hook(hook, &ending).await {
                tracing::error!("loop" = self.name(), "the end hook {cause}");
                hook_failure.get_or_insert(Error::EndHook(cause));
            }
        }
        tracing::debug!("loop" = self.name(), reason = %ending.reason, frame = self.tick.timer.frame(), "ended");

        let error = ending.fault.map(Error::Fault).or(saved.err()).or(hook_failure);
        let (outcome, joiner) = (Outcome { state: self.state.take(), error }, self.cold.outcome.take());
        // What the systems captured is dropped before anyone hears of the end.
        for system in mem::take(&mut self.systems) {
            guard::discard(|| drop(system));
        }
        guard::discard(|| drop(self));
        guard::discard(|| drop(joiner.map(|joiner| joiner.send(outcome))));
    }

    async fn run_end_hook(&mut self, hook: EndHook, ending: &Ending) -> Result<(), Cause> {
        let (state, grace) = (self.state.get(), self.shared.about.grace);
        let hook = guard::catch_future(async move { hook(state, ending).await });
        let cancelled = tokio::task::unconstrained(async { Err(Cause::Cancelled(expiry(Some(grace)).await)) });
        guard::inside(self.id, race(hook, cancelled)).await
    }
}
