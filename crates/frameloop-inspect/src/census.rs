//! Which loops there are and how each is doing, at a bounded cost however often it is asked.

use std::any::Any;
use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::{AnyHandle, Health, Host, Mode, WeakHandle};
use tokio::time::Instant;

use crate::view::Condition;
use crate::{Error, lock};

/// So few loops are looked through in a fraction of a millisecond, so every request does it afresh.
const FEW_LOOPS: usize = 256;

/// How long a census of more loops is reused.
const MAX_AGE: Duration = Duration::from_secs(1);

/// A host forgets a loop when it ends. This many stay listed, so that a fault can still be read.
const MAX_ENDED: usize = 64;

pub(crate) struct Loops {
    host: Option<Host>,
    singles: Vec<WeakHandle<dyn Any>>,
    single_names: BTreeMap<String, usize>,
    stuck_after: Duration,
    latest: Mutex<Arc<Census>>,
    /// Held while a large census is taken, so that requests share one. It holds when the last was finished.
    taking: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

/// Single loops in the order given, then the host's from the oldest, then those that have left the host.
#[derive(Default)]
pub(crate) struct Census(pub Vec<Entry>);

pub(crate) struct Entry {
    pub name: String,
    /// In lower case, for searches.
    pub folded_name: String,
    pub handle: WeakHandle<dyn Any>,
    pub condition: Condition,
    pub mode: Mode,
    /// What it was doing, if that fails `/healthz`.
    pub trouble: Option<Box<Health>>,
}

impl Loops {
    pub fn new(
        host: Option<Host>,
        singles: Vec<(String, WeakHandle<dyn Any>)>,
        stuck_after: Duration,
    ) -> Result<Self, Error> {
        let (names, singles): (Vec<_>, Vec<_>) = singles.into_iter().unzip();
        let mut single_names = BTreeMap::new();
        for (index, name) in names.into_iter().enumerate() {
            if single_names.insert(name.clone(), index).is_some() {
                return Err(Error::RepeatedName { name });
            }
        }
        let loops = Self { host, singles, single_names, stuck_after, latest: Mutex::default(), taking: Arc::default() };
        loops.take_census();
        Ok(loops)
    }

    fn host(&self) -> Option<&Host> {
        self.host.as_ref()
    }

    pub fn find(&self, name: &str) -> Option<AnyHandle> {
        let ended = || self.latest().0.iter().rfind(|entry| entry.name == name)?.handle.upgrade();
        self.single(name).or_else(|| self.host()?.find(name)).or_else(ended)
    }

    fn single(&self, name: &str) -> Option<AnyHandle> {
        self.singles[*self.single_names.get(name)?].upgrade()
    }

    fn latest(&self) -> Arc<Census> {
        lock(&self.latest).clone()
    }

    pub async fn census(self: &Arc<Self>) -> Arc<Census> {
        if self.singles.len() + self.host().map_or(0, Host::len) <= FEW_LOOPS {
            return self.take_census();
        }
        let mut taken_at = self.taking.clone().lock_owned().await;
        if taken_at.is_none_or(|then| then.elapsed() >= MAX_AGE) {
            // Off the workers, which may be the game's. The lock goes along, in case the client hangs up.
            let loops = self.clone();
            let take = move || {
                loops.take_census();
                *taken_at = Some(Instant::now());
            };
            tokio::task::spawn_blocking(take).await.ok();
        }
        self.latest()
    }

    fn take_census(&self) -> Arc<Census> {
        let singles = self.singles.iter().filter_map(WeakHandle::upgrade);
        let hosted = self.host().map(Host::loops).unwrap_or_default();
        let hosted = hosted.into_iter().filter(|handle| self.single(handle.name()).is_none());
        let mut entries: Vec<_> = singles.chain(hosted).map(|handle| self.entry(&handle)).collect();

        let names: HashSet<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let before = self.latest();
        let gone = before.0.iter().filter(|entry| !names.contains(entry.name.as_str()));
        let mut ended: Vec<_> = gone.filter_map(|entry| Some(self.entry(&entry.handle.upgrade()?))).collect();
        ended.sort_by_key(|entry| entry.condition);
        entries.extend(ended.into_iter().take(MAX_ENDED));

        let census = Arc::new(Census(entries));
        *lock(&self.latest) = census.clone();
        census
    }

    fn entry(&self, handle: &AnyHandle) -> Entry {
        let (status, health) = (handle.status(), handle.health());
        let condition = Condition::of(&status, &health, self.stuck_after);
        Entry {
            name: handle.name().into(),
            folded_name: handle.name().to_lowercase(),
            handle: handle.downgrade(),
            condition,
            mode: status.mode(),
            trouble: condition.fails_healthz().then(|| health.into()),
        }
    }
}
