use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::JoinHandle;

use super::driver::Shared;
use super::{ClientBuilder, ClientCore, ClientStatus, Error, Predicted, Target};
use crate::Hello;

/// A player or a watcher in a room, for bots, load tests and native games. `V` is the type of its view, which may lack fields of
/// the server's, or have more with defaults.
///
/// A task keeps it connected, through lost connections, moves and upgrades, until it is refused or replaced, or the match is over.
/// Dropping it is like closing a page: waiting messages are sent for up to 5 s, and the seat lingers.
pub struct Client<V: DeserializeOwned> {
    shared: Arc<Shared<V>>,
    task: JoinHandle<()>,
    /// How many views had come when `changed` last answered.
    views_taken: u64,
}

impl<V: DeserializeOwned + Send + Sync + 'static> Client<V> {
    /// Connects to a URL or a `&Link`, and waits for the first view.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`], [`Error::Over`], [`Error::Failed`] and [`Error::Invalid`]. [`Error::Unreachable`] if no WebSocket can
    /// be opened, or the server has said to try again for 30 s.
    pub async fn connect(target: impl Into<Target>, hello: Hello) -> Result<Self, Error> {
        Self::builder(target, hello).connect().await
    }

    /// Starts to describe a client that needs more than [`connect`](Self::connect).
    pub fn builder(target: impl Into<Target>, hello: Hello) -> ClientBuilder<V> {
        ClientBuilder::new(target.into(), hello)
    }

    pub(super) async fn start(shared: Arc<Shared<V>>, task: JoinHandle<()>) -> Result<Self, Error> {
        let mut client = Self { shared, task, views_taken: 0 };
        client.changed().await?;
        Ok(client)
    }

    async fn wait_for<T>(&self, mut find: impl FnMut(&mut ClientCore<V>) -> Option<T>) -> T {
        loop {
            let news = self.shared.news.notified();
            if let Some(found) = find(&mut self.shared.core()) {
                return found;
            }
            news.await;
        }
    }

    fn call<T>(&self, call: impl FnOnce(&mut ClientCore<V>) -> T) -> T {
        let answer = call(&mut self.shared.core());
        self.shared.work.notify_one();
        answer
    }

    /// Who the server says that this client is, unless it is a watcher.
    pub fn player(&self) -> Option<u64> {
        self.shared.core().player()
    }

    /// What the client is doing, and how often the match has gone back.
    pub fn status(&self) -> ClientStatus {
        self.shared.core().status()
    }

    /// The newest view. It stays when the client ends.
    pub fn view(&self) -> Arc<V> {
        self.shared.core().view().expect("a client is handed out with its first view").clone()
    }

    /// Waits for a view that has come since this or `connect` last answered, and gives the newest. While a match runs, views come
    /// even if nothing in them changes.
    ///
    /// # Errors
    ///
    /// Why the client has ended, once its last view has been given.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe.
    pub async fn changed(&mut self) -> Result<Arc<V>, Error> {
        let find = |core: &mut ClientCore<V>| match core.view() {
            Some(view) if core.views() > self.views_taken => Some(Ok((view.clone(), core.views()))),
            _ => core.ended().cloned().map(Err),
        };
        let (view, views) = self.wait_for(find).await?;
        self.views_taken = views;
        Ok(view)
    }

    /// The view to draw now; see [`ClientCore::smoothed`].
    pub fn smoothed(&self) -> Arc<V> {
        let smoothing = self.shared.core().smoothing(self.shared.now());
        smoothing.map_or_else(|| self.view(), |smoothing| smoothing.finish())
    }

    /// A part of the view as it will be once the controls that have been sent are through; see [`ClientCore::predict`].
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the controls are not of the type `C`.
    pub fn predict<P, C: DeserializeOwned>(
        &self,
        part: impl FnOnce(&V) -> Option<P>,
        step: impl FnMut(&mut P, &C),
    ) -> Result<Option<Predicted<P>>, Error> {
        let core = self.shared.core();
        let view = core.view().cloned();
        let ahead = core.ahead();
        drop(core);
        view.and_then(|view| part(&view)).map(|part| ahead.run(part, step)).transpose()
    }

    /// Sets the control that is sent for each step from now on.
    ///
    /// # Errors
    ///
    /// As [`ClientCore::set_control`].
    pub fn set_control(&self, control: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.call(|core| core.set_control(control))
    }

    /// Queues a message. The game handles it exactly once, after the earlier ones for that input.
    ///
    /// # Errors
    ///
    /// As [`ClientCore::send`].
    pub fn send(&self, input: &str, message: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.call(|core| core.send(self.shared.now(), input, message))
    }

    /// Queues a one-off action for the next step, and says which that is; see [`ClientCore::act`].
    ///
    /// # Errors
    ///
    /// As [`ClientCore::send`].
    pub fn act(&self, input: &str, action: &(impl Serialize + ?Sized)) -> Result<Option<u64>, Error> {
        self.call(|core| core.act(self.shared.now(), input, action))
    }

    /// Waits for the next event of an output. At least 1,024 are kept for each.
    ///
    /// # Errors
    ///
    /// As [`ClientCore::try_recv`].
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no event is lost.
    pub async fn recv<T: DeserializeOwned>(&mut self, output: &str) -> Result<T, Error> {
        let event = self.wait_for(|core| core.try_recv(output).transpose()).await;
        self.shared.work.notify_one();
        event
    }

    /// The next event of an output, if one has come.
    ///
    /// # Errors
    ///
    /// As [`ClientCore::try_recv`].
    pub fn try_recv<T: DeserializeOwned>(&self, output: &str) -> Result<Option<T>, Error> {
        let event = self.shared.core().try_recv(output);
        if !matches!(event, Ok(None)) {
            self.shared.work.notify_one();
        }
        event
    }

    /// Waits until the client has ended, and says why.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe.
    pub async fn ended(&self) -> Error {
        self.wait_for(|core| core.ended().cloned()).await
    }

    /// Sends the messages that are waiting, gives the seat up, and closes the connection.
    ///
    /// # Errors
    ///
    /// [`Error::Backlog`] if messages have not reached the game within 5 s, or before the client ended in another way.
    pub async fn leave(mut self) -> Result<(), Error> {
        self.call(|core| core.leave(self.shared.now()));
        (&mut self.task).await.ok();
        match self.status().waiting_messages {
            0 => Ok(()),
            count => Err(Error::Backlog { count }),
        }
    }
}

impl<V: DeserializeOwned> Drop for Client<V> {
    fn drop(&mut self) {
        self.shared.core().disconnect(self.shared.now());
        self.shared.work.notify_one();
    }
}

impl<V: DeserializeOwned> fmt::Debug for Client<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&*self.shared.core()).finish()
    }
}
