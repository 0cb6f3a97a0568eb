//! Runs each program and checks what it prints. They run in real time, so `*` stands for what depends on it.

use std::process::Command;

/// The lines of standard output, and standard error.
fn run(program: &str) -> (Vec<String>, String) {
    let output = Command::new(program).output().expect("the program starts");
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{program} ended with {}: {log}", output.status);
    (String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect(), log)
}

#[track_caller]
fn assert_lines(lines: &[String], expected: &[&str]) {
    let matches = |(line, pattern): (&String, &&str)| match pattern.split_once('*') {
        Some((start, end)) => line.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => line == pattern,
    };
    assert!(
        lines.len() == expected.len() && lines.iter().zip(expected).all(matches),
        "{lines:#?} is not {expected:#?}"
    );
}

#[test]
fn stepping_advances_exactly_and_interrupts_a_century() {
    let expected = [
        "advance 100 ms: frame 1 at 100ms, 12 physics steps, 1 ai steps",
        "advance 3 frames: frame 4 at 150ms, 18 physics steps, 1 ai steps",
        "advance to the next ai step: frame 5 at 200ms, 24 physics steps, 2 ai steps",
        "walked 0.40 m",
        "the status shows over a minute of the century done, which is enough",
        "the advance was cut short at * of simulated time: it was interrupted",
        "the loop is paused",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_stepping")).0, &expected);
}

#[test]
fn turns_takes_one_frame_for_each_move_and_one_for_the_timeout() {
    let expected = [
        "red takes 2, leaving 5",
        "blue runs out of time",
        "red takes 3, leaving 2",
        "blue takes 2, leaving 0",
        "blue wins",
        "the whole game took 4 frames",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_turns")).0, &expected);
}

#[test]
fn heartbeats_go_on_while_the_ball_stands_still() {
    let (lines, _) = run(env!("CARGO_BIN_EXE_heartbeats"));
    let calls =
        ["kick-off: the loop is running", "tournament pause: the loop is frozen", "play on: the loop is running"];
    let beat = "  heartbeat in frame * cm";
    assert_lines(&lines, &calls.map(|call| [call, beat, beat, beat]).concat());
    let ball = |line: &String| line.rsplit(' ').nth(1).and_then(|cm| cm.parse::<u32>().ok());
    let moves = Vec::from_iter(lines.chunks(4).map(|phase| ball(&phase[1]) != ball(&phase[3])));
    assert_eq!(moves, [true, false, true]);
}

#[test]
fn inputs_shows_a_tap_once_and_holds_a_flood_to_its_share() {
    let expected = [
        "Run goes down, Jump is tapped, and one frame takes three steps",
        "  step 1: runs and jumps",
        "  step 2: runs",
        "  step 3: runs",
        "another client sends 1000 events: 8 fit its share, and Run can still go up",
        "  step 4: stands",
        "the status counts 992 refusals",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_inputs")).0, &expected);
}

#[test]
fn timers_fire_at_their_simulated_times() {
    let expected = [
        "500ms: poisoned",
        "1.5s: health 20",
        "2.5s: health 10",
        "3.5s: health 0",
        "3.5s: the poison is cancelled, respawn in 3 s",
        "6.5s: health 30",
        "another task slept for 8 s of simulated time, at speed 10",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_timers")).0, &expected);
}

#[test]
fn faults_shows_each_policy_and_finds_the_hang() {
    let (lines, log) = run(env!("CARGO_BIN_EXE_faults"));
    let expected = [
        r#"Stop: system "rules" (stage Early, frame 3) failed: two balls"#,
        "  the loop has ended, and the score is 2",
        r#"Pause: system "rules" (stage Early, frame 3) failed: two balls"#,
        "  the loop lives on, and the score is 3",
        "Continue: all 5 frames ran, with 1 fault",
        "  the loop lives on, and the score is 5",
        r#"health: in system "save" (stage After) for *s"#,
        r#"then: system "save" (stage After, frame 1) timed out after 1s"#,
    ];
    assert_lines(&lines, &expected);
    assert!(log.contains(r#"frame{loop="hang" number=1}:stage{name="After"}: faults: saving"#), "{log}");
    assert_eq!(log.matches("ERROR").count(), 4, "{log}");
}

#[test]
fn rooms_idle_and_save_themselves() {
    let (mut lines, _) = run(env!("CARGO_BIN_EXE_rooms"));
    // If the program is held up between the goodbye and leaving, there is time for a second autosave.
    lines.retain(|line| !line.ends_with(r#""goodbye"] in the background"#));
    let expected = [
        r#"tavern: saved ["hello"] in the background"#,
        "tavern: running, 1 present",
        "attic: idle, 0 present",
        r#"tavern: idle, having heard ["hello", "goodbye"]"#,
        "attic: ended after 0 frames",
        "attic: a weak handle does not keep it alive",
        r#"tavern: saved ["hello", "goodbye"] at the end, because it was shut down"#,
        "0 rooms are left",
    ];
    assert_lines(&lines, &expected);
}

#[test]
fn roots_follow_their_switches() {
    let expected = [
        r#"systems: ["north/grow", "south/grow", "north/lay", "south/lay"]"#,
        "all on: north Farm { wheat: 24, eggs: 1 }, south Farm { wheat: 24, eggs: 1 }",
        "root south off: north Farm { wheat: 48, eggs: 2 }, south Farm { wheat: 24, eggs: 1 }",
        "system north/lay off: north Farm { wheat: 72, eggs: 2 }, south Farm { wheat: 48, eggs: 2 }",
        "schedule hourly off: north Farm { wheat: 72, eggs: 3 }, south Farm { wheat: 48, eggs: 3 }",
        "all on, and nothing made up: north Farm { wheat: 96, eggs: 4 }, south Farm { wheat: 72, eggs: 4 }",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_roots")).0, &expected);
}

#[test]
fn effects_run_in_the_order_of_the_stages() {
    let expected = [
        "no effect runs while the loop is paused; here is one frame",
        "add_effect runs in Early",
        "a step runs in Fixed",
        "add_after_effect runs in Late",
        "add_tail runs in After",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_effects")).0, &expected);
}

#[test]
fn ecs_plays_the_same_game_every_time() {
    let expected = [
        "1.00s: the scout falls, 16.0 m from the tower",
        "2.67s: the guard falls, 21.3 m from the tower",
        "5.89s: the ogre falls, 28.2 m from the tower",
        "the tower stands after 377 steps",
        "arrows still in the air: 1",
    ];
    assert_lines(&run(env!("CARGO_BIN_EXE_ecs")).0, &expected);
}
