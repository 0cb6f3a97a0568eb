//! The serializer: from any value to a tape.

mod compound;
mod names;

use std::any::type_name;

use serde::ser::{SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use self::compound::Compound;
pub(super) use self::names::Names;
use super::marks::mark_of;
use super::quantized::{scale_of, units};
use super::tape::{Kind, Node, Tape};
use super::{MAX_DEPTH, Result, ViewError};

pub(super) fn capture<T: Serialize + ?Sized>(value: &T, tape: &mut Tape, names: &mut Names, limit: usize) -> Result {
    tape.clear();
    let mut capture = Capture { tape: std::mem::take(tape), names, limit, depth: 0, last_byte: 0, is_spoiled: false };
    let result = capture.inner(value);
    *tape = capture.tape;
    result?;
    if capture.is_spoiled { Err(ViewError::new("a `Serialize` went on after an error")) } else { Ok(()) }
}

struct Capture<'a> {
    tape: Tape,
    names: &'a mut Names,
    limit: usize,
    depth: usize,
    /// How many nodes there were after the last `u8`.
    last_byte: usize,
    /// Some part is half written, which matters if a `Serialize` ignores the error.
    is_spoiled: bool,
}

impl<'a> Capture<'a> {
    #[inline]
    fn inner<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let mut result = value.serialize(&mut *self);
        if result.is_ok() && self.tape.size_bytes() > self.limit {
            result = Err(ViewError::too_large(self.limit));
        }
        self.is_spoiled |= result.is_err();
        result
    }

    #[inline]
    fn leaf(&mut self, kind: Kind, bits: u64) -> Result {
        self.tape.nodes.push(Node::new(kind, bits, 0));
        Ok(())
    }

    fn bytes(&mut self, kind: Kind, bytes: &[u8]) -> Result {
        if bytes.len() > self.limit {
            return Err(ViewError::too_large(self.limit));
        }
        self.tape.push_bytes(kind, bytes);
        Ok(())
    }

    /// Starts a value that holds others, and returns where it is.
    #[inline]
    fn open(&mut self, kind: Kind, bits: u64) -> Result<usize> {
        if self.depth >= MAX_DEPTH {
            return Err(ViewError::too_deep());
        }
        self.depth += 1;
        self.leaf(kind, bits)?;
        Ok(self.tape.nodes.len() - 1)
    }

    #[inline]
    fn close(&mut self, at: usize) {
        self.depth -= 1;
        self.tape.close(at);
    }

    #[inline]
    fn wrap<T: Serialize + ?Sized>(&mut self, kind: Kind, bits: u64, value: &T) -> Result {
        let at = self.open(kind, bits)?;
        self.inner(value)?;
        self.close(at);
        Ok(())
    }

    #[inline]
    fn compound<'c>(&'c mut self, kind: Kind, variant: Option<&'static str>) -> Result<Compound<'c, 'a>> {
        if let Some(variant) = variant {
            let name = self.names.id(variant)?;
            self.open(Kind::Variant, name.into())?;
        }
        let at = self.open(kind, 0)?;
        Ok(Compound::new(self, at, variant.is_some()))
    }

    /// Puts the items of the container at `at`, which is the last value, in an order of their own.
    fn sort(&mut self, at: usize) {
        let tape = &mut self.tape;
        let node = tape.nodes[at];
        if node.kind == Kind::ByteList {
            return tape.bytes[node.bits as usize..].sort_unstable();
        }
        let mut items: Vec<_> = tape.items(at).collect();
        items.sort_unstable_by(|a, b| tape.compare(a.key, b.key));
        let mut sorted = Vec::with_capacity(node.size as usize);
        for item in items {
            sorted.extend_from_slice(&tape.nodes[item.key..tape.after(item.value)]);
        }
        tape.nodes[at + 1..].copy_from_slice(&sorted);
    }
}

/// Whether the order of a collection is known to mean nothing. It differs from view to view, which would cost bytes, and it can
/// depend on entries that have been hidden. serde does not tell, so the type's name must; any other order is kept.
#[inline]
fn is_unordered<C>() -> bool {
    let name = type_name::<C>();
    name.starts_with("&std::collections::hash::") || name.starts_with("&hashbrown::") || name.starts_with("&ahash::")
}

macro_rules! integers {
    ($($method:ident($type:ty) $kind:ident;)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result {
            self.leaf(Kind::$kind, i128::from(value) as u64)
        }
    )*};
}

