//! A root is a group of systems with a state type of its own. Roots, systems and schedules have switches.

use std::time::Duration;

use frameloop::{BoxError, Handle, Loop, Rate, Root};

#[derive(Clone, Copy, Debug, Default)]
struct Farm {
    wheat: u32,
    eggs: u32,
}

#[derive(Default)]
struct Valley {
    north: Farm,
    south: Farm,
}

/// A plug-in that knows nothing of the valley.
fn farm(name: &str) -> Root<Farm> {
    Root::<Farm>::new(name)
        .system("hourly", "grow", |farm, _| farm.wheat += 1)
        .system("daily", "lay", |farm, _| farm.eggs += 1)
}

const HOUR: Duration = Duration::from_secs(3_600);

async fn pass_a_day(valley: &Handle<Valley>, what: &str) -> Result<(), BoxError> {
    valley.advance(24 * HOUR).await?;
    let (north, south) = valley.with(|valley| (valley.north, valley.south)).await?;
    println!("{what}: north {north:?}, south {south:?}");
    Ok(())
}

pub async fn run() -> Result<(), BoxError> {
    let game = Loop::builder(Valley::default())
        .paused()
        .schedule("hourly", Rate::every(HOUR))
        .schedule("daily", Rate::every(24 * HOUR))
        .mount(farm("north"), |valley| &mut valley.north)
        .mount(farm("south"), |valley| &mut valley.south)
        .spawn()?;
    let valley = game.handle();
    println!("systems: {:?}", Vec::from_iter(valley.systems().iter().map(|system| system.name())));
    pass_a_day(&valley, "all on").await?;

    valley.set_root_enabled("south", false).await?;
    pass_a_day(&valley, "root south off").await?;
    valley.set_root_enabled("south", true).await?;

    valley.set_system_enabled("north/lay", false).await?;
    pass_a_day(&valley, "system north/lay off").await?;
    valley.set_system_enabled("north/lay", true).await?;

    valley.set_schedule_enabled("hourly", false).await?;
    pass_a_day(&valley, "schedule hourly off").await?;
    valley.set_schedule_enabled("hourly", true).await?;

    pass_a_day(&valley, "all on, and nothing made up").await?;
    game.shutdown().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
