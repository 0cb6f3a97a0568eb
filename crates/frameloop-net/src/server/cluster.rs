//! Rooms that are matches of a cluster.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop_cluster::{Error, MatchState, Node, NodeInfo};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use serde::Serialize;
use tokio::time::Instant;

use super::admit::{Admit, Choice};
use super::directory::{Found, check_new_name, no_room};
use super::socket::End;
use crate::room::{Close, Endings, Guest};
use crate::tools::{lock, one_line};
use crate::wire::{MAX_LISTED, MAX_NAME_BYTES};

/// How old the list of nodes may get while there are connections.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// How old it may be when a match leaves, and how long its clients wait for a newer one.
const URGENT_FRESH_FOR: Duration = Duration::from_millis(20);
const URGENT_PATIENCE: Duration = Duration::from_millis(100);

/// Asks a node whether it keeps the end of a client's match, and for how long. A client waits 5 s for its welcome.
const END_SERVICE: &str = "frameloop-net/end";
const END_PATIENCE: Duration = Duration::from_secs(2);

/// Spawns a match of this name, on this node if told so.
pub(super) type Spawn = Arc<dyn Fn(Node, String, bool) -> BoxFuture<'static, Result<(), Error>> + Send + Sync>;

pub(super) fn spawn(kind: String, params: impl Serialize + Send + Sync + 'static) -> Spawn {
    let wanted = Arc::new((kind, params));
    Arc::new(move |node, name, is_here| {
        let wanted = wanted.clone();
        Box::pin(async move {
            let (kind, params) = &*wanted;
            if is_here { node.spawn_here(kind, &name, params).await } else { node.spawn(kind, &name, params).await }
                .map(drop)
        })
    })
}

/// Whether a client can be told to go to this address.
fn can_be_sent(address: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&address.len())
}

#[derive(Clone)]
pub(super) struct Cluster {
    node: Node,
    others: Arc<Mutex<Others>>,
    /// When the last look for a match that had left began.
    urgent_look: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

#[derive(Default)]
struct Others {
    addresses: Arc<[String]>,
    /// `None` before the first look.
    looked_at: Option<Instant>,
    is_looking: bool,
}

impl Cluster {
    pub fn new(node: &Node) -> Self {
        let endings = node.host().shared::<Endings>();
        node.serve(END_SERVICE, move |question| {
            let has_end = |(name, who, session)| vec![u8::from(endings.finished(name, who, session).is_some())];
            std::future::ready(postcard::from_bytes(&question).map(has_end).map_err(Into::into))
        });
        Self { node: node.clone(), others: Arc::default(), urgent_look: Arc::default() }
    }

    /// The addresses of other nodes, as last seen. It never waits for the database.
    pub fn others(&self) -> Arc<[String]> {
        let mut others = lock(&self.others);
        if !others.is_looking && others.looked_at.is_none_or(|at| at.elapsed() >= FRESH_FOR) {
            others.is_looking = true;
            tokio::spawn(self.clone().look());
        }
        others.addresses.clone()
    }

    /// The same for clients whose match has just left. The node that it went to may be newer than the list, and this one about to
    /// exit. All who ask at about the same time share one look.
    pub async fn fresh_others(&self) -> Arc<[String]> {
        let asked_at = Instant::now();
        let look = async {
            let mut last_began = self.urgent_look.lock().await;
            if last_began.is_none_or(|at| at + URGENT_FRESH_FOR < asked_at) {
                *last_began = Some(Instant::now());
                self.clone().look().await;
            }
        };
        tokio::time::timeout(URGENT_PATIENCE, look).await.ok();
        lock(&self.others).addresses.clone()
    }

    async fn look(self) {
        let nodes = self.node.nodes().await;
        let mut others = lock(&self.others);
        others.is_looking = false;
        others.looked_at = Some(Instant::now());
        let Ok(nodes) = nodes else { return };
        // The newest are those that a deploy will leave.
        let nodes = nodes.into_iter().rev().filter(|node| node.id != self.node.id() && !node.is_draining);
        let addresses = nodes.map(|node| node.address).filter(|address| can_be_sent(address));
        let addresses: Arc<[String]> = addresses.take(MAX_LISTED).collect();
        if addresses != others.addresses {
            others.addresses = addresses;
        }
    }

