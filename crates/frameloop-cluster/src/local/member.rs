//! What a node's tasks share: its lease, and the matches that it covers.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use frameloop::Host;
use tokio::sync::{Notify, RwLock, watch};
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use crate::base::combiner::Combiner;
use crate::base::lock;
use crate::base::queue::Queue;
use crate::base::time::Moment;
use crate::local::kind::Kind;
use crate::local::resident::{Fate, Resident};
use crate::mail::post::Post;
use crate::model::metrics;
use crate::model::settings::Settings;
use crate::store::{Checkpoint, Release};
use crate::{Error, NodeId, Store};

pub(crate) type Kinds = BTreeMap<String, Arc<Kind>>;

/// The task that starts a match which has been claimed. It says why, if it has given the match back.
pub(crate) type Starting = JoinHandle<Result<(), String>>;

pub(crate) struct Member {
    pub store: Store,
    pub host: Host,
    pub settings: Settings,
    pub kinds: Kinds,
    pub post: Post,
    pub checkpoints: Queue<Arc<Resident>>,
    pub releases: Queue<Arc<Resident>>,
    /// Shared from a claim until its matches are residents. Whoever holds it alone can compare those with the database.
    pub claiming: RwLock<()>,
    /// Shared while a move that was asked for is under way, whose match is no resident and may yet come back.
    pub moving: RwLock<()>,
    pub renew_now: Notify,
    pub audit_now: Notify,
    pub deliver_now: Notify,
    /// Claims of one match each. The answer is `None` if the match was not free.
    pub claims: Combiner<String, Result<Option<Starting>, Error>>,
    /// The results that the node is delivering: each one's kind, by its id and the number of the try.
    pub deliveries: Mutex<HashMap<(String, u64), String>>,
    /// The matches whose end hooks have failed since the node began to drain.
    pub failed_hooks: Mutex<BTreeMap<String, Error>>,
    /// How many [`KeepAwake`] guards there are for each name.
    kept_awake: Mutex<HashMap<String, usize>>,
    lease: watch::Sender<Lease>,
    is_draining: AtomicBool,
    /// Its drain has ended with matches that no other node can start.
    pub is_staying: AtomicBool,
    is_closed: AtomicBool,
    residents: Mutex<HashMap<String, Arc<Resident>>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub node: NodeId,
    /// When the last renewal that was acknowledged had been sent.
    pub sent: Moment,
}

impl Member {
    pub fn new(store: Store, host: Host, settings: Settings, kinds: Kinds, lease: Lease) -> Self {
        Self {
            post: Post::new(store.clone(), settings.pickup_limit()),
            store,
            host,
            settings,
            kinds,

            checkpoints: Queue::default(),
            releases: Queue::default(),
            claiming: RwLock::default(),
            moving: RwLock::default(),
            renew_now: Notify::new(),
            audit_now: Notify::new(),
            deliver_now: Notify::new(),
            claims: Combiner::default(),
            deliveries: Mutex::default(),
            failed_hooks: Mutex::default(),
            kept_awake: Mutex::default(),
            lease: watch::Sender::new(lease),
            is_draining: AtomicBool::new(false),
            is_staying: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            residents: Mutex::default(),
        }
    }

    pub fn id(&self) -> NodeId {
        self.lease.borrow().node
    }

    fn gate_shuts_at(&self) -> Instant {
        self.lease.borrow().sent.after(self.settings.gate_time())
    }

    pub fn has_lease(&self) -> bool {
        self.gate_shuts_at() > Instant::now()
    }

    /// Whether the node is sure that it still has the lease with this id.
    pub fn has_lease_as(&self, node: NodeId) -> bool {
        self.id() == node && self.has_lease()
    }

