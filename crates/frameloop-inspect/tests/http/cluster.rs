//! Three inspectors that reach each other through a cluster in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::to_bytes;
use frameloop::{BoxError, Builder, Gate, Host, Loop, async_trait};
use frameloop_inspect::{Cluster, Inspector, RemoteNode, Responder};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::util::*;

const NAMES: [&str; 3] = ["a", "b", "c"];

#[derive(Default)]
struct Network {
    nodes: [(Host, Responder); 3],
    mishaps: Mutex<Mishaps>,
}

#[derive(Default)]
struct Mishaps {
    /// It gets its messages, and no answer comes back.
    deaf_to: Option<u64>,
    silent: Option<u64>,
    is_down: bool,
    /// What the next searches find, in place of the truth.
    outdated: VecDeque<u64>,
    calls: usize,
    largest: usize,
}

struct Member(u64, Arc<Network>);

fn node(id: u64) -> RemoteNode {
    RemoteNode::new(id, NAMES[id as usize])
}

#[async_trait]
impl Cluster for Member {
    async fn others(&self) -> Result<Vec<RemoteNode>, BoxError> {
        if self.1.mishaps().is_down {
            return Err("the database is down".into());
        }
        Ok((0..3).rev().filter(|id| *id != self.0).map(node).collect())
    }

    async fn locate(&self, name: &str) -> Result<Option<RemoteNode>, BoxError> {
        let owner = self.1.nodes.iter().position(|(host, _)| host.find(name).is_some()).map(|id| id as u64);
        match self.1.mishaps().outdated.pop_front().or(owner) {
            None if name.starts_with("failed") => Err(format!("{name} has failed").into()),
            owner => Ok(owner.map(node)),
        }
    }

    async fn call(&self, node: &RemoteNode, message: Vec<u8>) -> Result<Vec<u8>, BoxError> {
        self.1.mishaps().calls += 1;
        if self.1.mishaps().silent == Some(node.id) {
            std::future::pending::<()>().await;
        }
        let answer = self.1.nodes[node.id as usize].1.answer(&message).await;
        let mut mishaps = self.1.mishaps();
        mishaps.largest = mishaps.largest.max(answer.len());
        if mishaps.deaf_to == Some(node.id) { Err("it may have run".into()) } else { Ok(answer) }
    }
}

impl Network {
    fn mishaps(&self) -> std::sync::MutexGuard<'_, Mishaps> {
        self.mishaps.lock().unwrap()
    }

    fn spawn<S: Send + 'static>(&self, id: usize, builder: Builder<S>) -> Loop<S> {
        builder.spawn_on(&self.nodes[id].0).unwrap()
    }
}

fn start_with(dress: impl Fn(usize, Inspector) -> Inspector) -> (Arc<Network>, [Client; 3]) {
    let network = Arc::new(Network::default());
    let clients = std::array::from_fn(|id| {
        let (host, responder) = &network.nodes[id];
        let inspector = Inspector::new().host(host).token(TOKEN).show_state::<u64>().show_state::<String>();
        let inspector = inspector.cluster(NAMES[id], Member(id as u64, network.clone()), responder);
        Client(dress(id, inspector).router().unwrap())
    });
    (network, clients)
}

fn start() -> (Arc<Network>, [Client; 3]) {
    start_with(|_, inspector| inspector)
}

