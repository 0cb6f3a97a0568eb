//! What a loop's handles share with its actors: all that must answer without asking one.
//!
//! Each part of a [`Link`] has its own file and its own lock. None is held while foreign code runs.

mod activity;
mod bulletin;
mod command;
mod gate;
mod home;
mod keep_alive;
mod keeper;
mod life;
pub(crate) mod metrics;
mod presence;
mod registry;
mod sleepers;

use std::any::TypeId;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

pub(crate) use self::activity::Activity;
pub(crate) use self::bulletin::Bulletin;
pub(crate) use self::command::{Answer, Command, Commands, Reply, Step, Work};
pub use self::gate::Gate;
pub(crate) use self::home::{Home, Mailbox};
pub(crate) use self::keep_alive::KeepAlive;
pub(crate) use self::keeper::AskKeeper;
pub(crate) use self::life::Lifecycle;
use self::presence::Headcount;
pub use self::presence::Presence;
pub(crate) use self::registry::Registry;
pub(crate) use self::sleepers::{Sleeper, Sleepers};
use crate::base::fence::lock;
use crate::base::inside::Inside;
use crate::base::wait::BoxFuture;
use crate::model::{
    BoxError, Busy, EndReason, Error, Health, Mode, Owner, PortKind, Profile, RecentFrames, Status, SystemInfo, Tasks,
    Timer,
};
use crate::sim::PortEntry;

#[repr(C)] // What every frame touches comes first, to keep it in few cache lines.
pub(crate) struct Link {
    pub activity: Activity,
    pub profiling: AtomicBool,
    pub bulletin: Bulletin,
    pub life: Lifecycle,
    pub mailbox: Mailbox,
    pub headcount: Headcount,
    /// How many [`KeepAlive`]s there are.
    holders: AtomicUsize,
    /// How many [`Sleeper`]s there are.
    sleeping: AtomicUsize,
    /// These two are `None` until they are used.
    pub recent_frames: Mutex<Option<Box<RecentFrames>>>,
    pub tasks: Mutex<Option<Box<Tasks>>>,
    /// Set if the loop saves itself. It is held from a snapshot to its landing, so that none lands over a later one.
    pub save_turn: OnceLock<Arc<tokio::sync::Mutex<()>>>,
    pub about: About,
}

/// What never changes in a loop.
pub(crate) struct About {
    pub id: u64,
    pub name: Arc<str>,
    pub state_type: TypeId,
    /// In the order of a frame.
    pub systems: Arc<[SystemInfo]>,
    pub ports: Arc<[PortEntry]>,
    /// Whether listeners may look at the state after the last system.
    pub reviewed: bool,
    pub on_demand: bool,
    pub may_block: bool,
    pub gate: Option<Gate>,
    pub keeper: Option<Box<dyn AskKeeper>>,
    pub grace: Duration,
    pub max_tasks: usize,
    /// Set if its metrics carry its name.
    pub metric_keys: Option<Box<metrics::Keys>>,
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    pub port_meters: metrics::PortMeters,
    pub registry: Option<Arc<Registry>>,
}

impl About {
    /// What takes a turn at this position in a frame.
    pub fn system(&self, position: usize) -> SystemInfo {
        self.systems.get(position).cloned().unwrap_or_else(SystemInfo::review)
    }

    /// How many such positions there are.
    pub fn turns(&self) -> usize {
        self.systems.len() + usize::from(self.reviewed)
    }
}

impl Link {
    /// How much of it every frame touches.
    pub const HOT_BYTES: usize = std::mem::offset_of!(Self, bulletin) + Bulletin::HOT_BYTES;

    pub fn new(about: About, timer: &Timer, home: Arc<dyn Home>) -> Arc<Self> {
        Arc::new(Self {
            activity: Activity::new(),
            profiling: AtomicBool::new(false),
            bulletin: Bulletin::new(timer),
            life: Lifecycle::default(),
            mailbox: Mailbox::new(about.id, home),
            headcount: Headcount::default(),
            holders: AtomicUsize::new(0),
            sleeping: AtomicUsize::new(0),
            recent_frames: Mutex::default(),
            tasks: Mutex::default(),
            save_turn: OnceLock::new(),
            about,
        })
    }

    pub fn name(&self) -> &str {
        &self.about.name
    }

