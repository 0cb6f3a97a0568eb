//! The task that does what a core asks for.

use std::fmt;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};

use super::core::SILENCE;
use super::dial::Socket;
use super::{Action, Client, ClientCore, Error, Target};
use crate::Hello;
use crate::tools::lock;

/// How long a closing connection waits for the server's answer.
const CLOSE_PATIENCE: Duration = Duration::from_secs(1);

type FreshToken = Box<dyn FnMut() -> BoxFuture<'static, Result<String, String>> + Send>;

/// Describes a [`Client`].
#[must_use = "a builder does nothing until it connects"]
pub struct ClientBuilder<V> {
    hello: Hello,
    control_period: Duration,
    dialler: Dialler,
    view: PhantomData<fn() -> V>,
}

struct Dialler {
    target: Target,
    tls: Option<Arc<rustls::ClientConfig>>,
    fresh_token: Option<FreshToken>,
}

impl<V: DeserializeOwned + Send + Sync + 'static> ClientBuilder<V> {
    pub(super) fn new(target: Target, hello: Hello) -> Self {
        let dialler = Dialler { target, tls: None, fresh_token: None };
        Self { hello, control_period: Duration::ZERO, dialler, view: PhantomData }
    }

    /// Asks this function for a token before each connection but the first, for tokens that expire or work once. If it fails,
    /// or takes over 5 s, the client tries again later.
    pub fn fresh_token<F, E>(mut self, mut token: impl FnMut() -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: fmt::Display,
    {
        self.dialler.fresh_token = Some(Box::new(move || {
            let token = token();
            Box::pin(async { token.await.map_err(|error| format!("there is no fresh token: {error}")) })
        }));
        self
    }

    /// Sets whom `wss` trusts. By default that is the operating system's roots.
    pub fn tls(mut self, config: Arc<rustls::ClientConfig>) -> Self {
        self.dialler.tls = Some(config);
        self
    }

    /// See [`ClientCore::set_control_period`].
    pub fn control_period(self, control_period: Duration) -> Self {
        Self { control_period, ..self }
    }

    /// Connects, and waits for the first view.
    ///
    /// # Errors
    ///
    /// As [`Client::connect`].
    pub async fn connect(self) -> Result<Client<V>, Error> {
        self.dialler.target.check()?;
        let mut core = ClientCore::new(Duration::ZERO, self.hello)?;
        core.set_control_period(self.control_period);
        #[cfg(feature = "server")]
        if let Some(seed) = self.dialler.target.seed() {
            core.seed_waits(seed);
        }
        let shared =
            Shared { core: Mutex::new(core), origin: Instant::now(), work: Notify::new(), news: Notify::new() };
        let shared = Arc::new(shared);
        let task = tokio::spawn(drive(Driving(shared.clone()), self.dialler));
        Client::start(shared, task).await
    }
}

impl<V> fmt::Debug for ClientBuilder<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("hello", &self.hello).finish_non_exhaustive()
    }
}

/// What a client's handle shares with its task.
pub(super) struct Shared<V> {
    core: Mutex<ClientCore<V>>,
    origin: Instant,
    /// The core may have something for the task to do.
    pub work: Notify,
    /// It may have something for the handle.
    pub news: Notify,
}

impl<V> Shared<V> {
    pub fn core(&self) -> MutexGuard<'_, ClientCore<V>> {
        lock(&self.core)
    }

    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }
}

/// However the task ends, nobody is left waiting for it.
struct Driving<V: DeserializeOwned>(Arc<Shared<V>>);

impl<V: DeserializeOwned> Drop for Driving<V> {
    fn drop(&mut self) {
        self.0.core().end(Error::failed("the client's task has panicked, or its runtime has shut down"));
        self.0.news.notify_waiters();
    }
}

async fn drive<V: DeserializeOwned>(driving: Driving<V>, mut dialler: Dialler) {
    let shared = &*driving.0;
    let mut socket: Option<Socket> = None;
    let mut is_first = true;
    let mut alarm = pin!(sleep_until(shared.origin));
    loop {
        let (action, deadline) = {
            let mut core = shared.core();
            (core.poll(shared.now()), core.deadline())
        };
        let outcome = match (action, deadline) {
            (Some(Action::Connect(address)), _) => {
                let dialled = Box::pin(dialler.dial(shared, address, std::mem::take(&mut is_first))).await;
                dialled.map(|opened| {
                    socket = Some(opened);
                    shared.core().opened(shared.now());
                })
            }
            (Some(Action::Send(bytes)), _) => send(&mut socket, bytes).await,
            (Some(Action::Close), _) => {
                shared.news.notify_waiters();
                if let Some(socket) = socket.take() {
                    let closing = tokio::spawn(timeout(CLOSE_PATIENCE, socket.close()));
                    if deadline.is_none() {
                        closing.await.ok();
                    }
                }
                Ok(())
            }
            (None, Some(deadline)) => {
                alarm.as_mut().reset(shared.origin + deadline);
                tokio::select! {
                    biased;
                    received = recv(&mut socket) => received.map(|message| {
                        shared.core().receive(shared.now(), &message);
                        shared.news.notify_waiters();
                    }),
                    () = shared.work.notified() => Ok(()),
                    () = &mut alarm => Ok(()),
                }
            }
            (None, None) => return,
        };
        if let Err(cause) = outcome {
            socket = None;
            shared.core().closed(shared.now(), &cause);
        }
    }
}

impl Dialler {
    async fn dial<V: DeserializeOwned>(
        &mut self,
        shared: &Shared<V>,
        address: Option<String>,
        is_first: bool,
    ) -> Result<Socket, String> {
        let dial = async {
            if let Some(fresh_token) = self.fresh_token.as_mut().filter(|_| !is_first) {
                let token = fresh_token().await?;
                shared.core().set_token(token);
            }
            self.target.dial(address.as_deref(), self.tls.as_ref()).await
        };
        timeout(SILENCE, dial).await.unwrap_or_else(|_| Err("there was no answer in 5 s".into()))
    }
}

async fn send(socket: &mut Option<Socket>, bytes: Vec<u8>) -> Result<(), String> {
    let Some(socket) = socket else { return Ok(()) };
    timeout(SILENCE, socket.send(bytes)).await.unwrap_or_else(|_| Err("the server has read nothing for 5 s".into()))
}

async fn recv(socket: &mut Option<Socket>) -> Result<Vec<u8>, String> {
    match socket {
        Some(socket) => socket.recv().await,
        None => std::future::pending().await,
    }
}
