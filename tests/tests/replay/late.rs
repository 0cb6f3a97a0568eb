//! Recordings that start and stop while their loop runs, and the flight recorder.

use std::fs;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use frameloop::replay::Recording;
use frameloop::{Builder, Error, FaultPolicy, Stage};
use frameloop_tests::{Outcome, apply, counter, refusal, secs, start_paused};
use tokio::time::sleep;

use crate::game::*;

#[apply(start_paused)]
async fn a_late_recording_replays_with_or_without_a_past_and_leaves_the_loop_untouched() -> Outcome {
    for span in [None, Some(secs(1))] {
        let moves = moves();
        let live = span.into_iter().fold(game(&moves), Builder::keep_past).spawn()?;
        let handle = live.handle();
        for _ in 0..2 {
            sleep(secs(9)).await;
            let tape = Tape::default();
            let status = handle.start_recording(&tape.recorder()).await?;
            assert!(refusal(handle.start_recording(&Tape::default().recorder()).await).contains("already"));
            eventful_match(&live, &moves).await?;
            handle.stop_recording().await?;

            let first = status.past().map_or(status.frame(), |past| *past.start());
            assert_eq!(tape.recording().first_frame(), first);
            let mut replay = game(&crate::game::moves()).replay(tape.recording())?;
            replay.run().await?;
            assert!(replay.is_finished() && !replay.is_cut_off());
            assert_eq!(replay.into_loop().shutdown().await?, handle.with(World::clone).await?);
        }
        assert!(refusal(handle.stop_recording().await).contains("not being recorded"));
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_late_recording_needs_the_state() -> Outcome {
    let live = counter(10).spawn()?;
    assert!(refusal(live.handle().start_recording(&Tape::default().recorder()).await).contains("capture_state"));
    Ok(())
}

#[apply(start_paused)]
async fn a_recording_that_starts_in_a_rewound_loop_follows_it() -> Outcome {
    let (live, tape) = (counter(10).paused().keep_past(secs(10)).spawn()?, Tape::default());
    let handle = live.handle();
    handle.advance_frames(50).await?;
    handle.rewind_to(20).await?;
    let copy = handle.past_recording().await?;
    handle.start_recording(&tape.recorder()).await?;
    handle.advance_frames(5).await?;
    live.shutdown().await?;
    for (file, steps) in [(copy, 50), (tape.bytes(), 25)] {
        let mut replay = counter(10).capture_state().replay(Recording::read(Cursor::new(file))?)?;
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?, steps);
    }
    Ok(())
}

/// Panics in every step from this one on.
fn doomed(step: u64) -> Builder<u64> {
    let builder = counter(10).keep_past(secs(5));
    builder.system(Stage::Fixed, "doom", move |steps, _| assert!(*steps < step, "doomed"))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[apply(start_paused)]
async fn a_fault_writes_the_past_and_the_crash_replays() -> Outcome {
    let outer = tempfile::tempdir()?;
    let folder = outer.path().join("flights");
    let live = doomed(333).name("../../up/\n..").flight_recorder(&folder).spawn()?;
    assert!(live.join().await.is_err());
    let (found, around) = (files(&folder), files(outer.path()));
    assert_eq!((found.len(), around), (1, vec![folder]));
    assert!(found[0].to_string_lossy().contains(".frame-333."));

    let recording = Recording::open(&found[0])?;
    assert!(recording.note().contains("doomed") && recording.first_frame() <= 283);
    let mut replay = doomed(333).replay(recording)?;
    replay.seek(332).await?;
    assert_eq!(replay.handle().with(|steps| *steps).await?, 332);
    assert!(matches!(replay.run().await, Err(Error::Fault(fault)) if fault.frame() == 333));
    Ok(())
}

#[apply(start_paused)]
async fn the_folder_stays_within_its_bound_and_other_files_stay() -> Outcome {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("notes.txt"), [0; 100_000])?;
    for _ in 0..30 {
        assert!(doomed(40).flight_recorder(folder.path()).max_flight_bytes(10_000).spawn()?.join().await.is_err());
    }
    let sizes = Vec::from_iter(files(folder.path()).iter().map(|file| file.metadata().unwrap().len()));
    assert!(sizes.contains(&100_000) && sizes.len() > 2 && sizes.iter().sum::<u64>() <= 110_000, "{sizes:?}");
    Ok(())
}

#[apply(start_paused)]
async fn a_loop_that_survives_its_faults_writes_few_files_and_one_without_faults_none() -> Outcome {
    for (step, counts) in [(5, 1..=3), (u64::MAX, 0..=0)] {
        let folder = tempfile::tempdir()?;
        let live = doomed(step).on_fault(FaultPolicy::Continue).flight_recorder(folder.path()).spawn()?;
        sleep(secs(25)).await;
        live.shutdown().await?;
        assert!(counts.contains(&files(folder.path()).len()));
    }
    assert!(refusal(counter(10).flight_recorder("unused").spawn()).contains("keep_past"));
    Ok(())
}

#[apply(start_paused)]
async fn a_long_message_shortens_the_past_in_a_flight_file_and_does_not_lose_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let builder = counter(10).keep_past(secs(600)).flight_recorder(folder.path()).max_flight_bytes(6_000);
    let fail = |steps: &mut u64, _: &mut _| if *steps < 2_000 { Ok(()) } else { Err("x".repeat(10_000).into()) };
    assert!(builder.try_system(Stage::Fixed, "fail", fail).spawn()?.join().await.is_err());
    let [file] = &files(folder.path())[..] else { return Err("not one file".into()) };
    assert!(file.metadata()?.len() <= 6_000 && Recording::open(file)?.first_frame() == 1_920);
    Ok(())
}
