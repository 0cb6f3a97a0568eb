use serde_json::json;

use crate::process::{Arena, headless};

#[tokio::test]
async fn the_duration_ends_the_match_exactly_however_time_is_sliced() {
    for (duration, elapsed_ns, steps) in [
        ("5s", 5_000_000_000_u64, json!({"physics": 600, "ai": 50, "score": 5})),
        ("1.01s", 1_010_000_000, json!({"physics": 121, "ai": 10, "score": 1})),
        ("1ms", 1_000_000, json!({"physics": 0, "ai": 0, "score": 0})),
    ] {
        let expected = headless("", format!("advance {duration}\nquit\n")).await.report();
        for script in ["advance 1h\nadvance 1h\n", "frames 100000\n", "speed 9\nrate 7\nresume\n"] {
            let exit = headless(&format!("--duration {duration}"), script).await;
            let report = exit.report();
            assert_eq!((&report["elapsed_ns"], &report["steps"]), (&json!(elapsed_ns), &steps), "{script}");
            assert_eq!(report["checksum"], expected["checksum"]);
            assert!(!exit.stderr.contains("error"), "{exit:?}");
        }
    }
}

#[tokio::test]
async fn a_running_match_is_not_reported_as_paused_when_its_time_is_up() {
    assert_eq!(Arena::start("--no-listen --json --duration 110ms").exit().await.report()["paused"], false);
}

#[tokio::test]
async fn a_bad_flag_is_refused_with_its_cause() {
    for (flags, cause) in [
        ("--bots 201", "0..=200"),
        ("--rooms 0", "1..=10000"),
        ("--seed one", "invalid digit"),
        ("--duration 30", "has no unit"),
        ("--duration -5s", "negative"),
        ("--listen 7878", "a host and a port"),
        ("--listen 127.0.0.1:0 --no-listen", "cannot be used with"),
        ("--keep-past 60", "has no unit"),
        ("replay", "<FILE>"),
        ("replay a.rec --seek 1 --to-frame 1", "cannot be used with"),
    ] {
        Arena::start(flags).exit().await.assert_failed(2, cause);
    }
}

#[tokio::test]
async fn an_address_that_was_asked_for_and_is_taken_is_an_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    Arena::start(&format!("--listen {address}")).exit().await.assert_failed(1, &format!("cannot listen on {address}"));
}

#[tokio::test]
async fn two_arenas_without_a_network_flag_run_side_by_side() {
    let mut first = Arena::start("--paused --json");
    let taken = first.address().await;
    let second = Arena::start("--paused --json").play("frames 1\nquit\n").await;
    assert_eq!(second.report()["frame"], 1);
    assert!(second.stderr.contains("inspector: http://127.0.0.1:") && !second.stderr.contains(&format!("{taken}/")));
    if taken == "127.0.0.1:7878" {
        assert!(second.stderr.starts_with("warning: cannot listen on 127.0.0.1:7878"), "{second:?}");
    }
}

#[tokio::test]
async fn on_every_address_the_link_is_one_that_a_browser_can_open() {
    let link = Arena::start("--listen 0.0.0.0:0 --paused --json").announced("inspector:").await;
    assert!(link.starts_with("http://127.0.0.1:") && link.contains("/inspect/#token="), "{link}");
}

#[tokio::test]
async fn an_empty_blank_or_short_token_is_refused() {
    for token in ["", "                    "] {
        let folder = env!("CARGO_TARGET_TMPDIR").as_ref();
        let arena = Arena::start_with(folder, "--listen 127.0.0.1:0", &[("ARENA_TOKEN", token)]);
        arena.exit().await.assert_failed(1, "16 or more");
    }
    let weak = Arena::start("--listen 127.0.0.1:0 --token hunter2").exit().await;
    weak.assert_failed(1, "16 or more");
    assert!(!weak.stderr.contains("hunter2"));
}
