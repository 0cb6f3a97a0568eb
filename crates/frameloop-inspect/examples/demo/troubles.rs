//! Loops that go wrong, or that are awkward to show.

use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{hint, thread};

use frameloop::{AnyHandle, BoxError, Builder, FaultPolicy, Gate, Input, Loop, Rate, Stage};
use serde::Serialize;

/// A fault pauses it after two seconds.
pub fn shop() -> Builder<u64> {
    Loop::builder(0).on_fault(FaultPolicy::Pause).try_system(Stage::Late, "settle trades", |_, tick| {
        if tick.number() == 120 { Err("no item named <b>sword</b>".into()) } else { Ok(()) }
    })
}

/// It starts paused, and a fault ends it in its 30th frame.
pub fn bank() -> Builder<u64> {
    Loop::builder(0).paused().try_system(Stage::Late, "audit", |_, tick| {
        if tick.number() == 30 { Err("the books are off by <i>one</i>".into()) } else { Ok(()) }
    })
}

/// Its disk is full from frame 60 until frame 600.
pub fn ledger() -> Builder<u64> {
    Loop::builder(0).system(Stage::Fixed, "count", |steps, _| *steps += 1).store_every(
        Duration::from_millis(200),
        async |snapshot| {
            if (60..600).contains(&snapshot.frame()) { Err("the <b>disk</b> is full".into()) } else { Ok(()) }
        },
    )
}

/// Its gate is shut, like that of a node which cannot renew its lease.
pub fn vault() -> Builder<u64> {
    Loop::builder(0).gate(&Gate::new()).system(Stage::Fixed, "count", |steps, _| *steps += 1)
}

/// It is abandoned as soon as it is paused, as if another node had taken its match.
pub fn wreck(name: &str) -> Result<AnyHandle, BoxError> {
    let handle = Loop::builder(0_u64).name(name).spawn()?.handle();
    let watched = handle.clone();
    tokio::spawn(async move {
        while !watched.status().is_paused() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        watched.abandon();
    });
    Ok(handle.erase())
}

/// A step takes 30 µs on any machine, so it cannot keep up beyond 33,000 Hz.
pub fn mill() -> Builder<u64> {
    fn work(micros: u64) {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(micros) {
            hint::spin_loop();
        }
    }
    Loop::builder(0)
        .schedule("wheel", Rate::hz(120))
        .schedule("bell", Rate::hz(10))
        .system(Stage::Early, "open sluice", |_, _| {})
        .system("wheel", "grind", |turns, _| {
            work(30);
            *turns += 1;
        })
        .system("bell", "ring", |_, _| {})
        .system(Stage::After, "sweep", |_, _| work(500))
}

#[derive(Serialize)]
pub struct Atlas {
    visits: u64,
    tiles: Vec<u32>,
}

/// Its state is some 5 MB of JSON.
pub fn atlas() -> Builder<Atlas> {
    let tiles = (0..500_000_u32).map(|n| n.wrapping_mul(2_654_435_761)).collect();
    Loop::builder(Atlas { visits: 0, tiles }).system(Stage::Fixed, "visit", |atlas, _| atlas.visits += 1)
}

/// Every name in it is as long as a name can be, with nowhere to break it.
pub fn long_names() -> Builder<u64> {
    let long = |start: &str| format!("{start:W<256}");
    Loop::builder(0)
        .name(long("<b>/long?#"))
        .schedule(long("schedule"), Rate::hz(20))
        .system(long("schedule").as_str(), long("system"), |steps, _| *steps += 1)
        .on_input(Stage::Early, &Input::<()>::new(&long("input")[..240], 8), |_, (), _| {})
}

/// Two loops on one thread. After a second the archive blocks it for good, which stalls the lobby.
pub fn archive_and_lobby() -> Result<[AnyHandle; 2], BoxError> {
    let archive = Loop::builder(()).name("archive").system(Stage::After, "save", |(), tick| {
        while tick.elapsed() >= Duration::from_secs(1) {
            thread::park();
        }
    });
    let lobby = Loop::builder(()).name("lobby").system(Stage::Fixed, "chat", |(), _| {});
    let (spawned, handles) = mpsc::channel();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    thread::spawn(move || {
        runtime.block_on(async {
            spawned.send([archive, lobby].map(|builder| builder.spawn().map(|game| game.handle().erase()))).ok();
            std::future::pending::<()>().await;
        });
    });
    let [archive, lobby] = handles.recv()?;
    Ok([archive?, lobby?])
}
