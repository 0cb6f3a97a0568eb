use frameloop::Host;
use serde_json::json;
use tokio::time::sleep;

use crate::util::*;

#[tokio::test(start_paused = true)]
async fn a_poll_gives_the_frames_after_the_one_that_it_names() {
    let game = room("room").paused().spawn().unwrap();
    let client = Client::of_loop(&game);
    let first = client.get("/api/loops/room/frames").await.ok();
    assert_eq!(json!([first["frames"], first["systems"][0]["name"]]), json!([[], "count"]));
    game.handle().advance_frames(3).await.unwrap();
    for (query, frames) in [
        ("", json!([1, 2, 3])),
        (&format!("watch={}&after=1", first["watch"]), json!([2, 3])),
        ("after=3", json!([])),
        ("watch=7&after=3", json!([1, 2, 3])),
    ] {
        let update = client.get(&format!("/api/loops/-/frames?name=room&{query}")).await.ok();
        assert_eq!(column(&update["frames"], "frame"), frames, "{query}");
    }
    client.get("/api/loops/room/frames?after=-1").await.refused(400, "bad query");
}

#[tokio::test(start_paused = true)]
async fn a_loop_is_profiled_until_five_seconds_after_the_last_poll() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    let first = client.get("/api/loops/room/frames").await.ok()["watch"].as_u64().unwrap();
    for watch in [first, first + 1] {
        for _ in 0..2 {
            assert_eq!(client.get("/api/loops/room/frames").await.ok()["watch"], watch);
            sleep(ms(4_999)).await;
            assert!(game.handle().is_profiling());
        }
        sleep(ms(2)).await;
        assert!(!game.handle().is_profiling());
    }
}

#[tokio::test(start_paused = true)]
async fn at_most_32_loops_are_profiled_for_polls_and_none_is_kept_alive() {
    let host = Host::new();
    let client = Client::of_host(&host);
    let mut games = Vec::new();
    for n in 0..33 {
        games.push(room(&n.to_string()).spawn_on(&host).unwrap());
        client.get(&format!("/api/loops/{n}/frames")).await.ok();
    }
    let unwatched = games.iter().map(|game| game.handle()).filter(|handle| !handle.is_profiling());
    assert_eq!(unwatched.map(|handle| handle.name().to_owned()).collect::<Vec<_>>(), ["0"]);
    drop(games);
    sleep(ms(100)).await;
    assert_eq!(host.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_failed_loop_has_its_last_status_and_no_watch() {
    let host = Host::new();
    let _game = failing("room").spawn_on(&host).unwrap();
    sleep(ms(100)).await;
    let update = Client::of_host(&host).get("/api/loops/room/frames").await.ok();
    assert_eq!(json!([update["watch"], update["status"]["fault"]["system"]]), json!([null, "trade"]));
}
