use frameloop::Host;
use frameloop_inspect::Inspector;
use serde_json::json;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::util::*;

#[tokio::test(start_paused = true)]
async fn each_frame_is_sent_once_with_its_costs_and_steps() {
    let (builder, go_on) = hanging("room");
    let game = builder.paused().spawn().unwrap();
    let handle = game.handle();
    let mut events = Client::of_loop(&game).watch().await;
    let first = events.next().await.unwrap();
    let count = json!({ "name": "count", "stage": "Fixed", "schedule": "physics" });
    assert_eq!(first["systems"], json!([count, { "name": "save", "stage": "After", "schedule": null }]));
    assert_eq!(first["frames"], json!([]));

    for frame in [1, 2] {
        let save = async {
            sleep(ms(3)).await;
            go_on.notify_one();
        };
        tokio::join!(handle.advance(ms(100)), save).0.unwrap();
        let event = events.next().await.unwrap();
        let expected = json!({
            "frame": frame, "delta_ns": 100_000_000, "lateness_ns": null,
            "stages_ns": [0, 0, 0, 3_000_000], "systems_ns": [0, 3_000_000], "steps": [12],
        });
        assert_eq!(json!([event["status"]["frame"], event["frames"]]), json!([frame, [expected]]));
    }
    let start = Instant::now();
    assert_eq!(events.next().await.unwrap()["frames"], json!([]));
    assert_eq!(start.elapsed(), ms(100));
}

#[tokio::test(start_paused = true)]
async fn a_loop_is_profiled_until_its_last_watcher_of_any_inspector_leaves() {
    let (game, namesake) = (room("room").spawn().unwrap(), room("room").profiling().spawn().unwrap());
    let profiling = || [game.handle().is_profiling(), namesake.handle().is_profiling()];
    let of_namesake = Client::of_loop(&namesake).watch().await;
    assert_eq!(profiling(), [false, true]);
    let (first, second) = (Client::of_loop(&game).watch().await, Client::of_loop(&game).watch().await);
    drop(first);
    assert_eq!(profiling(), [true, true]);
    drop((second, of_namesake));
    assert_eq!(profiling(), [false, true]);
}

#[tokio::test(start_paused = true)]
async fn neither_the_inspector_nor_a_stream_keeps_a_loop_alive() {
    let host = Host::new();
    let game = room("room").spawn_on(&host).unwrap();
    let client = Client::new(Inspector::new().host(&host).single(&game.handle()));
    let mut events = client.watch().await;
    events.next().await.unwrap();
    client.get("/api/loops").await.ok();
    drop(game);
    assert_eq!(events.next().await, None);
    assert_eq!(host.len(), 0);
    client.get("/api/loops/room").await.refused(404, "it has ended");
}

#[tokio::test(start_paused = true)]
async fn a_stream_ends_with_the_last_status() {
    let game = failing("room").spawn().unwrap();
    let mut events = Client::of_loop(&game).watch().await;
    events.next().await.unwrap();
    let status = &events.next().await.unwrap()["status"];
    assert_eq!(json!([status["mode"], status["fault"]["system"]]), json!(["ended", "trade"]));
    assert_eq!(events.next().await, None);
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_the_streams() {
    let (game, cancel) = (room("room").spawn().unwrap(), CancellationToken::new());
    let mut events = Client::new(Inspector::new().single(&game.handle()).cancel_on(cancel.clone())).watch().await;
    events.next().await.unwrap();
    cancel.cancel();
    assert_eq!(events.next().await, None);
    assert!(!game.handle().is_profiling());
}

#[tokio::test(start_paused = true)]
async fn there_are_at_most_32_streams() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    let mut open = Vec::new();
    for _ in 0..32 {
        open.push(client.watch().await);
    }
    client.get("/api/loops/room/stream").await.refused(429, "32 streams are open");
    open.pop();
    assert_eq!(client.watch().await.next().await.unwrap()["status"]["name"], "room");
}
