//! Players: bots and humans run and kick by the same rules, and differ in who sets their intent.

use std::sync::Arc;

use rapier2d::prelude::*;
use serde::{Deserialize, Serialize};

use super::pitch::{BALL_RADIUS, PLAYER_RADIUS};

/// Metres a second.
pub(super) const RUN_SPEED: f32 = 9.0;
/// Metres a second, gained or lost each second.
pub(super) const ACCELERATION: f32 = 40.0;
/// Metres a second.
const KICK_SPEED: f32 = 27.0;
/// From the player's centre to the ball's.
pub(super) const KICK_REACH: f32 = PLAYER_RADIUS + BALL_RADIUS + 0.5;
/// How long a kick waits for the ball to come within reach, which forgives a key pressed a little early.
const KICK_WINDOW_SECS: f32 = 0.2;
/// The pause between one player's kicks, so that holding the key down gains nothing.
const KICK_RECOVERY_SECS: f32 = 0.4;

/// Names a human. The caller chooses it, for example by counting connections.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PlayerId(pub u64);

/// The person behind a player.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Human {
    /// The id they joined with.
    pub id: PlayerId,
    /// Short, printable and never empty, but still their own text: never treat it as markup.
    pub name: Arc<str>,
}

/// One side of the match.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Team {
    /// Defends the goal at negative x.
    Red,
    /// Defends the goal at positive x.
    Blue,
}

impl Team {
    /// The sign of x at the goal that this team attacks.
    pub(super) fn forward(self) -> f32 {
        match self {
            Self::Red => 1.0,
            Self::Blue => -1.0,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Player {
    pub id: u64,
    pub team: Team,
    pub human: Option<Human>,
    pub body: RigidBodyHandle,
    /// Where the player last lined up.
    pub home: Vector,
    pub intent: Intent,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Intent {
    /// The way to run; a length of 1 is full speed.
    pub steer: Vector,
    /// The way to kick. Without one, the ball goes straight away from the player.
    aim: Option<Vector>,
    kick_window_secs: f32,
    recovery_secs: f32,
}

impl Intent {
    pub fn wind_up(&mut self, aim: Option<Vector>) {
        self.aim = aim;
        self.kick_window_secs = KICK_WINDOW_SECS;
    }

    pub fn run(&mut self, body: &mut RigidBody, dt: f32) {
        body.set_linvel(body.linvel().move_towards(self.steer * RUN_SPEED, ACCELERATION * dt), true);
        self.kick_window_secs = (self.kick_window_secs - dt).max(0.0);
        self.recovery_secs = (self.recovery_secs - dt).max(0.0);
    }

    pub fn is_kicking(&self) -> bool {
        self.kick_window_secs > 0.0 && self.recovery_secs == 0.0
    }

    /// Spends the kick, and returns the ball's new velocity.
    pub fn kick(&mut self, to_ball: Vector) -> Vector {
        self.kick_window_secs = 0.0;
        self.recovery_secs = KICK_RECOVERY_SECS;
        // Nobody can kick the ball through their own body.
        let aim = self.aim.filter(|aim| aim.dot(to_ball) > 0.0);
        aim.unwrap_or(to_ball).normalize_or_zero() * KICK_SPEED
    }
}
