//! A rewind that also says what the frame changed. Only a loop can make its states, so it visits the frame before.

use std::sync::Arc;

use axum::Json;
use frameloop::{AnyHandle, Error, Status};

use crate::loops::app::App;
use crate::loops::diff::{Changes, Diff};
use crate::loops::shown::States;
use crate::loops::tickets::{Answer, Done};

/// A state as JSON, or why there is none.
type Seen = Result<Vec<u8>, String>;

pub(crate) async fn rewind(app: Arc<App>, handle: AnyHandle, frame: u64) -> Answer {
    // A sender who hangs up must not leave the loop a frame short.
    app.detached(async move |app| {
        // The page knows a comparison by its first word.
        let visit = visit(&app.states, &handle, frame);
        let (status, states) = app.waiting.alone(&handle, format!("compare frame {frame}"), visit).await?;
        let changes = compare(states).await.map_or_else(|error| Changes::Unknown { error }, Changes::Known);
        Ok(Json(Done { status: app.view(&handle, &status), changes: Some(changes) }))
    })
    .await
}

/// Leaves the loop at the frame. It goes there first, so that a frame that is out of reach leaves the loop as it was.
async fn visit(states: &States, handle: &AnyHandle, frame: u64) -> Result<(Status, Result<[Seen; 2], String>), Error> {
    let status = handle.status();
    let is_there = status.is_paused() && status.frame() == frame && status.past().is_some();
    let status = if is_there { status } else { handle.rewind_to(frame).await? };
    let Some(earlier) = frame.checked_sub(1).filter(|frame| status.past().is_some_and(|past| past.contains(frame)))
    else {
        return Ok((status, Err("the frame before this one is not kept".into())));
    };
    match handle.rewind_to(earlier).await {
        Ok(_) => {}
        Err(Error::Replay(error)) => return Ok((status, Err(format!("the frame before is out of reach: {error}")))),
        Err(error) => return Err(error),
    }
    let before = states.json(handle).await;
    let status = handle.rewind_to(frame).await?;
    Ok((status, Ok([before, states.json(handle).await])))
}

async fn compare(states: Result<[Seen; 2], String>) -> Result<Diff, String> {
    let [before, after] = states?;
    let before = before?;
    let after = after?;
    let diff = tokio::task::spawn_blocking(move || Diff::between(&before, &after)).await;
    diff.map_err(|error| error.to_string())?.map_err(|error| format!("the state's JSON cannot be read: {error}"))
}
