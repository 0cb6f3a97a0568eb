use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{BoxError, Builder, Host};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::local::kind::{Kind, MakeBuilder, OnFinished};
use crate::local::member::{Kinds, Member};
use crate::matches::rehearsal;
use crate::model::error::check_name;
use crate::model::metrics;
use crate::model::settings::Settings;
use crate::tasks::lease;
use crate::tasks::server::{OnCall, Server};
use crate::{Error, Finished, Node, Start, Store};

/// Describes a [`Node`].
#[must_use = "a node does nothing until it joins"]
pub struct NodeBuilder {
    store: Store,
    host: Host,
    settings: Settings,
    kinds: Vec<(String, Arc<MakeBuilder>)>,
    on_finished: Vec<(String, Arc<OnFinished>)>,
    on_call: Option<OnCall>,
}

impl Node {
    /// Starts to describe a node, whose matches will be loops on this host.
    pub fn builder(store: Store, host: &Host) -> NodeBuilder {
        NodeBuilder {
            store,
            host: host.clone(),
            settings: Settings::default(),
            kinds: Vec::new(),
            on_finished: Vec::new(),
            on_call: None,
        }
    }
}

impl NodeBuilder {
    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Says where clients reach this node, in any form and up to 1,024 bytes. Nodes do not connect to each other.
    pub fn address(self, address: impl Into<String>) -> Self {
        self.set(|settings| settings.address = address.into())
    }

