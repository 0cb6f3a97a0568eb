//! What a loop does in a frame, written once for frameloop's systems and for the peers.

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arena::game::{DEFAULT_BOTS, World};
use frameloop::{Builder, Loop, Rate, Stage};

use crate::probe::Probe;

/// The frame rate of every measure but pacing.
pub const RATE: Rate = Rate::hz(60);

pub trait Work: Sized + Send + 'static {
    fn new(seed: u64) -> Self;

    /// Adds the systems that come before After.
    fn systems(builder: Builder<State<Self>>) -> Builder<State<Self>>;

    /// What those systems do in the frame of this number, as a plain call.
    fn frame(&mut self, number: u64);

    /// The work of After.
    fn after(&mut self) {}
}

/// A loop's state, the same under every contender.
#[derive(Debug)]
pub struct State<W> {
    pub work: W,
    probe: Option<Arc<Probe>>,
}

impl<W: Work> State<W> {
    pub fn new(work: W, probe: Option<Arc<Probe>>) -> Self {
        Self { work, probe }
    }

    /// The loop as frameloop runs it.
    pub fn into_builder(self, rate: Rate) -> Builder<Self> {
        let hz = rate.as_hz();
        W::systems(Loop::builder(self).rate(rate)).system(Stage::After, "after", move |state, tick| {
            // A late frame covers several periods, so its number is not that of its deadline.
            state.after(|| (tick.real_elapsed().as_secs_f64() * hz).round() as u64);
        })
    }

    /// One whole frame, as a peer runs it.
    #[inline]
    pub fn frame(&mut self, number: u64) {
        self.work.frame(number);
        self.after(|| number);
    }

    #[inline]
    pub fn after(&mut self, served: impl FnOnce() -> u64) {
        self.work.after();
        if let Some(probe) = &self.probe {
            probe.end_frame(served);
        }
    }
}

/// Four systems, one in each stage, that count their runs.
#[derive(Debug)]
pub struct Trivial {
    pub runs: [u64; 4],
}

impl Trivial {
    #[inline]
    pub fn count(&mut self, stage: usize) {
        *black_box(&mut self.runs[stage]) += 1;
    }
}

impl Work for Trivial {
    fn new(_: u64) -> Self {
        Self { runs: [0; 4] }
    }

    fn systems(builder: Builder<State<Self>>) -> Builder<State<Self>> {
        builder
            .system(Stage::Early, "early", |state, _| state.work.count(0))
            .system(Stage::Fixed, "fixed", |state, _| state.work.count(1))
            .system(Stage::Late, "late", |state, _| state.work.count(2))
    }

    fn frame(&mut self, _: u64) {
        for stage in 0..3 {
            self.count(stage);
        }
    }

    fn after(&mut self) {
        self.count(3);
    }
}

/// Keeps its thread busy for [`Heavy::STEP`] in each step.
#[derive(Debug)]
pub struct Heavy;

impl Heavy {
    pub const STEP: Duration = Duration::from_micros(500);
}

impl Work for Heavy {
    fn new(_: u64) -> Self {
        Self
    }

    fn systems(builder: Builder<State<Self>>) -> Builder<State<Self>> {
        builder.system(Stage::Fixed, "burn", |state, tick| state.work.frame(tick.number()))
    }

    fn frame(&mut self, _: u64) {
        burn(Self::STEP);
    }
}

/// A match whose steps keep a thread busy for 10 µs (70% of them), 40 µs (25%) or 250 µs (5%), and for four times that in one
/// step of 97.
#[derive(Debug)]
pub struct Unequal {
    step: Duration,
    phase: u64,
}

impl Unequal {
    const SPIKE_EVERY: u64 = 97;

    /// How many take this many cores.
    pub fn count_for(cores: f64) -> usize {
        let mean_step: Duration = (0..20).map(|seed| Self::new(seed).step).sum::<Duration>() / 20;
        let spikes = 1.0 + 3.0 / Self::SPIKE_EVERY as f64;
        (cores / (mean_step.as_secs_f64() * spikes * RATE.as_hz())) as usize
    }
}

