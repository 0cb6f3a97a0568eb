//! What a room publishes: the view, and word of a rewind.

use std::sync::OnceLock;
use std::time::Duration;

use frameloop::Tick;

use super::{Match, Step};
use crate::game::{PlayerId, PlayerView, View};

/// The match as it was last published.
#[derive(Debug, Default)]
pub struct Scene {
    /// The frame that it follows.
    pub frame: u64,
    /// The simulated time.
    pub elapsed: Duration,
    /// The step that it follows.
    pub step: Step,
    /// What there is to see.
    pub view: View,
    /// The latest so far. Every later scene has it too, since a reader may miss the one that it led to.
    pub rewind: Option<Rewind>,
    /// The first connection to send this scene encodes it for all, outside the frame.
    pub(crate) message: OnceLock<String>,
}

/// One jump to another frame of the kept past.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rewind {
    /// Counts 1, 2, 3.
    pub number: u64,
    /// The frame that it led to.
    pub frame: u64,
    /// The simulated time there.
    pub elapsed: Duration,
    /// How much further the match had got. Zero if it is back at its last frame.
    pub undone: Duration,
}

impl Scene {
    pub(super) fn of(state: &Match, tick: &Tick, rewind: Option<Rewind>) -> Self {
        let (frame, elapsed, view) = (tick.frame(), tick.elapsed(), state.world.view());
        Self { frame, elapsed, step: state.step, view, rewind, message: OnceLock::new() }
    }

    /// This human's player, if they are on the pitch.
    pub fn player(&self, id: PlayerId) -> Option<&PlayerView> {
        self.view.players.iter().find(|player| player.human.as_ref().is_some_and(|human| human.id == id))
    }
}

/// Follows the ticks of a publisher. It is no part of the state, which a rewind puts back.
#[derive(Default)]
pub(super) struct Timeline {
    branch: Option<u64>,
    /// The frame and the time that were last published, and the furthest on this branch.
    at: (u64, Duration),
    reached: (u64, Duration),
    pub rewind: Option<Rewind>,
}

/// How a tick follows from the one before.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub is_rewind: bool,
    pub is_new_branch: bool,
}

impl Timeline {
    pub fn follow(&mut self, tick: &Tick) -> Turn {
        let (frame, elapsed) = (tick.frame(), tick.elapsed());
        let is_new_branch = self.branch.replace(tick.branch()).is_some_and(|branch| branch != tick.branch());
        if is_new_branch {
            self.reached = self.at;
        }
        let is_rewind = frame != self.at.0 && frame <= self.reached.0;
        if is_rewind {
            let number = self.rewind.map_or(1, |last| last.number + 1);
            self.rewind = Some(Rewind { number, frame, elapsed, undone: self.reached.1.saturating_sub(elapsed) });
        }
        self.at = (frame, elapsed);
        self.reached = self.reached.max(self.at);
        Turn { is_rewind, is_new_branch }
    }
}
