//! Ending a loop with a snapshot, so that exactly one of the two goes on.
//!
//! The loop makes the snapshot and offers it. The caller takes the offer, seals the ports and ends the loop in the very
//! poll in which its future is ready. So a future that is dropped at any point has ended nothing.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedMutexGuard, oneshot};
use tokio::task::JoinSet;

use crate::api::Handle;
use crate::base::shield::shield;
use crate::base::wait::{expiry, race};
use crate::link::{Command, Link, Reply, Work};
use crate::model::{Codec, EndReason, Error};
use crate::sim::Sim;
use crate::storage::format::codec;
use crate::storage::saving::capture::Capture;
use crate::storage::saving::snapshot::Snapshot;

/// How long the loop stands still for a caller that neither polls its future nor drops it.
const OFFER_STANDS: Duration = Duration::from_secs(1);

struct Offer {
    capture: Capture,
    /// The caller sends the channel on which it then says that the loop has ended.
    accept: oneshot::Sender<oneshot::Receiver<()>>,
}

/// # Handing a match over
impl<S: Serialize + DeserializeOwned + Send + 'static> Handle<S> {
    /// Takes a snapshot and ends the loop in one step, to hand a match over to another process: no frame runs after
    /// it, and every value is either in it or handed back to its sender. Of a loop that has been
    /// [rewound](Self::rewind_to), it takes the present.
    ///
    /// It first waits for a periodic save that is under way, so that none can land later. A loop that saves to a file then
    /// writes this snapshot there too, by the time that it has [`ended`](Self::ended).
    ///
    /// The loop ends as [`HandedOver`](EndReason::HandedOver), unless something had asked it to end before. If a fault
    /// has paused it, the snapshot holds the state as it stands, and a restored loop is still paused.
    ///
    /// # Errors
    ///
    /// As [`snapshot`](Self::snapshot). The loop then goes on, with every value that it has accepted.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: unless this returns the snapshot, the loop goes on.
    pub async fn snapshot_and_stop(&self) -> Result<Snapshot, Error> {
        let link = self.link();
        link.check_outside()?;
        loop {
            let Offer { capture, accept } = shield(ask_for_offer(link, codec::of::<S>())).await?;
            let (ended, has_ended) = oneshot::channel();
            if accept.send(has_ended).is_ok() {
                return end_with(capture, link, ended);
            }
        }
    }
}

async fn ask_for_offer(link: &Arc<Link>, codec: Codec) -> Result<Offer, Error> {
    let asked = link.clone();
    let ask = async move |turn| {
        let work = |reply| make_offer(asked.clone(), codec, turn, reply);
        asked
            .ask(|reply| Command::Work { name: "snapshot_and_stop", waits_for_advance: false, work: work(reply) })
            .await
    };
    let Some(turn) = link.save_turn.get().cloned() else { return ask(None).await };
    if let Ok(turn) = turn.clone().try_lock_owned() {
        return ask(Some(turn)).await;
    }
    // A task waits for the turn: a future that nobody polls would get it, and keep it from all later saves.
    let mut waiting = JoinSet::new();
    waiting.spawn_on(async move { ask(Some(turn.lock_owned().await)).await }, link.mailbox.home().runtime());
    waiting.join_next().await.and_then(Result::ok).unwrap_or_else(|| Err(link.ended_error()))
}

/// The caller's part, while the loop waits.
fn end_with(mut capture: Capture, link: &Link, ended: oneshot::Sender<()>) -> Result<Snapshot, Error> {
    capture.seal_ports(&link.about.ports)?;
    // The runtime has shut down meanwhile, and has emptied the ports.
    if ended.is_closed() {
        return Err(link.ended_error());
    }
    link.hand_over(capture.is_half_updated());
    ended.send(()).ok();
    Ok(capture.into_snapshot())
}

/// The loop's part. It holds the turn to save until it is known whether the loop goes on.
fn make_offer(link: Arc<Link>, codec: Codec, turn: Option<OwnedMutexGuard<()>>, reply: Reply<Offer>) -> Work {
    Work::blocking(move |sim, now| {
        if let Err(fault) = sim.check_whole() {
            return Work::done(move || drop(reply.send(Err(fault))));
        }
        let stood = sim.go_to_present();
        let capture =
            Capture::without_ports(sim, &link, now, codec, Some(EndReason::HandedOver)).and_then(|mut capture| {
                capture.check()?;
                // The ports come last, which leaves the caller few values to encode.
                capture.save_ports(sim.ports())?;
                capture.check().map(|()| capture)
            });
        Work::awaiting(move |sim: &mut Sim| {
            Box::pin(async move {
                let (accept, accepted) = oneshot::channel();
                drop(reply.send(capture.map(|capture| Offer { capture, accept }).map_err(Error::from)));
                if is_taken(accepted).await {
                    sim.hand_over();
                } else {
                    sim.go_back(stood);
                }
                Work::done(move || drop(turn))
            })
        })
    })
}

async fn is_taken(mut accepted: oneshot::Receiver<oneshot::Receiver<()>>) -> bool {
    let withdrawn = async {
        expiry(Some(OFFER_STANDS)).await;
        None
    };
    let in_time = race(async { (&mut accepted).await.ok() }, withdrawn).await;
    accepted.close();
    match in_time.or_else(|| accepted.try_recv().ok()) {
        Some(has_ended) => has_ended.await.is_ok(),
        None => false,
    }
}
