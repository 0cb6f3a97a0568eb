//! The stream of a loop on another node, made by polling it. It ends when the loop leaves that node.

use std::sync::Arc;

use axum::response::Response;
use axum::response::sse::Event;
use futures_util::StreamExt;
use futures_util::stream::{iter, unfold};
use serde_json::{Map, Value};
use tokio::sync::OwnedSemaphorePermit;

use super::others::{self, Others};
use super::wire::Ask;
use crate::cluster::RemoteNode;
use crate::loops::app::App;
use crate::loops::update::{PERIOD, respond};
use crate::refusal::Refusal;

/// An update as the other node has sent it.
type RawUpdate = Map<String, Value>;

struct Poller {
    others: Others,
    node: RemoteNode,
    name: String,
    /// The watch and the last frame that has been sent, within `branch`.
    sent: Option<(u64, u64)>,
    branch: Option<u64>,
    has_ended: bool,
    _place: OwnedSemaphorePermit,
}

/// `None` if the loop is not there.
pub(crate) async fn open(
    app: &Arc<App>,
    others: &Others,
    node: &RemoteNode,
    name: &str,
) -> Result<Option<Response>, Refusal> {
    let others = others.clone();
    let node = node.clone();
    let name = name.into();
    let _place = app.enter_stream()?;
    let mut poller = Poller { others, node, name, sent: None, branch: None, has_ended: false, _place };
    let Some(first) = poller.next().await? else { return Ok(None) };
    let later = unfold((poller, app.cancel.clone()), async |(mut poller, cancel)| {
        cancel.run_until_cancelled(tokio::time::sleep(PERIOD)).await.filter(|()| !poller.has_ended)?;
        let update = cancel.run_until_cancelled(poller.next()).await?.ok()??;
        Some((update, (poller, cancel)))
    });
    Ok(Some(respond(iter([first]).chain(later).map(|update| Event::default().json_data(update)))))
}

impl Poller {
    async fn next(&mut self) -> Result<Option<RawUpdate>, Refusal> {
        loop {
            let Some(mut update) = self.poll().await? else { return Ok(None) };
            let watch = update.remove("watch");
            let status = update.get("status").unwrap_or_default();
            let branch = status["branch"].as_u64();
            // A new branch uses frame numbers again, so its frames are asked for afresh.
            if std::mem::replace(&mut self.branch, branch) != branch && self.sent.take().is_some() {
                continue;
            }
            self.has_ended = status["mode"] == "ended";
            let last = update.get("frames").and_then(|frames| frames.as_array()?.last()?["frame"].as_u64());
            self.sent = watch.and_then(|watch| watch.as_u64()).zip(last).or(self.sent);
            return Ok(Some(update));
        }
    }

    async fn poll(&self) -> Result<Option<RawUpdate>, Refusal> {
        let name: String = self.name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let since = self.sent.map(|(watch, after)| format!("&watch={watch}&after={after}")).unwrap_or_default();
        let target = format!("/api/loops/-/frames?name={name}{since}");
        let ask = Ask::Request { name: Some(self.name.clone()), is_post: false, target, prefers_ticket: false };
        match self.others.ask(&self.node, &ask, &[]).await? {
            Some(response) => others::read(&self.node, response).await.map(Some),
            None => Ok(None),
        }
    }
}
