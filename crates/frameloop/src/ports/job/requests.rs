//! A job's open requests, the work on them, and what a loop sees of both.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Answer, JobCodecs};
use crate::base::fence::{self, lock};
use crate::base::wait::{BoxFuture, expiry, race};
use crate::model::{AnyValue, Cause, Codec, JobError, PortKind, ReplayError, Tasks, Tick};
use crate::ports::send_error::Refusal;
use crate::ports::{Counts, Encoder, Loading, Port, PortBase, PortData, SendError};

pub(super) type Work<Q, A> = Box<dyn Fn(Q) -> BoxFuture<'static, Result<A, Cause>> + Send + Sync>;

pub(super) struct OpenRequests<Q, A> {
    pub base: PortBase,
    pub timeout: Mutex<Option<Duration>>,
    answer_codec: Option<Codec>,
    work: Work<Q, A>,
    state: Mutex<State<Q, A>>,
    tasks: Mutex<Tasks>,
}

struct State<Q, A> {
    /// By their numbers, which count from the loop's start or restore; each with the frame that made it.
    open: BTreeMap<u64, (u64, Q)>,
    /// How many of them are out, to be saved.
    lent: usize,
    started: u64,
    /// In the order in which they came.
    answers: VecDeque<Answer<A>>,
    handled: u64,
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
    pub fn new(name: &str, limit: usize, codecs: JobCodecs, work: Work<Q, A>) -> Self {
        let (codec, answer_codec) = codecs.unzip();
        let state =
            State { open: BTreeMap::new(), lent: 0, started: 0, answers: VecDeque::new(), handled: 0, closed: false };
        Self {
            base: PortBase::new::<Q>(PortKind::Job, name, limit, codec),
            timeout: Mutex::new(None),
            answer_codec,
            work,
            state: Mutex::new(state),
            tasks: Mutex::default(),
        }
    }

    pub fn start(self: &Arc<Self>, tick: &Tick, request: Q) -> Result<(), SendError<Q>> {
        let is_own = self.base.is_of(tick);
        if !is_own && (tick.owner().is_some() || self.base.loop_id().is_some()) {
            return Err(SendError::new(&self.base, request, Refusal::NoHandler));
        }
        // Only its own loop's systems change the count, one at a time.
        if self.depth() >= self.base.capacity {
            self.base.count_refusals(1);
            return Err(SendError::new(&self.base, request, Refusal::Limit));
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
        let (requests, timeout) = (self.clone(), *lock(&self.timeout));
        let task = async move {
            let work = async { fence::catch_future(async { (requests.work)(request).await }).await? };
            let limit = tokio::task::unconstrained(async { Err(Cause::Timeout(expiry(timeout).await)) });
            requests.answer((number, race(work, limit).await.map_err(JobError::of)));
            Ok(())
        };
        let mut tasks = lock(&self.tasks);
        tasks.running();
        tasks.spawn(&owner.runtime(), (Some(owner.name().clone()), frame), Box::pin(task));
    }

    fn answer(&self, answer: Answer<A>) {
        let mut state = lock(&self.state);
        if !state.closed {
            state.answers.push_back(answer);
            drop(state);
            self.base.rouse();
        }
    }

    /// The next answer of those that had come at the `first` call, which notes their count in `until`.
    pub fn next_answer(&self, first: bool, until: &mut u64) -> Option<Answer<A>> {
        let mut state = lock(&self.state);
        if first {
            *until = state.counts().accepted;
        }
        let answer = (state.handled < *until).then(|| state.answers.pop_front())??;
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

    fn recorded_codec(&self) -> Option<Codec> {
        self.answer_codec
    }

    fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        let (open, answers) = (mem::take(&mut state.open), mem::take(&mut state.answers));
        drop(state);
        open.into_values().for_each(fence::discard);
        answers.into_iter().for_each(fence::discard);
    }

    fn take_work(&self) -> Tasks {
        mem::take(&mut *lock(&self.tasks))
    }

    /// Each request is noted with its frame. None comes or goes between frames.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError> {
        // Not under the lock, for which an answer would wait on a worker thread.
        let mut state = lock(&self.state);
        let open = mem::take(&mut state.open);
        state.lent = open.len();
        drop(state);
        let mut unsaved = open.values().skip(saved.values.len());
        let result = unsaved.try_for_each(|(frame, request)| {
            saved.values.push(([0, *frame], encode(request)?));
            Ok(())
        });
        let mut state = lock(&self.state);
        (state.open, state.lent) = (open, 0);
        result
    }

    /// All requests are taken, even past a limit that has been lowered.
    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        Ok(Box::new(move || {
            for ([_, frame], request) in data.values {
                let Ok(request) = request.downcast::<Q>() else { continue };
                let copy = fence::catch(|| Q::clone(&request));
                let mut state = lock(&self.state);
                let (number, closed) = (state.add(frame, *request), state.closed);
                drop(state);
                match copy {
                    copy if closed => fence::discard(copy),
                    Ok(request) => self.run(number, frame, request),
                    Err(panic) => self.answer((number, Err(JobError::of(panic.into())))),
                }
            }
        }))
    }
}
