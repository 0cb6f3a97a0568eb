use frameloop::replay::Snapshot;
use frameloop::{FaultPolicy, Host, Input, Loop, Stage};
use frameloop_inspect::{Error, Inspector};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::util::*;

async fn names(client: &Client, query: &str) -> Value {
    column(&client.get(&format!("/api/loops?{query}")).await.ok()["loops"], "name")
}

#[tokio::test(start_paused = true)]
async fn no_loops_is_an_empty_and_healthy_list() {
    let client = Client::of_host(&Host::new());
    let counts = json!({ "all": 0, "unhealthy": 0, "paused": 0 });
    let page = json!({ "total": 0, "offset": 0, "limit": 100, "counts": counts, "loops": [] });
    assert_eq!(client.get("/api/loops").await.ok(), page);
    assert_eq!(client.get("/healthz").await.ok(), json!({ "ok": true, "loops": 0 }));
    client.get("/api/loops/room").await.refused(404, r#"no loop named "room""#);
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_loops_are_paged_and_searched_and_none_is_profiled() {
    let host = Host::new();
    let client = Client::of_host(&host);
    let rooms: Vec<_> = (0..10_000).map(|n| room(&format!("Room-{n}")).paused().spawn_on(&host).unwrap()).collect();
    let page = client.get("/api/loops").await.ok();
    assert_eq!((&page["total"], page["loops"].as_array().unwrap().len()), (&json!(10_000), 100));
    assert_eq!(names(&client, "offset=9998&limit=500").await, json!(["Room-9998", "Room-9999"]));
    assert_eq!(names(&client, "search=rOOM-999&offset=1&limit=2").await, json!(["Room-9990", "Room-9991"]));
    assert_eq!(names(&client, &format!("offset={}", usize::MAX)).await, json!([]));
    assert!(!rooms.iter().any(|room| room.handle().is_profiling()));
}

#[tokio::test(start_paused = true)]
async fn many_loops_are_looked_through_once_a_second_but_their_rows_are_fresh() {
    let host = Host::new();
    let client = Client::of_host(&host);
    let rooms: Vec<_> = (0..257).map(|n| room(&n.to_string()).paused().spawn_on(&host).unwrap()).collect();
    client.get("/api/loops").await.ok();
    let _new = room("new").paused().spawn_on(&host).unwrap();
    rooms[0].handle().advance_frames(2).await.unwrap();

    let page = client.get("/api/loops").await.ok();
    assert_eq!(json!([page["total"], page["loops"][0]["frame"]]), json!([257, 2]));
    client.get("/api/loops/new").await.ok();
    sleep(ms(1_000)).await;
    assert_eq!(client.get("/api/loops").await.ok()["total"], 258);
}

#[tokio::test(start_paused = true)]
async fn filters_pick_the_paused_or_the_unhealthy_with_the_worst_first() {
    let host = Host::new();
    let builders = [room("fine"), failing("faulty").on_fault(FaultPolicy::Pause), hanging("stuck").0];
    let _rooms = builders.map(|room| room.spawn_on(&host).unwrap());
    let client = Client::of_host(&host);
    let conditions = async || column(&column(&client.get("/api/loops").await.ok()["loops"], "health"), "condition");
    sleep(ms(1_000)).await;
    assert_eq!(conditions().await, json!(["ok", "faulted", "late"]));
    sleep(ms(5_000)).await;
    assert_eq!(conditions().await, json!(["ok", "faulted", "stuck"]));
    assert_eq!(names(&client, "only=unhealthy").await, json!(["stuck", "faulty"]));
    assert_eq!(names(&client, "only=paused").await, json!(["faulty"]));
    let counts = &client.get("/api/loops?search=fine").await.ok()["counts"];
    assert_eq!(*counts, json!({ "all": 3, "unhealthy": 2, "paused": 1 }));
}

#[tokio::test]
async fn a_bad_query_is_refused_by_its_cause() {
    let client = Client::new(Inspector::new());
    for (path, cause) in [
        ("?limit=0", "limit is 0, but must be from 1 to 500"),
        ("?limit=501", "limit is 501, but must be from 1 to 500"),
        ("?offset=-1", "offset: invalid digit"),
        ("?only=sad", "expected `unhealthy` or `paused`"),
        ("?page=2", "unknown field `page`"),
        ("/room?name=other", "named twice"),
        ("/%FF", "not percent-encoded UTF-8"),
    ] {
        client.get(&format!("/api/loops{path}")).await.refused(400, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_a_fault_ended_stays_listed_until_its_name_is_taken() {
    let host = Host::new();
    let client = Client::of_host(&host);
    for _ in 0..2 {
        failing("room").spawn_on(&host).unwrap().join().await.unwrap_err();
    }
    let message = r#"system "trade" (stage Late, frame 1) failed: no gold"#;
    let status = client.get("/api/loops/room").await.ok();
    assert_eq!(status["mode"], "ended");
    assert_eq!(status["fault"], json!({ "system": "trade", "frame": 1, "message": message }));
    assert_eq!(client.get("/api/loops?only=unhealthy").await.ok()["loops"], json!([status]));
    assert_eq!(client.watch().await.next().await.unwrap()["status"], status);
    client.post("pause", "").await.refused(409, &format!("the loop has ended: {message}"));
    client.get("/healthz").await.ok();

    let _next = room("room").spawn_on(&host).unwrap();
    assert_eq!(column(&client.get("/api/loops").await.ok()["loops"], "mode"), json!(["running"]));
}

#[tokio::test(start_paused = true)]
async fn single_loops_of_any_type_come_before_the_hosts_and_appear_once() {
    let host = Host::new();
    let [_first, second] = ["first", "second"].map(|name| room(name).spawn_on(&host).unwrap());
    let chat = Input::<String>::new("chat", 8);
    let lobby = Loop::builder(()).name("lobby").paused().on_input(Stage::Early, &chat, |(), _, _| {}).spawn().unwrap();
    chat.send("hello".into()).await.unwrap();
    let client = Client::new(Inspector::new().host(&host).single(&lobby.handle()).single(&second.handle().erase()));
    assert_eq!(names(&client, "").await, json!(["lobby", "second", "first"]));
    let ports = &client.get("/api/loops/lobby").await.ok()["ports"];
    assert_eq!(*ports, json!([{ "kind": "input", "name": "chat", "depth": 1, "capacity": 8, "refused": 0 }]));

    let twice = Inspector::new().single(&lobby.handle()).single(&lobby.handle()).token(TOKEN).router();
    assert!(matches!(twice, Err(Error::RepeatedName { name, .. }) if name == "lobby"));
}

#[tokio::test(start_paused = true)]
async fn a_loop_whose_saves_fail_is_unhealthy_until_one_lands() {
    let host = Host::new();
    let store = async |snapshot: Snapshot| if snapshot.frame() == 5 { Err("the disk is full".into()) } else { Ok(()) };
    let game = room("room").paused().store_every(ms(100), store).spawn_on(&host).unwrap();
    let (client, handle) = (Client::of_host(&host), game.handle());
    let saves_after = async |frames| {
        handle.advance_frames(frames).await.unwrap();
        sleep(ms(250)).await;
        let status = client.get("/api/loops/room").await.ok();
        json!([status["health"]["condition"], status["saved_frame"], status["save_error"]])
    };
    assert_eq!(saves_after(2).await, json!(["ok", 2, null]));

    let failing = saves_after(3).await;
    let error = handle.status().save_error().unwrap().to_string();
    assert!(error.contains("the disk is full"), "{error}");
    assert_eq!((failing, names(&client, "only=unhealthy").await), (json!(["unsaved", 2, error]), json!(["room"])));
    let report = json!({
        "ok": false,
        "loops": 1,
        "error": format!("the loop \"room\" is not being saved: {error}"),
        "unsaved_total": 1,
        "unsaved": [{ "name": "room", "saved_frame": 2, "message": error }],
    });
    assert_eq!(client.get("/healthz").await.ok(), report);

    assert_eq!(saves_after(1).await, json!(["ok", 6, null]));
    assert_eq!(client.get("/healthz").await.ok(), json!({ "ok": true, "loops": 1 }));
}
