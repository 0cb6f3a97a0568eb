//! Properties over the whole of serde's data model, and over damaged bytes.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde::de::IgnoredAny;

use super::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Model {
    UnitVariant,
    Unit((), Marker),
    Bool(bool),
    Unsigned(u8, u16, u32, u64),
    Signed(i8, i16, i32, i64),
    Wide(u128, i128),
    Float(f32, f64),
    Text(char, String),
    Bytes(Blob),
    Run(Vec<u8>),
    Options(Option<Option<Option<()>>>),
    EmptyTuple(),
    EmptyStruct {},
    Option(Option<Box<Model>>),
    Newtype(Wrap<Box<Model>>),
    Seq(Vec<Model>),
    Tuple((u8, u8, Box<Model>, u8)),
    TupleStruct(Pair),
    Map(BTreeMap<(u8, Point), Model>),
    Struct(Record),
    StructVariant { first: Box<Model>, second: u8 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pair(Box<Model>, u8);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Record {
    first: u8,
    second: Box<Model>,
}

/// With `buffered`, only what serde can buffer: it has no 128-bit integers, and takes an empty tuple for a unit.
fn model(buffered: bool) -> impl Strategy<Value = Model> {
    // Shifting reaches each width in which MessagePack stores an integer.
    let wide = || (any::<i128>(), 0..128).prop_map(|(bits, shift)| bits >> shift);
    let float = (any::<u64>(), any::<bool>()).prop_map(|(bits, nan)| if nan { bits | 0x7ff << 52 } else { bits });
    let leaf = prop_oneof![
        Just(Model::UnitVariant),
        Just(Model::Unit((), Marker)),
        Just(if buffered { Model::EmptyStruct {} } else { Model::EmptyTuple() }),
        Just(Model::EmptyStruct {}),
        any::<bool>().prop_map(Model::Bool),
        wide().prop_map(|n| Model::Unsigned(n as u8, n as u16, n as u32, n as u64)),
        wide().prop_map(|n| Model::Signed(n as i8, n as i16, n as i32, n as i64)),
        wide().prop_map(move |n| if buffered { Model::UnitVariant } else { Model::Wide(n as u128, n) }),
        float.prop_map(|bits| Model::Float(f32::from_bits((bits >> 32) as u32), f64::from_bits(bits))),
        any::<(char, String)>().prop_map(|(letter, text)| Model::Text(letter, text)),
        vec(any::<u8>(), 0..300).prop_map(|bytes| Model::Bytes(Blob(bytes))),
        prop_oneof![vec(any::<u8>(), 0..18), vec(any::<u8>(), 250..260)].prop_map(Model::Run),
        any::<Option<Option<Option<()>>>>().prop_map(Model::Options),
    ];
    leaf.prop_recursive(5, 48, 4, |inner| {
        let part = || (inner.clone().prop_map(Box::new), any::<u8>());
        let key = any::<(u8, i32, i32)>().prop_map(|(byte, x, y)| (byte, Point { x, y }));
        prop_oneof![
            proptest::option::of(inner.clone().prop_map(Box::new)).prop_map(Model::Option),
            part().prop_map(|(model, _)| Model::Newtype(Wrap(model))),
            vec(inner.clone(), 0..18).prop_map(Model::Seq),
            (any::<u8>(), part()).prop_map(|(a, (model, b))| Model::Tuple((a, b, model, a))),
            part().prop_map(|(model, byte)| Model::TupleStruct(Pair(model, byte))),
            btree_map(key, inner.clone(), 0..18).prop_map(Model::Map),
            part().prop_map(|(second, first)| Model::Struct(Record { first, second })),
            part().prop_map(|(first, second)| Model::StructVariant { first, second }),
        ]
    })
}

/// Postcard's bytes tell any two models apart, down to the bits of a NaN.
fn exact(model: &Model) -> Vec<u8> {
    postcard::to_stdvec(model).unwrap()
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Only(Model),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Only {
        #[serde(flatten)]
        record: Record,
    },
}

fn read_every_way(bytes: &[u8]) {
    let _ = from_slice::<Model>(bytes);
    let _ = from_slice::<Untagged>(bytes);
    let _ = from_slice::<IgnoredAny>(bytes);
    let _ = from_slice::<serde_json::Value>(bytes);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_value_comes_back(value in model(false)) {
        let back: Model = read(&value);
        prop_assert_eq!(exact(&back), exact(&value));
        prop_assert_eq!(exact(&from_slice_unrenamed::<Model>(&bytes(&value)).unwrap()), exact(&value));
        prop_assert_eq!(checksum(&back).unwrap(), checksum(&value).unwrap());
    }

    #[test]
    fn every_value_comes_back_through_a_buffer(value in model(true)) {
        let Untagged::Only(back) = read(&value);
        prop_assert_eq!(exact(&back), exact(&value));
        let Tagged::Only { record } = read(Tagged::Only { record: Record { first: 1, second: back.into() } });
        prop_assert_eq!(exact(&record.second), exact(&value));
    }

    #[test]
    fn every_value_can_be_skipped(value in model(false)) {
        prop_assert_eq!(read::<(IgnoredAny, u8)>((value, 7)).1, 7);
    }

    #[test]
    fn checksums_differ_when_values_do(a in model(false), b in model(false)) {
        // The debug form hides the bits of a NaN, and nothing else.
        prop_assert_eq!(checksum(&a).unwrap() == checksum(&b).unwrap(), format!("{a:?}") == format!("{b:?}"));
    }

    #[test]
    fn bytes_that_are_cut_short_are_an_error(value in model(false), cut: Index) {
        let bytes = bytes(&value);
        prop_assert!(from_slice::<Model>(&bytes[..cut.index(bytes.len())]).is_err());
    }

    #[test]
    fn damaged_bytes_never_panic(value in model(false), damage in vec(any::<(Index, u8)>(), 1..8)) {
        let mut bytes = bytes(&value);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
            read_every_way(&bytes);
        }
    }

    #[test]
    fn random_bytes_never_panic(noise in vec(prop_oneof![any::<u8>(), 0..11u8, 0x90..0x94u8, Just(0xd4)], 0..40)) {
        read_every_way(&noise);
        read_every_way(&[b"\x92\x92\x91\xa1a\x81\xa3Seq\x00", &*noise].concat());
    }
}
