use std::time::Duration;

use arena::room::View;
use frameloop_net::{Client, Error, Hello};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::files::replay;
use crate::process::{Arena, patiently};

pub const SECRET: &str = "0123456789abcdef0123456789abcdef";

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

    pub async fn connect(&self, room: &str, token: &str) -> Result<Client<View>, Error> {
        Client::connect(&*format!("ws://{}/play", self.address), Hello::new(room, token)).await
    }

    pub async fn watch(&self) -> Client<View> {
        self.connect("", "").await.unwrap()
    }

    pub async fn join(&self, room: &str, name: &str) -> Client<View> {
        self.connect(room, &json!({ "secret": SECRET, "name": name }).to_string()).await.unwrap()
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

pub async fn view(client: &mut Client<View>, is_wanted: impl Fn(&View) -> bool) -> View {
    while !is_wanted(&client.view()) {
        patiently(client.changed()).await.unwrap();
    }
    View::clone(&client.view())
}

pub fn names(view: &View) -> Vec<&str> {
    view.players.values().filter_map(|player| player.name.as_deref()).collect()
}

#[tokio::test]
async fn a_player_joins_steers_and_leaves_and_the_match_replays() {
    let folder = tempfile::tempdir().unwrap();
    let mut server = Server::start_in(folder.path(), "--bots 0 --record match.rec").await;
    server.arena.status_after("speed 2").await;
    let (mut player, mut watcher) = (server.join("", "Ada").await, server.watch().await);
    assert_eq!((&*player.status().room, watcher.player()), ("arena-1", None));

    player.set_control(&[0.0, 1.0]).unwrap();
    view(&mut player, |view| view.me.as_ref().is_some_and(|me| me.at[1] > 17.0)).await;
    assert_eq!(names(&view(&mut watcher, |view| !view.players.is_empty()).await), ["Ada"]);
    player.leave().await.unwrap();
    view(&mut watcher, |view| view.players.is_empty()).await;

    let live = server.arena.play("quit\n").await;
    assert_eq!(replay(&folder, "match.rec").await.report(), live.report());
}

#[tokio::test]
async fn a_further_room_runs_only_while_someone_is_there() {
    let server = Server::start("--rooms 3 --bots 0 --paused").await;
    assert_eq!(server.wait_for("/rooms", "").await, r#"["arena-1","arena-2","arena-3"]"#);
    let mut player = server.join("arena-2", "Ann").await;
    view(&mut player, |view| view.me.is_some()).await;
    player.leave().await.unwrap();

    server.wait_for("/inspect/api/loops/arena-2", r#""mode":"idle""#).await;
    server.wait_for("/inspect/api/loops/arena-2/state", r#""players":[]"#).await;
    let untouched: Value = serde_json::from_str(&server.wait_for("/inspect/api/loops/arena-3", "").await).unwrap();
    assert_eq!((&untouched["frame"], &untouched["paused"]), (&json!(0), &json!(false)));
    assert!(server.connect("arena-4", "").await.unwrap_err().to_string().contains("no room named"));
}

#[tokio::test]
async fn after_a_restore_a_guest_is_the_same_player_and_no_file_holds_the_secret() {
    let folder = tempfile::tempdir().unwrap();
    let mut before = Server::start_in(folder.path(), "--bots 0 --paused --save a.snap --record a.rec").await;
    let mut guest = before.join("", "Ann").await;
    before.arena.status_after("frames 1").await;
    let saved = view(&mut guest, |view| view.me.is_some()).await;
    let shown = before.wait_for("/inspect/api/loops/arena-1/state", "Ann").await;
    let exit = before.arena.play("quit\n").await;
    let files = ["a.snap", "a.rec"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    assert!(!format!("{shown}{exit:?}{}", String::from_utf8_lossy(&files.concat())).contains(SECRET));

    let mut after = Server::start_in(folder.path(), "--restore a.snap --paused").await;
    let mut again = after.join("", "Ann").await;
    after.arena.status_after("advance 11s").await;
    let later = view(&mut again, |view| view.clock_secs == 11).await;
    assert_eq!((again.player(), later.players), (guest.player(), saved.players));
}

#[tokio::test]
async fn a_guest_of_arena_2_takes_their_player_back_and_the_others_leave() {
    let files = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let mut server = Server::start_in(&files, "--restore arena-2.snap --paused").await;
    let mut ann = server.join("", "Ann").await;
    assert_eq!((ann.player(), names(&ann.view())), (Some(4720563526346464), vec!["Keys", "Console", "Ann", "Bobby"]));
    server.arena.status_after("frames 660").await;
    let later = view(&mut ann, |view| view.clock_secs == 18).await;
    assert_eq!((names(&later), later.me.as_ref().unwrap().id), (vec!["Console", "Ann"], 4));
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
    server.wait_for("/play/js/frameloop.js", "export").await;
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
