//! Runs each program under paused time, and checks what it prints. `*` stands for any text.
#![expect(dead_code, reason = "a program's `main` would run it in real time")]

use std::cell::RefCell;
use std::sync::Once;

use frameloop::BoxError;

thread_local! {
    static PRINTED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static LOGGED: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Takes the place of the standard one in the programs below.
macro_rules! println {
    ($($line:tt)*) => {{
        let line = format!($($line)*);
        crate::PRINTED.with_borrow_mut(|lines| lines.push(line))
    }};
}

#[path = "../src/bin"]
mod programs {
    pub mod ecs;
    pub mod effects;
    pub mod faults;
    pub mod heartbeats;
    pub mod inputs;
    pub mod rooms;
    pub mod roots;
    pub mod shooter;
    pub mod stepping;
    pub mod timers;
    pub mod turns;
}

struct Log;

impl std::io::Write for Log {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        LOGGED.with_borrow_mut(|log| *log += &String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// The lines that a program prints, and its log.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn run(program: impl Future<Output = Result<(), BoxError>>) -> (Vec<String>, String) {
    static LISTEN: Once = Once::new();
    LISTEN.call_once(|| tracing_subscriber::fmt().with_ansi(false).with_writer(|| Log).init());
    program.await.expect("the program ends well");
    (PRINTED.take(), LOGGED.take())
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
    assert_lines(&run(programs::stepping::run()).0, &expected);
}

#[test]
fn turns_takes_a_first_frame_one_for_the_timeout_and_one_for_each_move() {
    let expected = [
        "red runs out of time",
        "blue takes 2, leaving 5",
        "red takes 3, leaving 2",
        "blue takes 2, leaving 0",
        "blue wins",
        "the whole game took 5 frames",
    ];
    assert_lines(&run(programs::turns::run()).0, &expected);
}

#[test]
fn turns_times_every_turn_out_when_nobody_moves() {
    let mut expected = ["red runs out of time", "blue runs out of time"].repeat(4);
    expected.extend(["the game is abandoned", "the whole game took 9 frames"]);
    assert_lines(&run(programs::turns::play(&[])).0, &expected);
}

#[test]
fn heartbeats_go_on_while_the_ball_stands_still() {
    let (lines, _) = run(programs::heartbeats::run());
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
    assert_lines(&run(programs::inputs::run()).0, &expected);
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
    assert_lines(&run(programs::timers::run()).0, &expected);
}

#[test]
fn faults_shows_each_policy_and_finds_the_hang() {
    let (lines, log) = run(programs::faults::run());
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
    assert!(
        log.contains(r#"frame{loop="hang" number=1}:stage{name="After"}: programs::programs::faults: saving"#),
        "{log}"
    );
    assert_eq!(log.matches("ERROR").count(), 4, "{log}");
}

#[test]
fn rooms_idle_and_save_themselves() {
    let (lines, _) = run(programs::rooms::run());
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
    assert_lines(&run(programs::roots::run()).0, &expected);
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
    assert_lines(&run(programs::effects::run()).0, &expected);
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
    assert_lines(&run(programs::ecs::run()).0, &expected);
}

#[test]
fn shooter_loses_no_hit_no_kill_and_no_rating_in_a_deploy() {
    let expected = [
        r#"Round 1, health {"blue": 2, "red": 2}, ratings {}"#,
        "kill 1: red got blue",
        r#"Round 2, health {"blue": 2, "red": 2}, ratings {}"#,
        "deploy, with the first kill still being rated",
        r#"Round 2, health {"blue": 2, "red": 1}, ratings {}"#,
        "kill 2: blue got red",
        r#"Over 2, health {"blue": 2, "red": 0}, ratings {"blue": 1040, "red": 1030}"#,
    ];
    let (lines, log) = run(programs::shooter::run());
    assert_lines(&lines, &expected);
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
}
