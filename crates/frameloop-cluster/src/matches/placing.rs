//! The node that a new match starts on, or that a sleeping one wakes on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::base::combiner::Combiner;
use crate::base::lock;
use crate::local::member::Member;
use crate::mail::post::USUAL_LIMIT;
use crate::mail::protocol::Request;
use crate::matches::fit;
use crate::matches::start::{self, Purpose, Taken};
use crate::model::metrics;
use crate::model::settings::BATCH;
use crate::store::{NewMatch, Pick};
use crate::{Error, MatchInfo, MatchState, NodeId, NodeInfo};

/// So few matches are counted afresh for each spawn. A count of more is used for a while, or n spawns would take n².
const FEW_MATCHES: usize = 256;
const MAX_AGE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Placing {
    nodes: tokio::sync::Mutex<Option<(Instant, Vec<NodeInfo>)>>,
    /// How many matches are on their way to each node, which the database does not count yet.
    on_the_way: Mutex<HashMap<NodeId, usize>>,
    /// Each is answered with whether its name was new.
    creations: Combiner<NewMatch, Result<bool, Error>>,
    lookups: Combiner<String, Result<Option<MatchInfo>, Error>>,
}

/// Which node is best for a match.
#[derive(Clone, Copy)]
pub(crate) enum Preference {
    LeastLoaded,
    /// This one, and else the least loaded.
    Here,
    /// One that clients can reach, and of those this one, where whoever has asked for the match is. Those that drain come
    /// last: one that has stayed may be the only one that can restore the match.
    Nearest,
}

impl Placing {
    /// Do not drop the future, as with [`start::claim`].
    pub async fn spawn(&self, member: &Arc<Member>, new: NewMatch, preference: Preference) -> Result<MatchInfo, Error> {
        let name = new.name.clone();
        let kind = new.kind.clone();
        let is_new = match self.create(member, new, preference).await {
            Err(Error::NoNode { .. }) if member.store.find(&name).await?.is_some() => false,
            created => created?,
        };
        let info = self.placed(member, &name).await?;
        if info.kind != kind {
            return Err(Error::invalid(format!("the name {name:?} is that of a match of the kind {:?}", info.kind)));
        }
        match info.state {
            MatchState::Live | MatchState::Asleep => Ok(info),
            _ if is_new => Ok(info),
            state @ MatchState::Finished => {
                Err(Error::WrongState { name, state, advice: "remove it to use its name again" })
            }
            state => Err(Error::WrongState { name, state, advice: "revive it, or remove it to use its name again" }),
        }
    }

    /// Whoever has lost a race to create a match waits a moment for the winner to place it.
    async fn placed(&self, member: &Member, name: &str) -> Result<MatchInfo, Error> {
        let find_all = |names: Vec<String>| async move {
            let found = member.store.find_all(&names).await;
            let info_of = |name: &String| match &found {
                Ok(found) => Ok(found.iter().find(|info| info.name == *name).cloned()),
                Err(error) => Err(error.clone()),
            };
            names.iter().map(info_of).collect()
        };
        let deadline = Instant::now() + member.settings.pickup_limit();
        loop {
            let found = self
                .lookups
                .run(name.into(), BATCH, find_all)
                .await
                .ok_or_else(|| Error::unanswered(member.id()))??;
            let info = found.ok_or_else(|| Error::UnknownMatch { name: name.into() })?;
            if info.node.is_some() || info.state != MatchState::Live || info.epoch > 0 || Instant::now() > deadline {
                return Ok(info);
            }
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// Says whether the name was new.
    async fn create(&self, member: &Arc<Member>, new: NewMatch, preference: Preference) -> Result<bool, Error> {
        let name = new.name.clone();
        let kind = new.kind.clone();
        let mut tried = Vec::new();
        let mut assignment = self.choose(member, &kind, &tried, preference).await?;
        let create_all = |matches: Vec<NewMatch>| async move {
            let mut created =
                member.store.create(&matches, member.settings.patience()).await.map(HashSet::<_>::from_iter);
            let is_new =
                |new: &NewMatch| created.as_mut().map(|names| names.remove(&new.name)).map_err(|error| error.clone());
            matches.iter().map(is_new).collect()
        };
        if !self.creations.run(new, BATCH, create_all).await.ok_or_else(|| Error::unanswered(member.id()))?? {
            return Ok(false);
        }
        let mut refusal = None;
        loop {
            match start_on(member, assignment.node, &name).await {
                Ok(Some(Err(problem))) => refusal = Some(problem),
                Ok(_) => return Ok(true),
                Err(error) => tracing::debug!("match" = name, "{error}"),
            }
            tried.push(assignment.node);
            match (self.choose(member, &kind, &tried, preference).await, &refusal) {
                (Ok(next), _) => assignment = next,
                (Err(_), Some(problem)) if member.store.uncreate(&name).await? => return Err(Error::refused(problem)),
                (Err(_), _) => return Ok(true),
            }
        }
    }

    /// Starts a match that is asleep, unless another node does so first.
    ///
    /// Fails with [`Error::NotDelivered`] if no node has started it by the deadline, and with [`Error::Refused`] if none can restore it.
    pub async fn wake(self: &Arc<Self>, member: &Arc<Member>, info: MatchInfo, deadline: Instant) -> Result<(), Error> {
        let placing = self.clone();
        let shared = member.clone();
        let wake = tokio::spawn(async move { placing.try_nodes(&shared, &info).await });
        let woken = timeout_at(deadline, wake).await.map_err(|_| Error::not_delivered("the match is still waking"))?;
        woken.map_err(Error::broken_off(member.id()))?
    }

    async fn try_nodes(&self, member: &Arc<Member>, info: &MatchInfo) -> Result<(), Error> {
        let is_best = member.is_ready() && member.kinds.contains_key(&info.kind) && !member.settings.address.is_empty();
        let mut tried = Vec::new();
        let mut refusal = None;
        // The node that could not be asked may be the one that can.
        let mut obstacle = None;
        loop {
            let assignment;
            let (node, is_draining) = if is_best && tried.is_empty() {
                (member.id(), false)
            } else {
                assignment = match self.choose(member, &info.kind, &tried, Preference::Nearest).await {
                    Ok(assignment) => assignment,
                    Err(error @ Error::NoNode { .. }) => {
                        return Err(obstacle.or(refusal).unwrap_or(Error::not_delivered(error)));
                    }
                    Err(error) => return Err(error),
                };
                (assignment.node, assignment.is_draining)
            };
            tried.push(node);
            match wake_on(member, node, is_draining, info).await {
                Ok(Some(Ok(()))) => return Ok(()),
                Ok(Some(Err(cause))) => refusal = Some(Error::refused(format!("the match cannot be woken: {cause}"))),
                // Its end hooks still run. A worse node would get it only by asking just as they finish.
                Ok(None) if node == member.id() => {
                    return Err(Error::not_delivered("the match is still falling asleep"));
                }
                // That may be a node of a release in which no match sleeps.
                Ok(None) => obstacle = Some(Error::not_delivered(format!("node {node} has left it asleep"))),
                Err(error @ Error::NotDelivered { .. }) => obstacle = Some(error),
                Err(error) => obstacle = Some(Error::not_delivered(error)),
            }
        }
    }

    async fn choose(
        &self,
        member: &Member,
        kind: &str,
        tried: &[NodeId],
        preference: Preference,
    ) -> Result<Assignment<'_>, Error> {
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
        let untried = nodes.iter_mut().filter(|node| !tried.contains(&node.id));
        let best = match preference {
            Preference::LeastLoaded => {
                untried.filter(|node| node.takes(kind)).min_by_key(|node| (node.matches, node.id != member.id()))
            }
            Preference::Here => {
                untried.filter(|node| node.takes(kind)).min_by_key(|node| (node.id != member.id(), node.matches))
            }
            Preference::Nearest => untried
                .filter(|node| node.takes(kind) || node.runs(kind) && !node.is_silent)
                .min_by_key(|node| (node.is_draining, node.address.is_empty(), node.id != member.id(), node.matches)),
        };
        let Some(node) = best else {
            let known = nodes.iter().filter(|node| !node.is_draining).flat_map(|node| node.kinds.iter().cloned());
            return Err(Error::NoNode { kind: kind.into(), known: BTreeSet::from_iter(known).into_iter().collect() });
        };
        node.matches += 1;
        *lock(&self.on_the_way).entry(node.id).or_default() += 1;
        Ok(Assignment { placing: self, node: node.id, is_draining: node.is_draining })
    }
}

/// Counts a match as on its way to a node, until it is dropped.
struct Assignment<'a> {
    placing: &'a Placing,
    node: NodeId,
    is_draining: bool,
}

