//! The inspector on its own thread, over real sockets on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use frameloop::{Host, Stage};
use frameloop_inspect::{Inspector, Server};
use serde_json::{Value, json};

use crate::util::*;

fn open(server: &Server, line: &str, body: &str) -> TcpStream {
    open_with(server, server.token().as_str(), line, body)
}

/// `line` is a method and a path. The content type is the one that `curl -d` sends.
fn open_with(server: &Server, token: &str, line: &str, body: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.addr()).unwrap();
    socket.set_read_timeout(Some(ms(60_000))).unwrap();
    let (host, length) = (server.addr(), body.len());
    let headers =
        format!("Host: {host}\r\nAuthorization: Bearer {token}\r\nConnection: close\r\nContent-Length: {length}");
    let request =
        format!("{line} HTTP/1.1\r\n{headers}\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\n{body}");
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

fn ask(server: &Server, line: &str, body: &str) -> Reply {
    reply(open(server, line, body))
}

fn reply(mut socket: TcpStream) -> Reply {
    let mut answer = String::new();
    socket.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    Reply { code: head.split(' ').nth(1).unwrap().parse().unwrap(), json: serde_json::from_str(body).unwrap() }
}

fn first_event(socket: &TcpStream) -> Value {
    let event = BufReader::new(socket).lines().map(Result::unwrap).find(|line| line.starts_with("data: ")).unwrap();
    serde_json::from_str(&event["data: ".len()..]).unwrap()
}

fn wait_until(is_so: impl Fn() -> bool) {
    let came_true = (0..6_000).any(|_| {
        thread::sleep(ms(10));
        is_so()
    });
    assert!(came_true, "it did not happen in a minute");
}

#[tokio::test]
async fn it_answers_while_a_system_blocks_the_only_thread_of_the_game() {
    let host = Host::new();
    let _neighbour = room("neighbour").spawn_on(&host).unwrap();
    let (release, blocked) = mpsc::channel::<()>();
    let game = room("room")
        .system(Stage::Late, "load map", move |_, _| blocked.recv().unwrap_or_default())
        .spawn_on(&host)
        .unwrap();
    let server = Inspector::new().host(&host).stuck_after(ms(200)).serve(0).unwrap();

    let operator = tokio::task::spawn_blocking(move || {
        wait_until(|| stuck_systems(&server) == json!(["load map", null]));
        ask(&server, "GET /healthz", "").refused(503, r#"the loop "room" is stuck: it is in system "load map""#);
        let health = column(&ask(&server, "GET /api/loops", "").ok()["loops"], "health");
        assert_eq!(column(&health, "condition"), json!(["stalled", "stuck"]));
        assert_eq!(ask(&server, "GET /api/loops/room", "").ok()["health"]["system"], "load map");
        assert_eq!(
            first_event(&open(&server, "GET /api/loops/room/stream", ""))["status"]["health"]["system"],
            "load map"
        );
        ask(&server, "POST /api/loops/room/pause", "").refused(409, "nothing was sent");
        ask(&server, "POST /api/loops/neighbour/resume", "").refused(409, "waiting for its actors");

        drop(release);
        wait_until(|| ask(&server, "GET /healthz", "").code == 200);
        server.stop();
    });
    operator.await.unwrap();
    game.shutdown().await.unwrap();
}

fn stuck_systems(server: &Server) -> Value {
    ask(server, "GET /healthz", "").json.get("stuck").map_or(Value::Null, |stuck| column(stuck, "system"))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_client_that_hangs_up_ends_the_profiling() {
    let game = room("room").paused().spawn().unwrap();
    let server = Inspector::new().single(&game.handle()).serve(0).unwrap();
    let socket = open(&server, "GET /api/loops/room/stream", "");
    first_event(&socket);
    assert!(game.handle().is_profiling());
    assert_eq!(ask(&server, "POST /api/loops/room/advance", r#"{"delta":"100ms"}"#).ok()["elapsed_ns"], 100_000_000);
    drop(socket);
    wait_until(|| !game.handle().is_profiling());
    server.stop();
}

#[tokio::test]
async fn stopping_closes_the_streams_and_frees_the_port() {
    let game = room("room").spawn().unwrap();
    let server = Inspector::new().single(&game.handle()).serve(0).unwrap();
    let (addr, mut socket) = (server.addr(), open(&server, "GET /api/loops/room/stream", ""));
    first_event(&socket);
    server.stop();
    assert!(!game.handle().is_profiling());
    socket.read_to_end(&mut Vec::new()).unwrap();
    TcpListener::bind(addr).unwrap();
}

#[test]
fn a_server_that_is_given_no_token_makes_its_own_and_its_url_carries_it() {
    let [server, other] = [(); 2].map(|()| Inspector::new().serve(0).unwrap());
    let url = server.url();
    let (page, token) = url.split_once("#token=").unwrap();
    assert_eq!(page, format!("http://127.0.0.1:{}/", server.addr().port()));
    assert!(token.len() == 32 && token.bytes().all(|byte| byte.is_ascii_hexdigit()), "{token}");
    assert!(!format!("{server:?}").contains(token));

    assert_eq!(reply(open_with(&server, token, "GET /api/loops", "")).ok()["total"], 0);
    reply(open_with(&server, "", "GET /api/loops", "")).refused(401, "token");
    reply(open_with(&other, token, "GET /api/loops", "")).refused(401, "the token is wrong");
    server.stop();
    other.stop();
}

#[test]
fn a_token_that_was_given_stays_out_of_the_url() {
    let server = Inspector::new().token(TOKEN).serve(0).unwrap();
    assert_eq!(server.url(), format!("http://127.0.0.1:{}/", server.addr().port()));
    assert_eq!(reply(open_with(&server, TOKEN, "GET /api/loops", "")).ok()["total"], 0);
    server.stop();
}

#[test]
fn silent_connections_hold_at_most_256_places_and_lose_them_after_ten_seconds() {
    let server = Inspector::new().serve(0).unwrap();
    let start = Instant::now();
    let connect = || TcpStream::connect(server.addr()).unwrap();
    let mut silent: Vec<_> = (0..256).map(|_| connect()).collect();
    ask(&server, "GET /healthz", "").ok();
    assert!(start.elapsed() >= ms(10_000), "it did not wait for a place");
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    server.stop();
}

#[test]
fn a_port_that_is_taken_is_named_in_the_error() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = taken.local_addr().unwrap();
    let error = Inspector::new().serve(addr.port()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("could not serve the inspector on {addr}: ")), "{error}");
}
