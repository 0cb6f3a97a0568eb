//! Finding a match for a player, and waking it if it is asleep.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use frameloop::AnyHandle;
use tokio::time::{Instant, sleep, timeout_at};

use crate::local::member::{KeepAwake, Member};
use crate::mail::post::USUAL_LIMIT;
use crate::matches::placing::Placing;
use crate::{Error, MatchInfo, MatchState, NodeId};

/// How long one write keeps a match awake on another node. It is renewed in a third of that.
pub(crate) const KEEP_AWAKE_FOR: Duration = Duration::from_secs(3);

/// Where an [open](crate::Node::open) match runs. It does not fall asleep while this is held, even if it moves.
#[must_use = "the match can fall asleep once this is dropped"]
pub struct Opened {
    handle: Option<AnyHandle>,
    node: NodeId,
    address: String,
    _awake: KeepAwake,
}

impl Opened {
    /// Its loop, if that runs on this node. If it ends as [`HandedOver`](frameloop::EndReason::HandedOver) or
    /// [`Abandoned`](frameloop::EndReason::Abandoned), open the match again.
    pub fn here(&self) -> Option<&AnyHandle> {
        self.handle.as_ref()
    }

    /// The node that runs it.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// Where clients reach that node. It is empty if the node was given no [address](crate::NodeBuilder::address).
    pub fn address(&self) -> &str {
        &self.address
    }
}

impl fmt::Debug for Opened {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut opened = f.debug_struct("Opened");
        opened.field("here", &self.handle).field("node", &self.node).field("address", &self.address).finish()
    }
}

pub(crate) async fn open(member: &Arc<Member>, placing: &Arc<Placing>, name: &str) -> Result<Opened, Error> {
    let awake = member.keep_awake(name);
    let began = Instant::now();
    let deadline = began + USUAL_LIMIT;
    let mut rest = Duration::from_millis(1);
    loop {
        if let Some(handle) = running_here(member, name, deadline).await {
            let address = member.settings.address.clone();
            return Ok(Opened { handle: Some(handle), node: member.id(), address, _awake: awake });
        }
        let info = member.store.find(name).await?.ok_or_else(|| Error::UnknownMatch { name: name.into() })?;
        let obstacle = match info {
            MatchInfo { state: MatchState::Asleep, .. } => match placing.wake(member, info, deadline).await {
                Ok(()) if Instant::now() < deadline => continue,
                Ok(()) => Error::not_delivered("the match keeps falling asleep"),
                Err(error @ Error::NotDelivered { .. }) => error,
                Err(error) => return Err(error),
            },
            MatchInfo { state: MatchState::Live, node: Some(node), address, .. } if node != member.id() => {
                if member.store.keep_awake(&[name.into()], KEEP_AWAKE_FOR).await? == [node] {
                    return Ok(Opened { handle: None, node, address: address.unwrap_or_default(), _awake: awake });
                }
                Error::not_delivered("the match keeps moving")
            }
            // By then each node has had a look at it.
            MatchInfo { state: MatchState::Live, node: None, problem: Some(problem), .. }
                if began.elapsed() > member.settings.pickup_limit() =>
            {
                return Err(Error::refused(format!("the match has no node: {problem}")));
            }
            MatchInfo { state: MatchState::Live, .. } => Error::not_delivered("no node runs the match"),
            MatchInfo { name, state, .. } => return Err(Error::NotLive { name, state }),
        };
        if Instant::now() + rest > deadline {
            return Err(obstacle);
        }
        sleep(rest).await;
        rest = (rest * 2).min(member.settings.wake_period());
    }
}

/// Waits for a start or a hand-over that is under way here.
async fn running_here(member: &Member, name: &str, deadline: Instant) -> Option<AnyHandle> {
    let resident = member.resident(name).filter(|_| member.has_lease() || member.settings.runs_through_outages)?;
    let settled = async {
        resident.wait_for_start().await;
        resident.moving.lock().await
    };
    let _not_moving = timeout_at(deadline, settled).await.ok()?;
    let handle = &resident.started()?.handle;
    handle.end_reason().is_none().then(|| handle.clone())
}
