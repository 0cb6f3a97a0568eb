//! The deserializer: from a tape to the client's type.

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::tape::{Kind, Node, Tape};
use super::{Result, ViewError};

pub(super) fn read<T: DeserializeOwned>(tape: &Tape, names: &[Box<str>]) -> Result<T> {
    if tape.nodes.is_empty() {
        return Err(ViewError::new("no view has come yet"));
    }
    T::deserialize(Source { tape, names }.value(0))
}

#[derive(Clone, Copy)]
struct Source<'a> {
    tape: &'a Tape,
    names: &'a [Box<str>],
}

impl<'a> Source<'a> {
    /// Looks through the marks, which concern smoothing alone.
    #[inline]
    fn value(self, mut at: usize) -> Value<'a> {
        while matches!(self.tape.nodes[at].kind, Kind::Angle | Kind::Discrete | Kind::Teleports) {
            at += 1;
        }
        Value { source: self, at, node: self.tape.nodes[at] }
    }

    fn name(self, id: u64) -> &'a str {
        &self.names[id as usize]
    }
}

#[derive(Clone, Copy)]
struct Value<'a> {
    source: Source<'a>,
    at: usize,
    /// For an element of a list of bytes, this is not on the tape.
    node: Node,
}

impl<'a> Value<'a> {
    fn inside(self) -> Self {
        self.source.value(self.at + 1)
    }

    fn text(self) -> Result<&'a str> {
        str::from_utf8(self.source.tape.bytes_of(&self.node)).map_err(ViewError::new)
    }

    fn items(self) -> Items<'a> {
        let (next, left) = match self.node.kind {
            Kind::ByteList => (self.node.bits as usize, self.node.size as usize),
            Kind::Variant => (self.at + 1, 1),
            _ => (self.at + 1, self.node.bits as usize),
        };
        Items { of: self, next, left }
    }

    fn visit_list<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let mut items = self.items();
        let count = items.left;
        let value = visitor.visit_seq(&mut items)?;
        if items.left == 0 { Ok(value) } else { Err(ViewError::invalid_length(count, &"fewer elements")) }
    }

    fn visit_big<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.text()?.parse() {
            Ok(value) => visitor.visit_u128(value),
            Err(_) => visitor.visit_i128(self.text()?.parse().map_err(ViewError::new)?),
        }
    }
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = ViewError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Node { kind, bits, size, .. } = self.node;
        match kind {
            Kind::None => visitor.visit_none(),
            Kind::Unit => visitor.visit_unit(),
            Kind::Bool => visitor.visit_bool(bits == 1),
            Kind::Unsigned => visitor.visit_u64(bits),
            Kind::Signed => visitor.visit_i64(bits.cast_signed()),
            Kind::F32 => visitor.visit_f32(f32::from_bits(bits as u32)),
            Kind::F64 => visitor.visit_f64(f64::from_bits(bits)),
            Kind::Quantized => visitor.visit_f64(bits.cast_signed() as f64 / f64::from(size)),
            Kind::Text => visitor.visit_str(self.text()?),
            Kind::Bytes => visitor.visit_bytes(self.source.tape.bytes_of(&self.node)),
            Kind::Big => self.visit_big(visitor),
            Kind::UnitVariant => visitor.visit_str(self.source.name(bits)),
            Kind::Some => visitor.visit_some(self.inside()),
            Kind::Angle | Kind::Discrete | Kind::Teleports => self.inside().deserialize_any(visitor),
            Kind::ByteList | Kind::List | Kind::Tuple => self.visit_list(visitor),
            Kind::Variant | Kind::Struct | Kind::Map => visitor.visit_map(self.items()),
        }
    }

    /// A field can become optional on the client alone.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.node.kind {
            Kind::None => visitor.visit_none(),
            Kind::Some => visitor.visit_some(self.inside()),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V>(self, _: &'static str, _: &'static [&'static str], visitor: V) -> Result<V::Value>
    where
        V: Visitor<'de>,
    {
        match self.node.kind {
            Kind::UnitVariant => visitor.visit_enum(StrDeserializer::new(self.source.name(self.node.bits))),
            Kind::Text => visitor.visit_enum(StrDeserializer::new(self.text()?)),
            Kind::Variant => visitor.visit_enum(self),
            Kind::Struct | Kind::Map if self.node.bits == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.items()))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier
    }
}

impl<'de> EnumAccess<'de> for Value<'_> {
    type Error = ViewError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = seed.deserialize(StrDeserializer::<ViewError>::new(self.source.name(self.node.bits)))?;
        Ok((name, self.inside()))
    }
}

impl<'de> VariantAccess<'de> for Value<'_> {
    type Error = ViewError;

    /// What it holds is left out, as for `#[serde(other)]`.
    fn unit_variant(self) -> Result {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.deserialize_any(visitor)
    }
}

struct Items<'a> {
    of: Value<'a>,
    /// A node, or in a list of bytes a byte.
    next: usize,
    left: usize,
}

impl<'a> Items<'a> {
    #[inline]
    fn take(&mut self) -> Value<'a> {
        let source = self.of.source;
        let at = self.next;
        if self.of.node.kind == Kind::ByteList {
            self.next += 1;
            return Value { source, at, node: Node::new(Kind::Unsigned, source.tape.bytes[at].into(), 0) };
        }
        self.next = source.tape.after(at);
        source.value(at)
    }
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = ViewError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.left == 0 {
            return Ok(None);
        }
        self.left -= 1;
        seed.deserialize(self.take()).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}

impl<'de> MapAccess<'de> for Items<'_> {
    type Error = ViewError;

    /// It leaves `next` at the key, so that a visitor which asks out of turn stays inside the container.
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let source = self.of.source;
        let name = match self.of.node.kind {
            _ if self.left == 0 => return Ok(None),
            Kind::Map => return seed.deserialize(source.value(self.next)).map(Some),
            Kind::Variant => self.of.node.bits,
            _ => source.tape.nodes[self.next].name.into(),
        };
        seed.deserialize(StrDeserializer::new(source.name(name))).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.left = self.left.checked_sub(1).ok_or_else(|| ViewError::new("a map has no more values"))?;
        self.next = self.of.source.tape.item(self.of.node.kind, self.next).value;
        seed.deserialize(self.take())
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left)
    }
}
