use frameloop_inspect::Inspector;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::util::*;

#[tokio::test(start_paused = true)]
async fn healthz_fails_past_the_limit_names_the_system_and_recovers() {
    let (builder, go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).stuck_after(ms(2_000)));
    let handle = game.handle();
    let advance = tokio::spawn(async move { handle.advance_frames(1).await });
    sleep(ms(1_999)).await;
    client.get("/healthz").await.ok();

    sleep(ms(1)).await;
    let reply = client.get("/healthz").await;
    let message = r#"in system "save" (stage After) for 2.0s"#;
    let expected = json!({
        "ok": false, "loops": 1, "error": format!(r#"the loop "room" is stuck: it is {message}"#),
        "stuck_total": 1, "stuck": [{ "name": "room", "system": "save", "message": message }],
    });
    assert_eq!((reply.code, reply.json), (503, expected));

    go_on.notify_one();
    advance.await.unwrap().unwrap();
    client.get("/healthz").await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_command_gives_up_on_a_stuck_loop_and_the_next_is_not_even_sent() {
    let (builder, go_on) = hanging("room");
    let game = builder.spawn().unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).show_state::<u64>());
    sleep(ms(100)).await;
    let start = Instant::now();
    client.post("pause", "").await.refused(409, r#"no answer in 5s, and is in system "save""#);
    client.post("speed", r#"{"speed": 2}"#).await.refused(409, "nothing was sent");
    client.get("/api/loops/room/state").await.refused(409, "nothing was sent");
    assert_eq!(start.elapsed(), ms(5_000));

    for _ in 0..2 {
        go_on.notify_one();
        sleep(ms(1)).await;
    }
    let status = client.get("/api/loops/room").await.ok();
    assert_eq!(json!([status["paused"], status["speed"]]), json!([true, 1.0]));
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_gives_up_on_a_stuck_advance() {
    let game = hanging("room").0.paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    let interrupt = async {
        sleep(ms(1)).await;
        client.post("interrupt", "").await
    };
    let (advance, interrupt) = tokio::join!(client.post("advance", r#"{"frames": 9}"#), interrupt);
    advance.refused(409, "no answer in 5s");
    interrupt.refused(409, "no answer in 5s");
}

#[tokio::test(start_paused = true)]
async fn an_advance_that_makes_progress_may_outlast_the_limit() {
    let (builder, go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    tokio::spawn(async move {
        loop {
            sleep(ms(3_000)).await;
            go_on.notify_one();
        }
    });
    let start = Instant::now();
    assert_eq!(Client::of_loop(&game).post("advance", r#"{"frames": 10}"#).await.ok()["frame"], 10);
    assert_eq!(start.elapsed(), ms(30_000));
}

#[tokio::test(start_paused = true)]
async fn at_most_64_requests_wait_for_one_loop_and_those_that_hang_up_make_room() {
    let game = hanging("room").0.spawn().unwrap();
    let client = Client::of_loop(&game);
    sleep(ms(100)).await;
    let mut waiting = JoinSet::new();
    for client in vec![client.clone(); 64] {
        waiting.spawn(async move { client.post("pause", "").await });
    }
    sleep(ms(1)).await;
    client.post("pause", "").await.refused(429, "64 requests are waiting");
    client.post("interrupt", "").await.ok();
    waiting.shutdown().await;
    client.post("pause", "").await.refused(409, "no answer in 5s");
}

#[tokio::test(start_paused = true)]
async fn a_command_waits_out_a_long_frame_that_goes_from_step_to_step() {
    let slow = async |_: &mut u64, _: &mut frameloop::Tick| {
        sleep(ms(4_000)).await;
        Ok(())
    };
    let game = room("room").async_fn("physics", "think", slow).spawn().unwrap();
    sleep(ms(100)).await;
    let start = Instant::now();
    assert_eq!(Client::of_loop(&game).post("pause", "").await.ok()["paused"], true);
    assert!(start.elapsed() > ms(7_000), "a frame has two steps");
}

#[tokio::test(start_paused = true)]
async fn a_gated_loop_is_unhealthy_but_passes_healthz_and_refuses_only_an_advance() {
    let gate = frameloop::Gate::new();
    let game = room("room").gate(&gate).spawn().unwrap();
    let client = Client::of_loop(&game);
    tokio::time::sleep(ms(60_000)).await;

    let status = client.post("pause", "").await.ok();
    assert_eq!([&status["mode"], &status["health"]["condition"]], ["gated", "gated"]);
    assert_eq!(client.get("/api/loops").await.ok()["counts"], json!({ "all": 1, "unhealthy": 1, "paused": 1 }));
    client.get("/healthz").await.ok();
    client.post("advance", r#"{"frames": 1}"#).await.refused(409, "gate is shut");

    gate.open();
    let status = client.post("advance", r#"{"frames": 1}"#).await.ok();
    assert_eq!([&status["mode"], &status["health"]["condition"]], ["paused", "ok"]);
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_loop_says_that_its_match_has_left() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    game.handle().abandon();
    game.handle().ended().await.unwrap();

    let status = client.get("/api/loops/room").await.ok();
    assert_eq!([&status["mode"], &status["left"]], ["ended", "abandoned"]);
    client.post("pause", "").await.refused(409, "the match goes on elsewhere");
}
