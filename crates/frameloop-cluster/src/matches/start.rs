//! From a claim to a running loop. Each start is a task of its own, so one that is stuck holds up no other.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use frameloop::replay::{ReplayError, Snapshot};
use futures_util::FutureExt;
use tokio::time::timeout;

use crate::local::any_builder::LoopSetup;
use crate::local::kind::MakeBuilder;
use crate::local::member::{Member, Starting};
use crate::local::resident::Resident;
use crate::local::start::{Preparation, Start};
use crate::matches::ending::{self, MatchKeeper};
use crate::model::metrics;
use crate::model::settings::BATCH;
use crate::store::{Pick, Release, Stored, Tenure};
use crate::{Error, MatchState};

const MAX_PREPARATION: Duration = Duration::from_secs(5);
/// What kept a node from starting a match may pass, as when its host was full.
const REFUSE_FOR_LEASES: u32 = 6;

/// For each match that was claimed: that it runs, or why it was given back.
pub(crate) type Taken = HashMap<String, Result<(), String>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Any work that a node which drains refuses.
    New,
    /// Work that a node which stays after its drain takes too.
    Duty,
    /// The node that a match was moved to has not taken it.
    Return,
}

/// The starts of the matches of one claim. They go on if this is dropped.
pub(crate) struct Starts(HashMap<String, Starting>);

impl Starts {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub async fn finish(self) -> Taken {
        let mut taken = Taken::new();
        for (name, start) in self.0 {
            taken.insert(name, start.await.unwrap_or_else(|error| Err(error.to_string())));
        }
        taken
    }
}

/// Claims matches and begins to start them. Do not drop the future: a match that is claimed must be started or given back.
pub(crate) async fn claim(member: &Arc<Member>, pick: Pick<'_>, purpose: Purpose) -> Result<Starts, Error> {
    let _claiming = member.claiming.read().await;
    let node = member.id();
    let may_claim = match purpose {
        Purpose::New => member.is_ready(),
        Purpose::Duty => member.is_on_duty(),
        Purpose::Return => true,
    };
    if !may_claim {
        let cause = if member.is_draining() { "is draining" } else { "may have lost its lease" };
        return Err(Error::not_delivered(format!("node {node} {cause}")));
    }
    let claimed = member.store.claim(node, pick).await.inspect_err(|_| member.audit_now.notify_one())?;
    let mut starts = HashMap::new();
    for row in claimed {
        tracing::debug!("match" = row.name, epoch = row.epoch, "claimed");
        let tenure = Tenure { node, epoch: row.epoch };
        let resident = Arc::new(Resident::new(row.name.clone(), row.kind.clone(), tenure, row.takeovers));
        let earlier = member.add(&resident);
        starts.insert(row.name.clone(), tokio::spawn(start_or_give_back(member.clone(), resident, earlier, row)));
    }
    Ok(Starts(starts))
}

