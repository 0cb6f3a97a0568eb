//! What the files hold, in format version 1.
//!
//! The order of these variants and fields *is* the format, and every later release must read it. A change needs a new
//! version, with these types kept to read the old one.

use std::time::Duration;

use frameloop_core::{SavedFrame, SavedTimer};
use serde::{Deserialize, Serialize};

use crate::model::{Change, Rate};
use crate::ports::PortData;
use crate::sim::{Saved, SavedPort};

/// The first record of a recording, and the only one of a snapshot: a loop between two frames.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Opening {
    pub game_version: String,
    pub note: String,
    /// As the builder declared them, whatever their rates have become.
    pub schedules: Vec<(String, Rate)>,
    pub inputs: Vec<SavedInput>,
    pub timer: SavedTimer,
    pub disabled_systems: Vec<String>,
    pub disabled_roots: Vec<String>,
    pub wakes: Vec<(String, Duration)>,
    pub half_updated: bool,
    /// The loop had stopped itself.
    pub finished: bool,
    pub checksum: Option<u64>,
    pub state: Option<Vec<u8>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedInput {
    pub name: String,
    /// Its stage's name, and its schedule's.
    pub place: (String, Option<String>),
    /// In a snapshot, the values that no handler has had.
    pub waiting: Vec<Vec<u8>>,
}

impl Opening {
    pub fn of(saved: Saved) -> Self {
        let Saved {
            game_version,
            schedules,
            ports,
            timer,
            disabled_systems,
            disabled_roots,
            wakes,
            half_updated,
            finished,
        } = saved;
        let input = |SavedPort { name, place, data }| SavedInput { name, place, waiting: data.values };
        let (inputs, note, checksum, state) = (ports.into_iter().map(input).collect(), String::new(), None, None);
        Self {
            game_version,
            note,
            schedules,
            inputs,
            timer,
            disabled_systems,
            disabled_roots,
            wakes,
            half_updated,
            finished,
            checksum,
            state,
        }
    }

    pub fn saved(&self) -> Saved {
        let port = |SavedInput { name, place, waiting }| SavedPort { name, place, data: PortData { values: waiting } };
        Saved {
            game_version: self.game_version.clone(),
            schedules: self.schedules.clone(),
            ports: self.inputs.iter().cloned().map(port).collect(),
            timer: self.timer.clone(),
            disabled_systems: self.disabled_systems.clone(),
            disabled_roots: self.disabled_roots.clone(),
            wakes: self.wakes.clone(),
            half_updated: self.half_updated,
            finished: self.finished,
        }
    }
}

/// Every further record of a recording.
#[derive(Serialize, Deserialize)]
pub(super) enum Record {
    FrameBegan(SavedFrame),
    /// `input` counts in the opening's list, and `number` is the step's, or the frame's outside Fixed.
    Input {
        input: u32,
        number: u64,
        value: Vec<u8>,
    },
    FrameEnded {
        cut_after_steps: Option<u64>,
        checksum: Option<u64>,
    },
    Change(Change),
    /// The state after an `update`.
    State(Vec<u8>),
    /// Something that could not be captured.
    Gap(String),
    /// The loop ended. A file without this was cut off.
    End {
        checksum: Option<u64>,
    },
}
