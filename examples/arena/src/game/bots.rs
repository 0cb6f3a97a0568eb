//! How bots play. Roles are dealt out anew at each thought, to whoever is best placed.

use rapier2d::prelude::Vector;

use super::pitch::{GOAL_WIDTH, HALF};
use super::player::{KICK_REACH, Team};
use super::world::World;

/// Bots run to where the ball will be this much later.
const LOOK_AHEAD_SECS: f32 = 0.15;
/// Bots slow down within this distance of their target, or they would overshoot it between thoughts.
const BRAKING_DISTANCE: f32 = 1.5;
/// Bots without a role stay this far from the ball, so that a big match is not one scrum.
const ELBOW_ROOM: f32 = 7.0;

impl World {
    /// Lets every bot decide where to run and whether to kick; meant for 10 Hz.
    pub fn think(&mut self) {
        self.think_for(Team::Red);
        self.think_for(Team::Blue);
    }

    fn think_for(&mut self, team: Team) {
        let ball_now = self.position(self.ball);
        let ball = (ball_now + self.physics.bodies[self.ball].linvel() * LOOK_AHEAD_SECS).clamp(-HALF, HALF);
        let goal = Vector::X * team.forward() * (HALF.x + 1.0);
        let shot = (goal + Vector::Y * self.dice.within(GOAL_WIDTH * 0.45) - ball_now).normalize_or_zero();

        let mut bots: Vec<_> = (self.players.iter_mut())
            .filter(|player| player.team == team && player.human.is_none())
            .map(|bot| (self.physics.bodies[bot.body].translation(), bot))
            .collect();
        let mut unassigned: Vec<_> = bots.iter().map(|(at, bot)| (bot.id, *at)).collect();
        let mut nearest_to = |spot: Vector| {
            let distance = |index: &usize| unassigned[*index].1.distance(spot);
            let index = (0..unassigned.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
            Some(unassigned.remove(index).0)
        };
        let chaser = nearest_to(ball - shot * 2.0);
        // A smaller team that kept a keeper back would hardly ever score.
        let keeper = if bots.len() >= 3 { nearest_to(-goal) } else { None };
        let supporter = nearest_to(ball);

        for (at, bot) in &mut bots {
            let target = match Some(bot.id) {
                _ if self.referee.waiting_for_kick_off => bot.home,
                id if id == chaser => chase(*at, ball, (goal - ball).normalize_or_zero()),
                id if id == keeper => (-goal).move_towards(ball, 4.0),
                id if id == supporter => support(ball, team),
                _ => hold_position(bot.home, ball, team),
            };
            bot.intent.steer = ((target - *at) / BRAKING_DISTANCE).clamp_length_max(1.0);
            let behind_the_ball = (ball_now - *at).dot(shot) > 0.0;
            if behind_the_ball {
                bot.intent.wind_up(Some(shot));
            }
        }
    }
}

/// Runs through the ball from behind, or first goes round it, so as not to push it the wrong way.
fn chase(at: Vector, ball: Vector, to_goal: Vector) -> Vector {
    let to_ball = (ball - at).normalize_or_zero();
    if to_ball.dot(to_goal) > 0.3 {
        return ball + to_ball;
    }
    let side = to_goal.perp() * to_goal.perp_dot(at - ball).signum();
    ball + (side - to_goal) * KICK_REACH
}

/// Waits for a rebound, ahead of the ball and on the other wing.
fn support(ball: Vector, team: Team) -> Vector {
    let spot = ball + Vector::new(6.0 * team.forward(), -8.0 * ball.y.signum());
    spot.clamp(-HALF + 5.0, HALF - 5.0)
}

/// Keeps the line-up's shape, stretched over the whole pitch and drifting with the ball.
fn hold_position(home: Vector, ball: Vector, team: Team) -> Vector {
    let spot = Vector::new((home.x + team.forward() * HALF.x / 2.0) * 1.6, home.y) + ball * 0.15;
    let away = spot - ball;
    ball + away.normalize_or(Vector::Y) * away.length().max(ELBOW_ROOM)
}
