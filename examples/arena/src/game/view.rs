//! What a client needs to draw the match.

use rapier2d::prelude::Vector;
use serde::{Deserialize, Serialize};

use super::pitch::{BALL_RADIUS, CORNER_CUT, GOAL_DEPTH, GOAL_WIDTH, PITCH_LENGTH, PITCH_WIDTH, PLAYER_RADIUS};
use super::player::{ACCELERATION, Human, PlayerId, RUN_SPEED, Team};
use super::referee::Score;
use super::world::World;

/// The constants that a client draws and predicts with, in metres and seconds.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Measures {
    length: f32,
    width: f32,
    goal_width: f32,
    goal_depth: f32,
    corner_cut: f32,
    player_radius: f32,
    ball_radius: f32,
    run_speed: f32,
    acceleration: f32,
}

/// Those of every match.
pub const MEASURES: Measures = Measures {
    length: PITCH_LENGTH,
    width: PITCH_WIDTH,
    goal_width: GOAL_WIDTH,
    goal_depth: GOAL_DEPTH,
    corner_cut: CORNER_CUT,
    player_radius: PLAYER_RADIUS,
    ball_radius: BALL_RADIUS,
    run_speed: RUN_SPEED,
    acceleration: ACCELERATION,
};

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

    /// The scoreboard.
    pub fn score(&self) -> Score {
        self.referee.scoreboard
    }

    /// The humans who are on the pitch.
    pub fn humans(&self) -> impl Iterator<Item = PlayerId> {
        self.players.iter().filter_map(|player| Some(player.human.as_ref()?.id))
    }

    /// The ball's centre.
    pub fn ball(&self) -> Point {
        point(self.position(self.ball))
    }
}

fn point(vector: Vector) -> Point {
    Point { x: vector.x, y: vector.y }
}
