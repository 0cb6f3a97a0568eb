//! One kind of match that a node runs: the user's functions, and the threads that the first of them runs on.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::BoxError;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::base::busy::{Busy, Token};
use crate::base::{apart, lock};
use crate::local::any_builder::AnyBuilder;
use crate::local::finished::Finished;
use crate::local::start::{Start, UserFuture};
use crate::model::settings::WAIT_FOR_BATCH;
use crate::store::SLOWEST_BYTES_PER_SECOND;

/// More calls at once would take the cores from the matches that run. One that is slow no longer counts.
const CALLS_AT_ONCE: usize = 8;
/// A call is slow after this long, and the time to read its checkpoint.
const QUICK: Duration = Duration::from_millis(20);
/// This also counts the calls that were given up, and have not returned.
const MAX_THREADS: usize = 512;
const MAX_REMEMBERED_VERSIONS: usize = 1_024;

pub(crate) type MakeBuilder = dyn Fn(&mut Start) -> Result<Box<dyn AnyBuilder>, BoxError> + Send + Sync;
pub(crate) type OnFinished = dyn Fn(Finished) -> UserFuture + Send + Sync;

pub(crate) struct Kind {
    pub name: String,
    pub on_finished: Option<Arc<OnFinished>>,
    make_builder: Arc<MakeBuilder>,
    time_limit: Duration,
    calls: Semaphore,
    threads: Arc<Semaphore>,
    /// The matches for which a call was given up, and has not returned.
    stuck: Mutex<Busy<String>>,
    /// Whether it restores a game version, for those that have been asked about.
    fits: Mutex<HashMap<String, bool>>,
}

impl Kind {
    pub fn new(name: String, make_builder: Arc<MakeBuilder>, time_limit: Duration) -> Self {
        Self {
            name,
            on_finished: None,
            make_builder,
            time_limit,
            calls: Semaphore::new(CALLS_AT_ONCE),
            threads: Arc::new(Semaphore::new(MAX_THREADS)),
            stuck: Mutex::default(),
            fits: Mutex::default(),
        }
    }

    /// Runs `work`, which calls the kind's function for the match of this name, on a thread that may block. It gets extra
    /// time to read a checkpoint of `bytes`. If it is given up, it still runs to its end.
    pub async fn call<T: Send + 'static>(
        &self,
        name: &str,
        bytes: usize,
        work: impl FnOnce(&MakeBuilder) -> T + Send + 'static,
    ) -> Result<T, String> {
        let name = name.to_owned();
        if lock(&self.stuck).contains(&name) {
            return Err("its kind's function has still not returned from an earlier call".into());
        }
        let turn = self.calls.acquire().await;
        let Ok(thread) = self.threads.clone().try_acquire_owned() else {
            return Err(format!("{MAX_THREADS} calls of its kind's function have not returned"));
        };
        let token = Token::default();
        let held = (thread, token.clone());
        let make_builder = self.make_builder.clone();
        let work = apart::run_uncounted(move || {
            let _held = held;
            work(&*make_builder)
        });
        let reading = Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_PER_SECOND);
        let limit = self.time_limit + reading;
        let mut work = pin!(timeout(limit, work));
        let quick = timeout((QUICK + reading).min(WAIT_FOR_BATCH), &mut work).await;
        drop(turn);
        let done = match quick {
            Ok(done) => done,
            Err(_) => work.await,
        };
        match done {
            Ok(done) => done.map_err(|panic| format!("its kind's function did not return: {panic}")),
            Err(_) => {
                lock(&self.stuck).insert(name, &token);
                Err(format!("its kind's function has not returned in {limit:.1?} (see NodeBuilder::max_start_time)"))
            }
        }
    }

    /// Whether it restores this game version, if that is known.
    pub fn fits(&self, version: &str) -> Option<bool> {
        lock(&self.fits).get(version).copied()
    }

    pub fn note_fit(&self, version: &str, fits: bool) {
        let mut known = lock(&self.fits);
        if known.len() == MAX_REMEMBERED_VERSIONS {
            known.clear();
        }
        let is_news = known.insert(version.into(), fits).is_none();
        drop(known);
        if is_news && !fits {
            tracing::warn!(
                kind = self.name,
                game_version = version,
                "this node cannot restore such matches, and takes none"
            );
        }
    }

    /// The game versions that it is known not to restore.
    pub fn unfit_versions(&self) -> Vec<String> {
        lock(&self.fits).iter().filter(|(_, fits)| !**fits).map(|(version, _)| version.clone()).collect()
    }
}
