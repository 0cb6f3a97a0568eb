//! A job's open requests, the work on them, and what a loop sees of both.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{JobAnswer, JobCodecs};
use crate::base::fence::{self, Discarded, lock};
use crate::base::wait::{BoxFuture, expiry, race};
use crate::model::{AnyValue, Cause, JobError, PortKind, ReplayError, Tasks, Tick};
use crate::ports::{
    Counts, Encoder, Exchange, Loading, Port, PortBase, PortData, Replayed, Saveable, SendError, SendErrorKind,
};

pub(super) type JobWork<Q, A> = Box<dyn Fn(Q) -> BoxFuture<'static, Result<A, Cause>> + Send + Sync>;

pub(super) struct OpenRequests<Q, A> {
    pub base: PortBase,
    pub timeout: Mutex<Option<Duration>>,
    work: JobWork<Q, A>,
    state: Mutex<State<Q, A>>,
    tasks: Mutex<Tasks>,
}

/// By their numbers, which count from the loop's start or restore; each with the frame that made it.
type Open<Q> = BTreeMap<u64, (u64, Q)>;

struct State<Q, A> {
    open: Open<Q>,
    /// How many of them are out, to be saved.
    lent: usize,
    started: u64,
    /// In the order in which they came.
    answers: VecDeque<JobAnswer<A>>,
    handled: u64,
    /// How often the loop has gone on from an earlier frame. Work from before that has no answer.
    branches: u64,
    /// No work starts, and no answer is kept.
    closed: bool,
}

impl<Q, A> State<Q, A> {
    fn add(&mut self, frame: u64, request: Q) -> u64 {
        self.started += 1;
        self.open.insert(self.started, (frame, request));
        self.started
    }

    fn counts(&self) -> Counts {
        Counts { accepted: self.handled + self.answers.len() as u64, gone: self.handled }
    }
}

impl<Q: Clone + Send + 'static, A: Send + 'static> OpenRequests<Q, A> {
    pub fn new(name: &str, limit: usize, codecs: JobCodecs, work: JobWork<Q, A>) -> Self {
        let (codec, answer_codec) = codecs.unzip();
        let state = State {
            open: BTreeMap::new(),
            lent: 0,
            started: 0,
            answers: VecDeque::new(),
            handled: 0,
            branches: 0,
            closed: false,
        };
        let mut base = PortBase::new::<Q>(PortKind::Job, name, limit, codec);
        base.recorded_codec = answer_codec;
        Self { base, timeout: Mutex::new(None), work, state: Mutex::new(state), tasks: Mutex::default() }
    }

    pub fn start(self: &Arc<Self>, tick: &Tick, request: Q) -> Result<(), SendError<Q>> {
        let is_own = self.base.is_of(tick);
        if !is_own && (tick.owner().is_some() || self.base.loop_id().is_some()) {
            return Err(SendError::new(&self.base, request, SendErrorKind::NoHandler));
        }
        // Only its own loop's systems change the count, one at a time.
        if self.depth() >= self.base.capacity {
            self.base.count_refusals(1);
            return Err(SendError::new(&self.base, request, SendErrorKind::Full));
        }
        let copy = (is_own && !tick.is_replay()).then(|| request.clone());
        let number = lock(&self.state).add(tick.frame(), request);
        if let Some(request) = copy {
            self.run(number, tick.frame(), request);
        }
        Ok(())
    }

    fn run(self: &Arc<Self>, number: u64, frame: u64, request: Q) {
        let Some(owner) = self.base.owner() else { return };
        let requests = self.clone();
        let timeout = *lock(&self.timeout);
        let branches = lock(&self.state).branches;
        let task = async move {
            let work = async { fence::catch_future(async { (requests.work)(request).await }).await? };
            let limit = tokio::task::unconstrained(async { Err(Cause::Timeout(expiry(timeout).await)) });
            requests.answer(branches, (number, race(work, limit).await.map_err(JobError::of)));
            Ok(())
        };
        let mut tasks = lock(&self.tasks);
        tasks.running();
        tasks.spawn(&owner.runtime(), Some(owner.name().clone()), frame, Box::pin(task));
    }

    fn answer(&self, branches: u64, answer: JobAnswer<A>) {
        let mut state = lock(&self.state);
        if !state.closed && state.branches == branches {
            state.answers.push_back(answer);
            drop(state);
            self.base.rouse();
        }
    }

    /// Starts the work on all open requests.
    fn run_all(self: &Arc<Self>) {
        let State { branches, closed, .. } = *lock(&self.state);
        let copy = |(number, (frame, request)): (&u64, &(u64, Q))| (*number, *frame, fence::catch(|| request.clone()));
        for (number, frame, copy) in self.lend(|open| open.iter().filter(|_| !closed).map(copy).collect::<Vec<_>>()) {
            match copy {
                Ok(request) => self.run(number, frame, request),
                Err(panic) => self.answer(branches, (number, Err(JobError::of(panic.into())))),
            }
        }
    }

