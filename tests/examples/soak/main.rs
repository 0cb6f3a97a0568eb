//! Churns loops, commands, inputs, subscribers, faults and dropped futures in real time, and watches the memory.
//!
//! ```text
//! cargo run --release -p frameloop-tests --example soak -- [SECONDS]
//! ```
//!
//! It fails if a command is not answered, a state or an input is lost, a task is left, or memory grows.

#[path = "../../tests/simulator/dice.rs"]
#[expect(dead_code, reason = "only the simulator makes digests")]
mod dice;
mod room;

use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use frameloop::{BoxError, Host};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::dice::Dice;
use crate::room::{Counts, PATIENCE};

const DEFAULT_SECONDS: u32 = 120;

/// Below this the warm-up is too short for the allocator to settle. The most is 30 days.
const SECONDS: std::ops::RangeInclusive<u32> = 20..=2_592_000;

/// How many loops there are at any time, and how many of them last the whole run, to show a leak inside one loop.
const ROOMS: u64 = 200;
const LASTING_ROOMS: u64 = 8;

/// The first quarter of the samples is the warm-up. The second quarter is compared with the last.
const SAMPLES: u32 = 20;

/// The allocator's own drift stays well below this, and a leak of 100 bytes a loop passes it in the default run.
const MARGIN_KIB: u64 = 2_048;

fn main() -> ExitCode {
    let seconds = match std::env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [] => Some(DEFAULT_SECONDS),
        [text] => text.to_str().and_then(|text| text.parse().ok()).filter(|seconds| SECONDS.contains(seconds)),
        _ => None,
    };
    let Some(seconds) = seconds else {
        let (least, most) = SECONDS.into_inner();
        eprintln!("usage: soak [SECONDS], a whole number from {least} to {most} (default {DEFAULT_SECONDS})");
        return ExitCode::from(2);
    };
    match soak(Duration::from_secs(seconds.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("FAILED: {error}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main(worker_threads = 4)]
async fn soak(length: Duration) -> Result<(), BoxError> {
    let (host, counts, start) = (Host::new(), Arc::new(Counts::default()), Instant::now());
    let mut rooms = JoinSet::new();
    for index in 0..ROOMS {
        let (host, counts, end) = (host.clone(), counts.clone(), start + length);
        rooms.spawn(async move {
            let mut dice = Dice(index);
            while Instant::now() < end {
                room::play(&host, &mut dice, (index < LASTING_ROOMS).then_some(end), &counts).await?;
            }
            Ok::<_, BoxError>(())
        });
    }

    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    println!("seconds  resident KiB   tasks      loops    commands      inputs    faults  dropped futures");
    let mut samples = Vec::new();
    for sample in 1..=SAMPLES {
        sleep_until(start + length * sample / SAMPLES).await;
        while let Some(ended) = rooms.try_join_next() {
            ended??;
        }
        let (seconds, resident, tasks) = (start.elapsed().as_secs(), resident_kib()?, tasks());
        let [loops, commands, inputs, faults, dropped] =
            [&counts.loops, &counts.answers, &counts.inputs, &counts.faults, &counts.dropped].map(|n| n.load(Relaxed));
        println!(
            "{seconds:>7} {resident:>13} {tasks:>7} {loops:>10} {commands:>11} {inputs:>11} {faults:>9} {dropped:>16}"
        );
        samples.push(resident);
        let blink = async { host.pause_all().await.and(host.resume_all().await) };
        timeout(PATIENCE, blink).await.map_err(|_| "the host did not pause and resume")??;
    }

    while let Some(ended) = rooms.join_next().await {
        ended??;
    }
    timeout(PATIENCE, host.shutdown()).await.map_err(|_| "the host did not shut down")??;
    let drained = async {
        while tasks() > 0 {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, drained).await.map_err(|_| format!("{} tasks are left", tasks()))?;
    let [loops, states, answers] = [&counts.loops, &counts.states, &counts.answers].map(|n| n.load(Relaxed));
    println!("{answers} commands were answered, {states} states of {loops} came back, and no task is left");
    check_flat(&samples)
}

fn check_flat(samples: &[u64]) -> Result<(), BoxError> {
    let quarter = samples.len() / 4;
    let mean = |index: usize| samples[index * quarter..][..quarter].iter().sum::<u64>() / quarter as u64;
    let (early, late) = (mean(1), mean(3));
    println!("resident memory: {early} KiB after the warm-up, {late} KiB at the end (margin {MARGIN_KIB} KiB)");
    if late > early + MARGIN_KIB { Err(format!("memory grew by {} KiB", late - early).into()) } else { Ok(()) }
}

fn resident_kib() -> Result<u64, BoxError> {
    let text = match std::fs::read_to_string("/proc/self/status") {
        Ok(status) => status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or_default().to_owned(),
        Err(_) => {
            let ps = Command::new("ps").args(["-o", "rss=", "-p", &std::process::id().to_string()]).output();
            ps.map(|ps| String::from_utf8_lossy(&ps.stdout).into_owned()).unwrap_or_default()
        }
    };
    let kib = text.split_whitespace().next().and_then(|kib| kib.parse().ok());
    Ok(kib.ok_or("cannot read the resident memory: the soak needs /proc or ps")?)
}
