//! The threads that write the process's recordings and snapshots, and the real-time timer that goes with them.
//!
//! They belong to no runtime, so they go on while one is stuck, and keep real time where tokio's is paused.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::sync::oneshot;

use crate::base::fence::{self, lock};

/// How many threads write while none is stuck: enough to let a disk merge their syncs. Each holds one file open.
const THREADS: usize = 8;

/// How many more there may be for each one that is stuck. With one, a hundred stalled writers would take a dozen turns
/// to get out of a healthy one's way.
const THREADS_PER_STUCK: usize = 3;

/// How many there may be in all.
const MAX_THREADS: usize = 1_024;

/// Once a runtime that shuts down has given up on a write, no other is waited for in this time.
const IMPATIENT_FOR: Duration = Duration::from_secs(10);

/// How often the watcher looks for stuck threads, while work is waiting.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// A thread that has had nothing to do for this long ends.
const IDLE_LIMIT: Duration = Duration::from_secs(5);

type Work = Box<dyn FnOnce() + Send>;

struct Pool {
    /// Each with how long it may take before its thread counts as stuck.
    queue: VecDeque<(Duration, Work)>,
    /// For each thread that is at work, when it will count as stuck, and its number.
    busy: Vec<(Instant, u64)>,
    threads: usize,
    timers: BTreeMap<(Instant, u64), Work>,
    last_number: u64,
    /// When the watcher will next look by itself; `None` if there is no watcher.
    watcher_wakes: Option<Instant>,
    /// Work is waiting, every thread is stuck, and no further one can be had.
    jammed: bool,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    queue: VecDeque::new(),
    busy: Vec::new(),
    threads: 0,
    timers: BTreeMap::new(),
    last_number: 0,
    watcher_wakes: None,
    jammed: false,
});
static WORK_CAME: Condvar = Condvar::new();
static LOOK_SOONER: Condvar = Condvar::new();

/// Runs work that blocks, in its turn. If it takes longer than `patience`, its thread is replaced.
pub(crate) fn run(patience: Duration, work: impl FnOnce() + Send + 'static) {
    let mut pool = lock(&POOL);
    pool.queue.push_back((patience, Box::new(work)));
    WORK_CAME.notify_one();
    if pool.queue.len() > pool.threads - pool.busy.len() {
        let now = Instant::now();
        let time = if pool.threads < THREADS { now } else { now + LOOK_EVERY };
        // Where there is no watcher, the next call tries again.
        pool.wake_watcher_by(time).ok();
    }
}

/// Calls `quick` at this time, on the watcher's thread.
pub(crate) fn at(time: Instant, quick: impl FnOnce() + Send + 'static) -> io::Result<(Instant, u64)> {
    let mut pool = lock(&POOL);
    pool.wake_watcher_by(time)?;
    pool.last_number += 1;
    let key = (time, pool.last_number);
    pool.timers.insert(key, Box::new(quick));
    Ok(key)
}

/// Blocks until a write is done, or has taken too long.
pub(crate) fn wait_before_exit(patience: Duration, is_done: impl Fn() -> bool) {
    static GAVE_UP: Mutex<Option<Instant>> = Mutex::new(None);
    let began = Instant::now();
    if lock(&GAVE_UP).is_some_and(|time| time.elapsed() < IMPATIENT_FOR) {
        return;
    }
    while !is_done() {
        if began.elapsed() > patience {
            *lock(&GAVE_UP) = Some(Instant::now());
            return;
        }
        thread::sleep(Duration::from_micros(100));
    }
}

pub(crate) fn is_jammed() -> bool {
    lock(&POOL).jammed
}

/// Sleeps in real time. It ends at once if the system has no thread to spare for that.
pub(crate) async fn sleep(duration: Duration) {
    struct Cancel((Instant, u64));

    impl Drop for Cancel {
        fn drop(&mut self) {
            lock(&POOL).timers.remove(&self.0);
        }
    }

    let Some(time) = Instant::now().checked_add(duration) else { return std::future::pending().await };
    let (ring, rang) = oneshot::channel::<()>();
    if let Ok(_cancel) = at(time, move || drop(ring)).map(Cancel) {
        rang.await.ok();
    }
}

