//! A hash of a value that is the same on every machine.
//!
//! Recordings hold these hashes, so no constant, tag or step here may ever change.

pub(crate) mod order;

use std::fmt::{self, Display, Write};

use serde::ser::{self, Serialize, Serializer};

use crate::{Result, ValueError, deeper};

/// Hashes `value` without allocating. The order of a map or a hash set and the bits of a NaN make no difference.
///
/// As in the stored bytes, a type's name is no part of the value, and a variant counts by name.
///
/// # Errors
///
/// If the value is nested too deeply, or its `Serialize` fails.
pub fn checksum<T: Serialize + ?Sized>(value: &T) -> Result<u64> {
    hash(value, true)
}

/// The checksum that recordings in format 2 hold. It is like [`checksum`], but the order of a hash set counts.
pub fn checksum_of_format_2<T: Serialize + ?Sized>(value: &T) -> Result<u64> {
    hash(value, false)
}

fn hash<T: Serialize + ?Sized>(value: &T, knows_sets: bool) -> Result<u64> {
    let mut digest = Digest { state: 0, depth: 0, knows_sets };
    value.serialize(&mut digest)?;
    Ok(mix(digest.state))
}

/// What a word means, so that equal bits of different types differ.
#[derive(Clone, Copy)]
enum Tag {
    Bool = 1,
    U8,
    U16,
    U32,
    U64,
    U128,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    Char,
    Chunk,
    Str,
    Bytes,
    None,
    Some,
    Unit,
    Newtype,
    Variant,
    Field,
    Seq,
    Struct,
    Map,
    End,
}

/// 2⁶⁴ over the golden ratio, which is odd.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// The finalizer of SplitMix64: one to one, and each bit of the input reaches every bit of the output.
#[inline]
fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

struct Digest {
    state: u64,
    /// Whether the order of a hash set is ignored.
    knows_sets: bool,
    depth: usize,
}

impl Digest {
    /// One to one in both the state and the word, so that a change to one word always shows.
    #[inline]
    fn add(&mut self, tag: Tag, word: u64) {
        let word = mix(word) ^ (tag as u64).wrapping_mul(GOLDEN);
        self.state = self.state.rotate_left(29).wrapping_add(word).wrapping_mul(GOLDEN);
    }

    #[inline]
    fn last(&mut self, tag: Tag, word: u64) -> Result {
        self.add(tag, word);
        Ok(())
    }

    #[inline]
    fn bytes(&mut self, tag: Tag, bytes: &[u8]) {
        let (chunks, tail) = bytes.as_chunks();
        for chunk in chunks {
            self.add(Tag::Chunk, u64::from_le_bytes(*chunk));
        }
        self.tail(tag, tail);
    }

    /// Adds fewer than 8 bytes, under a leading 1 that tells their number.
    #[inline]
    fn tail(&mut self, tag: Tag, tail: &[u8]) {
        self.add(tag, tail.iter().fold(1, |word, &byte| word << 8 | u64::from(byte)));
    }

    /// Adds a value inside another, which lies at `depth`.
    #[inline]
    fn inner<T: Serialize + ?Sized>(&mut self, depth: usize, value: &T) -> Result {
        self.depth = deeper(depth)?;
        value.serialize(self)
    }

    #[inline]
    fn open(&mut self, tag: Tag) -> Result<Parts<'_>> {
        self.add(tag, 0);
        Ok(Parts { depth: self.depth, digest: self, entry: 0, sum: 0 })
    }

    #[inline]
    fn open_variant(&mut self, name: &str, tag: Tag) -> Result<Parts<'_>> {
        self.bytes(Tag::Variant, name.as_bytes());
        self.depth = deeper(self.depth)?;
        self.open(tag)
    }
}

macro_rules! words {
    ($($method:ident($type:ty) $tag:ident,)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result {
            self.last(Tag::$tag, value as u64)
        }
    )*};
}

impl<'d> Serializer for &'d mut Digest {
    type Ok = ();
    type Error = ValueError;
    type SerializeSeq = Parts<'d>;
    type SerializeTuple = Parts<'d>;
    type SerializeTupleStruct = Parts<'d>;
    type SerializeTupleVariant = Parts<'d>;
    type SerializeMap = Parts<'d>;
    type SerializeStruct = Parts<'d>;
    type SerializeStructVariant = Parts<'d>;

    words! {
        serialize_u8(u8) U8, serialize_u16(u16) U16, serialize_u32(u32) U32, serialize_u64(u64) U64,
        serialize_i8(i8) I8, serialize_i16(i16) I16, serialize_i32(i32) I32, serialize_i64(i64) I64,
        serialize_bool(bool) Bool, serialize_char(char) Char,
    }

