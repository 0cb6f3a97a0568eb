//! What a loop's handles share with its body: all that must answer without asking an actor.

use std::any::TypeId;
use std::pin::pin;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore, broadcast};

use crate::actors::Actors;
use crate::api::handle::Keep;
use crate::api::host::Registry;
use crate::base::guard::{Inside, lock};
use crate::link::presence::Headcount;
use crate::model::health::Activity;
use crate::model::profile::History;
use crate::model::status::Settings;
use crate::ports::input::Queue;
use crate::{EndReason, Ending, Error, FaultPolicy, FrameTick, ScheduleStatus, Status, SystemInfo, Timer};

/// How many commands may wait for one loop. Further callers wait for room, so a stuck loop holds up no other.
const COMMAND_CAPACITY: usize = 64;

/// How far a subscriber may fall behind before it misses ticks: about four seconds at 60 Hz.
const SUBSCRIBER_CAPACITY: usize = 256;

/// Something has asked the loop to end.
const ENDING: u8 = 1;
/// It was asked from outside, so an advance is not run to its end.
const HURRY: u8 = 1 << 1;
/// A signal is on its way to the control actor.
const SIGNALLED: u8 = 1 << 2;
const FRAME_REQUESTED: u8 = 1 << 3;
const PROFILING: u8 = 1 << 4;
/// The control actor has been sent the loop, and so will know what a command is about.
const STARTED: u8 = 1 << 5;

#[repr(C)] // What every frame touches comes first, to keep it in few cache lines.
pub(crate) struct Shared {
    pub activity: Activity,
    flags: AtomicU8,
    board: Mutex<Board>,
    pub interrupts: AtomicU64,
    /// Room for commands.
    pub room: Semaphore,
    pub headcount: Headcount,
    pub history: Mutex<History>,
    pub keep: Weak<Keep>,
    /// The first reason to end, and when it was given.
    asked_to_end: OnceLock<(EndReason, u64)>,
    /// Set once no frame or command will run again.
    closed: OnceLock<Ending>,
    /// Set once the background tasks and the end hook are through as well.
    finished: OnceLock<Ending>,
    /// Notified when one of those three is set.
    progress: Notify,
    pub about: About,
}

/// What never changes in a loop.
pub(crate) struct About {
    pub id: u64,
    pub name: Arc<str>,
    pub state_type: TypeId,
    /// In the order of a frame.
    pub systems: Arc<[SystemInfo]>,
    /// Each with the position of its handler.
    pub inputs: Box<[(usize, Arc<dyn Queue>)]>,
    pub on_fault: FaultPolicy,
    pub grace: Duration,
    pub max_tasks: usize,
    pub on_demand: bool,
    /// Set if its metrics carry its name.
    #[cfg(feature = "metrics")]
    pub metric_keys: Option<Box<crate::link::metrics::Keys>>,
    #[cfg(feature = "replay")]
    pub shape: crate::replay::Shape,
    pub registry: Option<Arc<Registry>>,
    pub actors: Arc<Actors>,
}

/// Where a loop posts its status.
#[repr(C)]
pub(crate) struct Board {
    pub frame: u64,
    pub elapsed_ns: u64,
    pub dropped_ns: u64,
    /// When the next frame is due, or `u64::MAX`.
    pub deadline_ns: u64,
    pub subscribers: Option<broadcast::Sender<FrameTick>>,
    pub schedules: Box<[ScheduleStatus]>,
    pub settings: Settings,
}

impl Shared {
    /// How much of it every frame touches.
    pub const HOT_BYTES: usize = std::mem::offset_of!(Self, board) + 8 + std::mem::offset_of!(Board, settings);

    pub fn new(about: About, timer: &Timer, keep: Weak<Keep>) -> Self {
        let board = Board {
            frame: 0,
            elapsed_ns: 0,
            dropped_ns: 0,
            deadline_ns: u64::MAX,
            subscribers: None,
            schedules: timer.schedules().iter().map(ScheduleStatus::of).collect(),
            settings: Settings::of(timer),
        };
        Self {
            activity: Activity::new(),
            flags: AtomicU8::new(0),
            board: Mutex::new(board),
            interrupts: AtomicU64::new(0),
            room: Semaphore::new(COMMAND_CAPACITY),
            headcount: Headcount::default(),
            history: Mutex::default(),
            keep,
            asked_to_end: OnceLock::new(),
            closed: OnceLock::new(),
            finished: OnceLock::new(),
            progress: Notify::new(),
            about,
        }
    }

