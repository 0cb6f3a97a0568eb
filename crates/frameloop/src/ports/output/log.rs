//! The events behind an output, and what a loop sees of them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use super::cursor::LoopRun;
use super::reader::{Position, Why};
use super::{Cursor, Event, RecvError};
use crate::base::fence::{self, lock};
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::base::numbers::random_id;
use crate::model::{AnyValue, Codec, EndReason, PortKind, ReplayError, Tick};
use crate::ports::{Encoder, Loading, Port, PortBase, PortData, Saveable};

/// Room for up to this many bytes of events is taken with the first, so that later ones allocate nothing.
const RESERVED_BYTES: usize = 1 << 20;

/// How many runs of the loop an output remembers, of those that sent events. A reader with an older cursor starts at 1.
const MAX_RUNS: usize = 1_024;

/// Marks a pair of a snapshot's counts as a run's first number and its id.
const IS_RUN: u64 = 1 << 63;

pub(crate) struct EventLog<T> {
    pub(super) base: PortBase,
    /// How many are kept, for a look without the lock.
    depth: AtomicUsize,
    state: Mutex<State<T>>,
    pub(super) released: Notify,
}

struct State<T> {
    /// In order. The numbers can have gaps after an upgrade.
    kept: VecDeque<Event<T>>,
    sent: u64,
    /// Oldest first. The last is the present one.
    runs: Vec<LoopRun>,
    /// Readers see no later number than this.
    released: u64,
    ended: bool,
    has_warned: bool,
}

impl<T> EventLog<T> {
    pub(super) fn new(name: &str, capacity: usize, codec: Option<Codec>) -> Self {
        let runs = vec![LoopRun { first: 1, id: random_id() }];
        let state = State { kept: VecDeque::new(), sent: 0, runs, released: 0, ended: false, has_warned: false };
        let base = PortBase::new::<T>(PortKind::Output, name, capacity, codec);
        Self { base, depth: AtomicUsize::new(0), state: Mutex::new(state), released: Notify::new() }
    }

    pub(super) fn last_number(&self) -> u64 {
        lock(&self.state).released
    }

    pub(super) fn cursor(&self, next: u64) -> Cursor {
        Cursor::new(next, &lock(&self.state).runs)
    }

    pub(super) fn push(&self, tick: &mut Tick, value: T) {
        let is_declared = self.base.is_of(tick);
        let capacity = self.base.capacity;
        let mut state = lock(&self.state);
        if state.kept.capacity() == 0 {
            state.kept.reserve_exact(capacity.min(RESERVED_BYTES / size_of::<Event<T>>()));
        }
        let oldest = if state.kept.len() >= capacity { state.kept.pop_front() } else { None };
        state.sent = state.sent.saturating_add(1);
        let event = Event { number: state.sent, frame: tick.frame(), branch: tick.branch(), value };
        state.kept.push_back(event);
        self.depth.store(state.kept.len(), Ordering::Relaxed);
        let warn = !is_declared && tick.owner().is_some() && !std::mem::replace(&mut state.has_warned, true);
        drop(state);

        if warn {
            let name = tick.owner().map(|owner| &**owner.name());
            let output = &self.base.name;
            log!(warn, "loop" = name, "the output {output:?} is not this loop's: declare it with Builder::output");
        }
        if is_declared {
            tick.requests.events = true
        } else {
            self.release_events()
        }
        drop(oldest);
    }

    fn release_events(&self) {
        let mut state = lock(&self.state);
        let is_news = state.released < state.sent;
        state.released = state.sent;
        drop(state);
        if is_news {
            self.released.notify_waiters();
        }
    }

    /// What a reader gets that stands at `position`, which moves on; or `None` if it must wait.
    pub(super) fn read(&self, position: &mut Position) -> Option<Result<Event<T>, RecvError>>
    where
        T: Clone,
    {
        let state = lock(&self.state);
        let error = |why| Err(RecvError { output: self.base.name.clone(), why });
        if let Position::Cursor(cursor) = position
            && state.released > 0
        {
            *position = Position::Number(cursor.first_unseen(&state.runs));
        }
        let next = match position {
            Position::Number(next) if *next <= state.released && *next < u64::MAX => Some(next),
            _ => None,
        };
        let Some(next) = next else {
            let why = if state.ended { Why::Ended } else { Why::OwnLoop };
            drop(state);
            return (why == Why::Ended || self.base.loop_id().is_some_and(Inside::is)).then(|| error(why));
        };
        let found = state.kept.get(state.kept.partition_point(|event| event.number < *next));
        if let Some(event) = found.filter(|event| event.number == *next).cloned() {
            *next += 1;
            return Some(Ok(event));
        }
        let resume = found.map_or(u64::MAX, |event| event.number).min(state.released.saturating_add(1));
        drop(state);
        let missed = resume - std::mem::replace(next, resume);
        self.base.count_refusals(missed);
        Some(error(Why::Missed(missed)))
    }
}

