//! Answers that are fetched later, so that a slow command holds no connection. A browser has only six to a server,
//! for all its windows together.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::watch;

use super::diff::Changes;
use super::serial::Serial;
use crate::cluster::RemoteNode;
use crate::lock;
use crate::refusal::Refusal;
use crate::view::StatusView;

/// Most commands are done by then, and need no ticket.
pub(crate) const PROMPT: Duration = Duration::from_millis(200);

/// Enough for every command that can wait for four loops.
const MAX_TICKETS: usize = 256;

pub(crate) type Answer<T = Done> = Result<Json<T>, Refusal>;

/// What a command that has acted answers with.
#[derive(Serialize)]
pub(crate) struct Done {
    #[serde(flatten)]
    pub status: StatusView,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
}

/// Where a command's answer will be.
#[derive(Clone)]
pub(crate) enum Slot {
    /// `None` until the command is done.
    Here(watch::Receiver<Option<Answer<Box<RawValue>>>>),
    /// Under that node's ticket.
    Elsewhere(RemoteNode, u64),
}

/// Whether the request has the header `Prefer: respond-async`, of RFC 7240.
pub(crate) struct PrefersTicket(pub bool);

impl<S: Sync> FromRequestParts<S> for PrefersTicket {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let lines = parts.headers.get_all("prefer").iter().filter_map(|line| line.to_str().ok());
        Ok(Self(lines.flat_map(|line| line.split(',')).any(|wish| wish.trim().eq_ignore_ascii_case("respond-async"))))
    }
}

#[derive(Default)]
pub(crate) struct Tickets(Mutex<Issued>);

#[derive(Default)]
struct Issued {
    numbers: Serial,
    kept: VecDeque<(u64, Slot)>,
}

impl Tickets {
    /// Runs the command in a task of its own, and gives its answer if that is prompt, or else a ticket.
    pub async fn answer_or_issue<T: Serialize>(
        &self,
        command: impl Future<Output = Answer<T>> + Send + 'static,
    ) -> Response {
        let (done, mut slot) = watch::channel(None);
        tokio::spawn(async move {
            let answer = command.await.and_then(|Json(answer)| to_raw_value(&answer).map_err(Refusal::conflict));
            done.send_replace(Some(answer.map(Json)));
        });
        tokio::time::timeout(PROMPT, slot.changed()).await.ok();
        let answer = slot.borrow().clone();
        answer.map_or_else(|| accepted(Some(self.issue(Slot::Here(slot)))), IntoResponse::into_response)
    }

    /// A ticket for a command that waits on another node.
    pub fn stand_in_for(&self, node: RemoteNode, ticket: u64) -> Response {
        accepted(Some(self.issue(Slot::Elsewhere(node, ticket))))
    }

    pub fn slot(&self, ticket: u64) -> Result<Slot, Refusal> {
        let slot = lock(&self.0).kept.iter().find(|(number, _)| *number == ticket).map(|(_, slot)| slot.clone());
        slot.ok_or_else(|| {
            Refusal::new(StatusCode::NOT_FOUND, format_args!("no ticket {ticket}: only {MAX_TICKETS} are kept"))
        })
    }

    fn issue(&self, slot: Slot) -> u64 {
        let Issued { numbers, kept } = &mut *lock(&self.0);
        if kept.len() == MAX_TICKETS {
            let is_waiting = |slot: &Slot| matches!(slot, Slot::Here(answer) if answer.borrow().is_none());
            kept.remove(kept.iter().position(|(_, slot)| !is_waiting(slot)).unwrap_or(0));
        }
        let number = numbers.next();
        kept.push_back((number, slot));
        number
    }
}

/// The command is under way. One that will have no answer of its own has no ticket.
pub(crate) fn accepted(ticket: Option<u64>) -> Response {
    (StatusCode::ACCEPTED, Json(json!({ "ticket": ticket }))).into_response()
}