    fn serialize_u128(self, value: u128) -> Result {
        self.add(Tag::Chunk, value as u64);
        self.last(Tag::U128, (value >> 64) as u64)
    }

    fn serialize_i128(self, value: i128) -> Result {
        self.add(Tag::Chunk, value as u64);
        self.last(Tag::I128, (value >> 64) as u64)
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result {
        self.last(Tag::F32, if value.is_nan() { u64::MAX } else { value.to_bits().into() })
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result {
        self.last(Tag::F64, if value.is_nan() { u64::MAX } else { value.to_bits() })
    }

    fn serialize_str(self, value: &str) -> Result {
        self.bytes(Tag::Str, value.as_bytes());
        Ok(())
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result {
        let mut text = Text { digest: self, chunk: [0; 8], len: 0 };
        write!(text, "{value}").map_err(ValueError::new)?;
        text.digest.tail(Tag::Str, &text.chunk[..text.len]);
        Ok(())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        self.bytes(Tag::Bytes, value);
        Ok(())
    }

    fn serialize_none(self) -> Result {
        self.last(Tag::None, 0)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.add(Tag::Some, 0);
        self.inner(self.depth, value)
    }

    fn serialize_unit(self) -> Result {
        self.last(Tag::Unit, 0)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, name: &'static str) -> Result {
        self.bytes(Tag::Variant, name.as_bytes());
        self.last(Tag::End, 0)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result {
        self.add(Tag::Newtype, 0);
        self.inner(self.depth, value)
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, name: &'static str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        self.bytes(Tag::Variant, name.as_bytes());
        self.inner(self.depth, value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'d>> {
        self.open(Tag::Seq)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result {
        let any_order = self.knows_sets && order::is_arbitrary::<I::IntoIter>();
        let mut parts = self.open(Tag::Seq)?;
        for item in items {
            if any_order {
                // Each counts as an entry of a map, with no key.
                ser::SerializeMap::serialize_value(&mut parts, &item)?;
            } else {
                parts.digest.inner(parts.depth, &item)?;
            }
        }
        parts.digest.last(Tag::End, parts.sum)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'d>> {
        self.open(Tag::Seq)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Parts<'d>> {
        self.open(Tag::Seq)
    }

    fn serialize_tuple_variant(self, _: &'static str, _: u32, name: &'static str, _: usize) -> Result<Parts<'d>> {
        self.open_variant(name, Tag::Seq)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'d>> {
        self.open(Tag::Map)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Parts<'d>> {
        self.open(Tag::Struct)
    }

    fn serialize_struct_variant(self, _: &'static str, _: u32, name: &'static str, _: usize) -> Result<Parts<'d>> {
        self.open_variant(name, Tag::Struct)
    }
}

/// Hashes a string that comes in pieces as if it were whole.
struct Text<'d> {
    digest: &'d mut Digest,
    chunk: [u8; 8],
    len: usize,
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            self.chunk[self.len] = byte;
            self.len = (self.len + 1) % self.chunk.len();
            if self.len == 0 {
                self.digest.add(Tag::Chunk, u64::from_le_bytes(self.chunk));
            }
        }
        Ok(())
    }
}

struct Parts<'d> {
    digest: &'d mut Digest,
    depth: usize,
    /// The state after a map's latest key. Each entry starts afresh, so that its place does not matter.
    entry: u64,
    /// The sum of a map's entries.
    sum: u64,
}

macro_rules! parts {
    ($($trait:ident $method:ident($($name:ident)?),)*) => {$(
        impl ser::$trait for Parts<'_> {
            type Ok = ();
            type Error = ValueError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Result {
                $(self.digest.bytes(Tag::Field, $name.as_bytes());)?
                self.digest.inner(self.depth, value)
            }

            #[inline]
            fn end(self) -> Result {
                self.digest.last(Tag::End, 0)
            }
        }
    )*};
}

parts! {
    SerializeSeq serialize_element(), SerializeTuple serialize_element(),
    SerializeTupleStruct serialize_field(), SerializeTupleVariant serialize_field(),
    SerializeStruct serialize_field(name), SerializeStructVariant serialize_field(name),
}

impl ser::SerializeMap for Parts<'_> {
    type Ok = ();
    type Error = ValueError;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        let mut entry = Digest { state: 0, ..*self.digest };
        entry.inner(self.depth, key)?;
        self.entry = entry.state;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let mut entry = Digest { state: self.entry, ..*self.digest };
        entry.inner(self.depth, value)?;
        self.sum = self.sum.wrapping_add(mix(entry.state));
        Ok(())
    }

    fn end(self) -> Result {
        self.digest.last(Tag::End, self.sum)
    }
}
