//! Runs a range of seeds on all cores, and watches for one that never returns.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::coverage::Coverage;

const DEFAULT_COUNT: u64 = 400;

/// A run stops early after this many, since one bug tends to fail thousands of seeds.
const MAX_FAILURES: usize = 5;

pub type CheckSeed = fn(u64, &mut Coverage) -> Result<(), String>;

/// The seeds that the values of `FRAMELOOP_SEED` and `FRAMELOOP_SEEDS` ask for.
pub fn seeds(first: Option<&str>, count: Option<&str>) -> Result<RangeInclusive<u64>, String> {
    let number = |name: &str, text: Option<&str>, least: u64, default: u64| match text {
        None => Ok(default),
        Some(text) => (text.trim().parse().ok().filter(|number| *number >= least))
            .ok_or_else(|| format!("{name} is {text:?}, but must be a whole number from {least} to {}", u64::MAX)),
    };
    let (first, count) = (number("FRAMELOOP_SEED", first, 0, 0)?, number("FRAMELOOP_SEEDS", count, 1, DEFAULT_COUNT)?);
    let too_many = || format!("{count} seeds from {first} on pass the last seed, {}: ask for fewer", u64::MAX);
    Ok(first..=first.checked_add(count - 1).ok_or_else(too_many)?)
}

/// Each failure comes with its seed and the command that repeats it. A seed that takes over `patience` is one.
pub fn run(seeds: RangeInclusive<u64>, patience: Duration, check: CheckSeed) -> Result<Coverage, Vec<String>> {
    let seeds = Arc::new(Mutex::new(seeds));
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    let running = Arc::new(Mutex::new(vec![None; workers]));
    let (report, reports) = channel();
    // They are never joined, since a thread that hangs cannot be stopped.
    for worker in 0..workers {
        let (seeds, running, report) = (seeds.clone(), running.clone(), report.clone());
        std::thread::spawn(move || {
            let next_seed = || seeds.lock().unwrap().next();
            while let Some(seed) = next_seed() {
                running.lock().unwrap()[worker] = Some((seed, Instant::now()));
                let mut coverage = Coverage::NONE;
                let result = catch_unwind(AssertUnwindSafe(|| check(seed, &mut coverage)));
                let result = result.unwrap_or_else(|_| Err("it panicked, with the message above".into()));
                running.lock().unwrap()[worker] = None;
                if report.send((seed, result.map(|()| coverage))).is_err() {
                    return;
                }
            }
        });
    }
    drop(report);

    let (mut total, mut failures) = (Coverage::NONE, Vec::new());
    while failures.len() < MAX_FAILURES {
        match reports.recv_timeout(patience / 10) {
            Ok((_, Ok(coverage))) => total.add(&coverage),
            Ok((seed, Err(broken))) => failures.push(failure(seed, &broken)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if let Some((seed, _)) = running.lock().unwrap().iter().flatten().find(|(_, since)| since.elapsed() > patience)
        {
            failures.push(failure(*seed, &format!("it is still running after {patience:?} of real time")));
            break;
        }
    }
    if failures.is_empty() { Ok(total) } else { Err(failures) }
}

fn failure(seed: u64, broken: &str) -> String {
    format!(
        "seed {seed} failed: {broken}\n\
         repeat it with: FRAMELOOP_SEED={seed} FRAMELOOP_SEEDS=1 cargo test -p frameloop-tests --test simulator\n"
    )
}
