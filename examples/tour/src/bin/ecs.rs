//! The state can be an ECS. Here a hecs world holds a tower's arrows and the raiders who walk at it.

use frameloop::{BoxError, Loop, Rate, Stage, Tick};
use hecs::{Entity, World};

/// Metres from the tower, and metres a second away from it.
struct Motion {
    position: f64,
    velocity: f64,
}

struct Raider {
    name: &'static str,
    health: u32,
}

struct Arrow;

fn shoot(world: &mut World, _: &mut Tick) {
    world.spawn((Arrow, Motion { position: 0.0, velocity: 32.0 }));
}

fn travel(world: &mut World, tick: &mut Tick) {
    for motion in world.query_mut::<&mut Motion>() {
        motion.position += motion.velocity * tick.delta_secs();
    }
}

fn nearest_raider(world: &mut World) -> Option<(Entity, f64)> {
    let raiders = world.query_mut::<(Entity, &Motion)>().with::<&Raider>();
    raiders.into_iter().map(|(raider, motion)| (raider, motion.position)).min_by(|a, b| a.1.total_cmp(&b.1))
}

fn hit(world: &mut World, tick: &mut Tick) -> Result<(), BoxError> {
    let Some((target, distance)) = nearest_raider(world) else { return Ok(()) };
    let arrows = world.query_mut::<(Entity, &Motion)>().with::<&Arrow>();
    let Some((arrow, _)) = arrows.into_iter().find(|(_, motion)| motion.position >= distance) else { return Ok(()) };
    world.despawn(arrow)?;

    let raider = world.query_one_mut::<&mut Raider>(target)?;
    raider.health -= 1;
    if raider.health == 0 {
        println!("{:.2?}: the {} falls, {distance:.1} m from the tower", tick.elapsed(), raider.name);
        world.despawn(target)?;
    }
    Ok(())
}

/// It runs in every step, so the outcome does not depend on the frame rate or the speed.
fn referee(world: &mut World, tick: &mut Tick) {
    let verdict = match nearest_raider(world) {
        None => "the tower stands",
        Some((_, distance)) if distance <= 0.0 => "the tower falls",
        Some(_) => return,
    };
    println!("{verdict} after {} steps", tick.number());
    tick.stop();
}

pub async fn run() -> Result<(), BoxError> {
    let mut world = World::new();
    for (name, health, position, velocity) in
        [("scout", 1, 24.0, -8.0), ("guard", 3, 32.0, -4.0), ("ogre", 6, 40.0, -2.0)]
    {
        world.spawn((Raider { name, health }, Motion { position, velocity }));
    }
    let game = Loop::builder(world)
        .speed(8.0)
        .schedule("fixed", Rate::hz(64))
        .schedule("tower", Rate::hz(2))
        .system("tower", "shoot", shoot)
        .system(Stage::Fixed, "travel", travel)
        .try_system(Stage::Fixed, "hit", hit)
        .system(Stage::Fixed, "referee", referee)
        .spawn()?;

    println!("arrows still in the air: {}", game.join().await?.len());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
