//! The differ, on its own.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use frameloop_net::Quantized;
use frameloop_net::wire::{ViewDecoder, ViewEncoder};
use serde::de::DeserializeOwned;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

#[derive(Default)]
pub struct Wire {
    encoder: ViewEncoder,
    pub decoder: ViewDecoder,
}

impl Wire {
    pub fn send(&mut self, view: &impl Serialize) -> Vec<u8> {
        let bytes = self.encoder.encode(view).unwrap();
        self.decoder.decode(&bytes).unwrap();
        bytes
    }

    /// Returns how many bytes it took.
    #[track_caller]
    pub fn check<V: Serialize + DeserializeOwned + PartialEq + Debug>(&mut self, view: &V) -> usize {
        let bytes = self.send(view).len();
        assert_eq!(&self.decoder.read::<V>().unwrap(), view);
        bytes
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Point<T> {
    x: T,
    y: T,
}

#[test]
fn the_bytes_are_those_that_the_manual_shows() {
    let mut wire = Wire::default();
    let at = |x: f32| Point::<Quantized<100>> { x: x.into(), y: 0.0_f32.into() };
    let sent = [at(1.0), at(1.1), at(1.2), at(1.2)].map(|view| wire.send(&view));
    let hex = sent.map(|bytes| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "));
    let manual = include_str!("../../src/wire.md");
    for bytes in &hex {
        assert!(manual.contains(&format!("`{bytes}`")), "the manual lacks {bytes}, of {hex:?}");
    }
}

#[test]
fn serdes_attributes_and_odd_values_arrive_exactly() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Plain {
        Unit,
        New(Option<Option<()>>),
        Pair(u128, i128),
        Named { letter: char },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        Walk { to: Quantized<10>, how: Plain },
        Rest,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "t", content = "c")]
    enum Adjacent {
        One(u8),
        None,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Byte(u8),
        Text(String),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        point: Point<Quantized<100>>,
        #[serde(flatten)]
        plain: Plain,
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct All {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        plain: Vec<Plain>,
        tagged: Tagged,
        adjacent: Adjacent,
        mixed: Vec<Either>,
        flat: Flat,
        by_pair: BTreeMap<(i8, String), std::net::IpAddr>,
    }
    let flat = |x: f32| Flat { point: Point { x: x.into(), y: x.into() }, plain: Plain::Named { letter: 'é' } };
    let plain = [Plain::Unit, Plain::New(Some(None)), Plain::New(Some(Some(()))), Plain::Pair(u128::MAX, i128::MIN)];
    let full = All {
        plain: plain.into(),
        tagged: Tagged::Walk { to: 1.5_f32.into(), how: Plain::Named { letter: '𝄞' } },
        adjacent: Adjacent::One(1),
        mixed: vec![Either::Byte(1), Either::Byte(2), Either::Text("three".into()), Either::Byte(4)],
        flat: flat(1.25),
        by_pair: [((-1, "a".into()), [127, 0, 0, 1].into())].into(),
    };
    let bare = All {
        plain: Vec::new(),
        tagged: Tagged::Rest,
        adjacent: Adjacent::None,
        mixed: vec![Either::Byte(1)],
        flat: flat(-3.0),
        by_pair: BTreeMap::new(),
    };
    let mut wire = Wire::default();
    for view in [&full, &bare, &full, &full] {
        wire.check(view);
    }
}

#[test]
fn a_clients_type_may_lack_fields_and_have_more() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct Own {
        y: Option<f32>,
        #[serde(default)]
        z: u8,
    }
    let mut wire = Wire::default();
    wire.send(&Point::<Quantized<100>> { x: 1.0_f32.into(), y: 2.5_f32.into() });
    assert_eq!(wire.decoder.read::<Own>().unwrap(), Own { y: Some(2.5), z: 0 });
    assert_eq!(
        wire.decoder.read::<Point<String>>().unwrap_err().to_string(),
        "invalid type: floating point `1.0`, expected a string"
    );
}

#[test]
fn seventy_fields_and_seventy_thousand_keys_all_arrive() {
    struct Wide(u32);
    impl Serialize for Wide {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut fields = serializer.serialize_struct("Wide", 70)?;
            for index in 0..70 {
                fields.serialize_field(format!("f{index}").leak(), &(index * self.0))?;
            }
            fields.end()
        }
    }
    let mut wire = Wire::default();
    for factor in [1, 2] {
        wire.send(&Wide(factor));
        let expected = BTreeMap::from_iter((0..70).map(|index| (format!("f{index}"), index * factor)));
        assert_eq!(wire.decoder.read::<BTreeMap<String, u32>>().unwrap(), expected);
    }
    let mut keys = BTreeMap::from_iter((0..70_000_u32).map(|key| (key, key)));
    wire.check(&keys);
    keys.remove(&300);
    keys.insert(69_999, 0);
    assert!(wire.check(&keys) < 24);
}

