//! The task that compares the node's matches with the database: once in each lease, and at once if they may differ.

use std::sync::Arc;

use tokio::time::{Instant, sleep, timeout};

use crate::Error;
use crate::base::lock;
use crate::local::member::Member;
use crate::model::settings::BATCH;
use crate::store::{Release, Tenure};

pub(crate) async fn run(member: Arc<Member>) {
    let settings = &member.settings;
    let mut due = Instant::now() + member.settings.lease;
    loop {
        let is_in_doubt = timeout(settings.beat(), member.audit_now.notified()).await.is_ok();
        if is_in_doubt {
            due = Instant::now();
        }
        if !member.has_lease() {
            continue;
        }
        let round = async {
            if due <= Instant::now() {
                compare(&member).await?;
                member.store.sweep().await?;
                due = Instant::now() + settings.lease;
            }
            clear_takeovers(&member).await
        };
        if let Err(error) = round.await {
            tracing::debug!("{error}");
            sleep(settings.beat()).await;
        }
    }
}

/// A claim whose answer was lost leaves a row without a loop. A database that has lost a claim leaves the opposite.
async fn compare(member: &Member) -> Result<(), Error> {
    let no_claims = member.claiming.write().await;
    let node = member.id();
    let residents = member.residents();
    let mut owned = member.store.owned_by(node).await?;
    let mut unowned = Vec::new();
    for resident in residents {
        let Some(tenure) = resident.tenure() else {
            // It may have been let go since the rows were read, and the fence tells.
            continue;
        };
        if owned.get(&resident.name) == Some(&tenure.epoch) {
            owned.remove(&resident.name);
        } else if resident.release.get().is_none() {
            unowned.push((resident, tenure));
        }
    }
    drop(no_claims);

    let unstarted = Release::unstarted();
    let strays: Vec<_> = owned.iter().map(|(name, &epoch)| (&**name, Tenure { node, epoch }, &unstarted)).collect();
    for strays in strays.chunks(BATCH) {
        member.store.release(strays).await?;
    }
    if !unowned.is_empty() {
        // If it is the lease that has gone, joining again may get them back.
        member.confirm_lease().await;
    }
    for (resident, tenure) in unowned {
        if resident.tenure() == Some(tenure) {
            resident.lose();
        }
    }
    Ok(())
}

/// Clears the count of takeovers of the matches that the node has survived for long enough.
async fn clear_takeovers(member: &Member) -> Result<(), Error> {
    let mut cleared = member.residents();
    cleared.retain(|resident| {
        lock(&resident.suspect_since).is_some_and(|since| since.elapsed() >= member.settings.probation)
    });
    for cleared in cleared.chunks(BATCH) {
        let rows: Vec<_> = cleared.iter().filter_map(|resident| Some((&*resident.name, resident.tenure()?))).collect();
        if rows.is_empty() {
            continue;
        }
        let landed = member.store.clear_takeovers(&rows).await?;
        for resident in cleared.iter().filter(|resident| landed.contains(&resident.name)) {
            *lock(&resident.suspect_since) = None;
        }
    }
    Ok(())
}
