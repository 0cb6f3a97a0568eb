//! Where the rooms and the nodes are. Anyone on the network can ask, so the load on the database is bounded here.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use frameloop_cluster::{Error, MatchInfo, MatchState, Node, NodeId, NodeInfo};
use serde::Serialize;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::residents::Residents;
use crate::room::{self, MAX_ROOMS};

/// For a room that is on its way, and for the database. A page takes 3 s of silence for a lost connection.
const PATIENCE: Duration = Duration::from_secs(2);
/// Between two looks for a room that is on its way.
const LOOK_REST: Duration = Duration::from_millis(15);
/// This leaves most of the node's connections to its checkpoints and messages.
const LOOKS_AT_ONCE: usize = 2;
/// A list is read for at most a quarter of the time, and rests no longer than this.
const MAX_LIST_REST: Duration = Duration::from_millis(500);
/// They would hardly all die together.
const MAX_FALLBACKS: usize = 8;

/// The node that has a room.
#[derive(Debug, Clone, Serialize)]
pub struct Place {
    /// The URL that it advertises.
    pub address: String,
    /// It grows each time that the room changes hands.
    pub epoch: u64,
    /// Its number.
    #[serde(skip)]
    pub node: NodeId,
}

/// Why a room cannot be reached. It displays in words that are fit for anyone.
#[derive(Debug, thiserror::Error)]
pub enum Absence {
    /// The cluster has no such room.
    #[error("there is no room of that name: /rooms lists them")]
    Unknown,
    /// It has failed or was set aside, for the cause that this holds.
    #[error("that room has stopped: /rooms lists the others")]
    Stopped(String),
    /// No node runs it just now. This holds why one could not start it.
    #[error("the room is waiting for a server")]
    Waiting(Option<String>),
    /// Its node listens on no address.
    #[error("the room is on a server that takes no players")]
    Unserved,
    /// The database has not said, for the cause that this holds.
    #[error("the server cannot reach its cluster's database")]
    NoAnswer(String),
}

impl Absence {
    /// For an operator, with the cause.
    pub fn explain(&self, name: &str) -> String {
        match self {
            Self::Unknown => format!("the cluster has no room named {name:?}"),
            Self::Stopped(trouble) | Self::Waiting(Some(trouble)) => trouble.clone(),
            Self::Waiting(None) => format!("{name} is waiting for a node"),
            Self::Unserved => format!("{name} is on a node that listens on no address"),
            Self::NoAnswer(cause) => cause.clone(),
        }
    }
}

/// What keeps a room from running, unless that is only a move.
pub fn trouble(MatchInfo { name, state, node, problem, .. }: &MatchInfo) -> Option<String> {
    let cause = problem.as_ref().map(|problem| format!(" ({problem})")).unwrap_or_default();
    match state {
        MatchState::Live if node.is_some() || problem.is_none() => None,
        MatchState::Live => Some(format!("{name} is waiting for a node{cause}")),
        MatchState::Finished => Some(format!("{name} has finished")),
        _ => Some(format!("{name} is marked as {state}{cause}: type `revive {name}` on a node's console")),
    }
}

pub struct Directory {
    node: Node,
    residents: Residents,
    looks: Arc<Semaphore>,
    has_left: AtomicBool,
    rooms: List<MatchInfo>,
    nodes: List<NodeInfo>,
    fallbacks: watch::Sender<Vec<String>>,
}

impl Directory {
    pub fn new(node: Node, residents: Residents) -> Self {
        let (looks, has_left) = (Arc::new(Semaphore::new(LOOKS_AT_ONCE)), AtomicBool::new(false));
        Self { node, residents, looks, has_left, rooms: List::new(), nodes: List::new(), fallbacks: Default::default() }
    }

    pub async fn locate(&self, name: &str) -> Result<Place, Absence> {
        room::number(name).ok_or(Absence::Unknown)?;
        let (deadline, mut absence) = (Instant::now() + PATIENCE, silence());
        loop {
            let is_last_look = self.has_left.load(Ordering::Acquire);
            let Ok(found) = timeout_at(deadline, self.look(name)).await else { return Err(absence) };
            let found = found?.ok_or(Absence::Unknown)?;
            let trouble = trouble(&found);
            match found {
                MatchInfo { state: MatchState::Live, node: Some(node), address: Some(address), epoch, .. }
                    // The database names this node a moment before a room has started, and after it has stopped.
                    if node != self.node.id() || self.residents.get(name).is_some() =>
                {
                    return Ok(Place { address, epoch, node });
                }
                MatchInfo { state: MatchState::Live, .. } => absence = Absence::Waiting(trouble),
                _ => return Err(Absence::Stopped(trouble.unwrap_or_default())),
            }
            if is_last_look {
                return Err(absence);
            }
            sleep(LOOK_REST).await;
        }
    }

