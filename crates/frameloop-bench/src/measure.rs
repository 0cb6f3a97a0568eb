//! The measures, and how they repeat their trials.

mod cluster;
mod cost;
mod held;
mod net;
mod past;
mod saving;
mod timing;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::contender::Contender;
use crate::effort::Effort;
use crate::report::{Figure, Row};
use crate::stats::median;
use crate::trial::{Job, POSTGRES, Readings, Trial};

/// A loop is held while 99 deadlines in 100 are met within this.
const HELD_WITHIN_US: f64 = 5_000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Measure {
    /// Period error, drift and CPU share of one 60 Hz loop
    #[value(name = "pacing-60")]
    Pacing60,
    /// The same at 128 Hz
    #[value(name = "pacing-128")]
    Pacing128,
    /// One frame of four trivial systems, flat out
    Frame,
    /// How many 60 Hz loops are held
    Held,
    /// CPU per frame at 100 to 10,000 loops
    Cpu,
    /// CPU per frame with inputs and an async system
    Fed,
    /// Memory per loop
    Memory,
    /// How many arena matches are held
    Arena,
    /// Wake-ups of 10,000 paused loops
    Paused,
    /// Spawning and ending a loop among 100 and 100,000 others
    Churn,
    /// Lateness of light loops beside heavy ones
    Mixed,
    /// Lateness of matches of unequal cost, at 70 to 90% of the cores
    Unequal,
    /// The longest gap in light loops, beside one that blocks or hangs
    Neighbours,
    /// What recording adds to an arena frame
    Recording,
    /// Saving, restoring and recording 10,000 loops, and saving a 100 MB state beside light ones
    Saving,
    /// A step that serves 100 seats
    Seats,
    /// Keeping an arena match's past, rewinding it, and seeking in an hour of one
    Past,
    /// Bytes and CPU for views, beside @colyseus/schema, which needs `npm ci`
    Views,
    /// WebSocket players, their memory, and the gap when their match moves
    Players,
    /// Moves, a drain and a takeover on the PostgreSQL that FRAMELOOP_POSTGRES names
    Cluster,
    /// A node beside a million sleeping matches on that PostgreSQL, and beside 100,000 in SQLite
    Sleeping,
}

impl Measure {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    /// Whether it is taken when none is named.
    pub fn is_default(self) -> bool {
        !matches!(self, Self::Cluster | Self::Sleeping) || std::env::var_os(POSTGRES).is_some()
    }

    pub fn name(self) -> String {
        self.to_possible_value().expect("no measure is skipped").get_name().to_owned()
    }

    pub fn take(self, effort: Effort) -> Result<Vec<Figure>> {
        match self {
            Self::Pacing60 => timing::pacing(effort, 60),
            Self::Pacing128 => timing::pacing(effort, 128),
            Self::Frame => cost::frame(effort),
            Self::Held => held::loops(effort),
            Self::Cpu => cost::cpu(effort),
            Self::Fed => cost::fed(effort),
            Self::Memory => cost::memory(effort),
            Self::Arena => held::matches(effort),
            Self::Paused => timing::paused(effort),
            Self::Churn => cost::churn(effort),
            Self::Mixed => timing::mixed(effort),
            Self::Unequal => timing::unequal(effort),
            Self::Neighbours => timing::neighbours(effort),
            Self::Recording => cost::recording(effort),
            Self::Saving => saving::saving(effort),
            Self::Seats => cost::seats(effort),
            Self::Past => past::past(effort),
            Self::Views => net::views(effort),
            Self::Players => net::players(effort),
            Self::Cluster => cluster::cluster(effort),
            Self::Sleeping => cluster::sleeping(effort),
        }
    }
}

impl Effort {
    fn trial(self, contender: Contender, job: Job, secs: f64) -> Trial {
        Trial { contender, job, window: Duration::from_secs_f64(secs * self.stretch) }
    }

    /// Runs the same job for each contender that is in this build.
    fn compare(self, contenders: &[Contender], job: Job, secs: f64) -> Result<Series> {
        self.interleave(contenders.iter().map(|&contender| self.trial(contender, job, secs)))
    }

    /// Runs the trials in turns, each round starting one further on, so that a noisy spell falls on all alike.
    fn interleave(self, trials: impl IntoIterator<Item = Trial>) -> Result<Series> {
        let built = trials.into_iter().filter(|trial| trial.contender.is_built());
        let mut series: Vec<_> = built.map(|trial| (trial, Vec::new())).collect();
        let count = series.len();
        for round in 0..self.rounds as usize {
            for turn in 0..count {
                let (trial, readings) = &mut series[(round + turn) % count];
                readings.push(trial.run_in_child()?);
            }
        }
        Ok(Series(series))
    }
}

/// Trials, each with its readings of every round.
struct Series(Vec<(Trial, Vec<Readings>)>);

impl Series {
    /// A figure with a row for each trial: the median of this reading.
    fn figure(&self, reading: &str, title: impl Into<String>, unit: &'static str) -> Result<Figure> {
        let row = |(trial, rounds): &(Trial, Vec<Readings>)| {
            let values = rounds.iter().map(|readings| readings.get(reading)).collect::<Result<Vec<_>>>()?;
            let row = Row::new(trial.contender, median(&values).context("no round was run")?);
            Ok(Row { trials: values, ..row })
        };
        Ok(Figure::new(title, unit, self.0.iter().map(row).collect::<Result<_>>()?))
    }
}
