use std::any::Any;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use frameloop::{Handle, Host, WeakHandle};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::cluster::Cluster;
use crate::error::Error;
use crate::loops::app::App;
use crate::loops::census::Loops;
use crate::loops::shown::States;
use crate::nodes::others::Others;
#[cfg(feature = "cluster")]
use crate::nodes::own::OwnNode;
use crate::nodes::responder::Responder;
use crate::routes;
use crate::server::Server;
use crate::server::guard::Guard;
use crate::server::token::Token;

/// Longer than a save or a query should take, and short enough for a probe to act on.
const STUCK_AFTER: Duration = Duration::from_secs(5);

/// Describes an inspector: what it shows, and to whom. Unless it is given a node, it keeps a loop alive only while it
/// waits for that loop's answer.
#[must_use = "an inspector does nothing until it is served or mounted"]
pub struct Inspector {
    host: Option<Host>,
    singles: Vec<(String, WeakHandle<dyn Any>)>,
    states: States,
    token: Option<String>,
    hostnames: Vec<String>,
    stuck_after: Duration,
    cancel: CancellationToken,
    member: Option<Member>,
}

/// This node's place in a cluster.
struct Member {
    name: String,
    cluster: Arc<dyn Cluster>,
    responder: Responder,
    /// Only a `Node` has them.
    operator_routes: Option<Router<Arc<App>>>,
}

impl Inspector {
    /// An inspector of no loops yet.
    pub fn new() -> Self {
        Self {
            host: None,
            singles: Vec::new(),
            states: States::default(),
            token: None,
            hostnames: Vec::new(),
            stuck_after: STUCK_AFTER,
            cancel: CancellationToken::new(),
            member: None,
        }
    }

    /// Shows this host's loops, present and future, in place of any other host's.
    ///
    /// A loop leaves the list when it ends, but the last 64 that a fault ended are still shown.
    pub fn host(self, host: &Host) -> Self {
        Self { host: Some(host.clone()), ..self }
    }

    /// Shows one more loop. It hides a loop of the same name on the host.
    pub fn single<S: ?Sized>(mut self, handle: &Handle<S>) -> Self {
        self.singles.push((handle.name().into(), handle.erase().downgrade()));
        self
    }

    /// Shows the whole cluster of this node: the loops of every node that has such an inspector, the nodes, and the matches that
    /// are not running. Its user can move a match, revive one, drain a node and even the nodes out.
    ///
    /// **Whoever gets in at one node commands all of them.** A state is shown if the node that has the loop shows it. `/healthz`
    /// stays about this node's loops. The inspector holds a clone of the node, and takes the place of any earlier one of that node.
    #[cfg(feature = "cluster")]
    pub fn node(self, node: &frameloop_cluster::Node) -> Self {
        let responder = Responder::new();
        let cluster = OwnNode::new(node, &responder);
        let member = Member {
            name: cluster.name(),
            operator_routes: Some(routes::operate::routes(cluster.clone())),
            cluster: Arc::new(cluster),
            responder,
        };
        Self { member: Some(member), ..self.host(node.host()) }
    }

    /// Shows the loops of other processes too, in a cluster that is not `frameloop-cluster`'s. Each status then has a `node`,
    /// which for the loops here is `name`.
    ///
    /// Every node needs such an inspector, and must give the messages of [`Cluster::call`] to its `responder`. A request
    /// is checked by the node that receives it over HTTP, so **whoever gets in at one node commands the loops of all.**
    /// A state is shown if the node that has the loop shows it. `/healthz` stays about this node's loops.
    pub fn cluster(self, name: impl Into<String>, cluster: impl Cluster, responder: &Responder) -> Self {
        let member = Member {
            name: name.into(),
            cluster: Arc::new(cluster),
            responder: responder.clone(),
            operator_routes: None,
        };
        Self { member: Some(member), ..self }
    }

