//! Slow work on one loop's state holds up no other. Each piece of work blocks until a neighbour has run frames on the
//! runtime's only thread, which it could not if the work were on that thread.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock, RwLock};
use std::time::{Duration, Instant};

use frameloop::replay::{Recorder, ReplayError};
use frameloop::{BoxError, Handle, Host, Loop};
use frameloop_tests::counter;
use serde::{Deserialize, Serialize, Serializer};
use tokio::sync::mpsc;

use crate::game::*;

#[derive(Clone, Default)]
struct Watch(Arc<OnceLock<(Handle<u64>, mpsc::UnboundedSender<bool>)>>);

impl Watch {
    /// Starts a neighbour. From now on, each piece of work says whether that went on beside it.
    fn start(&self, host: &Host) -> mpsc::UnboundedReceiver<bool> {
        let (told, went_on) = mpsc::unbounded_channel();
        self.0.get_or_init(|| (counter(200).spawn_on(host).unwrap().handle(), told));
        went_on
    }

    fn work(&self) {
        let Some((neighbour, told)) = self.0.get() else { return std::thread::sleep(ms(5)) };
        let (until, began) = (neighbour.status().frame() + 3, Instant::now());
        while neighbour.status().frame() < until && began.elapsed() < Duration::from_secs(20) {
            std::thread::sleep(ms(1));
        }
        told.send(neighbour.status().frame() >= until).ok();
    }
}

#[derive(Deserialize)]
struct SlowToSave(#[serde(skip)] Watch, ());

impl Serialize for SlowToSave {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.work();
        ((),).serialize(serializer)
    }
}

#[tokio::test]
async fn a_slow_snapshot_holds_up_no_neighbour() -> Result<(), BoxError> {
    let (host, watch, folder) = (Host::new(), Watch::default(), tempfile::tempdir()?);
    let mut went_on = watch.start(&host);
    let slow = Loop::builder(SlowToSave(watch, ())).save_on_end(folder.path().join("match.snap")).spawn_on(&host)?;
    slow.handle().snapshot().await?;
    slow.handle().snapshot_and_stop().await?;
    slow.join().await?;
    assert_eq!([went_on.recv().await, went_on.recv().await, went_on.recv().await], [Some(true); 3]);
    Ok(())
}

#[tokio::test]
async fn checksums_and_captured_states_leave_the_actors_once_one_has_been_slow() -> Result<(), BoxError> {
    let (host, watch) = (Host::new(), Watch::default());
    let builder = Loop::builder(SlowToSave(watch.clone(), ())).paused().capture_state().checksum_serialized(1);
    let slow = builder.record(&Recorder::new(io::sink())).spawn_on(&host)?;
    let mut went_on = watch.start(&host);
    slow.handle().advance_frames(1).await?;
    slow.handle().update(|_| ()).await?;
    slow.shutdown().await?;
    assert_eq!([went_on.recv().await, went_on.recv().await, went_on.recv().await], [Some(true); 3]);
    Ok(())
}

#[tokio::test]
async fn a_state_that_nobody_takes_back_is_dropped_off_the_actors() -> Result<(), BoxError> {
    struct SlowToDrop(Watch);
    impl Drop for SlowToDrop {
        fn drop(&mut self) {
            self.0.work();
        }
    }
    let (host, watch) = (Host::new(), Watch::default());
    let mut went_on = watch.start(&host);
    drop(Loop::builder(SlowToDrop(watch.clone())).spawn_on(&host)?);
    let ended_first = Loop::builder(SlowToDrop(watch)).spawn_on(&host)?;
    ended_first.handle().stop();
    ended_first.ended().await?;
    drop(ended_first);
    assert_eq!([went_on.recv().await, went_on.recv().await], [Some(true); 2]);
    Ok(())
}

#[test]
fn stalled_writers_hold_up_no_healthy_one_and_their_waits_do_not_add_up() -> Result<(), BoxError> {
    struct Stalled(Arc<RwLock<()>>);
    impl Write for Stalled {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            drop(self.0.read());
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let gate = Arc::new(RwLock::new(()));
    let _held = gate.write().unwrap();
    // One wait after another would take over three minutes.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build()?;
    runtime.block_on(async {
        let (host, tape) = (Host::new(), Tape::default());
        let recorders = Vec::from_iter((0..100).map(|_| Recorder::new(Stalled(gate.clone()))).chain([tape.recorder()]));
        let room =
            |recorder| counter(10).checksum(0, |steps| *steps).grace_period(ms(2_000)).record(recorder).spawn_on(&host);
        let _rooms = recorders.iter().map(room).collect::<Result<Vec<_>, _>>()?;
        tokio::time::timeout(Duration::from_secs(60), host.shutdown()).await??;

        let (healthy, stalled) = recorders.split_last().ok_or("none")?;
        healthy.result()?;
        assert!(stalled.iter().all(|recorder| matches!(replay_error(recorder.result()), ReplayError::Behind { .. })));
        let mut replay = counter(10).replay(tape.recording())?;
        replay.run().await?;
        assert!(!replay.is_cut_off());
        Ok(())
    })
}
