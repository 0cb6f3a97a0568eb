use std::fs;
use std::time::Duration;

use arena::room::{self, Match};
use frameloop::replay::{Recorder, Snapshot};
use tempfile::{TempDir, tempdir};

use crate::process::{Arena, Exit, headless, patiently};

pub async fn run(folder: &TempDir, flags: &str, script: &str) -> Exit {
    Arena::start_in(folder.path(), &format!("--no-listen --json {flags}")).play(script).await
}

pub async fn replay(folder: &TempDir, flags: &str) -> Exit {
    Arena::start_in(folder.path(), &format!("replay --json {flags}")).exit().await
}

#[tokio::test]
async fn a_real_time_run_with_pauses_speed_changes_and_a_stall_replays_to_the_same_line() {
    let folder = tempdir().unwrap();
    let mut live = Arena::start_in(folder.path(), "--no-listen --json --seed 7 --bots 9 --record match.rec");
    for lines in ["steer 1 0.5", "pause\nadvance 33ms\nkick\nresume", "speed 3\nrate 45", "speed 0.5\nsteer up"] {
        live.status_after(lines).await;
        live.let_run(15).await;
    }
    live.signal("STOP").await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    live.signal("CONT").await;
    live.let_run(15).await;
    live.signal("TERM").await;
    let live = live.exit().await;

    assert!(live.stderr.contains("dropped"), "{live:?}");
    assert_eq!(replay(&folder, "match.rec").await.stdout, live.stdout);
    assert_eq!(live.report()["paused"], false);
}

#[tokio::test]
async fn a_run_that_its_duration_ended_replays_to_the_same_line() {
    for (flags, script) in
        [("--duration 210ms", ""), ("--paused --duration 1.01s", "advance 1h\n"), ("--duration 0", "")]
    {
        let folder = tempdir().unwrap();
        let live = run(&folder, &format!("--record match.rec {flags}"), script).await;
        assert_eq!(replay(&folder, "match.rec").await.report(), live.report(), "{flags}");
    }
}

#[tokio::test]
async fn five_seconds_a_save_and_five_more_equal_ten_in_one_go() {
    let folder = tempdir().unwrap();
    run(&folder, "--seed 3 --duration 5s --save half.snap", "speed 20\n").await.report();
    let second = run(&folder, "--restore half.snap --duration 5s --record rest.rec", "").await.report();

    let whole = headless("--seed 3", "advance 10s\nquit\n").await.report();
    for field in ["elapsed_ns", "steps", "checksum"] {
        assert_eq!(second[field], whole[field]);
    }
    assert_eq!(replay(&folder, "rest.rec").await.report(), second);
}

#[tokio::test]
async fn a_save_keeps_the_consoles_player_and_its_waiting_keys() {
    let (folder, first, second) = (tempdir().unwrap(), "steer up\nadvance 1s\nsteer left\n", "advance 1s\nquit\n");
    run(&folder, "--paused --save match.snap", &format!("{first}quit\n")).await.report();
    let restored = run(&folder, "--paused --restore match.snap --save match.snap", second).await;
    assert_eq!(restored.report(), headless("", format!("{first}{second}")).await.report());
}

#[tokio::test]
async fn after_a_restore_the_flag_alone_decides_about_the_pause() {
    let folder = tempdir().unwrap();
    assert_eq!(run(&folder, "--paused --save a", "quit\n").await.report()["paused"], true);
    assert_eq!(run(&folder, "--restore a --save b", "quit\n").await.report()["paused"], false);
    assert_eq!(run(&folder, "--restore b --paused", "quit\n").await.report()["paused"], true);
}

