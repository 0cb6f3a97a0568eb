//! frameloop-value: bytes read as every shape that serde has. What can be read must survive a round trip.

#![no_main]

use std::collections::BTreeMap;
use std::ffi::CString;
use std::net::IpAddr;
use std::time::Duration;

use frameloop::Rate;
use frameloop_fuzz::seed;
use frameloop_value::{
    append, checksum, checksum_of_format_2, describe, from_slice, from_slice_strictly, from_slice_unrenamed,
};
use libfuzzer_sys::fuzz_target;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Serialize, Deserialize)]
enum Shape {
    Unit,
    Small(bool, u8, i8, u16, i16, char),
    Large(u32, i32, u64, i64, u128, i128),
    Floats { single: f32, double: f64 },
    Text(String, CString, Vec<u8>, [u8; 3]),
    Parsed(Rate, Duration, IpAddr),
    Empty((), Marker, [u8; 0]),
    Maybe(Option<Option<Box<Shape>>>),
    Wrapped(Wrap),
    List(Vec<Shape>),
    Map(BTreeMap<(u8, String), Shape>),
    Fields(Fields),
}

#[derive(Serialize, Deserialize)]
struct Marker;

#[derive(Serialize, Deserialize)]
struct Wrap(Box<Shape>);

#[derive(Default, Serialize, Deserialize)]
struct Fields {
    id: u64,
    #[serde(default, alias = "title")]
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    next: Option<Box<Fields>>,
}

/// What serde reads through a buffer of its own, without a type to go by.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type")]
enum Buffered {
    Unit,
    Flat {
        #[serde(flatten)]
        fields: Fields,
        #[serde(flatten)]
        rest: BTreeMap<String, i64>,
    },
    Inner {
        shape: Shape,
        either: Vec<Either>,
        adjacent: Adjacent,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Either {
    Number(i64),
    Text(String),
    Fields(Fields),
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", content = "value")]
enum Adjacent {
    Nothing,
    Pair(u8, Option<char>),
}

fuzz_target!(init: write_seeds(), |bytes: &[u8]| {
    assert!(describe(bytes).len() <= 1_024);
    _ = from_slice::<IgnoredAny>(bytes);
    comes_back::<Shape>(bytes);
    comes_back::<Fields>(bytes);
    comes_back::<Buffered>(bytes);
    comes_back::<Value>(bytes);
});

fn comes_back<T: Serialize + DeserializeOwned>(bytes: &[u8]) {
    let is_accepted = [from_slice_strictly::<T>(bytes).is_ok(), from_slice_unrenamed::<T>(bytes).is_ok()];
    let Ok(value) = from_slice::<T>(bytes) else {
        assert_eq!(is_accepted, [false; 2], "a stricter reader accepts no more");
        return;
    };
    let mut saved = Vec::new();
    // A value that was read at the greatest depth can take more levels to write.
    if append(&value, &mut saved, usize::MAX).is_err() {
        return;
    }
    let copy: T = from_slice(&saved).unwrap();
    assert_eq!(bytes_of(&copy), saved);
    assert_eq!(bytes_of(&from_slice_strictly::<T>(&saved).unwrap()), saved);
    assert_eq!(bytes_of(&from_slice_unrenamed::<T>(&saved).unwrap()), saved);
    assert_eq!(checksum(&copy).unwrap(), checksum(&value).unwrap());
    assert_eq!(checksum_of_format_2(&copy).unwrap(), checksum_of_format_2(&value).unwrap());
    assert!(append(&value, &mut Vec::new(), saved.len() - 1).is_err(), "it passes its limit");
}

fn bytes_of(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    append(value, &mut bytes, usize::MAX).unwrap();
    bytes
}

fn write_seeds() {
    let fields = || Fields { id: 300, name: "Ann".into(), next: Some(Box::default()) };
    let shapes = [
        Shape::Small(true, 200, -100, 60_000, -300, 'é'),
        Shape::Large(1 << 20, -1 << 20, u64::MAX, i64::MIN, u128::MAX, i128::MIN),
        Shape::Floats { single: 0.5, double: -0.1 },
        Shape::Text("text".into(), c"bytes".into(), vec![1, 2], [3; 3]),
        Shape::Parsed(Rate::hz(60), Duration::from_millis(1_500), [127, 0, 0, 1].into()),
        Shape::Empty((), Marker, []),
        Shape::Maybe(Some(Some(Box::new(Shape::Maybe(Some(None)))))),
        Shape::List(vec![Shape::Unit, Shape::Wrapped(Wrap(Box::new(Shape::Unit)))]),
        Shape::Map([((1, "key".into()), Shape::Fields(fields()))].into()),
    ];
    for (number, shape) in shapes.into_iter().enumerate() {
        seed(&format!("shape-{number}"), &bytes_of(&shape));
        let either = vec![Either::Number(-1), Either::Text("a".into()), Either::Fields(fields())];
        let buffered = Buffered::Inner { shape, either, adjacent: Adjacent::Pair(1, Some('x')) };
        seed(&format!("buffered-{number}"), &bytes_of(&buffered));
    }
    seed("fields", &bytes_of(&fields()));
    seed("flat", &bytes_of(&Buffered::Flat { fields: fields(), rest: [("gold".into(), 5)].into() }));
    seed("json", &bytes_of(&json!({ "a": [1, -2, 0.5, null, true], "b": { "c": "d" } })));
}
