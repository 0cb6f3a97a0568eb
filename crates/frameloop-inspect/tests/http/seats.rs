use frameloop::{Host, StepInput};
use serde_json::json;

use crate::util::*;

#[tokio::test(start_paused = true)]
async fn each_outcome_is_counted_for_its_seat_and_a_player_keeps_every_digit() {
    let controls = StepInput::<u8>::new("controls", 4).with_max_repeats(2);
    let game = room("room").paused().on_step_input("physics", &controls, |_, _, _, _| {}).spawn().unwrap();
    let (seat, handle) = (controls.join(u64::MAX - 1).unwrap(), game.handle());
    drop(controls.join(3).unwrap());
    for step in [1, 1, 1, 60, 1_000] {
        seat.send(step, 0).ok();
    }
    handle.advance_steps("physics", 8).await.unwrap();
    for step in [7, 1, 1, 1] {
        seat.send(step, 0).unwrap();
    }
    handle.advance_steps("physics", 2).await.unwrap();

    let page = Client::of_loop(&game).get("/api/loops/room/seats").await.ok();
    let seats = json!([
        {
            "port": "controls", "player": "3", "held": false, "buffered": 0, "early_ns": null,
            "fresh": 0, "late": 0, "repeated": 0, "missing": 10, "missed": 10, "stale": 0, "replaced": 0, "refused": 0,
        },
        {
            "port": "controls", "player": "18446744073709551614", "held": true, "buffered": 1, "early_ns": null,
            "fresh": 1, "late": 1, "repeated": 3, "missing": 5, "missed": 9, "stale": 3, "replaced": 2, "refused": 1,
        },
    ]);
    assert_eq!(page, json!({ "total": 2, "offset": 0, "limit": 100, "seats": seats }));
}

#[tokio::test(start_paused = true)]
async fn earliness_is_in_nanoseconds() {
    let controls = StepInput::<u8>::new("controls", 1);
    let game = room("room").on_step_input("physics", &controls, |_, _, _, _| {}).spawn().unwrap();
    let seat = controls.join(1).unwrap();
    tokio::time::sleep(ms(100)).await;
    seat.send(18, 0).unwrap();
    let page = Client::of_loop(&game).get("/api/loops/room/seats").await.ok();
    let early_ns = page["seats"][0]["early_ns"].as_i64().unwrap();
    assert!(early_ns.abs_diff(50_000_000) <= 1, "{early_ns}");
}

#[tokio::test(start_paused = true)]
async fn seats_come_in_pages_and_the_list_of_loops_has_only_their_number() {
    let (host, controls) = (Host::new(), StepInput::<u8>::new("controls", 8));
    let _game = room("room").on_step_input("physics", &controls, |_, _, _, _| {}).spawn_on(&host).unwrap();
    let _seats: Vec<_> = (1..=5).map(|player| controls.join(player).unwrap()).collect();
    let client = Client::of_host(&host);
    let page = client.get("/api/loops/room/seats?offset=2&limit=2").await.ok();
    assert_eq!(json!([page["total"], column(&page["seats"], "player")]), json!([5, ["3", "4"]]));
    client.get("/api/loops/room/seats?limit=501").await.refused(400, "must be from 1 to 500");

    let status = &client.get("/api/loops").await.ok()["loops"][0];
    let port = json!({ "kind": "step_input", "name": "controls", "depth": 5, "capacity": 8, "refused": 0 });
    assert_eq!((&status["ports"], status.get("seats")), (&json!([port]), None));
}

#[tokio::test(start_paused = true)]
async fn the_worst_of_thousands_of_seats_can_come_first() {
    let controls = StepInput::<u8>::new("controls", 3_000);
    let game = room("room").paused().on_step_input("physics", &controls, |_, _, _, _| {}).spawn().unwrap();
    let seats: Vec<_> = (0..3_000).map(|player| controls.join(player).unwrap()).collect();
    for (player, seat) in seats.iter().enumerate().filter(|(player, _)| *player != 2_500) {
        seat.send(1, 0).unwrap();
        if player != 1_700 {
            seat.send(2, 0).unwrap();
        }
    }
    game.handle().advance_frames(1).await.unwrap();
    let page = Client::of_loop(&game).get("/api/loops/room/seats?order=missed&limit=3").await.ok();
    assert_eq!(json!([page["total"], column(&page["seats"], "player")]), json!([3_000, ["2500", "1700", "0"]]));
}

#[tokio::test(start_paused = true)]
async fn an_attachments_report_comes_in_pages() {
    struct Guests;
    impl frameloop::Attachment for Guests {
        fn report(&self) -> Option<frameloop::Report> {
            let mut report = frameloop::Report::default();
            report.title = "Guests".into();
            report.columns = vec!["Age".into()];
            report.rows = vec![("ann".into(), vec![Some(1.5)]), ("bo".into(), vec![None])];
            report.problem = Some("no cake".into());
            Some(report)
        }
    }
    let game = room("room").attach("guests", std::sync::Arc::new(Guests)).spawn().unwrap();
    let page = Client::of_loop(&game).get("/api/loops/room/reports?offset=1&limit=5").await.ok();
    let rows = json!([{ "label": "bo", "figures": [null] }]);
    let report = json!({ "title": "Guests", "problem": "no cake", "columns": ["Age"], "total": 2, "rows": rows });
    assert_eq!(page, json!({ "offset": 1, "limit": 5, "reports": [report] }));
}
