//! This process as one node of a cluster, whose rooms move between the nodes.
//!
//! | file | holds |
//! | --- | --- |
//! | `residents.rs` | how the node makes a room's loop, and the rooms that run here: start there |
//! | `directory.rs` | where the other rooms and nodes are |
//! | `origins.rs` | whose pages may connect |
//! | `calls.rs` | what nodes ask of each other, through the database |

mod calls;
mod directory;
mod origins;
mod residents;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{BoxError, Builder, Host};
use frameloop_cluster::{Drained, Error, Node, NodeId, NodeInfo, Store};
use futures_util::future::{BoxFuture, join_all};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{oneshot, watch};
use tokio::time::Instant;

use self::calls::Switchboard;
use self::directory::Directory;
pub use self::directory::{Absence, Place};
use self::origins::Origins;
pub use self::residents::Plan;
use self::residents::Residents;
use crate::room::{self, Match, Room};

/// The one kind of match that these nodes run.
const KIND: &str = "arena";
/// Each takes one of the database's few connections.
const CREATIONS_AT_ONCE: usize = 4;
/// How often the other nodes are looked up.
const SURVEY_PERIOD: Duration = Duration::from_secs(2);
/// An older node may leave as soon as this one serves, so it is greeted first. One that has died never answers.
const GREETING_PATIENCE: Duration = Duration::from_secs(1);
/// Between two tries to reach a room that is on its way.
const RETRY_REST: Duration = Duration::from_millis(50);

/// What this node's flags add to the builder of the room with this number.
pub type Equip = Box<dyn Fn(usize, Builder<Match>) -> Builder<Match> + Send + Sync>;
/// Does what a line of any node's console says to a room that runs here. `None` if the room has left, with nothing done.
pub type Attend = Box<dyn Fn(Room, String) -> BoxFuture<'static, Option<Vec<u8>>> + Send + Sync>;

/// What a node is told.
pub struct Settings {
    /// The URL at which browsers reach it, or nothing if it serves nothing.
    pub address: String,
    /// As in [`NodeBuilder::lease`](frameloop_cluster::NodeBuilder::lease).
    pub lease: Duration,
    /// Other names under which its page is served, as by a load balancer.
    pub hostnames: Vec<String>,
    /// See [`Equip`].
    pub equip: Equip,
    /// See [`Attend`].
    pub attend: Attend,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("address", &self.address).field("lease", &self.lease).finish_non_exhaustive()
    }
}

/// Where a client finds its room.
#[derive(Debug)]
pub enum Whereabouts {
    /// On this node.
    Here(Room),
    /// On another.
    Elsewhere(Place),
}

/// This node, and what it knows of the others. It is cheap to clone.
#[derive(Clone)]
pub struct Cluster {
    node: Node,
    address: Arc<str>,
    lease: Duration,
    directory: Arc<Directory>,
    switchboard: Arc<Switchboard>,
}

impl Cluster {
    /// Joins the cluster in the database at this URL, and starts the rooms that wait for a node.
    ///
    /// # Errors
    ///
    /// If the database cannot be used. No error repeats the URL.
    pub async fn join(url: &str, host: &Host, settings: Settings) -> Result<Self, Error> {
        let Settings { address, lease, hostnames, equip, attend } = settings;
        let residents = Residents::default();
        let origins = Origins::new(&address, hostnames);
        let switchboard = Arc::new(Switchboard { residents: residents.clone(), origins, attend });
        let (to_start, to_answer) = (residents.clone(), switchboard.clone());
        let node = Node::builder(Store::connect(url).await?, host)
            .address(&address)
            .lease(lease)
            .kind(KIND, move |start| to_start.builder(start, &equip))
            .on_call(move |call| to_answer.clone().answer(call))
            .join()
            .await?;
        let directory = Arc::new(Directory::new(node.clone(), residents));
        let cluster = Self { node, address: address.into(), lease, directory, switchboard };
        let (has_greeted, greetings) = oneshot::channel();
        tokio::spawn(cluster.clone().keep_in_touch(has_greeted));
        tokio::time::timeout(GREETING_PATIENCE, greetings).await.ok();
        Ok(cluster)
    }

    /// Follows the other nodes, and trades origins once with each that was there first.
    async fn keep_in_touch(self, has_greeted: oneshot::Sender<()>) {
        let (mut greeted, mut has_greeted) = (HashSet::new(), Some(has_greeted));
        loop {
            let nodes = self.survey().await;
            greeted.retain(|known| nodes.iter().any(|node| node.id == *known));
            let elders = nodes.iter().map(|node| node.id).filter(|id| *id < self.node.id() && !greeted.contains(id));
            let greetings: Vec<_> = elders.map(|elder| self.switchboard.greet(&self.node, elder)).collect();
            greeted.extend(join_all(greetings).await.into_iter().flatten());
            drop(has_greeted.take());
            tokio::select! {
                () = tokio::time::sleep(SURVEY_PERIOD) => {}
                () = self.switchboard.origins.news() => {}
            }
        }
    }

    async fn survey(&self) -> Arc<[NodeInfo]> {
        let nodes = self.directory.nodes().await.unwrap_or_default();
        self.switchboard.origins.see(nodes.iter().map(|node| node.address.as_str()));
        nodes
    }

