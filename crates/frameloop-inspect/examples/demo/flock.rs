//! A loop that does real work in every stage.

use frameloop::{Builder, Loop, Rate, Stage, Tick};
use serde::Serialize;

pub fn builder() -> Builder<Flock> {
    Loop::builder(Flock::new(220))
        .schedule("physics", Rate::hz(120))
        .schedule("ai", Rate::hz(10))
        .system(Stage::Early, "find centre", Flock::find_centre)
        .system("physics", "fly", Flock::fly)
        .system("physics", "collide", Flock::collide)
        .system("ai", "steer", Flock::steer)
        .system(Stage::Late, "check spacing", Flock::collide)
        .system(Stage::After, "publish", Flock::publish)
}

#[derive(Default, Serialize)]
pub struct Flock {
    centre: [f32; 2],
    closest_pair: f32,
    bytes_sent: usize,
    birds: Vec<Bird>,
}

#[derive(Clone, Copy, Serialize)]
struct Bird {
    position: [f32; 2],
    velocity: [f32; 2],
}

impl Flock {
    fn new(birds: u16) -> Self {
        let bird = |n: f32| Bird { position: [n.sin() * n, n.cos() * n], velocity: [n.cos(), -n.sin()] };
        Self { birds: (1..=birds).map(|n| bird(n.into())).collect(), ..Self::default() }
    }

    fn distances(&self) -> impl Iterator<Item = f32> {
        let between = |a: &Bird, b: &Bird| (a.position[0] - b.position[0]).hypot(a.position[1] - b.position[1]);
        self.birds.iter().enumerate().flat_map(move |(n, a)| self.birds[..n].iter().map(move |b| between(a, b)))
    }

    fn find_centre(&mut self, _: &mut Tick) {
        let mean =
            |axis: usize| self.birds.iter().map(|bird| bird.position[axis]).sum::<f32>() / self.birds.len() as f32;
        self.centre = [mean(0), mean(1)];
    }

    fn fly(&mut self, tick: &mut Tick) {
        for Bird { position, velocity } in &mut self.birds {
            *position = [0, 1].map(|axis| position[axis] + velocity[axis] * tick.delta_secs() as f32);
        }
    }

    fn collide(&mut self, _: &mut Tick) {
        self.closest_pair = self.distances().fold(f32::MAX, f32::min);
    }

    fn steer(&mut self, _: &mut Tick) {
        let mut distances: Vec<_> = self.distances().collect();
        distances.sort_by(f32::total_cmp);
        let pull = 1.0 / distances[distances.len() / 2].max(1.0);
        for Bird { position, velocity } in &mut self.birds {
            *velocity = [0, 1].map(|axis| velocity[axis] + (self.centre[axis] - position[axis]) * pull);
        }
    }

    fn publish(&mut self, _: &mut Tick) {
        const SPECTATORS: usize = 20;
        self.bytes_sent +=
            (0..SPECTATORS).flat_map(|_| serde_json::to_vec(&self.birds)).map(|json| json.len()).sum::<usize>();
    }
}
