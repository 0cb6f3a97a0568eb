//! A loop that saves itself: at its end, and from time to time.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use super::Snapshot;
use super::capture::{Capture, SaveRules};
use super::landing::save_within;
use crate::base::fence;
use crate::base::log::log;
use crate::base::wait::{BoxFuture, expiry, race};
use crate::driver::EndSave;
use crate::link::{Command, Link};
use crate::model::{AnyValue, BoxError, Cause, Change, Encode, EndReason, Ending, Error, ReplayError, Timer};
use crate::sim::{Listener, Sim};

/// A save takes about as long as the shortest period.
pub(super) const MIN_PERIOD_MS: usize = 1;
pub(super) const MAX_PERIOD_MS: usize = 86_400_000;

/// What a builder has asked for.
pub(super) struct Autosave {
    pub encode: Encode,
    pub on_end: Option<Arc<Path>>,
    pub every: Option<(Destination, Duration)>,
}

#[derive(Clone)]
pub(super) enum Destination {
    File(Arc<Path>),
    Store(Arc<Store>),
}

type Store = dyn Fn(Snapshot) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync;

impl Destination {
    async fn save(&self, snapshot: Snapshot, limit: Duration) -> Result<(), ReplayError> {
        let store = match self {
            Self::File(path) => return save_within(snapshot, path.clone(), limit).await,
            Self::Store(store) => store,
        };
        let stored = async { Cause::of(fence::catch_future(async { store(snapshot).await }).await) };
        let stored = race(stored, async { Err(Cause::Timeout(expiry(Some(limit)).await)) }).await;
        stored.map_err(|cause| ReplayError::io("store the snapshot")(io::Error::other(format!("the store {cause}"))))
    }
}

/// A store is foreign code.
impl Drop for Destination {
    fn drop(&mut self) {
        if let Self::Store(store) = self {
            fence::discard(std::mem::replace(store, Arc::new(|_| Box::pin(async { Ok(()) }))));
        }
    }
}

/// What a loop shares with the task that saves it from time to time.
#[derive(Default)]
struct Unsaved {
    /// Notified at the first change after a snapshot.
    changed: Arc<Notify>,
    /// Held from a snapshot to its landing, so that none lands over a later one.
    turn: Mutex<()>,
}

impl Autosave {
    pub fn install(self, sim: &mut Sim, link: &Arc<Link>) -> EndSave {
        let (encode, grace, unsaved) = (self.encode, link.about.grace, Arc::<Unsaved>::default());
        let every = self.every.as_ref().map(|(to, _)| to.clone());
        let on_end = self.on_end.filter(|path| !matches!(&every, Some(Destination::File(same)) if same == path));
        let mut destinations: Vec<_> = on_end.map(Destination::File).into_iter().chain(every).collect();
        if let Some((to, period)) = self.every {
            let task = Periodic { link: link.clone(), rules: SaveRules::of(sim), unsaved: unsaved.clone(), encode, to };
            let home = link.mailbox.home();
            let task = home.runtime().spawn(task.run(home.now(), period));
            sim.add_listener(ChangeListener { has_told: false, unsaved: unsaved.clone(), task: Some(task) });
        }
        Box::new(move |sim, now, ending| {
            // Whoever hands a loop over has its snapshot, and decides what the store is told.
            destinations.retain(|to| matches!(to, Destination::File(_)) || ending.reason() != EndReason::HandedOver);
            if destinations.is_empty() {
                return Box::pin(async { Ok(()) });
            }
            let snapshot = Capture::new(sim, now, encode, Some(ending.reason())).map(Capture::finish);
            Box::pin(async move {
                let (snapshot, _turn, mut result) = (snapshot?, unsaved.turn.lock().await, Ok(()));
                for to in destinations {
                    result = result.and(to.save(snapshot.clone(), grace).await);
                }
                Ok(result?)
            })
        })
    }
}

struct Periodic {
    link: Arc<Link>,
    rules: Arc<SaveRules>,
    unsaved: Arc<Unsaved>,
    encode: Encode,
    to: Destination,
}

impl Periodic {
    /// Saves on a beat of its own, and sets no timer while nothing has changed.
    async fn run(self, start: Instant, period: Duration) {
        // Multiples of the golden ratio spread any number of loops evenly over the period.
        let phase = (self.link.about.id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1_u64 << 53) as f64;
        let (mut beat, mut is_saved) = (start + period.mul_f64(phase), false);
        loop {
            let due = async {
                if is_saved {
                    self.unsaved.changed.notified().await;
                }
                let missed =
                    Instant::now().checked_duration_since(beat).map(|late| late.as_nanos() % period.as_nanos());
                beat = missed.map_or(beat, |into_ns| Instant::now() + period - Duration::from_nanos(into_ns as u64));
                sleep_until(beat).await;
                true
            };
            let ending = async {
                self.link.life.asked_to_end().await;
                false
            };
            if !race(ending, due).await {
                return;
            }
            // The first beat can come before the actors have the loop.
            is_saved = self.link.is_held() && self.save().await.inspect_err(|error| self.report(error)).is_ok();
        }
    }

    async fn save(&self) -> Result<(), Error> {
        let (_turn, unsaved, encode) = (self.unsaved.turn.lock().await, self.unsaved.clone(), self.encode);
        let take = move |sim: &mut Sim, now| {
            // What has been told so far is in this snapshot, and whatever comes from here on tells again.
            std::pin::pin!(unsaved.changed.notified()).enable();
            sim.listener::<ChangeListener>().into_iter().for_each(|listener| listener.has_told = false);
            sim.ports().iter().for_each(|entry| entry.port.watch(&unsaved.changed));
            Ok(Capture::new(sim, now, encode, None)?.finish())
        };
        let snapshot = self.link.ask(|reply| Command::call("save_every", |_| true, take, reply)).await?;

        let (rules, ports) = (self.rules.clone(), self.link.about.ports.clone());
        let checked = tokio::task::spawn_blocking(move || rules.check_readable(&snapshot, &ports).map(|()| snapshot));
        let snapshot = checked.await.map_err(|error| ReplayError::io("read the snapshot back")(error.into()))??;
        // The match has gone on elsewhere meanwhile, and the store may have a later snapshot of it.
        if matches!(self.link.life.end_reason(), Some(EndReason::HandedOver | EndReason::Abandoned)) {
            return Ok(());
        }
        Ok(self.to.save(snapshot, self.link.about.grace).await?)
    }

    fn report(&self, error: &Error) {
        if !matches!(error, Error::Ended { .. } | Error::Fault(_)) {
            log!(error, "loop" = self.link.name(), "{error}; the loop goes on, and will be saved again");
        }
    }
}

/// Tells the task that there is something to save, and keeps the task from outliving the loop.
struct ChangeListener {
    /// Of a change since the last snapshot.
    has_told: bool,
    unsaved: Arc<Unsaved>,
    task: Option<JoinHandle<()>>,
}

impl ChangeListener {
    #[inline]
    fn tell(&mut self) {
        if !std::mem::replace(&mut self.has_told, true) {
            self.unsaved.changed.notify_one();
        }
    }
}

impl Listener for ChangeListener {
    fn changed(&mut self, _: &Change) {
        self.tell();
    }

    fn updated(&mut self, _: &mut AnyValue) {
        self.tell();
    }

    fn rewound(&mut self) {
        self.tell();
    }

    fn frame_began(&mut self, _: &Timer) {
        self.tell();
    }

    fn ended(&mut self, _: &Ending, _: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        let task = self.task.take()?;
        Some(Box::pin(async move { drop(task.await) }))
    }
}

impl Drop for ChangeListener {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
    }
}
