//! The rules: goals, the scoreboard, the match clock, and what ends a scrum.

use rapier2d::prelude::Vector;
use serde::{Deserialize, Serialize};

use super::pitch::{BALL_RADIUS, HALF};

/// A ball that players keep within this distance of one spot for `STUCK_SECS` is stuck.
pub(super) const STUCK_RADIUS: f32 = 3.0;
const STUCK_SECS: f32 = 4.0;

/// Goals by team.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Score {
    /// Goals for the red team.
    pub red: u32,
    /// Goals for the blue team.
    pub blue: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Referee {
    pub scoreboard: Score,
    pub clock_secs: u64,
    pub waiting_for_kick_off: bool,
    /// Runs ahead of the scoreboard until the next `keep_score`.
    pub goals: Score,
    stuck_at: Vector,
    stuck_secs: f32,
}

impl Referee {
    /// Counts a goal and stops play, if the whole ball is over a goal line. Only a goal's mouth lets it get there.
    pub fn sees_goal(&mut self, ball: Vector) -> bool {
        if self.waiting_for_kick_off || ball.x.abs() <= HALF.x + BALL_RADIUS {
            return false;
        }
        let goals = if ball.x > 0.0 { &mut self.goals.red } else { &mut self.goals.blue };
        *goals = goals.saturating_add(1);
        self.waiting_for_kick_off = true;
        true
    }

    pub fn sees_stuck_ball(&mut self, ball: Vector, contested: bool, dt: f32) -> bool {
        if contested && ball.distance(self.stuck_at) < STUCK_RADIUS {
            self.stuck_secs += dt;
        } else {
            (self.stuck_at, self.stuck_secs) = (ball, 0.0);
        }
        self.stuck_secs >= STUCK_SECS
    }

    pub fn keep_score(&mut self) {
        self.scoreboard = self.goals;
        self.clock_secs += 1;
    }

    pub fn restart(&mut self) {
        self.waiting_for_kick_off = false;
        self.stuck_secs = 0.0;
    }
}
