//! A move: stop with a snapshot, write it and let go in one statement, and tell the target to claim. Each step leaves a
//! row from which the match goes on if either node dies there. Falling asleep is the first two steps.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use frameloop::EndReason;
use frameloop::replay::Snapshot;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::local::any_builder::Running;
use crate::local::member::Member;
use crate::local::resident::Resident;
use crate::mail::post::USUAL_LIMIT;
use crate::mail::protocol::Request;
use crate::matches::start::{self, Purpose, Taken};
use crate::matches::{ending, fit};
use crate::model::metrics;
use crate::store::{Pick, Release};
use crate::{Error, MatchInfo, MatchState, NodeId};

/// A checkpoint lands well within this, unless the database is behind.
const WAIT_FOR_CHECKPOINT: Duration = Duration::from_millis(100);

/// How long a match's next node waits for its end hooks on this one. Two hooks can take that long by default.
const WAIT_FOR_HOOKS: Duration = Duration::from_secs(10);

/// Where a match goes when it leaves this node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    /// It is kept for a node that will be told to claim it.
    ChosenNode,
    AnyNode,
    /// It has been seen to rest after this frame.
    Sleep {
        frame: u64,
    },
}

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
    let _awake = member.keep_awake(name);
    let _moving = member.moving.read().await;
    let stays = |cause| Error::refused(format!("the match stays on node {}: {cause}", member.id()));
    let version = &resident.started().ok_or_else(|| is_not_here(member))?.game_version;
    if !fit::fits_on(member, target, &resident.kind, version, name).await.map_err(stays)? {
        return Err(stays(fit::unfit(target, &resident.kind, version)));
    }
    let in_transit = hand_over(member, &resident, Destination::ChosenNode).await?;
    match deliver(member, target, &[in_transit]).await.failures.remove(name) {
        Some(failure) => Err(Error::refused(format!("the match has not moved: {}", failure.cause))),
        None => Ok(()),
    }
}

/// Stops a match and writes its last snapshot. If that takes too long it is finished all the same, and any node claims it.
pub(crate) async fn hand_over(
    member: &Arc<Member>,
    resident: &Arc<Resident>,
    destination: Destination,
) -> Result<InTransit, Error> {
    let in_transit = InTransit { name: resident.name.clone(), stopped: Instant::now() };
    let limit = member.settings.patience() * 2;
    let work = tokio::spawn(stop_and_release(member.clone(), resident.clone(), destination));
    let late = |_| match resident.release.get() {
        Some(_) => Error::silence("write a match's last snapshot", limit),
        None => Error::refused(format!("the match was not stopped within {limit:?}, but may still be")),
    };
    let epoch = timeout(limit, work).await.map_err(late)?.map_err(Error::broken_off(member.id()))??;
    if destination == Destination::ChosenNode {
        wait_for_hooks(member, resident, epoch).await;
    } else if resident.running.get().is_some_and(|running| running.has_end_hooks) {
        wait_for_hooks(member, resident, epoch).await;
        member.store.reserve(&resident.name, epoch, Duration::ZERO).await.ok();
    }
    Ok(in_transit)
}

/// Returns the epoch that has ended.
async fn stop_and_release(
    member: Arc<Member>,
    resident: Arc<Resident>,
    destination: Destination,
) -> Result<u64, Error> {
    let _moving = resident.moving.lock().await;
    let (running, tenure) = resident.started().zip(resident.tenure()).ok_or_else(|| is_not_here(&member))?;
    // Whoever keeps a match awake first says so, and then takes the same lock.
    let is_wanted =
        || member.is_kept_awake(&resident.name) || !resident.may_sleep() || running.handle.rests_for().is_none();
    if matches!(destination, Destination::Sleep { .. }) && is_wanted() {
        return Err(Error::not_delivered("the match is wanted awake"));
    }
    let asked = Instant::now();
    let snapshot = tokio::select! {
        biased;
        snapshot = snapshot_and_stop(&resident, running) => snapshot?,
        _ = resident.closed.wait() => return Err(is_not_here(&member)),
    };
    tracing::debug!("match" = resident.name, frame = snapshot.frame(), "stopped for a move");
    // A loop serves a hand-over even while it is ending, and a stop that came first must stand.
    let is_final = ending::is_final(&snapshot, running.handle.end_reason().unwrap_or(EndReason::HandedOver));
    let is_reserved = destination == Destination::ChosenNode || running.has_end_hooks;
    let reserved_for = if is_reserved { member.settings.patience() } else { Duration::ZERO };
    let release = match destination {
        _ if is_final => Release::to(MatchState::Finished),
        Destination::ChosenNode | Destination::AnyNode => Release { reserved_for, ..Release::to(MatchState::Live) },
        Destination::Sleep { frame } => {
            // A frame that has run since then may have started a job, whose answer no wake time stands for.
            let wake_in = if snapshot.frame() == frame { time_to_next_frame(&snapshot) } else { Some(Duration::ZERO) };
            let wake_at = wake_in.and_then(|time| asked.checked_add(time));
            Release { wake_at, reserved_for, ..Release::to(MatchState::Asleep) }
        }
    };
    match resident.encode(snapshot).await {
        Ok(checkpoint) => member.release(&resident, Release { checkpoint: Some(checkpoint), ..release }).await?,
        Err(error) => {
            let release = if is_final { ending::final_state_not_saved(&error) } else { Release::to(MatchState::Live) };
            member.release(&resident, release).await?;
            return Err(error);
        }
    }
    tracing::debug!("match" = resident.name, "released");
    if is_final { Err(is_not_here(&member)) } else { Ok(tenure.epoch) }
}

