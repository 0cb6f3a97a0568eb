//! Answers the other nodes' inspectors.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::timeout;
use tower_service::Service;

use super::wire::{self, Ask, Reply};
use crate::lock;
use crate::loops::app::App;
use crate::loops::share::{Detail, Share};
use crate::refusal::Refusal;
use crate::request::page_limit;

/// A longer body goes in parts. With its head, one is within the 2 MiB that a cluster is asked to carry.
const PART_BYTES: usize = 1 << 20;

/// How many bodies wait for their later parts to be fetched, and how long each waits for the next.
const MAX_RESTS: usize = 8;
const REST_PATIENCE: Duration = Duration::from_secs(10);

/// The node that asked cannot hang up, so a request that waits for a loop ends by itself.
const PATIENCE: Duration = Duration::from_secs(8);

/// This node's end of [`Cluster::call`](crate::Cluster::call). Clones are the same responder.
///
/// It exists before its inspector, since a node usually needs its handler of calls before it can join. **It checks no
/// token:** the node that received the HTTP request has done that. So give it only messages from the cluster's nodes.
#[derive(Clone, Default)]
pub struct Responder {
    inspector: watch::Sender<Option<(Arc<App>, Router)>>,
    rests: Arc<Mutex<Rests>>,
}

#[derive(Default)]
struct Rests {
    last: u64,
    kept: VecDeque<(u64, Bytes)>,
}

impl Responder {
    /// A responder for [`Inspector::cluster`](crate::Inspector::cluster).
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers a message within 8 s, which includes any wait for its inspector to be served or mounted. Whatever goes
    /// wrong is told in the answer.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, a command in the message runs in full or not at all.
    pub async fn answer(&self, message: &[u8]) -> Vec<u8> {
        let late = |_| {
            let cause = format!("the node has had no answer in {PATIENCE:?}: its loop is busy, or it has no inspector");
            Err(Refusal::conflict(cause))
        };
        match timeout(PATIENCE, self.respond(message)).await.unwrap_or_else(late) {
            Ok(Some(response)) => self.pack(response).await,
            Ok(None) => wire::encode(&Reply::NotHere, &[]),
            Err(refusal) => self.pack(refusal.into_response()).await,
        }
    }

    pub(crate) fn speak_for(&self, app: Arc<App>, routes: Router) {
        self.inspector.send_replace(Some((app, routes)));
    }

    async fn respond(&self, message: &[u8]) -> Result<Option<Response>, Refusal> {
        let (ask, body) = wire::decode(message).map_err(Refusal::bad)?;
        let inspector = self.inspector.subscribe().wait_for(Option::is_some).await.ok().and_then(|set| set.clone());
        let Some((app, mut routes)) = inspector else { return Ok(None) };
        match ask {
            Ask::Request { name: Some(name), .. } if app.loops.find(&name).is_none() => Ok(None),
            Ask::Request { is_post, target, prefers_ticket, .. } => {
                let mut request = Request::builder().method(if is_post { Method::POST } else { Method::GET });
                if prefers_ticket {
                    request = request.header("prefer", "respond-async");
                }
                let request = request.uri(target).body(Body::from(body.to_vec())).map_err(Refusal::bad)?;
                let Ok(response) = routes.call(request).await;
                // A stream has no end to wait for, so a node polls instead.
                if response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
                    return Err(Refusal::bad("a stream cannot be passed between nodes"));
                }
                Ok(Some(response))
            }
            Ask::Share(wanted) => {
                page_limit(wanted.limit.filter(|limit| *limit > 0))?;
                Ok(Some(Json(Share::of(&app, &wanted, Detail::Status).await).into_response()))
            }
            Ask::Names(wanted) => Ok(Some(Json(Share::of(&app, &wanted, Detail::Name).await).into_response())),
            Ask::Rest(number) => {
                let gone = || Refusal::new(StatusCode::NOT_FOUND, "the rest of that answer is no longer kept");
                Ok(Some(take(&self.rests, number).ok_or_else(gone)?.into_response()))
            }
        }
    }

    async fn pack(&self, response: Response) -> Vec<u8> {
        let (head, body) = response.into_parts();
        // Every body but a stream's is in memory already.
        let mut body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let part = body.split_to(body.len().min(PART_BYTES));
        let headers = [header::CONTENT_TYPE, header::CONTENT_DISPOSITION].into_iter();
        let headers =
            headers.filter_map(|name| Some((name.to_string(), head.headers.get(name)?.to_str().ok()?.into())));
        let rest = (!body.is_empty()).then(|| self.keep(body));
        wire::encode(&Reply::Answer { status: head.status.as_u16(), headers: headers.collect(), rest }, &part)
    }

    fn keep(&self, rest: Bytes) -> u64 {
        let Rests { last, kept } = &mut *lock(&self.rests);
        if kept.len() == MAX_RESTS {
            kept.pop_front();
        }
        *last += 1;
        kept.push_back((*last, rest));
        let rests = self.rests.clone();
        let number = *last;
        tokio::spawn(async move {
            tokio::time::sleep(REST_PATIENCE).await;
            take(&rests, number);
        });
        number
    }
}

fn take(rests: &Mutex<Rests>, number: u64) -> Option<Bytes> {
    let kept = &mut lock(rests).kept;
    kept.remove(kept.iter().position(|(known, _)| *known == number)?).map(|(_, rest)| rest)
}

impl fmt::Debug for Responder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").field("has_inspector", &self.inspector.borrow().is_some()).finish_non_exhaustive()
    }
}
