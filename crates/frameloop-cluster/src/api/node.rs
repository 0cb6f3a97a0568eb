use std::fmt;
use std::sync::Arc;

use frameloop::replay::Snapshot;
use frameloop::{BoxError, Host};
use serde::Serialize;
use serde_bytes::ByteBuf;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::base::apart;
use crate::local::member::Member;
use crate::mail::post::{LONG_LIMIT, USUAL_LIMIT};
use crate::mail::protocol::{MAX_CALL_BYTES, Request};
use crate::matches::drain::IfRefused;
use crate::matches::placing::Preference;
use crate::matches::{balance, open, rehearsal};
use crate::model::error::{check_name, check_size};
use crate::model::params::NewParams;
use crate::store::{Filter, NewMatch};
use crate::tasks::server::Server;
use crate::tasks::takeover::Takeover;
use crate::tasks::{audit, lease, problems, results, sleep, wake, writers};
use crate::{Drained, Error, MatchInfo, MatchState, NodeId, NodeInfo, Opened, Remote};

const MAX_PAGE: usize = 10_000;

/// One process in a cluster. It is cheap to clone.
///
/// Its matches are loops on its host, and [`open`](Self::open) gives their handles. One that moves away or falls asleep ends
/// here as [`HandedOver`](frameloop::EndReason::HandedOver), and one that is taken over as
/// [`Abandoned`](frameloop::EndReason::Abandoned): open it again to learn where to send its players.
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
    /// Ends all tasks.
    dropped: CancellationToken,
}

impl Drop for Inner {
    fn drop(&mut self) {
        let member = &self.server.member;
        member.start_draining();
        self.dropped.cancel();
        self.server.left.cancel();
        member.close();
    }
}

fn spawn_until(end: &CancellationToken, task: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(end.clone().run_until_cancelled_owned(task));
}

