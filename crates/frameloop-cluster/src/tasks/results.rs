//! The tasks that deliver results to `on_finished`, and that remove those which have expired.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use frameloop::BoxError;
use frameloop::replay::Snapshot;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::base::lock;
use crate::local::finished::Finished;
use crate::local::kind::{Kind, MakeBuilder};
use crate::local::member::Member;
use crate::local::start::{Ownership, Start};
use crate::matches::ending::FINAL_STATE_NOT_SAVED;
use crate::model::metrics;
use crate::model::settings::BATCH;
use crate::store::{Stored, TakenResult, shorten};

/// For each kind, so that one whose backend is away holds up no other.
const MAX_AT_ONCE: usize = 256;
/// A call that takes longer is cancelled, and counts as failed.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const EXPIRED_AT_ONCE: usize = 256;

/// `left` cancels the deliveries that are under way.
pub(crate) async fn deliver_all(member: Arc<Member>, left: CancellationToken) {
    let delivered = member.kinds.values().filter(|kind| kind.on_finished.is_some());
    let kinds: Vec<_> = delivered.map(|kind| kind.name.as_str()).collect();
    let mut next_check = Instant::now();
    while !kinds.is_empty() {
        let round = async {
            take_due(&member, &kinds, &left).await?;
            if next_check <= Instant::now() {
                let under_way: Vec<_> = lock(&member.deliveries).keys().map(|(id, _)| id.clone()).collect();
                member.store.return_stray_results(member.id(), &under_way).await?;
                let pending = member.store.count_pending_results(&kinds).await?;
                ::metrics::gauge!(metrics::PENDING_RESULTS).set(pending as f64);
                next_check = Instant::now() + member.settings.renewal_period();
            }
            Ok::<_, Error>(())
        };
        if member.is_on_duty()
            && let Err(error) = round.await
        {
            tracing::debug!("{error}");
            sleep(member.settings.beat()).await;
        }
        timeout(member.settings.beat(), member.deliver_now.notified()).await.ok();
    }
}

async fn take_due(member: &Arc<Member>, kinds: &[&str], left: &CancellationToken) -> Result<(), Error> {
    for name in member.store.kinds_with_results(kinds).await? {
        // A drain waits for this lock, and then for the deliveries that it knows of.
        let _claiming = member.claiming.read().await;
        let under_way = lock(&member.deliveries).values().filter(|kind| **kind == name).count();
        let limit = MAX_AT_ONCE.saturating_sub(under_way).min(BATCH);
        let Some(kind) = member.kinds.get(&name).filter(|_| limit > 0 && member.is_on_duty()) else { continue };
        let taken = member.store.take_results(member.id(), &name, &kind.unfit_versions(), limit).await?;
        if taken.len() == limit {
            member.deliver_now.notify_one();
        }
        for result in taken {
            lock(&member.deliveries).insert((result.id.clone(), result.tries), name.clone());
            let member = member.clone();
            let kind = kind.clone();
            tokio::spawn(left.clone().run_until_cancelled_owned(async move {
                deliver(&member, &kind, &result).await;
                lock(&member.deliveries).remove(&(result.id, result.tries));
                member.deliver_now.notify_one();
            }));
        }
    }
    Ok(())
}

enum Failure {
    /// The match was marked as finished without its final state, which a node of the first schema can do.
    NoFinalState,
    Other(String),
}

impl<E: ToString> From<E> for Failure {
    fn from(cause: E) -> Self {
        Self::Other(cause.to_string())
    }
}

