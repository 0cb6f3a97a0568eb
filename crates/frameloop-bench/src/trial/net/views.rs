//! Entities at 5 m/s, seen 30 times a second. `colyseus.js` does the same.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use frameloop_net::Quantized;
use frameloop_net::wire::{ViewDecoder, ViewEncoder};
use serde::{Deserialize, Serialize};

use crate::probe::micros;
use crate::trial::Readings;

const STRIDE: f32 = 5.0 / 30.0;

/// Headings come from a table, so that neither side is timed for its sines.
const HEADINGS: usize = 1_021;

/// All turn back after so many views, which keeps them in the peer's range.
const VIEWS_EACH_WAY: usize = 300;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Views {
    pub entities: usize,
    pub viewers: usize,
    /// How many each viewer sees.
    pub seen: usize,
    pub moving: usize,
    /// Whether they take a new heading for each view.
    pub turns: bool,
    /// `f32`s, and not centimetres.
    pub is_exact: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Entity<T> {
    x: T,
    y: T,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct View<T> {
    entities: BTreeMap<u32, Entity<T>>,
}

impl Views {
    pub fn run(self, window: Duration) -> Result<Readings> {
        if self.is_exact { self.run_with::<f32>(window) } else { self.run_with::<Quantized<100>>(window) }
    }

    /// A round is timed from moving the bodies to having each viewer's bytes, and includes making and dropping the views.
    fn run_with<T>(self, window: Duration) -> Result<Readings>
    where
        T: From<f32> + Serialize + for<'de> Deserialize<'de> + PartialEq,
    {
        let mut dice = fastrand::Rng::with_seed(1);
        let headings = (0..HEADINGS).map(|_| (dice.f32() * std::f32::consts::TAU).sin_cos());
        let strides = Vec::from_iter(headings.map(|(sin, cos)| [cos * STRIDE, sin * STRIDE]));
        let mut bodies =
            Vec::from_iter((0..self.entities).map(|_| [100.0 + dice.f32() * 100.0, 100.0 + dice.f32() * 100.0]));
        let view = |bodies: &[[f32; 2]], viewer: usize| {
            let first = viewer * (self.entities - self.seen) / self.viewers;
            let seen = (first as u32..).zip(&bodies[first..first + self.seen]);
            View::<T> { entities: seen.map(|(id, [x, y])| (id, Entity { x: (*x).into(), y: (*y).into() })).collect() }
        };
        let mut encoders = Vec::from_iter((0..self.viewers).map(|_| ViewEncoder::new()));
        let mut decoder = ViewDecoder::new();
        let mut count = 0;
        let mut round = || {
            let started = Instant::now();
            let way = if count / VIEWS_EACH_WAY % 2 == 1 { -1.0 } else { 1.0 };
            for (id, [x, y]) in bodies.iter_mut().enumerate().step_by(self.entities / self.moving) {
                let stride = strides[(id + if self.turns { count * 37 } else { 0 }) % HEADINGS];
                *x += stride[0] * way;
                *y += stride[1] * way;
            }
            let encoded =
                encoders.iter_mut().enumerate().map(|(viewer, encoder)| encoder.encode(&view(&bodies, viewer)));
            let encoded = encoded.collect::<Result<Vec<_>, _>>()?;
            let time = started.elapsed();
            decoder.decode(&encoded[0])?;
            ensure!(count % 100 > 0 || decoder.read::<View<T>>()? == view(&bodies, 0), "a view has not arrived");
            count += 1;
            Ok((time, encoded.iter().map(Vec::len).sum::<usize>()))
        };
        for _ in 0..10 {
            round()?;
        }
        let mut total = Duration::ZERO;
        let mut bytes = 0;
        let mut rounds = 0.0;
        while total < window {
            let (time, size) = round()?;
            total += time;
            bytes += size;
            rounds += 1.0;
        }
        let view_bytes = bytes as f64 / rounds / self.viewers as f64;
        let entity_bytes = view_bytes / self.seen as f64;
        Readings::new([
            ("round_us", micros(total) / rounds),
            ("entity_bytes", entity_bytes),
            ("view_bytes", view_bytes),
        ])
    }

    pub fn run_colyseus(self, window: Duration) -> Result<Readings> {
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/colyseus.js"));
        node.args([serde_json::to_string(&self)?, window.as_secs_f64().to_string()]);
        let output = node.output().context("it needs Node.js")?;
        ensure!(output.status.success(), "it needs `npm ci`: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
