//! Real files, cut and damaged at every offset.

use std::io::Cursor;

use frameloop::Error;
use frameloop::replay::{Recording, ReplayError, Snapshot};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::formats::{RECORDING_1, RECORDING_2, SNAPSHOT_1, SNAPSHOT_2};
use crate::game::*;

const PREAMBLE: usize = 11;
const BLOCK_HEAD: usize = 12;

fn seeded() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

/// The frame reached, and whether the recording was cut off.
async fn play(bytes: &[u8]) -> Result<(u64, bool), Error> {
    let mut replay = game(&moves()).replay(Recording::read(Cursor::new(bytes.to_vec()))?)?;
    Ok((replay.run().await?.frame(), replay.is_cut_off()))
}

fn payloads(file: &[u8]) -> Vec<std::ops::Range<usize>> {
    let (mut payloads, mut start) = (Vec::new(), PREAMBLE + BLOCK_HEAD);
    while start < file.len() {
        let length = u32::from_le_bytes(file[start - BLOCK_HEAD..][..4].try_into().unwrap()) as usize;
        payloads.push(start..start + length);
        start += length + BLOCK_HEAD;
    }
    payloads
}

#[tokio::test(start_paused = true)]
async fn a_recording_cut_anywhere_replays_its_whole_blocks() {
    let ends: Vec<_> = payloads(RECORDING_1).iter().map(|payload| payload.end).collect();
    assert!(ends.len() >= 3);
    let mut reached = None;
    for length in 0..RECORDING_1.len() {
        let played = play(&RECORDING_1[..length]).await;
        if length < ends[0] {
            assert!(matches!(replay_error(played), ReplayError::Corrupt { .. } | ReplayError::Foreign { .. }));
            continue;
        }
        let (frame, cut_off) = played.unwrap();
        assert!(cut_off && if ends.contains(&length) { Some(frame) > reached } else { Some(frame) == reached });
        reached = Some(frame);
    }
}

#[tokio::test(start_paused = true)]
async fn damage_anywhere_in_a_recording_is_an_error() {
    let mut rng = seeded();
    for offset in 0..RECORDING_1.len() {
        for mask in [1 << rng.random_range(0..8), rng.random_range(1..=255)] {
            let mut file = RECORDING_1.to_vec();
            file[offset] ^= mask;
            let error = replay_error(play(&file).await);
            assert!(offset < PREAMBLE || matches!(error, ReplayError::Corrupt { .. }), "at {offset}: {error}");
        }
    }
}

#[test]
fn a_snapshot_cut_or_damaged_anywhere_is_an_error() {
    let mut rng = seeded();
    for offset in 0..SNAPSHOT_1.len() {
        replay_error(Snapshot::read(&SNAPSHOT_1[..offset]));
        let mut file = SNAPSHOT_1.to_vec();
        file[offset] ^= rng.random_range(1..=255);
        replay_error(Snapshot::read(&file[..]));
    }
    assert!(replay_error(Snapshot::read(&[SNAPSHOT_1, b"x"].concat()[..])).to_string().contains("more after its end"));
}

#[tokio::test(start_paused = true)]
async fn a_lost_block_is_noticed() {
    let lost = payloads(RECORDING_1).remove(1);
    let file = [&RECORDING_1[..lost.start - BLOCK_HEAD], &RECORDING_1[lost.end..]].concat();
    assert!(replay_error(play(&file).await).to_string().contains("a block is missing"));
}