/// Claims these matches, and waits until each runs or has been given back. Do not drop the future.
pub(crate) async fn take(member: &Arc<Member>, names: &[String]) -> Result<Taken, Error> {
    let [name] = names else { return Ok(claim(member, Pick::Named(names), Purpose::New).await?.finish().await) };
    // New matches come one by one, and share a statement if they come at once.
    let claim_all = |names: Vec<String>| async move {
        let mut claimed = claim(member, Pick::Named(&names), Purpose::New).await;
        let start_of = |name| claimed.as_mut().map(|starts| starts.0.remove(name)).map_err(|error| error.clone());
        names.iter().map(start_of).collect()
    };
    let start = member.claims.run(name.clone(), BATCH, claim_all).await;
    let start = start.ok_or_else(|| Error::unanswered(member.id()))??;
    Ok(Starts(start.map(|start| (name.clone(), start)).into_iter().collect()).finish().await)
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
    row: Stored,
) -> Result<(), String> {
    let name = &resident.name;
    if let Some(earlier) = earlier {
        timeout(member.settings.patience(), earlier.gone.wait()).await.ok();
    }
    let release = match start(&member, &resident, row).await {
        Ok(()) => {
            tracing::debug!("match" = name, "started");
            tokio::spawn(ending::await_end(member, resident));
            return Ok(());
        }
        Err(Failure::Finished) => {
            tracing::info!("match" = name, "its checkpoint is its final state, so the match is marked as finished");
            Release { state: MatchState::Finished, ..Release::unstarted() }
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
    let problem = release.problem.clone();
    if let Some(problem) = &problem {
        tracing::error!("match" = name, problem, "the match was not started");
    }
    member.begin_release(&resident, release);
    if let Some(running) = resident.running.get() {
        running.handle.abandon();
    }
    tokio::spawn(ending::await_end(member.clone(), resident.clone()));
    // Whoever sent it can take it back once it is free.
    timeout(member.settings.patience(), resident.fate.wait()).await.ok();
    Err(problem.unwrap_or_else(|| "it has finished".into()))
}

async fn start(member: &Arc<Member>, resident: &Arc<Resident>, mut row: Stored) -> Result<(), Failure> {
    let kind = member.kinds.get(&row.kind).ok_or_else(|| format!("it has no kind {:?}", row.kind))?;
    member.store.complete(&mut row).await?;
    let bytes = row.size.unwrap_or(0);
    let work = {
        let member = member.clone();
        let resident = resident.clone();
        move |make_builder: &MakeBuilder| spawn(&member, &resident, row, make_builder)
    };
    let preparations = kind.call(&resident.name, bytes, work).await??;
    let handle = &resident.running.get().ok_or("it has no loop")?.handle;
    for prepare in preparations {
        let prepared = timeout(MAX_PREPARATION, AssertUnwindSafe(prepare(handle.clone())).catch_unwind()).await;
        let prepared = prepared.map_err(|_| format!("its preparation took over {MAX_PREPARATION:?}"))?;
        prepared.map_err(|_| "its preparation panicked")??;
    }
    if let Some(time) = member.settings.sleep_after {
        // Whoever has woken it needs a moment to get to it.
        resident.stay_awake(time.max(member.settings.wake_period()));
    }
    if member.admit(resident) { Ok(()) } else { Err("the node has lost it meanwhile".into()) }
}

/// Runs on a thread that may block, and may still do so when the start has been given up.
fn spawn(
    member: &Arc<Member>,
    resident: &Arc<Resident>,
    mut row: Stored,
    make_builder: &MakeBuilder,
) -> Result<Vec<Preparation>, Failure> {
    let snapshot = row.checkpoint.take().map(|bytes| Snapshot::read(&*bytes)).transpose();
    let snapshot = snapshot.map_err(|error| match error {
        frameloop::Error::Replay(ReplayError::Newer { .. }) => error.into(),
        _ => Failure::Damaged(error),
    })?;
    if snapshot.as_ref().is_some_and(Snapshot::is_finished) {
        return Err(Failure::Finished);
    }
    let first_branch = first_branch(&row, snapshot.as_ref());
    let mut start = Start::new(row.name, row.params, snapshot, resident.ownership.clone());
    let builder = make_builder(&mut start)?;
    let is_given_up = || resident.release.get().is_some() || resident.tenure().is_none();
    if is_given_up() {
        return Err("the node has lost it meanwhile".into());
    }
    let setup = LoopSetup {
        name: start.name,
        keeper: Arc::new(MatchKeeper::new(member, resident)),
        gate: resident.gate.clone(),
        period: member.settings.checkpoint_period,
        snapshot: start.snapshot,
        first_branch,
        max_saved_bytes: member.settings.max_saved_bytes,
    };
    let running = builder.spawn(&member.host, setup)?;
    let running = resident.running.get_or_init(|| running);
    if is_given_up() {
        running.handle.abandon();
    }
    Ok(start.preparations)
}

/// A match goes on in its branch only in the first start from a snapshot that its loop ended with. Any other start is a
/// timeline of its own, whose number comes after all that the lost ones can have had.
fn first_branch(row: &Stored, snapshot: Option<&Snapshot>) -> u64 {
    let branch = snapshot.map_or(0, Snapshot::branch);
    let is_last = snapshot.is_none_or(|snapshot| snapshot.end_reason().is_some());
    match row.starts.saturating_sub(is_last.into()) {
        0 => branch,
        lost_timelines => branch.max(row.top_branch).saturating_add(lost_timelines),
    }
}
