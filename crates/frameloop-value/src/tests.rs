//! What the tests of each topic share.

mod bounds;
mod buffered;
mod derived;
mod format;
mod manual;
mod order;
mod random;
mod renames;

use std::fmt::Debug;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    BoundedBuffer, MAX_DEPTH, ValueError, append, checksum, checksum_of_format_2, from_slice, from_slice_strictly,
    from_slice_unrenamed,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Marker;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Wrap<T>(T);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Point {
    x: i32,
    y: i32,
}

/// Written and read as serde's bytes, and read only if they are borrowed.
#[derive(Clone, Debug, PartialEq)]
struct Blob(Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}

/// A value whose `Serialize` is this expression.
macro_rules! written {
    (|$serializer:ident| $body:expr) => {{
        struct Written;
        impl serde::Serialize for Written {
            fn serialize<S: serde::Serializer>(&self, $serializer: S) -> Result<S::Ok, S::Error> {
                $body
            }
        }
        Written
    }};
}
use written;

/// Declares types that can be saved and compared.
macro_rules! saved {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}
use saved;

#[track_caller]
fn bytes(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    append(value, &mut out, usize::MAX).unwrap();
    out
}

/// Saves one type and reads another.
#[track_caller]
fn read<T: DeserializeOwned>(value: impl Serialize) -> T {
    from_slice(&bytes(&value)).unwrap()
}

#[track_caller]
fn read_error<T: DeserializeOwned + Debug>(value: impl Serialize) -> String {
    from_slice::<T>(&bytes(&value)).unwrap_err().to_string()
}

#[track_caller]
fn write_error(value: impl Serialize) -> String {
    append(&value, &mut Vec::new(), usize::MAX).unwrap_err().to_string()
}

#[track_caller]
fn comes_back<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    let back: T = read(&value);
    assert_eq!(back, value);
    assert_eq!(from_slice_strictly::<T>(&bytes(&value)).unwrap(), value);
    assert_eq!(from_slice_unrenamed::<T>(&bytes(&value)).unwrap(), value);
    assert_eq!(bytes(&back), bytes(&value));
    assert_eq!(checksum(&back).unwrap(), checksum(&value).unwrap());
}

const GUILD_TO_CLAN: &str = "`guild` and gained `clan`";

/// Checks that `from_slice_unrenamed` refuses the value for this change at this path, and returns its message.
#[track_caller]
fn rename_error<T: Serialize + DeserializeOwned + Debug>(value: impl Serialize, change: &str, path: &str) -> String {
    let error = from_slice_unrenamed::<T>(&bytes(&value)).unwrap_err().to_string();
    assert!(error.starts_with(&format!("a struct has lost {change}, which")), "{error}");
    let place = error.split_once(" (at ").map_or("", |(_, place)| place.trim_end_matches(')'));
    assert_eq!(place, path);
    error
}

#[track_caller]
fn is_no_rename<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: impl Serialize) {
    assert_eq!(from_slice_unrenamed::<T>(&bytes(&value)).unwrap(), read::<T>(&value));
}
