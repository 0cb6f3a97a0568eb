//! The whole state of a match, and the steps that move it.

use std::fmt;
use std::hash::Hasher;

use fnv::FnvHasher;
use rapier2d::prelude::*;
use serde::{Deserialize, Serialize};

use super::dice::Dice;
use super::pitch::{self, HALF, PLAYER_RADIUS};
use super::player::{Human, Intent, KICK_REACH, Player, PlayerId, Team};
use super::referee::{Referee, STUCK_RADIUS, Score};
use super::view::Point;

/// Three a side: a chaser, a keeper and a supporter.
pub const DEFAULT_BOTS: usize = 6;
/// The most bots, of both teams together. With a full house of humans, they still line up without touching.
pub const MAX_BOTS: usize = 200;

/// A longer step is cut into pieces, or a kicked ball could pass through players and walls.
const MAX_PIECE_SECS: f32 = 1.0 / 60.0;
/// Bounds the work of one call to `step_physics`.
const MAX_STEP_SECS: f32 = 1.0;
/// Bounds the search for a free spot. Should it ever fail, the physics pushes the players apart.
const MAX_SPOT_TRIES: usize = 500;

/// A match. Serialising it saves everything, rapier's contact caches included, so a copy goes on bit for bit.
#[derive(Serialize, Deserialize)]
pub struct World {
    pub(super) physics: PhysicsWorld,
    pub(super) ball: RigidBodyHandle,
    pub(super) players: Vec<Player>,
    pub(super) referee: Referee,
    pub(super) dice: Dice,
    next_id: u64,
    /// The switched-off bodies of humans who left, for the next to join. Removing them would leak: when a body is
    /// removed and another added between two steps, rapier keeps some of the old one's collision pairs for ever.
    bench: Vec<RigidBodyHandle>,
}

impl World {
    /// A match in play, with `bots` bots (at most [`MAX_BOTS`]: more are left out) shared between the teams.
    pub fn new(seed: u64, bots: usize) -> Self {
        let mut physics = pitch::build();
        let ball = pitch::add_ball(&mut physics);
        let (referee, dice) = (Referee::default(), Dice::new(seed));
        let mut world = Self { physics, ball, players: Vec::new(), referee, dice, next_id: 0, bench: Vec::new() };
        for _ in 0..bots.min(MAX_BOTS) {
            world.add_player(None);
        }
        world.kick_off();
        world
    }

    /// Moves everything by `dt` seconds, at most one; meant for 120 Hz. A `dt` that is not positive does nothing.
    ///
    /// Returns whether a goal went in. Play is then dead, with no kicks and no goals, until [`Self::kick_off`].
    pub fn step_physics(&mut self, dt: f32) -> bool {
        self.step_physics_as_seen(dt, |_| None)
    }

    /// As [`Self::step_physics`], but a human's kick is judged against the ball where `seen` says that they see it.
    pub fn step_physics_as_seen(&mut self, dt: f32, seen: impl Fn(PlayerId) -> Option<Point>) -> bool {
        let dt = dt.clamp(0.0, MAX_STEP_SECS);
        let pieces = (dt / MAX_PIECE_SECS).ceil();
        let mut goal = false;
        // Zero and NaN both make no pieces.
        for _ in 0..pieces as u32 {
            goal |= self.step_piece(dt / pieces, &seen);
        }
        goal
    }

    /// All goals so far, also those that [`Self::keep_score`] has yet to book.
    pub fn goals(&self) -> Score {
        self.referee.goals
    }

    /// Books new goals on the scoreboard and adds a second to the match clock; meant for 1 Hz.
    pub fn keep_score(&mut self) {
        self.referee.keep_score();
    }

    /// Lines the teams up afresh in their own halves, puts the ball on the centre spot and restarts play.
    pub fn kick_off(&mut self) {
        let mut taken = Vec::with_capacity(self.players.len());
        for player in &mut self.players {
            player.home = free_spot(&mut self.dice, player.team, &taken);
            taken.push(player.home);
            pitch::place(&mut self.physics.bodies[player.body], player.home);
            // A human who is holding a key down will not send it again.
            if player.human.is_none() {
                player.intent = Intent::default();
            }
        }
        self.drop_ball(Vector::ZERO);
    }