impl<'c, 'a> Serializer for &'c mut Capture<'a> {
    type Ok = ();
    type Error = ViewError;
    type SerializeSeq = Compound<'c, 'a>;
    type SerializeTuple = Compound<'c, 'a>;
    type SerializeTupleStruct = Compound<'c, 'a>;
    type SerializeTupleVariant = Compound<'c, 'a>;
    type SerializeMap = Compound<'c, 'a>;
    type SerializeStruct = Compound<'c, 'a>;
    type SerializeStructVariant = Compound<'c, 'a>;

    integers! {
        serialize_bool(bool) Bool;
        serialize_i8(i8) Signed;
        serialize_i16(i16) Signed;
        serialize_i32(i32) Signed;
        serialize_i64(i64) Signed;
        serialize_u16(u16) Unsigned;
        serialize_u32(u32) Unsigned;
        serialize_u64(u64) Unsigned;
    }

    #[inline]
    fn serialize_u8(self, value: u8) -> Result {
        self.last_byte = self.tape.nodes.len() + 1;
        self.leaf(Kind::Unsigned, value.into())
    }

    fn serialize_i128(self, value: i128) -> Result {
        match i64::try_from(value) {
            Ok(value) => self.serialize_i64(value),
            Err(_) => self.bytes(Kind::Big, value.to_string().as_bytes()),
        }
    }

    fn serialize_u128(self, value: u128) -> Result {
        match u64::try_from(value) {
            Ok(value) => self.serialize_u64(value),
            Err(_) => self.bytes(Kind::Big, value.to_string().as_bytes()),
        }
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result {
        self.leaf(Kind::F32, value.to_bits().into())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result {
        self.leaf(Kind::F64, value.to_bits())
    }

    fn serialize_char(self, value: char) -> Result {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> Result {
        self.bytes(Kind::Text, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result {
        self.bytes(Kind::Bytes, value)
    }

    #[inline]
    fn serialize_none(self) -> Result {
        self.leaf(Kind::None, 0)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        self.wrap(Kind::Some, 0, value)
    }

    fn serialize_unit(self) -> Result {
        self.leaf(Kind::Unit, 0)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        let name = self.names.id(variant)?;
        self.leaf(Kind::UnitVariant, name.into())
    }

    // Once this is inlined the name is a constant, and the tests of it cost nothing.
    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result {
        if let Some(kind) = mark_of(name) {
            return self.wrap(kind, 0, value);
        }
        let at = self.tape.nodes.len();
        value.serialize(&mut *self)?;
        if let Some(scale) = scale_of(name)
            && let Some(node @ Node { kind: Kind::F64, .. }) = self.tape.nodes.get_mut(at)
        {
            *node = Node::new(Kind::Quantized, units(f64::from_bits(node.bits), scale).cast_unsigned(), scale);
        }
        Ok(())
    }

    fn serialize_newtype_variant<T>(self, _: &'static str, _: u32, variant: &'static str, value: &T) -> Result
    where
        T: Serialize + ?Sized,
    {
        let name = self.names.id(variant)?;
        self.wrap(Kind::Variant, name.into(), value)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::List, None)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::Tuple, None)
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::Tuple, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::Tuple, Some(name))
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::Map, None)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::Struct, None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        name: &'static str,
        _: usize,
    ) -> Result<Compound<'c, 'a>> {
        self.compound(Kind::Struct, Some(name))
    }

    fn collect_seq<C: IntoIterator<Item: Serialize>>(self, elements: C) -> Result {
        let at = self.tape.nodes.len();
        let mut list = self.compound(Kind::List, None)?;
        for element in elements {
            list.serialize_element(&element)?;
        }
        SerializeSeq::end(list)?;
        if is_unordered::<C>() && !self.is_spoiled {
            self.sort(at);
        }
        Ok(())
    }

    fn collect_map<K: Serialize, V: Serialize, C: IntoIterator<Item = (K, V)>>(self, entries: C) -> Result {
        let at = self.tape.nodes.len();
        let mut map = self.compound(Kind::Map, None)?;
        for (key, value) in entries {
            map.serialize_entry(&key, &value)?;
        }
        SerializeMap::end(map)?;
        if is_unordered::<C>() && !self.is_spoiled {
            self.sort(at);
        }
        Ok(())
    }
}
