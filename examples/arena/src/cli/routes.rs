//! The routes beside the game's: the list of rooms, the readiness probe, the inspector and the metrics.

use std::sync::Arc;
use std::time::Duration;

use arena::room::{self, MAX_ROOMS, Match};
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Json, Router};
use frameloop::Host;
use frameloop_cluster::{MatchInfo, MatchState, Node};
use frameloop_inspect::{Inspector, Token};
use metrics_exporter_prometheus::PrometheusHandle;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::metrics;

/// For the database, and for a room that is on its way to a node.
const PATIENCE: Duration = Duration::from_secs(2);
/// Between two looks for such a room.
const LOOK_REST: Duration = Duration::from_millis(20);

/// Between two readings of the list of rooms.
const MAX_REST: Duration = Duration::from_millis(500);

const NO_DATABASE: &str = "the server cannot reach its cluster's database";

/// The inspector of a host's rooms. A proxy passes on the name that the browser used, which must be among `hostnames`.
pub fn inspector(host: &Host, token: &Token, hostnames: &[String]) -> Inspector {
    let mut inspector = Inspector::new()
        .host(host)
        .token(token)
        .show_state_with(|state: &Match| state.world.view())
        .show_past::<Match>();
    for name in hostnames {
        inspector = inspector.allow_hostname(name);
    }
    inspector
}

/// The routes that need the token.
pub fn private(inspector: Router, metrics: PrometheusHandle, token: &Token) -> Router {
    let scrape = get(async move || ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics.render()));
    Router::new().nest_service("/inspect", inspector).route("/metrics", token.guard(scrape))
}

/// The public routes of a server that is alone.
pub fn of_host(host: &Host) -> Router {
    let names = async |State(host): State<Host>| in_order(host.loops().iter().map(|room| room.name()));
    let ready = async |State(host): State<Host>| readiness(&host);
    Router::new().route("/rooms", get(names)).route("/readyz", get(ready)).with_state(host.clone())
}

/// The public routes of a node.
pub fn of_node(node: &Node) -> Router {
    let names = async |State(rooms): State<Rooms>| {
        // While the database is away, it gives those that last were live.
        let (rooms, _) = rooms.read().await;
        let live = rooms.iter().filter(|room| room.state == MatchState::Live);
        // A page that has outlived its own node asks another.
        ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], in_order(live.map(|room| &*room.name)))
    };
    let ready = async |State(Rooms { node, .. }): State<Rooms>| match node.is_ready() {
        true => (StatusCode::OK, readiness(node.host())),
        false => (StatusCode::SERVICE_UNAVAILABLE, "this node is draining, or cannot renew its lease".into()),
    };
    let routes = Router::new().route("/rooms", get(names)).route("/rooms/{name}", get(place));
    routes.route("/readyz", get(ready)).with_state(Rooms::new(node))
}

fn in_order<'a>(names: impl Iterator<Item = &'a str>) -> Json<Vec<String>> {
    let mut numbers: Vec<_> = names.filter_map(room::number).collect();
    numbers.sort_unstable();
    Json(numbers.into_iter().map(room::name).collect())
}

/// Saves that fail are told of and leave the code at 200, since turning the players away would save nothing.
fn readiness(host: &Host) -> String {
    match host.loops().iter().filter(|room| room.health().save_error().is_some()).count() {
        0 => "ready".into(),
        count => format!("serving, but rooms are NOT SAVED: {count}"),
    }
}

async fn place(State(rooms): State<Rooms>, Path(name): Path<String>) -> (StatusCode, Json<Value>) {
    let deadline = Instant::now() + PATIENCE;
    let (code, error) = loop {
        let (list, is_fresh) = rooms.read().await;
        match list.iter().find(|room| room.name == name) {
            _ if !is_fresh => break (StatusCode::SERVICE_UNAVAILABLE, NO_DATABASE),
            None => break (StatusCode::NOT_FOUND, "there is no room of that name: /rooms lists them"),
            Some(MatchInfo { state: MatchState::Live, address: Some(address), epoch, .. }) => {
                let address = address.strip_suffix("/play").unwrap_or(address);
                return (StatusCode::OK, Json(json!({ "address": address, "epoch": epoch })));
            }
            Some(MatchInfo { state: MatchState::Live, .. }) if Instant::now() < deadline => sleep(LOOK_REST).await,
            Some(MatchInfo { state: MatchState::Live, .. }) => {
                break (StatusCode::SERVICE_UNAVAILABLE, "the room is waiting for a server");
            }
            Some(_) => break (StatusCode::NOT_FOUND, "that room has stopped: /rooms lists the others"),
        }
    };
    (code, Json(json!({ "error": error })))
}

/// The cluster's rooms. Anyone on the network can ask for them, so those who ask together share one reading, and the database
/// rests after each.
#[derive(Clone)]
struct Rooms {
    node: Node,
    last: Arc<Mutex<Option<Reading>>>,
}

struct Reading {
    began: Instant,
    rests_until: Instant,
    /// If it has failed, the list is an earlier one's.
    is_good: bool,
    list: Arc<[MatchInfo]>,
}

impl Rooms {
    fn new(node: &Node) -> Self {
        Self { node: node.clone(), last: Arc::default() }
    }

    /// The latest list, and whether it is from after this call.
    async fn read(&self) -> (Arc<[MatchInfo]>, bool) {
        let (asked, node) = (Instant::now(), self.node.clone());
        let mut last = self.last.clone().lock_owned().await;
        if let Some(reading) = &*last {
            if reading.began >= asked {
                return (reading.list.clone(), reading.is_good);
            }
            sleep_until(reading.rests_until).await;
        }
        // In a task of its own, since the caller can hang up, and a statement that is dropped costs its connection.
        let reading = tokio::spawn(async move {
            let began = Instant::now();
            let read = timeout(PATIENCE, node.list("", MAX_ROOMS)).await.ok().and_then(Result::ok);
            let is_good = read.is_some();
            let list: Arc<[_]> = read.map(Arc::from).or(last.take().map(|earlier| earlier.list)).unwrap_or_default();
            let rests_until = Instant::now() + (3 * began.elapsed()).min(MAX_REST);
            *last = Some(Reading { began, rests_until, is_good, list: list.clone() });
            (list, is_good)
        });
        reading.await.unwrap_or_default()
    }
}
