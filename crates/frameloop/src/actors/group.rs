//! The lines of loops that a host has, or that all of a runtime's plain loops have in common. Most machines need one.

use std::sync::{Arc, Mutex, Weak};

use tokio::runtime;

use super::line::current_runtime;
use super::threads::{DEFAULT_THREADS, Threads};
use super::{Actors, Exit, OpenLine, Tally};
use crate::base::fence::lock;
use crate::model::{Error, Pacing};

/// The clock has about a tenth of the work of an empty frame, so it can keep this many workers busy.
const WORKERS_PER_LINE: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct GroupRules {
    pub pacing: Pacing,
    pub blocking_threads: usize,
}

impl Default for GroupRules {
    fn default() -> Self {
        Self { pacing: Pacing::default(), blocking_threads: DEFAULT_THREADS }
    }
}

/// Dropping it lets the actors exit after their last loop.
pub(crate) struct Group {
    pub rules: GroupRules,
    tally: Option<Tally>,
    threads: Threads,
    /// `None` once it has been closed.
    lines: Mutex<Option<Vec<Arc<OpenLine>>>>,
    exits: Arc<Exits>,
}

/// The ends of a group's lines.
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
        Arc::new(Self { rules, tally, threads, lines: Mutex::new(Some(Vec::new())), exits: Arc::default() })
    }

    /// That of the current runtime's plain loops. It lasts as long as one of them holds it.
    pub fn of_runtime() -> Result<Arc<Self>, Error> {
        static GROUPS: Mutex<Vec<(runtime::Id, Weak<Group>)>> = Mutex::new(Vec::new());

        let id = current_runtime()?.id();
        let mut groups = lock(&GROUPS);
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

    /// The line for a new loop: the shortest. A further one is started only when none is empty, and one that has failed is
    /// replaced. All are on the runtime of the first.
    pub fn shortest_line(&self) -> Result<Arc<OpenLine>, Error> {
        let mut lines = lock(&self.lines);
        let lines = lines.as_mut().ok_or(Error::HostShutDown {})?;
        let runtime = lines.first().map_or_else(current_runtime, |line| Ok(line.home().runtime().clone()))?;
        lines.retain(|line| !line.has_failed());
        let has_room = lines.len() * WORKERS_PER_LINE < runtime.metrics().num_workers();
        match lines.iter().min_by_key(|line| line.loops()) {
            Some(shortest) if !has_room || shortest.loops() == 0 => Ok(shortest.clone()),
            _ => {
                let _runtime = runtime.enter();
                self.start().inspect(|line| lines.push(line.clone()))
            }
        }
    }

    fn start(&self) -> Result<Arc<OpenLine>, Error> {
        let Actors { open, exit } = Actors::start(self.rules.pacing, self.tally.clone(), self.threads.clone())?;
        let mut exits = lock(&self.exits.list);
        exits.retain(|exit| !exit.is_over());
        exits.push(exit);
        Ok(open)
    }

    /// Starts no line again, and waits for the actors, which exit after their last loop.
    pub async fn close(&self) {
        drop(lock(&self.lines).take());
        self.exits.wait().await;
    }
}
