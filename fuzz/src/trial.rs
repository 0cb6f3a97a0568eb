//! Runs one input under paused time, with a bound on the work that it may rightly ask for.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use frameloop::{Builder, Stage, Tick};
use tokio_util::sync::CancellationToken;

const MAX_RUNS: u32 = 5_000;
/// Of real time. It ends a long frame in which the systems that count the runs are switched off.
const MAX_TIME: Duration = Duration::from_millis(500);
/// Of paused time, which gets this far only if nothing is left to wake the trial.
const HANG: Duration = Duration::from_secs(1 << 28);

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Ends a trial's loops. A valid file or request can ask for centuries of steps, and that is no fault.
#[derive(Clone, Default)]
pub struct Fuel {
    runs: Arc<AtomicU32>,
    spent: CancellationToken,
}

impl Fuel {
    /// Counts the loop's frames, and the steps of these schedules.
    pub fn limit<S: Send + 'static>(&self, builder: Builder<S>, schedules: &[&'static str]) -> Builder<S> {
        let burner = || {
            let fuel = self.clone();
            move |_: &mut S, tick: &mut Tick| {
                if fuel.runs.fetch_add(1, Ordering::Relaxed) > MAX_RUNS {
                    fuel.spent.cancel();
                    tick.stop();
                }
            }
        };
        let builder = builder.cancel_on(self.spent.clone()).system(Stage::Late, "fuel", burner());
        schedules.iter().fold(builder, |builder, name| builder.system(*name, format!("{name} fuel"), burner()))
    }

    pub fn is_spent(&self) -> bool {
        self.spent.is_cancelled()
    }
}

pub fn trial<T>(play: impl AsyncFnOnce(&Fuel) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let (fuel, (_running, ended)) = (Fuel::default(), mpsc::channel::<()>());
    let spent = fuel.spent.clone();
    thread::spawn(move || {
        if ended.recv_timeout(MAX_TIME) == Err(mpsc::RecvTimeoutError::Timeout) {
            spent.cancel();
        }
    });
    runtime.block_on(async { tokio::time::timeout(HANG, play(&fuel)).await.expect("it waits for ever") })
}

/// Adds an input to the corpus that `fuzz/run` has named.
pub fn seed(name: &str, input: &[u8]) {
    if let Some(corpus) = env::var_os("FRAMELOOP_CORPUS") {
        fs::write(Path::new(&corpus).join(name), input).unwrap();
    }
}
