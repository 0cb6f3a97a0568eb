//! Derived types come back, also after they have changed, or else give an error.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};

use super::*;

saved! {
    enum Order { Wait, Buy(u8), Move(i8, i8), Say { text: String }, Nothing(), Empty {} }

    #[serde(tag = "type")]
    enum Tagged<T> { Idle, Holds { value: T }, At(Point) }

    #[serde(tag = "type", content = "content")]
    enum Adjacent<T> { Idle, Holds(T), Pair(T, u8), Named { value: T } }

    #[serde(untagged)]
    enum Either<A, B> { Left(A), Right(B) }

    struct Field<T> { value: T }

    struct Flat<T> { id: u8, #[serde(flatten)] rest: T }
}

#[track_caller]
fn comes_back_anywhere<T: Clone + Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    comes_back(value.clone());
    comes_back(Tagged::Holds { value: value.clone() });
    comes_back(Adjacent::Holds(value.clone()));
    comes_back(Adjacent::Pair(value.clone(), 200));
    comes_back(Adjacent::Named { value: value.clone() });
    comes_back(Either::<bool, T>::Right(value.clone()));
    comes_back(Flat { id: 1, rest: Field { value } });
}

#[test]
fn awkward_values_come_back_even_where_serde_buffers_them() {
    for value in [None, Some(None), Some(Some(None)), Some(Some(Some(())))] {
        comes_back_anywhere(value);
    }
    comes_back_anywhere((Some(Marker), Some(Wrap(None::<u8>)), 'é', -0.0f32, -0.0f64, 0.1f32, u64::MAX, i64::MIN));
    comes_back_anywhere(BTreeMap::from([((1u8, 200u8), Blob(vec![1, 255]))]));
    comes_back_anywhere(BTreeMap::from([(Point { x: 1, y: -1 }, vec![0u8, 255])]));
    comes_back_anywhere(vec![Order::Wait, Order::Buy(3), Order::Move(1, -1), Order::Say { text: "hi".into() }]);
    comes_back_anywhere(Order::Empty {});
    comes_back_anywhere(("::1".parse::<IpAddr>().unwrap(), "10.0.0.1:80".parse::<SocketAddr>().unwrap()));
    comes_back_anywhere(json!({ "a": [null, 1, -1, 1.0, u64::MAX, "x", {}, []], "b": { "c": true } }));
    comes_back((u128::MAX, i128::MIN, i128::MAX, 1u128, -1i128, Order::Nothing()));
    comes_back((Tagged::<u8>::Idle, Tagged::<u8>::At(Point { x: 1, y: 2 }), Adjacent::<u8>::Idle));
    comes_back(Flat { id: 1, rest: BTreeMap::from([(Wrap(7u32), Order::Wait)]) });
    comes_back(Flat { id: 1, rest: Order::Move(1, 2) });
}

#[test]
fn an_untagged_enum_keeps_its_variant() {
    comes_back(Either::<(), Option<u8>>::Right(None));
    comes_back(Either::<u8, Option<u8>>::Right(Some(1)));
    comes_back(Either::<u8, Wrap<u8>>::Right(Wrap(1)));
    comes_back(Either::<String, char>::Right('a'));
    comes_back(Either::<Vec<u8>, Blob>::Right(Blob(vec![1])));
    comes_back(Either::<Blob, Vec<u8>>::Right(vec![1]));
    comes_back(Either::<u8, f32>::Right(1.0));
    comes_back(Either::<Vec<i32>, Point>::Right(Point { x: 1, y: 2 }));
    comes_back(Either::<Field<u8>, BTreeMap<u8, u8>>::Right([(0, 5)].into()));
}

