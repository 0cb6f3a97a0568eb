//! The routes about all the loops: the list, and `/healthz`.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::{Extension, Json};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::loops::app::App;
use crate::loops::census::Entry;
use crate::loops::share::{Counts, Detail, Share, Wanted};
use crate::nodes::merge;
use crate::nodes::others::Others;
use crate::refusal::Refusal;
use crate::request::{page_limit, query};

/// One blocked thread or full disk affects thousands of loops, and the first few say why.
const MAX_NAMED: usize = 16;

#[derive(Serialize)]
pub(crate) struct Page {
    /// How many loops match, on all pages.
    total: usize,
    offset: usize,
    limit: usize,
    counts: Counts,
    loops: Vec<Box<RawValue>>,
    /// In a cluster, what the list lacks and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    missing: Vec<String>,
    /// Whether `/api/nodes` is served.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    has_nodes: bool,
}

pub(crate) async fn loops(
    State(app): State<Arc<App>>,
    others: Option<Extension<Others>>,
    uri: Uri,
) -> Result<Json<Page>, Refusal> {
    let mut wanted: Wanted = query(&uri)?;
    let offset = wanted.offset;
    let limit = page_limit(wanted.limit)?;
    wanted.limit = Some(limit);
    let has_nodes = others.as_ref().is_some_and(|others| others.is_operable);
    let (Share { counts, totals, loops }, missing) = match others {
        Some(others) => {
            let _place = others.enter()?;
            merge::gather(&app, &others, &wanted).await
        }
        None if wanted.node.is_some() => {
            return Err(Refusal::bad("a node is named, but this inspector is in no cluster"));
        }
        None => (Share::of(&app, &wanted, Detail::Status).await, Vec::new()),
    };
    let loops = loops.into_iter().map(|(_, status)| status).collect();
    Ok(Json(Page { total: totals.values().sum(), offset, limit, counts, loops, missing, has_nodes }))
}

/// A probe reads the code, and restarts the process on a 503. That would lose a match whose saves fail, so those only
/// make `ok` false.
pub(crate) async fn healthz(State(app): State<Arc<App>>) -> (StatusCode, Json<Value>) {
    let census = app.loops.census().await;
    let mut body = json!({ "ok": true, "loops": census.len() });

    let unsaved: Vec<_> = census.iter().filter_map(|entry| Some((&entry.name, entry.unsaved.as_ref()?))).collect();
    if let Some((name, first)) = unsaved.first() {
        let named = unsaved.iter().take(MAX_NAMED).map(
            |(name, unsaved)| json!({ "name": name, "saved_frame": unsaved.saved_frame, "message": unsaved.error }),
        );
        body["ok"] = json!(false);
        body["error"] = json!(format!("the loop {name:?} is not being saved: {}", first.error));
        body["unsaved_total"] = json!(unsaved.len());
        body["unsaved"] = named.collect();
    }

    let mut stuck: Vec<_> = census.iter().filter(|entry| entry.condition.fails_healthz()).collect();
    stuck.sort_by_key(|entry| entry.condition);
    let Some(worst) = stuck.first() else { return (StatusCode::OK, Json(body)) };
    let describe = |entry: &Entry| entry.trouble.as_ref().map(ToString::to_string).unwrap_or_default();
    let named = stuck.iter().take(MAX_NAMED).map(|entry| {
        let system = entry.trouble.as_ref().and_then(|health| Some(health.system()?.name()));
        json!({ "name": entry.name, "system": system, "message": describe(entry) })
    });
    body["ok"] = json!(false);
    body["error"] = json!(format!("the loop {:?} is stuck: it is {}", worst.name, describe(worst)));
    body["stuck_total"] = json!(stuck.len());
    body["stuck"] = named.collect();
    (StatusCode::SERVICE_UNAVAILABLE, Json(body))
}
