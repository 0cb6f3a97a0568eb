//! Moving loops between a host's sets of actors.

use std::sync::Arc;

use super::Host;
use crate::base::shield::shield;
use crate::model::Error;

impl Host {
    /// Evens out the load by moving loops from busy sets of actors to quiet ones, and returns how many it moved.
    ///
    /// A host [does so itself](crate::HostBuilder::move_loops), but only once a set is busy. Each loop moves
    /// between two of its frames: it loses no step, no deadline shifts, and its commands keep their order.
    ///
    /// # Errors
    ///
    /// [`Error::OwnLoop`], before any is moved, in a system of one of the host's loops.
    ///
    /// # Cancel safety
    ///
    /// Once polled, the loops move even if the future is dropped.
    pub async fn rebalance(&self) -> Result<usize, Error> {
        let loops = self.registry().all();
        loops.iter().try_for_each(|link| link.check_outside())?;
        let mut sets: Vec<_> = self.0.actors.sets().into_iter().map(|set| (set.load(), set)).collect();
        sets.retain(|(_, set)| !set.has_failed());
        let homes: Vec<_> = sets.iter().map(|(_, set)| set.home()).collect();

        // The heaviest go first, so that few have to.
        let mut loops: Vec<_> = loops.into_iter().map(|link| (link.mailbox.weight(), link)).collect();
        loops.sort_by_key(|(weight, _)| std::cmp::Reverse(*weight));
        let mut moves = Vec::new();
        for (weight, link) in loops {
            let home = link.mailbox.home();
            let from = homes.iter().position(|known| Arc::ptr_eq(known, &home));
            let to = (0..sets.len()).min_by_key(|index| sets[*index].0);
            if let Some((from, to)) = from.zip(to).filter(|(from, to)| sets[*to].0 + weight < sets[*from].0) {
                (sets[from].0, sets[to].0) = (sets[from].0 - weight, sets[to].0 + weight);
                moves.push(sets[from].1.move_loop(link.about.id, sets[to].1.clone()));
            }
        }
        drop(sets);

        let mut moved = 0;
        for done in moves {
            moved += usize::from(shield(done).await.is_ok());
        }
        Ok(moved)
    }
}
