//! Clients that play through a seat.

use arena::game::{Action, PlayerId};
use arena::net;
use arena::room::{Match, Wiring};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::connect_async;
use tokio_tungstenite::tungstenite::Message;

use crate::network::{Server, Socket, next, view};
use crate::process::patiently;

pub const SECRET: &str = "0123456789abcdef0123456789abcdef";
pub const OTHER_SECRET: &str = "0123456789abcdef0123456789abcdee";

pub async fn say(socket: &mut Socket, message: Value) {
    socket.send(message.to_string().into()).await.unwrap();
}

pub async fn hear(socket: &mut Socket, kind: &str) -> Value {
    next(socket, |message| message["type"] == kind).await
}

async fn ask_for_seat(socket: &mut Socket, secret: &str, name: &str) -> Value {
    say(socket, json!({"type": "join", "secret": secret, "name": name})).await;
    next(socket, |message| message["type"] == "seat" || message["type"] == "no_seat").await
}

pub async fn join(server: &Server, secret: &str, name: &str) -> (Socket, Value) {
    let (mut socket, _) = server.connect("steps").await;
    let answer = ask_for_seat(&mut socket, secret, name).await;
    (socket, answer)
}

/// Once this returns, the server has read everything that was sent before.
pub async fn flush(socket: &mut Socket) {
    socket.send(Message::Ping("here".into())).await.unwrap();
    patiently(async { while !socket.next().await.unwrap().unwrap().is_pong() {} }).await;
}

