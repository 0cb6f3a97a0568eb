//! What a client needs to draw the match.

use rapier2d::prelude::Vector;
use serde::{Deserialize, Serialize};

use super::player::{Human, Team};
use super::referee::Score;
use super::world::World;

/// One moment of a match.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct View {
    /// The ball's centre.
    pub ball: Point,
    /// Bots and humans, in rising order of id.
    pub players: Vec<PlayerView>,
    /// The scoreboard, as of the last [`World::keep_score`].
    pub score: Score,
    /// The match clock, which also runs while play is dead.
    pub clock_secs: u64,
    /// Whether a goal has stopped play.
    pub waiting_for_kick_off: bool,
}

/// One player in a [`View`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PlayerView {
    /// The same in every view, and not reused but after a rewind, so that a client can interpolate between views.
    pub id: u64,
    /// The player's side.
    pub team: Team,
    /// The player's centre.
    pub position: Point,
    /// Metres a second.
    pub velocity: Point,
    /// `None` for a bot.
    pub human: Option<Human>,
}

/// Metres from the centre spot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Along the pitch, toward the goal that red attacks.
    pub x: f32,
    /// Across the pitch.
    pub y: f32,
}

impl World {
    /// The match as it stands.
    pub fn view(&self) -> View {
        let players = self.players.iter().map(|player| PlayerView {
            id: player.id,
            team: player.team,
            position: point(self.position(player.body)),
            velocity: point(self.physics.bodies[player.body].linvel()),
            human: player.human.clone(),
        });
        View {
            ball: self.ball(),
            players: players.collect(),
            score: self.referee.scoreboard,
            clock_secs: self.referee.clock_secs,
            waiting_for_kick_off: self.referee.waiting_for_kick_off,
        }
    }

    /// The ball's centre.
    pub fn ball(&self) -> Point {
        point(self.position(self.ball))
    }
}

fn point(vector: Vector) -> Point {
    Point { x: vector.x, y: vector.y }
}
