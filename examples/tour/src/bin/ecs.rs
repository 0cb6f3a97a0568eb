//! The state can hold an ECS. Here a hecs world has a tower's arrows and the raiders who walk at it. The battle is handed
//! over to a new loop, as in a deploy, and then rewound.

use std::time::Duration;

use frameloop::{BoxError, Builder, Handle, Loop, Rate, Stage, Tick};
use hecs::{Entity, World};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Battle {
    #[serde(with = "saved_world")]
    pub world: World,
}

/// Metres from the tower, and metres a second away from it.
#[derive(Clone, Serialize, Deserialize)]
struct Motion {
    position: f64,
    velocity: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Raider {
    name: String,
    health: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Arrow;

mod saved_world {
    use hecs::{Entity, EntityBuilder, World};
    use serde::ser::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Arrow, Motion, Raider};

    #[derive(Serialize, Deserialize)]
    struct Saved {
        rows: Vec<Row>,
        /// The ids that the next entities will get.
        free: Vec<Entity>,
    }

    #[derive(Serialize, Deserialize)]
    struct Row {
        entity: Entity,
        motion: Option<Motion>,
        raider: Option<Raider>,
        arrow: Option<Arrow>,
    }

    pub fn serialize<S: Serializer>(world: &World, serializer: S) -> Result<S::Ok, S::Error> {
        let mut rows = Vec::new();
        for entity in world {
            let row = Row {
                entity: entity.entity(),
                motion: entity.get::<&Motion>().as_deref().cloned(),
                raider: entity.get::<&Raider>().as_deref().cloned(),
                arrow: entity.get::<&Arrow>().as_deref().cloned(),
            };
            let saved = [row.motion.is_some(), row.raider.is_some(), row.arrow.is_some()];
            if saved.into_iter().filter(|is_saved| *is_saved).count() < entity.len() {
                return Err(S::Error::custom("an entity has a component that Row lacks"));
            }
            rows.push(row);
        }
        rows.sort_by_key(|row| row.entity);
        Saved { rows, free: world.freelist().collect() }.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<World, D::Error> {
        let saved = Saved::deserialize(deserializer)?;
        let mut world = World::new();
        let mut components = EntityBuilder::new();
        for row in saved.rows {
            if let Some(motion) = row.motion {
                components.add(motion);
            }
            if let Some(raider) = row.raider {
                components.add(raider);
            }
            if let Some(arrow) = row.arrow {
                components.add(arrow);
            }
            world.spawn_at(row.entity, components.build());
        }
        world.set_freelist(&saved.free);
        Ok(world)
    }
}

fn shoot(battle: &mut Battle, _: &mut Tick) {
    battle.world.spawn((Arrow, Motion { position: 0.0, velocity: 32.0 }));
}

fn travel(battle: &mut Battle, tick: &mut Tick) {
    for motion in battle.world.query_mut::<&mut Motion>() {
        motion.position += motion.velocity * tick.delta_secs();
    }
}

/// A loaded world may be queried in another order, so the id breaks a tie.
fn nearest_raider(world: &mut World) -> Option<(Entity, f64)> {
    let raiders = world.query_mut::<(Entity, &Motion)>().with::<&Raider>();
    let positions = raiders.into_iter().map(|(raider, motion)| (raider, motion.position));
    positions.min_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)))
}

fn hit(Battle { world }: &mut Battle, tick: &mut Tick) -> Result<(), BoxError> {
    let Some((target, distance)) = nearest_raider(world) else { return Ok(()) };
    let arrows = world.query_mut::<(Entity, &Motion)>().with::<&Arrow>();
    let arrived = arrows.into_iter().filter(|(_, motion)| motion.position >= distance);
    let Some(arrow) = arrived.map(|(arrow, _)| arrow).min() else { return Ok(()) };
    world.despawn(arrow)?;

    let raider = world.query_one_mut::<&mut Raider>(target)?;
    raider.health -= 1;
    if raider.health == 0 {
        if !tick.is_replay() {
            println!("{:.2?}: the {} falls, {distance:.1} m from the tower", tick.elapsed(), raider.name);
        }
        world.despawn(target)?;
    }
    Ok(())
}

/// It runs in every step, so the outcome does not depend on the frame rate or the speed.
fn referee(battle: &mut Battle, tick: &mut Tick) {
    let verdict = match nearest_raider(&mut battle.world) {
        None => "the tower stands",
        Some((_, distance)) if distance <= 0.0 => "the tower falls",
        Some(_) => return,
    };
    println!("{verdict} after {} steps", tick.number());
    tick.stop();
}

pub(crate) fn game() -> Builder<Battle> {
    let mut world = World::new();
    for (name, health, position, velocity) in
        [("scout", 1, 24.0, -8.0), ("guard", 3, 32.0, -4.0), ("ogre", 6, 40.0, -2.0)]
    {
        world.spawn((Raider { name: name.into(), health }, Motion { position, velocity }));
    }
    Loop::builder(Battle { world })
        .paused()
        .speed(8.0)
        .keep_past(Duration::from_secs(10))
        .schedule("fixed", Rate::hz(64))
        .schedule("tower", Rate::hz(2))
        .system("tower", "shoot", shoot)
        .system(Stage::Fixed, "travel", travel)
        .try_system(Stage::Fixed, "hit", hit)
        .system(Stage::Fixed, "referee", referee)
}

async fn count_raiders(battle: &Handle<Battle>) -> Result<usize, BoxError> {
    Ok(battle.with(|battle| battle.world.query::<&Raider>().iter().count()).await?)
}

pub async fn run() -> Result<(), BoxError> {
    let old = game().spawn()?;
    old.handle().advance_frames(120).await?;
    let snapshot = old.handle().snapshot_and_stop().await?;

    let new = game().restore(snapshot).spawn()?;
    let battle = new.handle();
    println!("raiders after the restore: {}", count_raiders(&battle).await?);
    battle.advance_frames(120).await?;
    battle.rewind_to(150).await?;
    println!("raiders after the rewind: {}", count_raiders(&battle).await?);

    battle.resume().await?;
    println!("arrows still in the air: {}", new.join().await?.world.len());
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
