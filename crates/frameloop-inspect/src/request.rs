//! The parts of a request, each refused in JSON when it is wrong.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use frameloop::AnyHandle;
use futures_util::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::loops::app::App;
use crate::loops::census::Found;
use crate::refusal::Refusal;

/// The longest command names a schedule, whose 256 bytes may each be escaped in six.
const MAX_BODY_BYTES: usize = 4_096;

/// A body this small arrives in one packet or not at all.
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

const DEFAULT_LIMIT: usize = 100;

/// A page is read on the caller's runtime, and this many statuses take about a millisecond.
const MAX_LIMIT: usize = 500;

/// The loop that the path names, for a route that needs more than its last status.
pub(crate) struct Target(pub AnyHandle);

impl TryFrom<Found> for Target {
    type Error = Refusal;

    fn try_from(found: Found) -> Result<Self, Refusal> {
        match found {
            Found::Loop(handle) => Ok(Self(handle)),
            Found::Failed(status) => {
                let fault = status.last_fault().map_or_else(|| "a fault".into(), ToString::to_string);
                Err(Refusal::conflict(format_args!("the loop has ended: {fault}")))
            }
        }
    }
}

impl FromRequestParts<Arc<App>> for Target {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        Found::from_request_parts(parts, app).await?.try_into()
    }
}

impl FromRequestParts<Arc<App>> for Found {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let LoopName(name) = LoopName::from_request_parts(parts, app).await?;
        app.loops.find(&name).ok_or_else(|| no_loop(&name))
    }
}

/// The name in the path, for a route with no query of its own.
pub(crate) struct LoopName(pub String);

impl<S: Send + Sync> FromRequestParts<S> for LoopName {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct InQuery {
            name: Option<String>,
        }
        InPath::from_request_parts(parts, state).await?.name(query::<InQuery>(&parts.uri)?.name).map(Self)
    }
}

/// The name in the path, for a route that reads its query itself.
#[derive(Deserialize)]
pub(crate) struct InPath {
    loop_name: String,
}

impl<S: Send + Sync> FromRequestParts<S> for InPath {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(path)| path).map_err(|_| Refusal::bad("the loop's name is not percent-encoded UTF-8"))
    }
}

impl InPath {
    /// Clients resolve "." and ".." in a path however they are encoded, so a name can also go in the query.
    pub fn name(self, in_query: Option<String>) -> Result<String, Refusal> {
        match in_query {
            None => Ok(self.loop_name),
            Some(name) if self.loop_name == "-" => Ok(name),
            Some(_) => Err(Refusal::bad("the loop is named twice: with ?name=, write - in the path")),
        }
    }

    pub fn find(self, app: &App, in_query: Option<String>) -> Result<Found, Refusal> {
        let name = self.name(in_query)?;
        app.loops.find(&name).ok_or_else(|| no_loop(&name))
    }
}

pub(crate) fn no_loop(name: &str) -> Refusal {
    let cause = format!("no loop named {name:?}: it has ended, or never was (/api/loops lists them)");
    Refusal::new(StatusCode::NOT_FOUND, cause)
}

pub(crate) fn query<T: DeserializeOwned>(uri: &Uri) -> Result<T, Refusal> {
    Query::try_from_uri(uri)
        .map(|Query(query)| query)
        .map_err(|rejection| Refusal::bad(format_args!("bad query: {}", rejection.source().unwrap_or(&rejection))))
}

/// The query of a route that lists a part of one loop.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageQuery {
    pub name: Option<String>,
    #[serde(default)]
    pub offset: usize,
    pub limit: Option<usize>,
}

/// How many items a page holds.
pub(crate) fn page_limit(limit: Option<usize>) -> Result<usize, Refusal> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        limit => Err(Refusal::bad(format_args!("limit is {limit}, but must be from 1 to {MAX_LIMIT}"))),
    }
}

/// A JSON object, whatever the content type says, so that plain `curl -d` works. No body counts as `{}`.
pub(crate) struct Fields<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Fields<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let body = read_body(request.into_body()).await?;
        let json = match body.trim_ascii() {
            [] => b"{}",
            json @ [b'{', ..] => json,
            _ => return Err(Refusal::bad("the body is not a JSON object")),
        };
        match axum::Json::from_bytes(json) {
            Ok(axum::Json(fields)) => Ok(Self(fields)),
            Err(rejection) => {
                Err(Refusal::bad(format_args!("bad JSON body: {}", rejection.source().unwrap_or(&rejection))))
            }
        }
    }
}

pub(crate) async fn read_body(body: Body) -> Result<Vec<u8>, Refusal> {
    let late = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, format_args!("the body took over {BODY_TIMEOUT:?}"));
    tokio::time::timeout(BODY_TIMEOUT, read(body)).await.map_err(late)?
}

async fn read(body: Body) -> Result<Vec<u8>, Refusal> {
    let mut chunks = body.into_data_stream();
    let mut body = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Refusal::bad(format_args!("the body could not be read: {error}")))?;
        if body.len() + chunk.len() > MAX_BODY_BYTES {
            let cause = format!("the body is too large: the limit is {MAX_BODY_BYTES} bytes");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, cause));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
