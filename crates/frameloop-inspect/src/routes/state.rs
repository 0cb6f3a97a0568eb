//! The route that reads a state.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use crate::loops::app::App;
use crate::loops::shown::{MAX_STATE_BYTES, Written, hidden, not_json};
use crate::refusal::Refusal;
use crate::request::{InPath, Target, query};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: Option<String>,
    /// A state over this many bytes is cut there, and not refused.
    first: Option<usize>,
}

pub(crate) async fn read(State(app): State<Arc<App>>, path: InPath, uri: Uri) -> Result<Response, Refusal> {
    let Wanted { name, first } = query(&uri)?;
    let Target(handle) = path.find(&app, name)?.try_into()?;
    let limit = first.unwrap_or(MAX_STATE_BYTES);
    if !(1..=MAX_STATE_BYTES).contains(&limit) {
        return Err(Refusal::bad(format_args!("first is {limit}, but must be from 1 to {MAX_STATE_BYTES}")));
    }
    let reading = app.states.reading(&handle, limit).ok_or_else(hidden)?;
    let in_turn = async {
        app.states.take_turn().await;
        reading.await
    };
    let Written { out, result } = app.waiting.read(&handle, in_turn).await?;
    let (kind, body) = match result {
        Ok(()) => ("application/json", out.bytes),
        Err(_) if out.is_cut && first.is_some() => ("text/plain; charset=utf-8", out.whole_characters()),
        Err(error) => return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, not_json(error))),
    };
    Ok(([(header::CONTENT_TYPE, kind)], body).into_response())
}
