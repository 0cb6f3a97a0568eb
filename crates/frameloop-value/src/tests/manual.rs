//! Impls that are not derived: those that work with postcard, and those that break serde's rules.

use std::fmt;

use serde::de::{EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::ser::{SerializeMap, SerializeSeq, SerializeStruct, SerializeTuple};

use super::*;

/// Declares a newtype that is read by this expression.
macro_rules! read_by {
    ($name:ident($type:ty), |$deserializer:ident| $body:expr) => {
        #[derive(Debug, PartialEq)]
        struct $name($type);
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>($deserializer: D) -> Result<Self, D::Error> {
                $body.map(Self)
            }
        }
    };
}

/// Declares a visitor with one method.
macro_rules! visitor {
    ($name:ident($type:ty), $method:item) => {
        struct $name;
        impl<'de> Visitor<'de> for $name {
            type Value = $type;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($name))
            }
            $method
        }
    };
}

visitor! {
    SeqOnly(Vec<i32>),
    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<i32>, A::Error> {
        std::iter::from_fn(|| seq.next_element().transpose()).collect()
    }
}

visitor! {
    MapOnly(Vec<(String, i32)>),
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

visitor! {
    IndexOnly(u32),
    fn visit_u32<E: Error>(self, index: u32) -> Result<u32, E> {
        Ok(index)
    }
}

const POINT: Point = Point { x: 1, y: 2 };

#[test]
fn a_visitor_of_sequences_gets_a_struct_unless_it_lists_other_names() {
    read_by!(Same(Vec<i32>), |d| d.deserialize_struct("", &["x", "y"], SeqOnly));
    read_by!(Nameless(Vec<i32>), |d| d.deserialize_struct("", &[], SeqOnly));
    read_by!(Moved(Vec<i32>), |d| d.deserialize_struct("", &["y", "x"], SeqOnly));
    assert_eq!(read::<Same>(POINT).0, [1, 2]);
    assert_eq!(read::<Nameless>(POINT).0, [1, 2]);
    assert_eq!(read_error::<Moved>(POINT), "invalid type: map, expected SeqOnly");
}

#[test]
fn a_visitor_of_maps_gets_a_struct() {
    read_by!(Entries(Vec<(String, i32)>), |d| d.deserialize_struct("", &["x", "y"], MapOnly));
    let entries = || Entries(vec![("x".into(), 1), ("y".into(), 2)]);
    assert_eq!(read::<(Point, Entries, Entries)>([POINT; 3]), (POINT, entries(), entries()));
}

#[test]
fn forms_that_postcard_stores_alike_stand_in_for_each_other() {
    assert_eq!(read::<(i32, i32)>(POINT), (1, 2));
    assert_eq!(read::<Vec<i32>>(POINT), [1, 2]);
    assert_eq!(read::<Point>((1, 2)), POINT);
    assert_eq!(read::<Vec<u8>>(Blob(vec![1, 255])), [1, 255]);
    assert_eq!(read::<[Blob; 2]>([vec![1u8, 255], vec![]]), [Blob(vec![1, 255]), Blob(vec![])]);
    assert_eq!(read::<(Blob, String)>(("a", Blob(vec![b'b']))), (Blob(vec![b'a']), "b".into()));
    assert_eq!(read::<(u8, Option<u8>)>((Wrap(7), Wrap(None::<u8>))), (7, None));
    assert_eq!(read::<Vec<Wrap<u8>>>(vec![7u8]), [Wrap(7)]);
}

#[test]
fn a_visitor_gets_the_very_type_that_it_asks_for() {
    read_by!(Exact(u32), |d| d.deserialize_u32(IndexOnly));
    read_by!(Borrowed(String), |d| <&str>::deserialize(d).map(String::from));
    assert_eq!(read::<Exact>(7u8).0, 7);
    assert_eq!(read::<Borrowed>("text").0, "text");
}

#[test]
fn a_variant_is_read_by_index_only_while_the_index_means_the_same() {
    read_by!(Index(u32), |d| d.deserialize_identifier(IndexOnly));
    visitor! {
        AsInteger(u64),
        fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<u64, A::Error> {
            data.variant().and_then(|(index, variant)| variant.unit_variant().map(|()| index))
        }
    }
    visitor! {
        AsIdentifier(u32),
        fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<u32, A::Error> {
            data.variant().and_then(|(Index(index), variant)| variant.unit_variant().map(|()| index))
        }
    }
    read_by!(Integer(u64), |d| d.deserialize_enum("", &["Red", "Blue"], AsInteger));
    read_by!(Identifier(u32), |d| d.deserialize_enum("", &["Red", "Blue"], AsIdentifier));
    read_by!(Inserted(u64), |d| d.deserialize_enum("", &["Red", "Green", "Blue"], AsInteger));
    let blue = written!(|s| s.serialize_unit_variant("Team", 1, "Blue"));
    assert_eq!(read::<(Integer, Identifier)>((&blue, &blue)), (Integer(1), Identifier(1)));
    assert_eq!(
        read_error::<Inserted>(blue),
        "the variant `Blue` is read by its index, 1, but expected: Red, Green, Blue"
    );
}

#[test]
fn what_a_deserialize_leaves_unread_is_not_taken_for_the_next_value() {
    read_by!(Untouched(()), |_d| Ok(()));
    read_by!(Lenient(Option<Vec<u8>>), |d| Ok(Vec::deserialize(d).ok()));
    assert_eq!(read::<(Untouched, Lenient, u8)>((POINT, [-1, 2, 3], 9)), (Untouched(()), Lenient(None), 9));

    let whole = bytes(&[1, 300]);
    assert!(from_slice::<Lenient>(&whole[..whole.len() - 1]).is_err());
}

#[test]
fn displayed_text_is_the_same_as_a_string() {
    for len in [0, 7, 8, 31, 32, 300] {
        let text = format!("{:é<len$}", "");
        assert_eq!(bytes(&format_args!("{:é<len$}", "")), bytes(&text));
        assert_eq!(checksum(&format_args!("{:é<len$}", "")).unwrap(), checksum(&text).unwrap());
    }
}

#[test]
fn an_unknown_length_is_filled_in() {
    let words = written!(|s| s.collect_seq((0..300u16).filter(|_| true)));
    let run = written!(|s| s.collect_seq((0..=255u8).filter(|_| true)));
    assert_eq!(bytes(&words), bytes(&Vec::from_iter(0..300u16)));
    assert_eq!(bytes(&run), bytes(&Vec::from_iter(0..=255u8)));
}

#[test]
fn a_wrong_length_is_corrected_where_postcard_ignores_it() {
    let point = written!(|s| {
        let mut point = s.serialize_struct("Point", 40)?;
        point.serialize_field("x", &1)?;
        point.serialize_field("y", &2)?;
        point.end()
    });
    let tuple = written!(|s| {
        let mut tuple = s.serialize_tuple(usize::MAX)?;
        tuple.serialize_element(&1)?;
        tuple.end()
    });
    assert_eq!(bytes(&(point, tuple)), bytes(&(POINT, (1,))));
}

#[test]
fn a_serialize_that_breaks_the_rules_is_an_error() {
    let short = written!(|s| s.serialize_seq(Some(2))?.end());
    assert_eq!(write_error(short), "a `Serialize` promised 2 elements and gave 0");
    let long = written!(|s| {
        let mut map = s.serialize_map(Some(0))?;
        map.serialize_entry(&1, &2)?;
        map.end()
    });
    assert_eq!(write_error(long), "a `Serialize` promised 0 elements and gave 1");
    let lone_key = written!(|s| {
        let mut map = s.serialize_map(None)?;
        map.serialize_key(&1)?;
        map.end()
    });
    assert_eq!(write_error(lone_key), "a `Serialize` did not give a map's keys and values in turn");
    let deaf = written!(|s| {
        let mut seq = s.serialize_seq(None)?;
        let _ = seq.serialize_element(&(1, written!(|_s| Err(serde::ser::Error::custom("no")))));
        seq.end()
    });
    assert_eq!(write_error(deaf), "a `Serialize` went on after an error");
}
