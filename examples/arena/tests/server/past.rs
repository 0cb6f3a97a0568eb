//! Going back: on the console, and in a file.

use std::path::Path;

use arena::room::{self, DEFAULT_PAST, Match};
use tempfile::tempdir;

use crate::files::{replay, run};
use crate::process::{Arena, headless};

#[tokio::test]
async fn a_rewind_gives_the_line_of_that_frame_and_the_match_goes_on_from_there() {
    let line = async |script: &str| {
        Arena::start("--no-listen --paused --json").status_after(&format!("frames 100\nsteer up\n{script}")).await
    };
    assert_eq!(line("frames 900\nrewind 300").await, line("frames 200").await);
    assert_eq!(line("frames 900\nrewind 0\nrewind 1000").await, line("frames 900").await);
    assert_eq!(
        line("frames 900\nrewind 300\nsteer left\nframes 60").await,
        line("frames 200\nsteer left\nframes 60").await
    );

    let shown = Arena::start("--no-listen --paused").play("frames 90\nrewind 30\nquit\n").await;
    assert!(shown.stdout.contains("frame 30  rewound from 90"), "{shown:?}");
}

#[tokio::test]
async fn a_rewind_that_cannot_be_done_says_why_and_changes_nothing() {
    for (flags, script, cause) in [
        ("", "rewind", "needs a value"),
        ("", "rewind -1", "not a frame's number"),
        ("", "rewind 2401", "2400"),
        ("--keep-past 1s", "rewind 1", "2400"),
        ("--keep-past 0", "rewind 1", "--keep-past"),
    ] {
        let exit = headless(&format!("--bots 0 {flags}"), format!("frames 2400\n{script}\nquit\n")).await;
        assert!(exit.stderr.starts_with("error: line 2: ") && exit.stderr.contains(cause), "{exit:?}");
        assert_eq!(exit.report()["frame"], 2400);
    }
    let running = headless("", "frames 10\nresume\nrewind 1\nquit\n").await;
    assert!(running.stderr.contains("line 3: the loop is not paused"), "{running:?}");
}

#[tokio::test]
async fn a_seek_prints_the_line_of_playing_to_that_frame() {
    let folder = tempdir().unwrap();
    run(&folder, "--paused --record a.rec", "frames 50\nsteer up\nframes 1450\nquit\n").await.report();
    std::fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/arena-1.rec"), folder.path().join("1.rec"))
        .unwrap();
    run(&folder, "--paused --save a.snap", "frames 40\nquit\n").await.report();
    run(&folder, "--paused --restore a.snap --record late.rec", "frames 40\nquit\n").await.report();

    let cases = [("a.rec", &[0, 51, 600, 1_333, 1_500, 9_999][..]), ("1.rec", &[7]), ("late.rec", &[60])];
    for (file, frame) in cases.into_iter().flat_map(|(file, frames)| frames.iter().map(move |frame| (file, frame))) {
        let played = replay(&folder, &format!("{file} --to-frame {frame}")).await;
        let sought = replay(&folder, &format!("{file} --seek {frame}")).await;
        assert_eq!((sought.report(), &sought.stderr), (played.report(), &played.stderr), "{file} {frame}");
    }
    let early = replay(&folder, "late.rec --seek 3").await;
    assert_eq!(early.report()["frame"], 40);
    assert_eq!(early.stderr, "warning: the recording starts at frame 40, after 3\n");
}

#[tokio::test]
async fn a_recording_holds_its_rewind_and_a_seek_goes_to_the_frame_that_the_match_went_on_with() {
    let folder = tempdir().unwrap();
    let mut live = Arena::start_in(folder.path(), "--no-listen --json --paused --record a.rec");
    let abandoned = live.status_after("frames 200").await;
    let kept = live.status_after("frames 100\nrewind 100\nsteer up\nframes 100").await;
    let end = live.play("frames 10\nquit\n").await.report();

    assert_ne!(abandoned, kept);
    assert_eq!(replay(&folder, "a.rec").await.report(), end);
    assert_eq!(replay(&folder, "a.rec --to-frame 200").await.report(), abandoned);
    assert_eq!(replay(&folder, "a.rec --seek 200").await.report(), kept);
}

#[tokio::test]
async fn the_flight_recorders_folder_is_checked_before_the_match_starts() {
    let folder = tempdir().unwrap();
    run(&folder, "--flight-recorder faults/new --rooms 2", "quit\n").await.report();
    assert_eq!(std::fs::read_dir(folder.path().join("faults/new")).unwrap().count(), 0);

    std::fs::write(folder.path().join("file"), "").unwrap();
    run(&folder, "--flight-recorder file --record a.rec", "").await.assert_failed(1, "cannot write in that folder");
    run(&folder, "--flight-recorder faults --keep-past 0", "").await.assert_failed(1, "give --keep-past a time");
    assert!(!folder.path().join("a.rec").exists());
}

#[tokio::test]
async fn the_past_that_a_fault_has_written_seeks_to_the_frame_before_it() {
    let folder = tempdir().unwrap();
    let builder = room::builder(Match::new(1, 6)).keep_past(DEFAULT_PAST).flight_recorder(folder.path());
    let game = builder.system("physics", "bug", |_, tick| assert!(tick.frame() < 400)).paused().spawn().unwrap();
    game.handle().advance_frames(500).await.unwrap_err();
    game.join().await.unwrap_err();

    let file = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().file_name();
    let sought = replay(&folder, &format!("{} --seek 399", file.display())).await.report();
    assert_eq!(sought, headless("", "frames 399\nquit\n").await.report());
}