impl Work for Unequal {
    fn new(seed: u64) -> Self {
        let step_us = match seed * 7 % 20 {
            0 => 250,
            1..=5 => 40,
            _ => 10,
        };
        Self { step: Duration::from_micros(step_us), phase: seed * 31 }
    }

    fn systems(builder: Builder<State<Self>>) -> Builder<State<Self>> {
        builder.system(Stage::Fixed, "burn", |state, tick| state.work.frame(tick.number()))
    }

    fn frame(&mut self, number: u64) {
        burn(if (number + self.phase).is_multiple_of(Self::SPIKE_EVERY) { self.step * 4 } else { self.step });
    }
}

fn burn(time: Duration) {
    let started = Instant::now();
    while started.elapsed() < time {}
}

/// Blocks its thread for this long, half a second after its start and then once in every second.
#[derive(Debug)]
pub struct Blocker(pub Duration);

impl Blocker {
    pub const BLOCK: Duration = Duration::from_millis(200);
}

impl Work for Blocker {
    fn new(_: u64) -> Self {
        Self(Self::BLOCK)
    }

    fn systems(builder: Builder<State<Self>>) -> Builder<State<Self>> {
        builder.system(Stage::Fixed, "block", |state, tick| state.work.frame(tick.number()))
    }

    fn frame(&mut self, number: u64) {
        if number % 60 == 30 {
            std::thread::sleep(self.0);
        }
    }
}

/// An arena match between bots, in frames of [`RATE`]: physics at 120 Hz, AI at 10 Hz and the score at 1 Hz.
impl Work for World {
    fn new(seed: u64) -> Self {
        World::new(seed, DEFAULT_BOTS)
    }

    fn systems(builder: Builder<State<Self>>) -> Builder<State<Self>> {
        builder
            .schedule("physics", Rate::hz(120))
            .schedule("ai", Rate::hz(10))
            .schedule("score", Rate::hz(1))
            .system("physics", "integrate", |state, _| integrate(&mut state.work))
            .system("ai", "think", |state, _| state.work.think())
            .system("score", "keep score", |state, _| state.work.keep_score())
    }

    fn frame(&mut self, number: u64) {
        integrate(self);
        integrate(self);
        if number.is_multiple_of(6) {
            self.think();
        }
        if number.is_multiple_of(60) {
            self.keep_score();
        }
    }
}

fn integrate(world: &mut World) {
    if world.step_physics(1.0 / 120.0) {
        world.kick_off();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The work after 150 frames under frameloop, and under a peer.
    async fn both_ways<W: Work>() -> (W, W) {
        let game = State::new(W::new(7), None).into_builder(RATE).paused().spawn().unwrap();
        game.handle().advance_frames(150).await.unwrap();
        let mut peer = State::new(W::new(7), None);
        for number in 1..=150 {
            peer.frame(number);
        }
        (game.shutdown().await.unwrap().work, peer.work)
    }

    #[tokio::test]
    async fn both_sides_run_the_same_trivial_systems() {
        let (ours, theirs) = both_ways::<Trivial>().await;
        assert_eq!((ours.runs, theirs.runs), ([150; 4], [150; 4]));
    }

    #[test]
    fn unequal_matches_have_their_shares_and_fill_the_cores() {
        let count = |step_us| (0..100).filter(|seed| Unequal::new(*seed).step.as_micros() == step_us).count();
        assert_eq!(([10, 40, 250].map(count), Unequal::count_for(1.8)), ([70, 25, 5], 986));
    }

    #[tokio::test]
    async fn both_sides_play_the_same_match() {
        let (ours, theirs) = both_ways::<World>().await;
        assert_eq!(ours.checksum(), theirs.checksum());
        assert_eq!(ours.view().clock_secs, 2);
    }
}
