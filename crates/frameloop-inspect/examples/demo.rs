//! Loops to inspect: `cargo run --release -p frameloop-inspect --example demo -- [ROOMS] [PORT]`.
//!
//! Beside the quiet rooms there is a flock that does real work, a loop that has a fault, and one that gets stuck. With
//! 0 rooms there is no loop at all. Set `INSPECT_TOKEN` to require a token.

use std::time::Duration;

use frameloop::{BoxError, FaultPolicy, Host, Loop, Rate, Stage, Tick};
use frameloop_inspect::Inspector;
use serde::Serialize;

#[derive(Default, Serialize)]
struct Flock {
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

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut args = std::env::args().skip(1);
    let usage = |_| "usage: demo [ROOMS] [PORT], both whole numbers";
    let rooms: usize = args.next().map_or(Ok(12), |text| text.parse()).map_err(usage)?;
    let port: u16 = args.next().map_or(Ok(7879), |text| text.parse()).map_err(usage)?;

    let host = Host::new();
    let mut inspector = Inspector::new().host(&host).show_state::<Flock>().show_state::<u64>();
    if let Ok(token) = std::env::var("INSPECT_TOKEN") {
        inspector = inspector.token(token);
    }
    let mut handles = Vec::new();
    if rooms > 0 {
        let flock = Loop::builder(Flock::new(220))
            .name("flock")
            .schedule("physics", Rate::hz(120))
            .schedule("ai", Rate::hz(10))
            .system(Stage::Early, "find centre", Flock::find_centre)
            .system("physics", "fly", Flock::fly)
            .system("physics", "collide", Flock::collide)
            .system("ai", "steer", Flock::steer)
            .system(Stage::Late, "check spacing", Flock::collide)
            .system(Stage::After, "publish", Flock::publish);
        let shop = Loop::builder(0_u64).name("shop").on_fault(FaultPolicy::Pause).try_system(
            Stage::Late,
            "settle trades",
            |_, tick| if tick.number() == 120 { Err("no item named <b>sword</b>".into()) } else { Ok(()) },
        );
        let archive = Loop::builder(()).name("archive").own_thread().system(Stage::After, "save", |(), tick| {
            if tick.number() % 120 == 0 {
                std::thread::sleep(Duration::from_secs(60));
            }
        });
        let archive = archive.spawn()?.handle();
        inspector = inspector.single(&archive);
        handles.extend([
            flock.spawn_on(&host)?.handle().erase(),
            shop.spawn_on(&host)?.handle().erase(),
            archive.erase(),
        ]);
    }
    for n in 1..=rooms {
        let room = Loop::builder(0_u64).name(format!("room-{n}")).system(Stage::Fixed, "count", |steps, _| *steps += 1);
        handles.push(room.spawn_on(&host)?.handle().erase());
    }
    println!("inspector: {}", inspector.serve(port)?.url());

    // These lines show what watching costs the loops.
    loop {
        let before = host.stats();
        tokio::time::sleep(Duration::from_secs(5)).await;
        let stats = host.stats().since(&before);
        println!("lateness: {:?}, dropped: {:?}", stats.lateness(), stats.dropped());
    }
}
