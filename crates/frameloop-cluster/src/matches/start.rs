//! From a claim to a running loop, and from that loop's end to its row.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::time::Duration;

use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{BoxError, EndReason};
use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::timeout;

use crate::base::{apart, lock};
use crate::local::kind::{LoopSetup, Ownership, Preparation, Start, UserFuture};
use crate::local::member::Member;
use crate::local::resident::Resident;
use crate::model::metrics;
use crate::store::{Claimed, Pick, Release, Tenure};
use crate::{Error, MatchState};

/// Each takes a blocking thread, and may hold a large checkpoint.
const STARTS_AT_ONCE: usize = 8;
const MAX_PREPARATION: Duration = Duration::from_secs(5);
/// What kept a node from starting a match may pass, as when its host was full.
const REFUSE_FOR_LEASES: u32 = 6;
const MAX_REMEMBERED_VERSIONS: usize = 1_024;

/// For each match that was claimed: that it runs, or why it was given back.
pub(crate) type Taken = HashMap<String, Result<(), String>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Any work that a node which drains refuses.
    New,
    /// The node that a match was moved to has not taken it.
    Return,
}

/// Claims matches and starts them. Do not drop the future: a match that is claimed must be started or given back.
pub(crate) async fn take(member: &Arc<Member>, pick: Pick<'_>, purpose: Purpose) -> Result<Taken, Error> {
    let claiming = member.claiming.read().await;
    let node = member.id();
    if purpose == Purpose::New && !member.is_ready() {
        let cause = if member.is_draining() { "is draining" } else { "may have lost its lease" };
        return Err(Error::not_delivered(format!("node {node} {cause}")));
    }
    let claimed = member.store.claim(node, pick).await.inspect_err(|_| member.audit_now.notify_one())?;
    let mut starts = Vec::new();
    for row in claimed {
        tracing::debug!("match" = row.name, epoch = row.epoch, "claimed");
        let tenure = Tenure { node, epoch: row.epoch };
        let resident = Arc::new(Resident::new(row.name.clone(), row.kind.clone(), tenure, row.takeovers));
        let earlier = member.add(&resident);
        starts.push(start_or_give_back(member.clone(), resident, earlier, row));
    }
    drop(claiming);
    Ok(stream::iter(starts).buffer_unordered(STARTS_AT_ONCE).collect().await)
}

enum Failure {
    /// No node could start it.
    Damaged(frameloop::Error),
    /// Its node died after a checkpoint of its last frame, and before it could say that the match had finished.
    Finished,
    Refused(String),
}

impl<E: ToString> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self::Refused(cause.to_string())
    }
}

async fn start_or_give_back(
    member: Arc<Member>,
    resident: Arc<Resident>,
    earlier: Option<Arc<Resident>>,
    row: Claimed,
) -> (String, Result<(), String>) {
    let name = resident.name.clone();
    if let Some(earlier) = earlier {
        timeout(member.settings.patience(), earlier.gone.wait()).await.ok();
    }
    let release = match start(&member, &resident, row).await {
        Ok(()) => {
            tracing::debug!("match" = name, "started");
            tokio::spawn(await_end(member, resident, None));
            return (name, Ok(()));
        }
        Err(Failure::Finished) => {
            tracing::info!("match" = name, "its checkpoint is its final state, so the match is marked as finished");
            let finished = Release { state: MatchState::Finished, ..Release::unstarted() };
            tokio::spawn(await_end(member, resident, Some(finished)));
            return (name, Err("it has finished".into()));
        }
        Err(Failure::Damaged(cause)) => {
            ::metrics::counter!(metrics::SET_ASIDE).increment(1);
            let aside = Release { state: MatchState::SetAside, ..Release::unstarted() };
            aside.because(&format_args!("its checkpoint is damaged, so it is set aside: {cause}"))
        }
        Err(Failure::Refused(cause)) => {
            let refusal = Release { refused_for: member.settings.lease * REFUSE_FOR_LEASES, ..Release::unstarted() };
            refusal.because(&format_args!("node {} cannot start it: {cause}", member.id()))
        }
    };
    let problem = release.problem.clone().unwrap_or_default();
    tracing::error!("match" = name, problem, "the match was not started");
    if let Some(running) = resident.running.get() {
        running.handle.abandon();
    }
    tokio::spawn(await_end(member.clone(), resident.clone(), Some(release)));
    // Whoever sent it can take it back once it is free.
    timeout(member.settings.patience(), resident.fate.wait()).await.ok();
    (name, Err(problem))
}

async fn start(member: &Arc<Member>, resident: &Arc<Resident>, mut row: Claimed) -> Result<(), Failure> {
    if let (Some(size), None) = (row.size, &row.checkpoint) {
        row.checkpoint = Some(member.store.checkpoint(&row.name, size).await?.ok_or("its checkpoint has gone")?);
    }
    let shared = (member.clone(), resident.clone());
    let preparations = apart::run(move || spawn(&shared.0, &shared.1, row)).await.map_err(panicked)??;
    let handle = &resident.running.get().ok_or("it has no loop")?.handle;
    for prepare in preparations {
        let prepared = timeout(MAX_PREPARATION, AssertUnwindSafe(prepare(handle.clone())).catch_unwind()).await;
        let prepared = prepared.map_err(|_| format!("its preparation took over {MAX_PREPARATION:?}"))?;
        prepared.map_err(|_| "its preparation panicked")??;
    }
    if member.admit(resident) { Ok(()) } else { Err("the node has lost it meanwhile".into()) }
}

