//! Format version 1, as far as it differs: its opening, and a length before each value. Values are in postcard.

use std::io::Read;
use std::time::Duration;

use frameloop_core::SavedTimer;
use serde::Deserialize;

use super::{END_REASONS, Opening};
use crate::model::{ChecksumKind, Encoding, EndReason, PortKind, Rate, ReplayError};
use crate::ports::PortData;
use crate::sim::{Saved, SavedPort};
use crate::storage::format::blocks::{BlockReader, UNREADABLE};

#[derive(Deserialize)]
struct Opening1 {
    game_version: String,
    note: String,
    schedules: Vec<(String, Rate)>,
    inputs: Vec<Input1>,
    timer: SavedTimer,
    disabled_systems: Vec<String>,
    disabled_roots: Vec<String>,
    wakes: Vec<(String, Duration)>,
    half_updated: bool,
    finished: bool,
    checksum: Option<u64>,
    /// The length of the state that follows.
    state: Option<usize>,
}

#[derive(Deserialize)]
struct Input1 {
    name: String,
    place: (String, Option<String>),
    waiting: Vec<Vec<u8>>,
}

pub(super) fn read_opening(blocks: &mut BlockReader<impl Read>) -> Result<Option<(Opening, Vec<u8>)>, ReplayError> {
    let Some((old, state)) = blocks.next::<Opening1>()? else { return Ok(None) };
    if old.state.unwrap_or(0) != state.len() {
        return Err(blocks.corrupt(UNREADABLE));
    }
    let port = |Input1 { name, place, waiting }| {
        let values = (0..).zip(waiting).map(|(number, value)| ([number, 0], value)).collect();
        SavedPort { kind: PortKind::Input, name, place: Some(place), data: PortData { counts: Vec::new(), values } }
    };
    let saved = Saved {
        // The declared one was not kept.
        rate: old.timer.rate(),
        schedules: old.schedules,
        ports: old.inputs.into_iter().map(port).collect(),
        timer: old.timer,
        catch_up: None,
        disabled_systems: old.disabled_systems,
        disabled_roots: old.disabled_roots,
        wakes: old.wakes,
        half_updated: old.half_updated,
        finished: old.finished,
        branch: 0,
    };
    let opening = Opening {
        game_version: old.game_version,
        note: old.note,
        encoding: Encoding::Compact,
        end: (0..)
            .zip(END_REASONS)
            .find(|(_, reason)| old.finished && *reason == EndReason::Finished)
            .map(|(code, _)| code),
        saved,
        // Its kind was not kept either, so the builder's decides.
        checksum: old.checksum.map(|checksum| (ChecksumKind::Own, checksum)),
        state: old.state.map(|_| Encoding::Compact),
    };
    Ok(Some((opening, state)))
}

pub(super) fn without_length(mut value: Vec<u8>) -> Option<Vec<u8>> {
    let (length, rest) = postcard::take_from_bytes::<usize>(&value).ok()?;
    let start = (length == rest.len()).then(|| value.len() - length)?;
    value.drain(..start);
    Some(value)
}
