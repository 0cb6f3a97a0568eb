//! A node gives all its matches away. Each runs until its own batch is due, so its gap does not grow with their number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::base::lock;
use crate::local::member::Member;
use crate::local::resident::Resident;
use crate::matches::fit;
use crate::matches::moving::{self, Destination, InTransit, Transfer};
use crate::model::settings::{BATCH, WAIT_FOR_BATCH};
use crate::{Error, NodeId};

/// How long a node that has given its matches away waits for their end hooks, and for the results that it is delivering.
const WAIT_FOR_LAST_WORK: Duration = Duration::from_secs(30);
/// A match that takes longer to stop, or whose end hooks do, makes room for the next.
const WAIT_FOR_STOP: Duration = Duration::from_millis(100);
/// How many batches a target may have yet to answer.
const MAX_OPEN_BATCHES: usize = 16;
const POLL: Duration = Duration::from_millis(5);

/// Where a [drain](crate::Node::drain) has put a node's matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drained {
    /// How many run on other nodes.
    pub moved: usize,
    /// How many no other node could take. They wait in the database, with nothing lost, for one that can.
    pub waiting: usize,
}

/// What a drain does with a match that the other nodes cannot start.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfRefused {
    Stay,
    Leave,
}

#[derive(Default)]
struct Drain {
    drained: Drained,
    unsaved: BTreeMap<String, Error>,
    /// Why the last node that was tried could not start a match.
    refused: BTreeMap<String, Error>,
    /// No match is tried on one node twice, so a drain ends.
    tried: HashSet<(String, NodeId)>,
    silent_nodes: HashSet<NodeId>,
    /// The database has not taken a snapshot. The writer goes on trying, so the node must stay.
    outage: Option<Error>,
}

/// The matches for each target. Each kind goes by itself, so that one which is slow to start holds up no other.
type Plan = HashMap<(NodeId, String), Vec<Arc<Resident>>>;

/// The outer `Ok` means that the node has no match left, and holds what to tell the caller once it has left.
pub(crate) async fn drain(member: &Arc<Member>, if_refused: IfRefused) -> Result<Result<Drained, Error>, Error> {
    member.start_draining();
    let patience = member.settings.patience();
    timeout(patience, member.confirm_lease()).await.map_err(|_| Error::silence("start draining", patience))?;
    // Claims that began earlier end here.
    drop(member.claiming.write().await);

    let mut drain = Drain::default();
    drain.move_all(member).await?;
    if member.moving.try_write().is_err() {
        drop(timeout(WAIT_FOR_LAST_WORK, member.moving.write()).await);
        drain.move_all(member).await?;
    }
    let remaining = drain.remaining(member);
    let is_refused = |resident: &Arc<Resident>| drain.refused.contains_key(&resident.name);
    if if_refused == IfRefused::Stay && remaining.iter().any(is_refused) {
        member.is_staying.store(true, Ordering::Release);
        let mut matches = drain.unsaved;
        matches.extend(remaining.iter().filter_map(|resident| drain.refused.remove_entry(&resident.name)));
        return Err(Error::NotMoved { matches: matches.into_iter().collect() });
    }
    drain.absorb(send(member, None, remaining).await)?;

    let residents = member.residents();
    for resident in residents.iter().filter(|resident| resident.release.get().is_none()) {
        if let Some(running) = resident.started() {
            running.handle.abandon();
        }
    }
    timeout(patience * 2, join_all(residents.iter().map(|resident| resident.fate.wait()))).await.ok();
    if residents.iter().any(|resident| resident.waits_for_database()) {
        return Err(Error::silence("write a match's last snapshot", patience * 2));
    }
    let failed_hooks = wait_for_last_work(member).await;
    Ok(if !drain.unsaved.is_empty() {
        Err(Error::NotSaved { matches: drain.unsaved.into_iter().collect() })
    } else if !failed_hooks.is_empty() {
        Err(Error::EndHooks { matches: failed_hooks.into_iter().collect() })
    } else {
        Ok(drain.drained)
    })
}

