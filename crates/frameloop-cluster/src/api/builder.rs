use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{BoxError, Builder, Host};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::local::kind::{Kind, Start};
use crate::local::member::Member;
use crate::model::error::check_name;
use crate::model::metrics;
use crate::model::settings::Settings;
use crate::tasks::lease;
use crate::tasks::server::{OnCall, Server};
use crate::{Error, Node, Store};

/// Describes a [`Node`].
#[must_use = "a node does nothing until it joins"]
pub struct NodeBuilder {
    store: Store,
    host: Host,
    settings: Settings,
    kinds: Vec<(String, Kind)>,
    on_call: Option<OnCall>,
}

impl Node {
    /// Starts to describe a node, whose matches will be loops on this host.
    pub fn builder(store: Store, host: &Host) -> NodeBuilder {
        NodeBuilder { store, host: host.clone(), settings: Settings::default(), kinds: Vec::new(), on_call: None }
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
    /// time. It is also called with no start to follow, to learn which [game versions](Builder::upgrade_from) it restores,
    /// so leave effects to [`Start::prepare`].
    ///
    /// The node then sets the builder's `name`, `gate`, `restore`, `capture_state`, `first_branch`, `max_saved_bytes` and
    /// `store_every`. A match whose inputs, step inputs and jobs are not all `serializable` is refused.
    pub fn kind<S: Serialize + DeserializeOwned + Send + 'static>(
        mut self,
        kind: impl Into<String>,
        make_builder: impl Fn(&mut Start) -> Result<Builder<S>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.kinds.push((kind.into(), Box::new(move |start| Ok(Box::new(make_builder(start)?)))));
        self
    }

    /// Sets how long after its last renewal the node counts as dead, from 100 ms to a day. The default is 10 s.
    ///
    /// It is renewed each fifth of that, and after four fifths without a renewal the node's matches stand still. So a
    /// short lease brings matches back sooner after a crash, and holds them at their gates sooner when the database is slow.
    pub fn lease(self, lease: Duration) -> Self {
        self.set(|settings| settings.lease = lease)
    }

    /// Sets how often a match that has changed is saved, which is about what a crash loses. It is from 1 ms to a day, and
    /// 5 s by default. Each match has its own moment within the period.
    pub fn checkpoint_every(self, period: Duration) -> Self {
        self.set(|settings| settings.checkpoint_period = period)
    }

    /// Sets how large a match's state, or one value in its ports, may be, up to 256 MiB. The default is 64 MiB. A match
    /// beyond it runs on, can be neither saved nor moved, and says so in its [`problem`](crate::MatchInfo::problem).
    pub fn max_saved_bytes(self, bytes: usize) -> Self {
        self.set(|settings| settings.max_saved_bytes = bytes)
    }

    /// Sets after how many takeovers in a row a match that kills its node is [set aside](crate::MatchState::SetAside),
    /// from 1 to 1,000, and how long a node must survive a match to clear its count. The defaults are 3 and a minute.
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

    /// Takes a lease, and starts the node's share of the matches that wait for one.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a setting out of range or a repeated kind, and [`Error::Store`].
    ///
    /// # Cancel safety
    ///
    /// Dropping the future is as dropping the [`Node`].
    pub async fn join(self) -> Result<Node, Error> {
        let Self { store, host, settings, on_call, .. } = self;
        settings.check()?;
        let mut kinds = BTreeMap::new();
        for (name, kind) in self.kinds {
            check_name("the kind's name", &name)?;
            if kinds.insert(name.clone(), kind).is_some() {
                return Err(Error::invalid(format!("the kind {name:?} is given twice")));
            }
        }
        metrics::describe();
        let lease = lease::take(&store, &settings, &kinds).await?;
        tracing::info!(node = %lease.node, address = settings.address, "joined the cluster");
        let member = Member::new(store.within(settings.patience()), host, settings, kinds, lease);
        Ok(Node::start(Server::new(Arc::new(member), on_call)).await)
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
