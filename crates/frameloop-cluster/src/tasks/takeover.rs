//! The task that finds matches without a node, and takes this node's share of them.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::Error;
use crate::base::busy::{Busy, Token};
use crate::base::lock;
use crate::local::member::Member;
use crate::matches::fit;
use crate::matches::start::{self, Purpose};
use crate::model::metrics;
use crate::model::settings::{BATCH, WAIT_FOR_BATCH};
use crate::store::{Pick, Waiting};

/// By then each other node has had its turn, so what still waits is not wanted there.
const LOOKS_WITHIN_SHARE: u32 = 3;

/// So few suspects are tried one by one. Of more, half are tried at once, which finds one among n in log n crashes.
const FEW_SUSPECTS: usize = 4;

/// Matches that one task takes, so that a kind which is slow to start holds up no other.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Group {
    Alike {
        kind: String,
        game_version: Option<String>,
    },
    /// Those of all kinds, since a node tries only some of them at a time.
    Suspects,
}

#[derive(Default)]
pub(crate) struct Takeover {
    /// For each group that waits, in how many looks in a row it has.
    looks: HashMap<Group, u32>,
    claiming: Busy<Group>,
}

impl Takeover {
    /// `has_looked` is dropped once the matches of the first look have started, or have had their time to.
    pub async fn run(mut self, member: Arc<Member>, has_looked: oneshot::Sender<()>) {
        let first = timeout(member.settings.patience(), join_all(self.look(&member).await));
        tokio::spawn(async move {
            first.await.ok();
            drop(has_looked);
        });
        loop {
            sleep(member.settings.beat()).await;
            self.look(&member).await;
        }
    }

    /// Returns the tasks that it has started.
    async fn look(&mut self, member: &Arc<Member>) -> Vec<JoinHandle<()>> {
        if !member.is_on_duty() {
            // Its drain may be waiting for a target that has died, and there may be no third node to notice.
            if member.is_draining() {
                reap(member).await.ok();
            }
            return Vec::new();
        }
        let Ok(groups) = find_groups(member).await.inspect_err(|error| tracing::debug!("{error}")) else {
            return Vec::new();
        };
        let earlier = std::mem::take(&mut self.looks);
        let mut tasks = Vec::new();
        for (group, waiting) in groups {
            let looks = earlier.get(&group).map_or(1, |looks| looks.saturating_add(1));
            self.looks.insert(group.clone(), looks);
            // A node that stays takes only what the others have left.
            if (looks > LOOKS_WITHIN_SHARE || !member.is_draining())
                && let Some(token) = self.claiming.begin(group)
            {
                tasks.push(tokio::spawn(take_group(member.clone(), waiting, looks, token)));
            }
        }
        tasks
    }
}

async fn reap(member: &Member) -> Result<(), Error> {
    for node in member.store.reap(member.id()).await? {
        tracing::warn!(%node, "a node's lease has run out, so its matches are taken over");
    }
    Ok(())
}

async fn find_groups(member: &Member) -> Result<HashMap<Group, Vec<Waiting>>, Error> {
    let store = &member.store;
    let max_takeovers = member.settings.max_takeovers;
    reap(member).await?;
    let mut all = store.waiting(member.id(), max_takeovers).await?;
    if all.iter().any(|waiting| waiting.are_suspects) {
        for name in store.set_aside(max_takeovers).await? {
            tracing::error!("match" = name, "the match is set aside, because its node keeps dying");
            ::metrics::counter!(metrics::SET_ASIDE).increment(1);
            all.retain(|waiting| !waiting.are_suspects);
        }
    }
    let mut groups = HashMap::<_, Vec<_>>::new();
    for waiting in all.into_iter().filter(|waiting| member.kinds.contains_key(&waiting.kind)) {
        let alike = Group::Alike { kind: waiting.kind.clone(), game_version: waiting.game_version.clone() };
        groups.entry(if waiting.are_suspects { Group::Suspects } else { alike }).or_default().push(waiting);
    }
    Ok(groups)
}

/// `claiming` is dropped after the last claim, so that a start which is stuck does not keep the group from the next look.
async fn take_group(member: Arc<Member>, group: Vec<Waiting>, looks: u32, claiming: Token) {
    let mut slow_batches = Vec::new();
    for waiting in &group {
        if let Err(error) = take(&member, waiting, looks, &mut slow_batches).await {
            tracing::debug!("{error}");
        }
    }
    drop(claiming);
    join_all(slow_batches).await;
}

async fn take(
    member: &Arc<Member>,
    waiting: &Waiting,
    looks: u32,
    slow_batches: &mut Vec<JoinHandle<()>>,
) -> Result<(), Error> {
    if let Some(version) = &waiting.game_version
        && !fit::fits(member, &waiting.kind, version, &waiting.example).await?
    {
        return Ok(());
    }
    let mut left = if waiting.are_suspects {
        trial_size(member, waiting)
    } else if looks > LOOKS_WITHIN_SHARE {
        waiting.count
    } else {
        share(member, waiting).await?
    };
    let max_takeovers = member.settings.max_takeovers;
    let is_alone = waiting.are_suspects && left == 1;
    while left > 0 {
        let pick = Pick::Among { waiting, limit: left.min(BATCH), max_takeovers, is_alone };
        let starts = start::claim(member, pick, Purpose::Duty).await?;
        if starts.len() == 0 {
            break;
        }
        left = left.saturating_sub(starts.len());
        let kind = waiting.kind.clone();
        let mut batch = tokio::spawn(async move {
            let started = starts.finish().await.values().filter(|start| start.is_ok()).count();
            if started > 0 {
                tracing::info!(kind, matches = started, "took matches that had no node");
                ::metrics::counter!(metrics::TAKEOVERS).increment(started as u64);
            }
        });
        if timeout(WAIT_FOR_BATCH, &mut batch).await.is_err() {
            slow_batches.push(batch);
        }
    }
    Ok(())
}

/// How many bring this node up to the mean of those that could have them. Nodes that clients can reach come first.
async fn share(member: &Member, waiting: &Waiting) -> Result<usize, Error> {
    let mut nodes = member.store.nodes().await?;
    nodes.retain(|node| node.takes(&waiting.kind));
    if nodes.iter().any(|node| !node.address.is_empty()) {
        nodes.retain(|node| !node.address.is_empty());
    }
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
