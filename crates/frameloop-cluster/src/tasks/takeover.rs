//! The task that finds matches without a node, and takes this node's share of them.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::base::lock;
use crate::local::member::Member;
use crate::matches::start::{self, Purpose};
use crate::model::metrics;
use crate::model::settings::BATCH;
use crate::store::{Pick, Waiting};

/// By then each other node has had its turn, so what still waits is not wanted there.
const LOOKS_WITHIN_SHARE: u32 = 3;

/// So few suspects are tried one by one. Of more, half are tried at once, which finds one among n in log n crashes.
const FEW_SUSPECTS: usize = 4;

/// For each kind and game version that waits, in how many looks in a row it has.
#[derive(Default)]
pub(crate) struct Takeover(HashMap<(String, Option<String>), u32>);

impl Takeover {
    /// It ends between looks, since a match that is claimed must be started or given back.
    pub async fn run(mut self, member: Arc<Member>, has_looked: oneshot::Sender<()>, end: CancellationToken) {
        self.look(&member).await;
        drop(has_looked);
        while end.run_until_cancelled(sleep(member.settings.beat())).await.is_some() {
            self.look(&member).await;
        }
    }

    async fn look(&mut self, member: &Arc<Member>) {
        if member.is_ready()
            && let Err(error) = self.try_look(member).await
        {
            tracing::debug!("{error}");
        }
    }

    async fn try_look(&mut self, member: &Arc<Member>) -> Result<(), Error> {
        let store = &member.store;
        let max_takeovers = member.settings.max_takeovers;
        for node in store.reap(member.id()).await? {
            tracing::warn!(%node, "a node's lease has run out, so its matches are taken over");
        }
        let mut all = store.waiting(member.id(), max_takeovers).await?;
        if all.iter().any(|waiting| waiting.are_suspects) {
            for name in store.set_aside(max_takeovers).await? {
                tracing::error!("match" = name, "the match is set aside, because its node keeps dying");
                ::metrics::counter!(metrics::SET_ASIDE).increment(1);
                all.retain(|waiting| !waiting.are_suspects);
            }
        }

        let earlier = std::mem::take(&mut self.0);
        for waiting in all.iter().filter(|waiting| member.kinds.contains_key(&waiting.kind)) {
            if let Some(version) = &waiting.game_version
                && !start::fits(member, &waiting.kind, version, &waiting.example).await?
            {
                continue;
            }
            let count = if waiting.are_suspects {
                trial_size(member, waiting)
            } else {
                let key = (waiting.kind.clone(), waiting.game_version.clone());
                let looks = earlier.get(&key).map_or(1, |looks| looks.saturating_add(1));
                self.0.insert(key, looks);
                if looks > LOOKS_WITHIN_SHARE { waiting.count } else { share(member, waiting).await? }
            };
            take(member, waiting, count).await?;
        }
        Ok(())
    }
}

/// What brings this node up to the mean of those that could have them.
async fn share(member: &Member, waiting: &Waiting) -> Result<usize, Error> {
    let mut nodes = member.store.nodes().await?;
    nodes.retain(|node| node.takes(&waiting.kind));
    let total = waiting.count + nodes.iter().map(|node| node.matches).sum::<usize>();
    let own = nodes.iter().find(|node| node.id == member.id());
    Ok(own.map_or(0, |own| total.div_ceil(nodes.len()).saturating_sub(own.matches)))
}

/// A node tries one group of suspects at a time, so that its death says which group it was.
fn trial_size(member: &Member, waiting: &Waiting) -> usize {
    let mut residents = member.residents();
    residents.retain(|resident| resident.takeovers >= member.settings.max_takeovers);
    match waiting.count {
        _ if residents.iter().any(|resident| lock(&resident.suspect_since).is_some()) => 0,
        ..=FEW_SUSPECTS => 1,
        count => count / 2,
    }
}

async fn take(member: &Arc<Member>, waiting: &Waiting, count: usize) -> Result<(), Error> {
    let max_takeovers = member.settings.max_takeovers;
    let is_alone = waiting.are_suspects && count == 1;
    let mut left = count;
    let mut started = 0;
    while left > 0 {
        let pick = Pick::Among { waiting, limit: left.min(BATCH), max_takeovers, is_alone };
        let taken = start::take(member, pick, Purpose::New).await?;
        left = if taken.is_empty() { 0 } else { left.saturating_sub(taken.len()) };
        started += taken.values().filter(|start| start.is_ok()).count();
    }
    if started > 0 {
        tracing::info!(kind = waiting.kind, matches = started, "took matches that had no node");
        ::metrics::counter!(metrics::TAKEOVERS).increment(started as u64);
    }
    Ok(())
}
