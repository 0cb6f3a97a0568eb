//! A cluster to operate: `cargo run -p frameloop-inspect --features cluster --example nodes`.
//!
//! Three nodes run in this one process, on a SQLite file that is not kept. Of their matches, one fails the first time, one
//! falls asleep, and one has a result that cannot be paid.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use frameloop::{BoxError, Builder, Host, Loop, Stage};
use frameloop_cluster::{Node, Store};
use frameloop_inspect::Inspector;

fn room() -> Builder<u64> {
    Loop::builder(0).system(Stage::Fixed, "count", |steps, _| *steps += 1)
}

async fn join(database: &str, number: u8, has_failed: Arc<AtomicBool>) -> Result<Node, BoxError> {
    let fragile = move || {
        let has_failed = has_failed.clone();
        room().try_system(Stage::Late, "audit", move |_, tick| {
            let fails = tick.number() == 30 && !has_failed.swap(true, Ordering::Relaxed);
            if fails { Err("the books are off by one".into()) } else { Ok(()) }
        })
    };
    let builder = Node::builder(Store::connect(database).await?, &Host::new())
        .address(format!("game-{number}.example"))
        .kind("room", |_| Ok(room()))
        .kind("bank", move |_| Ok(fragile()))
        .kind("chess", |_| Ok(Loop::builder(0_u64).on_demand()))
        .kind("raffle", |_| Ok(room().stop_at(Duration::from_millis(100))))
        .on_finished("raffle", async |_| Err("the till is closed".into()))
        .sleep_after(Duration::from_secs(1));
    Ok(builder.join().await?)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let database = format!("sqlite:{}", folder.path().join("cluster.db").display());
    let has_failed = Arc::new(AtomicBool::new(false));

    // The first node gets all the rooms, so there is something to even out.
    let mut nodes = vec![join(&database, 8, has_failed.clone()).await?];
    for n in 1..=12 {
        nodes[0].spawn("room", &format!("room-{n}"), &()).await?;
    }
    for number in [9, 10] {
        nodes.push(join(&database, number, has_failed.clone()).await?);
    }
    for kind in ["bank", "chess", "raffle"] {
        nodes[0].spawn(kind, kind, &()).await?;
    }

    let mut servers = Vec::new();
    for node in &nodes {
        servers.push(Inspector::new().node(node).show_state::<u64>().serve(0)?);
    }
    println!("inspector: {}", servers[0].url());
    Ok(tokio::signal::ctrl_c().await?)
}
