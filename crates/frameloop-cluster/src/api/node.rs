use std::fmt;
use std::sync::Arc;

use frameloop::replay::Snapshot;
use serde::Serialize;
use serde_bytes::ByteBuf;
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;

use crate::base::apart;
use crate::local::member::Member;
use crate::mail::post::USUAL_LIMIT;
use crate::mail::protocol::{MAX_CALL_BYTES, Request};
use crate::matches::drain;
use crate::matches::placing::Placing;
use crate::model::error::{check_name, check_size};
use crate::tasks::server::Server;
use crate::tasks::takeover::Takeover;
use crate::tasks::{audit, lease, problems, writers};
use crate::{Drained, Error, MatchInfo, MatchState, NodeId, NodeInfo, Remote};

/// Parameters are read with each claim, so they must be small.
const MAX_PARAMS_BYTES: usize = 64 << 10;
const MAX_PAGE: usize = 10_000;

/// One process in a cluster. It is cheap to clone.
///
/// Its matches are loops on its host, so [`Host::find`](frameloop::Host::find) gives their handles and ports. One that
/// moves away ends here as [`HandedOver`](frameloop::EndReason::HandedOver), and one that is taken over as
/// [`Abandoned`](frameloop::EndReason::Abandoned): ask [`find`](Self::find) where to send its players.
///
/// **[Drain](Self::drain) it before the process ends.** Dropping the last clone is like a crash: its matches end unsaved, and
/// are taken over once the lease has run out. If its host is [shut down](frameloop::Host::shutdown) instead, its matches are
/// saved for other nodes to go on with, and it is no longer [ready](Self::is_ready).
///
/// # Errors
///
/// Each async method can fail with [`Error::Store`].
///
/// # Cancel safety
///
/// Dropping a future harms nothing. A spawn, a move or a drain that has begun is finished.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    server: Arc<Server>,
    placing: Placing,
    /// Ends all tasks.
    dropped: CancellationToken,
    /// Ends those that need a lease.
    left: CancellationToken,
    drained: OnceCell<Result<Drained, Error>>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        let member = &self.server.member;
        member.start_draining();
        self.dropped.cancel();
        member.close();
    }
}

impl Node {
    pub(crate) async fn start(server: Server) -> Self {
        let server = Arc::new(server);
        let dropped = CancellationToken::new();
        let member = server.member.clone();
        let left = dropped.child_token();
        tokio::spawn(dropped.clone().run_until_cancelled_owned(server.clone().run()));
        tokio::spawn(left.clone().run_until_cancelled_owned(lease::renew(member.clone())));
        tokio::spawn(left.clone().run_until_cancelled_owned(audit::run(member.clone())));
        tokio::spawn(left.clone().run_until_cancelled_owned(writers::write_checkpoints(member.clone())));
        tokio::spawn(left.clone().run_until_cancelled_owned(writers::write_releases(member.clone())));
        tokio::spawn(left.clone().run_until_cancelled_owned(problems::run(member.clone())));
        let (has_looked, first_look) = oneshot::channel();
        tokio::spawn(Takeover::default().run(member, has_looked, left.clone()));
        let node =
            Self(Arc::new(Inner { server, placing: Placing::default(), dropped, left, drained: OnceCell::new() }));
        first_look.await.ok();
        node
    }

    fn member(&self) -> &Arc<Member> {
        &self.0.server.member
    }

    /// Its number. It changes if the node loses its lease and joins again.
    pub fn id(&self) -> NodeId {
        self.member().id()
    }

    /// For a readiness probe: whether it is sure of its lease, and is not draining.
    pub fn is_ready(&self) -> bool {
        self.member().is_ready()
    }

    /// Creates a match, and starts it on the node with the fewest matches among those that run its kind. If the name exists,
    /// in any state, this returns that match and changes nothing.
    ///
    /// `params` are stored with it, and [given](crate::Start::params) to the kind's function at each start.
    ///
    /// # Errors
    ///
    /// [`Error::NoNode`]; [`Error::Refused`] if no node could start it, and then it does not exist; and [`Error::Invalid`] for
    /// parameters over 64 KiB, or a name that is another kind's, empty, over 256 bytes or has control characters. After
    /// [`Error::Store`], spawn it again.
    pub async fn spawn(&self, kind: &str, name: &str, params: &impl Serialize) -> Result<MatchInfo, Error> {
        check_name("the match's name", name)?;
        let params = rmp_serde::to_vec_named(params);
        let params = params.map_err(|error| Error::invalid(format!("the parameters cannot be stored: {error}")))?;
        check_size("the encoding of the parameters", params.len(), MAX_PARAMS_BYTES)?;
        let node = self.clone();
        let kind = kind.to_owned();
        let name = name.to_owned();
        let spawn = async move { node.0.placing.spawn(node.member(), &kind, &name, &params).await };
        tokio::spawn(spawn).await.map_err(Error::broken_off(self.id()))?
    }

    /// Where a match is, or `None` if the cluster has none of this name.
    pub async fn find(&self, name: &str) -> Result<Option<MatchInfo>, Error> {
        self.member().store.find(name).await
    }