impl Node {
    pub(crate) async fn start(server: Server) -> Self {
        let server = Arc::new(server);
        let dropped = CancellationToken::new();
        let member = server.member.clone();
        let left = server.left.clone();
        spawn_until(&dropped, server.clone().run());
        spawn_until(&dropped, sleep::keep_awake(member.clone()));
        spawn_until(&left, lease::renew(member.clone()));
        spawn_until(&left, audit::run(member.clone()));
        spawn_until(&left, writers::write_checkpoints(member.clone()));
        spawn_until(&left, writers::write_releases(member.clone()));
        spawn_until(&left, problems::run(member.clone()));
        spawn_until(&left, wake::run(member.clone()));
        spawn_until(&left, results::deliver_all(member.clone(), left.clone()));
        if let Some(time) = member.settings.sleep_after {
            spawn_until(&left, sleep::put_to_sleep(member.clone(), time));
        }
        if let Some(age) = member.settings.results_expire_after {
            spawn_until(&left, results::expire(member.clone(), age));
        }
        let (has_looked, first_look) = oneshot::channel();
        spawn_until(&left, Takeover::default().run(member, has_looked));
        let node = Self(Arc::new(Inner { server, dropped }));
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

    /// Where clients reach it, as its builder was [told](crate::NodeBuilder::address).
    pub fn address(&self) -> &str {
        &self.member().settings.address
    }

    /// The host that runs its matches.
    pub fn host(&self) -> &Host {
        &self.member().host
    }

    /// For a readiness probe: whether it is sure of its lease, and is not draining.
    ///
    /// Do not use it for a liveness probe. An outage of the database would then restart every node, and turn a wait
    /// into a crash.
    pub fn is_ready(&self) -> bool {
        self.member().is_ready()
    }

    /// Creates a match, and starts it on the node with the fewest matches among those that run its kind. If a match of
    /// this name is live or asleep, this returns that match and changes nothing.
    ///
    /// `params` are stored with it, and [given](crate::Start::params) to the kind's function at each start.
    ///
    /// # Errors
    ///
    /// [`Error::WrongState`] if the name is that of a match which has finished, failed or been set aside;
    /// [`Error::NoNode`]; [`Error::Refused`] if no node could start it, and then it does not exist; and [`Error::Invalid`] for
    /// parameters over 64 KiB, or a name that is another kind's, empty, over 256 bytes or has control characters. After
    /// [`Error::Store`], spawn it again.
    pub async fn spawn(&self, kind: &str, name: &str, params: &impl Serialize) -> Result<MatchInfo, Error> {
        self.spawn_with(Preference::LeastLoaded, kind, name, params).await
    }

    /// Like [`spawn`](Self::spawn), and starts the match on this node if that can run it, however many it has.
    ///
    /// # Errors
    ///
    /// As `spawn`.
    pub async fn spawn_here(&self, kind: &str, name: &str, params: &impl Serialize) -> Result<MatchInfo, Error> {
        self.spawn_with(Preference::Here, kind, name, params).await
    }

    async fn spawn_with(
        &self,
        preference: Preference,
        kind: &str,
        name: &str,
        params: &impl Serialize,
    ) -> Result<MatchInfo, Error> {
        check_name("the match's name", name)?;
        let new = NewMatch { name: name.into(), kind: kind.into(), params: NewParams::encode(params)? };
        let server = self.0.server.clone();
        let spawn = async move { server.placing.spawn(&server.member, new, preference).await };
        tokio::spawn(spawn).await.map_err(Error::broken_off(self.id()))?
    }

    /// Finds a match for a player: its handle if it runs here, and else the address of its node. It wakes a match that is
    /// asleep, on this node if it can, and waits up to 30 s for one that is moving or has no node.
    ///
    /// The match does not fall asleep while the answer is held, so keep that for as long as the player is connected.
    /// On another node, it stays awake for 3 s longer.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownMatch`]; [`Error::NotLive`] if it is over; [`Error::Refused`] if the nodes cannot start it; and
    /// [`Error::NotDelivered`] if none has in that time.
    pub async fn open(&self, name: &str) -> Result<Opened, Error> {
        open::open(self.member(), &self.0.server.placing, name).await
    }

    /// Where a match is, or `None` if the cluster has none of this name. It wakes none.
    pub async fn find(&self, name: &str) -> Result<Option<MatchInfo>, Error> {
        self.member().store.find(name).await
    }

    /// The matches of all states whose names come after `after`, in the order of their bytes. Start with `""`.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] for a limit over 10,000.
    pub async fn list(&self, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        self.page(Filter::All, after, limit).await
    }

    /// Like [`list`](Self::list), for the matches in one state.
    pub async fn list_in_state(&self, state: MatchState, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        self.page(Filter::State(state), after, limit).await
    }

    /// Like [`list`](Self::list), for the finished matches whose result is [pending](crate::Delivery::Pending).
    pub async fn list_undelivered(&self, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        self.page(Filter::PendingResults, after, limit).await
    }

    /// Like [`list`](Self::list), for the live matches that have no node: those in a move, and those that no node can start.
    pub async fn list_without_node(&self, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        self.page(Filter::WithoutNode, after, limit).await
    }

    async fn page(&self, filter: Filter, after: &str, limit: usize) -> Result<Vec<MatchInfo>, Error> {
        if limit > MAX_PAGE {
            return Err(Error::invalid(format!("the limit is {limit}, but a page holds at most {MAX_PAGE} matches")));
        }
        self.member().store.list(filter, after, limit).await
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
    /// The source first asks the target whether it can restore this game version. If a checkpoint of the match is on
    /// its way, the match runs on until that has landed, for 100 ms at most. The source then stops the match with a
    /// snapshot, and in one statement writes that and gives up the match. Its end hooks run, for up to 10 s, and then
    /// the target claims, reads and starts it. If the target fails to, or loses its lease meanwhile, the source takes
    /// the match back.
    ///
    /// A match that is rewound moves at its present. One that a fault has paused moves as it stands, still paused.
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

    /// Deletes a match that has finished, failed or been set aside, with its checkpoint, which frees its name. Says whether
    /// there was one.
    ///
    /// # Errors
    ///
    /// [`Error::WrongState`] if it is live or asleep, or its result is [pending](crate::Delivery::Pending):
    /// [`stop`](Remote::stop) it first, or [`give_up`](Self::give_up) on it.
    pub async fn remove(&self, name: &str) -> Result<bool, Error> {
        if self.member().store.remove(name).await? {
            return Ok(true);
        }
        let Some(MatchInfo { name, state, .. }) = self.find(name).await? else { return Ok(false) };
        let advice = match state {
            MatchState::Finished => "its result has yet to be delivered, so wait for that or give it up",
            _ => "stop it before removing it",
        };
        Err(Error::WrongState { name, state, advice })
    }

    /// Leaves a match finished with no result, and says whether it did. It takes:
    ///
    /// - A live match that has no node, such as one whose kind or game version no node runs any more. A match also has no
    ///   node for a moment in a takeover, so look at why first.
    /// - One that is asleep.
    /// - One whose result is [pending](crate::Delivery::Pending), between two tries to deliver it.
    pub async fn give_up(&self, name: &str) -> Result<bool, Error> {
        self.member().store.give_up(name).await
    }

    /// Does what [`NodeBuilder::rehearse`](crate::NodeBuilder::rehearse) does, on a node that has joined.
    ///
    /// # Errors
    ///
    /// [`Error::NotRestorable`].
    pub async fn rehearse(&self) -> Result<usize, Error> {
        let member = self.member();
        rehearsal::rehearse(&member.store, &member.kinds, &member.settings).await
    }

    /// Answers [`call_service`](Self::call_service) for this name, in place of any earlier function. With it, a library such as
    /// the inspector has calls of its own, and leaves [`on_call`](crate::NodeBuilder::on_call) to the game.
    ///
    /// The node keeps the function, so one that holds a clone of the node keeps it from being dropped.
    pub fn serve<F>(&self, service: &'static str, answer: impl Fn(Vec<u8>) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Vec<u8>, BoxError>> + Send + 'static,
    {
        self.0.server.services.set(service, Box::new(move |bytes| Box::pin(answer(bytes))));
    }

    /// Like [`call`](Self::call), for a function that the other node [serves](Self::serve).
    pub async fn call_service(&self, node: NodeId, service: &'static str, bytes: Vec<u8>) -> Result<Vec<u8>, Error> {
        check_size("the call", bytes.len(), MAX_CALL_BYTES)?;
        let request = Request::CallService { service: service.into(), bytes: bytes.into() };
        self.0.server.ask(node, request, USUAL_LIMIT).await.map(ByteBuf::into_vec)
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

    /// Moves all the node's matches to the others, and leaves the cluster. Nodes that have an address are filled first. If no
    /// other node runs a match's kind, it is saved, and the next node that does goes on with it. Advances are interrupted.
    ///
    /// A match's next node waits up to 10 s for its end hooks on this one. Once all have gone, the drain waits up to 30 s
    /// for the hooks that still run, and for the results that the node is delivering. It waits as long for a
    /// [move](Self::move_to) that is under way.
    ///
    /// The node takes no match from then on, unless it stays, but can still find, spawn and command those of others. Once it has
    /// left, a further call gives the same answer. Only running matches can make it stay: [`rehearse`](Self::rehearse) tries
    /// the sleeping ones and the undelivered results too.
    ///
    /// # Errors
    ///
    /// | error | has the node left? |
    /// | --- | --- |
    /// | [`Error::NotMoved`] | no: the other nodes cannot start these matches, which go on here, while the node still delivers results, and wakes or takes over the matches that no other can. Start a node that can and drain again, or [`leave`](Self::leave) |
    /// | [`Error::Store`] | no: drain it again |
    /// | [`Error::NotSaved`], [`Error::EndHooks`] | yes |
    pub async fn drain(&self) -> Result<Drained, Error> {
        self.drain_with(IfRefused::Stay).await
    }

    /// Like [`drain`](Self::drain), and leaves even if the other nodes cannot start some matches. Those lose nothing, but
    /// stand still until a node comes that can.
    ///
    /// # Errors
    ///
    /// Those of `drain`, but for [`Error::NotMoved`].
    pub async fn leave(&self) -> Result<Drained, Error> {
        self.drain_with(IfRefused::Leave).await
    }

    /// [Drains](Self::drain) any node, and waits up to 5 minutes for that. Its process goes on until it ends itself: see
    /// [`left`](Self::left).
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] with the words of its drain's error, [`Error::NotDelivered`] and [`Error::Unanswered`].
    pub async fn drain_node(&self, node: NodeId) -> Result<Drained, Error> {
        self.0.server.ask(node, Request::Drain, LONG_LIMIT).await
    }

    /// Waits until this node has left the cluster, whoever has drained it. Its process can then end.
    pub async fn left(&self) {
        self.0.server.wait_until_left().await;
    }

    /// Moves matches from the fullest nodes to the emptiest, until those that share a kind differ by at most one, and says how
    /// many have moved. Call it after adding a node, which gets no running match by itself.
    ///
    /// Matches with nobody present go first. One that its target cannot start stays, and none goes from a node with an address
    /// to one without.
    ///
    /// # Errors
    ///
    /// The first that a node has given, once all have been asked: as those of [`drain_node`](Self::drain_node).
    pub async fn even_out(&self) -> Result<usize, Error> {
        let mut moved = 0;
        let mut first_error = None;
        for ((giver, to), count) in balance::plan(self.nodes().await?) {
            match self.0.server.ask::<usize>(giver, Request::Shed { to, count }, LONG_LIMIT).await {
                Ok(count) => moved += count,
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
        first_error.map_or(Ok(moved), Err)
    }

    async fn drain_with(&self, if_refused: IfRefused) -> Result<Drained, Error> {
        let inner = self.0.clone();
        let drain = async move { inner.server.drain(if_refused).await };
        tokio::spawn(drain).await.map_err(Error::broken_off(self.id()))?
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("id", &self.id()).field("is_ready", &self.is_ready()).finish_non_exhaustive()
    }
}
