//! A file of each format version, which every later release must open. Never change or regenerate them.

use std::io::Cursor;

use frameloop::BoxError;
use frameloop::replay::{Recording, Snapshot};
use tokio::time::sleep;

use crate::game::*;

/// `eventful_match`, and a snapshot at its end with the moves 4 and 5 waiting.
pub const RECORDING_1: &[u8] = include_bytes!("files/version-1.rec");
pub const SNAPSHOT_1: &[u8] = include_bytes!("files/version-1.snap");

#[tokio::test(start_paused = true)]
async fn a_version_1_recording_replays_to_the_state_of_a_live_match() -> Result<(), BoxError> {
    let mut replay = game(&moves()).replay(Recording::read(Cursor::new(RECORDING_1))?)?;
    replay.run().await?;
    assert!(replay.is_finished() && !replay.is_cut_off());
    assert_eq!(replay.into_loop().shutdown().await?, record_eventful_match().await.1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_version_1_snapshot_goes_on_as_a_live_match_does() -> Result<(), BoxError> {
    let (_, live) = snapshot_of_eventful_match().await;
    let restored = game(&moves()).restore(Snapshot::read(SNAPSHOT_1)?).spawn()?;
    sleep(ms(2_000)).await;
    assert_eq!(restored.shutdown().await?, live.shutdown().await?);
    Ok(())
}