/// Returns the matches whose end hooks have failed or are not through. A delivery that is cut off is tried again elsewhere.
async fn wait_for_last_work(member: &Member) -> BTreeMap<String, Error> {
    // A loop that is stuck in a system never gets to its hooks, and is reported as unsaved.
    let mut ending = member.residents();
    ending.retain(|resident| resident.closed.initialized());
    let through = async {
        join_all(ending.iter().map(|resident| resident.gone.wait())).await;
        while !lock(&member.deliveries).is_empty() {
            sleep(POLL).await;
        }
    };
    timeout(WAIT_FOR_LAST_WORK, through).await.ok();
    let mut failed = std::mem::take(&mut *lock(&member.failed_hooks));
    for resident in ending.iter().filter(|resident| !resident.gone.initialized()) {
        failed.insert(resident.name.clone(), Error::refused(format!("they still run after {WAIT_FOR_LAST_WORK:?}")));
    }
    failed
}

impl Drain {
    /// Goes on until each match has moved, or has been tried on every node that might take it.
    async fn move_all(&mut self, member: &Arc<Member>) -> Result<(), Error> {
        let is_starting = |resident: &Arc<Resident>| resident.is_starting() && resident.release.get().is_none();
        loop {
            let mut starting = member.residents();
            starting.retain(is_starting);
            let plan = self.plan(member).await?;
            if plan.is_empty() && starting.is_empty() {
                return Ok(());
            }
            let sends = plan.into_iter().map(|((target, _), residents)| send(member, Some(target), residents));
            for part in join_all(sends).await {
                self.absorb(part)?;
            }
            // Each start has a time limit.
            while !starting.is_empty() && starting.iter().all(is_starting) {
                sleep(POLL).await;
            }
        }
    }

    fn remaining(&self, member: &Member) -> Vec<Arc<Resident>> {
        let mut residents = member.residents();
        residents.retain(|resident| {
            resident.started().is_some() && !resident.closed.initialized() && !self.unsaved.contains_key(&resident.name)
        });
        residents
    }

    /// Gives each match to the least loaded node that may still take it. Those that clients can reach come first.
    async fn plan(&mut self, member: &Arc<Member>) -> Result<Plan, Error> {
        let mut nodes = member.store.nodes().await?;
        nodes.retain(|node| node.id != member.id());
        let mut answers = HashMap::new();
        let mut plan = Plan::new();
        for resident in self.remaining(member) {
            let Resident { name, kind, .. } = &*resident;
            let Some(version) = resident.started().map(|running| running.game_version.clone()) else { continue };
            nodes.sort_by_key(|node| (node.address.is_empty(), node.matches));
            for node in nodes.iter_mut().filter(|node| node.takes(kind)) {
                if self.silent_nodes.contains(&node.id) || self.tried.contains(&(name.clone(), node.id)) {
                    continue;
                }
                let question = (node.id, kind.clone(), version.clone());
                if !answers.contains_key(&question) {
                    let fits = fit::fits_on(member, node.id, kind, &version, name).await;
                    answers.insert(question.clone(), fits.inspect_err(|error| tracing::warn!("in a drain: {error}")));
                }
                match &answers[&question] {
                    Ok(true) => {
                        node.matches += 1;
                        self.tried.insert((name.clone(), node.id));
                        plan.entry((node.id, kind.clone())).or_default().push(resident.clone());
                        break;
                    }
                    Ok(false) => drop(self.refused.insert(name.clone(), fit::unfit(node.id, kind, &version))),
                    Err(Error::Refused { .. }) => {}
                    Err(_) => drop(self.silent_nodes.insert(node.id)),
                }
            }
        }
        Ok(plan)
    }

    fn note_stop(&mut self, name: String, stop: Result<InTransit, Error>) -> Option<InTransit> {
        match stop {
            Ok(in_transit) => return Some(in_transit),
            // It has ended or moved by itself, and sees to its own row.
            Err(
                Error::NotDelivered { .. } | Error::Loop(frameloop::Error::Ended { .. } | frameloop::Error::Fault(_)),
            ) => {}
            Err(error @ Error::Store { .. }) => self.outage = Some(error),
            Err(error) => drop(self.unsaved.insert(name, error)),
        }
        None
    }

