//! Seeded views over serde's whole data model, each a random change of the last.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use frameloop_net::wire::ViewDecoder;
use frameloop_net::{Angle, Discrete, Quantized, Teleports};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::differences::Wire;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Nothing;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Newtype(Box<Value>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pair(u8, Box<Value>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Fields {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first: Option<Box<Value>>,
    second: Box<Value>,
}

/// A map that keeps its order, and may have any keys, even twice.
#[derive(Clone, Debug)]
struct Entries(Vec<(Value, Value)>);

impl Serialize for Entries {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> serde::de::Visitor<'de> for Visitor {
            type Value = Entries;
            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a map")
            }
            fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Entries, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Value {
    Unit,
    Other,
    Small((), Nothing, bool, char),
    Unsigned(u8, u16, u32, u64, u128),
    Signed(i8, i16, i32, i64, i128),
    Floats { narrow: f32, wide: f64, rounded: Angle<Quantized<1_000>>, jumps: Discrete<Teleports> },
    Text(String),
    Bytes(ByteBuf, Vec<u8>),
    Maybe(Option<Box<Value>>),
    Newtype(Newtype),
    Tuple(Pair),
    Struct(Fields),
    List(Vec<Value>),
    Sorted(BTreeMap<u8, Value>),
    Hashed(HashMap<String, Value>),
    Entries(Entries),
}

/// Near the old bits, at an edge, or anywhere.
fn bits(old: u128, dice: &mut Rng) -> u128 {
    match dice.u8(..6) {
        0 | 1 => old,
        2 | 3 => old.wrapping_add_signed(dice.i128(-20..20)),
        4 => (1_u128 << dice.u32(..128)).wrapping_sub(dice.u128(..3)),
        _ => dice.u128(..),
    }
}

fn edit<T>(list: &mut Vec<T>, dice: &mut Rng, mut new: impl FnMut(&mut Rng) -> T) {
    for _ in 0..dice.u8(..4) {
        match dice.u8(..7) {
            0 if !list.is_empty() => drop(list.remove(dice.usize(..list.len()))),
            1 if !list.is_empty() => list.rotate_left(1),
            2 => dice.shuffle(list),
            3 => list.push(new(dice)),
            4 | 5 => list.insert(dice.usize(..=list.len()), new(dice)),
            _ => {}
        }
    }
}

impl Value {
    fn new(depth: u32, dice: &mut Rng) -> Self {
        let unit = || Box::new(Self::Unit);
        let mut value = match dice.u8(..if depth == 0 { 8 } else { 20 }) {
            0 => Self::Unit,
            1 => Self::Other,
            2 => Self::Small((), Nothing, false, 'a'),
            3 => Self::Unsigned(0, 0, 0, 0, 0),
            4 => Self::Signed(0, 0, 0, 0, 0),
            5 => Self::Floats { narrow: 1.0, wide: -0.0, rounded: Angle::default(), jumps: Discrete::default() },
            6 => Self::Text(String::new()),
            7 => Self::Bytes(ByteBuf::new(), Vec::new()),
            8 => Self::Maybe(None),
            9 => Self::Newtype(Newtype(unit())),
            10 => Self::Tuple(Pair(0, unit())),
            11 | 12 => Self::Struct(Fields { first: None, second: unit() }),
            13..16 => Self::List(Vec::new()),
            16 => Self::Sorted(BTreeMap::new()),
            17 => Self::Hashed(HashMap::new()),
            _ => Self::Entries(Entries(Vec::new())),
        };
        value.change_inside(depth, dice);
        value
    }

    fn change(&mut self, depth: u32, dice: &mut Rng) {
        match dice.u8(..16) {
            0 => *self = Self::new(depth, dice),
            1..6 => {}
            _ => self.change_inside(depth, dice),
        }
    }

    fn change_inside(&mut self, depth: u32, dice: &mut Rng) {
        macro_rules! numbers {
            ($($number:ident)*) => {{ $(*$number = bits(*$number as _, dice) as _;)* }};
        }
        let depth = depth.saturating_sub(1);
        let maybe = |value: &mut Option<Box<Self>>, dice: &mut Rng| match value {
            Some(value) if dice.u8(..4) > 0 => value.change(depth, dice),
            _ => *value = dice.bool().then(|| Box::new(Self::new(depth, dice))),
        };
        match self {
            Self::Unit | Self::Other => {}
            Self::Small((), _, flag, letter) => (*flag, *letter) = (dice.bool(), dice.char(..)),
            Self::Unsigned(a, b, c, d, e) => numbers!(a b c d e),
            Self::Signed(a, b, c, d, e) => numbers!(a b c d e),
            Self::Floats { narrow, wide, rounded, jumps } => {
                *narrow = f32::from_bits(bits(narrow.to_bits().into(), dice) as u32);
                *wide = f64::from_bits(bits(wide.to_bits().into(), dice) as u64);
                rounded.0 = if dice.bool() { *wide } else { rounded.0.get_f64() + dice.f64() }.into();
                jumps.0.0 += dice.u32(..2);
            }
            Self::Text(text) => {
                let mut letters = Vec::from_iter(text.chars());
                edit(&mut letters, dice, |dice| dice.choice(['a', 'é', 'è', '𝄞', '\0']).unwrap());
                *text = letters.into_iter().collect();
            }
            Self::Bytes(bytes, list) => {
                edit(bytes, dice, |dice| dice.u8(..));
                edit(list, dice, |dice| dice.u8(..2));
            }
            Self::Maybe(value) => maybe(value, dice),
            Self::Newtype(Newtype(value)) | Self::Tuple(Pair(_, value)) => value.change(depth, dice),
            Self::Struct(Fields { first, second }) => {
                maybe(first, dice);
                second.change(depth, dice);
            }
            Self::List(list) => {
                edit(list, dice, |dice| Self::new(depth, dice));
                for value in list {
                    value.change(depth, dice);
                }
            }
            Self::Sorted(map) => {
                map.remove(&dice.u8(..24));
                map.entry(dice.u8(..24)).or_insert_with(|| Self::new(depth, dice));
                for value in map.values_mut() {
                    value.change(depth, dice);
                }
            }
            Self::Hashed(map) => {
                map.remove(&dice.u8(..8).to_string());
                map.entry(dice.u8(..8).to_string()).or_insert(Self::Unit).change(depth, dice);
            }
            Self::Entries(Entries(entries)) => {
                edit(entries, dice, |dice| (Self::new(0, dice), Self::new(depth, dice)));
                for (_, value) in entries {
                    value.change(depth, dice);
                }
            }
        }
    }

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
        let mut view = Value::new(3, &mut dice);
        let mut wire = Wire::default();
        for number in 0..20 {
            wire.send(&view);
            let arrived: Value = wire.decoder.read().unwrap();
            assert_eq!(
                arrived.fingerprint(),
                view.fingerprint(),
                "seed {seed}, view {number}: {view:?} became {arrived:?}"
            );
            view.change(3, &mut dice);
        }
    }
}

#[test]
fn a_damaged_difference_is_refused_or_is_some_view() {
    let mut refused = 0;
    for seed in 0..300 {
        let mut dice = Rng::with_seed(seed);
        let mut view = Value::new(3, &mut dice);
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
            view.change(3, &mut dice);
        }
    }
    assert!(refused > 5_000, "{refused}");
}