    #[inline]
    pub fn board(&self) -> MutexGuard<'_, Board> {
        lock(&self.board)
    }

    pub fn status(&self) -> Status {
        let inputs = self.about.inputs.iter().map(|(_, queue)| queue.status()).collect();
        let board = self.board();
        Status {
            name: self.about.name.clone(),
            frame: board.frame,
            elapsed: Duration::from_nanos(board.elapsed_ns),
            dropped: Duration::from_nanos(board.dropped_ns),
            schedules: board.schedules.to_vec(),
            inputs,
            present: self.headcount.present(),
            ended: self.closed.get().is_some(),
            settings: board.settings.clone(),
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<FrameTick> {
        let mut board = self.board();
        if self.closed.get().is_some() {
            return broadcast::channel(1).1;
        }
        board.subscribers.get_or_insert_with(|| broadcast::Sender::new(SUBSCRIBER_CAPACITY)).subscribe()
    }

    /// Refuses to let code that the loop is waiting for wait for the loop.
    pub fn check_outside(&self) -> Result<(), Error> {
        if Inside::is(self.about.id) { Err(Error::OwnLoop {}) } else { Ok(()) }
    }

    #[inline]
    fn has(&self, flag: u8) -> bool {
        self.flags.load(Ordering::Acquire) & flag != 0
    }

    /// Sets a flag, and says whether it was set before.
    fn raise(&self, flag: u8) -> bool {
        self.flags.fetch_or(flag, Ordering::AcqRel) & flag != 0
    }

    /// Clears a flag, and says whether it was set.
    fn lower(&self, flag: u8) -> bool {
        self.flags.fetch_and(!flag, Ordering::AcqRel) & flag != 0
    }

    /// Has the control actor look at the loop again. It never waits, since at most one signal a loop is under way.
    pub fn signal(&self) {
        if !self.raise(SIGNALLED) {
            self.about.actors.signal(self.about.id);
        }
    }

    pub fn is_signalled(&self) -> bool {
        self.has(SIGNALLED)
    }

    /// Lets the next signal through. The caller then looks at everything that a signal can be about.
    pub fn take_signal(&self) -> bool {
        self.lower(SIGNALLED)
    }

    pub fn request_frame(&self) {
        if self.about.on_demand {
            self.raise(FRAME_REQUESTED);
            self.signal();
        }
    }

    pub fn take_frame_request(&self) -> bool {
        self.lower(FRAME_REQUESTED)
    }

    pub fn mark_started(&self) {
        self.raise(STARTED);
    }

    pub fn is_started(&self) -> bool {
        self.has(STARTED)
    }

    pub fn set_profiling(&self, on: bool) {
        if on {
            self.raise(PROFILING)
        } else {
            self.lower(PROFILING)
        };
    }

    #[inline]
    pub fn is_profiling(&self) -> bool {
        self.has(PROFILING)
    }

    /// Asks the loop to end, and starts the grace period.
    pub fn end(&self, reason: EndReason) {
        if self.closed.get().is_none() {
            self.asked_to_end.get_or_init(|| (reason, self.about.actors.now_ns_from_outside()));
            self.raise(if reason == EndReason::Finished { ENDING } else { ENDING | HURRY });
            self.progress.notify_waiters();
            self.signal();
        }
    }

    #[inline]
    pub fn is_ending(&self) -> bool {
        self.has(ENDING)
    }

    #[inline]
    pub fn is_hurried(&self) -> bool {
        self.has(HURRY)
    }

    pub fn end_reason(&self) -> EndReason {
        self.asked_to_end.get().map_or(EndReason::RuntimeGone, |(reason, _)| *reason)
    }

    /// What is left of the grace period, once it has started.
    pub fn grace_left(&self, now_ns: u64) -> Option<Duration> {
        let (_, since_ns) = self.asked_to_end.get()?;
        Some(self.about.grace.saturating_sub(Duration::from_nanos(now_ns.saturating_sub(*since_ns))))
    }

    pub async fn asked_to_end(&self) {
        self.wait_for(&self.asked_to_end).await;
    }

    pub async fn grace_over(&self) {
        self.asked_to_end().await;
        tokio::time::sleep(self.grace_left(self.about.actors.now_ns()).unwrap_or_default()).await;
    }

    /// Makes commands fail at once, and tells subscribers.
    pub fn close(&self, ending: Ending) {
        self.closed.get_or_init(|| ending);
        self.room.close();
        let mut board = self.board();
        (board.deadline_ns, board.settings.advancing_to) = (u64::MAX, None);
        board.subscribers = None;
    }

    /// Takes the loop off its host, and tells those who wait for its end.
    pub fn finish(&self) {
        let gone = || Ending { reason: EndReason::RuntimeGone, fault: None, half_updated: false };
        let ending = self.closed.get().cloned().unwrap_or_else(gone);
        self.close(ending.clone());
        if let Some(registry) = &self.about.registry {
            if ending.fault.is_some() {
                registry.note_failed(self.status());
            }
            registry.remove(self);
        }
        self.finished.get_or_init(|| ending);
        self.progress.notify_waiters();
    }

    pub async fn finished(&self) -> &Ending {
        self.wait_for(&self.finished).await
    }

    /// Why a command got no answer.
    pub fn ended_error(&self) -> Error {
        self.closed.get().map_or(Error::Ended { reason: EndReason::RuntimeGone }, Ending::error)
    }

    async fn wait_for<'a, T>(&self, cell: &'a OnceLock<T>) -> &'a T {
        loop {
            let notified = pin!(self.progress.notified());
            match cell.get() {
                Some(value) => return value,
                None => notified.await,
            }
        }
    }
}
