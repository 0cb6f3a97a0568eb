//! What a client needs to draw the match.

use rapier2d::prelude::RigidBodyHandle;
use serde::Serialize;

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
    /// The same in every view and never reused, so that a client can interpolate between views.
    pub id: u64,
    /// The player's side.
    pub team: Team,
    /// The player's centre.
    pub position: Point,
    /// `None` for a bot.
    pub human: Option<Human>,
}

/// Metres from the centre spot.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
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
            position: self.point(player.body),
            human: player.human.clone(),
        });
        View {
            ball: self.point(self.ball),
            players: players.collect(),
            score: self.referee.scoreboard,
            clock_secs: self.referee.clock_secs,
            waiting_for_kick_off: self.referee.waiting_for_kick_off,
        }
    }

    fn point(&self, body: RigidBodyHandle) -> Point {
        let [x, y] = self.position(body).to_array();
        Point { x, y }
    }
}
