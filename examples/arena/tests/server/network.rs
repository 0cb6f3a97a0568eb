use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::header::ORIGIN;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use crate::files::replay;
use crate::process::{Arena, patiently};

pub type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub struct Server {
    pub arena: Arena,
    pub address: String,
    /// The link to the inspector, as it was printed.
    pub link: String,
}

impl Server {
    pub async fn start_in(folder: &std::path::Path, flags: &str) -> Self {
        let mut arena = Arena::start_in(folder, &format!("--listen 127.0.0.1:0 --json {flags}"));
        Self { address: arena.address().await, link: arena.announced("inspector:").await, arena }
    }

    /// The header with the token of the link, if that has one.
    pub fn bearer(&self) -> String {
        match self.link.split_once("#token=") {
            Some((_, token)) => format!("Authorization: Bearer {token}\r\n"),
            None => String::new(),
        }
    }

    pub async fn start(flags: &str) -> Self {
        Self::start_in(env!("CARGO_TARGET_TMPDIR").as_ref(), flags).await
    }

    pub async fn connect(&self, query: &str) -> (Socket, Value) {
        let (mut socket, _) = connect_async(format!("ws://{}/ws?{query}", self.address)).await.unwrap();
        let welcome = next(&mut socket, |_| true).await;
        (socket, welcome)
    }

