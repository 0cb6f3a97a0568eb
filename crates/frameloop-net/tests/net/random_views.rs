//! Seeded views over serde's whole data model, each a random change of the last.

use fastrand::Rng;
use frameloop_net::wire::ViewDecoder;

use crate::differences::Wire;
use crate::random_values::{Entries, Scope, Value};

const SCOPE: Scope = Scope { depth: 3, fits_json: false };

impl Value {
    /// Floats by their bits, and hash tables in order. Unlike a checksum, it keeps the order of any other map.
    fn fingerprint(&self) -> (u64, Vec<u64>) {
        let mut order = Vec::new();
        self.note_order(&mut order);
        (frameloop_value::checksum(self).unwrap(), order)
    }

    fn note_order(&self, order: &mut Vec<u64>) {
        match self {
            Self::Entries(Entries(entries)) => {
                order.extend(entries.iter().map(|entry| frameloop_value::checksum(entry).unwrap()));
            }
            Self::List(list) => {
                for value in list {
                    value.note_order(order);
                }
            }
            _ => {}
        }
    }
}

#[test]
fn every_view_arrives_exactly() {
    let seeds = std::env::var("FRAMELOOP_SEEDS").map_or(400, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut dice = Rng::with_seed(seed);
        let mut view = Value::new(SCOPE, &mut dice);
        let mut wire = Wire::default();
        for number in 0..20 {
            wire.send(&view);
            let arrived: Value = wire.decoder.read().unwrap();
            assert_eq!(
                arrived.fingerprint(),
                view.fingerprint(),
                "seed {seed}, view {number}: {view:?} became {arrived:?}"
            );
            view.change(SCOPE, &mut dice);
        }
    }
}

#[test]
fn a_damaged_difference_is_refused_or_is_some_view() {
    let mut refused = 0;
    for seed in 0..300 {
        let mut dice = Rng::with_seed(seed);
        let mut view = Value::new(SCOPE, &mut dice);
        let mut wire = Wire::default();
        for _ in 0..10 {
            let before: ViewDecoder = wire.decoder.clone();
            let bytes = wire.send(&view);
            assert!(before.clone().decode(&bytes[..bytes.len() - 1]).is_err(), "seed {seed}");
            for _ in 0..8 {
                let mut damaged = bytes.clone();
                damaged[dice.usize(..bytes.len())] ^= 1 << dice.u8(..8);
                let mut decoder = before.clone();
                if decoder.decode(&damaged).is_ok() {
                    decoder.read::<Value>().ok();
                } else {
                    refused += 1;
                    assert!(decoder.decode(&bytes).is_ok(), "a refusal has changed the decoder in seed {seed}");
                }
            }
            view.change(SCOPE, &mut dice);
        }
    }
    assert!(refused > 5_000, "{refused}");
}
