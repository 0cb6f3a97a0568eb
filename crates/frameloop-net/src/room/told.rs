//! Which players the game has been told are there. It follows the frame at which the loop stands, through rewinds.

use std::collections::{BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

/// Far more than a kept past holds. A rewind to before them would leave the game with a wrong list.
const MAX_CHANGES: usize = 65_536;

/// In this frame the game was told of this player: that it had come if it was not there, and else that it had left.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Change {
    frame: u64,
    player: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Told {
    there: BTreeSet<u64>,
    /// Oldest first. No restored loop can go back before its snapshot.
    #[serde(skip)]
    past: VecDeque<Change>,
    /// Of frames after the one at which the loop stands, latest first. They are saved, since a snapshot may be of the present.
    future: Vec<Change>,
}

impl Told {
    pub fn has(&self, player: u64) -> bool {
        self.there.contains(&player)
    }

    pub fn count(&self) -> usize {
        self.there.len()
    }

    pub fn players(&self) -> impl Iterator<Item = u64> {
        self.there.iter().copied()
    }

    /// For a live frame.
    pub fn tell(&mut self, frame: u64, player: u64) {
        self.forget_future();
        if self.past.len() >= MAX_CHANGES {
            self.past.pop_front();
        }
        self.past.push_back(Change { frame, player });
        self.turn(player);
    }

    pub fn go_to(&mut self, frame: u64) {
        while let Some(change) = self.past.back().copied().filter(|change| change.frame > frame) {
            self.past.pop_back();
            self.future.push(change);
            self.turn(change.player);
        }
        while let Some(change) = self.future.pop_if(|change| change.frame <= frame) {
            self.past.push_back(change);
            self.turn(change.player);
        }
    }

    pub fn forget_future(&mut self) {
        self.future.clear();
    }

    /// No rewind can go before this frame any more.
    pub fn forget_until(&mut self, frame: u64) {
        self.past.drain(..self.past.partition_point(|change| change.frame <= frame));
    }

    fn turn(&mut self, player: u64) {
        if !self.there.remove(&player) {
            self.there.insert(player);
        }
    }
}
