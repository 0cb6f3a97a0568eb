//! Asks the other nodes' inspectors. Requests carry this as an extension, unless they came from one of those.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::wire::{self, Ask, Reply};
use crate::cluster::{Cluster, RemoteNode};
use crate::loops::share::{Detail, Share, Wanted};
use crate::refusal::Refusal;

/// As many as can wait for two loops, so that a queue at one leaves room to interrupt it.
const MAX_PASSED_ON: usize = 128;

/// Of an answer that is read here, and not only passed on. A page of 500 statuses is far smaller.
const MAX_READ_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Others {
    cluster: Arc<dyn Cluster>,
    places: Arc<Semaphore>,
    /// Whether the routes for operators are served.
    pub is_operable: bool,
}

impl Others {
    pub fn new(cluster: Arc<dyn Cluster>, is_operable: bool) -> Self {
        Self { cluster, places: Arc::new(Semaphore::new(MAX_PASSED_ON)), is_operable }
    }

    pub fn cluster(&self) -> &dyn Cluster {
        &*self.cluster
    }

    /// Hold it for as long as a request has to do with other nodes.
    pub fn enter(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            let cause = format!("{MAX_PASSED_ON} requests are waiting for other nodes already: try again later");
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause)
        })
    }

    /// `None` if the loop is not there. The later parts of a long body are fetched as they are read.
    pub async fn ask(&self, node: &RemoteNode, ask: &Ask, body: &[u8]) -> Result<Option<Response>, Refusal> {
        let (Reply::Answer { status, headers, rest }, first) = self.call(node, ask, body).await? else {
            return Ok(None);
        };
        let mut response = Response::new(match rest {
            None => first.into(),
            Some(_) => self.clone().with_rest(node.clone(), first, rest),
        });
        *response.status_mut() = StatusCode::from_u16(status).map_err(|error| failed(node, error))?;
        let header = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        response.headers_mut().extend(headers.into_iter().filter_map(header));
        Ok(Some(response))
    }

    pub async fn share(&self, node: &RemoteNode, wanted: Wanted, detail: Detail) -> Result<Share, Refusal> {
        let ask = match detail {
            Detail::Status => Ask::Share(wanted),
            Detail::Name => Ask::Names(wanted),
        };
        let response = self.ask(node, &ask, &[]).await?;
        read(node, response.ok_or_else(|| failed(node, "it has no list"))?).await
    }

    /// How the command with that node's ticket stands.
    pub async fn redeem(&self, node: &RemoteNode, ticket: u64) -> Result<Response, Refusal> {
        let target = format!("/api/tickets/{ticket}");
        let ask = Ask::Request { name: None, is_post: false, target, prefers_ticket: false };
        self.ask(node, &ask, &[]).await?.ok_or_else(|| failed(node, "it has no tickets"))
    }

    async fn call(&self, node: &RemoteNode, ask: &Ask, body: &[u8]) -> Result<(Reply, Bytes), Refusal> {
        let message = self.cluster.call(node, wire::encode(ask, body)).await;
        let message = Bytes::from(message.map_err(|error| failed(node, error))?);
        let (reply, body) = wire::decode(&message).map_err(|error| failed(node, error))?;
        Ok((reply, message.slice_ref(body)))
    }

    fn with_rest(self, node: RemoteNode, first: Bytes, rest: Option<u64>) -> Body {
        let later = stream::try_unfold((self, node, rest), async |(others, node, rest)| {
            let Some(number) = rest else { return Ok(None) };
            match others.call(&node, &Ask::Rest(number), &[]).await? {
                (Reply::Answer { status: 200, rest, .. }, part) => Ok(Some((part, (others, node, rest)))),
                _ => Err(failed(&node, "it has let go of the rest of its answer")),
            }
        });
        Body::from_stream(stream::iter([Ok(first)]).chain(later))
    }
}

/// The JSON of an answer, or the refusal that it is.
pub(crate) async fn read<T: DeserializeOwned>(node: &RemoteNode, response: Response) -> Result<T, Refusal> {
    #[derive(serde::Deserialize)]
    struct Refused {
        error: String,
    }
    let status = response.status();
    let body = to_bytes(response.into_body(), MAX_READ_BYTES).await.map_err(|error| failed(node, error))?;
    if status.is_success() {
        return serde_json::from_slice(&body).map_err(|error| failed(node, error));
    }
    let Refused { error } = serde_json::from_slice(&body).map_err(|error| failed(node, error))?;
    Err(Refusal::new(status, error))
}

fn failed(node: &RemoteNode, cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(StatusCode::BAD_GATEWAY, format_args!("asking {} failed: {cause}", node.name))
}
