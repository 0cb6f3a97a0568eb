//! Requests to other nodes, and the wait for their replies.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout, timeout_at};

use crate::base::lock;
use crate::mail::protocol::{self, Request};
use crate::store::Message;
use crate::{Error, NodeId, Store};

/// More requests than this would only wait for the database's connections.
const MAX_OPEN: usize = 4_096;

/// For a request that should take a moment.
pub(crate) const USUAL_LIMIT: Duration = Duration::from_secs(30);

/// For a request that moves many matches.
pub(crate) const LONG_LIMIT: Duration = Duration::from_secs(300);

pub(crate) struct Post {
    store: Store,
    pickup_limit: Duration,
    last_number: AtomicU64,
    open: Mutex<HashMap<u64, oneshot::Sender<Vec<u8>>>>,
}

impl Post {
    pub fn new(store: Store, pickup_limit: Duration) -> Self {
        Self { store, pickup_limit, last_number: AtomicU64::new(0), open: Mutex::default() }
    }

    /// Nothing is sent twice, so a request runs at most once. The wait ends soon after the recipient has lost its lease, but for
    /// a call, which the application may answer even then.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        sender: NodeId,
        recipient: NodeId,
        request: &Request,
        limit: Duration,
    ) -> Result<T, Error> {
        let body = protocol::encode(request)?;
        let is_call = matches!(request, Request::Call(_) | Request::CallService { .. });
        let deadline = Instant::now() + limit;
        let (open, mut reply) = self.open()?;
        let request = Message { recipient, sender, number: open.number, is_reply: false, body };
        let pickup_limit = self.pickup_limit.min(limit);
        let posted = self.store.post(&request, pickup_limit).await.map_err(|error| error.to_string());
        let mut answer = timeout(if posted.is_ok() { pickup_limit } else { Duration::ZERO }, &mut reply).await;
        if answer.is_err() {
            if self.store.withdraw(&request).await.unwrap_or(false) {
                let away =
                    format!("node {recipient} does not collect its messages: it has stopped, or there is no such node");
                return Err(Error::not_delivered(posted.err().unwrap_or(away)));
            }
            answer = if is_call {
                timeout_at(deadline, reply).await
            } else {
                timeout_at(deadline, self.unless_gone(recipient, reply)).await.and_then(|answer| answer)
            };
        }
        match (answer, posted) {
            (Ok(Ok(reply)), _) => protocol::decode_reply(&reply),
            (_, Ok(())) => Err(Error::unanswered(recipient)),
            // The row may have been written and collected all the same.
            (_, Err(cause)) => Err(Error::Unanswered { node: recipient, cause }),
        }
    }

    async fn unless_gone<F: Future + Unpin>(&self, node: NodeId, mut reply: F) -> Result<F::Output, Elapsed> {
        loop {
            // One that has left in good order is about to answer, so it gets one more wait.
            let is_gone = self.store.is_gone(node).await.unwrap_or(false);
            let answer = timeout(self.pickup_limit, &mut reply).await;
            if is_gone || answer.is_ok() {
                return answer;
            }
        }
    }

    fn open(&self) -> Result<(Open<'_>, oneshot::Receiver<Vec<u8>>), Error> {
        let number = self.last_number.fetch_add(1, Ordering::Relaxed);
        let (sender, receiver) = oneshot::channel();
        let mut open = lock(&self.open);
        if open.len() == MAX_OPEN {
            return Err(Error::not_delivered(format!("{MAX_OPEN} requests to other nodes are open already")));
        }
        open.insert(number, sender);
        Ok((Open { post: self, number }, receiver))
    }

    pub fn deliver(&self, reply: Message) {
        if let Some(asker) = lock(&self.open).remove(&reply.number) {
            asker.send(reply.body).ok();
        }
    }

    /// A reply can be sent twice, since only the first is awaited.
    pub async fn reply(&self, request: &Message, body: Vec<u8>) {
        let reply = Message { recipient: request.sender, sender: request.recipient, is_reply: true, body, ..*request };
        if self.store.post(&reply, USUAL_LIMIT).await.is_err()
            && let Err(error) = self.store.post(&reply, USUAL_LIMIT).await
        {
            tracing::debug!("{error}");
        }
    }
}

struct Open<'a> {
    post: &'a Post,
    number: u64,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        lock(&self.post.open).remove(&self.number);
    }
}