    fn note_transfer(&mut self, target: NodeId, count: usize, transfer: Transfer) {
        self.drained.moved += count - transfer.failures.len();
        if !transfer.has_answered {
            self.silent_nodes.insert(target);
        }
        for (name, failure) in transfer.failures {
            self.drained.waiting += usize::from(failure.waits);
            if failure.was_refused {
                self.refused.insert(name, Error::refused(failure.cause));
            }
        }
    }

    fn absorb(&mut self, part: Self) -> Result<(), Error> {
        self.drained.moved += part.drained.moved;
        self.drained.waiting += part.drained.waiting;
        self.unsaved.extend(part.unsaved);
        self.refused.extend(part.refused);
        self.silent_nodes.extend(part.silent_nodes);
        part.outage.map_or(Ok(()), Err)
    }
}

/// Moves these matches as a drain would, and says how many have moved. The others stay.
pub(crate) async fn send_to(
    member: &Arc<Member>,
    target: NodeId,
    residents: Vec<Arc<Resident>>,
) -> Result<usize, Error> {
    let part = send(member, Some(target), residents).await;
    part.outage.map_or(Ok(part.drained.moved), Err)
}

/// What has come of stopping one match.
struct Stop {
    name: String,
    result: Result<InTransit, Error>,
    /// Its place among those that stand still, unless it was slow and has given that up.
    place: Option<OwnedSemaphorePermit>,
}

/// Sends matches to a node, or leaves them for the next that comes. While the target starts one batch, the next is stopped
/// and written.
async fn send(member: &Arc<Member>, target: Option<NodeId>, residents: Vec<Arc<Resident>>) -> Drain {
    let destination = if target.is_some() { Destination::ChosenNode } else { Destination::AnyNode };
    let places = Arc::new(Semaphore::new(2 * BATCH));
    let (sender, mut stops) = mpsc::channel(residents.len().max(1));
    let stop_all = async {
        let sender = sender;
        for resident in residents {
            let Ok(place) = places.clone().acquire_owned().await else { break };
            tokio::spawn(stop(member.clone(), resident, destination, place, sender.clone()));
        }
    };
    let deliver_all = async {
        let mut part = Drain::default();
        let mut transfers = JoinSet::new();
        let mut received = Vec::new();
        while stops.recv_many(&mut received, BATCH).await > 0 {
            let mut batch = Vec::new();
            let mut taken_places = Vec::new();
            for Stop { name, result, place } in received.drain(..) {
                batch.extend(part.note_stop(name, result));
                taken_places.push(place);
            }
            if let Some(target) = target.filter(|_| !batch.is_empty()) {
                let member = member.clone();
                let (is_done, done) = tokio::sync::oneshot::channel::<()>();
                transfers.spawn(async move {
                    let _is_done = is_done;
                    (target, batch.len(), moving::deliver(&member, target, &batch).await)
                });
                timeout(WAIT_FOR_BATCH, done).await.ok();
            } else {
                part.drained.waiting += batch.len();
            }
            loop {
                let is_full = transfers.len() >= MAX_OPEN_BATCHES;
                let done = if is_full { transfers.join_next().await } else { transfers.try_join_next() };
                let Some(Ok((target, count, transfer))) = done else { break };
                part.note_transfer(target, count, transfer);
            }
            if part.outage.is_some() || !part.silent_nodes.is_empty() {
                places.close();
            }
        }
        while let Some(done) = transfers.join_next().await {
            if let Ok((target, count, transfer)) = done {
                part.note_transfer(target, count, transfer);
            }
        }
        part
    };
    tokio::join!(stop_all, deliver_all).1
}

async fn stop(
    member: Arc<Member>,
    resident: Arc<Resident>,
    destination: Destination,
    place: OwnedSemaphorePermit,
    stops: mpsc::Sender<Stop>,
) {
    if let Some(running) = resident.started().filter(|running| running.handle.status().advancing_to().is_some()) {
        running.handle.interrupt();
    }
    let mut place = Some(place);
    let mut hand_over = pin!(moving::hand_over(&member, &resident, destination));
    let result = loop {
        match timeout(WAIT_FOR_STOP, &mut hand_over).await {
            Ok(result) => break result,
            // Stopping more matches would not help a database that is behind.
            Err(_) if resident.waits_for_database() => {}
            Err(_) => place = None,
        }
    };
    stops.send(Stop { name: resident.name.clone(), result, place }).await.ok();
}
