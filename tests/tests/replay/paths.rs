//! A save replaces only its own match.

use std::fs;
use std::path::Path;

use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{BoxError, Builder, Error, Stage};
use frameloop_tests::{Outcome, counter, refusal, secs};
use tokio::time::sleep;

use crate::formats::{SNAPSHOT_1, SNAPSHOT_2};
use crate::game::*;

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<_> = folder.read_dir().unwrap().map(name).collect();
    names.sort();
    names
}

async fn play(builder: Builder<u64>, frames: u64) -> Result<u64, BoxError> {
    let live = builder.paused().spawn()?;
    live.handle().advance_frames(frames).await?;
    Ok(live.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn a_saved_match_is_replaced_only_by_a_loop_that_goes_on_from_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("made/on/demand/match.snap");
    let game = || counter(60).save_every(secs(1), &path);
    play(game(), 10).await?;
    let backup = Snapshot::load(&path)?;
    assert_eq!(play(game().restore_if_exists(&path), 10_000).await?, 10_010);

    let other = counter(60).spawn()?.handle().snapshot().await?;
    for builder in [game(), counter(60).save_on_end(&path), game().restore(backup), game().restore(other)] {
        let error = refusal(builder.spawn());
        assert!(error.contains("match.snap") && error.contains("restore_if_exists"), "{error}");
    }
    assert_eq!(play(game().restore(Snapshot::load(&path)?), 1).await?, 10_011);
    assert_eq!(names(path.parent().unwrap()), ["match.snap"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_file_of_an_earlier_format_is_guarded_and_goes_on_too() -> Outcome {
    for file in [SNAPSHOT_1, SNAPSHOT_2] {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("match.snap");
        fs::write(&path, file)?;
        let saving = || game(&moves()).paused().save_on_end(&path);
        assert!(refusal(saving().spawn()).contains("not restored from"));
        let live = saving().restore_if_exists(&path).spawn()?;
        let frame = live.handle().advance_frames(1).await?.frame();
        live.shutdown().await?;
        assert_eq!((Snapshot::load(&path)?.frame(), Snapshot::read(file)?.frame() + 1), (frame, frame));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_path_that_holds_something_else_or_cannot_be_written_is_refused_at_the_spawn() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (notes, empty) = (folder.path().join("notes.txt"), folder.path().join("empty"));
    fs::write(&notes, "my notes, which are no snapshot")?;
    for path in [notes.clone(), notes.join("match.snap"), folder.path().into()] {
        assert!(refusal(counter(60).save_on_end(&path).spawn()).contains(&format!("{path:?}")));
    }
    assert!(refusal(counter(60).restore_if_exists(&notes).spawn()).contains("not a frameloop snapshot"));
    assert_eq!(fs::read_to_string(&notes)?, "my notes, which are no snapshot");

    fs::write(&empty, "")?;
    assert_eq!(play(counter(60).restore_if_exists(&empty).save_on_end(&empty), 3).await?, 3);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_second_loop_with_the_same_file_is_refused_however_it_is_spelt() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (path, same) = (folder.path().join("match.snap"), folder.path().join("./match.snap"));
    let first = counter(60).name("first").save_every(secs(1), &path).save_on_end(&same).spawn()?;
    assert!(refusal(counter(60).save_on_end(&same).spawn()).contains("the loop \"first\" saves there"));
    sleep(secs(2)).await;
    assert!(refusal(counter(60).restore_if_exists(&path).save_on_end(&path).spawn()).contains("\"first\""));
    first.shutdown().await?;
    assert_eq!(play(counter(60).restore_if_exists(&path).save_on_end(&same), 1).await?, 121);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_save_that_finds_another_writers_file_fails_and_the_last_is_kept_beside_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let live = counter(60).save_every(secs(1), &path).spawn()?;
    sleep(secs(2)).await;
    // Another process has gone on from the same file, and has saved first.
    counter(60).restore_if_exists(&path).spawn()?.handle().snapshot().await?.save(&path)?;
    let theirs = fs::read(&path)?;
    sleep(secs(2)).await;
    let status = live.handle().status();
    assert!(matches!(status.save_error(), Some(Error::Replay(ReplayError::Occupied { .. }))), "{status:?}");

    let error = live.shutdown().await.unwrap_err();
    let Error::Replay(ReplayError::Rejected { kept_as, .. }) = error.error() else { panic!("{error}") };
    assert_eq!((Snapshot::load(kept_as)?.frame(), fs::read(&path)?), (240, theirs));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_that_is_handed_over_keeps_its_path_without_waiting_for_the_old_loop() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let game = || counter(60).save_every(secs(1), &path);
    let (mut live, mut earlier) = (game().spawn()?, Vec::new());
    for wait in [2, 0, 0, 2, 0] {
        sleep(secs(wait)).await;
        let next = game().restore(live.handle().snapshot_and_stop().await?).spawn()?;
        earlier.push(std::mem::replace(&mut live, next));
    }
    sleep(secs(1)).await;
    assert_eq!(live.shutdown().await?, 300);
    for old in earlier {
        old.join().await?;
    }
    assert_eq!((Snapshot::load(&path)?.state::<u64>()?, names(folder.path()).len()), (300, 1));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_that_was_won_is_not_played_on_and_its_file_is_set_aside_for_the_next() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let game = || counter(60).system(Stage::Fixed, "win", frameloop_tests::once_in(5, |tick| tick.stop()));
    for finished in 0..3 {
        assert_eq!(game().restore_if_exists(&path).save_on_end(&path).spawn()?.join().await?, 5);
        let kept = names(folder.path());
        assert_eq!(kept.iter().filter(|name| name.starts_with("match.snap.finished-")).count(), finished);
    }
    let error = game().restore(Snapshot::load(&path)?).spawn().unwrap_err().into();
    assert!(matches!(error, Error::Replay(ReplayError::Finished { .. })), "{error}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_match_that_has_only_run_out_of_time_goes_on_under_a_later_end_or_none() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let until = |end| counter(60).stop_at(secs(end));
    assert_eq!(until(2).save_on_end(&path).spawn()?.join().await?, 120);
    let over = Snapshot::load(&path)?;
    for end in [1, 2] {
        assert!(refusal(until(end).restore(over.clone()).spawn()).contains("stop_at"));
    }
    assert_eq!(play(counter(60).restore(over), 1).await?, 121);
    for (end, steps, files) in [(3, 180, 1), (1, 60, 2)] {
        assert_eq!(until(end).restore_if_exists(&path).save_on_end(&path).spawn()?.join().await?, steps);
        assert_eq!(names(folder.path()).len(), files);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_state_that_outgrows_its_limit_shows_until_it_fits_again() -> Outcome {
    let folder = tempfile::tempdir()?;
    let builder = frameloop::Loop::builder(String::new()).paused().max_saved_bytes(100);
    let handle = builder.save_every(secs(1), folder.path().join("match.snap")).spawn()?.handle();
    for (length, saved_frame) in [(1, 1), (1_000, 1), (1, 3)] {
        handle.update(move |text| *text = "x".repeat(length)).await?;
        handle.advance_frames(1).await?;
        sleep(secs(2)).await;
        assert_eq!(
            (handle.status().saved_frame(), handle.health().save_error().is_some()),
            (Some(saved_frame), length > 100)
        );
    }
    Ok(())
}

#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn the_next_start_removes_the_drafts_that_no_process_is_writing() -> Outcome {
    let folder = tempfile::tempdir()?;
    for name in [".snapshot-Ab3xZ9", ".snapshot-l1v3Ly", ".snapshot-notes.txt"] {
        fs::write(folder.path().join(name), "half a save")?;
    }
    let being_written = fs::File::open(folder.path().join(".snapshot-l1v3Ly"))?;
    being_written.lock()?;
    play(counter(60).save_on_end(folder.path().join("match.snap")), 1).await?;
    assert_eq!(names(folder.path()), [".snapshot-l1v3Ly", ".snapshot-notes.txt", "match.snap"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_path_of_a_hand_over_is_free_for_other_loops_only_once_its_last_save_has_landed() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let game = || counter(60).restore_if_exists(&path).save_on_end(&path);
    let old = game().spawn()?;
    sleep(secs(1)).await;
    old.handle().snapshot_and_stop().await?;
    assert!(refusal(game().spawn()).contains("until it has ended"));
    old.join().await?;
    assert_eq!(play(game(), 1).await?, 61);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_finished_match_is_set_aside_at_both_of_its_paths() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (periodic, last) = (folder.path().join("periodic"), folder.path().join("last"));
    for files in [2, 4] {
        let game = counter(60).stop_at(secs(2)).restore_if_exists(&periodic).save_every(secs(1), &periodic);
        assert_eq!((game.save_on_end(&last).spawn()?.join().await?, names(folder.path()).len()), (120, files));
    }
    Ok(())
}
