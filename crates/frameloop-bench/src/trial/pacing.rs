//! How evenly one loop's frames come on an idle machine.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result};
use cpu_time::ProcessTime;
use frameloop::Rate;
use spin_sleep_util::MissedTickBehavior;

use super::{Readings, WARM_UP, with_runtime};
use crate::contender::Contender;
use crate::fleet::Spawner;
use crate::probe::{Probe, drift_ppm, period_errors_us};
use crate::stats::percentile;
use crate::work::{State, Trivial, Work};

pub fn run(contender: Contender, hz: u32, window: Duration) -> Result<Readings> {
    let rate = Rate::try_hz(hz)?;
    let probe = Probe::timing(rate, window);
    start(contender, rate, &probe)?;
    thread::sleep(WARM_UP);

    let (started, cpu) = (Instant::now(), ProcessTime::now());
    thread::sleep(window);
    let share = cpu.elapsed().div_duration_f64(started.elapsed());

    let mut marks = probe.marks();
    marks.retain(|mark| mark.ended >= started);
    let errors = period_errors_us(&marks, rate);
    let none = "the loop ran too few frames";
    Readings::new([
        ("p50_us", percentile(&errors, 50).context(none)?),
        ("p99_us", percentile(&errors, 99).context(none)?),
        ("drift_ppm", drift_ppm(&marks, rate).context(none)?.abs()),
        ("cpu_percent", share * 100.0),
    ])
}

fn start(contender: Contender, rate: Rate, probe: &Arc<Probe>) -> Result<()> {
    let mut state = State::new(Trivial::new(0), Some(probe.clone()));
    match contender {
        Contender::SpinSleep => {
            thread::spawn(move || {
                let mut interval = spin_sleep_util::interval_at(Instant::now() + rate.period(), rate.period())
                    .with_missed_tick_behavior(MissedTickBehavior::Burst);
                for number in 1..=u64::MAX {
                    interval.tick();
                    state.frame(number);
                }
            });
        }
        #[cfg(target_os = "linux")]
        Contender::Timerfd => with_runtime(|| {
            use futures_util::StreamExt;

            let origin = Instant::now();
            let mut interval = tokio_timerfd::Interval::new(origin + rate.period(), rate.period())?;
            tokio::spawn(async move {
                while let Some(Ok(())) = interval.next().await {
                    // It merges missed ticks without saying so, and counting them would show as drift.
                    state.frame(origin.elapsed().div_duration_f64(rate.period()) as u64);
                }
            });
            Ok(())
        })?,
        #[cfg(feature = "bevy")]
        Contender::Bevy => {
            let probe = probe.clone();
            thread::spawn(move || crate::bevy::run(rate, probe));
        }
        _ => mem::forget(with_runtime(|| Spawner::new(contender)?.spawn(state, rate))?),
    }
    Ok(())
}
