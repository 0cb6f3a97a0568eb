//! The server: it takes connections, asks who they are, finds their rooms, and runs a task for each.

mod admit;
#[cfg(feature = "cluster")]
mod cluster;
mod connection;
mod directory;
mod entrance;
mod listen;
mod lobby;
mod meters;
mod router;
mod script;
mod signal;
mod socket;
mod views;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use frameloop::{BoxError, Builder, Host};
use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;

pub use self::admit::{Admit, Refusal};
use self::directory::Directory;
pub use self::listen::listen;
use self::lobby::Lobby;
pub use self::signal::stop_signal;
use crate::Hello;

/// With what each can cost, they stay within a gigabyte or two.
const DEFAULT_MAX_CONNECTIONS: u32 = 20_000;

/// For clients to be told where their rooms have gone, and to hang up.
const FAREWELL: Duration = Duration::from_secs(3);

/// How many connections may have yet to send their greeting.
const MAX_SILENT: usize = 1_024;

type AdmitFn = dyn Fn(Hello) -> BoxFuture<'static, Result<Admit, Refusal>> + Send + Sync;

/// Connects clients to the rooms of a host: the loops that [serve](crate::Serve::serve) a [`Net`](crate::Net).
///
/// Mount its [`router`](Self::router) in an axum app, or give it to a [`Link`](crate::Link). It is cheap to clone. A connection
/// holds a [`Presence`](frameloop::Presence), and does not keep its loop alive.
#[derive(Clone)]
pub struct Server {
    admit: Arc<AdmitFn>,
    directory: Directory,
    trusted_origins: Arc<Vec<String>>,
    /// A permit for each connection that has greeted.
    places: Arc<Semaphore>,
    max_connections: u32,
    silent: Arc<Lobby>,
    /// Those that are being closed, and have no permit.
    closing: Arc<Lobby>,
    /// A permit for each large view that is being encoded. Frames keep at least half of the cores.
    encoders: Arc<Semaphore>,
}

impl Server {
    /// A server that asks `admit` about every connection, reconnects included, before anything of a room is sent or made.
    ///
    /// A client never states who it is: `admit` does, from the token or the headers. It may take up to 30 s. Unless it
    /// [chooses the room](Admit::in_room), an admitted client may enter any that it can name.
    pub fn new<F>(host: &Host, admit: impl Fn(Hello) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Admit, Refusal>> + Send + 'static,
    {
        static CORES: std::sync::LazyLock<usize> =
            std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        meters::describe();
        Self {
            admit: Arc::new(move |hello| Box::pin(admit(hello))),
            directory: Directory::new(host),
            trusted_origins: Arc::default(),
            places: Arc::new(Semaphore::new(DEFAULT_MAX_CONNECTIONS as usize)),
            max_connections: DEFAULT_MAX_CONNECTIONS,
            silent: Arc::new(Lobby::new(MAX_SILENT)),
            closing: Arc::new(Lobby::new(MAX_SILENT)),
            encoders: Arc::new(Semaphore::new((*CORES / 2).max(1))),
        }
    }

    /// Like [`new`](Self::new), for the matches of a cluster.
    ///
    /// It wakes a match that sleeps, sends a client on to the node that has its match, and tells each client of other nodes to
    /// try. A node's address is `HOST:PORT`, or a URL; what it leaves out is as in the URL that the client began with. To make a
    /// match for the first who is admitted, see [`Admit::or_spawn`].
    ///
    /// A client that is sent on is put to `admit` on both nodes. With the node's `sleep_after`, an empty room falls asleep if it is
    /// `idle_when_empty` or `on_demand`. The clients of a match that has failed or was set aside keep trying, and show the cause
    /// in [`ClientStatus::problem`](crate::ClientStatus::problem).
    #[cfg(feature = "cluster")]
    pub fn on_node<F>(node: &frameloop_cluster::Node, admit: impl Fn(Hello) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Admit, Refusal>> + Send + 'static,
    {
        let mut server = Self::new(node.host(), admit);
        server.directory.cluster = Some(cluster::Cluster::new(node));
        server
    }

    /// Makes a room for the first client that is admitted to one which does not exist.
    ///
    /// The function gets the room's name, which has 1 to 64 ASCII letters, digits, `-` and `_`, and so is safe in a path. The server
    /// names the loop. If the function fails, the client is told the error's text. The room is ended when it has been empty for a
    /// minute, or for its players' linger if that is longer, unless it runs on demand, or is paused with players who may
    /// come back.
    ///
    /// A server on a node makes no such rooms, since the cluster would not know them.
    #[must_use]
    pub fn rooms<S: Send + 'static>(
        mut self,
        make: impl Fn(&str) -> Result<Builder<S>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.directory.make = Some(Arc::new(move |name, host| {
            let builder = make(name)?;
            Ok(builder.name(name).spawn_on(host).map(|game| game.detach().erase()).map_err(Into::into))
        }));
        self
    }

    /// Makes no room while the host has this many loops. The default is 10,000.
    #[must_use]
    pub fn max_rooms(mut self, count: usize) -> Self {
        self.directory.max_rooms = count;
        self
    }

    /// Tells further clients to try again while there are this many connections. The default is 20,000.
    #[must_use]
    pub fn max_connections(mut self, count: usize) -> Self {
        self.max_connections = count.min(Semaphore::MAX_PERMITS).try_into().unwrap_or(u32::MAX);
        self.places = Arc::new(Semaphore::new(self.max_connections as usize));
        self
    }

    /// Lets `admit` see the cookies of requests from this site's pages, such as `https://example.com`; see [`Hello::headers`].
    #[must_use]
    pub fn trust_origin(mut self, origin: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.trusted_origins).push(origin.into());
        self
    }

    /// A router with the WebSocket at `/`, to nest under any path. Serve it with [`listen`].
    ///
    /// It also has the JavaScript client, as the module `/js/frameloop.js`.
    pub fn router<T: Clone + Send + Sync + 'static>(&self) -> Router<T> {
        router::router(Arc::new(self.clone()))
    }

    /// Waits up to 3 s for the last connection to close, and tells new clients to try again meanwhile.
    ///
    /// Call it between a node's drain or a host's shutdown and the end of the process. Each client then gets its last view and
    /// events, and hears of the nodes that have joined lately, one of which may have its match now.
    pub async fn see_off(&self) {
        tokio::time::timeout(FAREWELL, self.places.acquire_many(self.max_connections)).await.ok();
    }

    #[cfg(feature = "client")]
    pub(crate) fn accept_pipe(&self, pipe: crate::Pipe) {
        tokio::spawn(entrance::serve(Arc::new(self.clone()), socket::Socket::of_pipe(pipe), Box::default()));
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("host", &self.directory.host).finish_non_exhaustive()
    }
}
