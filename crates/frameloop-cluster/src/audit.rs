//! The task that squares the node's matches with the database: once in a lease, and at once after a doubt.

use std::sync::Arc;

use tokio::time::{Instant, sleep, timeout};

use crate::member::Member;
use crate::settings::BATCH;
use crate::store::{Parting, Tenure};
use crate::{Error, lock};

pub(crate) async fn run(member: Arc<Member>) {
    let (settings, mut due) = (&member.settings, Instant::now() + member.settings.lease);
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
            acquit(&member).await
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
    let (node, residents) = (member.id(), member.residents());
    let mut owned = member.store.owned_by(node).await?;
    let mut unowned = Vec::new();
    for resident in residents {
        let Some(tenure) = resident.tenure() else {
            // It may have been let go since the rows were read, and the fence tells.
            continue;
        };
        if owned.get(&resident.name) == Some(&tenure.epoch) {
            owned.remove(&resident.name);
        } else if resident.parting.get().is_none() {
            unowned.push((resident, tenure));
        }
    }
    drop(no_claims);

    let unstarted = Parting::unstarted();
    let strays: Vec<_> = owned.iter().map(|(name, &epoch)| (&**name, Tenure { node, epoch }, &unstarted)).collect();
    for strays in strays.chunks(BATCH) {
        member.store.part(strays).await?;
    }
    if !unowned.is_empty() {
        // If it is the lease that has gone, joining again may get them back.
        member.confirm_lease().await;
    }
    unowned
        .iter()
        .filter(|(resident, tenure)| resident.tenure() == Some(*tenure))
        .for_each(|(resident, _)| resident.lose());
    Ok(())
}

/// Clears the count of takeovers of the matches that the node has survived for long enough.
async fn acquit(member: &Member) -> Result<(), Error> {
    let mut cleared = member.residents();
    cleared.retain(|resident| {
        lock(&resident.suspect_since).is_some_and(|since| since.elapsed() >= member.settings.probation)
    });
    for cleared in cleared.chunks(BATCH) {
        let rows: Vec<_> = cleared.iter().filter_map(|resident| Some((&*resident.name, resident.tenure()?))).collect();
        if rows.is_empty() {
            continue;
        }
        let landed = member.store.acquit(&rows).await?;
        for resident in cleared.iter().filter(|resident| landed.contains(&resident.name)) {
            *lock(&resident.suspect_since) = None;
        }
    }
    Ok(())
}
