//! Writers that are slow, stuck or broken.

use std::io::{self, Write};
use std::sync::{Arc, RwLock};

use frameloop::replay::{Recorder, ReplayError};
use frameloop::{BoxError, Error, Loop, Stage};
use tokio::time::sleep;

use crate::game::*;

struct WriterFn<F>(F);

impl<F: FnMut(&[u8]) -> io::Result<usize>> Write for WriterFn<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A recorder whose writer is stuck until the returned function is called.
fn stuck(tape: &Tape) -> (Recorder, impl FnOnce() + use<>) {
    let (gate, wait) = std::sync::mpsc::channel::<()>();
    let mut tape = tape.clone();
    let recorder =
        Recorder::new(WriterFn(move |bytes: &[u8]| wait.recv().map_or_else(|_| tape.write(bytes), |()| Ok(0))));
    (recorder.with_max_backlog(2_000), || drop(gate))
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_or_a_panicking_writer_ends_the_recording_and_not_the_match() -> Result<(), BoxError> {
    let full: fn(&[u8]) -> io::Result<usize> = |_| Err(io::ErrorKind::StorageFull.into());
    for (write, cause) in [(full, "no storage space"), (|_| panic!("bad sector"), "bad sector")] {
        let recorder = Recorder::new(WriterFn(write));
        let live = game(&moves()).record(&recorder).spawn()?;
        sleep(ms(1_000)).await;
        live.handle().pause().await?;
        assert!(replay_error(recorder.result()).to_string().contains(cause));
        assert_eq!(live.handle().advance_frames(60).await?.frame(), 120);
        live.shutdown().await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_running_loop_leaves_a_stuck_writer_behind_and_what_it_had_still_replays() -> Result<(), BoxError> {
    let tape = Tape::default();
    let (recorder, unstick) = stuck(&tape);
    let live = game(&moves()).record(&recorder).spawn()?;
    sleep(ms(10_000)).await;
    let status = live.handle().pause().await?;
    assert_eq!((status.frame(), status.dropped()), (600, ms(0)));
    assert!(matches!(replay_error(recorder.result()), ReplayError::Behind { unwritten: 2_000..2_500, .. }));
    unstick();
    live.shutdown().await?;

    // The loop does not wait for a writer that it has given up on.
    while tape.bytes().len() < 2_000 {
        std::thread::yield_now();
    }
    let mut replay = game(&moves()).replay(tape.recording())?;
    assert!((40..100).contains(&replay.run().await?.frame()) && replay.is_cut_off());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_advance_waits_for_the_writer_and_can_be_interrupted_meanwhile() -> Result<(), BoxError> {
    let tape = Tape::default();
    let (recorder, unstick) = stuck(&tape);
    let live = game(&moves()).paused().record(&recorder).spawn()?;
    let handle = live.handle();
    let a_while = || tokio::task::spawn_blocking(|| std::thread::sleep(ms(120)));

    let (cut, _) = tokio::join!(handle.advance_frames(1_000), async { a_while().await.map(|()| handle.interrupt()) });
    let reached = handle.status().frame();
    assert!(matches!(cut, Err(Error::AdvanceCut { .. })) && reached < 30);

    let (done, _) = tokio::join!(handle.advance_frames(1_000), async { a_while().await.map(|()| unstick()) });
    assert_eq!(done?.frame(), reached + 1_000);
    let world = live.shutdown().await?;
    recorder.result()?;

    let mut replay = game(&moves()).replay(tape.recording())?;
    replay.run().await?;
    assert_eq!(replay.into_loop().shutdown().await?, world);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_pause_flushes_the_recording() -> Result<(), BoxError> {
    let tape = Tape::default();
    let live = game(&moves()).record(&tape.recorder()).spawn()?;
    sleep(ms(500)).await;
    live.handle().pause().await?;
    let mut replay = game(&moves()).replay(tape.recording())?;
    assert!(replay.run().await?.frame() == 30 && replay.is_cut_off() && replay.was_paused());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_end_waits_for_a_stuck_writer_no_longer_than_the_grace_period() -> Result<(), BoxError> {
    let (recorder, _unstick) = stuck(&Tape::default());
    game(&moves()).grace_period(ms(30)).record(&recorder).spawn()?.shutdown().await?;
    assert!(matches!(replay_error(recorder.result()), ReplayError::Behind { .. }));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_panicking_checksum_ends_the_recording_and_not_the_match() -> Result<(), BoxError> {
    let recorder = Tape::default().recorder();
    let live = Loop::builder(0_u64).checksum(1, |n| 1 / (5 - n)).system(Stage::Late, "count", |n, _| *n += 1);
    let live = live.record(&recorder).spawn()?;
    sleep(ms(1_000)).await;
    assert_eq!(live.shutdown().await?, 60);
    assert!(replay_error(recorder.result()).to_string().contains("divide by zero"));
    Ok(())
}

/// In real time, since the writer's thread keeps its own.
#[tokio::test]
async fn frames_reach_the_writer_unasked_even_while_the_loop_is_stuck() -> Result<(), BoxError> {
    let (tape, gate) = (Tape::default(), Arc::new(RwLock::new(())));
    let builder = |gate: Arc<RwLock<()>>| {
        Loop::builder(())
            .system(Stage::Late, "block", move |(), tick| _ = (tick.number() == 4).then(|| drop(gate.read())))
    };
    let held = gate.write().unwrap();
    let live = builder(gate.clone()).checksum(0, |_| 0).own_thread().record(&tape.recorder()).spawn()?;
    let frames_in = |bytes: Vec<u8>| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let recording = frameloop::replay::Recording::read(io::Cursor::new(bytes)).ok()?;
            builder(Arc::default()).replay(recording).ok()?.run().await.ok().map(|status| status.frame())
        })
    };
    let written = (0..600).any(|_| {
        std::thread::sleep(ms(50));
        std::thread::scope(|scope| scope.spawn(|| frames_in(tape.bytes())).join().unwrap()) == Some(3)
    });
    assert!(written);
    drop((held, live));
    Ok(())
}
