//! A match on this node, from its claim until its loop has ended and its row has been let go.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use frameloop::Gate;
use frameloop::replay::Snapshot;
use tokio::sync::{SetOnce, oneshot};
use tokio::time::Instant;

use crate::Error;
use crate::base::{apart, lock};
use crate::local::any_builder::Running;
use crate::local::start::Ownership;
use crate::model::error::check_size;
use crate::model::metrics;
use crate::model::settings::MAX_CHECKPOINT_BYTES;
use crate::store::{Checkpoint, Release, Tenure};

pub(crate) struct Resident {
    pub name: String,
    pub kind: String,
    pub gate: Gate,
    pub ownership: Ownership,
    pub takeovers: u64,
    /// Set while its count of takeovers stands.
    pub suspect_since: Mutex<Option<Instant>>,
    /// The latest that has yet to be written.
    pub checkpoint: Mutex<Option<Checkpoint>>,
    pub reported: Mutex<Reported>,
    /// The first decision to let it go is the one that is written.
    pub release: OnceLock<Release>,
    pub fate: SetOnce<Fate>,
    /// Held from the moment that a hand-over may end the loop, until its snapshot has been written.
    pub moving: tokio::sync::Mutex<()>,
    pub running: OnceLock<Running>,
    /// Set once its loop runs no frame and takes no command any more.
    pub closed: SetOnce<()>,
    /// The highest branch that its row has as reserved in this tenure.
    pub reserved_branch: AtomicU64,
    /// The frame that it stood at when the node last looked whether it could sleep.
    pub seen_frame: AtomicU64,
    /// It does not fall asleep before this.
    awake_until: Mutex<Instant>,
    /// Set once its loop's end hooks are through, and its name is free on the host.
    pub gone: SetOnce<()>,
    phase: Mutex<Phase>,
    /// Set once it has started, or never will.
    past_start: SetOnce<()>,
    waiter: Mutex<Option<Waiter>>,
    serial: AtomicU64,
}

/// How a tenure has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Released,
    Lost,
}

/// What a match's row has been told.
#[derive(Default)]
pub(crate) enum Reported {
    /// No problem, which is how each claim leaves it.
    #[default]
    Nothing,
    Problem(Tenure, String),
    /// A write was not answered.
    Unknown,
}

/// A call of the loop's store, which waits until its checkpoint is in the database.
struct Waiter {
    serial: u64,
    answer: oneshot::Sender<Result<(), Error>>,
}

#[derive(Clone, Copy)]
enum Phase {
    Starting(Tenure),
    Started(Tenure),
    Over,
}

impl Resident {
    pub fn new(name: String, kind: String, tenure: Tenure, takeovers: u64) -> Self {
        let ownership = Ownership::default();
        ownership.set(Some(tenure.epoch));
        Self {
            name,
            kind,
            gate: Gate::new(),
            ownership,
            takeovers,
            suspect_since: Mutex::new((takeovers > 0).then(Instant::now)),
            checkpoint: Mutex::default(),
            reported: Mutex::default(),
            release: OnceLock::new(),
            fate: SetOnce::new(),
            moving: tokio::sync::Mutex::default(),
            running: OnceLock::new(),
            closed: SetOnce::new(),
            reserved_branch: AtomicU64::new(0),
            seen_frame: AtomicU64::new(0),
            awake_until: Mutex::new(Instant::now()),
            gone: SetOnce::new(),
            phase: Mutex::new(Phase::Starting(tenure)),
            past_start: SetOnce::new(),
            waiter: Mutex::default(),
            serial: AtomicU64::new(0),
        }
    }

    pub fn tenure(&self) -> Option<Tenure> {
        match *lock(&self.phase) {
            Phase::Starting(tenure) | Phase::Started(tenure) => Some(tenure),
            Phase::Over => None,
        }
    }

    /// Its loop, while commands may go to it.
    pub fn started(&self) -> Option<&Running> {
        self.running.get().filter(|_| matches!(*lock(&self.phase), Phase::Started(_)))
    }

    pub fn is_starting(&self) -> bool {
        matches!(*lock(&self.phase), Phase::Starting(_))
    }

