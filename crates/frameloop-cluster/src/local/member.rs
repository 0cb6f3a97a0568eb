//! What a node's tasks share: its lease, and the matches that it covers.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use frameloop::Host;
use tokio::sync::{Notify, RwLock, watch};
use tokio::time::Instant;

use crate::base::lock;
use crate::base::queue::Queue;
use crate::local::kind::Kind;
use crate::local::resident::{Fate, Resident};
use crate::mail::post::Post;
use crate::model::metrics;
use crate::model::settings::Settings;
use crate::store::{Checkpoint, Release};
use crate::{Error, NodeId, Store};

pub(crate) struct Member {
    pub store: Store,
    pub host: Host,
    pub settings: Settings,
    pub kinds: BTreeMap<String, Kind>,
    /// Whether a kind restores a game version, for those that have been asked about.
    pub fits: Mutex<HashMap<(String, String), bool>>,
    pub post: Post,
    pub checkpoints: Queue<Arc<Resident>>,
    pub releases: Queue<Arc<Resident>>,
    /// Shared from a claim until its matches are residents. Whoever holds it alone can compare those with the database.
    pub claiming: RwLock<()>,
    pub renew_now: Notify,
    pub audit_now: Notify,
    lease: watch::Sender<Lease>,
    is_draining: AtomicBool,
    is_closed: AtomicBool,
    residents: Mutex<HashMap<String, Arc<Resident>>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub node: NodeId,
    /// When the last renewal that was acknowledged had been sent.
    pub sent: Instant,
}

impl Member {
    pub fn new(store: Store, host: Host, settings: Settings, kinds: BTreeMap<String, Kind>, lease: Lease) -> Self {
        Self {
            post: Post::new(store.clone(), settings.pickup_limit()),
            store,
            host,
            settings,
            kinds,
            fits: Mutex::default(),
            checkpoints: Queue::default(),
            releases: Queue::default(),
            claiming: RwLock::default(),
            renew_now: Notify::new(),
            audit_now: Notify::new(),
            lease: watch::Sender::new(lease),
            is_draining: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            residents: Mutex::default(),
        }
    }

    pub fn id(&self) -> NodeId {
        self.lease.borrow().node
    }

    fn gate_shuts_at(&self) -> Instant {
        self.lease.borrow().sent + self.settings.gate_time()
    }

    pub fn has_lease(&self) -> bool {
        Instant::now() < self.gate_shuts_at()
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Acquire) || self.host.is_shut_down()
    }

    pub fn start_draining(&self) {
        self.is_draining.store(true, Ordering::Release);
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
        lease.wait_for(|lease| lease.sent >= asked).await.ok();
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
        if resident.release.set(release).is_ok() {
            self.releases.push(resident.clone());
        }
        match resident.fate.wait().await {
            Fate::Released => Ok(()),
            Fate::Lost => Err(Error::refused("the node has lost the match, which goes on from its last checkpoint")),
        }
    }

    pub fn measure(&self) {
        let matches = lock(&self.residents).len();
        ::metrics::gauge!(metrics::MATCHES).set(matches as f64);
        ::metrics::gauge!(metrics::READY).set(f64::from(self.is_ready()));
        ::metrics::gauge!(metrics::WAITING_CHECKPOINTS).set(self.checkpoints.len() as f64);
    }
}
