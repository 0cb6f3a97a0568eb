//! A loop's kept past: all of it as a recording, or one frame's values. It holds the whole state, so it is served only
//! where all of that is shown.

use std::sync::Arc;

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::loops::app::{App, MAX_DOWNLOADS};
use crate::refusal::Refusal;
use crate::request::{InPath, PageQuery, Target, page_limit, query};
use crate::view::{ns, word};

/// With the ending, well within what a file system takes.
const MAX_FILE_STEM: usize = 64;

/// A copy of the past, which keeps its place among the downloads until it is sent.
struct Download {
    bytes: Vec<u8>,
    _place: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Download {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(crate) async fn download(State(app): State<Arc<App>>, Target(handle): Target) -> Result<Response, Refusal> {
    app.states.require_past(&handle)?;
    let _place = app.downloads.clone().try_acquire_owned().map_err(|_| {
        let cause = format!("{MAX_DOWNLOADS} pasts are being downloaded already: wait for one to finish");
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause)
    })?;
    let plain = |letter: char| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' };
    let stem: String = handle.name().chars().take(MAX_FILE_STEM).map(plain).collect();
    // The copy goes on being made when its sender hangs up, and must go on being counted.
    let copy = async move |app: Arc<App>| {
        Ok(Download { bytes: app.waiting.read(&handle, handle.past_recording()).await?, _place })
    };
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{stem}.past.rec\"")),
    ];
    Ok((headers, Bytes::from_owner(app.detached(copy).await?)).into_response())
}

#[derive(Deserialize)]
pub(crate) struct FrameInPath {
    frame_number: u64,
}

#[derive(Serialize)]
pub(crate) struct FrameView {
    frame: u64,
    elapsed_ns: u64,
    commands: Vec<String>,
    total: usize,
    offset: usize,
    limit: usize,
    values: Vec<ValueView>,
}

#[derive(Serialize)]
struct ValueView {
    kind: String,
    port: String,
    number: u64,
    /// As text, since JavaScript rounds a number over 2^53.
    player: Option<String>,
    control: Option<String>,
    text: Option<String>,
}

pub(crate) async fn frame(
    State(app): State<Arc<App>>,
    path: InPath,
    number: Result<Path<FrameInPath>, PathRejection>,
    uri: Uri,
) -> Result<Json<FrameView>, Refusal> {
    let number = number.map_err(|_| Refusal::bad("a frame is a whole number, 0 or more"))?.frame_number;
    let PageQuery { name, offset, limit } = query(&uri)?;
    let limit = page_limit(limit)?;
    let Target(handle) = path.find(&app, name)?.try_into()?;
    app.states.require_past(&handle)?;
    let in_turn = async {
        app.states.take_turn().await;
        handle.past_frame(number).await
    };
    let frame = app.waiting.read(&handle, in_turn).await?;
    let values = frame.values().iter().skip(offset).take(limit).map(|value| ValueView {
        kind: word(value.kind()),
        port: value.port().into(),
        number: value.number(),
        player: value.player().map(|player| player.to_string()),
        control: value.control().map(Into::into),
        text: value.text().map(Into::into),
    });
    Ok(Json(FrameView {
        frame: frame.number(),
        elapsed_ns: ns(frame.elapsed()),
        commands: frame.commands().into(),
        total: frame.values().len(),
        offset,
        limit,
        values: values.collect(),
    }))
}