pub async fn players(server: &Server) -> Vec<Value> {
    view(&mut server.connect("watch").await.0, |_| true).await["players"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_command_acts_in_the_step_that_it_names() {
    let mut server = Server::start("--bots 0 --paused").await;
    let (mut socket, seat) = join(&server, SECRET, "Ann").await;
    say(&mut socket, json!({"type": "input", "step": 11, "count": 10, "x": 0, "y": 1})).await;
    flush(&mut socket).await;

    server.arena.status_after("frames 5").await;
    let you = next(&mut socket, |message| message["type"] == "you" && message["step"] == 10).await;
    assert_eq!(you["velocity"], json!([0.0, 0.0]));
    server.arena.status_after("frames 3").await;
    let you = next(&mut socket, |message| message["type"] == "you" && message["step"] == 16).await;
    assert!((you["velocity"][1].as_f64().unwrap() - 2.0).abs() < 1e-5, "{you}");
    assert_eq!(players(&server).await[0][4], json!([seat["player"], "Ann"]));
}

#[tokio::test]
async fn a_secret_brings_back_the_same_player_and_turns_the_earlier_connection_into_a_watcher() {
    let mut server = Server::start("--bots 0 --paused").await;
    let (mut first, seat) = join(&server, SECRET, "Ann").await;
    server.arena.status_after("frames 1").await;
    let before = players(&server).await;

    let (_second, again) = join(&server, SECRET, "Anna").await;
    assert_eq!((&again["player"], &hear(&mut first, "no_seat").await["why"]), (&seat["player"], &json!("taken")));
    let (_stranger, other) = join(&server, OTHER_SECRET, "Ann").await;
    assert_ne!(other["player"], seat["player"]);
    assert!(seat["player"].as_u64().unwrap() < 1 << 53);
    server.arena.status_after("frames 1").await;
    let after = players(&server).await;
    assert_eq!((after.len(), &after[0][0], &after[0][1]), (2, &before[0][0], &before[0][1]));
    assert_eq!(after[0][4], json!([seat["player"], "Anna"]));
}

#[tokio::test]
async fn a_lost_guest_is_kept_for_ten_seconds_and_one_who_leaves_is_not() {
    let mut server = Server::start("--bots 0 --paused").await;
    let ((lost, _), (mut leaver, _)) = (join(&server, SECRET, "lost").await, join(&server, OTHER_SECRET, "").await);
    server.arena.status_after("frames 1").await;
    say(&mut leaver, json!({"type": "leave"})).await;
    flush(&mut leaver).await;
    drop((lost, leaver));
    server.wait_for("/metrics", "arena_clients 0\n").await;

    server.arena.status_after("advance 9.9s").await;
    assert_eq!(players(&server).await.iter().map(|player| &player[4][1]).collect::<Vec<_>>(), ["lost"]);
    server.arena.status_after("advance 0.2s").await;
    assert_eq!(players(&server).await.len(), 0);
}

#[tokio::test]
async fn after_a_restore_a_guest_is_the_same_player_no_id_is_given_again_and_no_file_holds_the_secret() {
    let folder = tempfile::tempdir().unwrap();
    let mut before = Server::start_in(folder.path(), "--bots 0 --paused --save a.snap --record a.rec").await;
    let ((_guest, seat), (mut keys, first)) = (join(&before, SECRET, "Ann").await, before.connect("").await);
    while players(&before).await.len() < 2 {
        before.arena.status_after("frames 1").await;
    }
    flush(&mut keys).await;
    let saved = players(&before).await.into_iter().find(|player| player[4][0] == seat["player"]).unwrap();
    let shown = before.wait_for("/inspect/api/loops/arena-1/state", "Ann").await;
    let exit = before.arena.play("quit\n").await;
    let files = ["a.snap", "a.rec"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    assert!(!format!("{shown}{exit:?}{}", String::from_utf8_lossy(&files.concat())).contains(SECRET));

    // Twice from one file, as after a crash.
    let mut ids = vec![first["player"].clone()];
    for _ in 0..2 {
        let mut after = Server::start_in(folder.path(), "--restore a.snap --paused").await;
        let (_keys, welcome) = after.connect("").await;
        assert!(!ids.contains(&welcome["player"]), "{welcome}");
        ids.push(welcome["player"].clone());
        let (_guest, again) = join(&after, SECRET, "Ann").await;
        after.arena.status_after("advance 11s").await;
        assert_eq!((&again["player"], &players(&after).await[0]), (&seat["player"], &saved));
    }
}

#[tokio::test]
async fn a_guest_of_a_full_room_gets_the_place_that_comes_free() {
    let server = Server::start("--bots 0 --paused").await;
    let (_seated, _) = join(&server, OTHER_SECRET, "").await;
    let mut others = tokio::task::JoinSet::new();
    for _ in 0..254 {
        let (mut socket, welcome) = server.connect("").await;
        assert!(welcome["player"].is_u64());
        others.spawn(async move { while let Some(Ok(_)) = socket.next().await {} });
    }
    assert_eq!(server.connect("").await.1["player"], Value::Null);
    let (mut waiting, answer) = join(&server, SECRET, "Ann").await;
    assert_eq!(answer, json!({"type": "no_seat", "why": "full"}));
    assert_eq!(join(&server, OTHER_SECRET, "").await.1["type"], "seat", "a reconnect needs no new place");
    others.abort_all();
    assert_eq!(hear(&mut waiting, "seat").await["name"], "Ann");
}

#[tokio::test]
async fn absurd_inputs_cost_nothing_and_a_short_secret_ends_the_connection() {
    let mut server = Server::start("--bots 0 --paused").await;
    let (mut socket, _) = join(&server, SECRET, "\u{200b}").await;
    for (step, count) in [(u64::MAX, u64::MAX), (0, u64::MAX), (1 << 40, 1), (1, 0)] {
        let kick = json!({"step": step, "seen": -1e300});
        say(&mut socket, json!({"type": "input", "step": step, "count": count, "x": 1e300, "y": 0, "kick": kick}))
            .await;
    }
    flush(&mut socket).await;
    server.arena.status_after("frames 40").await;
    assert_eq!(players(&server).await[0][4][1], "Player");

    say(&mut socket, json!({"type": "join", "secret": "password"})).await;
    server.wait_for("/metrics", "arena_connections_lost_total{code=\"1007\"} 1").await;
}

#[tokio::test]
async fn a_client_that_sends_keys_hears_nothing_new_and_may_give_its_name_twice() {
    let server = Server::start("--bots 0").await;
    let (_guest, _) = join(&server, SECRET, "Ann").await;
    let (mut socket, welcome) = server.connect("name=first&name=second").await;
    let mut kinds = std::collections::BTreeSet::new();
    for _ in 0..20 {
        kinds.insert(next(&mut socket, |_| true).await["type"].to_string());
    }
    assert_eq!(Vec::from_iter(kinds), [r#""pace""#, r#""view""#]);
    view(&mut socket, |players| players.iter().any(|player| player[4] == json!([welcome["player"], "first"]))).await;
}

#[tokio::test]
async fn a_guest_whom_the_state_has_lost_comes_back_by_name_unasked() {
    let wiring = Wiring::default();
    let game = wiring.builder(Match::new(1, 0)).paused().spawn().unwrap();
    let room = wiring.open(game.handle()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}/ws?steps", listener.local_addr().unwrap());
    let metrics = metrics_exporter_prometheus::PrometheusBuilder::new().build_recorder().handle();
    let token = frameloop_inspect::Token::random().unwrap();
    tokio::spawn(net::serve(listener, net::router(vec![room.clone()], axum::Router::new(), metrics, &token)));
    room.handle.resume().await.unwrap();

    let (mut socket, _) = connect_async(url).await.unwrap();
    let player = PlayerId(ask_for_seat(&mut socket, SECRET, "Ann").await["player"].as_u64().unwrap());
    view(&mut socket, |players| players.len() == 1).await;
    room.handle.update(move |state| state.world.apply(Action::Leave { player })).await.unwrap().unwrap();
    let seen = view(&mut socket, |players| players.iter().any(|player| player[0] == 1)).await;
    assert_eq!(seen["players"][0][4], json!([player, "Ann"]));
}
