//! Real processes that share a SQLite file.

use frameloop_net::ClientState;
use serde_json::{Value, json};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, SqliteConnection};

use crate::network::{Server, names, view};
use crate::nodes::{Cluster, until};
use crate::process::{Arena, headless};

async fn database(cluster: &Cluster) -> SqliteConnection {
    SqliteConnectOptions::new().filename(cluster.0.path().join("cluster.db")).connect().await.unwrap()
}

async fn execute(database: &mut SqliteConnection, statement: &'static str) {
    sqlx::query(statement).execute(database).await.unwrap();
}

/// Each loop's name and node, by name.
async fn placing(node: &Server) -> Value {
    let list = node.json("/inspect/api/loops", None).await;
    list["loops"]
        .as_array()
        .unwrap()
        .iter()
        .map(|status| (status["name"].as_str().unwrap(), status["node"].clone()))
        .collect()
}

#[tokio::test]
async fn ten_seconds_with_a_move_in_the_middle_equal_ten_seconds_without() {
    // The steering and the kick are accepted before the move, and act after it.
    let (before, after) = ("steer right\nadvance 5s\nsteer 1 -0.5\nkick", "advance 5s");
    let unmoved = headless("--seed 7", format!("{before}\n{after}\nquit\n")).await.report();

    let cluster = Cluster::new();
    let mut first = cluster.start("--seed 7 --paused").await;
    let halfway = first.arena.status_after(before).await;
    let mut second = cluster.start("--seed 8 --bots 2").await;
    assert_eq!(second.arena.status_after("").await, halfway);
    let exit = first.terminate().await;
    assert_eq!(exit.report(), halfway);
    assert!(exit.stderr.ends_with("rooms moved: 1, saved for the next node: 0\n"), "{exit:?}");
    assert_eq!(second.arena.status_after(after).await, unmoved);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn sighup_drains_a_node_unless_it_was_started_to_ignore_that() {
    let cluster = Cluster::new();
    let start = |handling| {
        Arena::start_with_hangup(cluster.0.path(), "--cluster sqlite:cluster.db --no-listen --json --paused", handling)
    };
    let mut first = start("default");
    let status = first.status_after("advance 1s").await;
    let mut second = start("ignore");
    second.status_after("").await;
    second.signal("HUP").await;
    assert_eq!(second.status_after("").await, status);

    first.signal("HUP").await;
    let exit = first.exit().await;
    assert!(exit.code == Some(0) && exit.stderr.ends_with("rooms moved: 1, saved for the next node: 0\n"), "{exit:?}");
    assert_eq!(second.status_after("").await, status);
}

#[tokio::test]
async fn a_node_that_is_drained_through_the_inspector_answers_and_exits() {
    let cluster = Cluster::new();
    let first = cluster.start("").await;
    let second = cluster.start("").await;
    let nodes = first.json("/inspect/api/nodes", None).await;
    let own = nodes["nodes"].as_array().unwrap().iter().find(|node| node["address"] == first.url()).unwrap();
    let drained = first.json(&format!("/inspect/api/nodes/{}/drain", own["id"]), Some("")).await;
    assert_eq!(drained, json!({ "moved": 1, "waiting": 0 }));
    assert_eq!(first.arena.exit().await.code, Some(0));
    assert_eq!(placing(&second).await, json!({ "arena-1": second.url() }));
}

#[tokio::test]
async fn a_running_match_goes_on_running_and_loses_no_step_in_a_move() {
    let cluster = Cluster::new();
    let mut first = cluster.start("").await;
    let mut second = cluster.start("--paused").await;
    first.arena.let_run(30).await;
    let left = first.terminate().await.report();
    second.arena.let_run(30).await;

    let moved = second.arena.status_after("pause").await;
    let unmoved = headless("", format!("advance {}ns\nquit\n", moved["elapsed_ns"])).await.report();
    assert_eq!((&left["paused"], &moved["checksum"]), (&json!(false), &unmoved["checksum"]));
    assert_eq!(second.inspect("arena-1").await.get("branch"), None);
}

#[tokio::test]
async fn each_node_creates_the_rooms_that_are_lacking_and_all_know_where_they_are() {
    let cluster = Cluster::new();
    let first = cluster.start("--rooms 10 --bots 0").await;
    let second = cluster.start("--rooms 12 --advertise https://two.example/game").await;
    let names: Vec<_> = (1..=12).map(|number| format!("arena-{number}")).collect();
    let address = |name: &str| {
        if ["arena-11", "arena-12"].contains(&name) { "https://two.example/game".into() } else { first.url() }
    };

    for node in [&first, &second] {
        assert_eq!(node.json("/rooms", None).await, json!(names));
        let socket = |name| address(name).replace("/game", "/game/play");
        assert_eq!(placing(node).await, Value::from_iter(names.iter().map(|name| (name, socket(name)))));
        for name in &names {
            let place = node.json(&format!("/rooms/{name}"), None).await;
            assert_eq!(place, json!({ "address": address(name), "epoch": place["epoch"].as_u64().unwrap() }));
        }
        for unknown in ["arena-13", "arena-01", "%00"] {
            assert_eq!(node.ask(&format!("/rooms/{unknown}"), "", None).await.0, 404);
        }
        assert_eq!(node.ask("/readyz", "", None).await.0, 200);
    }
    assert_eq!(first.inspect("arena-12/state").await["players"].as_array().unwrap().len(), 6);
    assert_eq!(first.inspect("arena-12").await["mode"], "idle");
}

#[tokio::test]
async fn nodes_that_start_together_make_each_room_once() {
    let cluster = Cluster::new();
    let start = || cluster.start("--rooms 6 --bots 0");
    let (first, _second, third) = tokio::join!(start(), start(), start());
    assert_eq!(first.json("/rooms", None).await.as_array().unwrap().len(), 6);
    until(async || third.json("/inspect/api/loops", None).await["total"] == 6).await;
}

#[tokio::test]
async fn the_inspector_and_the_console_of_any_node_command_the_first_room() {
    let cluster = Cluster::new();
    let first = cluster.start("--token 0123456789abcdef").await;
    let mut second = cluster.start("").await;
    let start = second.command("arena-1/pause", "").await;
    let status = second.command("arena-1/advance", r#"{"frames": 30}"#).await;
    assert_eq!(
        (&status["node"], status["frame"].as_u64()),
        (&json!(first.url()), start["frame"].as_u64().map(|at| at + 30))
    );

    let back = second.arena.status_after(&format!("rewind {}", start["frame"])).await;
    assert_eq!(back["frame"], start["frame"]);
    let report = second.arena.status_after("steer up\nframes 1").await;
    assert_eq!(second.inspect("arena-1/state").await["players"][6]["human"]["name"], "Console");
    for path in ["/inspect/api/loops/arena-1", "/metrics"] {
        assert_eq!(first.ask(path, &second.bearer(), None).await.0, 401, "{path}");
        assert_eq!(second.ask(path, "", None).await.0, 401, "{path}");
    }

    let exit = second.arena.play("speed -1\nrevive arena-1\nrevive\nquit\n").await;
    assert_eq!(exit.report(), report);
    for cause in ["line 6: ", "line 7: the match \"arena-1\" is live", "line 8: `revive` needs the name"] {
        assert!(exit.stderr.contains(cause), "{cause} is not in {exit:?}");
    }
}

#[tokio::test]
async fn a_client_is_sent_on_to_its_room_and_follows_it_to_a_node_that_has_just_joined() {
    let cluster = Cluster::new();
    let (first, second) = (cluster.start("--bots 0").await, cluster.start("").await);
    let mut ann = second.join("", "Ann").await;
    let before = view(&mut ann, |view| view.me.is_some()).await;
    second.terminate().await;
    let third = cluster.start("").await;
    first.terminate().await;

    ann.set_control(&[0.0, 1.0]).unwrap();
    let after = view(&mut ann, |view| view.me.as_ref().unwrap().at[1] > 17.0).await;
    assert_eq!((names(&after), after.me.as_ref().unwrap().id), (vec!["Ann"], before.me.unwrap().id));
    assert_eq!(ann.status().times_gone_back, 0);
    assert!(third.ask("/rooms", "", None).await.1.contains("access-control-allow-origin: *"));
}

#[tokio::test]
async fn the_last_node_leaves_checkpoints_and_the_next_goes_on_from_them_with_their_own_pauses() {
    let cluster = Cluster::new();
    let mut last = cluster.start("--paused --rooms 2").await;
    let stood = last.arena.status_after("advance 3s\nspeed 2").await;
    last.command("arena-2/pause", "").await;
    last.command("arena-2/advance", r#"{"delta": "2s"}"#).await;
    let other = last.inspect("arena-2/state").await;
    let watcher = last.watch().await;
    let exit = last.terminate().await;
    until(async || watcher.status().state == ClientState::Reconnecting).await;
    assert!(exit.stderr.ends_with("rooms moved: 0, saved for the next node: 2\n"), "{exit:?}");

    let mut next = cluster.start("--seed 9").await;
    assert_eq!((next.arena.status_after("").await, next.inspect("arena-2/state").await), (stood, other));
    assert_eq!(next.inspect("arena-1").await["speed"], 2.0);
    assert_eq!(next.arena.play("resume\nquit\n").await.report()["paused"], false);
    assert_eq!(cluster.start("--paused").await.arena.status_after("").await["paused"], false);
}

#[tokio::test]
async fn after_kill_9_another_node_goes_on_from_the_last_checkpoint_in_a_new_branch() {
    let cluster = Cluster::new();
    let mut first = cluster.start("--lease 2s --paused").await;
    let mut second = cluster.start("--lease 2s").await;
    let guest = first.join("", "Ann").await;
    let (stood, place) = (first.arena.status_after("advance 3s").await, first.json("/rooms/arena-1", None).await);
    until(async || {
        let read = sqlx::query_scalar("SELECT checkpoint FROM frameloop_matches");
        let bytes: Option<Vec<u8>> = read.fetch_one(&mut database(&cluster).await).await.unwrap();
        bytes.is_some_and(|bytes| frameloop::replay::Snapshot::read(&*bytes).unwrap().elapsed().as_secs() == 3)
    })
    .await;

    first.arena.signal("KILL").await;
    // The console waits for the takeover.
    assert_eq!(second.arena.status_after("").await, stood);
    let taken = second.json("/rooms/arena-1", None).await;
    assert!(taken["address"] == second.url() && taken["epoch"].as_u64() > place["epoch"].as_u64(), "{taken}");
    assert_eq!(second.inspect("arena-1").await["branch"], 1);
    second.wait_for("/metrics", "frameloop_net_connections 1").await;
    until(async || guest.status().times_gone_back == 1).await;
}

#[tokio::test]
async fn a_node_that_was_stopped_past_its_lease_sends_its_clients_to_the_new_owner() {
    let cluster = Cluster::new();
    let (first, second) = (cluster.start("--lease 2s").await, cluster.start("--lease 2s").await);
    let _guest = first.join("", "Ann").await;
    // A process that is stopped in the middle of a write would keep SQLite's lock.
    let mut database = database(&cluster).await;
    execute(&mut database, "BEGIN IMMEDIATE").await;
    first.arena.signal("STOP").await;
    execute(&mut database, "ROLLBACK").await;
    second.wait_for("/rooms/arena-1", &format!("\"{}\"", second.url())).await;

    first.arena.signal("CONT").await;
    second.wait_for("/metrics", "frameloop_net_connections 1").await;
    first.wait_for("/readyz", "ready").await;
    assert_eq!(placing(&first).await, json!({ "arena-1": second.url() }));
}

#[tokio::test]
async fn a_node_that_cannot_renew_its_lease_is_not_ready_and_its_room_waits_and_goes_on() {
    let cluster = Cluster::new();
    let mut node = cluster.start("--lease 1s").await;
    let watcher = node.watch().await;
    let mut database = database(&cluster).await;
    execute(&mut database, "BEGIN IMMEDIATE").await;

    until(async || watcher.status().state == ClientState::Paused).await;
    assert_eq!(node.ask("/readyz", "", None).await.0, 503);
    assert_eq!(node.inspect("arena-1").await["mode"], "gated");
    assert_eq!(node.ask("/inspect/healthz", &node.bearer(), None).await.0, 200);

    execute(&mut database, "ROLLBACK").await;
    until(async || watcher.status().state == ClientState::Playing).await;
    node.wait_for("/readyz", "ready").await;
    node.arena.let_run(10).await;
}

#[tokio::test]
async fn a_room_that_was_set_aside_is_told_of_and_can_be_revived() {
    let cluster = Cluster::new();
    cluster.start("--rooms 2").await.terminate().await;
    let set_aside = "UPDATE frameloop_matches SET state = 'set aside', problem = 'hidden' WHERE name = 'arena-2'";
    execute(&mut database(&cluster).await, set_aside).await;

    let mut node = cluster.start("--rooms 2").await;
    let trouble = "arena-2 is set aside (hidden).";
    assert_eq!(node.json("/inspect/api/loops", None).await["missing"], json!([trouble]));
    assert_eq!(node.json("/rooms", None).await, json!(["arena-1"]));
    let (code, _, body) = node.ask("/rooms/arena-2", "", None).await;
    assert_eq!((code, body.as_str()), (404, r#"{"error":"that room has stopped: /rooms lists the others"}"#));

    node.arena.type_in("Revive arena-2\n").await;
    node.wait_for("/rooms/arena-2", &node.url()).await;
}

#[tokio::test]
async fn the_database_can_come_from_the_environment_and_a_node_can_run_with_no_network() {
    let cluster = Cluster::new();
    let run = |url, script| {
        Arena::start_with(cluster.0.path(), "--no-listen --paused --json", &[("ARENA_CLUSTER", url)]).play(script)
    };
    let first = run("sqlite:cluster.db", "frames 5\nquit\n").await;
    assert!(first.stderr.contains("no player reaches the rooms"), "{first:?}");
    assert_eq!(run("sqlite:cluster.db", "frames 5\nquit\n").await.report()["frame"], 10);
    assert_eq!(run("", "frames 5\nquit\n").await.report()["frame"], 5);
}

#[tokio::test]
async fn the_password_is_never_printed() {
    // A database that hangs up on everyone.
    let rude = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let at = rude.local_addr().unwrap();
    tokio::spawn(async move { while rude.accept().await.is_ok() {} });
    let folder = tempfile::tempdir().unwrap();
    for url in [
        format!("postgres://arena:hunter2@{at}/arena"),
        format!("postgres://arena@{at}/arena?password=hunter2"),
        format!("postgres://arena:hunter2@{at}/arena?sslmode=maybe"),
        format!("postgres://arena:hunter2/x@{at}/arena"),
        format!("postgres://arena:hunter2@{at}0000/arena"),
        format!("mysql://arena:hunter2@{at}/arena"),
        format!("arena:hunter2@{at}"),
    ] {
        for (flags, code) in [("", 1), ("--save a.snap", 2), ("--lease soon", 2), ("--help", 0)] {
            let (flags, logs) = (format!("--listen 127.0.0.1:0 {flags}"), ("RUST_LOG", "trace"));
            let by_flag = Arena::start_with(folder.path(), &format!("--cluster {url} {flags}"), &[logs]);
            let by_variable = Arena::start_with(folder.path(), &flags, &[logs, ("ARENA_CLUSTER", &url)]);
            for exit in [by_flag.exit().await, by_variable.exit().await] {
                assert!(exit.code == Some(code) && !format!("{exit:?}").contains("hunter2"), "{url} {flags}: {exit:?}");
            }
        }
    }
}

#[tokio::test]
async fn flags_that_do_not_fit_a_cluster_are_refused_before_its_database_is_touched() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, code, cause) in [
        ("--save a.snap", 2, "--save cannot be used with --cluster"),
        ("--restore a.snap", 2, "keeps its rooms in its database"),
        ("--record a.rec", 2, "download its past from the inspector"),
        ("--duration 5s", 2, "a room outlives its node"),
        ("--lease 10", 2, "has no unit"),
        ("--lease 50ms", 2, "from 100ms to 24h"),
        ("--advertise ftp://one.example", 2, "must start with http://"),
        ("--advertise http://one.example:99999", 2, "not a URL"),
        ("--advertise http://one.example/?a", 2, "no user, query or fragment"),
        ("--advertise http://one.example --no-listen", 2, "cannot be used with"),
        ("--listen 0.0.0.0:0", 2, "give --advertise"),
        ("--no-listen --token short", 1, "16 or more"),
    ] {
        Arena::start_in(folder.path(), &format!("--cluster sqlite:a.db {flags}"))
            .exit()
            .await
            .assert_failed(code, cause);
    }
    for flag in ["--lease 5s", "--advertise http://one.example"] {
        Arena::start_in(folder.path(), flag).exit().await.assert_failed(2, "give --cluster too");
    }
    for (url, cause) in [("a.db", "must start with sqlite: or postgres://"), ("sqlite:no/a.db", "could not connect")] {
        Arena::start_in(folder.path(), &format!("--no-listen --cluster {url}")).exit().await.assert_failed(1, cause);
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn a_room_that_the_other_nodes_cannot_start_stays_until_a_node_comes_that_can() {
    let cluster = Cluster::new();
    let mut first = cluster.start("--paused").await;
    let report = first.arena.status_after("frames 5").await;
    // Its flight recorder has no folder to write to any more, so it can start no room.
    let folder = cluster.0.path().join("flights");
    let mut second = cluster.start(&format!("--flight-recorder {}", folder.display())).await;
    std::fs::remove_dir(&folder).unwrap();
    std::fs::write(&folder, "").unwrap();

    first.arena.signal("TERM").await;
    let warning = first.arena.announced("warning: the node stays").await;
    assert!(warning.contains("\"arena-1\": node 2 cannot start it"), "{warning}");
    assert_eq!(second.arena.status_after("").await, report);
    let mut third = cluster.start("").await;
    first.arena.exit().await.report();
    assert_eq!(
        (third.arena.status_after("").await, placing(&third).await),
        (report, json!({ "arena-1": third.url() }))
    );
}