#[test]
fn variants_can_be_skipped_inserted_and_renamed() {
    saved! {
        enum First { #[serde(skip)] _Draft, Buy(u8), Sell(u8) }
        enum Middle { Sell(u8), #[serde(skip)] _Draft, Buy(u8) }
        enum Last { Buy(u8), Sell(u8), #[serde(skip)] _Draft }
        enum Renamed { Hold, #[serde(alias = "Buy")] Get(u8), #[serde(other)] Unknown }
    }
    comes_back((First::Buy(3), Middle::Buy(3), Last::Buy(3)));
    assert_eq!(read::<Middle>(First::Buy(3)), Middle::Buy(3));
    let orders = (Order::Buy(3), Order::Wait, Order::Move(1, 2));
    assert_eq!(read::<[Renamed; 3]>(orders), [Renamed::Get(3), Renamed::Unknown, Renamed::Unknown]);
    assert_eq!(read_error::<Last>(Order::Wait), "unknown variant `Wait`, expected `Buy` or `Sell`");
}

#[test]
fn fields_can_be_left_out_added_removed_moved_and_renamed() {
    saved! {
        struct Sparse { #[serde(default, skip_serializing_if = "Vec::is_empty")] list: Vec<u8>, x: i32 }
        struct Added { x: i32, #[serde(default)] z: i32, y: i32 }
        struct Moved { y: i32, x: i32 }
        struct Renamed { #[serde(alias = "x")] east: i32, y: i32 }
        #[serde(deny_unknown_fields)]
        struct Strict { x: i32 }
    }
    let point = Point { x: 1, y: 2 };
    comes_back([Sparse { list: vec![], x: 1 }, Sparse { list: vec![9], x: 2 }]);
    comes_back((Renamed { east: 1, y: 2 }, Strict { x: 1 }));
    assert_eq!(read::<Added>(&point), Added { x: 1, z: 0, y: 2 });
    assert_eq!(read::<Point>(Added { x: 1, z: 9, y: 2 }), point);
    assert_eq!(read::<(Point, Moved)>((&point, &point)), (point.clone(), Moved { y: 2, x: 1 }));
    assert_eq!(read::<Renamed>(&point), Renamed { east: 1, y: 2 });
    assert_eq!(read_error::<Strict>(&point), "unknown field `y`, expected `x`");
    assert_eq!(read_error::<Vec<i32>>(Sparse { list: vec![], x: 1 }), "invalid type: map, expected a sequence");
}

#[test]
fn an_alias_that_lines_up_with_a_stored_name_shifts_nothing() {
    saved! {
        struct Old { a: u8, b: u8, c: u8 }
        struct New { #[serde(alias = "b")] a: u8, c: u8 }
    }
    assert_eq!(read_error::<New>(Old { a: 1, b: 2, c: 3 }), "3 values are stored, expected 2");
}

#[test]
fn a_type_may_write_its_names_in_another_case_than_it_reads() {
    saved! {
        #[serde(rename_all(serialize = "camelCase"))]
        struct Unit { hit_points: Option<u8>, state: State }
        #[serde(rename_all(serialize = "kebab-case"))]
        enum State { StandingStill }
        struct Fewer { hit_points: Option<u8> }
    }
    let unit = Unit { hit_points: Some(9), state: State::StandingStill };
    assert_eq!(read::<Fewer>(&unit), Fewer { hit_points: Some(9) });
    comes_back(unit);
}

#[test]
fn a_value_can_be_inspected_as_json() {
    let value = (Field { value: Wrap(Some(vec![1u8, 200])) }, Order::Wait, Order::Buy(3), 'a');
    assert_eq!(read::<Value>(&value), serde_json::to_value(&value).unwrap());
}

#[test]
fn a_number_changes_type_only_if_it_stays_the_same_number() {
    assert_eq!(read::<(i8, u128, f32, f64)>((127u64, 5i8, 0.5f64, 0.1f32)), (127, 5, 0.5, 0.1f32.into()));
    assert_eq!(read::<[f32; 3]>((0, -(1 << 24), 1u128 << 127)), [0.0, -16_777_216.0, 2f32.powi(127)]);
    assert_eq!(read_error::<u8>(256), "256 does not fit exactly in the expected u8");
    assert_eq!(read_error::<u64>(-1), "-1 does not fit exactly in the expected u64");
    assert_eq!(read_error::<Vec<i8>>(vec![1u8, 200]), "200 does not fit exactly in the expected i8 (at [1])");
    assert_eq!(read_error::<f32>(0.1f64), "0.1 does not fit exactly in the expected f32");
    assert_eq!(read_error::<f32>((1 << 24) + 1), "16777217 does not fit exactly in the expected f32");
    assert_eq!(read_error::<f64>(u64::MAX), "18446744073709551615 does not fit exactly in the expected f64");
    assert_eq!(read_error::<i32>(1.0), "invalid type: floating point `1.0`, expected i32");
}

#[test]
fn another_shape_is_an_error() {
    assert_eq!(read_error::<(i32, i32)>((1, 2, 3)), "3 values are stored, expected 2");
    assert_eq!(read_error::<[u8; 2]>([1u8, 2, 3]), "3 values are stored, expected 2");
    assert_eq!(read_error::<()>(None::<u8>), "invalid type: Option value, expected unit");
    assert_eq!(read_error::<Option<()>>(()), "invalid type: unit value, expected option");
    assert_eq!(read_error::<Field<Option<u8>>>(Order::Buy(1)), "invalid type: enum, expected struct Field");
    assert_eq!(
        read_error::<Field<u8>>(BTreeMap::from([(0, 5)])),
        "a key is not a string, expected the name of a field"
    );
}

#[test]
fn an_error_says_where() {
    saved! { enum Changed { Wait, Say { text: u8 } } }
    let value = Field { value: BTreeMap::from([("ann", vec![Order::Wait, Order::Say { text: "hi".into() }])]) };
    assert_eq!(
        read_error::<Field<BTreeMap<String, Vec<Changed>>>>(value),
        "invalid type: string \"hi\", expected u8 (at value.ann[1].Say.text)"
    );
    let broken = written!(|_serializer| Err(serde::ser::Error::custom("no")));
    assert_eq!(write_error(Field { value: (1, broken) }), "no (at value[1])");
}
