//! A file of each format version, which every later release must open. Never change or regenerate them.

use std::io::Cursor;

use frameloop::replay::{Recording, Snapshot};
use frameloop::{BoxError, Builder, Loop, Output, Stage, TimerQueue};
use tokio::time::sleep;

use crate::game::*;

/// `eventful_match`, and a snapshot at its end with the moves 4 and 5 waiting.
pub const RECORDING_1: &[u8] = include_bytes!("files/version-1.rec");
pub const SNAPSHOT_1: &[u8] = include_bytes!("files/version-1.snap");

/// The same in format 2.
pub const RECORDING_2: &[u8] = include_bytes!("files/version-2.rec");
pub const SNAPSHOT_2: &[u8] = include_bytes!("files/version-2.snap");
/// The same in format 3.
const RECORDING_3: &[u8] = include_bytes!("files/version-3.rec");
const SNAPSHOT_3: &[u8] = include_bytes!("files/version-3.snap");

/// `bell`, a minute after its start.
const BELL_3: &[u8] = include_bytes!("files/version-3-on-demand.snap");

/// 30 frames of `fuses`.
const TIMERS_1: &[u8] = include_bytes!("files/version-1-timers.rec");

/// Sets a timer for six deltas in each step, and lists how many steps each one took.
fn fuses() -> Builder<(TimerQueue<u64>, Vec<u64>)> {
    let builder =
        Loop::builder((TimerQueue::new(), Vec::new())).paused().game_version("fuses 1").checksum_serialized(10);
    builder.try_system(Stage::Fixed, "fuse", |(timers, delays), tick| {
        while let Some(set_in) = timers.pop_due(tick) {
            delays.push(tick.number() - set_in);
        }
        timers.after(tick, tick.delta() * 6, tick.number())?;
        Ok(())
    })
}

#[tokio::test(start_paused = true)]
async fn a_recording_of_each_version_replays_to_the_state_of_a_live_match() -> Result<(), BoxError> {
    for (version, file) in [(1, RECORDING_1), (2, RECORDING_2), (3, RECORDING_3)] {
        let mut replay = game(&moves()).replay(Recording::read(Cursor::new(file))?)?;
        replay.run().await?;
        assert!(file[9] == version && replay.is_finished() && !replay.is_cut_off());
        assert_eq!(replay.into_loop().shutdown().await?, record_eventful_match().await.1);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_of_each_version_goes_on_as_a_live_match_does_also_when_written_anew() -> Result<(), BoxError> {
    for file in [SNAPSHOT_1.to_vec(), SNAPSHOT_2.to_vec(), SNAPSHOT_3.to_vec(), bytes_of(&Snapshot::read(SNAPSHOT_1)?)]
    {
        let (_, live) = snapshot_of_eventful_match().await;
        let restored = game(&moves()).restore(Snapshot::read(&file[..])?).spawn()?;
        sleep(ms(2_000)).await;
        assert_eq!(restored.shutdown().await?, live.shutdown().await?);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_timer_of_six_deltas_takes_six_steps_but_replays_in_version_1_as_it_ran() -> Result<(), BoxError> {
    let tape = Tape::default();
    let live = fuses().record(&tape.recorder()).spawn()?;
    live.handle().advance_frames(1_006).await?;
    assert_eq!(live.shutdown().await?.1, [6; 1_000]);

    for (recording, late) in [(tape.recording(), 0), (Recording::read(Cursor::new(TIMERS_1))?, 15)] {
        let mut replay = fuses().replay(recording)?;
        replay.run().await?;
        assert_eq!(replay.into_loop().shutdown().await?.1.iter().filter(|steps| **steps == 7).count(), late);
    }
    Ok(())
}

/// Sends the time in each frame, and wants one after an hour.
fn bell(rings: &Output<u64>) -> Builder<()> {
    let feed = rings.clone();
    Loop::builder(()).on_demand().output(rings).system(Stage::Late, "ring", move |_, tick| {
        feed.send(tick, tick.elapsed().as_secs());
        tick.wake_at(Some(ms(3_600_000)).filter(|time| *time > tick.elapsed()));
    })
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_in_version_3_has_its_dates_and_knows_a_cursor_and_earlier_ones_have_no_date() -> Result<(), BoxError>
{
    let snapshot = Snapshot::read(BELL_3)?;
    let taken_at = snapshot.taken_at().ok_or("it has no date")?;
    assert_eq!(taken_at.duration_since(std::time::UNIX_EPOCH)?.as_secs(), 1_798_608_339);
    assert_eq!(snapshot.next_frame_at(), Some(taken_at + ms(3_540_000)));

    let rings = Output::serializable("rings", 8);
    let _live = bell(&rings).restore(snapshot).spawn()?;
    let ring = rings.resume("2-1.3f9ef845138672f3".parse()?).recv().await?;
    assert!(ring.number() == 2 && *ring.value() >= 3_600);

    for file in [SNAPSHOT_1, SNAPSHOT_2] {
        assert_eq!(Snapshot::read(file).map(|old| (old.taken_at(), old.next_frame_at()))?, (None, None));
    }
    Ok(())
}