    /// Waits until it no longer is.
    pub async fn lease_in_doubt(&self, node: NodeId) {
        let mut lease = self.lease.subscribe();
        while self.has_lease_as(node) {
            timeout_at(self.gate_shuts_at(), lease.changed()).await.ok();
        }
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Acquire) || self.host.is_shut_down()
    }

    pub fn start_draining(&self) {
        self.is_draining.store(true, Ordering::Release);
        self.is_staying.store(false, Ordering::Release);
        self.measure();
    }

    /// Ends every match unsaved, and also one whose claim is under way.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Release);
        for resident in self.residents() {
            resident.abandon();
        }
    }

    pub fn is_ready(&self) -> bool {
        self.has_lease() && !self.is_draining()
    }

    /// Whether it delivers results, and takes matches that have no node. A node that stays may be the last that can restore them.
    pub fn is_on_duty(&self) -> bool {
        self.is_ready() || self.has_lease() && self.is_staying.load(Ordering::Acquire) && !self.host.is_shut_down()
    }

    /// Notes an acknowledged renewal, and keeps the gates open for it. Every resident must be owned under this lease.
    pub fn extend(&self, lease: Lease) {
        let residents = lock(&self.residents);
        self.lease.send_replace(lease);
        let until = self.may_run_until();
        for resident in residents.values() {
            resident.let_run(until);
        }
    }

    /// Lets a match that is ready run, and says whether it is still the node's.
    pub fn admit(&self, resident: &Resident) -> bool {
        let _no_renewal = lock(&self.residents);
        let is_held = resident.mark_started();
        resident.let_run(self.may_run_until());
        is_held
    }

    fn may_run_until(&self) -> Option<Instant> {
        (!self.settings.runs_through_outages).then(|| self.gate_shuts_at())
    }

    /// Waits for a renewal that is sent from now on. Each resident's tenure is then as the database had it.
    pub async fn confirm_lease(&self) {
        let asked = Instant::now();
        let mut lease = self.lease.subscribe();
        self.renew_now.notify_one();
        lease.wait_for(|lease| lease.sent.instant >= asked).await.ok();
    }

    pub fn resident(&self, name: &str) -> Option<Arc<Resident>> {
        lock(&self.residents).get(name).cloned()
    }

    pub fn residents(&self) -> Vec<Arc<Resident>> {
        lock(&self.residents).values().cloned().collect()
    }

    /// Returns an earlier resident of that name, whose loop may still be ending.
    pub fn add(&self, resident: &Arc<Resident>) -> Option<Arc<Resident>> {
        let earlier = lock(&self.residents).insert(resident.name.clone(), resident.clone());
        if self.is_closed.load(Ordering::Acquire) {
            resident.abandon();
        }
        earlier
    }

    pub fn remove(&self, resident: &Arc<Resident>) {
        let mut residents = lock(&self.residents);
        if residents.get(&resident.name).is_some_and(|current| Arc::ptr_eq(current, resident)) {
            residents.remove(&resident.name);
        }
        resident.gone.set(()).ok();
    }

    /// Has a checkpoint written with the next batch, and waits until it is in the database.
    pub async fn save(&self, resident: &Arc<Resident>, checkpoint: Checkpoint) -> Result<(), Error> {
        let landed = resident.expect(&checkpoint);
        self.keep(resident, checkpoint);
        landed.await.map_err(|_| Error::refused("a later checkpoint has taken its place"))?
    }

    /// Queues a checkpoint. It takes the place of one that still waits, so a slow database makes checkpoints rarer and no queue longer.
    pub fn keep(&self, resident: &Arc<Resident>, checkpoint: Checkpoint) {
        let mut waiting = lock(&resident.checkpoint);
        match &*waiting {
            Some(newer) if newer.serial > checkpoint.serial => return,
            Some(_) => {}
            None => self.checkpoints.push(resident.clone()),
        }
        *waiting = Some(checkpoint);
    }

    /// Lets go of a match whose loop runs no more. It is tried until the database answers, even if the future is dropped.
    pub async fn release(&self, resident: &Arc<Resident>, release: Release) -> Result<(), Error> {
        self.begin_release(resident, release);
        match resident.fate.wait().await {
            Fate::Released => Ok(()),
            Fate::Lost => Err(Error::refused("the node has lost the match, which goes on from its last checkpoint")),
        }
    }

    /// Like [`release`](Self::release), without the wait. It does nothing if the match has been let go already.
    pub fn begin_release(&self, resident: &Arc<Resident>, release: Release) {
        if resident.release.set(release).is_ok() {
            self.releases.push(resident.clone());
        }
    }

    /// Keeps the match of this name from falling asleep, on whichever node it is.
    pub fn keep_awake(self: &Arc<Self>, name: &str) -> KeepAwake {
        *lock(&self.kept_awake).entry(name.into()).or_default() += 1;
        KeepAwake { member: self.clone(), name: name.into() }
    }

    pub fn is_kept_awake(&self, name: &str) -> bool {
        lock(&self.kept_awake).contains_key(name)
    }

    pub fn kept_awake(&self) -> Vec<String> {
        lock(&self.kept_awake).keys().cloned().collect()
    }

    pub fn measure(&self) {
        let matches = lock(&self.residents).len();
        ::metrics::gauge!(metrics::MATCHES).set(matches as f64);
        ::metrics::gauge!(metrics::READY).set(f64::from(self.is_ready()));
        ::metrics::gauge!(metrics::WAITING_CHECKPOINTS).set(self.checkpoints.len() as f64);
    }
}

/// While this lives, its match does not fall asleep. The match's quiet time starts when it is dropped.
pub(crate) struct KeepAwake {
    member: Arc<Member>,
    name: String,
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        if let Some(time) = self.member.settings.sleep_after
            && let Some(resident) = self.member.resident(&self.name)
        {
            resident.stay_awake(time);
        }
        let mut counts = lock(&self.member.kept_awake);
        match counts.get_mut(&self.name) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(counts.remove(&self.name)),
        }
    }
}