#[tokio::test]
async fn a_run_that_was_killed_replays_as_far_as_it_was_written() {
    let folder = tempdir().unwrap();
    let mut live = Arena::start_in(folder.path(), "--no-listen --json --record match.rec");
    live.let_run(30).await;
    let seen = live.status_after("").await;
    // No pause or exit prompts this write.
    let frame = async || serde_json::from_str::<serde_json::Value>(&replay(&folder, "match.rec").await.stdout).ok();
    patiently(async { while frame().await.and_then(|report| report["frame"].as_u64()) < seen["frame"].as_u64() {} })
        .await;
    live.signal("KILL").await;
    assert_eq!(live.exit().await.code, None);

    let whole = replay(&folder, "match.rec").await;
    assert!(whole.code == Some(0) && whole.stderr.contains("cut off"), "{whole:?}");
    assert_eq!(replay(&folder, &format!("match.rec --to-frame {}", seen["frame"])).await.report(), seen);
}

#[tokio::test]
async fn a_frame_beyond_the_recording_gets_a_warning() {
    let folder = tempdir().unwrap();
    let live = run(&folder, "--paused --record match.rec", "frames 5\nquit\n").await;
    let replayed = replay(&folder, "match.rec --to-frame 6").await;
    assert_eq!(replayed.report(), live.report());
    assert_eq!(replayed.stderr, "warning: the recording ends at frame 5, before 6\n");
}

#[tokio::test]
async fn a_recording_of_other_rules_is_a_desync() {
    let folder = tempdir().unwrap();
    let recorder = Recorder::create(folder.path().join("match.rec")).unwrap();
    let game = room::builder(Match::new(1, 6)).paused().record(&recorder);
    let game = game.system("physics", "cheat", |state, tick| {
        if tick.frame() == 70 {
            state.world.kick_off();
        }
    });
    let game = game.spawn().unwrap();
    game.handle().advance_frames(200).await.unwrap();
    game.shutdown().await.unwrap();
    replay(&folder, "match.rec").await.assert_failed(1, "between frames 60 and 120");
}

#[tokio::test]
async fn a_bad_file_is_refused_with_its_cause() {
    let folder = tempdir().unwrap();
    run(&folder, "--paused --record match.rec --save match.snap", "frames 100\nquit\n").await.report();
    let mut damaged = fs::read(folder.path().join("match.rec")).unwrap();
    damaged[100] ^= 1;
    fs::write(folder.path().join("damaged.rec"), damaged).unwrap();

    replay(&folder, "damaged.rec").await.assert_failed(1, "corrupt");
    replay(&folder, "match.snap").await.assert_failed(1, "not a frameloop recording");
    replay(&folder, "missing.rec").await.assert_failed(1, "No such file");
    run(&folder, "--restore match.rec", "").await.assert_failed(1, "not a frameloop snapshot");
    run(&folder, "--restore missing.snap", "").await.assert_failed(1, "No such file");
    run(&folder, "--save match.rec/match.snap", "").await.assert_failed(1, "could not save the snapshot");
    run(&folder, "--save new --record ./new", "").await.assert_failed(1, "both name");
}

#[tokio::test]
async fn a_save_that_fails_is_an_error_after_the_last_line() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("saves")).unwrap();
    let mut live = Arena::start_in(folder.path(), "--no-listen --json --paused --save saves/match.snap");
    let last = live.status_after("frames 2").await;
    fs::remove_dir(folder.path().join("saves")).unwrap();
    let exit = live.play("quit\n").await;
    let mut line: serde_json::Value = serde_json::from_str(&exit.stdout).unwrap();
    let unsaved = line.as_object_mut().unwrap().remove("unsaved").unwrap();
    assert_eq!((exit.code, line, unsaved["saved_frame"].as_u64()), (Some(1), last, None));
    assert!(exit.stderr.contains("error: could not save the snapshot"), "{exit:?}");
}