/// From when the snapshot was taken.
fn time_to_next_frame(snapshot: &Snapshot) -> Option<Duration> {
    Some(snapshot.next_frame_at()?.duration_since(snapshot.taken_at()?).unwrap_or_default())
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

/// What a hook undoes here, such as an entry in a lobby, must not undo what the next node's start has just done.
async fn wait_for_hooks(member: &Member, resident: &Resident, epoch: u64) {
    let patience = member.settings.patience();
    let wait = async {
        while timeout(patience / 3, resident.gone.wait()).await.is_err() {
            member.store.reserve(&resident.name, epoch, patience).await.ok();
        }
    };
    timeout(WAIT_FOR_HOOKS, wait).await.ok();
}

pub(crate) struct Transfer {
    /// The matches that do not run on the target, by their names.
    pub failures: HashMap<String, NotTaken>,
    pub has_answered: bool,
}

pub(crate) struct NotTaken {
    pub cause: String,
    /// Whether the target has tried to start it.
    pub was_refused: bool,
    /// Whether it is left with no node.
    pub waits: bool,
}

/// Has the target take these matches, and takes back those that it does not.
pub(crate) async fn deliver(member: &Arc<Member>, target: NodeId, batch: &[InTransit]) -> Transfer {
    let names: Vec<_> = batch.iter().map(|in_transit| in_transit.name.clone()).collect();
    let answer = ask_to_take(member, target, names).await;
    let mut failures = HashMap::new();
    for InTransit { name, stopped } in batch {
        let (cause, was_refused) = match answer.as_ref().map(|taken| taken.get(name)) {
            Ok(Some(Ok(()))) => {
                ::metrics::histogram!(metrics::MOVE).record(stopped.elapsed());
                continue;
            }
            Ok(Some(Err(problem))) => (problem.clone(), true),
            Ok(None) => (format!("it was not free for node {target} to claim"), false),
            Err(error) => (error.to_string(), false),
        };
        failures.insert(name.clone(), NotTaken { cause, was_refused, waits: true });
    }
    take_back(member, target, &mut failures).await;
    ::metrics::counter!(metrics::MOVES).increment((batch.len() - failures.len()) as u64);
    Transfer { failures, has_answered: answer.is_ok() }
}

/// The matches stay reserved until the target has answered, so that one which it fails to start comes back here, and does
/// not go to a third node unseen.
async fn ask_to_take(member: &Member, target: NodeId, names: Vec<String>) -> Result<Taken, Error> {
    let patience = member.settings.patience();
    let request = Request::Take { names: names.clone() };
    let limit = USUAL_LIMIT + member.settings.max_start_time;
    let answered = CancellationToken::new();
    let ask = async {
        let _answered = answered.drop_guard_ref();
        member.post.ask(member.id(), target, &request, limit).await
    };
    // It is not dropped in the midst of a statement, which would cost the node its idle connections.
    let keep_reserved = async {
        while timeout(patience / 3, answered.cancelled()).await.is_err() {
            member.store.stay_reserved(&names, patience).await.ok();
        }
    };
    tokio::join!(ask, keep_reserved).0
}

/// A match that was refused may not be free at once, so that is tried for a while.
async fn take_back(member: &Arc<Member>, target: NodeId, failures: &mut HashMap<String, NotTaken>) {
    let deadline = Instant::now() + member.settings.patience();
    let mut names: Vec<_> = failures.keys().cloned().collect();
    while !names.is_empty() {
        let returned = match start::claim(member, Pick::Named(&names), Purpose::Return).await {
            Ok(starts) => starts.finish().await,
            Err(_) => Taken::new(),
        };
        for name in std::mem::take(&mut names) {
            let Some(failure) = failures.get_mut(&name) else { continue };
            if let Some(start) = returned.get(&name) {
                failure.waits = start.is_err();
                continue;
            }
            match member.store.find(&name).await {
                // It was only the answer that was lost.
                Ok(Some(MatchInfo { node: Some(node), .. })) if node == target && !failure.was_refused => {
                    failures.remove(&name);
                }
                Ok(Some(MatchInfo { node: Some(node), .. })) if node != target => failure.waits = false,
                Ok(Some(MatchInfo { state: MatchState::Live, .. })) => names.push(name),
                Ok(_) => failure.waits = false,
                Err(_) => return,
            }
        }
        if names.is_empty() || Instant::now() > deadline {
            return;
        }
        sleep(member.settings.beat()).await;
    }
}
