//! No slip, signal or lack of resources loses a saved match.

use std::fs;
use std::path::Path;
use std::time::Duration;

use arena::room::{self, Match, View};
use frameloop::replay::Snapshot;
use frameloop_net::{Client, Hello};
use tempfile::tempdir;
use tokio::time::sleep;

use crate::files::{run, saved_frames};
use crate::network::Server;
use crate::process::{Arena, headless, patiently};

async fn until(mut is_so: impl FnMut() -> bool) {
    patiently(async {
        while !is_so() {
            sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

fn frame_in(file: &Path) -> Option<u64> {
    Some(Snapshot::load(file).ok()?.frame())
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn a_saved_match_is_not_replaced_when_restore_is_forgotten() {
    let folder = tempdir().unwrap();
    run(&folder, "--paused --save match.snap", "frames 40\nquit\n").await.report();
    run(&folder, "--paused --save other.snap", "quit\n").await.report();
    for more in ["", "--save-every 1ms", "--overwrite", "--record match.rec", "--restore other.snap"] {
        let exit = run(&folder, &format!("--save match.snap {more}"), "quit\n").await;
        exit.assert_failed(1, r#"go on with it by --restore "match.snap""#);
    }
    assert_eq!(frame_in(&folder.path().join("match.snap")), Some(40));
    assert_eq!(names_in(folder.path()), ["match.snap", "other.snap"]);
}

#[tokio::test]
async fn a_run_that_one_rooms_file_refuses_saves_no_other_room() {
    let folder = tempdir().unwrap();
    run(&folder, "--paused --save saves/arena-3.snap", "quit\n").await.report();
    run(&folder, "--rooms 3 --save saves", "quit\n").await.assert_failed(1, r#"--restore "saves""#);
    assert_eq!(names_in(&folder.path().join("saves")), ["arena-3.snap"]);
}

#[tokio::test]
async fn several_rooms_need_a_folder_and_are_all_saved_there() {
    let folder = tempdir().unwrap();
    run(&folder, "--rooms 5 --save fresh", "quit\n").await.assert_failed(1, "name a folder");
    run(&folder, "--paused --rooms 5 --save fresh/", "quit\n").await.report();
    assert_eq!(saved_frames(&folder.path().join("fresh")), [0; 5]);
    run(&folder, "--restore fresh --save one.snap", "quit\n").await.assert_failed(1, "one room of the 5");
}

#[tokio::test]
async fn one_command_starts_a_match_and_goes_on_with_it_after_each_kill() {
    let (folder, flags) = (tempdir().unwrap(), "--restore new/match.snap --save new/match.snap --save-every 1ms");
    let saves = folder.path().join("new");
    let (file, mut saved) = (saves.join("match.snap"), 0);
    for _ in 0..3 {
        let mut live = Arena::start_in(folder.path(), &format!("--no-listen --json {flags}"));
        assert!(live.status_after("").await["frame"].as_u64().unwrap() >= saved);
        until(|| frame_in(&file) > Some(saved + 10)).await;
        live.signal("KILL").await;
        assert_eq!(live.exit().await.code, None);
        saved = frame_in(&file).unwrap();
    }
    let restored = run(&folder, &format!("--paused {flags}"), "quit\n").await.report();
    let unbroken = headless("", format!("advance {}ns\nquit\n", restored["elapsed_ns"])).await.report();
    assert_eq!((restored["frame"].as_u64(), &restored["checksum"]), (Some(saved), &unbroken["checksum"]));
}

#[tokio::test]
async fn the_next_start_removes_the_drafts_of_a_kill_in_mid_save() {
    let (folder, flags) = (tempdir().unwrap(), "--restore match.snap --save match.snap");
    let has_draft = || names_in(folder.path()).iter().any(|name| name.starts_with(".snapshot-"));
    patiently(async {
        while !has_draft() {
            let live = Arena::start_in(folder.path(), &format!("--no-listen --json --save-every 1ms {flags}"));
            until(|| folder.path().join("match.snap").exists()).await;
            // It is killed only if it is caught in a save.
            loop {
                live.signal("STOP").await;
                if has_draft() {
                    break;
                }
                live.signal("CONT").await;
            }
            live.signal("KILL").await;
            assert_eq!(live.exit().await.code, None);
        }
    })
    .await;
    run(&folder, &format!("--paused {flags}"), "quit\n").await.report();
    assert_eq!(names_in(folder.path()), ["match.snap"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_with_no_descriptor_left_saves_as_it_runs_and_on_sigterm() {
    const LIMIT: usize = 64;
    for period in ["1h", "1ms"] {
        let folder = tempdir().unwrap();
        let flags = format!("--listen 127.0.0.1:0 --json --rooms 3 --save saves/ --save-every {period}");
        let mut live = Arena::start_with_descriptors(folder.path(), &flags, LIMIT);
        // A connection that only idled would be closed to make way.
        let (url, mut watchers) = (format!("ws://{}/play", live.address().await), tokio::task::JoinSet::new());
        for url in vec![url; LIMIT * 2] {
            watchers.spawn(async move {
                loop {
                    match Client::<View>::connect(&*url, Hello::new("", "")).await {
                        Ok(watcher) => drop(watcher.ended().await),
                        Err(_) => sleep(Duration::from_millis(50)).await,
                    }
                }
            });
        }
        // The limit is on their numbers, and the process can have inherited higher ones.
        until(|| (0..LIMIT).all(|number| Path::new(&format!("/proc/{}/fd/{number}", live.id())).is_symlink())).await;
        // The server goes on trying to accept the rest, and takes any descriptor that a save leaves free.
        live.let_run(240).await;
        let last = live.status_after("pause").await;
        live.signal("TERM").await;
        let exit = live.exit().await;
        assert!(!exit.stderr.contains("could not save"), "{exit:?}");
        assert_eq!(exit.report(), last);
        assert_eq!(saved_frames(&folder.path().join("saves")), [last["frame"].as_u64().unwrap(), 0, 0]);
    }
}

#[tokio::test]
async fn a_match_that_was_won_is_not_played_on() {
    let folder = tempdir().unwrap();
    let (won, saves) = (folder.path().join("won.snap"), folder.path().join("saves"));
    let game = room::builder(Match::new(1, 6)).save_on_end(&won);
    game.system("physics", "win", |_, tick| tick.stop()).spawn().unwrap().join().await.unwrap();
    run(&folder, "--restore won.snap", "quit\n").await.assert_failed(1, "the snapshot's match is over");

    fs::create_dir(&saves).unwrap();
    fs::rename(won, saves.join("arena-2.snap")).unwrap();
    run(&folder, "--paused --restore saves --save saves", "quit\n").await.report();
    assert_eq!(saved_frames(&saves), [0, 0]);
    assert!(names_in(&saves)[2].starts_with("arena-2.snap.finished-"));
}

#[tokio::test]
async fn a_match_that_its_duration_has_ended_goes_on_in_the_same_file() {
    let (folder, flags) = (tempdir().unwrap(), "--paused --duration 1s --restore match.snap --save match.snap");
    for steps in [120, 240] {
        assert_eq!(run(&folder, flags, "advance 1h\n").await.report()["steps"]["physics"], steps);
    }
}

#[tokio::test]
async fn a_rewound_match_is_saved_at_its_present() {
    let folder = tempdir().unwrap();
    let mut live = Arena::start_in(folder.path(), "--no-listen --json --paused --save match.snap --save-every 5ms");
    let present = live.status_after("frames 300").await;
    assert_eq!(live.status_after("rewind 10").await["frame"], 10);
    assert_eq!(live.play("quit\n").await.report(), present);
    assert_eq!(run(&folder, "--paused --restore match.snap", "quit\n").await.report(), present);
}

#[tokio::test]
async fn saves_that_fail_show_in_the_status_and_the_health_routes_until_one_lands() {
    let folder = tempdir().unwrap();
    let (saves, away) = (folder.path().join("saves"), folder.path().join("away"));
    let mut server = Server::start_in(folder.path(), "--paused --save saves/match.snap --save-every 10ms").await;
    server.arena.status_after("frames 2").await;
    server.wait_for("/inspect/api/loops/arena-1", r#""saved_frame":2"#).await;
    fs::rename(&saves, &away).unwrap();
    server.arena.status_after("frames 3").await;
    assert_eq!(server.wait_for("/readyz", "NOT SAVED").await, "serving, but rooms are NOT SAVED: 1");
    server.wait_for("/inspect/healthz", r#""ok":false"#).await;
    let unsaved = &server.arena.status_after("").await["unsaved"];
    assert!(unsaved["saved_frame"] == 2 && unsaved["error"].as_str().unwrap().contains("No such file"), "{unsaved}");

    fs::rename(&away, &saves).unwrap();
    server.wait_for("/readyz", "ready").await;
    assert_eq!(server.arena.status_after("").await.get("unsaved"), None);
    assert_eq!(frame_in(&saves.join("match.snap")), Some(5));
}

#[tokio::test]
async fn the_status_line_says_which_rooms_are_not_saved() {
    let folder = tempdir().unwrap();
    let saves = folder.path().join("saves");
    let mut live =
        Arena::start_in(folder.path(), "--listen 127.0.0.1:0 --paused --rooms 2 --save saves/ --save-every 10ms");
    let address = live.line().await.trim_start_matches("game:").trim().replace("http:", "ws:");
    until(|| saved_frames(&saves) == [0, 0]).await;
    fs::rename(&saves, folder.path().join("away")).unwrap();
    let _wakes_the_room = Client::<View>::connect(&*format!("{address}play"), Hello::new("arena-2", "")).await.unwrap();
    live.type_in("frames 1\n").await;
    patiently(async { while !live.line().await.ends_with("NOT SAVED since frame 0  other rooms NOT SAVED: 1\n") {} })
        .await;
}
