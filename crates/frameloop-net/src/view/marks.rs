//! Wrappers that tell a client how to smooth a value. To other formats, each is the value inside it.

use serde::{Deserialize, Serialize};

use super::tape::Kind;

/// Marks the floats and [`Quantized`](crate::Quantized) numbers inside it as radians, which are smoothed the short way round.
///
/// On the way, a smoothed angle can leave the range that the game keeps it in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "FrameloopAngle")]
pub struct Angle<T>(pub T);

/// Marks a value that jumps, such as a price. Nothing inside it is smoothed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FrameloopDiscrete")]
pub struct Discrete<T>(pub T);

/// A field that counts the jumps of its struct, such as a player's respawns. The struct is not smoothed across a change of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FrameloopTeleports")]
pub struct Teleports(pub u32);

/// Which of them has this name, if any.
#[inline]
pub(super) fn mark_of(name: &str) -> Option<Kind> {
    match name {
        "FrameloopAngle" => Some(Kind::Angle),
        "FrameloopDiscrete" => Some(Kind::Discrete),
        "FrameloopTeleports" => Some(Kind::Teleports),
        _ => None,
    }
}
