//! A node gives all its matches away. Each runs until its own batch is due, so its gap does not grow with their number.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::{join_all, ready};
use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use crate::local::member::Member;
use crate::local::resident::Resident;
use crate::matches::moving::{self, InTransit};
use crate::model::settings::BATCH;
use crate::{Error, NodeId};

/// Where a [drain](crate::Node::drain) has put a node's matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drained {
    /// How many run on other nodes.
    pub moved: usize,
    /// How many no other node could take. They wait in the database, with nothing lost, for one that can.
    pub waiting: usize,
}

#[derive(Default)]
struct Drain {
    drained: Drained,
    unsaved: HashMap<String, Error>,
    /// A match and a node that has refused it.
    refusals: HashSet<(String, NodeId)>,
    silent_nodes: HashSet<NodeId>,
    /// The database has not taken a snapshot. The writer goes on trying, so the node must stay.
    outage: Option<Error>,
}

/// An `Ok` means that the node has no match left, and holds those that were not saved.
pub(crate) async fn drain(member: &Arc<Member>) -> Result<(Drained, Vec<(String, Error)>), Error> {
    member.start_draining();
    let patience = member.settings.patience();
    timeout(patience, member.confirm_lease()).await.map_err(|_| Error::silence("start draining", patience))?;
    // Claims that began earlier end here, and their matches start.
    drop(member.claiming.write().await);
    let is_starting = |resident: &Arc<Resident>| resident.tenure().is_some() && resident.started().is_none();
    let started = async {
        while member.residents().iter().any(is_starting) {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(patience * 2, started).await.ok();

    let mut drain = Drain::default();
    loop {
        let plan = drain.plan(member).await?;
        if plan.is_empty() {
            break;
        }
        for part in join_all(plan.into_iter().map(|(target, residents)| send(member, target, residents))).await {
            drain.absorb(part);
        }
        drain.outage.take().map_or(Ok(()), Err)?;
    }
    let left = drain.remaining(member).into_iter().map(|resident| release(member.clone(), resident, Duration::ZERO));
    let mut left = stream::iter(left.collect::<Vec<_>>()).buffer_unordered(4 * BATCH).boxed();
    while drain.outage.is_none()
        && let Some(released) = left.next().await
    {
        drain.drained.waiting += usize::from(drain.note(released).is_some());
    }

    drain.outage.map_or(Ok(()), Err)?;

    let residents = member.residents();
    for running in residents.iter().filter_map(|resident| resident.started()) {
        running.handle.abandon();
    }
    timeout(patience * 2, join_all(residents.iter().map(|resident| resident.gone.wait()))).await.ok();
    if residents.iter().any(|resident| resident.release.get().is_some() && resident.tenure().is_some()) {
        return Err(Error::silence("write a match's last snapshot", patience * 2));
    }
    Ok((drain.drained, drain.unsaved.into_iter().collect()))
}

impl Drain {
    fn remaining(&self, member: &Member) -> Vec<Arc<Resident>> {
        let mut residents = member.residents();
        residents.retain(|resident| resident.started().is_some() && !self.unsaved.contains_key(&resident.name));
        residents
    }

    /// Gives each match to the least loaded node that may still take it.
    async fn plan(&mut self, member: &Member) -> Result<HashMap<NodeId, Vec<Arc<Resident>>>, Error> {
        let mut nodes = member.store.nodes().await?;
        let mut fits = HashMap::new();
        let mut plan = HashMap::<_, Vec<_>>::new();
        nodes.retain(|node| node.id != member.id());
        for resident in self.remaining(member) {
            let Some(version) = resident.started().map(|running| running.game_version.clone()) else { continue };
            nodes.sort_by_key(|node| node.matches);
            for node in nodes.iter_mut().filter(|node| node.takes(&resident.kind)) {
                if self.silent_nodes.contains(&node.id) || self.refusals.contains(&(resident.name.clone(), node.id)) {
                    continue;
                }
                let key = (node.id, resident.kind.clone(), version.clone());
                if !fits.contains_key(&key) {
                    let fit = moving::check_fit(member, &resident, node.id).await;
                    fits.insert(key.clone(), fit.inspect_err(|error| tracing::warn!("in a drain: {error}")).is_ok());
                }
                if fits[&key] {
                    node.matches += 1;
                    plan.entry(node.id).or_default().push(resident);
                    break;
                }
            }
        }
        Ok(plan)
    }

    fn note(&mut self, (name, released): (String, Result<InTransit, Error>)) -> Option<InTransit> {
        match released {
            Ok(released) => return Some(released),
            // It has ended or moved by itself, and has seen to its own row.
            Err(Error::NotDelivered { .. } | Error::Loop(frameloop::Error::Ended { .. })) => {}
            Err(error @ Error::Store { .. }) => self.outage = Some(error),
            Err(error) => drop(self.unsaved.insert(name, error)),
        }
        None
    }

    fn absorb(&mut self, part: Self) {
        self.drained.moved += part.drained.moved;
        self.outage = self.outage.take().or(part.outage);
        self.unsaved.extend(part.unsaved);
        self.refusals.extend(part.refusals);
        self.silent_nodes.extend(part.silent_nodes);
    }
}

/// While the target starts one batch, the next is stopped and written.
async fn send(member: &Arc<Member>, target: NodeId, residents: Vec<Arc<Resident>>) -> Drain {
    let mut part = Drain::default();
    let answers = AtomicBool::new(true);
    let releases = residents.into_iter().map(|resident| release(member.clone(), resident, member.settings.patience()));
    let releases = stream::iter(releases.collect::<Vec<_>>()).take_while(|_| ready(answers.load(Ordering::Relaxed)));
    let mut batches = releases.buffer_unordered(BATCH).ready_chunks(BATCH).boxed();
    while let Some(batch) = batches.next().await {
        // No match is tried on one node twice, so a drain ends.
        part.refusals.extend(batch.iter().map(|(name, _)| (name.clone(), target)));
        let batch: Vec<_> = batch.into_iter().filter_map(|released| part.note(released)).collect();
        answers.fetch_and(part.outage.is_none(), Ordering::Relaxed);
        if batch.is_empty() {
            continue;
        }
        let delivery = moving::deliver(member, target, &batch).await;
        part.drained.moved += batch.len() - delivery.failures.len();
        if !delivery.has_answered {
            answers.store(false, Ordering::Relaxed);
            part.silent_nodes.insert(target);
        }
    }
    part
}

async fn release(
    member: Arc<Member>,
    resident: Arc<Resident>,
    reserve: Duration,
) -> (String, Result<InTransit, Error>) {
    if let Some(running) = resident.started().filter(|running| running.handle.status().advancing_to().is_some()) {
        running.handle.interrupt();
    }
    (resident.name.clone(), moving::hand_over(member, resident, reserve).await)
}
