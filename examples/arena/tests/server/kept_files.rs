//! Files and databases that earlier builds have stored.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;

use crate::process::Arena;

fn kept_files() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files")
}

/// Of a run among the kept files.
async fn checksum(flags: &str, script: &str) -> serde_json::Value {
    let exit = Arena::start_in(&kept_files(), &format!("{flags} --json")).play(script).await;
    assert!(!exit.stderr.contains("list of clients"), "{exit:?}");
    exit.report()["checksum"].take()
}

/// Replays this version's recording, and runs its snapshot and a copy of its database on by `delta`. Gives the checksums.
async fn checksums_of(version: &str, delta: &str) -> [serde_json::Value; 3] {
    let folder = tempdir().unwrap();
    let database = folder.path().join("arena.db");
    fs::copy(kept_files().join(format!("{version}.db")), &database).unwrap();
    let script = format!("advance {delta}\nquit\n");
    [
        checksum(&format!("replay {version}.rec"), "").await,
        checksum(&format!("--no-listen --paused --restore {version}.snap"), &script).await,
        checksum(&format!("--no-listen --cluster sqlite:{}", database.display()), &script).await,
    ]
}

/// The files and the checksums are those of the first release. Never regenerate them.
#[tokio::test]
async fn files_of_arena_1_replay_and_restore_to_the_same_checksums() {
    assert_eq!(checksum("replay arena-1.rec", "").await, "eaf3e7622b4fea19");
    let restored = checksum("--no-listen --paused --restore arena-1.snap", "advance 30s\nquit\n").await;
    assert_eq!(restored, "80989c4b7ae28bca");
}

/// The files and the checksums are those of the second release, with guests who kick and a rewind. Never regenerate them.
#[tokio::test]
async fn files_and_a_database_of_arena_2_go_on_to_the_same_checksums() {
    assert_eq!(checksums_of("arena-2", "30s").await, ["ae48ba646b9069de", "7fc96914e730012e", "7fc96914e730012e"]);
    assert_eq!(checksum("replay arena-2.rec --seek 300", "").await, "aa0b2245f089a7f8");
}

/// They are in file format 3 and schema 2, with a room's clients and a message that waits. Never regenerate them.
#[tokio::test]
async fn files_and_a_database_of_arena_3_go_on_to_the_same_checksums() {
    assert_eq!(checksums_of("arena-3", "5s").await, ["c6f1faeadff4dbd8", "28341da39aebc837", "587c8a328e26a60e"]);
}