    pub async fn has(&self, name: &str) -> bool {
        let found = self.node.find(name).await.ok().flatten();
        found.is_some_and(|info| matches!(info.state, MatchState::Live | MatchState::Asleep))
    }

    pub async fn open(
        &self,
        name: &str,
        admit: &Admit,
        may_spawn: bool,
        returning: Option<&Guest>,
    ) -> Result<Found, End> {
        let is_back = returning.is_some();
        self.others();
        let mut opened = self.node.open(name).await;
        if let (Err(Error::UnknownMatch { .. }), Some(spawn), false) = (&opened, &admit.spawn, is_back) {
            check_new_name(name)?;
            if !may_spawn {
                return Err(Close::later("the server has as many rooms as it takes").into());
            }
            // The next client that may go to any room looks only among this node's.
            let is_here = matches!(admit.choice, Choice::Any(_));
            if let Err(error) = spawn(self.node.clone(), name.into(), is_here).await {
                tracing::error!("loop" = name, "the room cannot be made: {}", one_line(&error.to_string()));
                return Err(match error {
                    Error::Refused { .. } | Error::Invalid { .. } => {
                        Close::failed("the room cannot be made; the server's log says why")
                    }
                    _ => Close::later("the cluster cannot make the room now"),
                }
                .into());
            }
            opened = self.node.open(name).await;
        }
        let close = match opened {
            Ok(opened) => match opened.here().cloned() {
                Some(handle) => return Ok(Found { handle, awake: Some(Box::new(opened)) }),
                None if !can_be_sent(opened.address()) => Close::later("the match is on a node that has no address"),
                None => return Err(End::Redirect { address: opened.address().into(), room: name.into() }),
            },
            Err(Error::UnknownMatch { .. }) if is_back => Close::over("the match has been removed"),
            Err(Error::UnknownMatch { .. } | Error::Invalid { .. }) => no_room(name),
            Err(Error::NotLive { state: MatchState::Finished, .. }) => match self.find_end(name, returning).await? {
                Some(address) => return Err(End::Redirect { address, room: name.into() }),
                None => Close::over("the match is over"),
            },
            Err(Error::NotLive { state, .. }) => {
                Close::later(format!("the match is marked as {state}, and waits for an operator"))
            }
            Err(Error::Store { .. }) => Close::later("the cluster's database does not answer"),
            Err(_) => Close::later("no node runs the match now"),
        };
        Err(close.into())
    }

    /// The address of another node that can show this client the end of its match. The database does not say where that was.
    async fn find_end(&self, name: &str, returning: Option<&Guest>) -> Result<Option<String>, Close> {
        let guest = returning.filter(|guest| guest.greeting.room == name);
        let question = guest.and_then(|guest| postcard::to_stdvec(&(name, guest.who(), guest.greeting.session)).ok());
        let Some(question) = question else { return Ok(None) };
        let ask = |node: NodeInfo| {
            let answer = self.node.call_service(node.id, END_SERVICE, question.clone());
            async move { (node.address, tokio::time::timeout(END_PATIENCE, answer).await) }
        };
        let doubt = || Close::later("a node that may have the match's end does not answer");
        let is_other = |node: &NodeInfo| node.id != self.node.id() && can_be_sent(&node.address);
        let nodes = self.node.nodes().await.map_err(|_| doubt())?;
        let mut answers: FuturesUnordered<_> = nodes.into_iter().filter(is_other).map(ask).collect();
        let mut found = Ok(None);
        while let Some((address, answer)) = answers.next().await {
            match answer {
                Ok(Ok(answer)) if answer == [1] => return Ok(Some(address)),
                // A node that has no server, or is of an older release, will never say.
                Ok(Ok(_) | Err(Error::NotDelivered { .. } | Error::Refused { .. })) => {}
                _ => found = Err(doubt()),
            }
        }
        found
    }
}