    /// A hash of the positions, velocities, players, intents, dice and score, the same in every process.
    pub fn checksum(&self) -> u64 {
        let motion: Vec<_> = self.bodies_in_play().map(|body| (body.translation(), body.linvel())).collect();
        let state = (motion, &self.players, &self.referee, &self.dice, self.next_id);
        let mut hasher = FnvHasher::default();
        hasher.write(&postcard::to_stdvec(&state).expect("plain data always serialises"));
        hasher.finish()
    }

    pub(super) fn position(&self, body: RigidBodyHandle) -> Vector {
        self.physics.bodies[body].translation()
    }

    pub(super) fn add_player(&mut self, human: Option<Human>) {
        let reds = self.players.iter().filter(|player| player.team == Team::Red).count();
        let blues = self.players.len() - reds;
        let to_red = if reds == blues { self.dice.within(1.0) < 0.0 } else { reds < blues };
        self.add_to_team(if to_red { Team::Red } else { Team::Blue }, human);
    }

    pub(super) fn add_to_team(&mut self, team: Team, human: Option<Human>) {
        let taken: Vec<_> = self.bodies_in_play().map(RigidBody::translation).collect();
        let home = free_spot(&mut self.dice, team, &taken);
        let body = self.bench.pop().unwrap_or_else(|| pitch::add_player(&mut self.physics));
        self.physics.bodies[body].set_enabled(true);
        pitch::place(&mut self.physics.bodies[body], home);
        self.players.push(Player { id: self.next_id, team, human, body, home, intent: Intent::default() });
        self.next_id += 1;
    }

    pub(super) fn remove_player(&mut self, index: usize) {
        let body = self.players.remove(index).body;
        self.physics.bodies[body].set_enabled(false);
        self.bench.push(body);
    }

    fn bodies_in_play(&self) -> impl Iterator<Item = &RigidBody> {
        self.players.iter().map(|player| player.body).chain([self.ball]).map(|body| &self.physics.bodies[body])
    }

    fn step_piece(&mut self, dt: f32, seen: impl Fn(PlayerId) -> Option<Point>) -> bool {
        let in_play = !self.referee.waiting_for_kick_off;
        if in_play {
            self.take_kick(seen);
        }
        for player in &mut self.players {
            player.intent.run(&mut self.physics.bodies[player.body], dt);
        }
        self.physics.integration_parameters.dt = dt;
        self.physics.step();

        let ball = self.position(self.ball);
        if self.referee.sees_goal(ball) {
            return true;
        }
        let contested = self.players.iter().any(|player| self.position(player.body).distance(ball) < STUCK_RADIUS);
        if self.referee.sees_stuck_ball(ball, in_play && contested, dt) {
            let on_halfway_line = Vector::Y * self.dice.within(HALF.y / 2.0);
            self.drop_ball(on_halfway_line);
        }
        false
    }

    /// The nearest kicker wins the ball, so that the order of joining favours nobody.
    fn take_kick(&mut self, seen: impl Fn(PlayerId) -> Option<Point>) {
        let ball = self.position(self.ball);
        let kicker = (self.players.iter_mut())
            .filter(|player| player.intent.is_kicking())
            .map(|player| {
                let seen = player.human.as_ref().and_then(|human| seen(human.id));
                let ball = seen.map_or(ball, |Point { x, y }| Vector::new(x, y));
                (ball - self.physics.bodies[player.body].translation(), &mut player.intent)
            })
            .filter(|(to_ball, _)| to_ball.length() <= KICK_REACH)
            .min_by(|(a, _), (b, _)| a.length().total_cmp(&b.length()));
        if let Some((to_ball, intent)) = kicker {
            self.physics.bodies[self.ball].set_linvel(intent.kick(to_ball), true);
        }
    }

    fn drop_ball(&mut self, at: Vector) {
        pitch::place(&mut self.physics.bodies[self.ball], at);
        self.referee.restart();
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("World").field(&self.view()).finish()
    }
}

/// A random spot in the team's own half, clear of the walls, the halfway line and everything in `taken`.
fn free_spot(dice: &mut Dice, team: Team, taken: &[Vector]) -> Vector {
    let middle = Vector::X * -team.forward() * HALF.x / 2.0;
    let mut spot = middle;
    for _ in 0..MAX_SPOT_TRIES {
        spot = middle + Vector::new(dice.within(HALF.x / 2.0 - 2.5), dice.within(HALF.y - 2.5));
        if taken.iter().all(|other| other.distance(spot) > 2.0 * PLAYER_RADIUS) {
            break;
        }
    }
    spot
}