    /// The first message to a page of this origin, or the code of its refusal.
    pub async fn connect_from<'a>(&self, query: &str, origin: impl Into<Option<&'a str>>) -> Result<Value, u16> {
        let mut request = format!("ws://{}/ws?{query}", self.address).into_client_request().unwrap();
        request.headers_mut().extend(origin.into().map(|origin| (ORIGIN, origin.parse().unwrap())));
        match connect_async(request).await {
            Ok((mut socket, _)) => Ok(next(&mut socket, |_| true).await),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    async fn refusal(&self, query: &str, origin: Option<&str>) -> u16 {
        self.connect_from(query, origin).await.unwrap_err()
    }

    async fn get_with(&self, path: &str, headers: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        let request = format!("GET {path} HTTP/1.0\r\nHost: {}\r\n{headers}\r\n", self.address);
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        patiently(stream.read_to_string(&mut answer)).await.unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// Asks until the answer holds `text`.
    pub async fn wait_for(&self, path: &str, text: &str) -> String {
        patiently(async {
            loop {
                match self.get_with(path, &self.bearer()).await {
                    (200, body) if body.contains(text) => return body,
                    _ => tokio::time::sleep(Duration::from_millis(20)).await,
                }
            }
        })
        .await
    }
}

pub async fn next(socket: &mut Socket, wanted: impl Fn(&Value) -> bool) -> Value {
    patiently(async {
        loop {
            if let Message::Text(text) = socket.next().await.unwrap().unwrap() {
                let message = serde_json::from_str(&text).unwrap();
                if wanted(&message) {
                    return message;
                }
            }
        }
    })
    .await
}

pub async fn view(socket: &mut Socket, wanted: impl Fn(&[Value]) -> bool) -> Value {
    next(socket, |message| message["players"].as_array().is_some_and(|players| wanted(players))).await
}

async fn steer(socket: &mut Socket, x: i32, y: i32) {
    socket.send(json!({"type": "steer", "x": x, "y": y}).to_string().into()).await.unwrap();
}

/// Once its answer is back, the server has read everything that was sent before.
async fn ping(socket: &mut Socket) {
    socket.send(Message::Ping("here".into())).await.unwrap();
    patiently(async { while !socket.next().await.unwrap().unwrap().is_pong() {} }).await;
}

/// Whether the only player has run into the wall on this side.
fn is_at_wall(players: &[Value], side: f64) -> bool {
    matches!(players, [player] if player[3].as_f64().unwrap() * side > 17.0)
}

#[tokio::test]
async fn a_player_joins_steers_and_leaves_and_the_match_replays() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start_in(folder.path(), "--bots 0 --record match.rec").await;
    server.arena.status_after("speed 5").await;
    let (mut player, welcome) = server.connect("name=%3Cb%3EAda%0A").await;
    assert_eq!((&welcome["room"], &welcome["player"]), (&json!("arena-1"), &json!(1)));

    steer(&mut player, 0, 1).await;
    assert_eq!(view(&mut player, |players| is_at_wall(players, 1.0)).await["players"][0][4], json!([1, "<b>Ada"]));
    let (mut watcher, welcome) = server.connect("watch").await;
    assert_eq!(welcome["player"], Value::Null);
    drop(player);
    view(&mut watcher, <[Value]>::is_empty).await;

    let live = server.arena.play("quit\n").await;
    assert_eq!(replay(&folder, "match.rec").await.report(), live.report());
}

#[tokio::test]
async fn a_paused_match_can_be_watched_and_joined_and_loses_neither_a_last_key_nor_a_leave() {
    let mut server = Server::start("--bots 0 --paused").await;
    let ((mut stayer, _), (mut leaver, _)) = (server.connect("name=stayer").await, server.connect("").await);
    assert_eq!(next(&mut stayer, |_| true).await, json!({"type": "pace", "paused": true, "speed": 1.0, "rate": 60.0}));
    assert_eq!(view(&mut stayer, |_| true).await["time"], 0.0);

    // Far more than a client's share of the input.
    for socket in [&mut stayer, &mut leaver] {
        for _ in 0..40 {
            steer(socket, 0, 1).await;
            ping(socket).await;
        }
    }
    steer(&mut stayer, 0, -1).await;
    drop(leaver);
    server.wait_for("/metrics", "arena_clients 1\n").await;

    server.arena.status_after("speed 5\nresume").await;
    assert_eq!(next(&mut stayer, |message| message["paused"] == false).await["speed"], 5.0);
    assert_eq!(view(&mut stayer, |players| is_at_wall(players, -1.0)).await["players"][0][4][1], "stayer");
}

#[tokio::test]
async fn a_leave_waits_for_room_when_comings_and_goings_in_a_pause_have_filled_the_input() {
    let mut server = Server::start("--bots 0").await;
    let (mut leaver, _) = server.connect("").await;
    view(&mut leaver, |players| players.len() == 1).await;
    server.arena.status_after("pause").await;
    let leaver = tokio::spawn(async move { while let Some(Ok(_)) = leaver.next().await {} });
    while !server.get_with("/inspect/api/loops/arena-1", &server.bearer()).await.1.contains(r#""depth":8192"#) {
        for _ in 0..100 {
            server.connect("").await;
        }
    }
    leaver.abort();
    server.wait_for("/metrics", "arena_clients 0\n").await;

    server.arena.status_after("resume").await;
    view(&mut server.connect("watch").await.0, <[Value]>::is_empty).await;
}

#[tokio::test]
async fn garbage_an_oversized_message_or_a_flood_costs_that_client_alone() {
    let mut server = Server::start("--bots 0").await;
    server.arena.status_after("speed 5").await;
    let (mut polite, _) = server.connect("").await;
    let kick = Message::from(r#"{"type":"kick"}"#);
    for (messages, code) in [
        (vec!["not json".into()], 1007),
        (vec![r#"{"type":"leave","player":1}"#.into()], 1007),
        (vec![Message::Binary("{}".into())], 1007),
        (vec!["x".repeat(513).into()], 1002),
        (vec![kick; 1_100], 1008),
    ] {
        let (mut rude, _) = server.connect("").await;
        rude.send_all(&mut futures_util::stream::iter(messages).map(Ok)).await.ok();
        patiently(async { while let Some(Ok(_)) = rude.next().await {} }).await;
        server.wait_for("/metrics", &format!("arena_connections_lost_total{{code=\"{code}\"}}")).await;
        ping(&mut polite).await;
    }
    steer(&mut polite, 0, 1).await;
    assert_eq!(view(&mut polite, |players| is_at_wall(players, 1.0)).await["players"][0][4][0], 1);
}

#[tokio::test]
async fn silent_connections_are_dropped_and_a_client_that_only_listens_is_not() {
    let server = Server::start("--bots 0").await;
    let (mut listener, _) = server.connect("watch").await;
    let (_silent, _) = server.connect("").await;
    let mut mute = TcpStream::connect(&server.address).await.unwrap();
    view(&mut listener, |players| players.len() == 1).await;
    view(&mut listener, <[Value]>::is_empty).await;
    server.wait_for("/metrics", "arena_clients 1\n").await;
    patiently(mute.read_to_end(&mut Vec::new())).await.unwrap();
}

#[tokio::test]
async fn views_come_at_most_thirty_times_a_second_whatever_the_rate() {
    let mut server = Server::start("--bots 0").await;
    server.arena.status_after("rate 1000").await;
    let began = std::time::Instant::now();
    let (mut watcher, _) = server.connect("watch").await;
    for _ in 0..=30 {
        view(&mut watcher, |_| true).await;
    }
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_full_match_makes_watchers_and_a_full_server_refuses() {
    let server = Server::start("--bots 0 --paused").await;
    let (mut clients, mut players) = (tokio::task::JoinSet::new(), 0);
    for _ in 0..512 {
        let (mut socket, welcome) = server.connect("").await;
        players += u32::from(welcome["player"].is_u64());
        clients.spawn(async move { while let Some(Ok(_)) = socket.next().await {} });
    }
    assert_eq!((players, server.refusal("", None).await), (255, 503));
}

#[tokio::test]
async fn a_further_room_runs_only_while_someone_is_there() {
    let server = Server::start("--rooms 3 --bots 0 --paused").await;
    assert_eq!(server.wait_for("/rooms", "").await, r#"["arena-1","arena-2","arena-3"]"#);
    let (mut player, _) = server.connect("room=arena-2").await;
    view(&mut player, |players| players.len() == 1).await;
    drop(player);

    server.wait_for("/inspect/api/loops/arena-2", r#""mode":"idle""#).await;
    server.wait_for("/inspect/api/loops/arena-2/state", r#""players":[]"#).await;
    let untouched: Value = serde_json::from_str(&server.wait_for("/inspect/api/loops/arena-3", "").await).unwrap();
    assert_eq!((&untouched["frame"], &untouched["paused"]), (&json!(0), &json!(false)));
    assert_eq!(server.refusal("room=arena-4", None).await, 404);
}

#[tokio::test]
async fn a_restored_match_lets_go_of_those_who_were_connected() {
    let folder = tempfile::tempdir().unwrap();
    let mut before = Server::start_in(folder.path(), "--bots 0 --save match.snap").await;
    let (mut playing, _) = before.connect("name=playing").await;
    view(&mut playing, |players| players.len() == 1).await;
    before.arena.status_after("pause").await;
    let (mut waiting, _) = before.connect("name=waiting").await;
    ping(&mut waiting).await;
    before.arena.play("quit\n").await.report();

    let after = Server::start_in(folder.path(), "--restore match.snap").await;
    let (mut newcomer, _) = after.connect("name=newcomer").await;
    let seen = view(&mut newcomer, |players| players.iter().any(|player| player[4][1] == "newcomer")).await;
    assert_eq!(seen["players"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn the_page_the_inspector_and_the_metrics_are_served() {
    let mut server = Server::start("--paused").await;
    server.arena.status_after("frames 60").await;
    server.wait_for("/", "<canvas").await;
    server.wait_for("/inspect/", "").await;
    server.wait_for("/metrics", "frameloop_steps_total 131\n").await;
    server.arena.status_after("resume").await;
    server.wait_for("/metrics", "frameloop_lateness_seconds_bucket").await;
    assert_eq!(server.refusal("", Some("http://elsewhere.test")).await, 403);
}

#[tokio::test]
async fn the_inspector_and_the_metrics_need_the_token_of_the_printed_link() {
    let (server, other) = (Server::start("--paused").await, Server::start("--paused").await);
    assert!(server.link.starts_with(&format!("http://{}/inspect/#token=", server.address)), "{}", server.link);
    for path in ["/inspect/api/loops", "/inspect/healthz", "/metrics"] {
        assert_eq!(server.get_with(path, "").await.0, 401, "{path}");
        assert_eq!(server.get_with(path, &other.bearer()).await.0, 401, "{path}");
        assert_eq!(server.get_with(path, &server.bearer()).await.0, 200, "{path}");
    }
    for path in ["/", "/rooms", "/readyz", "/inspect/"] {
        assert_eq!(server.get_with(path, "").await.0, 200, "{path}");
    }
}

#[tokio::test]
async fn a_token_that_was_given_is_never_printed() {
    let token = "correct-horse-battery";
    let server = Server::start(&format!("--paused --token {token}")).await;
    assert_eq!(server.link, format!("http://{}/inspect/", server.address));
    for path in ["/inspect/api/loops", "/metrics"] {
        assert_eq!(server.get_with(path, "").await.0, 401, "{path}");
        assert_eq!(server.get_with(path, &format!("Authorization: Bearer {token}\r\n")).await.0, 200, "{path}");
    }
    assert!(!format!("{:?}", server.arena.play("quit\n").await).contains(token));
}

#[tokio::test]
async fn a_client_resumes_the_goals_by_number_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let goals = async |flags, from| {
        let mut server = Server::start_in(folder.path(), &format!("--paused --bots 2 {flags}")).await;
        let (mut socket, _) = server.connect(&format!("watch&goals={from}")).await;
        server.arena.type_in("advance 60s\n").await;
        let mut goals = Vec::new();
        while goals.len() < 2 {
            goals.push(next(&mut socket, |message| message["type"] == "goal").await);
        }
        server.arena.type_in("quit\n").await;
        assert!(server.arena.exit().await.code == Some(0));
        goals
    };
    let before = goals("--save match.snap", 1).await;
    let after = goals("--restore match.snap", 2).await;
    assert_eq!((&before[0]["number"], &before[1], &after[1]["number"]), (&json!(1), &after[0], &json!(3)));
    let first = &before[0];
    let expected = if first["team"] == "red" { json!({"red": 1, "blue": 0}) } else { json!({"red": 0, "blue": 1}) };
    assert_eq!(first["score"], expected);
}

#[tokio::test]
async fn a_cursor_gets_the_goals_whose_numbers_are_used_again_after_a_crash() {
    let folder = tempfile::tempdir().unwrap();
    crate::files::run(&folder, "--paused --bots 2 --save match.snap", "quit\n").await.report();
    let first_goal = async |wanted: &str| {
        let mut server = Server::start_in(folder.path(), "--paused --restore match.snap").await;
        server.arena.status_after("advance 60s").await;
        let (mut socket, _) = server.connect(&format!("watch&goals={wanted}")).await;
        next(&mut socket, |message| message["type"] == "goal").await
    };
    let lost = first_goal("1").await;
    let again = first_goal(lost["cursor"].as_str().unwrap()).await;
    assert_eq!((&lost["number"], &again["number"]), (&json!(1), &json!(1)));
}
