//! Hands a visitor the variant of an enum.

use serde::de::{Deserialize, DeserializeSeed, Deserializer, EnumAccess, VariantAccess, Visitor};

use crate::error::Offer;
use crate::reader::Reader;
use crate::reader::access::respell;
use crate::reader::token::{Token, Variant};
use crate::{Result, ValueError};

pub(crate) struct Enum<'r, 'de> {
    reader: &'r mut Reader<'de>,
    stored: &'de Variant<'de>,
    known: &'static [&'static str],
}

impl<'r, 'de> Enum<'r, 'de> {
    #[inline]
    pub(crate) fn new(reader: &'r mut Reader<'de>, stored: &'de Variant<'de>, known: &'static [&'static str]) -> Self {
        Self { reader, stored, known }
    }

    /// Reads what the variant holds. A unit variant holds `unit`.
    #[inline]
    fn content<T>(self, unit: Token<'de>, read: impl FnOnce(&mut Reader<'de>) -> Result<T>) -> Result<T> {
        match self.reader.token {
            Token::Variant(_) => self.reader.enter(self.reader.depth)?,
            _ => self.reader.token = unit,
        }
        read(self.reader).map_err(|error| error.in_name(self.stored.name))
    }

    /// The stored index, unless the reader's own list says that it now means another variant.
    fn index(&self) -> Result<u32> {
        let Variant { name, index } = *self.stored;
        if self.known.is_empty() || self.known.get(index as usize) == Some(&respell(name, self.known)) {
            return Ok(index);
        }
        let known = self.known.join(", ");
        Err(ValueError::new(format!("the variant `{name}` is read by its index, {index}, but expected: {known}")))
    }
}

impl<'de> EnumAccess<'de> for Enum<'_, 'de> {
    type Error = ValueError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(&mut self)?, self))
    }
}

impl<'de> VariantAccess<'de> for Enum<'_, 'de> {
    type Error = ValueError;

    fn unit_variant(self) -> Result {
        // `#[serde(other)]` takes variants that the reader does not know, whatever they hold.
        let unknown = matches!(self.reader.token, Token::Variant(_))
            && !self.known.contains(&respell(self.stored.name, self.known));
        // A variant that has lost its last field is a unit.
        self.content(Token::Unit, |reader| match unknown || matches!(reader.token, Token::Struct { .. }) {
            true => serde::de::IgnoredAny::deserialize(reader).map(drop),
            false => <()>::deserialize(reader),
        })
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.content(Token::Unit, |reader| seed.deserialize(reader))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.content(Token::Seq(0), |reader| reader.deserialize_seq(visitor))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.content(Token::Unit, |reader| reader.deserialize_struct("", fields, visitor))
    }
}

macro_rules! indexes {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.visit_u32(self.index()?)
        }
    )*};
}

/// Says which variant it is: by name, or by index to a visitor that takes nothing else.
impl<'de> Deserializer<'de> for &mut Enum<'_, 'de> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.reader.refuses::<V>(Offer::Name) {
            return self.deserialize_u32(visitor);
        }
        visitor.visit_borrowed_str(respell(self.stored.name, self.known)).map_err(|mut error| {
            self.reader.note_refusal::<V>(Offer::Name, &mut error);
            error
        })
    }

    indexes! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
    }

    serde::forward_to_deserialize_any! {
        bool f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct seq tuple tuple_struct map
        struct enum identifier ignored_any
    }
}