impl<T: Send + 'static> Port for EventLog<T> {
    fn base(&self) -> &PortBase {
        &self.base
    }

    fn depth(&self) -> usize {
        self.depth.load(Ordering::Relaxed)
    }

    fn frame_ended(&self) {
        self.release_events();
    }

    fn seal(&self, _: EndReason) {
        self.close();
    }

    /// The events stay, for the readers.
    fn close(&self) {
        let mut state = lock(&self.state);
        state.released = state.sent;
        state.ended = true;
        drop(state);
        self.released.notify_waiters();
    }
}

impl<T: Send + 'static> Saveable for EventLog<T> {
    /// Each event is noted with its number and its frame. None is added between frames. The counts are pairs of a number
    /// and a branch: the first event of each branch, and at the end the number of the last event sent, with 0. Pairs for the runs
    /// follow.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError> {
        if saved.counts.is_empty() {
            // The lock is held for one at a time, so that readers can go on.
            for index in (0..self.depth()).filter(|_| self.base.codec.is_some()) {
                if let Some(event) = lock(&self.state).kept.get(index) {
                    saved.values.push(([event.number, event.frame], encode(&event.value)?));
                    if saved.counts.last().map_or(0, |branch| *branch) != event.branch {
                        saved.counts.extend([event.number, event.branch]);
                    }
                }
            }
            let state = lock(&self.state);
            saved.counts.extend([state.sent, 0]);
            for run in state.runs.iter().filter(|run| run.first <= state.sent) {
                saved.counts.extend([run.first | IS_RUN, run.id]);
            }
        }
        Ok(())
    }

    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        let pairs = data.counts.as_chunks::<2>().0.iter().copied();
        let (runs, starts): (Vec<_>, Vec<_>) = pairs.partition(|[number, _]| number & IS_RUN != 0);
        let sent = starts.iter().map(|[number, _]| *number).max().unwrap_or(0);
        let starts: BTreeMap<_, _> =
            starts.iter().filter(|[_, branch]| *branch > 0).map(|&[n, branch]| (n, branch)).collect();
        let event = |([number, frame], value): ([u64; 2], Box<AnyValue>)| {
            let branch = starts.range(..=number).next_back().map_or(0, |(_, branch)| *branch);
            Some(Event { number, frame, branch, value: *value.downcast().ok()? }).filter(|_| number <= sent)
        };
        let mut kept: Vec<Event<T>> = data.values.into_iter().filter_map(event).collect();
        kept.sort_by_key(Event::number);
        fence::discard_all(kept.drain(..kept.len().saturating_sub(self.base.capacity)));
        Ok(Box::new(move || {
            let mut state = lock(&self.state);
            let before = std::mem::replace(&mut state.kept, kept.into());
            state.sent = sent;
            state.runs = runs_after_restore(&runs, sent);
            self.depth.store(state.kept.len(), Ordering::Relaxed);
            drop(state);
            self.release_events();
            fence::discard_all(before);
        }))
    }
}

/// The saved runs, and a new one.
fn runs_after_restore(saved: &[[u64; 2]], sent: u64) -> Vec<LoopRun> {
    let mut runs: Vec<_> = saved.iter().map(|&[first, id]| LoopRun { first: first & !IS_RUN, id }).collect();
    // A file from before format 3 lists none.
    if runs.is_empty() && sent > 0 {
        runs.push(LoopRun { first: 1, id: 0 });
    }
    // An upgrade can merge two outputs.
    runs.sort_by_key(|run| run.first);
    runs.push(LoopRun { first: sent.saturating_add(1), id: random_id() });
    runs.split_off(runs.len().saturating_sub(MAX_RUNS))
}

impl<T> Drop for EventLog<T> {
    fn drop(&mut self) {
        fence::discard_all(std::mem::take(&mut lock(&self.state).kept));
    }
}
