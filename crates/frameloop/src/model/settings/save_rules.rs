//! What a builder has said about saving its loop, as far as the loop keeps it. The floor `storage` has the methods.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::fence;
use crate::model::{AnyValue, Codec, Encoding};

/// The most that a state or a value may take, and the default.
pub(crate) const MAX_VALUE_BYTES: usize = 1 << 30;

pub(crate) struct SaveRules {
    pub game_version: Arc<str>,
    pub encoding: Encoding,
    pub max_bytes: usize,
    /// Whether what is read back must equal what was saved.
    pub compares: bool,
    /// Set if recordings hold the state.
    pub captured: Option<StateCodec>,
    /// The one that the builder has named.
    pub checksum: Option<Checksum>,
    /// Set with `captured`, once the loop is spawned.
    pub whole_checksum: Option<Checksum>,
    /// Set if the builder has chosen one.
    pub keyframe_period: Option<Duration>,
    /// The snapshots that the loop has been restored from.
    pub ancestors: Vec<SaveId>,
}

/// The checksum's function is foreign code.
impl Drop for SaveRules {
    fn drop(&mut self) {
        fence::discard(self.checksum.take());
    }
}

impl Default for SaveRules {
    fn default() -> Self {
        Self {
            game_version: Arc::default(),
            encoding: Encoding::default(),
            max_bytes: MAX_VALUE_BYTES,
            compares: true,
            captured: None,
            checksum: None,
            whole_checksum: None,
            keyframe_period: None,
            ancestors: Vec::new(),
        }
    }
}

/// How to write a state, read one, and put that in the place of another.
#[derive(Clone, Copy)]
pub(crate) struct StateCodec {
    pub codec: Codec,
    pub swap: fn(&mut AnyValue, &mut AnyValue),
}

/// A builder's checksum. Clones share its function.
#[derive(Clone)]
pub(crate) struct Checksum {
    pub every_frames: u64,
    pub kind: ChecksumKind,
    /// It is there only because the builder has named none.
    pub is_default: bool,
    pub function: Arc<Mutex<HashState>>,
}

/// The second argument is the format version of the recording that the checksum is for.
type HashState = dyn FnMut(&mut AnyValue, u16) -> Result<u64, String> + Send;

/// The order of the variants is part of the file format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ChecksumKind {
    /// The game's own function, which can stay the same from one version to the next.
    Own,
    /// Of the serialized state, and so of its layout.
    Serialized,
}

/// Tells one snapshot from all others. The order of the fields is part of the file format.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SaveId {
    /// Random, and the same for all saves of one loop, from its spawn to its end.
    pub run: u64,
    /// Higher for a later save of that loop.
    pub serial: u64,
}
