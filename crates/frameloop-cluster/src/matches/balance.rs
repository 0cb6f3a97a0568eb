//! Evening out the nodes. Any node works out who gives how many matches to whom, and each giver chooses which.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::local::member::Member;
use crate::matches::{drain, fit};
use crate::{Error, NodeId, NodeInfo, NodeState};

/// How many matches each node should give to each other, by the giver and the taker.
pub(crate) fn plan(mut nodes: Vec<NodeInfo>) -> BTreeMap<(NodeId, NodeId), usize> {
    nodes.retain(|node| node.state() == NodeState::Ready);
    let mut plan = BTreeMap::new();
    loop {
        nodes.sort_by_key(|node| (node.matches, node.id));
        let mut pairs = (0..nodes.len()).rev().flat_map(|giver| (0..giver).map(move |taker| (giver, taker)));
        let Some((giver, taker)) = pairs.find(|&(giver, taker)| should_give(&nodes[giver], &nodes[taker])) else {
            return plan;
        };
        nodes[giver].matches -= 1;
        nodes[taker].matches += 1;
        *plan.entry((nodes[giver].id, nodes[taker].id)).or_default() += 1;
    }
}

/// No match goes from where clients can reach it to where they cannot.
fn should_give(giver: &NodeInfo, taker: &NodeInfo) -> bool {
    giver.matches > taker.matches + 1
        && (giver.address.is_empty() || !taker.address.is_empty())
        && giver.kinds.iter().any(|kind| taker.takes(kind))
}

/// Moves up to `count` of this node's matches, of those that the target can restore, and says how many. Those with the
/// fewest players go first. One that is being advanced or stands in its past stays.
pub(crate) async fn shed(member: &Arc<Member>, target: NodeId, count: usize) -> Result<usize, Error> {
    let _moving = member.moving.read().await;
    let mut fits = HashMap::new();
    let mut candidates = Vec::new();
    for resident in member.residents() {
        let Some(running) = resident.started() else { continue };
        let version = &running.game_version;
        let question = (resident.kind.clone(), version.clone());
        if !fits.contains_key(&question) {
            fits.insert(question.clone(), fit::fits_on(member, target, &resident.kind, version, &resident.name).await?);
        }
        let status = running.handle.status();
        let is_rewound = status.past().is_some_and(|past| *past.end() > status.frame());
        if fits[&question] && status.advancing_to().is_none() && !is_rewound {
            candidates.push((status.present(), resident));
        }
    }
    candidates.sort_by_key(|(present, _)| *present);
    drain::send_to(member, target, candidates.into_iter().take(count).map(|(_, resident)| resident).collect()).await
}
