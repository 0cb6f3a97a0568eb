//! The task that renews the node's lease, and gets a new one if that has been ended.

use std::sync::Arc;

use tokio::time::{sleep, timeout_at};

use crate::base::time::Moment;
use crate::local::member::{Kinds, Lease, Member};
use crate::model::metrics;
use crate::model::settings::Settings;
use crate::store::Tenure;
use crate::{Error, NodeId, Store};

/// Rows in one statement that carries only names.
const NAMES_AT_ONCE: usize = 1_024;

pub(crate) async fn take(store: &Store, settings: &Settings, kinds: &Kinds) -> Result<Lease, Error> {
    let sent = Moment::now();
    let kinds = kinds.keys().map(String::as_str).collect::<Vec<_>>();
    Ok(Lease { node: store.register(&settings.address, &kinds, settings.lease).await?, sent })
}

pub(crate) async fn renew(member: Arc<Member>) {
    let settings = &member.settings;
    // Short enough for a second try on a new connection before the gates shut.
    let store = member.store.for_leases().within(settings.patience().min(settings.lease * 3 / 10));
    let mut is_failing = false;
    let mut is_gated = false;
    loop {
        let node = member.id();
        let sent = Moment::now();
        let renewed = store.renew(node, member.is_draining()).await;
        if !member.has_lease() && !is_gated {
            is_gated = true;
            let matches =
                if settings.runs_through_outages { "run on, and may also run elsewhere" } else { "stand still" };
            tracing::error!(%node, "the lease may have run out, so the node's matches {matches}");
        }
        match &renewed {
            Ok(true) => {
                ::metrics::histogram!(metrics::RENEWAL).record(sent.instant.elapsed());
                member.extend(Lease { node, sent });
            }
            Ok(false) => rejoin(&member).await,
            Err(error) if !is_failing => tracing::warn!(%node, "{error}; trying again"),
            Err(_) => {}
        }
        is_failing = renewed.is_err();
        if member.has_lease() && is_gated {
            is_gated = false;
            tracing::info!(node = %member.id(), "the node has its lease again");
        }
        metrics::describe();
        member.measure();
        let next = sent.instant + if is_failing { settings.beat() } else { settings.renewal_period() };
        timeout_at(next, member.renew_now.notified()).await.ok();
    }
}

/// Joins under a new id. The matches that nobody has claimed meanwhile go on from where they stand, and the rest end.
async fn rejoin(member: &Member) {
    let _no_claims = member.claiming.write().await;
    let mut node = None;
    tracing::warn!(node = %member.id(), "another node has ended this one's lease; joining again");
    while let Err(error) = try_rejoin(member, &mut node).await {
        tracing::debug!("{error}; trying again");
        sleep(member.settings.beat()).await;
    }
}

async fn try_rejoin(member: &Member, earlier_try: &mut Option<NodeId>) -> Result<(), Error> {
    let store = &member.store;
    let sent = Moment::now();
    let lease = match *earlier_try {
        Some(node) if store.renew(node, member.is_draining()).await? => Lease { node, sent },
        _ => take(store, &member.settings, &member.kinds).await?,
    };
    let node = *earlier_try.insert(lease.node);
    let residents = member.residents();
    let held = residents.iter().filter_map(|resident| Some((resident.name.clone(), resident.tenure()?.epoch)));
    for held in held.collect::<Vec<_>>().chunks(NAMES_AT_ONCE) {
        store.reclaim(node, held).await?;
    }
    // Nothing else claims under the new id, so this also finds what a try whose answer was lost has claimed.
    let owned = store.owned_by(node).await?;
    for resident in residents {
        match owned.get(&resident.name) {
            Some(&epoch) => resident.renew_tenure(Tenure { node, epoch }),
            None => resident.lose(),
        }
    }
    member.extend(lease);
    Ok(())
}