/// Makes one try, and writes what has come of it.
async fn deliver(member: &Member, kind: &Arc<Kind>, result: &TakenResult) {
    let outcome = while_leased(member, result, call(member, kind, result)).await;
    match &outcome {
        Ok(()) => {
            tracing::debug!("match" = result.name, "delivered");
            ::metrics::counter!(metrics::DELIVERIES).increment(1);
        }
        Err(Failure::NoFinalState) => {
            tracing::error!("match" = result.name, "its final state was not saved, so it has failed")
        }
        Err(Failure::Other(cause)) => {
            tracing::warn!(
                "match" = result.name,
                tries = result.tries,
                cause,
                "its result was not delivered, and is tried again"
            );
            ::metrics::counter!(metrics::FAILED_DELIVERIES).increment(1);
        }
    }
    loop {
        let written = match &outcome {
            Ok(()) => member.store.mark_delivered(result).await,
            Err(Failure::NoFinalState) => member.store.mark_failed(result, FINAL_STATE_NOT_SAVED).await,
            Err(Failure::Other(cause)) => {
                let problem = shorten(format!("its result was not delivered in try {}: {cause}", result.tries));
                member.store.mark_undelivered(result, &problem).await
            }
        };
        let Err(error) = written else { return };
        tracing::debug!("{error}; trying again");
        sleep(member.settings.beat()).await;
    }
}

/// Cancels the work before another node can have taken the result.
async fn while_leased(
    member: &Member,
    result: &TakenResult,
    work: impl Future<Output = Result<(), Failure>>,
) -> Result<(), Failure> {
    let lost = || Err(format!("node {} may have lost its lease", result.courier).into());
    let mut work = pin!(work);
    // A process that was stopped has run no timer, so the clock is also read before each step of the work.
    let work =
        poll_fn(|cx| if member.has_lease_as(result.courier) { work.as_mut().poll(cx) } else { Poll::Ready(lost()) });
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = member.lease_in_doubt(result.courier) => lost(),
    }
}

async fn call(member: &Member, kind: &Arc<Kind>, result: &TakenResult) -> Result<(), Failure> {
    let on_finished = kind.on_finished.as_ref().ok_or("this node delivers no results of its kind")?;
    let row = member.store.read_result(result).await?;
    let bytes = row.size.unwrap_or(0);
    let work = {
        let kind = kind.clone();
        let result = result.clone();
        move |make_builder: &MakeBuilder| read(&kind, result, row, make_builder)
    };
    let finished = kind.call(&result.name, bytes, work).await??;
    let called = AssertUnwindSafe(async { on_finished(finished).await }).catch_unwind();
    let called = timeout(TIME_LIMIT, called).await.map_err(|_| format!("on_finished took over {TIME_LIMIT:?}"))?;
    let called: Result<(), BoxError> = called.map_err(|panic| {
        let words = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("on_finished panicked: {}", words.unwrap_or("with no message"))
    })?;
    Ok(called?)
}

/// Brings the result to this node's game version.
fn read(kind: &Kind, result: TakenResult, row: Stored, make_builder: &MakeBuilder) -> Result<Finished, Failure> {
    let snapshot = Snapshot::read(&*row.checkpoint.ok_or(Failure::NoFinalState)?)?;
    if !result.is_final && !snapshot.is_finished() {
        return Err(Failure::NoFinalState);
    }
    let mut start = Start::new(row.name, row.params, Some(snapshot.clone()), Ownership::default());
    let builder = make_builder(&mut start)?;
    let version = snapshot.game_version();
    let position = builder.versions().iter().position(|known| *known == version);
    kind.note_fit(version, position.is_some());
    let upgraded = if position == Some(0) { None } else { Some(builder.upgrade(&snapshot)?) };
    Ok(Finished { id: result.id, name: start.name, params: start.params, snapshot, upgraded })
}

pub(crate) async fn expire(member: Arc<Member>, age: Duration) {
    loop {
        sleep(age.clamp(member.settings.beat(), member.settings.lease)).await;
        for kind in member.kinds.keys() {
            while member.is_ready() {
                match member.store.expire_results(kind, age, EXPIRED_AT_ONCE).await {
                    Ok(EXPIRED_AT_ONCE) => continue,
                    Ok(_) => {}
                    Err(error) => tracing::debug!("{error}"),
                }
                break;
            }
        }
    }
}
