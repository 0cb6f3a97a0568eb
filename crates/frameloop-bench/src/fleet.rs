//! Starts any number of loops for frameloop or for the hand-written peer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use frameloop::{Host, Loop, Pacing, Rate};

use crate::contender::Contender;
use crate::hand_written::HandWritten;
use crate::phases::Phases;
use crate::probe::Probe;
use crate::work::{RATE, State, Work};

/// How many loops of a fleet carry a probe. It gives 30,000 samples a second, and spares the other loops the clock
/// reading, which would be a large part of a trivial frame.
const PROBES: usize = 512;

/// Starts loops on the current runtime.
#[derive(Clone, Debug)]
pub enum Spawner {
    Host(Host),
    Plain,
    HandWritten,
}

#[derive(Debug)]
pub enum Running<W> {
    Frameloop(Loop<State<W>>),
    HandWritten(HandWritten<W>),
}

/// A loop that carries a probe.
#[derive(Debug)]
pub struct Watched {
    pub probe: Arc<Probe>,
    pub origin: Instant,
}

#[derive(Debug)]
pub struct Fleet<W> {
    pub loops: Vec<Running<W>>,
    pub watched: Vec<Watched>,
}

/// When the loops of a fleet start.
#[derive(Clone, Copy, Debug)]
pub enum Starts {
    /// Evenly over the period, as matches that begin at any time do.
    Spread,
    /// Back to back, so that they all fall due together.
    Together,
}

impl Spawner {
    pub fn new(contender: Contender) -> Result<Self> {
        Ok(match contender {
            Contender::Host => Self::Host(Host::builder().build()?),
            Contender::Precise => Self::Host(Host::builder().pacing(Pacing::Precise).build()?),
            Contender::Spawn => Self::Plain,
            Contender::HandWritten => Self::HandWritten,
            _ => bail!("{} runs no fleet of loops: choose host, precise, spawn or hand-written", contender.label()),
        })
    }

    /// Returns the loop, and the instant that its deadlines count from. frameloop reads the clock a little later, inside
    /// `spawn`; that microsecond or so counts against it.
    pub fn spawn<W: Work>(&self, state: State<W>, rate: Rate) -> Result<(Running<W>, Instant)> {
        if let Self::HandWritten = self {
            let origin = Instant::now();
            return Ok((Running::HandWritten(HandWritten::spawn(state, origin, rate.period())), origin));
        }
        let builder = state.into_builder(rate);
        let origin = Instant::now();
        let game = if let Self::Host(host) = self { builder.spawn_on(host) } else { builder.spawn() };
        Ok((Running::Frameloop(game?), origin))
    }

    /// Starts `count` loops at [`RATE`], of which a sample get what `probe` gives. It blocks the thread.
    pub fn fleet<W: Work>(
        &self,
        count: usize,
        starts: Starts,
        probe: impl Fn() -> Option<Arc<Probe>>,
    ) -> Result<Fleet<W>> {
        let sample = sample(count);
        let prepare = |index| (W::new(index as u64), sample.contains(&index).then(&probe).flatten());
        let prepared: Vec<_> = (0..count).map(prepare).collect();

        let mut fleet = Fleet { loops: Vec::with_capacity(count), watched: Vec::new() };
        let mut phases = Phases::new(count, RATE.period());
        for (work, probe) in prepared {
            if let Starts::Spread = starts {
                phases.wait();
            }
            let (running, origin) = self.spawn(State::new(work, probe.clone()), RATE)?;
            fleet.loops.push(running);
            fleet.watched.extend(probe.map(|probe| Watched { probe, origin }));
        }
        Ok(fleet)
    }
}

impl<W: Work> Running<W> {
    pub async fn pause(&self) -> Result<()> {
        match self {
            Self::Frameloop(game) => Ok(game.handle().pause().await.map(drop)?),
            Self::HandWritten(game) => game.pause().await,
        }
    }

    pub async fn shutdown(self) -> Result<State<W>> {
        match self {
            Self::Frameloop(game) => Ok(game.shutdown().await?),
            Self::HandWritten(game) => game.shutdown().await,
        }
    }
}

/// Which loops carry a probe. Steps of the golden ratio cover the fleet evenly, and unlike a stride cannot fall in with
/// the way that a host deals loops out.
fn sample(count: usize) -> HashSet<usize> {
    if count <= PROBES {
        return (0..count).collect();
    }
    (0..PROBES).map(|step| ((step as f64 * 0.618_033_988_749_895).fract() * count as f64) as usize).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sample_is_all_of_a_small_fleet_and_reaches_every_set_of_a_large_one() {
        assert_eq!(sample(3), HashSet::from([0, 1, 2]));
        let large = sample(PROBES * 256);
        assert_eq!(large.len(), PROBES);
        assert_eq!(large.iter().map(|index| index % 16).collect::<HashSet<_>>().len(), 16);
    }
}