    /// Whether it has been let go, and the database has yet to acknowledge that.
    pub fn waits_for_database(&self) -> bool {
        self.release.get().is_some() && self.fate.get().is_none()
    }

    /// Keeps it from falling asleep for at least this long.
    pub fn stay_awake(&self, time: Duration) {
        let mut until = lock(&self.awake_until);
        *until = (Instant::now() + time).max(*until);
    }

    pub fn may_sleep(&self) -> bool {
        *lock(&self.awake_until) <= Instant::now()
    }

    /// Says whether it is still the node's.
    pub fn mark_started(&self) -> bool {
        let mut phase = lock(&self.phase);
        let Phase::Starting(tenure) = *phase else { return false };
        *phase = Phase::Started(tenure);
        self.past_start.set(()).ok();
        true
    }

    /// Waits until it has started, or its tenure has ended.
    pub async fn wait_for_start(&self) {
        self.past_start.wait().await;
    }

    /// Opens the gate of a match that has started, until this time or for good.
    pub fn let_run(&self, until: Option<Instant>) {
        let phase = lock(&self.phase);
        match (*phase, until) {
            (Phase::Started(_), Some(until)) => self.gate.open_until(until),
            (Phase::Started(_), None) => self.gate.open(),
            _ => {}
        }
    }

    pub fn renew_tenure(&self, new: Tenure) {
        if let Phase::Starting(tenure) | Phase::Started(tenure) = &mut *lock(&self.phase) {
            *tenure = new;
            self.ownership.set(Some(new.epoch));
        }
    }

    /// Says whether the tenure had lasted until now.
    pub fn end_tenure(&self, fate: Fate) -> bool {
        let mut phase = lock(&self.phase);
        *phase = Phase::Over;
        self.gate.shut();
        self.ownership.set(None);
        self.past_start.set(()).ok();
        self.stop_waiting(no_longer_here());
        self.fate.set(fate).is_ok()
    }

    /// Ends the loop without saving it.
    pub fn abandon(&self) -> bool {
        let was_held = self.end_tenure(Fate::Lost);
        if let Some(running) = self.running.get() {
            running.handle.abandon();
        }
        was_held
    }

    pub fn lose(&self) {
        if self.abandon() {
            tracing::warn!(
                "match" = self.name,
                "the match is no longer this node's, and ends here without being saved"
            );
            ::metrics::counter!(metrics::LOST).increment(1);
        }
    }

    /// Returns a channel that says whether this checkpoint has landed. A loop waits for one at a time.
    pub fn expect(&self, checkpoint: &Checkpoint) -> oneshot::Receiver<Result<(), Error>> {
        let (answer, landed) = oneshot::channel();
        *lock(&self.waiter) = Some(Waiter { serial: checkpoint.serial, answer });
        if self.tenure().is_none() {
            self.stop_waiting(no_longer_here());
        }
        landed
    }

    /// Tells the loop what has become of this checkpoint, if it still waits for that.
    pub fn answer(&self, checkpoint: &Checkpoint, result: Result<(), Error>) {
        if let Some(waiter) = lock(&self.waiter).take_if(|waiter| waiter.serial == checkpoint.serial) {
            waiter.answer.send(result).ok();
        }
    }

    /// Has the checkpoint that the loop waits for, if any, count as failed.
    pub fn stop_waiting(&self, cause: Error) {
        if let Some(waiter) = lock(&self.waiter).take() {
            waiter.answer.send(Err(cause)).ok();
        }
    }

    pub async fn encode(&self, snapshot: Snapshot) -> Result<Checkpoint, Error> {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed) + 1;
        let encode = move || {
            let mut bytes = Vec::new();
            snapshot.write(&mut bytes)?;
            check_size("the checkpoint", bytes.len(), MAX_CHECKPOINT_BYTES)?;
            Ok(Checkpoint { serial, game_version: snapshot.game_version().into(), bytes })
        };
        apart::run(encode).await.map_err(Error::refused)?
    }
}

fn no_longer_here() -> Error {
    Error::refused("the match is no longer this node's")
}
