//! Views as the server sends them, one on each line, with what they must be read as.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use frameloop::BoxError;
use frameloop_net::wire::ViewEncoder;
use frameloop_net::{Angle, Discrete, Quantized, Teleports};
use serde::Serialize;
use serde_bytes::ByteBuf;
use serde_json::json;

#[derive(Serialize)]
struct Newtype(Box<Value>);

#[derive(Serialize)]
enum Value {
    Unit,
    Other,
    Small((), bool, char),
    Integers(u8, u64, i64, u128, i128),
    Floats {
        narrow: f32,
        wide: f64,
        rounded: Angle<Quantized<1_000>>,
        jumps: Discrete<Teleports>,
    },
    Text(String),
    Bytes(ByteBuf, Vec<u8>),
    Maybe(Option<Newtype>),
    Fields {
        #[serde(skip_serializing_if = "Option::is_none")]
        first: Option<Newtype>,
        second: Box<Value>,
    },
    List(Vec<Value>),
    ByNumber(BTreeMap<u64, Value>),
    ByName(BTreeMap<&'static str, Value>),
}

/// Near the old bits, at an edge, or anywhere.
fn bits(old: u128, dice: &mut Rng) -> u128 {
    match dice.u8(..7) {
        0 => old,
        1..5 => old.wrapping_add_signed(dice.i128(-20..20)),
        5 => (1_u128 << dice.u32(..128)).wrapping_sub(dice.u128(..3)),
        _ => dice.u128(..),
    }
}

fn edit<T>(list: &mut Vec<T>, dice: &mut Rng, mut new: impl FnMut(&mut Rng) -> T) {
    for _ in 0..dice.u8(..4) {
        match dice.u8(..6) {
            0 if !list.is_empty() => drop(list.remove(dice.usize(..list.len()))),
            1 => dice.shuffle(list),
            2..5 => list.insert(dice.usize(..=list.len()), new(dice)),
            _ => {}
        }
    }
}

impl Value {
    fn new(depth: u32, dice: &mut Rng) -> Self {
        let mut value = match dice.u8(..if depth == 0 { 7 } else { 14 }) {
            0 => Self::Unit,
            1 => Self::Other,
            2 => Self::Small((), false, 'a'),
            3 => Self::Integers(0, 0, 0, 0, 0),
            4 => Self::Floats { narrow: 0.1, wide: 0.1, rounded: Angle::default(), jumps: Discrete::default() },
            5 => Self::Text(String::new()),
            6 => Self::Bytes(ByteBuf::new(), Vec::new()),
            7 => Self::Maybe(None),
            8 => Self::Fields { first: None, second: Box::new(Self::Unit) },
            9 | 10 => Self::List(Vec::new()),
            11 | 12 => Self::ByNumber(BTreeMap::new()),
            _ => Self::ByName(BTreeMap::new()),
        };
        value.change_inside(depth, dice);
        value
    }

    fn change(&mut self, depth: u32, dice: &mut Rng) {
        match dice.u8(..16) {
            0 => *self = Self::new(depth, dice),
            1..5 => {}
            _ => self.change_inside(depth, dice),
        }
    }

    fn change_inside(&mut self, depth: u32, dice: &mut Rng) {
        let depth = depth.saturating_sub(1);
        let maybe = |value: &mut Option<Newtype>, dice: &mut Rng| match value {
            Some(Newtype(value)) if dice.u8(..4) > 0 => value.change(depth, dice),
            _ => *value = dice.bool().then(|| Newtype(Box::new(Self::new(depth, dice)))),
        };
        match self {
            Self::Unit | Self::Other => {}
            Self::Small((), flag, letter) => {
                *flag = dice.bool();
                *letter = dice.char(..);
            }
            Self::Integers(byte, unsigned, signed, large, small) => {
                *byte = dice.u8(..);
                *unsigned = bits((*unsigned).into(), dice) as u64;
                *signed = bits(*signed as u128, dice) as i64;
                *large = bits(*large, dice);
                *small = bits(*small as u128, dice) as i128;
            }
            // JSON has no NaN to compare with.
            Self::Floats { narrow, wide, rounded, jumps } => {
                let next = f32::from_bits(bits(narrow.to_bits().into(), dice) as u32);
                *narrow = if next.is_finite() && dice.u8(..4) > 0 { next } else { dice.f32() * 2_000.0 - 1_000.0 };
                *wide = Some(f64::from_bits(bits(wide.to_bits().into(), dice) as u64))
                    .filter(|x| x.is_finite())
                    .unwrap_or(0.1);
                rounded.0 = if dice.u8(..4) == 0 { *wide } else { rounded.0.get_f64() - dice.f64() }.into();
                jumps.0.0 += dice.u32(..2);
            }
            Self::Text(text) => {
                let mut letters = Vec::from_iter(text.chars());
                edit(&mut letters, dice, |dice| ['a', 'é', 'è', '𝄞', '\0', '\u{feff}'][dice.usize(..6)]);
                *text = letters.into_iter().collect();
            }
            Self::Bytes(bytes, list) => {
                edit(bytes, dice, |dice| dice.u8(..));
                edit(list, dice, |dice| dice.u8(..2));
            }
            Self::Maybe(value) => maybe(value, dice),
            Self::Fields { first, second } => {
                maybe(first, dice);
                second.change(depth, dice);
            }
            Self::List(list) => {
                edit(list, dice, |dice| Self::new(depth, dice));
                for value in list {
                    value.change(depth, dice);
                }
            }
            Self::ByNumber(map) => change_map(map, depth, dice, |dice| dice.u64(..20).wrapping_sub(3)),
            Self::ByName(map) => change_map(map, depth, dice, |dice| ["", "a", "__proto__", "toJSON"][dice.usize(..4)]),
        }
    }
}

fn change_map<K: Ord>(map: &mut BTreeMap<K, Value>, depth: u32, dice: &mut Rng, key: fn(&mut Rng) -> K) {
    map.remove(&key(dice));
    map.entry(key(dice)).or_insert_with(|| Value::new(depth, dice));
    for value in map.values_mut() {
        value.change(depth, dice);
    }
}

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
        let mut view = Value::new(3, &mut dice);
        let mut encoder = ViewEncoder::new();
        for _ in 0..20 {
            let bits = hex(&encoder.encode(&view)?)?;
            let event = hex(&frameloop_value::to_vec(&view)?)?;
            println!(
                "{}",
                json!({ "seed": seed, "bits": bits, "event": event, "json": serde_json::to_string(&view)? })
            );
            view.change(3, &mut dice);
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
