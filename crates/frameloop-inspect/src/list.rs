//! The routes about all the loops: the list, and `/healthz`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::app::App;
use crate::census::Entry;
use crate::refusal::Refusal;
use crate::request::{page_limit, query};
use crate::view::{Condition, StatusView};

/// One blocked thread stalls thousands of loops, and the first few say why.
const MAX_STUCK_NAMED: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
    #[serde(default)]
    search: String,
    only: Option<Only>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    Unhealthy,
    Paused,
}

impl Only {
    fn admits(self, entry: &Entry) -> bool {
        match self {
            Self::Unhealthy => entry.condition != Condition::Ok,
            Self::Paused => entry.is_paused,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Page {
    /// How many loops match, on all pages.
    total: usize,
    offset: usize,
    limit: usize,
    counts: Value,
    loops: Vec<StatusView>,
}

pub(crate) async fn loops(State(app): State<Arc<App>>, uri: Uri) -> Result<Json<Page>, Refusal> {
    let Wanted { offset, limit, search, only } = query(&uri)?;
    let limit = page_limit(limit)?;
    let census = app.loops.census().await;
    let search = search.to_lowercase();
    let is_wanted = |entry: &&Entry| only.is_none_or(|only| only.admits(entry)) && entry.folded_name.contains(&search);
    let mut matches: Vec<_> = census.iter().filter(is_wanted).collect();
    if matches!(only, Some(Only::Unhealthy)) {
        matches.sort_by_key(|entry| entry.condition);
    }
    let found = matches.iter().skip(offset).take(limit).filter_map(|entry| entry.follow());
    let loops = found.map(|found| app.view_now(&found)).collect();
    let count = |only: Only| census.iter().filter(|entry| only.admits(entry)).count();
    let counts = json!({ "all": census.len(), "unhealthy": count(Only::Unhealthy), "paused": count(Only::Paused) });
    Ok(Json(Page { total: matches.len(), offset, limit, counts, loops }))
}

pub(crate) async fn healthz(State(app): State<Arc<App>>) -> (StatusCode, Json<Value>) {
    let census = app.loops.census().await;
    let mut stuck: Vec<_> = census.iter().filter(|entry| entry.condition.fails_healthz()).collect();
    stuck.sort_by_key(|entry| entry.condition);
    let Some(worst) = stuck.first() else {
        return (StatusCode::OK, Json(json!({ "ok": true, "loops": census.len() })));
    };
    let describe = |entry: &Entry| entry.trouble.as_ref().map(ToString::to_string).unwrap_or_default();
    let named = stuck.iter().take(MAX_STUCK_NAMED).map(|entry| {
        let system = entry.trouble.as_ref().and_then(|health| Some(health.system()?.name()));
        json!({ "name": entry.name, "system": system, "message": describe(entry) })
    });
    let body = json!({
        "ok": false,
        "loops": census.len(),
        "error": format!("the loop {:?} is stuck: it is {}", worst.name, describe(worst)),
        "stuck_total": stuck.len(),
        "stuck": named.collect::<Vec<_>>(),
    });
    (StatusCode::SERVICE_UNAVAILABLE, Json(body))
}