/// Waits until `limit` after the work began, which `began` tells once it has. Work that cannot begin is not waited for.
pub(crate) async fn overrun(limit: Duration, began: impl Fn() -> Option<Instant>) {
    let mut left = limit;
    loop {
        sleep(left).await;
        left = match began() {
            Some(began) if began.elapsed() < limit => limit.saturating_sub(began.elapsed()),
            None if !is_jammed() => limit.max(LOOK_EVERY),
            _ => return,
        };
    }
}

impl Pool {
    fn wake_watcher_by(&mut self, time: Instant) -> io::Result<()> {
        match self.watcher_wakes {
            Some(wakes) if wakes <= time => return Ok(()),
            Some(_) => LOOK_SOONER.notify_one(),
            None => drop(
                thread::Builder::new()
                    .name("frameloop-watch".into())
                    .spawn(watch)
                    .inspect_err(|_| self.jammed = true)?,
            ),
        }
        self.watcher_wakes = Some(time);
        Ok(())
    }

    fn stuck(&self, now: Instant) -> usize {
        self.busy.iter().filter(|(stuck_from, _)| *stuck_from <= now).count()
    }

    fn allowed(&self, now: Instant) -> usize {
        (THREADS + THREADS_PER_STUCK * self.stuck(now)).min(MAX_THREADS)
    }

    fn add_threads(&mut self, now: Instant) {
        let wanted = (self.busy.len() + self.queue.len()).min(self.allowed(now));
        while self.threads < wanted && thread::Builder::new().name("frameloop-write".into()).spawn(write).is_ok() {
            self.threads += 1;
        }
        self.jammed = !self.queue.is_empty() && self.stuck(now) == self.threads;
    }
}

fn wait(changed: &Condvar, pool: MutexGuard<'static, Pool>, limit: Duration) -> (MutexGuard<'static, Pool>, bool) {
    let (pool, waited) = changed.wait_timeout(pool, limit).unwrap_or_else(PoisonError::into_inner);
    (pool, waited.timed_out())
}

/// Fires the timers, and adds threads for work that is waiting.
fn watch() {
    let mut pool = lock(&POOL);
    let mut was_idle = false;
    loop {
        let now = Instant::now();
        let later = pool.timers.split_off(&(now, u64::MAX));
        let due = std::mem::replace(&mut pool.timers, later);
        if !due.is_empty() {
            pool.watcher_wakes = Some(now);
            drop(pool);
            for call in due.into_values() {
                fence::quietly(call);
            }
            pool = lock(&POOL);
        }
        pool.add_threads(now);

        let next_timer = pool.timers.first_key_value().map(|((time, _), _)| *time);
        let next = next_timer.into_iter().chain((!pool.queue.is_empty()).then(|| now + LOOK_EVERY)).min();
        if next.is_none() && was_idle {
            pool.watcher_wakes = None;
            return;
        }
        let wakes = *pool.watcher_wakes.insert(next.unwrap_or(now + IDLE_LIMIT));
        (pool, was_idle) = wait(&LOOK_SOONER, pool, wakes.saturating_duration_since(Instant::now()));
        was_idle &= next.is_none();
    }
}

fn write() {
    let mut pool = lock(&POOL);
    let mut was_idle = false;
    // A thread that was stuck and has come free may be one too many.
    while pool.threads <= THREADS || pool.threads <= pool.allowed(Instant::now()) {
        match pool.queue.pop_front() {
            Some((patience, work)) => {
                pool.last_number += 1;
                let entry = (Instant::now() + patience, pool.last_number);
                pool.busy.push(entry);
                drop(pool);
                fence::quietly(work);
                pool = lock(&POOL);
                was_idle = false;
                pool.busy.retain(|other| *other != entry);
            }
            None if was_idle => break,
            None => (pool, was_idle) = wait(&WORK_CAME, pool, IDLE_LIMIT),
        }
    }
    pool.threads -= 1;
    if !pool.queue.is_empty() {
        WORK_CAME.notify_one();
        pool.wake_watcher_by(Instant::now()).ok();
    }
}
