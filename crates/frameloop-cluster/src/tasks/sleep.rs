//! The task that puts matches to sleep, and the one that keeps open matches awake on other nodes.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::Error;
use crate::local::member::Member;
use crate::local::resident::Resident;
use crate::matches::moving::{self, Destination};
use crate::matches::open::KEEP_AWAKE_FOR;
use crate::model::metrics;
use crate::model::settings::WAIT_FOR_BATCH;

/// As many as one statement lets go.
const AT_ONCE: usize = 256;

pub(crate) async fn put_to_sleep(member: Arc<Member>, quiet_time: Duration) {
    let period = (quiet_time / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
    loop {
        sleep(period).await;
        // A node that drains may be the last that can restore its matches.
        if !member.is_ready() {
            continue;
        }
        let mut quiet = member.residents();
        quiet.retain(|resident| is_quiet(&member, resident, quiet_time));
        for batch in quiet.chunks(AT_ONCE) {
            if let Err(error) = put_batch_to_sleep(&member, batch, quiet_time).await {
                tracing::debug!("{error}");
                break;
            }
        }
    }
}

/// Whether the match has had no reason to run for the whole quiet time. If it has one now, that time starts again.
fn is_quiet(member: &Member, resident: &Resident, quiet_time: Duration) -> bool {
    let Some(running) = resident.started() else { return false };
    let rest = running.handle.rests_for();
    let has_run = rest.is_none() || {
        let frame = running.handle.status().frame();
        resident.seen_frame.swap(frame, Ordering::Relaxed) != frame
    };
    if has_run || member.is_kept_awake(&resident.name) {
        resident.stay_awake(quiet_time);
    }
    // One whose wake time is this near would be woken at once.
    resident.may_sleep() && rest.is_some_and(|rest| rest > member.settings.wake_period() * 2)
}

async fn put_batch_to_sleep(member: &Arc<Member>, batch: &[Arc<Resident>], quiet_time: Duration) -> Result<(), Error> {
    let names: Vec<_> = batch.iter().map(|resident| resident.name.as_str()).collect();
    for (name, time) in member.store.kept_awake(&names, quiet_time).await? {
        if let Some(resident) = member.resident(&name) {
            resident.stay_awake(time);
        }
    }
    let mut tasks = JoinSet::new();
    for resident in batch.iter().filter(|resident| is_quiet(member, resident, quiet_time)) {
        // One whose last try is still under way holds this lock.
        if resident.moving.try_lock().is_ok() {
            tasks.spawn(put_one_to_sleep(member.clone(), resident.clone(), quiet_time));
        }
    }
    let is_behind = || batch.iter().any(|resident| resident.waits_for_database());
    loop {
        match timeout(WAIT_FOR_BATCH, tasks.join_next()).await {
            Ok(Some(_)) => {}
            Err(_) if is_behind() => {}
            Ok(None) | Err(_) => break,
        }
    }
    tasks.detach_all();
    Ok(())
}

async fn put_one_to_sleep(member: Arc<Member>, resident: Arc<Resident>, quiet_time: Duration) {
    let destination = Destination::Sleep { frame: resident.seen_frame.load(Ordering::Relaxed) };
    match moving::hand_over(&member, &resident, destination).await {
        Ok(_) => {
            tracing::debug!("match" = resident.name, "fell asleep");
            ::metrics::counter!(metrics::SLEEPS).increment(1);
        }
        Err(Error::NotDelivered { .. }) => {}
        // One that cannot be saved says so through its checkpoints.
        Err(error) => {
            tracing::debug!("match" = resident.name, "not put to sleep: {error}");
            resident.stay_awake(quiet_time.max(member.settings.checkpoint_period));
        }
    }
}

/// Tells the owners of the matches that are open here, and run elsewhere.
pub(crate) async fn keep_awake(member: Arc<Member>) {
    loop {
        sleep(KEEP_AWAKE_FOR / 3).await;
        let mut names = member.kept_awake();
        names.retain(|name| member.resident(name).is_none());
        for batch in names.chunks(AT_ONCE) {
            if let Err(error) = member.store.keep_awake(batch, KEEP_AWAKE_FOR).await {
                tracing::debug!("{error}");
                break;
            }
        }
    }
}
