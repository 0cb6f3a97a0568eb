//! Which loops there are and how each is doing, at a bounded cost however often it is asked.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, Health, Host, Mode, Status, WeakHandle};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::natural;
use crate::error::Error;
use crate::view::Condition;

/// So few loops are looked through in a fraction of a millisecond, so every request does it afresh.
const FEW_LOOPS: usize = 256;

/// How long a census of more loops is reused.
const MAX_AGE: Duration = Duration::from_secs(1);

pub(crate) struct Loops {
    host: Option<Host>,
    singles: Vec<WeakHandle<dyn Any>>,
    single_names: BTreeMap<String, usize>,
    stuck_after: Duration,
    /// In a cluster, the order in which loops came to a node means nothing.
    sorts_by_name: bool,
    /// The last census of many loops, and when it was finished. It is locked during the next, so requests share that.
    latest: Arc<Mutex<Option<(Instant, Census)>>>,
}

/// Unless it is sorted: single loops in the order given, then the host's from the oldest, then its failed ones from the latest.
pub(crate) type Census = Arc<[Entry]>;

/// What a name leads to.
pub(crate) enum Found {
    Loop(AnyHandle),
    /// A fault ended it, and this is all that its host remembers.
    Failed(Arc<Status>),
}

enum Link {
    Loop(WeakHandle<dyn Any>),
    Failed(Arc<Status>),
}

pub(crate) struct Entry {
    pub name: String,
    /// In lower case, for searches.
    pub folded_name: String,
    pub condition: Condition,
    pub is_paused: bool,
    /// What it was doing, if that fails `/healthz`.
    pub trouble: Option<Box<Health>>,
    /// Set if it lives, and its latest save has failed.
    pub unsaved: Option<Box<Unsaved>>,
    link: Link,
}

pub(crate) struct Unsaved {
    pub saved_frame: Option<u64>,
    pub error: String,
}

impl Entry {
    fn new(status: &Status, health: Option<Health>, stuck_after: Duration, link: Link) -> Self {
        let condition = Condition::of(status, health.as_ref(), stuck_after);
        let unsaved = (health.as_ref().and_then(Health::save_error))
            .map(|error| Box::new(Unsaved { saved_frame: status.saved_frame(), error: error.to_string() }));
        let trouble = health.filter(|_| condition.fails_healthz()).map(Box::new);
        let name = status.name().into();
        let folded_name = status.name().to_lowercase();
        let is_paused = status.is_paused() && status.mode() != Mode::Ended;
        Self { name, folded_name, condition, is_paused, trouble, unsaved, link }
    }

    pub fn follow(&self) -> Option<Found> {
        match &self.link {
            Link::Loop(weak) => weak.upgrade().map(Found::Loop),
            Link::Failed(status) => Some(Found::Failed(status.clone())),
        }
    }
}

impl Loops {
    pub fn new(
        host: Option<Host>,
        singles: Vec<(String, WeakHandle<dyn Any>)>,
        stuck_after: Duration,
        sorts_by_name: bool,
    ) -> Result<Self, Error> {
        let (names, singles): (Vec<_>, Vec<_>) = singles.into_iter().unzip();
        let mut single_names = BTreeMap::new();
        for (index, name) in names.into_iter().enumerate() {
            if single_names.insert(name.clone(), index).is_some() {
                return Err(Error::RepeatedName { name });
            }
        }
        Ok(Self { host, singles, single_names, stuck_after, sorts_by_name, latest: Arc::default() })
    }

    pub fn find(&self, name: &str) -> Option<Found> {
        let failed = || self.failed().find(|status| status.name() == name).map(|status| Found::Failed(status.into()));
        self.handle(name).map(Found::Loop).or_else(failed)
    }

    fn handle(&self, name: &str) -> Option<AnyHandle> {
        self.single(name).or_else(|| self.host.as_ref()?.find(name))
    }

    fn single(&self, name: &str) -> Option<AnyHandle> {
        self.singles[*self.single_names.get(name)?].upgrade()
    }

    fn failed(&self) -> impl Iterator<Item = Status> {
        self.host.iter().flat_map(Host::failed_loops).rev()
    }

    pub async fn census(self: &Arc<Self>) -> Census {
        if self.singles.len() + self.host.as_ref().map_or(0, Host::len) <= FEW_LOOPS {
            return self.take_census();
        }
        let mut latest = self.latest.clone().lock_owned().await;
        if let Some((_, census)) = latest.as_ref().filter(|(then, _)| then.elapsed() < MAX_AGE) {
            return census.clone();
        }
        // Off the workers, which may be the game's. The lock goes along, in case the client hangs up.
        let loops = self.clone();
        let take = move || {
            let census = loops.take_census();
            *latest = Some((Instant::now(), census.clone()));
            census
        };
        // A runtime that is shutting down starts no blocking task.
        tokio::task::spawn_blocking(take).await.unwrap_or_else(|_| self.take_census())
    }

    fn take_census(&self) -> Census {
        let singles = self.singles.iter().filter_map(WeakHandle::upgrade);
        let hosted = self.host.iter().flat_map(Host::loops).filter(|handle| self.single(handle.name()).is_none());
        let living = singles.chain(hosted).map(|handle| {
            Entry::new(&handle.status(), Some(handle.health()), self.stuck_after, Link::Loop(handle.downgrade()))
        });
        // A name leads to one loop only: the living one, or else the last to fail.
        let mut seen = HashSet::new();
        let failed = self.failed().filter(|status| self.handle(status.name()).is_none());
        let failed = failed.filter(|status| seen.insert(status.name().to_owned())).map(Arc::new);
        let failed = failed.map(|status| Entry::new(&status, None, self.stuck_after, Link::Failed(status.clone())));
        let mut entries: Vec<_> = living.chain(failed).collect();
        if self.sorts_by_name {
            entries.sort_by(|a, b| natural::compare(&a.name, &b.name));
        }
        entries.into()
    }
}
