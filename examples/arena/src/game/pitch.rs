//! The pitch and the bodies on it. Lengths are metres from the centre spot, and the goals lie on the x axis.

use rapier2d::prelude::*;

/// From goal line to goal line.
pub const PITCH_LENGTH: f32 = 60.0;
/// From side wall to side wall.
pub const PITCH_WIDTH: f32 = 36.0;
/// From post to post.
pub const GOAL_WIDTH: f32 = 12.0;
/// From a goal line to the back of its net.
pub const GOAL_DEPTH: f32 = 3.0;
/// How far along both walls each corner is cut off, so that the ball rolls out of it.
pub const CORNER_CUT: f32 = 4.0;
/// The radius of bots and humans alike.
pub const PLAYER_RADIUS: f32 = 0.6;
/// The radius of the ball.
pub const BALL_RADIUS: f32 = 0.4;

/// The corner of the pitch where x and y are both positive.
pub(super) const HALF: Vector = Vector::new(PITCH_LENGTH / 2.0, PITCH_WIDTH / 2.0);

/// Far more than anything moves in a step, so that no crowd can squeeze a body through.
const WALL_THICKNESS: f32 = 5.0;

/// An empty pitch with its walls.
pub(super) fn build() -> PhysicsWorld {
    let mut physics = PhysicsWorld { gravity: Vector::ZERO, ..PhysicsWorld::default() };
    // Nothing is stacked and steps are short, so rapier's costlier defaults would buy nothing.
    physics.integration_parameters.num_solver_iterations = 2;
    physics.integration_parameters.max_ccd_substeps = 0;

    let (net, post) = (HALF.x + GOAL_DEPTH, GOAL_WIDTH / 2.0);
    let outer = Vector::new(net, HALF.y) + WALL_THICKNESS;
    let block = |from: Vector, to: Vector| {
        let half = (to - from).abs() / 2.0;
        ColliderBuilder::cuboid(half.x, half.y).translation(from.midpoint(to))
    };
    let mut add = |wall: ColliderBuilder| physics.insert_collider(wall.friction(0.0), None);
    for sign in [-1.0, 1.0] {
        add(block(Vector::new(-outer.x, HALF.y) * sign, outer * sign));
        add(block(Vector::new(net, -outer.y) * sign, outer * sign));
        for mirror in [Vector::new(sign, -1.0), Vector::new(sign, 1.0)] {
            add(block(Vector::new(HALF.x, post) * mirror, outer * mirror));
            // The triangle reaches well into both walls, so that it leaves no seam to wedge a body in.
            let tip = HALF + WALL_THICKNESS;
            let side = CORNER_CUT + 2.0 * WALL_THICKNESS;
            let [a, b, c] = [tip, tip - Vector::X * side, tip - Vector::Y * side].map(|point| point * mirror);
            add(ColliderBuilder::triangle(a, b, c));
        }
    }
    physics
}

pub(super) fn add_ball(physics: &mut PhysicsWorld) -> RigidBodyHandle {
    let shape = ColliderBuilder::ball(BALL_RADIUS).mass(1.0).friction(0.0);
    let bouncy = shape.restitution(0.7).restitution_combine_rule(CoefficientCombineRule::Max);
    physics.insert(sliding_body().linear_damping(0.7), bouncy).0
}

pub(super) fn add_player(physics: &mut PhysicsWorld) -> RigidBodyHandle {
    physics.insert(sliding_body(), ColliderBuilder::ball(PLAYER_RADIUS).mass(8.0).friction(0.0)).0
}

fn sliding_body() -> RigidBodyBuilder {
    RigidBodyBuilder::dynamic().lock_rotations().can_sleep(false)
}

/// Sets a body down at rest.
pub(super) fn place(body: &mut RigidBody, at: Vector) {
    body.set_translation(at, true);
    body.set_linvel(Vector::ZERO, true);
}
