use axum::body::{Body, Bytes};
use serde_json::json;
use tokio::time::sleep;

use crate::util::*;

#[tokio::test(start_paused = true)]
async fn pause_answers_with_the_whole_status_and_resume_goes_on() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    sleep(ms(1_000)).await;
    let expected = json!({
        "name": "room", "mode": "paused", "paused": true, "frame": 60, "elapsed_ns": 1_000_000_000, "dropped_ns": 0,
        "advancing_to_ns": null, "rate": "60 Hz", "rate_hz": 60.0, "speed": 1.0, "present": 0,
        "schedules": [{ "name": "physics", "rate": "120 Hz", "rate_hz": 120.0, "steps": 120, "enabled": true }],
        "ports": [],
        "health": { "condition": "ok", "message": "between frames", "system": null, "busy_ns": 0, "overdue_ns": 0 },
        "faults": 0, "fault": null, "has_state": false,
    });
    assert_eq!(client.post("pause", "").await.ok(), expected);
    sleep(ms(1_000)).await;
    assert_eq!(client.get("/api/loops/room").await.ok(), expected);

    assert_eq!(client.post("resume", "{}").await.ok()["mode"], "running");
    sleep(ms(1_000)).await;
    assert_eq!(client.post("pause", "").await.ok()["frame"], 120);
}