    pub fn status(&self) -> Status {
        let ports = self.about.ports.iter().filter(|entry| entry.port.attached().is_none());
        let ports = ports.map(|entry| entry.port.status()).collect();
        self.bulletin.read(self.about.name.clone(), ports, self.headcount.present(), self.life.is_closed())
    }

    pub fn health(&self) -> Health {
        let (busy, since_ns) = self.activity.read(|position| Busy::System(self.about.system(position)));
        let deadline_ns = self.bulletin.deadline_ns();
        let now_ns = self.mailbox.home().now_ns();
        let age = |time_ns| Duration::from_nanos(now_ns.saturating_sub(time_ns));
        Health {
            busy_for: if busy.is_some() { age(since_ns) } else { Duration::ZERO },
            busy,
            overdue: age(deadline_ns),
            blocker: self.activity.blocker().map(|position| self.about.system(position)),
            save_error: self.bulletin.saves().and_then(|saves| saves.error.clone()),
        }
    }

    /// See [`Handle::rests_for`](crate::Handle::rests_for).
    pub fn rests_for(&self) -> Option<Duration> {
        let status = self.status();
        let can_rest = match status.mode() {
            Mode::Ended | Mode::Gated => false,
            _ => status.is_idle() || self.about.on_demand,
        };
        let is_rewound = status.past().is_some_and(|past| *past.end() > status.frame());
        let is_in_use = |PortEntry { port, .. }: &PortEntry| match port.stepped() {
            Some(seats) => seats.is_held(),
            // A job's work is under way for each open request that has no answer yet.
            None if port.base().kind == PortKind::Job => {
                let answers = port.counts();
                port.depth() as u64 > answers.accepted - answers.gone
            }
            None => false,
        };
        let is_busy = status.present() > 0
            || status.advancing_to().is_some()
            || (self.about.on_demand && self.sleeping.load(Ordering::Acquire) > 0)
            || self.about.ports.iter().any(is_in_use)
            || lock(&self.tasks).as_mut().is_some_and(|tasks| tasks.running() > 0)
            || self.health().is_stuck(Duration::ZERO);
        match self.bulletin.deadline_ns() {
            _ if !can_rest || is_rewound || is_busy => None,
            u64::MAX => Some(Duration::MAX),
            deadline_ns => deadline_ns.checked_sub(self.mailbox.home().now_ns()).map(Duration::from_nanos),
        }
    }

    /// Shows how one of the loop's own saves has gone: the frame that has landed, or why none has.
    pub fn report_save(&self, result: Result<u64, Error>) {
        metrics::count_save(&self.about, result.is_ok());
        self.bulletin.post_save(result);
    }

    pub fn profile(&self) -> Profile {
        let systems = (0..self.about.turns()).map(|position| self.about.system(position)).collect();
        lock(&self.recent_frames).get_or_insert_default().profile(systems)
    }

    #[inline]
    pub fn is_profiling(&self) -> bool {
        self.profiling.load(Ordering::Relaxed)
    }

    /// Refuses to let code that the loop is waiting for wait for the loop.
    pub fn check_outside(&self) -> Result<(), Error> {
        if Inside::is(self.about.id) { Err(Error::OwnLoop {}) } else { Ok(()) }
    }
}

impl Owner for Link {
    fn name(&self) -> &Arc<str> {
        &self.about.name
    }

    fn runtime(&self) -> tokio::runtime::Handle {
        self.mailbox.home().runtime().clone()
    }

    fn ended_error(&self) -> Error {
        Self::ended_error(self)
    }

    fn stopped_itself(&self) {
        self.end(EndReason::Finished);
    }

    fn spawn(&self, frame: u64, task: BoxFuture<'static, Result<(), BoxError>>) -> Result<(), Error> {
        let runtime = Tasks::runtime()?;
        let limit = self.about.max_tasks;
        let mut tasks = lock(&self.tasks);
        let tasks = tasks.get_or_insert_default();
        if tasks.running() >= limit {
            return Err(Error::Full { what: "background tasks", limit });
        }
        tasks.spawn(&runtime, Some(self.about.name.clone()), frame, task);
        Ok(())
    }

    fn signal(&self) {
        self.mailbox.signal();
    }

    fn count_refusals(&self, kind: PortKind, port: &str, count: u64) {
        metrics::count_refusals(&self.about, kind, port, count);
    }
}
