//! A loop that saves itself: at its end, and from time to time.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Notify};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

use super::capture::Capture;
use super::destination::{Destination, Store};
use super::last_save::LastSavePlan;
use super::own_thread;
use super::save_file::{Save, SaveFile};
use super::snapshot::Snapshot;
use crate::base::log::log;
use crate::base::wait::{BoxFuture, race};
use crate::base::woken;
use crate::driver::EndSave;
use crate::link::{Command, Link, metrics};
use crate::model::{AnyValue, Codec, Ending, Error, ReplayError, SaveId};
use crate::sim::{Listener, Sim, SimEvent};
use crate::storage::format::codec::Overwrite;

/// A save takes about as long as the shortest period.
pub(crate) const MIN_PERIOD_MS: usize = 1;
pub(crate) const MAX_PERIOD_MS: usize = 86_400_000;

/// What a builder has asked for.
pub(crate) struct AutosaveRules {
    pub codec: Codec,
    /// For a restore. Knowing how to write the state, it sees more renamed fields than one that can only read it.
    pub overwrite: Option<Overwrite>,
    pub on_end: Option<PathBuf>,
    pub to_file: Option<(PathBuf, Duration)>,
    pub to_store: Option<(Arc<Store>, Duration)>,
}

/// The same, with its files claimed.
pub(crate) struct Autosave {
    codec: Codec,
    /// All of them get the last save.
    destinations: VecDeque<Destination>,
    every: Option<(Destination, Duration)>,
}

impl AutosaveRules {
    pub fn period(&self) -> Option<Duration> {
        self.to_file.as_ref().map(|(_, period)| *period).or(self.to_store.as_ref().map(|(_, period)| *period))
    }

    /// `restored` is the snapshot that the builder has been given.
    pub fn claim(self, link: &Arc<Link>, restored: Option<SaveId>) -> Result<Autosave, ReplayError> {
        let claim =
            |path: PathBuf| Ok(SaveFile::claim(&path, link, restored)?.map(|file| Destination::File(file.into())));
        let every = match (self.to_file, self.to_store) {
            (Some(_), Some(_)) => return Err(ReplayError::misuse("use either save_every or store_every, not both")),
            (Some((path, period)), None) => claim(path)?.map(|file| (file, period)),
            (None, store) => store.map(|(store, period)| (Destination::Store(store), period)),
        };
        let on_end = self.on_end.map_or(Ok(None), claim)?;
        let destinations = on_end.into_iter().chain(every.as_ref().map(|(to, _)| to.clone())).collect();
        Ok(Autosave { codec: self.codec, destinations, every })
    }
}

impl Autosave {
    pub fn files(&self) -> impl Iterator<Item = &SaveFile> {
        self.destinations.iter().filter_map(|to| if let Destination::File(file) = to { Some(&**file) } else { None })
    }

    pub fn install(self, sim: &mut Sim, link: &Arc<Link>) -> Box<dyn EndSave> {
        let Self { codec, destinations, every } = self;
        let turn = link.save_turn.get_or_init(Arc::default).clone();
        metrics::introduce_saves(&link.about);
        let changed = Arc::<Notify>::default();
        let saver = |to| Saver { link: link.clone(), changed: changed.clone(), turn: turn.clone(), codec, to };
        if own_thread::outlasts_spawner(link) {
            let savers: Vec<_> = destinations.iter().cloned().map(saver).collect();
            own_thread::at_spawners_exit(link, async move {
                for saver in savers {
                    saver.save().await;
                }
            });
        }
        if let Some((to, period)) = every {
            let home = link.mailbox.home();
            let task = home.runtime().spawn(saver(to).run(home.now(), period));
            sim.add_listener(ChangeListener { has_told: false, changed, task: Some(task) });
        }
        Box::new(LastSavePlan { link: link.clone(), codec, turn, to: destinations })
    }
}

/// Saves a loop that goes on running.
struct Saver {
    link: Arc<Link>,
    /// Notified at the first change after a snapshot.
    changed: Arc<Notify>,
    turn: Arc<Mutex<()>>,
    codec: Codec,
    to: Destination,
}

impl Saver {
    /// Saves on a beat of its own, and sets no timer while nothing has changed.
    async fn run(self, start: Instant, period: Duration) {
        // Multiples of the golden ratio spread any number of loops evenly over the period.
        let phase = (self.link.about.id.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1_u64 << 53) as f64;
        let mut beat = start + period.mul_f64(phase);
        let mut is_settled = false;
        loop {
            let due = async {
                if is_settled {
                    self.changed.notified().await;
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
            is_settled = self.link.is_held() && self.save().await;
        }
    }

    /// Says whether it is of no use to try again before something has changed.
    async fn save(&self) -> bool {
        let _turn = self.turn.lock().await;
        let snapshot = match self.take_snapshot().await {
            Ok(snapshot) => snapshot,
            Err(error) => return self.report(Err(error)),
        };
        // The match has gone on elsewhere meanwhile, and the store may have a later snapshot of it.
        if self.link.life.is_abandoned() {
            return true;
        }
        let frame = snapshot.frame();
        let is_broken = snapshot.stamp().is_broken;
        let saved = self.to.save(Save { snapshot, rejection: None }, self.link.about.grace).await;
        let is_held_back = is_broken && matches!(saved, Err(ReplayError::Unsaveable { .. }));
        matches!(saved, Ok(false)) || self.report(saved.map(|_| frame).map_err(Error::from)) || is_held_back
    }

    async fn take_snapshot(&self) -> Result<Snapshot, Error> {
        let link = self.link.clone();
        let changed = self.changed.clone();
        let codec = self.codec;
        let take = move |sim: &mut Sim, now| {
            // What has been told so far is in this snapshot, and whatever comes from here on tells again.
            std::pin::pin!(changed.notified()).enable();
            if let Some(listener) = sim.listener::<ChangeListener>() {
                listener.has_told = false;
            }
            for entry in sim.ports().iter() {
                entry.port.watch(&changed);
            }
            Ok(sim.at_present(|sim| Capture::new(sim, &link, now, codec, None))?)
        };
        let capture = self.link.ask(|reply| Command::call("save_every", |_| true, take, reply)).await?;
        Ok(capture.finish().await?)
    }

    /// Says whether the save has landed.
    fn report(&self, result: Result<u64, Error>) -> bool {
        match &result {
            Ok(_) => {}
            Err(Error::Ended { .. } | Error::Fault(_)) => return false,
            Err(error) => log!(error, "loop" = self.link.name(), "{error}; the loop goes on, and will be saved again"),
        }
        let has_landed = result.is_ok();
        self.link.report_save(result);
        has_landed
    }
}

/// Tells the task that there is something to save, and keeps the task from outliving the loop.
struct ChangeListener {
    /// Of a change since the last snapshot.
    has_told: bool,
    changed: Arc<Notify>,
    task: Option<JoinHandle<()>>,
}

impl Listener for ChangeListener {
    #[inline]
    fn hear(&mut self, event: &mut SimEvent<'_>) {
        let is_change = matches!(
            event,
            SimEvent::Changed(_) | SimEvent::Updated(_) | SimEvent::IdlingChanged | SimEvent::FrameBegan(_)
        );
        if is_change && !std::mem::replace(&mut self.has_told, true) {
            self.changed.notify_one();
            woken::share();
        }
    }

    fn ended(&mut self, _: &Ending, _: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        let task = self.task.take()?;
        Some(Box::pin(async move { drop(task.await) }))
    }
}

impl Drop for ChangeListener {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
        }
    }
}