    /// The matches of all states whose names come after `after`, in the order of their bytes. Start with `""`.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a limit over 10,000.
    pub async fn list(&self, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        if limit > MAX_PAGE {
            return Err(Error::invalid(format!("the limit is {limit}, but a page holds at most {MAX_PAGE} matches")));
        }
        self.member().store.list(after, limit).await
    }

    /// The nodes whose lease has not run out, oldest first.
    pub async fn nodes(&self) -> Result<Vec<NodeInfo>, Error> {
        self.member().store.nodes().await
    }

    /// A handle to the match of this name, wherever it is or will be.
    pub fn remote(&self, name: &str) -> Remote {
        Remote::new(self.0.server.clone(), name)
    }

    /// Moves a match from whichever node has it, with every step and every accepted value, and answers once it runs there.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the match cannot be saved, or the target is away, is draining or cannot restore it. It then goes
    /// on where it was; or, if it was too slow to stop, on any node. And those of [every command](Remote#errors).
    pub async fn move_to(&self, name: &str, target: NodeId) -> Result<(), Error> {
        self.remote(name).move_to(target).await
    }

    /// A match's last checkpoint: the result of one that is finished, or the evidence of one that is set aside.
    ///
    /// # Errors
    ///
    /// [`Error::Loop`] if it is damaged.
    pub async fn checkpoint(&self, name: &str) -> Result<Option<Snapshot>, Error> {
        let bytes = self.member().store.checkpoint(name, self.member().settings.max_saved_bytes).await?;
        let read = move || Ok(bytes.map(|bytes| Snapshot::read(&*bytes)).transpose()?);
        apart::run(read).await.map_err(Error::refused)?
    }

    /// Lets a match that has failed or was set aside go on from its last checkpoint, on any node.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownMatch`], and [`Error::WrongState`] for a match in another state.
    pub async fn revive(&self, name: &str) -> Result<(), Error> {
        if self.member().store.revive(name).await? {
            return Ok(());
        }
        let state = self.find(name).await?.ok_or_else(|| Error::UnknownMatch { name: name.into() })?.state;
        Err(Error::WrongState {
            name: name.into(),
            state,
            advice: "only one that failed or was set aside can be revived",
        })
    }

    /// Deletes a match that is not live, with its checkpoint, which frees its name. Says whether there was one. Nothing else
    /// deletes a match.
    ///
    /// # Errors
    ///
    /// [`Error::WrongState`] if it is live: [`stop`](Remote::stop) it first, or [`give_up`](Self::give_up) on it.
    pub async fn remove(&self, name: &str) -> Result<bool, Error> {
        match self.member().store.remove(name).await? {
            false if self.find(name).await?.is_some() => Err(Error::WrongState {
                name: name.into(),
                state: MatchState::Live,
                advice: "stop it before removing it",
            }),
            was_there => Ok(was_there),
        }
    }

    /// Marks a live match that has no node as finished, such as one whose kind or game version no node runs any more. Says
    /// whether it did. A match also has no node for a moment in a takeover, so look at why first.
    pub async fn give_up(&self, name: &str) -> Result<bool, Error> {
        self.member().store.finish_waiting(name).await
    }

    /// Passes up to 4 MiB to a node's [`on_call`](crate::NodeBuilder::on_call), at most once, and waits up to 30 s for as
    /// much in answer.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] with the function's own error, [`Error::NotDelivered`] and [`Error::Unanswered`].
    pub async fn call(&self, node: NodeId, bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
        check_size("the call", bytes.len(), MAX_CALL_BYTES)?;
        self.0.server.ask(node, Request::Call(bytes.into()), USUAL_LIMIT).await.map(ByteBuf::into_vec)
    }

    /// Moves all the node's matches to the others, and leaves the cluster. What no other node can take is saved, and the next
    /// node that can goes on with it. Advances are interrupted.
    ///
    /// The node takes no match from then on, but can still find, spawn and command those of others. A second call gives
    /// the first one's answer.
    ///
    /// # Errors
    ///
    /// [`Error::NotSaved`], once it has left. After [`Error::Store`] it has not left, and can be drained again.
    pub async fn drain(&self) -> Result<Drained, Error> {
        let inner = self.0.clone();
        let drain = async move { inner.drained.get_or_try_init(|| inner.leave()).await?.clone() };
        tokio::spawn(drain).await.map_err(Error::broken_off(self.id()))?
    }
}

impl Inner {
    async fn leave(&self) -> Result<Result<Drained, Error>, Error> {
        let member = &self.server.member;
        let (drained, mut unsaved) = drain::drain(member).await?;
        self.left.cancel();
        member.close();
        // If this fails, the lease runs out.
        member.store.deregister(member.id()).await.ok();
        tracing::info!(node = %member.id(), drained.moved, drained.waiting, "left the cluster");
        unsaved.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(if unsaved.is_empty() { Ok(drained) } else { Err(Error::NotSaved { matches: unsaved }) })
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("id", &self.id()).field("is_ready", &self.is_ready()).finish_non_exhaustive()
    }
}
