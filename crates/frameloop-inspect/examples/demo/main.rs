//! Loops to inspect: `cargo run --release -p frameloop-inspect --example demo -- [ROOMS] [PORT] [EXHIBIT]...`.
//!
//! Beside the quiet rooms there are the exhibits that are named, or `none`. If none is named there are all of them,
//! unless there are 0 rooms. Set `INSPECT_TOKEN` to choose the token; otherwise the printed link has a random one.

mod flock;
mod pitch;
mod troubles;

use std::time::Duration;

use frameloop::{AnyHandle, BoxError, Builder, Host, Loop, Stage};
use frameloop_inspect::Inspector;

const EXHIBITS: [&str; 11] =
    ["pitch", "flock", "mill", "shop", "bank", "ledger", "vault", "wreck", "archive", "atlas", "long"];

fn spawn<S: Send + 'static>(builder: Builder<S>, host: &Host) -> Result<AnyHandle, BoxError> {
    Ok(builder.spawn_on(host)?.handle().erase())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut args = std::env::args().skip(1);
    let usage = |_| "usage: demo [ROOMS] [PORT] [EXHIBIT]..., the first two whole numbers";
    let rooms: usize = args.next().map_or(Ok(12), |text| text.parse()).map_err(usage)?;
    let port: u16 = args.next().map_or(Ok(7879), |text| text.parse()).map_err(usage)?;
    let mut exhibits: Vec<_> = args.collect();
    if exhibits.is_empty() && rooms > 0 {
        exhibits = EXHIBITS.map(String::from).into();
    }

    let host = Host::new();
    let mut inspector = Inspector::new()
        .host(&host)
        .show_state::<flock::Flock>()
        .show_state::<troubles::Atlas>()
        .show_state::<pitch::Pitch>()
        .show_state::<u64>();
    if let Ok(token) = std::env::var("INSPECT_TOKEN") {
        inspector = inspector.token(token);
    }
    let mut handles = Vec::new();
    for name in &exhibits {
        match name.as_str() {
            "pitch" => handles.push(pitch::spawn(name, &host)?),
            "flock" => handles.push(spawn(flock::builder().name(name), &host)?),
            "mill" => handles.push(spawn(troubles::mill().name(name), &host)?),
            "shop" => handles.push(spawn(troubles::shop().name(name), &host)?),
            "bank" => handles.push(spawn(troubles::bank().name(name), &host)?),
            "ledger" => handles.push(spawn(troubles::ledger().name(name), &host)?),
            "vault" => handles.push(spawn(troubles::vault().name(name), &host)?),
            "wreck" => {
                let handle = troubles::wreck(name)?;
                inspector = inspector.single(&handle);
                handles.push(handle);
            }
            "atlas" => handles.push(spawn(troubles::atlas().name(name), &host)?),
            "long" => handles.push(spawn(troubles::long_names(), &host)?),
            "archive" => {
                for handle in troubles::archive_and_lobby()? {
                    inspector = inspector.single(&handle);
                    handles.push(handle);
                }
            }
            "none" => {}
            _ => return Err(format!("no exhibit named {name:?} (known: {})", EXHIBITS.join(", ")).into()),
        }
    }
    for n in 1..=rooms {
        let room = Loop::builder(0_u64).name(format!("room-{n}")).system(Stage::Fixed, "count", |steps, _| *steps += 1);
        handles.push(spawn(room, &host)?);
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