fn panicked(error: std::io::Error) -> String {
    format!("its kind's function did not return: {error}")
}

fn spawn(member: &Arc<Member>, resident: &Arc<Resident>, row: Claimed) -> Result<Vec<Preparation>, Failure> {
    let snapshot = row.checkpoint.map(|bytes| Snapshot::read(&*bytes)).transpose().map_err(|error| match error {
        frameloop::Error::Replay(ReplayError::Newer { .. }) => error.into(),
        _ => Failure::Damaged(error),
    })?;
    if snapshot.as_ref().is_some_and(Snapshot::is_finished) {
        return Err(Failure::Finished);
    }
    // Each start from one checkpoint is a timeline of its own, and so was the loop that outlived it.
    let is_last = snapshot.as_ref().is_none_or(|snapshot| snapshot.end_reason().is_some());
    let first_branch =
        snapshot.as_ref().map_or(0, Snapshot::branch).saturating_add(row.starts.saturating_sub(is_last.into()));

    let mut start = Start::new(row.name, row.params, snapshot, resident.ownership.clone());
    let make_builder = member.kinds.get(&row.kind).ok_or_else(|| format!("it has no kind {:?}", row.kind))?;
    let plan = make_builder(&mut start)?;
    let Start { name, snapshot, preparations, .. } = start;
    let settings = &member.settings;
    let gate = resident.gate.clone();
    let weak = (Arc::downgrade(member), Arc::downgrade(resident));
    let setup = LoopSetup {
        name,
        gate,
        snapshot,
        first_branch,
        max_saved_bytes: settings.max_saved_bytes,
        period: settings.checkpoint_period,
        store: Box::new(move |snapshot| store(&weak.0, &weak.1, snapshot)),
    };
    resident.running.set(plan.spawn(&member.host, setup)?).ok();
    Ok(preparations)
}

fn store(member: &Weak<Member>, resident: &Weak<Resident>, snapshot: Snapshot) -> UserFuture {
    let shared = member.upgrade().zip(resident.upgrade());
    Box::pin(async move {
        let (member, resident) = shared.ok_or("its node has been dropped")?;
        let reason = snapshot.end_reason();
        let is_finished = snapshot.is_finished();
        // A match that is refused must leave its row as it was.
        if reason.is_none() {
            resident.wait_for_start().await;
        }
        let checkpoint = resident.encode(snapshot).await?;
        let Some(reason) = reason else {
            return Ok(member.save(&resident, checkpoint).await?);
        };
        let state = if is_finished { MatchState::Finished } else { state_after(&member, reason) };
        let release = Release { checkpoint: Some(checkpoint), ..Release::to(state) };
        member.release(&resident, release).await.map_err(BoxError::from)
    })
}

/// Whoever stops one match, or takes its snapshot away, means it. Whoever ends the process does not.
pub(crate) fn state_after(member: &Member, reason: EndReason) -> MatchState {
    match reason {
        EndReason::Finished | EndReason::HandedOver => MatchState::Finished,
        EndReason::Shutdown if !member.host.is_shut_down() => MatchState::Finished,
        _ => MatchState::Live,
    }
}

/// Waits for the loop's end, and lets go of the row if the last snapshot has not done so.
async fn await_end(member: Arc<Member>, resident: Arc<Resident>, refusal: Option<Release>) {
    if let Some(refusal) = refusal {
        member.release(&resident, refusal).await.ok();
    }
    if let Some(running) = resident.running.get()
        && let Ok(ending) = running.handle.ended().await
    {
        drop(resident.moving.lock().await);
        let release = match ending.fault() {
            // A system that was cancelled because the node is going has done nothing wrong.
            Some(fault) if ending.reason() == EndReason::Fault => Release::to(MatchState::Failed).because(fault),
            _ => Release::to(state_after(&member, ending.reason())),
        };
        member.release(&resident, release).await.ok();
    }
    member.remove(&resident);
}

/// Whether this node's builder for a kind restores a game version. `example` names such a match.
pub(crate) async fn fits(member: &Arc<Member>, kind: &str, version: &str, example: &str) -> Result<bool, Error> {
    let key = (kind.to_owned(), version.to_owned());
    if let Some(&fits) = lock(&member.fits).get(&key) {
        return Ok(fits);
    }
    let params = member.store.params(example).await?.ok_or_else(|| Error::UnknownMatch { name: example.into() })?;
    let mut start = Start::new(example.into(), params, None, Ownership::default());
    let shared = (member.clone(), key.clone());
    let ask = move || {
        let (member, (kind, version)) = shared;
        let Some(make_builder) = member.kinds.get(&kind) else { return Some(false) };
        Some(make_builder(&mut start).ok()?.versions().contains(&&*version))
    };
    // A function that fails for this match says nothing about the version. Each match's own start will tell.
    let Ok(Some(fits)) = apart::run(ask).await else { return Ok(true) };
    if !fits {
        tracing::warn!(kind, game_version = version, "this node cannot restore such matches, and takes none");
    }
    let mut known = lock(&member.fits);
    if known.len() == MAX_REMEMBERED_VERSIONS {
        known.clear();
    }
    known.insert(key, fits);
    Ok(fits)
}