    /// Once this node has left, its rooms are where they will be for now.
    pub fn stop_waiting(&self) {
        self.has_left.store(true, Ordering::Release);
    }

    /// In a task of its own, since a statement that is dropped costs its connection.
    async fn look(&self, name: &str) -> Result<Option<MatchInfo>, Absence> {
        let (place, node, name) = (self.looks.clone().acquire_owned().await, self.node.clone(), name.to_owned());
        let (found, _) = tokio::spawn(async move { (node.find(&name).await, place) }).await.map_err(|_| silence())?;
        found.map_err(|error| Absence::NoAnswer(error.to_string()))
    }

    /// In every state.
    pub async fn rooms(&self) -> Result<Arc<[MatchInfo]>, Error> {
        let node = self.node.clone();
        self.rooms.read(async move { node.list("", MAX_ROOMS).await }).await
    }

    pub async fn room_names(&self) -> Vec<String> {
        timeout(PATIENCE, self.rooms()).await.ok();
        let rooms = self.rooms.last_good.borrow().clone();
        let live = rooms.iter().filter(|room| room.state == MatchState::Live);
        let mut numbers: Vec<_> = live.filter_map(|room| room::number(&room.name)).collect();
        numbers.sort_unstable();
        numbers.into_iter().map(room::name).collect()
    }

    pub async fn nodes(&self) -> Result<Arc<[NodeInfo]>, Error> {
        let node = self.node.clone();
        let nodes = self.nodes.read(async move { node.nodes().await }).await?;
        // The newest, which a rolling deploy will not stop.
        let usable = nodes.iter().rev().filter(|node| !node.is_draining && !node.address.is_empty());
        let addresses: Vec<_> = usable.take(MAX_FALLBACKS).map(|node| node.address.clone()).collect();
        self.fallbacks.send_if_modified(|known| std::mem::replace(known, addresses) != *known);
        Ok(nodes)
    }

    pub fn fallbacks(&self) -> watch::Receiver<Vec<String>> {
        self.fallbacks.subscribe()
    }
}

fn silence() -> Absence {
    Absence::NoAnswer(format!("the cluster's database has not answered in {PATIENCE:?}"))
}

/// Gives each caller a reading that began after the call. Those who wait together share one.
struct List<T> {
    latest: Arc<Mutex<Option<Reading<T>>>>,
    last_good: watch::Sender<Arc<[T]>>,
}

struct Reading<T> {
    began: Instant,
    rests_until: Instant,
    result: Result<Arc<[T]>, Error>,
}

impl<T: Send + Sync + 'static> List<T> {
    fn new() -> Self {
        Self { latest: Arc::default(), last_good: watch::Sender::default() }
    }

    async fn read(
        &self,
        query: impl Future<Output = Result<Vec<T>, Error>> + Send + 'static,
    ) -> Result<Arc<[T]>, Error> {
        let (asked, mut latest) = (Instant::now(), self.latest.clone().lock_owned().await);
        match &*latest {
            Some(reading) if reading.began >= asked => return reading.result.clone(),
            Some(reading) => sleep_until(reading.rests_until).await,
            None => {}
        }
        let last_good = self.last_good.clone();
        // The lock goes along, in case the caller hangs up.
        let reading = tokio::spawn(async move {
            let (began, result) = (Instant::now(), query.await.map(Arc::<[T]>::from));
            if let Ok(list) = &result {
                last_good.send_replace(list.clone());
            }
            let rests_until = Instant::now() + (3 * began.elapsed()).min(MAX_LIST_REST);
            latest.insert(Reading { began, rests_until, result }).result.clone()
        });
        // Only a runtime that is shutting down loses the task.
        reading.await.unwrap_or_else(|_| Ok(self.last_good.borrow().clone()))
    }
}
