//! Sets of actors that share out loops: those of a host, or those that all of a runtime's plain loops have in common.

use std::sync::{Arc, Mutex, Weak};

use tokio::runtime;

use super::balance::Balancer;
use super::set::{Outfit, current_runtime};
use super::threads::{DEFAULT_THREADS, Threads};
use super::{Actors, Exit, OpenSet, Pacing, Tally};
use crate::base::fence::lock;
use crate::model::Error;

#[derive(Clone, Debug)]
pub(crate) struct GroupRules {
    pub pacing: Pacing,
    /// By default, one for each of the runtime's workers.
    pub sets: Option<usize>,
    /// Whether it moves loops by itself: between its sets, and to the pool if they block.
    pub moves_loops: bool,
    pub blocking_threads: usize,
}

impl Default for GroupRules {
    fn default() -> Self {
        Self { pacing: Pacing::default(), sets: None, moves_loops: true, blocking_threads: DEFAULT_THREADS }
    }
}

/// Dropping it lets the actors exit after their last loop.
pub(crate) struct Group {
    pub rules: GroupRules,
    tally: Option<Tally>,
    threads: Threads,
    sets: Mutex<Sets>,
    exits: Arc<Exits>,
}

#[derive(Default)]
struct Sets {
    open: Vec<Arc<OpenSet>>,
    /// How many there may be. It is known once there is a runtime.
    size: usize,
    is_closed: bool,
}

/// The ends of a group's sets.
#[derive(Default)]
pub(crate) struct Exits {
    list: Mutex<Vec<Exit>>,
    /// Held by whoever is waiting for those that were in the list.
    turn: tokio::sync::Mutex<()>,
}

impl Exits {
    pub async fn wait(&self) {
        let _turn = self.turn.lock().await;
        let exits = std::mem::take(&mut *lock(&self.list));
        for exit in exits {
            exit.wait().await;
        }
    }
}

/// What a loop without a host waits for after its end: the exit of the actors, if it was their last.
pub(crate) struct LastExit(Weak<Group>, Arc<Exits>);

impl LastExit {
    pub fn of_own(exit: Exit) -> Self {
        Self(Weak::new(), Arc::new(Exits { list: Mutex::new(vec![exit]), ..Exits::default() }))
    }

    pub async fn wait(self) {
        if self.0.strong_count() == 0 {
            self.1.wait().await;
        }
    }
}

impl Group {
    pub fn new(rules: GroupRules, tally: Option<Tally>) -> Arc<Self> {
        let threads = Threads::pool(rules.blocking_threads);
        Arc::new(Self { rules, tally, threads, sets: Mutex::default(), exits: Arc::default() })
    }

    /// That of the current runtime's plain loops. It lasts as long as one of them holds it.
    pub fn of_runtime() -> Result<Arc<Self>, Error> {
        static GROUPS: Mutex<Vec<(runtime::Id, Weak<Group>)>> = Mutex::new(Vec::new());

        let (id, mut groups) = (current_runtime()?.id(), lock(&GROUPS));
        groups.retain(|(_, group)| group.strong_count() > 0);
        let known = groups.iter().filter(|(runtime, _)| *runtime == id).find_map(|(_, group)| group.upgrade());
        Ok(known.unwrap_or_else(|| {
            let group = Self::new(GroupRules::default(), None);
            groups.push((id, Arc::downgrade(&group)));
            group
        }))
    }

    pub fn last_exit(self: &Arc<Self>) -> LastExit {
        LastExit(Arc::downgrade(self), self.exits.clone())
    }

    /// The set for a new loop. It replaces any that has failed. A host starts all its sets at once, and plain loops a
    /// further one only when none is empty.
    pub fn least_loaded(self: &Arc<Self>) -> Result<Arc<OpenSet>, Error> {
        let sets = &mut *lock(&self.sets);
        if sets.size == 0 {
            let workers = || current_runtime().map(|runtime| runtime.metrics().num_workers());
            sets.size = self.rules.sets.map_or_else(workers, Ok)?;
        }
        let wants_more = |open: &[Arc<OpenSet>]| self.tally.is_some() || open.iter().all(|set| set.load() > 0);
        while !sets.is_closed && sets.open.len() < sets.size && wants_more(&sets.open) {
            sets.open.push(self.start(sets.open.len())?);
        }
        for (index, failed) in sets.open.iter_mut().enumerate().filter(|(_, set)| set.has_failed()) {
            let home = failed.home();
            let _runtime = home.runtime().enter();
            *failed = self.start(index)?;
        }
        sets.open.iter().min_by_key(|set| set.load()).cloned().ok_or(Error::HostShutDown {})
    }

    fn start(self: &Arc<Self>, index: usize) -> Result<Arc<OpenSet>, Error> {
        let balancer = self.rules.moves_loops.then(|| Balancer::new(Arc::downgrade(self), index));
        let outfit = Outfit { tally: self.tally.clone(), threads: self.threads.clone(), balancer };
        let Actors { open, exit } = Actors::start_with(self.rules.pacing, outfit)?;
        let mut exits = lock(&self.exits.list);
        exits.retain(|exit| !exit.is_over());
        exits.push(exit);
        Ok(open)
    }

    pub fn sets(&self) -> Vec<Arc<OpenSet>> {
        lock(&self.sets).open.clone()
    }

    pub(super) fn with_sets<T>(&self, look: impl FnOnce(&[Arc<OpenSet>]) -> T) -> T {
        look(&lock(&self.sets).open)
    }

    /// Starts no set again, and waits for the actors, which exit after their last loop.
    pub async fn close(&self) {
        *lock(&self.sets) = Sets { open: Vec::new(), size: 1, is_closed: true };
        self.exits.wait().await;
    }
}
