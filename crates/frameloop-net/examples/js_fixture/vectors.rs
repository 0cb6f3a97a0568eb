//! Views as the server sends them, one on each line, with what they must be read as.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use frameloop::BoxError;
use frameloop_net::Quantized;
use frameloop_net::wire::ViewEncoder;
use serde::Serialize;
use serde_json::json;

use crate::random_values::{Scope, Value};

const SCOPE: Scope = Scope { depth: 3, fits_json: true };

fn hex(bytes: &[u8]) -> Result<String, BoxError> {
    let mut text = String::new();
    for byte in bytes {
        write!(text, "{byte:02x}")?;
    }
    Ok(text)
}

/// For each seed, views that are each a random change of the last: as a difference, as an event, and as JSON.
pub fn print_random() -> Result<(), BoxError> {
    for seed in 0..400 {
        let mut dice = Rng::with_seed(seed);
        let mut view = Value::new(SCOPE, &mut dice);
        let mut encoder = ViewEncoder::new();
        for _ in 0..20 {
            let bits = hex(&encoder.encode(&view)?)?;
            let event = hex(&frameloop_value::to_vec(&view)?)?;
            println!(
                "{}",
                json!({ "seed": seed, "bits": bits, "event": event, "json": serde_json::to_string(&view)? })
            );
            view.change(SCOPE, &mut dice);
        }
    }
    Ok(())
}

/// 1,000 entities that all move in each view, as the benchmark's peer has them too.
pub fn print_motion() -> Result<(), BoxError> {
    print_motion_of("Quantized<100>", Quantized::<100>::from)?;
    print_motion_of("f32", |x| x as f32)?;
    print_motion_of("f64", |x| x)
}

fn print_motion_of<N: Serialize>(kind: &str, number: fn(f64) -> N) -> Result<(), BoxError> {
    #[derive(Serialize)]
    struct Entity<N> {
        x: N,
        y: N,
        health: u8,
    }
    let mut encoder = ViewEncoder::new();
    for view in 0..300 {
        let entity = |id: u32| {
            let angle = f64::from(id) + f64::from(view) / 30.0;
            (id, Entity { x: number(50.0 * angle.cos()), y: number(50.0 * angle.sin()), health: 100 })
        };
        let entities: BTreeMap<_, _> = (0..1_000).map(entity).collect();
        println!("{}", json!({ "kind": kind, "bits": hex(&encoder.encode(&entities)?)? }));
    }
    Ok(())
}