#[tokio::test]
async fn a_recording_is_overwritten_only_when_asked() {
    let folder = tempdir().unwrap();
    run(&folder, "--paused --record match.rec", "frames 1\nquit\n").await.report();
    run(&folder, "--record match.rec", "").await.assert_failed(1, "--overwrite");
    run(&folder, "--save match.rec", "").await.assert_failed(1, "--overwrite");
    assert_eq!(replay(&folder, "match.rec").await.report()["frame"], 1);

    run(&folder, "--paused --record match.rec --overwrite", "frames 2\nquit\n").await.report();
    assert_eq!(replay(&folder, "match.rec").await.report()["frame"], 2);
    run(&folder, "--paused --save match.rec --overwrite", "frames 3\nquit\n").await.report();
    assert_eq!(Snapshot::load(folder.path().join("match.rec")).unwrap().frame(), 3);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_ends_the_recording_and_not_the_match() {
    let exit = headless("--record /dev/full --overwrite", "frames 60\npause\nframes 60\nquit\n").await;
    assert!(exit.stdout.starts_with(r#"{"frame":120,"#) && exit.stderr.contains("No space left"), "{exit:?}");
    assert_eq!(exit.code, Some(1));
}

/// The frame of each room's file in this folder.
pub fn saved_frames(folder: &std::path::Path) -> Vec<u64> {
    let frame =
        |number| Snapshot::load(folder.join(format!("arena-{number}.snap"))).ok().map(|snapshot| snapshot.frame());
    (1..).map_while(frame).collect()
}

#[tokio::test]
async fn a_folder_holds_every_room_and_brings_them_all_back() {
    let (folder, flags) = (tempdir().unwrap(), "--paused --restore saves/ --save saves/");
    let saves = folder.path().join("saves");
    let world =
        |number| Snapshot::load(saves.join(format!("arena-{number}.snap"))).unwrap().state::<Match>().unwrap().world;
    run(&folder, &format!("{flags} --rooms 3 --seed 4"), "frames 5\nquit\n").await.report();
    let third = world(3).checksum();
    assert_eq!((saved_frames(&saves), third), (vec![5, 0, 0], Match::new(6, 6).world.checksum()));

    fs::write(saves.join("notes.txt"), "no match").unwrap();
    fs::rename(saves.join("arena-3.snap"), saves.join("ARENA-3.SNAP")).unwrap();
    let second = run(&folder, "--paused --restore saves --save saves --seed 99", "frames 2\nquit\n").await.report();
    assert_eq!((saved_frames(&saves), world(3).checksum()), (vec![7, 0, 0], third));
    assert_eq!(second, headless("--seed 4", "frames 7\nquit\n").await.report());
}

#[tokio::test]
async fn a_bad_folder_or_period_is_refused_with_its_cause() {
    let folder = tempdir().unwrap();
    fs::create_dir(folder.path().join("saves")).unwrap();
    run(&folder, "--restore saves", "").await.assert_failed(1, "holds no saved match");
    run(&folder, "--save-every 5s", "").await.assert_failed(2, "--save");
    run(&folder, "--save a --save-every 0", "").await.assert_failed(2, "from 1ms to 24h");
    fs::write(folder.path().join("saves/arena-2.snap"), "a diary").unwrap();
    run(&folder, "--restore saves", "").await.assert_failed(1, "arena-2.snap");
    run(&folder, "--save saves --rooms 2", "").await.assert_failed(1, "--overwrite");
}

#[tokio::test]
async fn every_room_that_could_not_be_saved_is_named() {
    let folder = tempdir().unwrap();
    let mut live = Arena::start_in(folder.path(), "--no-listen --json --paused --rooms 2 --save saves/");
    live.status_after("").await;
    fs::remove_dir(folder.path().join("saves")).unwrap();
    let exit = live.play("quit\n").await;
    let error = exit.stderr.lines().last().unwrap();
    assert!(exit.code == Some(1) && error.contains(r#""arena-1" ("#) && error.contains(r#""arena-2" ("#), "{exit:?}");
}

#[tokio::test]
async fn a_run_that_was_killed_goes_on_from_its_last_periodic_save() {
    let folder = tempdir().unwrap();
    let saves = folder.path().join("saves");
    let mut live =
        Arena::start_in(folder.path(), "--no-listen --json --paused --rooms 2 --save saves/ --save-every 50ms");
    let seen = live.status_after("frames 90").await;
    patiently(async {
        while saved_frames(&saves) != [90, 0] {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
    live.signal("KILL").await;
    assert_eq!(live.exit().await.code, None);
    assert_eq!(run(&folder, "--paused --restore saves", "quit\n").await.report(), seen);
}