#[tokio::test(start_paused = true)]
async fn a_loop_on_another_node_answers_on_the_usual_routes_as_it_does_at_home() {
    let (network, [a, b, _]) = start();
    let _game = network.spawn(1, room("room").paused().keep_past(Duration::from_secs(60)));

    let status = a.post("advance", r#"{"frames": 5}"#).await.ok();
    assert_eq!([&status["frame"], &status["node"]], [&json!(5), &json!("b")]);
    for route in ["room", "room/state", "room/seats", "room/past/3", "-/state?name=room"] {
        let path = format!("/api/loops/{route}");
        assert_eq!(a.get(&path).await.ok(), b.get(&path).await.ok(), "{route}");
    }
    assert_eq!(a.post("rewind", r#"{"frame": 2, "compare": true}"#).await.ok()["changes"]["total"], 1);
    assert_eq!(a.post("interrupt", "").await.ok()["frame"], 2);
    a.post("advance", r#"{"delta": "soon"}"#).await.refused(400, "is not a duration");
    a.post("speed", &" ".repeat(5_000)).await.refused(413, "too large");
    a.get("/api/loops/room/pause").await.refused(405, "commands take POST");
    a.get("/api/loops/nope").await.refused(404, r#"no loop named "nope""#);
}

#[tokio::test(start_paused = true)]
async fn names_sort_as_numbers_across_the_nodes_and_one_node_can_be_chosen() {
    let (network, [a, ..]) = start();
    let _games: Vec<_> = (1..=12).rev().map(|n| network.spawn(n % 3, room(&format!("room-{n}")).paused())).collect();
    for (query, numbers) in [
        ("limit=4", &[1, 2, 3, 4][..]),
        ("offset=8&limit=3", &[9, 10, 11]),
        ("node=b", &[1, 4, 7, 10]),
        ("node=a&offset=2", &[9, 12]),
    ] {
        let page = a.get(&format!("/api/loops?{query}")).await.ok();
        assert_eq!(column(&page["loops"], "name"), Value::from_iter(numbers.iter().map(|n| format!("room-{n}"))));
    }
    let page = a.get("/api/loops?node=d").await.ok();
    assert_eq!([&page["total"], &page["missing"]], [&json!(0), &json!(["No node is named d."])]);
    a.get("/api/nodes").await.refused(404, "with Inspector::node");
}

#[tokio::test(start_paused = true)]
async fn every_node_gives_the_same_pages_of_all_loops_with_the_worst_first() {
    let (network, clients) = start();
    let gate = Gate::new();
    let mut games = Vec::new();
    for (id, name) in [(2, "c1"), (0, "a1"), (1, "b1"), (0, "a2"), (2, "c2")] {
        games.push(network.spawn(id, room(name).paused()));
    }
    games.extend([network.spawn(0, failing("a3")), network.spawn(2, failing("c3"))]);
    games.extend([network.spawn(0, room("a4").gate(&gate)), network.spawn(2, room("c4").gate(&gate))]);
    sleep(ms(50)).await;

    let all = ["a1", "a2", "a3", "a4", "b1", "c1", "c2", "c3", "c4"];
    for (client, (query, names)) in clients.iter().flat_map(|client| {
        [("", &all[..]), ("only=unhealthy", &["a4", "c4", "a3", "c3"]), ("search=1", &["a1", "b1", "c1"])]
            .map(|case| (client, case))
    }) {
        for (offset, limit) in (0..=names.len()).flat_map(|offset| [1, 2, 100].map(|limit| (offset, limit))) {
            let page = client.get(&format!("/api/loops?{query}&offset={offset}&limit={limit}")).await.ok();
            let wanted: Vec<_> = names.iter().skip(offset).take(limit).collect();
            assert_eq!(column(&page["loops"], "name"), json!(wanted), "{query} {offset} {limit}");
            assert_eq!(column(&page["loops"], "node"), Value::from_iter(wanted.iter().map(|name| &name[..1])));
            assert_eq!((&page["total"], page.get("missing")), (&json!(names.len()), None));
            assert_eq!(page["counts"], json!({ "all": 9, "unhealthy": 4, "paused": 5 }));
        }
    }
    assert_eq!(clients[1].get("/healthz").await.ok()["loops"], 1);
}

#[tokio::test(start_paused = true)]
async fn the_list_says_what_it_lacks_when_a_node_or_the_database_is_silent() {
    let (network, [a, ..]) = start();
    let _games = [0, 1, 2].map(|id| network.spawn(id, room(NAMES[id])));

    network.mishaps().silent = Some(1);
    let (since, page) = (Instant::now(), a.get("/api/loops").await.ok());
    assert_eq!((column(&page["loops"], "name"), since.elapsed()), (json!(["a", "c"]), ms(2_500)));
    assert_eq!(page["missing"], json!(["The loops on b are not listed: no answer came in time."]));

    network.mishaps().is_down = true;
    let page = a.get("/api/loops").await.ok();
    assert_eq!(column(&page["loops"], "name"), json!(["a"]));
    assert_eq!(page["missing"], json!(["Only this node's loops are listed: the database is down."]));
}

#[tokio::test(start_paused = true)]
async fn a_command_follows_a_loop_that_has_moved_but_is_never_sent_twice() {
    let (network, [a, ..]) = start();
    let game = network.spawn(2, room("room").paused());
    network.mishaps().outdated = [1, 1].into();
    assert_eq!(a.post("advance", r#"{"frames": 1}"#).await.ok()["frame"], 1);

    network.mishaps().outdated = [1; 10].into();
    a.post("advance", r#"{"frames": 1}"#).await.refused(503, "between two nodes");
    network.mishaps().deaf_to = Some(2);
    a.post("advance", r#"{"frames": 1}"#).await.refused(502, "asking c failed: it may have run");
    assert_eq!(game.handle().status().frame(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_guard_of_the_node_that_receives_a_request_decides() {
    let (network, [a, ..]) = start_with(|id, inspector| inspector.token(format!("{TOKEN}{id}")));
    let game = network.spawn(1, room("room"));
    let pause = |token| with_header(request("POST", "/api/loops/room/pause", ""), "authorization", token);
    let (own, other) = (format!("Bearer {TOKEN}0"), format!("Bearer {TOKEN}1"));

    a.send(unsigned("POST", "/api/loops/room/pause", "")).await.refused(401, "a token is needed");
    a.send(pause(&other)).await.refused(401, "wrong");
    a.send(with_header(pause(&own), "origin", "http://example.com")).await.refused(403, "another origin");
    assert_eq!((network.mishaps().calls, game.handle().status().is_paused()), (0, false));
    assert_eq!(a.send(pause(&own)).await.ok()["paused"], true);
}

#[tokio::test(start_paused = true)]
async fn a_slow_command_is_waited_for_or_gets_a_ticket_of_the_node_that_was_asked() {
    let (network, [a, b, _]) = start_with(|_, inspector| inspector.stuck_after(ms(100_000)));
    let (builder, go_on) = hanging("room");
    let _game = network.spawn(1, builder.paused());
    let step =
        || with_header(request("POST", "/api/loops/room/advance", r#"{"frames": 1}"#), "prefer", "respond-async");
    b.send(step()).await.ticket();
    let ticket = a.send(step()).await.ticket();

    go_on.notify_one();
    sleep(ms(10)).await;
    assert_eq!(a.get(&ticket).await.ticket(), ticket);
    go_on.notify_one();
    sleep(ms(10)).await;
    assert_eq!(a.get(&ticket).await.ok()["frame"], 2);

    let later = async {
        sleep(ms(60_000)).await;
        go_on.notify_one();
    };
    assert_eq!(tokio::join!(a.post("advance", r#"{"frames": 1}"#), later).0.ok()["frame"], 3);
}

#[tokio::test(start_paused = true)]
async fn a_stream_from_another_node_has_each_frame_once_and_ends_with_its_loop() {
    let (network, [a, ..]) = start();
    let game = network.spawn(1, room("room").paused().keep_past(Duration::from_secs(60)));
    let (handle, mut events) = (game.handle(), a.watch().await);
    let first = events.next().await.unwrap();
    assert_eq!((&first["status"]["node"], first.get("watch")), (&json!("b"), None));

    for (count, frames) in [(3, json!([1, 2, 3])), (0, json!([])), (2, json!([4, 5]))] {
        handle.advance_frames(count).await.unwrap();
        assert_eq!(column(&events.next().await.unwrap()["frames"], "frame"), frames);
    }
    handle.rewind_to(3).await.unwrap();
    handle.advance_frames(2).await.unwrap();
    assert_eq!(column(&events.next().await.unwrap()["frames"], "frame"), json!([1, 2, 3, 4, 5]));
    game.shutdown().await.unwrap();
    assert_eq!(events.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn a_past_of_several_megabytes_comes_whole_in_parts() {
    let (network, [a, ..]) = start();
    let state: String = (0..400_000_u32).map(|n| n.wrapping_mul(2_654_435_761).to_string()).collect();
    let game = network.spawn(1, Loop::builder(state).name("room").paused().keep_past(Duration::from_secs(60)));
    game.handle().advance_frames(1).await.unwrap();

    let response = a.raw(request("GET", "/api/loops/room/past", "")).await;
    assert_eq!(response.headers()["content-disposition"], r#"attachment; filename="room.past.rec""#);
    let bytes = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    assert!(bytes == game.handle().past_recording().await.unwrap() && bytes.len() > 3 << 20);
    assert_eq!(network.mishaps().largest >> 20, 1);
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_failed_is_shown_by_the_node_that_remembers_it() {
    let (network, [a, ..]) = start();
    let _game = network.spawn(2, failing("failed-1"));
    sleep(ms(50)).await;
    let status = a.get("/api/loops/failed-1").await.ok();
    assert_eq!([&status["mode"], &status["node"], &status["fault"]["system"]], ["ended", "c", "trade"]);
    a.get("/api/loops/failed-2").await.refused(503, "failed-2 has failed");
}

#[tokio::test(start_paused = true)]
async fn a_responder_answers_nonsense_and_a_lack_of_inspector_with_the_cause() {
    let text = async |message: &str| String::from_utf8(Responder::new().answer(message.as_bytes()).await).unwrap();
    assert!(text("\u{0}hello").await.contains("cannot be read"));
    assert!(text(r#"{"Rest":1}"#).await.contains("it has no inspector"));
}
