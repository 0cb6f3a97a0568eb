use serde_json::json;

use crate::process::{Arena, headless};

#[tokio::test]
async fn ten_seconds_are_the_same_match_however_they_are_sliced() {
    let whole = headless("--seed 1", "advance 10s\nquit\n").await;
    let checksum = whole.report()["checksum"].as_str().unwrap().to_owned();
    let expected = r#"{"frame":1,"elapsed_ns":10000000000,"paused":true,"steps":{"physics":1200,"ai":100,"score":10},"#;
    assert_eq!(whole.stdout, format!("{expected}\"checksum\":\"{checksum}\"}}\n"));
    assert_eq!(whole.stderr, "");

    for script in ["advance 10ms\n".repeat(1_000), "frames 600\n".into(), "rate 7\nspeed 3\nframes 70\n".into()] {
        let sliced = headless("--seed 1", script + "quit\n").await.report();
        assert_eq!((&sliced["steps"], &sliced["checksum"]), (&whole.report()["steps"], &json!(checksum)));
    }
    assert_ne!(headless("--seed 2", "advance 10s\nquit\n").await.report()["checksum"], checksum);
}

#[tokio::test]
async fn goals_are_followed_by_kick_offs_that_do_not_depend_on_frames() {
    let last_line = async |script| {
        let exit = Arena::start("--no-listen --paused").play(script).await;
        exit.stdout.lines().last().unwrap().split("  ").map(String::from).collect::<Vec<_>>()
    };
    let (whole, sliced) = (last_line("advance 2m\nquit\n").await, last_line("rate 7\nframes 840\nquit\n").await);
    let goals: u32 = whole[1].split([' ', ':']).filter_map(|word| word.parse::<u32>().ok()).sum();
    assert!(goals >= 2, "a second goal needs a kick-off: {whole:?}");
    assert_eq!((&whole[1], whole.last()), (&sliced[1], sliced.last()));
}

#[tokio::test]
async fn case_spaces_blank_lines_comments_crlf_and_a_bom_do_not_matter() {
    let plain = headless("", "advance 500ms\nadvance 250ms\nframes 15\nquit\n").await;
    let mut arena = Arena::start("--no-listen --paused --json");
    arena.type_in("\u{feff}  ADVANCE \t 0.5 S \r\n\r\n# note\r\nAdvance\u{a0}250 ms\r\n \nFrames   15\r\nQuit").await;
    arena.stdin = None;
    let untidy = arena.exit().await;
    assert_eq!((untidy.report(), untidy.stderr.as_str()), (plain.report(), ""));
}

#[tokio::test]
async fn a_bad_line_is_named_and_changes_nothing() {
    let long = "x".repeat(100_000);
    let lines: [(&[u8], &str); 16] = [
        (b"jump", "no command named \"jump\""),
        (b"\x1b[2J", "no command named \"\\u{1b}[2j\""),
        (b"pause now", "takes no value"),
        (b"advance", "needs a value"),
        (b"advance 10", "has no unit"),
        (b"advance -1s", "negative"),
        (b"advance 9000000h", "500 years"),
        (b"rate 0", "out of range"),
        (b"speed nan", "out of range"),
        (b"speed fast", "not a speed"),
        (b"speed 0x10", "not a speed"),
        (b"speed 0.0000000001", "the slowest above 0"),
        (b"frames 1.5", "not a count"),
        (b"steer inf 0", "not a direction"),
        (b"advance \xff1s", "not UTF-8"),
        (long.as_bytes(), "longer than 1024 bytes"),
    ];
    let script = [lines.map(|(line, _)| line).join(&b'\n'), b"\nframes 60\nquit\n".into()].concat();
    let exit = headless("", script).await;

    assert_eq!(exit.stdout, headless("", "frames 60\nquit\n").await.stdout);
    assert_eq!(exit.stderr.lines().count(), lines.len());
    for (index, (message, (_, cause))) in exit.stderr.lines().zip(lines).enumerate() {
        assert!(message.starts_with(&format!("error: line {}: ", index + 1)) && message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn a_running_match_cannot_be_advanced() {
    let exit = headless("", "resume\nadvance 1h\npause\nquit\n").await;
    assert!(exit.stderr.contains("line 2: the loop is not paused"), "{exit:?}");
    assert_eq!(exit.report()["paused"], true);
}

#[tokio::test]
async fn json_output_holds_the_statuses_and_the_exit_alone() {
    let exit = headless("", "help\nstatus\nframes 3\nstatus\nnonsense\nframes 4\nquit\nstatus\n").await;
    let frame = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["frame"].as_u64().unwrap();
    assert_eq!(exit.stdout.lines().map(frame).collect::<Vec<_>>(), [0, 3, 7]);
    assert!(exit.stderr.contains("advance 250ms"));
}

#[tokio::test]
async fn a_pipe_gets_plain_lines() {
    let exit = Arena::start("--no-listen --paused --bots 0").play("speed 2\nadvance 1m30s\nquit\n").await;
    assert!(exit.stdout.contains("\n01:30.000  red 0:0 blue  frame 1  paused  60 Hz  speed 2\n"), "{exit:?}");
    assert!(!exit.stdout.contains(['\x1b', '\r']));
}

#[tokio::test]
async fn steering_changes_the_match_in_the_same_way_each_time() {
    let checksum = async |script| headless("", format!("{script}\nquit\n")).await.report()["checksum"].clone();
    let left = checksum("steer left\nadvance 1s").await;
    assert_eq!(left, checksum("steer -1 0\nframes 60").await);
    assert_ne!(left, checksum("steer right\nadvance 1s").await);
    assert_ne!(left, checksum("steer left\nleave\nadvance 1s").await);
}

#[tokio::test]
async fn too_many_actions_in_a_pause_are_refused_and_do_not_hang_the_console() {
    let exit = headless("", "kick\n".repeat(1_025) + "frames 1\nkick\nquit\n").await;
    assert_eq!(exit.stderr.lines().count(), 1);
    assert!(exit.stderr.contains("line 1025: too many actions"));
    assert_eq!(exit.report()["frame"], 1);
}

#[tokio::test]
async fn the_end_of_input_leaves_the_match_running() {
    let mut arena = Arena::start("--no-listen --json --duration 1s");
    arena.stdin = None;
    assert_eq!(arena.exit().await.report()["elapsed_ns"], 1_000_000_000);
}

#[tokio::test]
async fn a_signal_ends_a_running_match_cleanly() {
    for signal in ["INT", "TERM"] {
        let mut arena = Arena::start("--no-listen --json");
        arena.let_run(1).await;
        arena.signal(signal).await;
        assert_eq!(arena.exit().await.report()["paused"], false);
    }
}

#[tokio::test]
async fn a_signal_cuts_a_long_advance_short() {
    for (signal, advance) in [("INT", "advance 100000h\n"), ("TERM", "frames 10000000000\n")] {
        let mut arena = Arena::start("--no-listen --paused");
        arena.type_in(advance).await;
        while !arena.line().await.contains("advancing to") {}
        arena.signal(signal).await;
        let exit = arena.exit().await;
        assert_eq!((exit.code, exit.stderr.as_str()), (Some(0), ""));
        assert!(exit.stdout.contains("checksum"));
    }
}

#[tokio::test]
async fn a_closed_output_ends_the_match_quietly() {
    let mut arena = Arena::start("--no-listen --paused");
    arena.line().await;
    arena.stdout = None;
    let exit = arena.play("status\n").await;
    assert_eq!((exit.code, exit.stderr.as_str()), (Some(0), ""));
}