    /// Shows the state, as JSON, of every loop whose state is an `S`.
    ///
    /// It is serialized on the loop's actors, between frames, and only when someone asks. For a state that is large or
    /// holds secrets, use [`show_state_with`](Self::show_state_with).
    ///
    /// It also serves the [kept past](frameloop::Builder::keep_past) of those loops.
    pub fn show_state<S: Serialize + Send + 'static>(mut self) -> Self {
        self.states.add(true, |state: &S, out| serde_json::to_writer(out, state));
        self
    }

    /// As [`show_state`](Self::show_state), but shows what `view` makes of the state.
    ///
    /// A [kept past](frameloop::Builder::keep_past) would show more, so it is served only with
    /// [`show_past`](Self::show_past).
    pub fn show_state_with<S: Send + 'static, V: Serialize>(
        mut self,
        view: impl Fn(&S) -> V + Send + Sync + 'static,
    ) -> Self {
        self.states.add(false, move |state: &S, out| serde_json::to_writer(out, &view(state)));
        self
    }

    /// Serves the kept past of the loops whose state is an `S` and is [shown through a view](Self::show_state_with).
    ///
    /// **The view does not apply to it:** it holds the whole state, and every input.
    pub fn show_past<S: 'static>(mut self) -> Self {
        self.states.add_past::<S>();
        self
    }

    /// Sets the token, which must be 16 or more visible ASCII characters, or a [`&Token`](Token). Whoever sends it as
    /// `Authorization: Bearer TOKEN` gets in, and nobody else. Only the page's own files need none.
    ///
    /// [`router`](Self::router) needs one. Without one, [`serve`](Self::serve) makes a random token.
    ///
    /// Plain HTTP does not hide it, so on a network that you do not trust, put TLS in front.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Accepts this name, with any port, in the `Host` header.
    ///
    /// `localhost` and IP addresses are always accepted. Other names are refused, since a stranger's name can be made to
    /// resolve to this machine.
    pub fn allow_hostname(mut self, name: impl Into<String>) -> Self {
        self.hostnames.push(name.into());
        self
    }

    /// Sets how long a loop may be in one system, or behind its deadline, before `/healthz` fails. The default is 5 s.
    ///
    /// A command also stops waiting for a loop that makes no progress for this long, or for a second if that is more.
    pub fn stuck_after(self, limit: Duration) -> Self {
        Self { stuck_after: limit, ..self }
    }

    /// Ends the streams, and a server of the inspector's own, when the token is cancelled.
    ///
    /// A graceful shutdown of the server that mounts the [`router`](Self::router) needs this, or it waits for every
    /// open page to close.
    pub fn cancel_on(self, token: CancellationToken) -> Self {
        Self { cancel: token.child_token(), ..self }
    }

    /// The routes, to mount under any prefix. They need a [`token`](Self::token).
    ///
    /// - Mount it with `nest_service`. With `nest`, axum passes on only one of `/inspect` and `/inspect/`.
    /// - It runs on your runtime, where a system that blocks its thread can keep it from answering.
    ///
    /// ```no_run
    /// # async fn run(host: frameloop::Host) -> Result<(), frameloop::BoxError> {
    /// let token = std::env::var("INSPECT_TOKEN")?;
    /// let inspector = frameloop_inspect::Inspector::new().host(&host).token(token).router()?;
    /// let app = axum::Router::new().nest_service("/inspect", inspector);
    ///
    /// let listener = tokio::net::TcpListener::bind("127.0.0.1:7878").await?;
    /// axum::serve(listener, app).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NeedsToken`], [`Error::BadToken`], [`Error::BadHostname`] and [`Error::RepeatedName`].
    pub fn router(self) -> Result<Router, Error> {
        let Some(secret) = &self.token else { return Err(Error::NeedsToken {}) };
        let token = Token::new(secret)?;
        self.routes_behind(token)
    }

    fn routes_behind(self, token: Token) -> Result<Router, Error> {
        let guard = Guard::new(token, self.hostnames)?;
        let loops = Loops::new(self.host, self.singles, self.stuck_after, self.member.is_some())?;
        let node = self.member.as_ref().map(|member| member.name.clone());
        let app = Arc::new(App::new(node, loops, self.states, self.stuck_after, self.cancel));
        let mut routes = routes::unguarded(app.clone());
        if let Some(Member { cluster, responder, operator_routes, .. }) = self.member {
            responder.speak_for(app.clone(), routes.clone());
            let others = Others::new(cluster, operator_routes.is_some());
            routes = routes.merge(operator_routes.unwrap_or_default().with_state(app)).layer(Extension(others));
        }
        Ok(routes::guarded(routes, guard))
    }

    /// Serves on this port of 127.0.0.1, on a thread and a runtime of its own. Port 0 takes a free one.
    ///
    /// If it was given no [`token`](Self::token), it makes a random one, which [`Server::url`] carries.
    ///
    /// # Errors
    ///
    /// [`Error::Io`], as when the port is taken; [`Error::BadToken`], [`Error::NoRandomness`], [`Error::BadHostname`]
    /// and [`Error::RepeatedName`].
    pub fn serve(self, port: u16) -> Result<Server, Error> {
        self.serve_on((Ipv4Addr::LOCALHOST, port).into())
    }

    /// As [`serve`](Self::serve), on any address.
    ///
    /// # Errors
    ///
    /// As [`serve`](Self::serve).
    pub fn serve_on(self, addr: SocketAddr) -> Result<Server, Error> {
        let token = match &self.token {
            Some(secret) => Token::new(secret)?,
            None => Token::random()?,
        };
        let cancel = self.cancel.clone();
        let router = self.routes_behind(token.clone())?;
        Server::start(router, addr, token, cancel).map_err(|error| Error::Io { addr, error })
    }
}

impl Default for Inspector {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Inspector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inspector")
            .field("host", &self.host)
            .field("singles", &self.singles.len())
            .field("has_token", &self.token.is_some())
            .field("stuck_after", &self.stuck_after)
            .finish_non_exhaustive()
    }
}
