use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, BodyDataStream, to_bytes};
use axum::http::{HeaderValue, Request};
use axum::response::Response;
use frameloop::{BoxError, Builder, Host, Loop, Rate, Stage, System, Tick, async_trait};
use frameloop_inspect::Inspector;
use futures_util::StreamExt;
use serde_json::Value;
use tokio::sync::Notify;
use tower::ServiceExt;

pub const TOKEN: &str = "0123456789abcdef";

pub fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// Counts its physics steps.
pub fn room(name: &str) -> Builder<u64> {
    let room = Loop::builder(0).name(name).schedule("physics", Rate::hz(120));
    room.system("physics", "count", |steps, _| *steps += 1)
}

/// Fails in its first frame.
pub fn failing(name: &str) -> Builder<u64> {
    room(name).try_system(Stage::Late, "trade", |_, _| Err("no gold".into()))
}

/// Waits in the system "save" until it is told to go on, once a frame.
pub fn hanging(name: &str) -> (Builder<u64>, Arc<Notify>) {
    struct Save(Arc<Notify>);

    #[async_trait]
    impl System<u64> for Save {
        async fn run(&mut self, _: &mut u64, _: &mut Tick) -> Result<(), BoxError> {
            self.0.notified().await;
            Ok(())
        }
    }
    let go_on = Arc::new(Notify::new());
    (room(name).async_system(Stage::After, "save", Save(go_on.clone())), go_on)
}

/// A request as curl sends it, with no token.
pub fn unsigned(method: &str, path: &str, body: impl Into<Body>) -> Request<Body> {
    Request::builder().method(method).uri(path).header("host", "127.0.0.1:7879").body(body.into()).unwrap()
}

pub fn request(method: &str, path: &str, body: impl Into<Body>) -> Request<Body> {
    with_header(unsigned(method, path, body), "authorization", &format!("Bearer {TOKEN}"))
}

pub fn with_header(mut request: Request<Body>, name: &'static str, value: &str) -> Request<Body> {
    request.headers_mut().insert(name, HeaderValue::from_str(value).unwrap());
    request
}

pub async fn text(response: Response) -> String {
    String::from_utf8(to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

#[derive(Clone)]
pub struct Client(pub Router);

impl Client {
    pub fn new(inspector: Inspector) -> Self {
        Self(inspector.token(TOKEN).router().unwrap())
    }

    pub fn of_host(host: &Host) -> Self {
        Self::new(Inspector::new().host(host))
    }

    pub fn of_loop(game: &Loop<u64>) -> Self {
        Self::new(Inspector::new().single(&game.handle()))
    }

    pub async fn raw(&self, request: Request<Body>) -> Response {
        self.0.clone().oneshot(request).await.unwrap()
    }

    pub async fn send(&self, request: Request<Body>) -> Reply {
        let response = self.raw(request).await;
        assert_eq!(response.headers()["content-type"], "application/json");
        Reply { code: response.status().as_u16(), json: serde_json::from_str(&text(response).await).unwrap() }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send(request("GET", path, "")).await
    }

    /// Sends a command to the loop named "room".
    pub async fn post(&self, command: &str, body: &str) -> Reply {
        self.send(request("POST", &format!("/api/loops/room/{command}"), body.to_owned())).await
    }

    /// Opens the stream of the loop named "room".
    pub async fn watch(&self) -> Events {
        let response = self.raw(request("GET", "/api/loops/room/stream", "")).await;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events(response.into_body().into_data_stream())
    }
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub json: Value,
}

impl Reply {
    /// Where the answer will be.
    #[track_caller]
    pub fn ticket(self) -> String {
        assert_eq!(self.code, 202, "{}", self.json);
        format!("/api/tickets/{}", self.json["ticket"].as_u64().unwrap())
    }
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.code, 200, "{}", self.json);
        self.json
    }

    #[track_caller]
    pub fn refused(self, code: u16, cause: &str) {
        let error = self.json["error"].as_str().unwrap_or_default();
        assert!(self.code == code && error.contains(cause), "wanted {code} with {cause:?}, but got {self:?}");
    }
}

pub struct Events(BodyDataStream);

impl Events {
    pub async fn next(&mut self) -> Option<Value> {
        let event = self.0.next().await?.unwrap();
        Some(serde_json::from_slice(event.strip_prefix(b"data: ").unwrap()).unwrap())
    }
}

/// One field of each item in a JSON array.
pub fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
