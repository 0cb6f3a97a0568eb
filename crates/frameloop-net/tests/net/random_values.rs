//! Seeded values over serde's whole data model, and random changes to them. The example `js_fixture` uses them too.

use std::collections::{BTreeMap, HashMap};

use fastrand::Rng;
use frameloop_net::{Angle, Discrete, Quantized, Teleports};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// Some of them mean something to a JavaScript object.
const NAMES: [&str; 8] = ["", "a", "b", "c", "0", "length", "__proto__", "toJSON"];

/// What a value may hold.
#[derive(Clone, Copy)]
pub struct Scope {
    pub depth: u32,
    /// JSON has no NaN and no infinity, and its keys are texts or numbers.
    pub fits_json: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nothing;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Newtype(Box<Value>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pair(u8, Box<Value>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fields {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first: Option<Box<Value>>,
    second: Box<Value>,
}

/// A map that keeps its order, and may have any keys, even twice.
#[derive(Clone, Debug)]
pub struct Entries(pub Vec<(Value, Value)>);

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
pub enum Value {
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
    Sorted(BTreeMap<u64, Value>),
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
    pub fn new(scope: Scope, dice: &mut Rng) -> Self {
        let unit = || Box::new(Self::Unit);
        let mut value = match dice.u8(..if scope.depth == 0 { 8 } else { 20 }) {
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
            _ if scope.fits_json => Self::Sorted(BTreeMap::new()),
            _ => Self::Entries(Entries(Vec::new())),
        };
        value.change_inside(scope, dice);
        value
    }

    pub fn change(&mut self, scope: Scope, dice: &mut Rng) {
        match dice.u8(..16) {
            0 => *self = Self::new(scope, dice),
            1..6 => {}
            _ => self.change_inside(scope, dice),
        }
    }

    fn change_inside(&mut self, scope: Scope, dice: &mut Rng) {
        macro_rules! numbers {
            ($($number:ident)*) => {{ $(*$number = bits(*$number as _, dice) as _;)* }};
        }
        let scope = Scope { depth: scope.depth.saturating_sub(1), ..scope };
        let maybe = |value: &mut Option<Box<Self>>, dice: &mut Rng| match value {
            Some(value) if dice.u8(..4) > 0 => value.change(scope, dice),
            _ => *value = dice.bool().then(|| Box::new(Self::new(scope, dice))),
        };
        match self {
            Self::Unit | Self::Other => {}
            Self::Small((), _, flag, letter) => (*flag, *letter) = (dice.bool(), dice.char(..)),
            Self::Unsigned(a, b, c, d, e) => numbers!(a b c d e),
            Self::Signed(a, b, c, d, e) => numbers!(a b c d e),
            Self::Floats { narrow, wide, rounded, jumps } => {
                *narrow = f32::from_bits(bits(narrow.to_bits().into(), dice) as u32);
                *wide = f64::from_bits(bits(wide.to_bits().into(), dice) as u64);
                if dice.u8(..4) == 0 || scope.fits_json && !(narrow.is_finite() && wide.is_finite()) {
                    *narrow = dice.f32() * 2_000.0 - 1_000.0;
                    *wide = dice.f64() * 2_000.0 - 1_000.0;
                }
                rounded.0 = if dice.bool() { *wide } else { rounded.0.get_f64() + dice.f64() }.into();
                jumps.0.0 += dice.u32(..2);
            }
            Self::Text(text) => {
                let mut letters = Vec::from_iter(text.chars());
                edit(&mut letters, dice, |dice| dice.choice(['a', 'é', 'è', '𝄞', '\0', '\u{feff}']).unwrap());
                *text = letters.into_iter().collect();
            }
            Self::Bytes(bytes, list) => {
                edit(bytes, dice, |dice| dice.u8(..));
                edit(list, dice, |dice| dice.u8(..2));
            }
            Self::Maybe(value) => maybe(value, dice),
            Self::Newtype(Newtype(value)) | Self::Tuple(Pair(_, value)) => value.change(scope, dice),
            Self::Struct(Fields { first, second }) => {
                maybe(first, dice);
                second.change(scope, dice);
            }
            Self::List(list) => {
                edit(list, dice, |dice| Self::new(scope, dice));
                for value in list {
                    value.change(scope, dice);
                }
            }
            Self::Sorted(map) => {
                map.remove(&dice.u64(..24).wrapping_sub(3));
                map.entry(dice.u64(..24).wrapping_sub(3)).or_insert_with(|| Self::new(scope, dice));
                for value in map.values_mut() {
                    value.change(scope, dice);
                }
            }
            Self::Hashed(map) => {
                map.remove(dice.choice(NAMES).unwrap());
                map.entry(dice.choice(NAMES).unwrap().into()).or_insert(Self::Unit).change(scope, dice);
            }
            Self::Entries(Entries(entries)) => {
                edit(entries, dice, |dice| (Self::new(Scope { depth: 0, ..scope }, dice), Self::new(scope, dice)));
                for (_, value) in entries {
                    value.change(scope, dice);
                }
            }
        }
    }
}
