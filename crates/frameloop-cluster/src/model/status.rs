use std::ops::RangeInclusive;
use std::time::Duration;

use frameloop::{Mode, Rate, Status};
use serde::{Deserialize, Serialize};

use crate::NodeId;

/// A match's [`Status`] as it travels between nodes, with where it was taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MatchStatus {
    /// The node that has answered.
    pub node: NodeId,
    /// The match's epoch there.
    pub epoch: u64,
    /// The number of the last frame.
    pub frame: u64,
    /// The simulated time.
    pub elapsed: Duration,
    /// The simulated time that late frames have left out.
    pub dropped: Duration,
    /// The number of its timeline, which goes up in a takeover and not in a move.
    pub branch: u64,
    /// The frames that a rewind can go to. The past does not move with a match.
    pub past: Option<RangeInclusive<u64>>,
    /// The frame rate.
    pub rate: Rate,
    /// Simulated seconds per real second.
    pub speed: f64,
    /// Whether it is paused.
    pub is_paused: bool,
    /// As it is displayed, so that a node can pass on one that it does not know.
    mode: String,
    /// How many [`Presence`](frameloop::Presence) guards are held.
    pub present: usize,
    /// How many faults there have been on this node.
    pub faults: u64,
    /// The frame of the last checkpoint that this node has got into the database.
    pub saved_frame: Option<u64>,
    /// Why the latest checkpoint did not land.
    pub save_error: Option<String>,
    schedules: Vec<(String, u64)>,
}

impl MatchStatus {
    pub(crate) fn of(status: &Status, node: NodeId, epoch: u64) -> Self {
        Self {
            node,
            epoch,
            frame: status.frame(),
            elapsed: status.elapsed(),
            dropped: status.dropped(),
            branch: status.branch(),
            past: status.past(),
            rate: status.rate(),
            speed: status.speed(),
            is_paused: status.is_paused(),
            mode: status.mode().to_string(),
            present: status.present(),
            faults: status.faults(),
            saved_frame: status.saved_frame(),
            save_error: status.save_error().map(ToString::to_string),
            schedules: status.schedules().iter().map(|schedule| (schedule.name().into(), schedule.steps())).collect(),
        }
    }

    /// What decides whether its frames and steps run; or `None` for a mode that only a later release has.
    pub fn mode(&self) -> Option<Mode> {
        use Mode::{Ended, Frozen, Gated, Idle, OnDemand, Paused, Running};
        [Ended, Gated, Paused, Idle, Frozen, OnDemand, Running].into_iter().find(|mode| mode.to_string() == self.mode)
    }

    /// How many steps the named schedule has taken, or `None` if there is no such schedule.
    pub fn steps(&self, schedule: &str) -> Option<u64> {
        self.schedules.iter().find(|(name, _)| name == schedule).map(|(_, steps)| *steps)
    }
}