    /// Shows the open requests to foreign code between frames, when none comes or goes. It is not under the lock, for
    /// which an answer would wait on a worker thread.
    fn lend<R>(&self, look: impl FnOnce(&Open<Q>) -> R) -> R {
        let mut state = lock(&self.state);
        let open = mem::take(&mut state.open);
        state.lent = open.len();
        drop(state);
        let seen = look(&open);
        let mut state = lock(&self.state);
        state.open = open;
        state.lent = 0;
        seen
    }

    /// The next answer of those that had come when `until` was set, which the first call does.
    pub fn next_answer(&self, until: &mut Option<u64>) -> Option<JobAnswer<A>> {
        let mut state = lock(&self.state);
        if state.handled >= *until.get_or_insert(state.counts().accepted) {
            return None;
        }
        let answer = state.answers.pop_front()?;
        state.handled += 1;
        Some(answer)
    }

    /// Takes out a request whose answer is about to be handled.
    pub fn settle(&self, number: u64) -> Option<Q> {
        Some(lock(&self.state).open.remove(&number)?.1)
    }
}

impl<Q: Clone + Send + 'static, A: Send + 'static> Port for OpenRequests<Q, A> {
    fn base(&self) -> &PortBase {
        &self.base
    }

    fn depth(&self) -> usize {
        let state = lock(&self.state);
        state.open.len() + state.lent
    }

    fn counts(&self) -> Counts {
        lock(&self.state).counts()
    }

    fn replayed(self: Arc<Self>) -> Option<Arc<dyn Replayed>> {
        Some(self)
    }

    fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        let open = mem::take(&mut state.open);
        let answers = mem::take(&mut state.answers);
        drop(state);
        fence::discard_all(open.into_values());
        fence::discard_all(answers);
    }

    fn take_work(&self) -> Tasks {
        mem::take(&mut *lock(&self.tasks))
    }
}

impl<Q: Clone + Send + 'static, A: Send + 'static> Saveable for OpenRequests<Q, A> {
    /// Each request is noted with its frame.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError> {
        self.lend(|open| {
            for (frame, request) in open.values().skip(saved.values.len()) {
                saved.values.push(([0, *frame], encode(request)?));
            }
            Ok(())
        })
    }

    /// All requests are taken, even past a limit that has been lowered.
    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        // A recording that starts here would go by these numbers, and the loop by its own.
        if !data.counts.is_empty() || data.values.iter().any(|([number, _], _)| *number != 0) {
            return Err(ReplayError::Corrupt { offset: 0, problem: "a job's requests are numbered" });
        }
        Ok(Box::new(move || {
            for ([_, frame], request) in data.values {
                if let Ok(request) = request.downcast() {
                    lock(&self.state).add(frame, *request);
                }
            }
            self.run_all();
        }))
    }
}

impl<Q: Clone + Send + 'static, A: Send + 'static> Replayed for OpenRequests<Q, A> {
    /// Recorded answers name their requests by number, so each is noted with that too, and the count is kept.
    fn save_keyframe(&self, encode: &mut Encoder<'_>) -> Result<PortData, ReplayError> {
        let note = |(number, (frame, request)): (&u64, &(u64, Q))| Ok(([*number, *frame], encode(request)?));
        let values = self.lend(|open| open.iter().map(note).collect::<Result<_, ReplayError>>())?;
        Ok(PortData { counts: vec![lock(&self.state).started], values })
    }

    /// Requests from a snapshot have no numbers, and count from 1. Work goes on until the loop leaves its branch.
    fn load_keyframe(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Exchange {
        let mut started = data.counts.first().copied().unwrap_or(data.values.len() as u64).min(u64::MAX / 2);
        let request = |(position, ([number, frame], request)): (u64, ([u64; 2], Box<AnyValue>))| {
            Some((if number == 0 { position } else { number }, (frame, *request.downcast::<Q>().ok()?)))
        };
        let mut open = Discarded(Some((1..).zip(data.values).filter_map(request).collect::<Open<Q>>()));
        let mut exchange = move || {
            let state = &mut *lock(&self.state);
            mem::swap(&mut state.open, open.0.get_or_insert_default());
            mem::swap(&mut state.started, &mut started);
        };
        exchange();
        Box::new(exchange)
    }

    fn branched(self: Arc<Self>) {
        drop(self.take_work());
        let mut state = lock(&self.state);
        let answers = mem::take(&mut state.answers);
        state.branches += 1;
        state.handled += answers.len() as u64;
        drop(state);
        fence::discard_all(answers);
        self.run_all();
    }
}