/// Damage under checksums that were made to fit, as a buggy tool would leave it. Any answer will do but a panic.
#[tokio::test(start_paused = true)]
async fn nonsense_under_good_checksums_never_panics() {
    let mut rng = seeded();
    let mut forged = |file: &[u8]| -> Vec<Vec<u8>> {
        let offsets =
            payloads(file).into_iter().flat_map(|payload| payload.clone().map(move |at| (payload.clone(), at)));
        let forge = |(payload, offset): (std::ops::Range<usize>, usize)| {
            let mut file = file.to_vec();
            file[offset] = [0, 0x7f, 0xff, rng.random()][rng.random_range(0..4)];
            let checksum = crc32fast::hash(&file[payload.clone()]);
            file[payload.start - 4..payload.start].copy_from_slice(&checksum.to_le_bytes());
            file
        };
        offsets.map(forge).collect()
    };

    let mut refused = 0;
    for file in [forged(RECORDING_1), forged(RECORDING_2)].concat() {
        let played = play(&file).await;
        assert!(matches!(played, Ok(_) | Err(Error::Replay(_))), "{played:?}");
        refused += usize::from(played.is_err());
    }
    for file in [forged(SNAPSHOT_1), forged(SNAPSHOT_2)].concat() {
        match Snapshot::read(&file[..]).and_then(|snapshot| Ok(game(&moves()).restore(snapshot).spawn()?)) {
            Ok(restored) => {
                tokio::time::sleep(ms(50)).await;
                restored.shutdown().await.unwrap();
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > [RECORDING_1, RECORDING_2, SNAPSHOT_1, SNAPSHOT_2].concat().len() / 2);
}

/// A file of one block, with this byte in it and a checksum to fit.
fn forged(file: &[u8], offset: usize, byte: u8) -> Vec<u8> {
    let mut file = file.to_vec();
    file[offset] = byte;
    let checksum = crc32fast::hash(&file[PREAMBLE + BLOCK_HEAD..]);
    file[PREAMBLE + BLOCK_HEAD - 4..][..4].copy_from_slice(&checksum.to_le_bytes());
    file
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_whose_requests_are_numbered_is_refused() -> Result<(), Error> {
    let file = crate::ports::SNAPSHOT_2;
    // No number, made in frame 8, and the three bytes of its value.
    let request = file.windows(6).position(|bytes| bytes == [0, 8, 3, 0x92, 0x90, 8]).unwrap();
    let file = forged(file, request, 7);

    let refused = crate::ports::Ladder::new().builder().restore(Snapshot::read(&file[..])?).spawn();
    assert!(replay_error(refused).to_string().contains("a job's requests are numbered"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_whose_last_frame_is_after_its_next_goes_on_and_rewinds() -> Result<(), Error> {
    // The last frame's deadline of 1.2 s, which becomes 34 s.
    let last = SNAPSHOT_2.windows(5).position(|bytes| bytes == [0xda, 0xc8, 0x9a, 0xc4, 0x04]).unwrap();
    let snapshot = Snapshot::read(&forged(SNAPSHOT_2, last + 4, 0x7f)[..])?;
    let live = game(&moves()).keep_past(ms(5_000)).restore(snapshot).spawn()?;
    tokio::time::sleep(ms(500)).await;
    let (frame, world) = (live.handle().pause().await?.frame(), live.handle().with(World::clone).await?);
    live.handle().rewind_to(frame).await?;
    assert_eq!(live.handle().with(World::clone).await?, world);
    Ok(())
}

#[test]
fn foreign_and_newer_files_are_named() {
    let open = |bytes: &[u8]| replay_error(Recording::read(Cursor::new(bytes.to_vec()))).to_string();
    assert_eq!(open(b""), "this is not a frameloop recording: it is empty");
    assert_eq!(open(b"{\"frame\": 1}"), "this is not a frameloop recording: it is a file of another kind");
    assert_eq!(open(SNAPSHOT_1), "this is not a frameloop recording: it is a snapshot");
    assert!(replay_error(Snapshot::read(RECORDING_1)).to_string().ends_with("it is a recording"));

    let mut newer = RECORDING_1.to_vec();
    newer[PREAMBLE - 2] = 9;
    assert!(open(&newer).contains("format version 9, newer than the 3"));
    assert!(replay_error(Recording::open("no/such.rec")).to_string().contains("no/such.rec"));
}
