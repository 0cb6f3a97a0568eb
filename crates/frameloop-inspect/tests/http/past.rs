use std::time::Duration;

use axum::body::to_bytes;
use frameloop::replay::Recording;
use frameloop::{Builder, Input, Loop, Stage, StepInput};
use frameloop_inspect::Inspector;
use serde_json::{Value, json};

use crate::util::*;

fn keeping(builder: Builder<u64>) -> Builder<u64> {
    builder.keep_past(Duration::from_secs(60)).paused()
}

/// A paused room after ten frames, whose state is shown.
async fn played(builder: Builder<u64>) -> (Loop<u64>, Client) {
    let game = keeping(builder).spawn().unwrap();
    game.handle().advance_frames(10).await.unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).show_state::<u64>());
    (game, client)
}

fn place(status: &Value) -> Value {
    json!([status["frame"], status["past"]["last"], status["branch"]])
}

#[tokio::test(start_paused = true)]
async fn a_rewind_goes_both_ways_until_the_loop_goes_on() {
    let (_game, client) = played(room("room")).await;
    let status = client.post("rewind", r#"{"frame": 3}"#).await.ok();
    assert_eq!((&status["frame"], &status["past"]), (&json!(3), &json!({ "first": 0, "last": 10 })));
    assert_eq!((status.get("branch"), status.get("changes")), (None, None));
    assert_eq!(client.get("/api/loops/room/state").await.ok(), 6);
    assert_eq!(place(&client.post("rewind", r#"{"frame": 7}"#).await.ok()), json!([7, 10, null]));
    assert_eq!(place(&client.post("advance", r#"{"frames": 1}"#).await.ok()), json!([8, 8, 1]));
}

#[tokio::test(start_paused = true)]
async fn a_rewind_that_cannot_be_done_says_why_and_moves_nothing() {
    let (game, client) = played(room("room")).await;
    client.post("rewind", "").await.refused(400, "missing field `frame`");
    client.post("rewind", r#"{"frame": -1}"#).await.refused(400, "frame is -1, but must be a whole number");
    for body in [r#"{"frame": 11}"#, r#"{"frame": 11, "compare": true}"#] {
        client.post("rewind", body).await.refused(409, "has the frames 0 to 10");
    }
    assert_eq!(game.handle().status().frame(), 10);
    client.post("resume", "").await.ok();
    client.post("rewind", r#"{"frame": 10, "compare": true}"#).await.refused(409, "pause");
}

#[tokio::test(start_paused = true)]
async fn a_loop_that_keeps_no_past_has_none_in_its_status_and_serves_none() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).show_state::<u64>());
    assert_eq!(client.get("/api/loops/room").await.ok().get("past"), None);
    client.post("rewind", r#"{"frame": 0, "compare": true}"#).await.refused(409, "keep_past");
    client.get("/api/loops/room/past").await.refused(409, "keep_past");
    client.get("/api/loops/room/past/0").await.refused(409, "keep_past");
}

#[tokio::test(start_paused = true)]
async fn a_hidden_state_hides_the_past_but_can_be_rewound() {
    let (game, _) = played(room("room")).await;
    let client = Client::of_loop(&game);
    client.get("/api/loops/room/past").await.refused(404, "state is not shown");
    client.get("/api/loops/room/past/3").await.refused(404, "state is not shown");
    client.post("rewind", r#"{"frame": 3, "compare": true}"#).await.refused(404, "state is not shown");
    assert_eq!(game.handle().status().frame(), 10);
    assert_eq!(client.post("rewind", r#"{"frame": 3}"#).await.ok()["frame"], 3);
}

#[tokio::test(start_paused = true)]
async fn a_comparison_says_what_the_frame_changed_and_drops_no_future() {
    let (_game, client) = played(room("room")).await;
    let answer = client.post("rewind", r#"{"frame": 4, "compare": true}"#).await.ok();
    assert_eq!(answer["changes"], json!({ "total": 1, "values": [{ "path": "", "before": "6", "after": "8" }] }));
    assert_eq!(place(&answer), json!([4, 10, null]));
    assert_eq!(client.get("/api/loops/room/state").await.ok(), 8);

    let answer = client.post("rewind", r#"{"frame": 0, "compare": true}"#).await.ok();
    assert_eq!(answer["changes"], json!({ "error": "the frame before this one is not kept" }));
    assert_eq!(place(&answer), json!([0, 10, null]));
}

#[tokio::test(start_paused = true)]
async fn a_state_that_is_too_large_to_compare_is_still_rewound() {
    let (game, _) = played(room("room")).await;
    let client = Client::new(Inspector::new().single(&game.handle()).show_state_with(|_: &u64| "x".repeat(1 << 20)));
    let answer = client.post("rewind", r#"{"frame": 4, "compare": true}"#).await.ok();
    assert!(answer["changes"]["error"].as_str().unwrap().contains("over 1048576 bytes"), "{answer}");
    assert_eq!(game.handle().status().frame(), 4);
}

#[tokio::test(start_paused = true)]
async fn no_command_comes_between_the_steps_of_a_comparison_even_if_its_sender_hangs_up() {
    let (game, client) = played(room("room")).await;
    // The next reading of a state has to wait its turn, which holds the comparison at the frame before.
    client.get("/api/loops/room/state").await.ok();
    tokio::time::timeout(ms(5), client.post("rewind", r#"{"frame": 4, "compare": true}"#)).await.unwrap_err();
    assert_eq!(game.handle().status().frame(), 3);
    assert_eq!(place(&client.post("advance", r#"{"frames": 1}"#).await.ok()), json!([5, 5, 1]));
}

#[tokio::test(start_paused = true)]
async fn a_frame_lists_its_values_in_pages_and_the_commands_after_it() {
    let (chat, controls) = (Input::<String>::serializable("chat", 4), StepInput::<u8>::serializable("controls", 1));
    let builder = room("room").on_input(Stage::Early, &chat, |_, _, _| {});
    let (game, client) = played(builder.on_step_input("physics", &controls, |_, _, _, _| {})).await;
    chat.try_send("hello".into()).unwrap();
    let seat = controls.join(u64::MAX).unwrap();
    seat.send(21, 9).unwrap();
    game.handle().advance_frames(1).await.unwrap();
    game.handle().set_speed(2.0).await.unwrap();

    let frame = client.get("/api/loops/room/past/11").await.ok();
    assert_eq!((&frame["total"], &frame["commands"]), (&json!(4), &json!(["set_speed(2)"])));
    assert_eq!(column(&frame["values"], "control"), json!([null, "joined", "fresh", "repeated"]));
    let said =
        json!({ "kind": "input", "port": "chat", "number": 11, "player": null, "control": null, "text": "\"hello\"" });
    assert_eq!(frame["values"][0], said);
    let fresh = json!({
        "kind": "step_input", "port": "controls", "number": 21, "player": u64::MAX.to_string(), "control": "fresh",
        "text": "9",
    });
    assert_eq!(client.get("/api/loops/-/past/11?name=room&offset=2&limit=1").await.ok()["values"], json!([fresh]));
    client.get("/api/loops/room/past/12").await.refused(409, "has the frames 0 to 11");
    client.get("/api/loops/room/past/last").await.refused(400, "a frame is a whole number");
}

#[tokio::test(start_paused = true)]
async fn the_download_replays_to_the_last_frame_under_a_plain_file_name() {
    let (game, client) = played(room("../é\"1")).await;
    game.handle().rewind_to(3).await.unwrap();
    let response = client.raw(request("GET", "/api/loops/..%2F%C3%A9%221/past", "")).await;
    assert_eq!(response.headers()["content-type"], "application/octet-stream");
    assert_eq!(response.headers()["content-disposition"], r#"attachment; filename="_____1.past.rec""#);
    let file = to_bytes(response.into_body(), usize::MAX).await.unwrap();

    let recording = Recording::read(std::io::Cursor::new(file)).unwrap();
    let mut replay = room("copy").capture_state().replay(recording).unwrap();
    assert_eq!(replay.run().await.unwrap().frame(), 10);
    assert_eq!(replay.handle().with(|steps| *steps).await.unwrap(), 20);
}

#[tokio::test(start_paused = true)]
async fn a_download_keeps_its_place_until_it_is_sent() {
    let (_game, client) = played(room("room")).await;
    let download = || client.raw(request("GET", "/api/loops/room/past", ""));
    let (first, _second) = (download().await, download().await);
    client.get("/api/loops/room/past").await.refused(429, "2 pasts are being downloaded");
    drop(first);
    assert_eq!(download().await.status(), 200);
}

#[tokio::test(start_paused = true)]
async fn a_stream_starts_over_on_a_new_branch_without_the_dropped_frames() {
    let (game, client) = played(room("room")).await;
    let (mut events, handle) = (client.watch().await, game.handle());
    handle.advance_frames(4).await.unwrap();
    assert_eq!(column(&events.next().await.unwrap()["frames"], "frame"), json!([11, 12, 13, 14]));
    handle.rewind_to(12).await.unwrap();
    assert_eq!(events.next().await.unwrap()["frames"], json!([]));
    handle.advance(ms(1)).await.unwrap();
    handle.advance(ms(2)).await.unwrap();
    let frames = &events.next().await.unwrap()["frames"];
    assert_eq!(column(frames, "frame"), json!([11, 12, 13, 14]));
    assert_eq!(json!([frames[2]["delta_ns"], frames[3]["delta_ns"]]), json!([1_000_000, 2_000_000]));
}

#[tokio::test(start_paused = true)]
async fn a_view_keeps_the_past_back_unless_that_is_shown_too() {
    let (game, _) = played(room("room")).await;
    let viewing = || Inspector::new().single(&game.handle()).show_state::<u64>().show_state_with(|_: &u64| "a view");
    let client = Client::new(viewing().show_past::<String>());
    client.get("/api/loops/room/past").await.refused(404, "Inspector::show_past");
    client.get("/api/loops/room/past/3").await.refused(404, "Inspector::show_past");
    assert_eq!(client.post("rewind", r#"{"frame": 3, "compare": true}"#).await.ok()["hides_past"], true);

    let client = Client::new(viewing().show_past::<u64>());
    assert_eq!(client.get("/api/loops/room/past/3").await.ok()["frame"], 3);
    assert_eq!(client.get("/api/loops/room").await.ok().get("hides_past"), None);
}