impl Drop for Assignment<'_> {
    fn drop(&mut self) {
        lock(&self.placing.on_the_way).retain(|node, count| {
            *count -= usize::from(*node == self.node);
            *count > 0
        });
    }
}

/// That a match runs, or why it does not. It is `None` if the match was not free to be claimed.
type Started = Option<Result<(), String>>;

async fn start_on(member: &Arc<Member>, node: NodeId, name: &str) -> Result<Started, Error> {
    let names = vec![name.to_owned()];
    let mut taken: Taken = if node == member.id() {
        start::take(member, &names).await?
    } else {
        member.post.ask(member.id(), node, &Request::Take { names }, USUAL_LIMIT).await?
    };
    Ok(taken.remove(name))
}

/// The error says why the node could not be asked. A match that another has woken meanwhile counts as started.
async fn wake_on(member: &Arc<Member>, node: NodeId, is_draining: bool, info: &MatchInfo) -> Result<Started, Error> {
    let MatchInfo { name, kind, .. } = info;
    let version = info.game_version.as_deref().unwrap_or_default();
    let started = if is_draining && node == member.id() {
        wake_if_staying(member, name, kind, version).await?
    } else if is_draining {
        let request = Request::Wake { name: name.clone(), kind: kind.clone(), game_version: version.into() };
        member.post.ask(member.id(), node, &request, USUAL_LIMIT).await?
    } else if fit::fits_on(member, node, kind, version, name).await? {
        start_on(member, node, name).await?
    } else {
        return Ok(Some(Err(fit::unfit(node, kind, version).to_string())));
    };
    if let Some(start) = started {
        ::metrics::counter!(metrics::WAKES).increment(start.is_ok().into());
        return Ok(Some(start));
    }
    let now = member.store.find(name).await?;
    let sleeps_on = now.is_some_and(|now| now.state == MatchState::Asleep && now.epoch == info.epoch);
    Ok((!sleeps_on).then_some(Ok(())))
}

/// A node that drains answers no question about its versions, so it checks the fit itself.
///
/// Do not drop the future, as with [`start::claim`].
pub(crate) async fn wake_if_staying(
    member: &Arc<Member>,
    name: &str,
    kind: &str,
    version: &str,
) -> Result<Started, Error> {
    if !member.is_on_duty() {
        return Err(Error::not_delivered(format!("node {} is leaving", member.id())));
    }
    if !fit::fits(member, kind, version, name).await? {
        return Ok(Some(Err(fit::unfit(member.id(), kind, version).to_string())));
    }
    Ok(start::claim(member, Pick::Named(&[name.into()]), Purpose::Duty).await?.finish().await.remove(name))
}
