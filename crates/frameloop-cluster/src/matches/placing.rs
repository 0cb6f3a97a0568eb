//! A new match, and the node that it starts on.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::base::lock;
use crate::local::member::Member;
use crate::mail::post::USUAL_LIMIT;
use crate::mail::protocol::Request;
use crate::matches::start::{self, Purpose, Taken};
use crate::store::Pick;
use crate::{Error, MatchInfo, MatchState, NodeId, NodeInfo};

/// So few matches are counted afresh for each spawn. A count of more is used for a while, or n spawns would take n².
const FEW_MATCHES: usize = 256;
const MAX_AGE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Placing {
    nodes: tokio::sync::Mutex<Option<(Instant, Vec<NodeInfo>)>>,
    /// How many spawns are on their way to each node, which the database does not count yet.
    on_the_way: Mutex<HashMap<NodeId, usize>>,
}

impl Placing {
    /// Do not drop the future, as with [`start::take`].
    pub async fn spawn(&self, member: &Arc<Member>, kind: &str, name: &str, params: &[u8]) -> Result<MatchInfo, Error> {
        match self.create(member, kind, name, params).await {
            Err(Error::NoNode { .. }) if member.store.find(name).await?.is_some() => {}
            created => created?,
        }
        let info = placed(member, name).await?;
        if info.kind != kind {
            return Err(Error::invalid(format!("the name {name:?} is that of a match of the kind {:?}", info.kind)));
        }
        Ok(info)
    }

    async fn create(&self, member: &Arc<Member>, kind: &str, name: &str, params: &[u8]) -> Result<(), Error> {
        let mut tried = Vec::new();
        let mut place = self.choose(member, kind, &tried).await?;
        if member.store.create(kind, name, params, member.settings.patience()).await? {
            let mut refusal = None;
            loop {
                match start_on(member, place.node, name).await.map(|mut taken| taken.remove(name)) {
                    Ok(Some(Err(problem))) => refusal = Some(problem),
                    Ok(_) => break,
                    Err(error) => tracing::debug!("match" = name, "{error}"),
                }
                tried.push(place.node);
                match (self.choose(member, kind, &tried).await, &refusal) {
                    (Ok(next), _) => place = next,
                    (Err(_), Some(problem)) if member.store.uncreate(name).await? => {
                        return Err(Error::refused(problem));
                    }
                    (Err(_), _) => break,
                }
            }
        }
        Ok(())
    }

    async fn choose(&self, member: &Member, kind: &str, tried: &[NodeId]) -> Result<Assignment<'_>, Error> {
        let asked = Instant::now();
        let mut known = self.nodes.lock().await;
        let is_usable = |(counted, nodes): &(Instant, Vec<NodeInfo>)| {
            let is_many = nodes.iter().map(|node| node.matches).sum::<usize>() > FEW_MATCHES;
            *counted >= asked || is_many && counted.elapsed() < MAX_AGE && nodes.iter().any(|node| node.takes(kind))
        };
        let (_, nodes) = match known.take().filter(is_usable) {
            Some(usable) => known.insert(usable),
            None => {
                let on_the_way = lock(&self.on_the_way).clone();
                let counted = Instant::now();
                let mut nodes = member.store.nodes().await?;
                for node in &mut nodes {
                    node.matches += on_the_way.get(&node.id).unwrap_or(&0);
                }
                known.insert((counted, nodes))
            }
        };
        let takers = nodes.iter_mut().filter(|node| node.takes(kind) && !tried.contains(&node.id));
        let Some(node) = takers.min_by_key(|node| (node.matches, node.id != member.id())) else {
            let known = nodes.iter().filter(|node| !node.is_draining).flat_map(|node| node.kinds.iter().cloned());
            return Err(Error::NoNode { kind: kind.into(), known: BTreeSet::from_iter(known).into_iter().collect() });
        };
        node.matches += 1;
        *lock(&self.on_the_way).entry(node.id).or_default() += 1;
        Ok(Assignment { placing: self, node: node.id })
    }
}

/// Counts a match as on its way to a node, until it is dropped.
struct Assignment<'a> {
    placing: &'a Placing,
    node: NodeId,
}

impl Drop for Assignment<'_> {
    fn drop(&mut self) {
        lock(&self.placing.on_the_way).retain(|node, count| {
            *count -= usize::from(*node == self.node);
            *count > 0
        });
    }
}

async fn start_on(member: &Arc<Member>, node: NodeId, name: &str) -> Result<Taken, Error> {
    let names = vec![name.to_owned()];
    if node == member.id() {
        start::take(member, Pick::Named(&names), Purpose::New).await
    } else {
        member.post.ask(member.id(), node, &Request::Take { names }, USUAL_LIMIT).await
    }
}

/// Whoever has lost a race to create a match waits a moment for the winner to place it.
async fn placed(member: &Member, name: &str) -> Result<MatchInfo, Error> {
    let deadline = Instant::now() + member.settings.pickup_limit();
    loop {
        let info = member.store.find(name).await?.ok_or_else(|| Error::UnknownMatch { name: name.into() })?;
        if info.node.is_some() || info.state != MatchState::Live || info.epoch > 0 || Instant::now() > deadline {
            return Ok(info);
        }
        sleep(Duration::from_millis(10)).await;
    }
}