#[test]
fn a_quantized_numbers_error_never_adds_up() {
    let mut wire = Wire::default();
    for view in 0..10_000 {
        let truth = f64::from(view) * 0.004;
        wire.send(&Quantized::<100>::from(truth));
        assert!((wire.decoder.read::<f64>().unwrap() - truth).abs() <= 0.005 + 1e-12);
    }
}

#[test]
fn odd_numbers_in_a_quantized_have_their_stated_results() {
    let bound = (1_u64 << 50) as f64 / 100.0;
    let mut wire = Wire::default();
    for (given, expected) in [(f64::NAN, 0.0), (f64::INFINITY, bound), (f64::NEG_INFINITY, -bound), (1e9, 1e9)] {
        for (given, expected) in [(given, expected), (-1.234, -1.23)] {
            wire.send(&Quantized::<100>::from(given));
            assert_eq!(wire.decoder.read::<Quantized<100>>().unwrap().get_f64(), expected);
        }
    }
    assert_eq!(serde_json::to_string(&Quantized::<100>::from(1.234_f32)).unwrap(), "1.23");
}

#[test]
fn motion_takes_a_few_bits() {
    fn bytes_for_each<T: Serialize + From<f32>>(turns: bool) -> f64 {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut bodies = Vec::from_iter((0..200).map(|_| [dice.f32() * 100.0, dice.f32() * 100.0, dice.f32() * 6.3]));
        let mut wire = Wire::default();
        let mut bytes = Vec::new();
        for _ in 0..22 {
            for [x, y, heading] in &mut bodies {
                *heading = if turns { dice.f32() * 6.3 } else { *heading };
                *x += heading.cos() / 6.0;
                *y += heading.sin() / 6.0;
            }
            let points = bodies.iter().map(|[x, y, _]| Point::<T> { x: (*x).into(), y: (*y).into() });
            bytes.push(wire.send(&BTreeMap::from_iter(points.enumerate())).len());
        }
        bytes[2..].iter().sum::<usize>() as f64 / 4_000.0
    }
    let sizes =
        [bytes_for_each::<Quantized<100>>(false), bytes_for_each::<Quantized<100>>(true), bytes_for_each::<f32>(true)];
    assert!(sizes[0] <= 1.5 && sizes[1] <= 2.5 && sizes[2] <= 7.0, "{sizes:?}");
}

#[test]
fn small_changes_to_large_collections_are_small() {
    let mut wire = Wire::default();
    let hashed = || (HashMap::<u32, u32>::from_iter((0..500).map(|key| (key, key))), HashSet::<u32>::from_iter(0..500));
    wire.check(&hashed());
    assert_eq!(wire.check(&hashed()), 1, "the order of a hash table is no change");

    let lines = |from: u32| Vec::from_iter((from..from + 100).map(|line| format!("this is line {line}")));
    wire.check(&lines(0));
    assert!(wire.check(&lines(1)) < 30);

    let mut tiles = vec![0_u8; 1 << 20];
    assert!(wire.check(&tiles) < tiles.len() + 10);
    tiles[7] = 1;
    tiles[900_000] = 2;
    assert!(wire.check(&tiles) < 20);
}

#[test]
fn a_view_that_cannot_be_encoded_leaves_the_last_as_it_was() {
    #[derive(Serialize)]
    struct Chain(Option<Box<Chain>>);
    let mut wire = Wire::default();
    wire.check(&vec![1_u32, 2]);
    wire.encoder.set_limit(100_000);
    assert!(wire.encoder.encode(&vec![0_u32; 5_000]).unwrap_err().is_too_large());
    let deep = (0..129).fold(Chain(None), |chain, _| Chain(Some(Box::new(chain))));
    assert_eq!(wire.encoder.encode(&deep).unwrap_err().to_string(), "it is nested over 128 levels deep");
    wire.check(&vec![1_u32, 3]);
    wire.send(&deep.0.unwrap());
}
