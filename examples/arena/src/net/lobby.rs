//! The rooms that a server offers, and the places for its clients.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::cluster::{Absence, Cluster, Whereabouts};
use crate::room::{self, Room};

/// Players and watchers of all rooms together: one full match, and as many again.
pub const MAX_CLIENTS: u32 = 512;

/// For clients to be told where their rooms have gone, and to hang up.
const FAREWELL: Duration = Duration::from_secs(3);

/// A server's rooms: a fixed list, or a cluster's. It is cheap to clone.
#[derive(Debug, Clone)]
pub struct Lobby {
    rooms: Rooms,
    places: Arc<Semaphore>,
}

#[derive(Debug, Clone)]
enum Rooms {
    Fixed(Arc<[Room]>),
    Cluster(Cluster),
}

impl From<Vec<Room>> for Lobby {
    fn from(rooms: Vec<Room>) -> Self {
        Self::new(Rooms::Fixed(rooms.into()))
    }
}

impl From<Cluster> for Lobby {
    fn from(cluster: Cluster) -> Self {
        Self::new(Rooms::Cluster(cluster))
    }
}

impl Lobby {
    fn new(rooms: Rooms) -> Self {
        Self { rooms, places: Arc::new(Semaphore::new(MAX_CLIENTS as usize)) }
    }

    /// Waits a moment for the last client to leave. After a drain, each is being sent on to its room.
    pub async fn see_off(&self) {
        tokio::time::timeout(FAREWELL, self.places.acquire_many(MAX_CLIENTS)).await.ok();
    }

    pub(super) fn cluster(&self) -> Option<&Cluster> {
        match &self.rooms {
            Rooms::Fixed(_) => None,
            Rooms::Cluster(cluster) => Some(cluster),
        }
    }

    pub(super) fn enter(&self) -> Option<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().ok()
    }

    /// How many of the rooms in this process have had their latest save fail.
    pub(super) fn unsaved_rooms(&self) -> usize {
        match &self.rooms {
            Rooms::Fixed(rooms) => rooms.iter().filter(|room| room.is_unsaved()).count(),
            Rooms::Cluster(cluster) => cluster.unsaved_rooms(),
        }
    }

    pub(super) async fn names(&self) -> Vec<String> {
        match &self.rooms {
            Rooms::Fixed(rooms) => rooms.iter().map(|room| room.handle.name().to_owned()).collect(),
            Rooms::Cluster(cluster) => cluster.room_names().await,
        }
    }

    /// A client that names no room gets the first.
    pub(super) async fn find(&self, name: Option<&str>) -> Result<Whereabouts, Absence> {
        match &self.rooms {
            Rooms::Fixed(rooms) => {
                let room = rooms.iter().find(|room| name.is_none_or(|name| name == room.handle.name()));
                room.cloned().map(Whereabouts::Here).ok_or(Absence::Unknown)
            }
            Rooms::Cluster(cluster) => cluster.whereabouts(name.unwrap_or(&room::name(1))).await,
        }
    }
}
