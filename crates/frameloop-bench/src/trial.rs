//! One contender at one job, in a process of its own, so that it inherits no heap, timer or thread from another.

mod cluster;
mod fed;
mod flat_out;
mod many;
mod neighbours;
mod net;
mod pacing;
mod past;
mod recording;
mod saving;
mod seats;

use std::collections::BTreeMap;
use std::mem;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use arena::game::World;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use tokio::runtime::{self, Runtime};

pub use self::cluster::{POSTGRES, Scene, serve_as_node};
pub use self::fed::INPUTS_PER_FRAME;
pub use self::many::{HEAVY_PER_CORE, LIGHT_LOOPS};
pub use self::net::{NetScene, Views, serve_rooms};
pub use self::recording::LIVE_MATCHES;
use crate::contender::Contender;
use crate::fleet::Spawner;
use crate::os;
use crate::work::{Trivial, Unequal};

/// Long enough for caches, allocators and learnt margins to settle, and for the backlog of the start to clear.
const WARM_UP: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub contender: Contender,
    pub job: Job,
    /// How long it is measured, after the warm-up.
    pub window: Duration,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Job {
    Pacing { hz: u32 },
    FlatOut,
    Lateness { load: Load, loops: usize },
    Cpu { load: Load, loops: usize },
    Fed { loops: usize, yields: bool },
    Memory { loops: usize },
    Paused { loops: usize },
    Churn { others: usize },
    Mixed,
    Blocked { hangs: bool },
    RecordingFlatOut,
    RecordingLive,
    RecordingMany { loops: usize },
    SaveMany { loops: usize },
    SaveLarge { megabytes: usize },
    Seats { seats: u64 },
    KeepPast,
    Rewinds { count: u64 },
    Seeks { minutes: u64 },
    Cluster(Scene),
    Net(NetScene),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ValueEnum)]
pub enum Load {
    /// Four systems that count their runs
    Trivial,
    /// An arena match between six bots
    Arena,
    /// Matches of 10, 40 or 250 µs a step
    Unequal,
}

/// What a trial found, by names that end in their unit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Readings(BTreeMap<String, f64>);

impl Readings {
    fn new<const N: usize>(readings: [(&str, f64); N]) -> Result<Self> {
        for (name, value) in readings {
            ensure!(value.is_finite(), "the trial ran too few frames to give {name}");
        }
        Ok(Self(readings.map(|(name, value)| (name.to_owned(), value)).into()))
    }

    pub fn get(&self, name: &str) -> Result<f64> {
        self.0.get(name).copied().with_context(|| format!("the trial gave no {name}"))
    }
}

impl Trial {
    pub fn run_in_child(&self) -> Result<Readings> {
        let child = Command::new(os::own_program()?).arg("trial").arg(serde_json::to_string(self)?).output()?;
        let complaint = String::from_utf8_lossy(&child.stderr);
        ensure!(child.status.success(), "{self:?} failed ({}): {}", child.status, complaint.trim());
        eprint!(".");
        Ok(serde_json::from_slice(&child.stdout)?)
    }

    /// Leaves its loops running for the process's exit to end, because an overloaded fleet is slow to shut down.
    pub fn run_here(&self) -> Result<Readings> {
        let Self { contender, job, window } = *self;
        ensure!(contender.is_built(), "{} is not in this build: Bevy needs --features bevy", contender.label());
        let on_runtime = |job: &dyn Fn(&Spawner) -> Result<Readings>| with_runtime(|| job(&Spawner::new(contender)?));
        match job {
            Job::Pacing { hz } => pacing::run(contender, hz, window),
            Job::FlatOut => flat_out::run(contender, window),
            Job::Lateness { load, loops } => on_runtime(&|spawner| match load {
                Load::Trivial => many::lateness::<Trivial>(spawner, loops, window),
                Load::Arena => many::lateness::<World>(spawner, loops, window),
                Load::Unequal => many::lateness::<Unequal>(spawner, loops, window),
            }),
            Job::Cpu { load, loops } => on_runtime(&|spawner| match load {
                Load::Trivial => many::cpu::<Trivial>(spawner, loops, window),
                Load::Arena => many::cpu::<World>(spawner, loops, window),
                Load::Unequal => many::cpu::<Unequal>(spawner, loops, window),
            }),
            #[cfg(feature = "bevy")]
            Job::Memory { loops } if contender == Contender::Bevy => many::bevy_memory(loops),
            Job::Memory { loops } => on_runtime(&|spawner| many::memory(spawner, loops)),
            Job::Paused { loops } => on_runtime(&|spawner| many::paused(spawner, loops, window)),
            Job::Churn { others } => on_runtime(&|spawner| many::churn(spawner, others, window)),
            Job::Mixed => on_runtime(&|spawner| many::mixed(spawner, window)),
            Job::Fed { loops, yields } => on_runtime(&|spawner| fed::cpu(spawner, loops, yields, window)),
            Job::Blocked { hangs } => on_runtime(&|spawner| neighbours::blocked(spawner, hangs, window)),
            Job::RecordingFlatOut => on_this_thread(recording::flat_out(window)),
            Job::RecordingLive => with_runtime(|| recording::live(window)),
            Job::RecordingMany { loops } => with_runtime(|| saving::recorded(loops, window)),
            Job::SaveMany { loops } => with_runtime(|| saving::many(contender, loops)),
            Job::SaveLarge { megabytes } => with_runtime(|| saving::large(megabytes, window)),
            Job::Seats { seats } => on_this_thread(seats::step(seats, window)),
            Job::Net(scene) => net::run(contender, scene, window),
            Job::KeepPast => on_this_thread(past::keeping(window)),
            Job::Rewinds { count } => on_this_thread(past::rewinds(count)),
            Job::Seeks { minutes } => on_this_thread(past::seeks(minutes)),
            Job::Cluster(scene) => on_this_thread(cluster::run(contender, scene, window)),
        }
    }
}

/// Runs `job` on this thread, beside the runtime that `#[tokio::main]` would give: a worker for each core.
fn with_runtime<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    let runtime = Runtime::new()?;
    let outcome = {
        let _entered = runtime.enter();
        job()
    };
    mem::forget(runtime);
    outcome
}

fn on_this_thread<T>(job: impl Future<Output = Result<T>>) -> Result<T> {
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(job)
}