#[tokio::test(start_paused = true)]
async fn an_advance_answers_when_its_steps_have_run() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    for (body, frame, elapsed_ms, steps) in [
        (r#"{"delta": "100ms"}"#, 1, 100, 12),
        (r#"{"frames": 3}"#, 4, 150, 18),
        (r#"{"delta": " 1.5 s "}"#, 5, 1_650, 198),
        (r#"{"delta": "0s"}"#, 6, 1_650, 198),
        (r#"{"frames": 0}"#, 6, 1_650, 198),
    ] {
        let status = client.post("advance", body).await.ok();
        let got = json!([status["frame"], status["elapsed_ns"], status["schedules"][0]["steps"], status["paused"]]);
        assert_eq!(got, json!([frame, elapsed_ms * 1_000_000, steps, true]), "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_is_text_or_a_number_for_the_frames_or_one_schedule() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    for (given, rate) in [(r#""30""#, "30 Hz"), ("59.94", "59.94 Hz"), ("1e2", "100 Hz"), (r#""20ms""#, "50 Hz")] {
        assert_eq!(client.post("rate", &format!(r#"{{"rate": {given}}}"#)).await.ok()["rate"], rate);
    }
    let status = client.post("rate", r#"{"rate": 10, "schedule": "physics"}"#).await.ok();
    assert_eq!(json!([status["rate"], status["schedules"][0]["rate"]]), json!(["50 Hz", "10 Hz"]));
}

#[tokio::test(start_paused = true)]
async fn speed_changes_how_many_steps_run() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    assert_eq!(client.post("speed", r#"{"speed": 2}"#).await.ok()["speed"], 2.0);
    sleep(ms(1_000)).await;
    let status = client.post("speed", r#"{"speed": 0}"#).await.ok();
    assert_eq!(json!([status["mode"], status["schedules"][0]["steps"]]), json!(["frozen", 240]));
}

#[tokio::test]
async fn an_interrupt_cuts_a_long_advance_and_answers_once_it_is_cut() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    let interrupt = async {
        while game.handle().status().advancing_to().is_none() {
            tokio::task::yield_now().await;
        }
        client.post("interrupt", "").await.ok()
    };
    let (advance, status) = tokio::join!(client.post("advance", r#"{"delta": "1000000h"}"#), interrupt);
    assert_eq!(advance.json["cut"], json!({ "by": "interrupt", "elapsed_ns": status["elapsed_ns"] }));
    advance.refused(409, "it was interrupted");
    assert_eq!(json!([status["advancing_to_ns"], status["paused"]]), json!([null, true]));
    assert_eq!(client.post("interrupt", "").await.ok()["elapsed_ns"], status["elapsed_ns"]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_body_is_refused_by_its_cause_and_changes_nothing() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    let before = client.get("/api/loops/room").await.ok();
    for (command, body, cause) in [
        ("resume", "now", "not a JSON object"),
        ("resume", r#"{"at": 1}"#, "unknown field `at`"),
        ("advance", "", "exactly one of delta and frames"),
        ("advance", r#"["1s", null]"#, "not a JSON object"),
        ("advance", r#"{"delta": "1s""#, "bad JSON body: EOF"),
        ("advance", r#"{"delta": "1s"} x"#, "trailing characters"),
        ("advance", r#"{"delta": "1s", "frames": 1}"#, "exactly one of delta and frames"),
        ("advance", r#"{"frames": 1, "frames": 2}"#, "duplicate field `frames`"),
        ("advance", r#"{"frame": 1}"#, "unknown field `frame`, expected `delta` or `frames`"),
        ("advance", r#"{"delta": 100}"#, "must be text with a unit"),
        ("advance", r#"{"delta": "100"}"#, r#""100" is not a duration"#),
        ("advance", r#"{"delta": "1 5s"}"#, "is not a duration"),
        ("advance", r#"{"delta": "-1s"}"#, "it is negative"),
        ("advance", r#"{"delta": "18446744073709551615s 1000ms"}"#, "is not a duration"),
        ("advance", r#"{"delta": "5000000h"}"#, "ends at 500 years"),
        ("advance", r#"{"frames": 18446744073709551615}"#, "ends at 500 years"),
        ("advance", r#"{"frames": -1}"#, "frames is -1, but must be a whole number"),
        ("advance", r#"{"frames": 1.5}"#, "frames is 1.5, but must be a whole number"),
        ("rate", "{}", "missing field `rate`"),
        ("rate", r#"{"rate": "fast"}"#, r#""fast" is not a rate"#),
        ("rate", r#"{"rate": 0}"#, "out of range"),
        ("rate", r#"{"rate": true}"#, "must be a number or text"),
        ("rate", r#"{"rate": 1, "schedule": "physic"}"#, r#"no schedule named "physic" (known: physics)"#),
        ("advance", r#"{"delta": "1,000ms"}"#, "a comma is ambiguous"),
        ("speed", r#"{"speed": 0.0000000001}"#, "the slowest above 0 is 0.000001"),
        ("speed", r#"{"speed": -1}"#, "speeds run from 0 to 10,000"),
        ("speed", r#"{"speed": 1e999}"#, "number out of range"),
        ("speed", r#"{"speed": "2"}"#, "must be a number"),
    ] {
        client.post(command, body).await.refused(400, cause);
    }
    assert_eq!(client.get("/api/loops/room").await.ok(), before);
}

#[tokio::test(start_paused = true)]
async fn a_bad_delta_is_told_what_is_wrong_with_it() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    for (delta, problem) in [
        (" ", "it is empty"),
        ("soon", "it must start with a digit"),
        (".5s", "it must start with a digit"),
        ("-1", "it is negative"),
        ("100", "it must end with a unit"),
        ("2 days", r#""days" is not a unit, as ns, us, ms, s, m and h are"#),
        ("99999999999999999999999h", "its number has too many digits"),
        ("1s 1h", "each part must be a number and its unit, the largest first"),
    ] {
        let reply = client.post("advance", &json!({ "delta": delta }).to_string()).await;
        let error = format!(r#"the delta {delta:?} is not a duration: {problem} (write it like "100ms" or "1.5s")"#);
        assert_eq!((reply.code, reply.json), (400, json!({ "error": error })));
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_is_bounded_in_size_and_in_time() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    client.post("pause", &" ".repeat(4_096)).await.ok();
    client.post("resume", &" ".repeat(4_097)).await.refused(413, "the limit is 4096 bytes");
    let silent = Body::from_stream(futures_util::stream::pending::<std::io::Result<Bytes>>());
    client.send(request("POST", "/api/loops/room/resume", silent)).await.refused(408, "the body took over 10s");
    assert!(game.handle().status().is_paused());
}

#[tokio::test(start_paused = true)]
async fn a_running_loop_cannot_be_advanced() {
    let game = room("room").spawn().unwrap();
    Client::of_loop(&game).post("advance", r#"{"frames": 1}"#).await.refused(409, "not paused");
}

#[tokio::test(start_paused = true)]
async fn an_ended_loop_shows_its_status_and_takes_no_command() {
    let game = room("room").spawn().unwrap();
    let (client, _handle) = (Client::of_loop(&game), game.handle());
    game.shutdown().await.unwrap();
    assert_eq!(client.get("/api/loops/room").await.ok()["mode"], "ended");
    for (command, body) in [("pause", ""), ("resume", ""), ("interrupt", ""), ("speed", r#"{"speed": 1}"#)] {
        client.post(command, body).await.refused(409, "the loop has ended");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_in_an_advance_names_the_system() {
    let game = failing("room").paused().spawn().unwrap();
    let reply = Client::of_loop(&game).post("advance", r#"{"frames": 1}"#).await;
    reply.refused(409, r#"system "trade" (stage Late, frame 1) failed: no gold"#);
}

#[tokio::test(start_paused = true)]
async fn the_status_shows_outputs_and_jobs_with_their_depths_and_refusals() {
    let kills = frameloop::Output::new("kills", 4);
    let ranks = frameloop::Job::<u8, u8>::new("ranks", 2, |_| std::future::pending());
    let builder = room("room").paused().output(&kills).on_answer("physics", &ranks, |_, _, _, _| {});
    let builder = builder.system(frameloop::Stage::Late, "play", move |_, tick| {
        kills.send(tick, ());
        ranks.start(tick, 0).ok();
    });
    let game = builder.spawn().unwrap();
    let expected = json!([
        { "kind": "job", "name": "ranks", "depth": 2, "capacity": 2, "refused": 1 },
        { "kind": "output", "name": "kills", "depth": 3, "capacity": 4, "refused": 0 },
    ]);
    assert_eq!(Client::of_loop(&game).post("advance", r#"{"frames": 3}"#).await.ok()["ports"], expected);
}
