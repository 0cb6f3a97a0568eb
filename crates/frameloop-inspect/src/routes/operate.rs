//! The routes by which an operator sees a cluster's nodes and matches, and acts on them.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use frameloop_cluster::{Error, MatchInfo, MatchState, Node, NodeId, NodeState};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::commands::Nothing;
use crate::loops::app::App;
use crate::loops::natural;
use crate::loops::tickets::PrefersTicket;
use crate::nodes::others::Others;
use crate::nodes::own::{OwnNode, name_of};
use crate::refusal::Refusal;
use crate::request::{Fields, LoopName, page_limit, query};

pub(crate) fn routes(node: OwnNode) -> Router<Arc<App>> {
    Router::new()
        .route("/api/nodes", get(nodes))
        .route("/api/nodes/even-out", post(even_out))
        .route("/api/nodes/{node_id}/drain", post(drain))
        .route("/api/matches", get(matches))
        .route("/api/loops/{loop_name}/move", post(move_to))
        .route("/api/loops/{loop_name}/revive", post(revive))
        .method_not_allowed_fallback(super::wrong_method)
        .layer(Extension(node))
}

/// A request that has its place among those that wait for the cluster.
struct Operator {
    app: Arc<App>,
    node: Node,
    prefers_ticket: bool,
    place: OwnedSemaphorePermit,
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Ok(PrefersTicket(prefers_ticket)) = PrefersTicket::from_request_parts(parts, app).await;
        let (Some(OwnNode(node)), Some(others)) = (parts.extensions.get(), parts.extensions.get::<Others>()) else {
            return Err(Refusal::new(StatusCode::NOT_FOUND, "this inspector has no node"));
        };
        Ok(Self { app: app.clone(), node: node.clone(), prefers_ticket, place: others.enter()? })
    }
}

impl Operator {
    async fn known_node(&self, id: u64) -> Result<NodeId, Refusal> {
        let unknown = || Refusal::new(StatusCode::NOT_FOUND, format_args!("no node {id}: it has left, or never was"));
        self.node.nodes().await?.iter().map(|node| node.id).find(|known| *known == id.into()).ok_or_else(unknown)
    }

    /// Runs an operation to its end, even if its sender hangs up.
    async fn run<F>(self, operation: impl FnOnce(Node) -> F) -> Response
    where
        F: Future<Output = Result<Value, Error>> + Send + 'static,
    {
        let Self { app, node, prefers_ticket, place } = self;
        let operation = operation(node);
        let operation = app.clone().detached(async move |_| {
            let _place = place;
            Ok(Json(operation.await?))
        });
        if prefers_ticket { app.tickets.answer_or_issue(operation).await } else { operation.await.into_response() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Invalid { .. } => StatusCode::BAD_REQUEST,
            Error::UnknownMatch { .. } => StatusCode::NOT_FOUND,
            Error::Unanswered { .. } | Error::Store { .. } => StatusCode::BAD_GATEWAY,
            Error::NotDelivered { .. } => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error)
    }
}

async fn nodes(State(app): State<Arc<App>>, operator: Operator) -> Result<Json<Value>, Refusal> {
    #[derive(Serialize)]
    struct NodeView {
        id: NodeId,
        address: String,
        name: String,
        state: NodeState,
        matches: usize,
        kinds: Vec<String>,
        is_this: bool,
    }
    let mut views = Vec::new();
    for node in operator.node.nodes().await? {
        let is_this = node.id == operator.node.id();
        views.push(NodeView {
            id: node.id,
            name: app.node.clone().filter(|_| is_this).unwrap_or_else(|| name_of(node.id, &node.address)),
            state: node.state(),
            address: node.address,
            matches: node.matches,
            kinds: node.kinds,
            is_this,
        });
    }
    views.sort_by(|a, b| natural::compare(&a.name, &b.name));
    Ok(Json(json!({ "nodes": views })))
}

/// The sorts of match that have no loop to show.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Sort {
    Failed,
    SetAside,
    Unpaid,
    Waiting,
    Asleep,
}

async fn matches(operator: Operator, uri: Uri) -> Result<Json<Value>, Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wanted {
        state: Sort,
        #[serde(default)]
        after: String,
        limit: Option<usize>,
    }
    let Wanted { state, after, limit } = query(&uri)?;
    let limit = page_limit(limit)?;
    let node = &operator.node;
    // The one more says whether a page follows.
    let mut page = match state {
        Sort::Failed => node.list_in_state(MatchState::Failed, &after, limit + 1).await,
        Sort::SetAside => node.list_in_state(MatchState::SetAside, &after, limit + 1).await,
        Sort::Asleep => node.list_in_state(MatchState::Asleep, &after, limit + 1).await,
        Sort::Unpaid => node.list_undelivered(&after, limit + 1).await,
        Sort::Waiting => node.list_without_node(&after, limit + 1).await,
    }?;
    let next = (page.len() > limit).then(|| page[limit - 1].name.clone());
    page.truncate(limit);
    page.sort_by(|a, b| natural::compare(&a.name, &b.name));
    Ok(Json(json!({ "matches": page.iter().map(match_view).collect::<Vec<_>>(), "next": next })))
}

fn match_view(info: &MatchInfo) -> Value {
    let wakes_at = info.wakes_at.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    json!({
        "name": info.name,
        "kind": info.kind,
        "state": info.state,
        "node": info.node,
        "problem": info.problem,
        "game_version": info.game_version,
        "wakes_at_ms": wakes_at.map(|time| u64::try_from(time.as_millis()).unwrap_or(u64::MAX)),
    })
}

async fn as_it_stands(node: &Node, name: &str) -> Result<Value, Error> {
    Ok(node.find(name).await?.as_ref().map_or_else(|| json!({ "name": name }), match_view))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Move {
    node: Value,
}

async fn move_to(
    operator: Operator,
    LoopName(name): LoopName,
    Fields(body): Fields<Move>,
) -> Result<Response, Refusal> {
    let wrong = || Refusal::bad(format_args!("node is {}, but must be a node's id (/api/nodes lists them)", body.node));
    let target = operator.known_node(body.node.as_u64().ok_or_else(wrong)?).await?;
    let operation = async move |node: Node| {
        node.move_to(&name, target).await?;
        as_it_stands(&node, &name).await
    };
    Ok(operator.run(operation).await)
}

async fn revive(operator: Operator, LoopName(name): LoopName, _: Fields<Nothing>) -> Response {
    let operation = async move |node: Node| {
        node.revive(&name).await?;
        as_it_stands(&node, &name).await
    };
    operator.run(operation).await
}

#[derive(Deserialize)]
struct NodeInPath {
    node_id: u64,
}

async fn drain(
    operator: Operator,
    path: Result<Path<NodeInPath>, PathRejection>,
    _: Fields<Nothing>,
) -> Result<Response, Refusal> {
    let id = path.map_err(|_| Refusal::bad("a node's id is a whole number (/api/nodes lists them)"))?.node_id;
    let id = operator.known_node(id).await?;
    let operation = async move |node: Node| {
        let drained = node.drain_node(id).await?;
        Ok(json!({ "moved": drained.moved, "waiting": drained.waiting }))
    };
    Ok(operator.run(operation).await)
}

async fn even_out(operator: Operator, _: Fields<Nothing>) -> Response {
    operator.run(async |node: Node| Ok(json!({ "moved": node.even_out().await? }))).await
}