    /// Creates those of the first `count` rooms that the cluster lacks, each on the node that has the fewest.
    ///
    /// # Errors
    ///
    /// If the database fails, or no node can start a room.
    pub async fn create_rooms(&self, count: usize, plan: impl Fn(usize) -> Plan) -> Result<(), Error> {
        let rooms = self.directory.rooms().await?;
        rooms.iter().filter_map(directory::trouble).for_each(|trouble| tracing::warn!("{trouble}"));
        let known: HashSet<_> = rooms.iter().map(|room| room.name.as_str()).collect();
        let lacking = (1..=count).filter(|number| !known.contains(room::name(*number).as_str()));
        let create = async |number| self.node.spawn(KIND, &room::name(number), &plan(number)).await.map(drop);
        stream::iter(lacking).map(create).buffer_unordered(CREATIONS_AT_ONCE).try_collect().await
    }

    /// The library's node.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// The room of this name, if it runs here.
    pub fn resident(&self, name: &str) -> Option<Room> {
        self.switchboard.residents.get(name)
    }

    /// How many of the rooms that run here have had their latest checkpoint fail.
    pub fn unsaved_rooms(&self) -> usize {
        self.switchboard.residents.count_unsaved()
    }

    /// The names of the rooms that are live, by their numbers. While the database is away, those that last were.
    pub async fn room_names(&self) -> Vec<String> {
        self.directory.room_names().await
    }

    /// What the database says of a room. It waits a moment for one that is on its way to a node.
    ///
    /// # Errors
    ///
    /// If no node has it.
    pub async fn locate(&self, name: &str) -> Result<Place, Absence> {
        self.directory.locate(name).await
    }

    /// As [`locate`](Self::locate), but a room that runs here is found without the database.
    ///
    /// # Errors
    ///
    /// If no node that a client could reach has it.
    pub async fn whereabouts(&self, name: &str) -> Result<Whereabouts, Absence> {
        if let Some(room) = self.resident(name) {
            return Ok(Whereabouts::Here(room));
        }
        let place = self.locate(name).await?;
        match self.resident(name) {
            Some(room) => Ok(Whereabouts::Here(room)),
            None if place.address.is_empty() => Err(Absence::Unserved),
            // The process that had this address before has died, and its lease has yet to run out.
            None if *place.address == *self.address => Err(Absence::Waiting(None)),
            None => Ok(Whereabouts::Elsewhere(place)),
        }
    }

    /// The addresses of a few nodes that a client can ask, should this one die.
    pub fn fallbacks(&self) -> watch::Receiver<Vec<String>> {
        self.directory.fallbacks()
    }

    /// Whether a page of this origin was served by the cluster.
    pub async fn has_served(&self, origin: &str) -> bool {
        let origins = &self.switchboard.origins;
        origins.knows(origin) || {
            self.survey().await;
            origins.knows(origin)
        }
    }

    /// Has the node that runs this room [attend](Attend) to a console's line, at most once. It waits for a room whose
    /// node has died to be taken over.
    ///
    /// # Errors
    ///
    /// If the room cannot be reached, or no answer comes.
    pub async fn tell(&self, name: &str, line: &str) -> Result<Vec<u8>, BoxError> {
        let deadline = Instant::now() + 3 * self.lease + Duration::from_secs(5);
        loop {
            let answer = match self.resident(name) {
                Some(room) => Ok((self.switchboard.attend)(room, line.into()).await),
                None => match self.locate(name).await {
                    Ok(place) => calls::tell(&self.node, place.node, name, line).await,
                    Err(Absence::Waiting(_)) => Ok(None),
                    Err(absence) => return Err(absence.explain(name).into()),
                },
            };
            match answer {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) | Err(Error::NotDelivered { .. }) if Instant::now() < deadline => {}
                Ok(None) => return Err(Absence::Waiting(None).explain(name).into()),
                Err(error) => return Err(error.into()),
            }
            tokio::time::sleep(RETRY_REST).await;
        }
    }

    /// Moves the rooms to other nodes, or else saves them for the next, and leaves the cluster.
    ///
    /// If the other nodes cannot restore a room, it goes on here, and `tell` hears why. That is tried again whenever a node
    /// joins, until the future that `tell` has returned is ready. The room is then saved for a node that can.
    ///
    /// # Errors
    ///
    /// If a room was not saved.
    pub async fn drain<F: Future<Output = ()>>(&self, mut tell: impl FnMut(&Error) -> F) -> Result<Drained, Error> {
        let drained = loop {
            let newest = self.newest_node().await;
            match self.node.drain().await {
                Err(error @ Error::NotMoved { .. }) => tokio::select! {
                    () = tell(&error) => break self.node.leave().await,
                    () = self.node_after(newest) => {}
                },
                drained => break drained,
            }
        };
        self.directory.stop_waiting();
        drained
    }

    async fn newest_node(&self) -> Option<NodeId> {
        self.node.nodes().await.ok()?.pop().map(|node| node.id)
    }

    async fn node_after(&self, known: Option<NodeId>) {
        while self.newest_node().await <= known {
            tokio::time::sleep(SURVEY_PERIOD / 4).await;
        }
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("node", &self.node).field("address", &self.address).finish_non_exhaustive()
    }
}
