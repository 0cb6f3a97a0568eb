//! Inspectors of real nodes, on SQLite.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use frameloop::{Host, Loop, Stage};
use frameloop_cluster::{MatchState, Node, Store};
use frameloop_inspect::Inspector;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::util::*;

struct Rig {
    folder: TempDir,
    is_mended: Arc<AtomicBool>,
}

impl Rig {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), is_mended: Arc::default() }
    }

    async fn join(&self, address: &str) -> (Node, Client) {
        let store = Store::connect(&format!("sqlite:{}", self.folder.path().join("db").display())).await.unwrap();
        let is_mended = self.is_mended.clone();
        let fragile = move |is_mended: bool| {
            room("").try_system(
                Stage::Late,
                "audit",
                move |_, _| if is_mended { Ok(()) } else { Err("off by one".into()) },
            )
        };
        let builder = Node::builder(store, &Host::new())
            .address(address)
            .kind("room", |_| Ok(room("").paused()))
            .kind("fragile", move |_| Ok(fragile(is_mended.load(Ordering::Relaxed))))
            .kind("chess", |_| Ok(Loop::builder(0_u64).on_demand()))
            .kind("raffle", |_| Ok(room("").stop_at(ms(1))))
            .on_finished("raffle", async |_| Err("the till is closed".into()))
            .on_call(async |bytes| Ok(bytes))
            .sleep_after(ms(200));
        let node = builder.join().await.unwrap();
        let client = Client::new(Inspector::new().node(&node).show_state::<u64>());
        (node, client)
    }
}

async fn post(client: &Client, path: &str, body: Value) -> Reply {
    client.send(request("POST", path, body.to_string())).await
}

/// The first page of this sort, once it is as wanted.
async fn matches(client: &Client, state: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    let look = async {
        loop {
            let page = client.get(&format!("/api/matches?state={state}")).await.ok();
            if is_wanted(&page["matches"]) {
                return page["matches"].clone();
            }
            sleep(ms(20)).await;
        }
    };
    timeout(ms(60_000), look).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_match_is_commanded_and_moved_from_any_node_and_the_games_calls_are_left_alone() {
    let rig = Rig::new();
    let (first, _first_client) = rig.join("host-10").await;
    first.spawn("room", "room", &()).await.unwrap();
    let (second, client) = rig.join("host-9").await;

    let nodes = client.get("/api/nodes").await.ok();
    let view = |node: &Node, matches, is_this| {
        json!({
            "id": node.id(), "address": node.address(), "name": node.address(), "state": "ready", "matches": matches,
            "kinds": nodes["nodes"][0]["kinds"], "is_this": is_this,
        })
    };
    assert_eq!(nodes, json!({ "nodes": [view(&second, 0, true), view(&first, 1, false)] }));
    assert_eq!(client.post("advance", r#"{"frames": 5}"#).await.ok()["node"], "host-10");
    assert_eq!(second.call(first.id(), vec![7]).await.unwrap(), [7]);

    let moved = post(&client, "/api/loops/room/move", json!({ "node": second.id() })).await.ok();
    assert_eq!(moved["node"], json!(second.id()));
    let status = client.get("/api/loops/room").await.ok();
    assert_eq!([&status["node"], &status["frame"]], [&json!("host-9"), &json!(5)]);

    post(&client, "/api/loops/nope/move", json!({ "node": first.id() })).await.refused(404, "nope");
    post(&client, "/api/loops/room/move", json!({ "node": 99 })).await.refused(404, "no node 99");
    post(&client, "/api/loops/room/move", json!({ "node": "host-10" })).await.refused(400, "must be a node's id");
    post(&client, "/api/loops/room/revive", json!({})).await.refused(409, "only one that failed");
    client.get("/api/loops/room/move").await.refused(405, "commands take POST");
    assert_eq!(client.get("/api/loops").await.ok()["has_nodes"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn nodes_are_evened_out_and_another_is_drained() {
    let rig = Rig::new();
    let (first, _first_client) = rig.join("a").await;
    for n in 1..=6 {
        first.spawn("room", &format!("room-{n}"), &()).await.unwrap();
    }
    let (second, client) = rig.join("b").await;
    assert_eq!(post(&client, "/api/nodes/even-out", json!({})).await.ok(), json!({ "moved": 3 }));
    assert_eq!((first.host().len(), second.host().len()), (3, 3));

    let drained = post(&client, &format!("/api/nodes/{}/drain", first.id()), json!({})).await.ok();
    assert_eq!(drained, json!({ "moved": 3, "waiting": 0 }));
    assert_eq!((first.is_ready(), second.host().len()), (false, 6));
    post(&client, "/api/nodes/99/drain", json!({})).await.refused(404, "99");
    post(&client, "/api/nodes/a/drain", json!({})).await.refused(400, "a whole number");
}

#[tokio::test(flavor = "multi_thread")]
async fn matches_that_do_not_run_are_listed_with_the_cause_and_a_failed_one_is_revived() {
    let rig = Rig::new();
    let (node, client) = rig.join("a").await;
    for (kind, name) in [("fragile", "bank"), ("raffle", "raffle"), ("chess", "c-10"), ("chess", "c-9"), ("chess", "d")]
    {
        node.spawn(kind, name, &()).await.unwrap();
    }
    let has_cause = |page: &Value| page[0]["problem"].is_string();
    assert!(matches(&client, "failed", has_cause).await[0]["problem"].as_str().unwrap().ends_with("off by one"));
    assert!(
        matches(&client, "unpaid", has_cause).await[0]["problem"].as_str().unwrap().ends_with("the till is closed")
    );
    let asleep = matches(&client, "asleep", |page| page[2].is_object()).await;
    assert_eq!(column(&asleep, "name"), json!(["c-9", "c-10", "d"]));
    assert_eq!(client.get("/api/matches?state=asleep&limit=2").await.ok()["next"], "c-9");
    let last = client.get("/api/matches?state=asleep&limit=2&after=c-9").await.ok();
    assert_eq!(json!([column(&last["matches"], "name"), last["next"]]), json!([["d"], null]));
    client.get("/api/matches?state=live").await.refused(400, "expected one of `failed`");

    client.get("/api/loops/d").await.refused(503, "d is asleep");
    assert_eq!(node.find("d").await.unwrap().unwrap().state, MatchState::Asleep, "a look wakes nothing");
    let missing = client.get("/api/loops").await.ok()["missing"].clone();
    assert!(missing[0].as_str().unwrap().starts_with("bank has failed ("), "{missing}");

    rig.is_mended.store(true, Ordering::Relaxed);
    assert_eq!(post(&client, "/api/loops/bank/revive", json!({})).await.ok()["state"], "live");
    let _opened = node.open("bank").await.unwrap();
    assert_eq!(client.get("/api/loops/bank").await.ok()["mode"], "running");

    node.drain().await.unwrap();
    assert_eq!(column(&matches(&client, "waiting", |_| true).await, "name"), json!(["bank"]));
}
