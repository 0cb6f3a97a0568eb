//! The rooms that run on this node, from the builder of each to its end here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use frameloop::{AnyHandle, BoxError, Builder, Mode};
use frameloop_cluster::Start;
use serde::{Deserialize, Serialize};

use crate::room::{self, Match, Room, Wiring};

/// How a room begins. It is stored with the room, so it is the same on whichever node that starts.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Plan {
    /// Decides the match.
    pub seed: u64,
    /// In both teams together.
    pub bots: usize,
    /// Whether it starts paused. From then on it keeps its own pause.
    pub paused: bool,
}

#[derive(Clone, Default)]
pub struct Residents(Arc<Mutex<HashMap<String, Room>>>);

impl Residents {
    /// The node calls this for each room that is created here, moves here or is taken over.
    pub fn builder(
        &self,
        start: &mut Start,
        equip: impl Fn(usize, Builder<Match>) -> Builder<Match>,
    ) -> Result<Builder<Match>, BoxError> {
        let Plan { seed, bots, paused } = start.params()?;
        let number = room::number(start.name()).ok_or("a room's name must be like arena-1")?;
        let wiring = Wiring::default();
        // A checkpoint takes the place of the state, so a room that has one needs no bots.
        let mut builder = wiring.builder(Match::new(seed, if start.is_new() { bots } else { 0 }));
        if paused {
            builder = builder.paused();
        }
        if number > 1 {
            builder = builder.idle_when_empty();
        }
        let residents = self.clone();
        start.prepare(|handle| residents.open(wiring, handle));
        Ok(equip(number, builder))
    }

    async fn open(self, wiring: Wiring, handle: AnyHandle) -> Result<(), BoxError> {
        let room = wiring.open(handle.downcast().ok_or("its state is not a match")?).await?;
        self.lock().insert(handle.name().into(), room);
        tokio::spawn(async move {
            handle.ended().await.ok();
            let mut rooms = self.lock();
            // It may have come back already, as another loop.
            if rooms.get(handle.name()).is_some_and(|room| room.handle.erase() == handle) {
                rooms.remove(handle.name());
            }
        });
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<Room> {
        self.lock().get(name).filter(|room| room.handle.status().mode() != Mode::Ended).cloned()
    }

    pub fn count_unsaved(&self) -> usize {
        self.lock().values().filter(|room| room.is_unsaved()).count()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Room>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
