//! A stream's events, one to a request, for a watcher that cannot spare a connection.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::Uri;
use serde::{Deserialize, Serialize};

use crate::loops::app::App;
use crate::loops::census::Found;
use crate::loops::update::Update;
use crate::refusal::Refusal;
use crate::request::{InPath, query};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: Option<String>,
    watch: Option<u64>,
    after: Option<u64>,
}

#[derive(Serialize)]
pub(crate) struct Polled {
    watch: Option<u64>,
    #[serde(flatten)]
    update: Update,
}

pub(crate) async fn frames(State(app): State<Arc<App>>, path: InPath, uri: Uri) -> Result<Json<Polled>, Refusal> {
    let Wanted { name, watch: known, after } = query(&uri)?;
    let found = path.find(&app, name)?;
    let Found::Loop(handle) = &found else {
        return Ok(Json(Polled { watch: None, update: Update::of_status(&app, &found) }));
    };
    let watch = app.watches.renew(handle);
    let after = after.filter(|_| known.is_none_or(|known| known == watch));
    Ok(Json(Polled { watch: Some(watch), update: Update::new(&app, handle, &handle.status(), after) }))
}