    /// Lets the node run matches of this kind. A node with no kind, such as a matchmaker, can still spawn and command them.
    ///
    /// `make_builder` runs on a thread that may block, each time such a match starts here, and must make new ports each
    /// time. It is also called with no start to follow: to learn which [game versions](Builder::upgrade_from) it restores, to
    /// upgrade a result, and in a rehearsal. So leave effects to [`Start::prepare`].
    ///
    /// The node then sets the builder's `name`, `restore`, `capture_state`, `first_branch` and `max_saved_bytes`, and becomes
    /// its [keeper](Builder::kept_by). So `paused()` holds only for a new match, and a builder with a `gate`, `save_every` or
    /// `store_every` of its own is refused, as is one whose inputs, step inputs and jobs are not all `serializable`.
    ///
    /// The name of a kind has 1 to 256 bytes, and no control characters.
    ///
    /// # End hooks
    ///
    /// A builder's [end hooks](Builder::on_end) run on each node that its match leaves, once the database has
    /// acknowledged what has become of the match. They are for what is local to that node. To pay out, use
    /// [`on_finished`](Self::on_finished).
    ///
    /// | [`Ending::reason`](frameloop::Ending::reason) | the match |
    /// | --- | --- |
    /// | `Finished`, `Shutdown` | is over, by its own doing or by a `stop()`, and its result is stored |
    /// | `Fault`, `NotSaved` | has failed: a system had a fault, or its final state could not be saved |
    /// | `HandedOver` | goes on from this very state: after a move, a drain, `host.shutdown()`, or when it wakes |
    /// | `Abandoned` | is no longer this node's, and goes on from what the database has |
    pub fn kind<S: Serialize + DeserializeOwned + Send + 'static>(
        mut self,
        kind: impl Into<String>,
        make_builder: impl Fn(&mut Start) -> Result<Builder<S>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.kinds.push((kind.into(), Arc::new(move |start| Ok(Box::new(make_builder(start)?)))));
        self
    }

    /// Gives the result of each finished match of this kind to `deliver`: the place to pay out, or to write a ranking.
    ///
    /// A result is first stored, in the write that makes its match [finished](crate::MatchState::Finished). It is then
    /// delivered by one node at a time, of those that have such a function, until a call returns `Ok`. It always has the same
    /// state and the same [`id`](Finished::id).
    ///
    /// A call that fails, panics or takes over 60 s is made again after a second, then two, and so on up to 256 s, with the
    /// cause in the match's [`problem`](crate::MatchInfo::problem). One whose node may have lost its lease is cancelled, and made
    /// again. So **a call can be repeated after its effect**, if its node dies in between: have whatever you pay ignore an id
    /// that it has seen.
    ///
    /// The node must run the [`kind`](Self::kind) too, whose function is called to upgrade the state. A node that
    /// cannot upgrade a result leaves it to the others. One node makes up to 256 calls at once for a kind.
    ///
    /// The first node that has such a function for a kind also gets the results that were stored before it came. From
    /// then on, a pending result protects its match from [`remove`](Node::remove). A match has no result if it was
    /// [given up](Node::give_up), or has [failed](crate::MatchState::Failed), as when a system fails in its last frame.
    pub fn on_finished<F>(
        mut self,
        kind: impl Into<String>,
        deliver: impl Fn(Finished) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.on_finished.push((kind.into(), Arc::new(move |result| Box::pin(deliver(result)))));
        self
    }

    /// [Removes](Node::remove) a match of this node's kinds once its result has been delivered for this long, from 1 ms to
    /// 100 years. That frees its name. By default, matches stay.
    pub fn expire_results_after(self, time: Duration) -> Self {
        self.set(|settings| settings.results_expire_after = Some(time))
    }

    /// Puts a match to [sleep](crate::MatchState::Asleep) once it has had no reason to run for this long, from 1 ms to
    /// a day. It then costs a row in the database: no memory on any node, and no time in a start or a drain. By
    /// default, no match sleeps.
    ///
    /// That is a match which [rests](frameloop::Handle::rests_for), is not [open](Node::open), and has had no frame and
    /// no [remote](crate::Remote) command in that time. At least 200 ms pass after its start. Its loop ends as
    /// [`HandedOver`](frameloop::EndReason::HandedOver), so a handle or a port that you have kept hands its values
    /// back. The match keeps every accepted value and its branch, and an on-demand match's time goes on while it
    /// sleeps.
    ///
    /// It wakes for a remote command, for [`Node::open`], and up to 200 ms before its next wake time, on the node that
    /// looks first. Each of these waits up to 10 s for the end hooks of its falling asleep. `find`, `list` and `spawn`
    /// wake nothing. A match whose game version no node restores stays asleep, and its
    /// [`wakes_at`](crate::MatchInfo::wakes_at) then lies in the past.
    pub fn sleep_after(self, time: Duration) -> Self {
        self.set(|settings| settings.sleep_after = Some(time))
    }

    /// Sets how long a kind's function and the restore may take for one match, from 1 ms to a day. The default is 10 s, and
    /// each 8 MB of a checkpoint add a second. That start is then given up, and the match is left to the other nodes.
    /// A node that could not start a match tries again after 6 leases.
    pub fn max_start_time(self, time: Duration) -> Self {
        self.set(|settings| settings.max_start_time = time)
    }

    /// Sets how long after its last renewal the node counts as dead, from 100 ms to a day. The default is 10 s.
    ///
    /// It is renewed each fifth of that, and after four fifths without a renewal the node's matches stand still. So a
    /// short lease brings matches back sooner after a crash, and holds them at their gates sooner when the database is slow.
    ///
    /// Those four fifths count from when the last acknowledged renewal was *sent*. A suspend of the machine counts in
    /// that time, and so does a leap of its date forward.
    pub fn lease(self, lease: Duration) -> Self {
        self.set(|settings| settings.lease = lease)
    }

    /// Sets how often a match that has changed is saved, which is about what a crash loses. It is from 1 ms to a day, and
    /// 5 s by default. Each match has its own moment within the period.
    ///
    /// At most one checkpoint of a match waits to be written, and a newer one replaces it. A checkpoint fails if the
    /// state cannot be serialized, passes [`max_saved_bytes`](Self::max_saved_bytes), does not read back as it was, or
    /// was left half changed by a fault. It also fails if the database refuses it twice, or it has not landed within
    /// the loop's grace period.
    ///
    /// The match then runs on, the earlier checkpoint stays, and the node tries again a period later. Until one lands,
    /// the cause is in the loop's [`save_error`](frameloop::Status::save_error), its health and its metrics. Other
    /// nodes see it in [`Remote::status`](crate::Remote::status) and in the match's
    /// [`problem`](crate::MatchInfo::problem).
    pub fn checkpoint_every(self, period: Duration) -> Self {
        self.set(|settings| settings.checkpoint_period = period)
    }

    /// Sets how large a match's state, or one value in its ports, may be, up to 256 MiB. The default is 64 MiB. A match
    /// beyond it runs on, can be neither saved nor moved, and says so in its [`problem`](crate::MatchInfo::problem).
    ///
    /// A whole checkpoint, with all the values in the ports, may take 512 MiB.
    pub fn max_saved_bytes(self, bytes: usize) -> Self {
        self.set(|settings| settings.max_saved_bytes = bytes)
    }

    /// Sets after how many takeovers in a row a match that kills its node is [set aside](crate::MatchState::SetAside),
    /// from 1 to 1,000, and how long a node must survive a match to clear its count. The defaults are 3 and a minute.
    ///
    /// Such a match takes its node's other matches along, so at first all of them are suspects. By default, the first
    /// two takeovers in a row happen without delay, and spread the matches over the nodes. From the third on, a node
    /// tries one group of suspects at a time: half of those that wait, or just one if four or fewer wait. A match is
    /// set aside only if its node dies while it is the only one on trial there. Innocent matches can therefore wait for
    /// some minutes, and for less time with more nodes.
    pub fn set_aside_after(self, takeovers: u64, cleared_after: Duration) -> Self {
        self.set(|settings| {
            settings.max_takeovers = takeovers;
            settings.probation = cleared_after;
        })
    }

    /// Lets matches run on while the lease cannot be renewed, so that an outage of the database does not stop play.
    ///
    /// **A node cannot tell that from being cut off alone.** Then its matches are taken over and run twice, each copy with its
    /// own players and its own effects outside, until the node reaches the database again and ends its copies unsaved.
    /// No stale checkpoint lands even then.
    pub fn run_through_outages(self) -> Self {
        self.set(|settings| settings.runs_through_outages = true)
    }

    /// Answers [`Node::call`]. It is for what a [`Remote`](crate::Remote) cannot do, such as reading a match's state.
    pub fn on_call<F>(self, answer: impl Fn(Vec<u8>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<u8>, BoxError>> + Send + 'static,
    {
        Self { on_call: Some(Box::new(move |bytes| Box::pin(answer(bytes)))), ..self }
    }

    /// Tries to restore the cluster's matches of this node's kinds, and says how many it has tried. Run it with a new version
    /// before you deploy that. It does not join, claims nothing and starts no loop.
    ///
    /// It reads each match that is live or asleep, and each result that has yet to be delivered. The values that wait in a
    /// running match's ports are those of its last checkpoint, so a later move can still meet others.
    ///
    /// # Errors
    ///
    /// [`Error::NotRestorable`], which names the matches that fail; and as [`join`](Self::join).
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it changes nothing.
    pub async fn rehearse(&self) -> Result<usize, Error> {
        rehearsal::rehearse(&self.store, &self.checked_kinds()?, &self.settings).await
    }

    /// Takes a lease, and starts the node's share of the matches that wait for one. It waits up to 5 s for those starts.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a setting out of range, a repeated kind, or an `on_finished` without its kind; and
    /// [`Error::Store`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future is as dropping the [`Node`].
    pub async fn join(self) -> Result<Node, Error> {
        let kinds = self.checked_kinds()?;
        let Self { store, host, settings, on_call, on_finished, .. } = self;
        metrics::describe();
        if !on_finished.is_empty() {
            store.expect_results(&on_finished.iter().map(|(kind, _)| kind.as_str()).collect::<Vec<_>>()).await?;
        }
        let lease = lease::take(&store, &settings, &kinds).await?;
        tracing::info!(node = %lease.node, address = settings.address, "joined the cluster");
        let member = Member::new(store.within(settings.patience()), host, settings, kinds, lease);
        Ok(Node::start(Server::new(Arc::new(member), on_call)).await)
    }

    /// Checks all that the builder has been told.
    fn checked_kinds(&self) -> Result<Kinds, Error> {
        self.settings.check()?;
        let mut kinds = Kinds::new();
        for (name, make_builder) in &self.kinds {
            check_name("the kind's name", name)?;
            let mut kind = Kind::new(name.clone(), make_builder.clone(), self.settings.max_start_time);
            for (_, on_finished) in self.on_finished.iter().filter(|(kind, _)| kind == name) {
                if kind.on_finished.replace(on_finished.clone()).is_some() {
                    return Err(Error::invalid(format!("on_finished is given twice for the kind {name:?}")));
                }
            }
            if kinds.insert(name.clone(), Arc::new(kind)).is_some() {
                return Err(Error::invalid(format!("the kind {name:?} is given twice")));
            }
        }
        if let Some((name, _)) = self.on_finished.iter().find(|(name, _)| !kinds.contains_key(name)) {
            let known = kinds.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(format!(
                "on_finished names the kind {name:?}, which the node lacks (known: {known})"
            )));
        }
        Ok(kinds)
    }
}

impl fmt::Debug for NodeBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NodeBuilder")
            .field("store", &self.store)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
