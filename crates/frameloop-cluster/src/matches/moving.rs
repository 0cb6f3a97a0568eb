//! A move: stop with a snapshot, write it and let go in one statement, and tell the target to claim. Each step leaves a
//! row from which the match goes on if either node dies there.

use std::sync::Arc;
use std::time::Duration;

use frameloop::EndReason;
use frameloop::replay::Snapshot;
use tokio::time::{Instant, timeout};

use crate::local::kind::Running;
use crate::local::member::Member;
use crate::local::resident::Resident;
use crate::mail::post::USUAL_LIMIT;
use crate::mail::protocol::Request;
use crate::matches::start::{self, Purpose, Taken};
use crate::model::metrics;
use crate::store::{Pick, Release};
use crate::{Error, MatchState, NodeId};

/// A checkpoint lands well within this, unless the database is behind.
const WAIT_FOR_CHECKPOINT: Duration = Duration::from_millis(100);

/// A match that has no owner, and is on its way.
pub(crate) struct InTransit {
    pub name: String,
    pub stopped: Instant,
}

pub(crate) fn is_not_here(member: &Member) -> Error {
    Error::not_delivered(format!("the match is not running on node {}", member.id()))
}

pub(crate) async fn move_to(member: &Arc<Member>, name: &str, target: NodeId) -> Result<(), Error> {
    let resident = member.resident(name).filter(|resident| resident.started().is_some());
    let resident = resident.ok_or_else(|| is_not_here(member))?;
    if target == member.id() {
        return Ok(());
    }
    let stays = |cause| Error::refused(format!("the match stays on node {}: {cause}", member.id()));
    check_fit(member, &resident, target).await.map_err(stays)?;
    let released = hand_over(member.clone(), resident, member.settings.patience()).await?;
    let Delivery { mut failures, .. } = deliver(member, target, &[released]).await;
    failures.pop().map_or(Ok(()), |(_, cause)| Err(Error::refused(format!("the match has not moved: {cause}"))))
}

/// Asks before the match is stopped, which also shows that the target is there.
pub(crate) async fn check_fit(member: &Member, resident: &Resident, target: NodeId) -> Result<(), Error> {
    let kind = &resident.kind;
    let version = &resident.started().ok_or_else(|| is_not_here(member))?.game_version;
    let request = Request::Fits { kind: kind.clone(), game_version: version.clone(), example: resident.name.clone() };
    if member.post.ask(member.id(), target, &request, member.settings.patience()).await? {
        Ok(())
    } else {
        Err(Error::refused(format!("node {target} cannot restore the kind {kind:?} in game version {version:?}")))
    }
}

/// Stops a match and writes its last snapshot. If that takes too long it is finished all the same, and any node claims it.
pub(crate) async fn hand_over(
    member: Arc<Member>,
    resident: Arc<Resident>,
    reserve: Duration,
) -> Result<InTransit, Error> {
    let limit = member.settings.patience() * 2;
    let released = InTransit { name: resident.name.clone(), stopped: Instant::now() };
    let watched = resident.clone();
    let node = member.id();
    let work = tokio::spawn(async move {
        let _moving = resident.moving.lock().await;
        let running = resident.started().ok_or_else(|| is_not_here(&member))?;
        let snapshot = snapshot_and_stop(&resident, running).await?;
        tracing::debug!("match" = resident.name, frame = snapshot.frame(), "stopped for a move");
        // A loop serves a hand-over even while it is ending, and a stop that came first must stand.
        let state = match running.handle.end_reason() {
            _ if snapshot.is_finished() => MatchState::Finished,
            Some(reason @ EndReason::Shutdown) => start::state_after(&member, reason),
            _ => MatchState::Live,
        };
        let (checkpoint, unsaved) = match resident.encode(snapshot).await {
            Ok(checkpoint) => (Some(checkpoint), None),
            Err(error) => (None, Some(error)),
        };
        member.release(&resident, Release { checkpoint, reserved_for: reserve, ..Release::to(state) }).await?;
        tracing::debug!("match" = resident.name, "released");
        unsaved.map_or(Ok(()), Err)
    });
    let late = |_| match watched.release.get() {
        Some(_) => Error::silence("write a match's last snapshot", limit),
        None => Error::refused(format!("the match was not stopped within {limit:?}, but may still be")),
    };
    timeout(limit, work).await.map_err(late)?.map_err(Error::broken_off(node))?.map(|()| released)
}

/// A loop hands itself over only once its checkpoint has been answered, and a move must not wait behind a queue of those.
/// The fence keeps that checkpoint from landing after the match has been let go.
async fn snapshot_and_stop(resident: &Resident, running: &Running) -> Result<Snapshot, frameloop::Error> {
    let mut stopped = (running.snapshot_and_stop)();
    loop {
        match timeout(WAIT_FOR_CHECKPOINT, &mut stopped).await {
            Ok(snapshot) => return snapshot,
            Err(_) => resident.stop_waiting(Error::refused("a move has overtaken the checkpoint")),
        }
    }
}

pub(crate) struct Delivery {
    /// The matches that do not run on the target, each with the cause.
    pub failures: Vec<(String, String)>,
    pub has_answered: bool,
}

/// Has the target take these matches, and takes back those that it does not.
pub(crate) async fn deliver(member: &Arc<Member>, target: NodeId, batch: &[InTransit]) -> Delivery {
    let request = Request::Take { names: batch.iter().map(|released| released.name.clone()).collect() };
    let answer: Result<Taken, _> = member.post.ask(member.id(), target, &request, USUAL_LIMIT).await;
    let mut failures = Vec::new();
    for InTransit { name, stopped } in batch {
        match answer.as_ref().map(|taken| taken.get(name)) {
            Ok(Some(Ok(()))) => ::metrics::histogram!(metrics::MOVE).record(stopped.elapsed()),
            Ok(Some(Err(problem))) => failures.push((name.clone(), problem.clone())),
            Ok(None) => failures.push((name.clone(), format!("it was not free for node {target} to claim"))),
            Err(error) => failures.push((name.clone(), error.to_string())),
        }
    }
    if !failures.is_empty() {
        let names: Vec<_> = failures.iter().map(|(name, _)| name.clone()).collect();
        let returned = start::take(member, Pick::Named(&names), Purpose::Return).await.unwrap_or_default();
        // It may have been only the answer that was lost.
        for name in names.iter().filter(|name| !returned.contains_key(*name)) {
            if member.store.find(name).await.is_ok_and(|info| info.is_some_and(|info| info.node == Some(target))) {
                failures.retain(|(failed, _)| failed != name);
            }
        }
    }
    ::metrics::counter!(metrics::MOVES).increment((batch.len() - failures.len()) as u64);
    Delivery { failures, has_answered: answer.is_ok() }
}
