use std::collections::HashMap;

use frameloop::{Host, Loop};
use frameloop_inspect::Inspector;
use serde_json::json;
use tokio::time::Instant;

use crate::util::*;

#[tokio::test(start_paused = true)]
async fn only_the_types_that_were_opted_in_are_shown() {
    struct Account {
        name: &'static str,
    }
    let host = Host::new();
    let game = room("room").paused().spawn_on(&host).unwrap();
    let _account = Loop::builder(Account { name: "red" }).name("account").spawn_on(&host).unwrap();
    let _secret = Loop::builder("secret").name("secret").spawn_on(&host).unwrap();
    let view = |account: &Account| json!({ "team": account.name });
    let client = Client::new(Inspector::new().host(&host).show_state::<u64>().show_state_with(view));
    game.handle().advance(ms(100)).await.unwrap();

    assert_eq!(client.get("/api/loops/room/state").await.ok(), 12);
    assert_eq!(client.get("/api/loops/account/state").await.ok(), json!({ "team": "red" }));
    client.get("/api/loops/secret/state").await.refused(404, "state is not shown");
    assert_eq!(column(&client.get("/api/loops").await.ok()["loops"], "has_state"), json!([true, true, false]));
}

#[tokio::test(start_paused = true)]
async fn a_state_that_cannot_be_shown_is_refused_and_its_loop_goes_on() {
    let game = room("room").spawn().unwrap();
    let inspector = || Inspector::new().single(&game.handle());
    for (inspector, code, cause) in [
        (inspector().show_state_with(|_: &u64| "x".repeat(1 << 20)), 422, "over 1048576 bytes"),
        (inspector().show_state_with(|_: &u64| HashMap::from([((1, 2), 3)])), 422, "key must be a string"),
        (inspector().show_state_with(|_: &u64| -> u8 { panic!("bad view") }), 409, "panicked: bad view"),
    ] {
        let client = Client::new(inspector);
        client.get("/api/loops/room/state").await.refused(code, cause);
        assert_eq!(client.post("resume", "").await.ok()["mode"], "running");
    }
}

#[tokio::test(start_paused = true)]
async fn readings_are_spaced_out() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).show_state::<u64>());
    let start = Instant::now();
    for _ in 0..5 {
        client.get("/api/loops/room/state").await.ok();
    }
    assert_eq!(start.elapsed(), ms(100));
}

#[tokio::test(start_paused = true)]
async fn the_start_of_a_state_is_text_that_ends_with_a_whole_character() {
    let game = room("room").spawn().unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).show_state_with(|_: &u64| "größe"));
    for (first, kind, body) in [
        (4, "text/plain; charset=utf-8", r#""gr"#),
        (5, "text/plain; charset=utf-8", r#""grö"#),
        (9, "application/json", r#""größe""#),
    ] {
        let response = client.raw(request("GET", &format!("/api/loops/room/state?first={first}"), "")).await;
        assert_eq!(response.headers()["content-type"], kind);
        assert_eq!(text(response).await, body);
    }
    client.get("/api/loops/room/state?first=1048577").await.refused(400, "must be from 1 to 1048576");
}
