//! Reads a value, in the form that its `Deserialize` asks for wherever that loses nothing.
//!
//! The functions through which nesting recurses do little else, because an unoptimised build keeps all of a function's
//! temporaries on the stack.

pub(crate) mod access;
pub(crate) mod notes;
pub(crate) mod token;
pub(crate) mod variant;

use std::any::type_name;

use serde::de::{DeserializeOwned, Deserializer, Error, IgnoredAny, Unexpected, Visitor};

use crate::error::Offer;
use crate::reader::access::{Parts, same_fields, visit_bytes_as_seq};
use crate::reader::notes::Notes;
use crate::reader::token::{Entry, Fields, Token, Tokens, split_table};
use crate::reader::variant::Enum;
use crate::{Result, ValueError, deeper};

/// Reads the value that [`append`](crate::append) wrote.
///
/// A visitor cannot be asked which forms it takes, and is used up by the first that it refuses. So a refusal is noted
/// and reading starts over, at most once for each type of visitor and form. Derived types need one pass.
///
/// # Errors
///
/// If the bytes are damaged, nested too deeply, or anything but exactly one `T`.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    read(bytes, &mut None)
}

/// Also returns what the reader noticed about renames, up to the error if there is one.
pub(crate) fn decode_with_notes<T: DeserializeOwned>(bytes: &[u8]) -> (Result<T>, Notes) {
    let mut notes = Some(Notes::default());
    let result = read(bytes, &mut notes);
    let mut notes = notes.unwrap_or_default();
    notes.suspects.retain(|suspect| !suspect.lost.is_empty());
    (result, notes)
}

fn read<T: DeserializeOwned>(bytes: &[u8], notes: &mut Option<Notes>) -> Result<T> {
    let (table, bytes) = split_table(bytes)?;
    let mut refusals = Vec::new();
    loop {
        let known = refusals.len();
        let mut tokens = Tokens::new(bytes, &table);
        let fresh_notes = notes.is_some().then(Notes::default);
        let mut reader = Reader { token: tokens.next()?, tokens, depth: 0, refusals, notes: fresh_notes };
        let result = T::deserialize(&mut reader);
        if reader.refusals.len() == known {
            *notes = reader.notes;
            return result.and_then(|value| reader.tokens.finish().map(|()| value));
        }
        refusals = reader.refusals;
        for entry in &table {
            if let Entry::Struct(fields) = entry {
                fields.compared.set(None);
            }
        }
    }
}

pub(crate) struct Reader<'de> {
    pub(crate) tokens: Tokens<'de>,
    /// The start of the value that is to be read. Whoever hands out the reader has cut it already.
    pub(crate) token: Token<'de>,
    pub(crate) depth: usize,
    /// Visitors by the name of their type. Two that share a name merely get the same form.
    refusals: Vec<(&'static str, Offer)>,
    /// `None` if renames are of no interest.
    pub(crate) notes: Option<Notes>,
}

impl<'de> Reader<'de> {
    /// Moves to the next value, which lies inside one at `depth`.
    #[inline(never)]
    pub(crate) fn enter(&mut self, depth: usize) -> Result {
        self.token = self.tokens.next()?;
        self.depth = deeper(depth)?;
        Ok(())
    }

    #[inline]
    pub(crate) fn refuses<V>(&self, offer: Offer) -> bool {
        self.refusals.contains(&(type_name::<V>(), offer))
    }

    #[cold]
    pub(crate) fn note_refusal<V>(&mut self, offer: Offer, error: &mut ValueError) {
        if error.take_refusal(offer) && !self.refuses::<V>(offer) {
            self.refusals.push((type_name::<V>(), offer));
        }
    }

    #[inline]
    pub(crate) fn note_buffered(&mut self) {
        if let Some(notes) = &mut self.notes {
            notes.buffered = true;
        }
    }

    /// Passes the wrappers that the reader did not ask for.
    #[inline]
    fn unwrap(&mut self) -> Result {
        if matches!(self.token, Token::Some | Token::Newtype) { self.pass_wrappers() } else { Ok(()) }
    }

    #[cold]
    fn pass_wrappers(&mut self) -> Result {
        while matches!(self.token, Token::Some | Token::Newtype) {
            self.enter(self.depth)?;
        }
        Ok(())
    }

    /// Enters the wrapper if it is stored. If not it counts all the same, or a recursive type would never end.
    #[inline]
    fn wrapper(&mut self, stored: bool) -> Result {
        if stored { self.enter(self.depth) } else { deeper(self.depth).map(|depth| self.depth = depth) }
    }

    #[inline(never)]
    fn visit_token<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.token {
            Token::Some | Token::Newtype => self.visit_wrapper(visitor),
            Token::Seq(_) => Parts::new(self).visit_seq(visitor),
            Token::Map(_) | Token::Struct { .. } | Token::Variant(_) => Parts::new(self).visit_map(visitor),
            _ => self.visit_simple(visitor),
        }
    }

    fn visit_simple<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        match self.token {
            Token::None => visitor.visit_none(),
            Token::Bool(value) => visitor.visit_bool(value),
            // Once buffered, a `u8` or `u64` passes for the index of a field or variant, and a `u32` does not.
            Token::Unsigned(value @ ..=0xffff_ffff) => visitor.visit_u32(value as u32),
            Token::Unsigned(value) => visitor.visit_u64(value),
            Token::Signed(value) => visitor.visit_i64(value),
            Token::U128(bytes) => visitor.visit_u128(u128::from_be_bytes(*bytes)),
            Token::I128(bytes) => visitor.visit_i128(i128::from_be_bytes(*bytes)),
            Token::F32(value) => visitor.visit_f32(value),
            Token::F64(value) => visitor.visit_f64(value),
            Token::Char(text) => visitor.visit_char(text.parse().map_err(ValueError::new)?),
            Token::Str(text) => visitor.visit_borrowed_str(text),
            Token::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::Run(bytes) => visit_bytes_as_seq(self, bytes, visitor),
            // Serde cannot buffer an enum, but reads one from a string or from a map of one entry.
            Token::UnitVariant(variant) => visitor.visit_borrowed_str(variant.name),
            _ => visitor.visit_unit(),
        }
    }

    fn visit_wrapper<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let some = matches!(self.token, Token::Some);
        self.enter(self.depth)?;
        if some {
            return visitor.visit_some(self);
        }
        if self.refuses::<V>(Offer::Newtype) {
            return self.visit_token(visitor);
        }
        let mut result = visitor.visit_newtype_struct(&mut *self);
        if let Err(error) = &mut result {
            self.note_refusal::<V>(Offer::Newtype, error);
        }
        result
    }

    /// Whether a struct goes to this visitor as a sequence, as it would with postcard.
    #[inline]
    fn is_positional<V>(&self, stored: &Fields<'_>, partial: bool, fields: &'static [&'static str]) -> bool {
        if same_fields(stored, fields) {
            !self.refuses::<V>(Offer::Seq)
        } else {
            // A visitor that lists no names and takes no map is reading a tuple.
            fields.is_empty() && !partial && self.refuses::<V>(Offer::Map)
        }
    }

    /// The value as an integer of this type, if it is one at all.
    #[inline(never)]
    fn integer<T>(&mut self) -> Result<Option<T>>
    where
        T: TryFrom<u64> + TryFrom<i64> + TryFrom<u128> + TryFrom<i128>,
    {
        self.unwrap()?;
        let value = match self.token {
            Token::Unsigned(value) => T::try_from(value).ok(),
            Token::Signed(value) => T::try_from(value).ok(),
            Token::U128(bytes) => T::try_from(u128::from_be_bytes(*bytes)).ok(),
            Token::I128(bytes) => T::try_from(i128::from_be_bytes(*bytes)).ok(),
            _ => return Ok(None),
        };
        value.map(Some).ok_or_else(|| self.inexact(type_name::<T>()))
    }

    /// The token as a float of this many significant bits, if it is an integer.
    fn integer_as_float(&self, bits: u32, name: &str) -> Option<Result<f64>> {
        let signed = |value: i128| (value.signum() as f64, value.unsigned_abs());
        let (sign, size) = match self.token {
            Token::Unsigned(value) => signed(value.into()),
            Token::Signed(value) => signed(value.into()),
            Token::I128(bytes) => signed(i128::from_be_bytes(*bytes)),
            Token::U128(bytes) => (1.0, u128::from_be_bytes(*bytes)),
            _ => return None,
        };
        let exact = size.leading_zeros() + size.trailing_zeros() + bits >= u128::BITS;
        Some(if exact { Ok(sign * size as f64) } else { Err(self.inexact(name)) })
    }

    #[cold]
    fn inexact(&self, name: &str) -> ValueError {
        let number = match self.token {
            Token::Unsigned(value) => value.to_string(),
            Token::Signed(value) => value.to_string(),
            Token::U128(bytes) => u128::from_be_bytes(*bytes).to_string(),
            Token::I128(bytes) => i128::from_be_bytes(*bytes).to_string(),
            Token::F64(value) => format!("{value:?}"),
            _ => "the number".into(),
        };
        ValueError::new(format!("{number} does not fit exactly in the expected {name}"))
    }
}

// A visitor written for postcard may have no method but that of the very type it asked for.
macro_rules! integers {
    ($($method:ident $visit:ident($type:ident),)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.token {
                Token::Unsigned(value) if value as u128 <= $type::MAX as u128 => visitor.$visit(value as $type),
                _ => match self.integer()? {
                    Some(value) => visitor.$visit(value),
                    None => self.visit_token(visitor),
                },
            }
        }
    )*};
}

macro_rules! forward {
    ($($method:ident($($type:ty),*) $to:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value> {
            self.unwrap()?;
            self.$to(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = ValueError;

    integers! {
        deserialize_u8 visit_u8(u8), deserialize_i8 visit_i8(i8),
        deserialize_u16 visit_u16(u16), deserialize_i16 visit_i16(i16),
        deserialize_u32 visit_u32(u32), deserialize_i32 visit_i32(i32),
        deserialize_u64 visit_u64(u64), deserialize_i64 visit_i64(i64),
        deserialize_u128 visit_u128(u128), deserialize_i128 visit_i128(i128),
    }

    forward! {
        deserialize_bool() visit_token,
        deserialize_char() visit_token,
        deserialize_string() deserialize_str,
        deserialize_byte_buf() deserialize_bytes,
        deserialize_unit() visit_token,
        deserialize_unit_struct(&'static str) visit_token,
        deserialize_tuple(usize) deserialize_seq,
        deserialize_tuple_struct(&'static str, usize) deserialize_seq,
        deserialize_map() visit_token,
        deserialize_identifier() visit_token,
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.note_buffered();
        self.visit_token(visitor)
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::F32(value) => visitor.visit_f32(value),
            Token::F64(value) if f64::from(value as f32).to_bits() != value.to_bits() => Err(self.inexact("f32")),
            Token::F64(value) => visitor.visit_f32(value as f32),
            _ => match self.integer_as_float(f32::MANTISSA_DIGITS, "f32") {
                Some(value) => visitor.visit_f32(value? as f32),
                None => self.visit_token(visitor),
            },
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::F64(value) => visitor.visit_f64(value),
            _ => match self.integer_as_float(f64::MANTISSA_DIGITS, "f64") {
                Some(value) => visitor.visit_f64(value?),
                None => self.visit_token(visitor),
            },
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::Str(text) | Token::Char(text) => visitor.visit_borrowed_str(text),
            Token::Bytes(bytes) => visitor.visit_borrowed_str(str::from_utf8(bytes).map_err(ValueError::new)?),
            _ => self.visit_token(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::Run(bytes) => visitor.visit_borrowed_bytes(bytes),
            Token::Str(text) => visitor.visit_borrowed_bytes(text.as_bytes()),
            Token::Seq(0) => visitor.visit_borrowed_bytes(&[]),
            _ => self.visit_token(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        while matches!(self.token, Token::Newtype) {
            self.enter(self.depth)?;
        }
        match self.token {
            Token::None => visitor.visit_none(),
            // It could mean either `None` or `Some(())`.
            Token::Unit => Err(Error::invalid_type(Unexpected::Unit, &visitor)),
            _ => {
                self.wrapper(matches!(self.token, Token::Some))?;
                visitor.visit_some(self)
            }
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        self.wrapper(matches!(self.token, Token::Newtype))?;
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::Seq(_) | Token::Struct { partial: false, .. } => Parts::new(self).visit_seq(visitor),
            Token::Bytes(bytes) => visit_bytes_as_seq(self, bytes, visitor),
            _ => self.visit_token(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::Struct { fields: stored, partial } if self.is_positional::<V>(stored, partial, fields) => {
                Parts::new(self).visit_seq(visitor)
            }
            Token::Struct { .. } | Token::Map(_) | Token::Unit => Parts::for_struct(self, fields).visit_map(visitor),
            // As a map of one entry, it would pass for a struct whose fields all have defaults.
            Token::Variant(_) => Err(Error::invalid_type(Unexpected::Enum, &visitor)),
            _ => self.visit_token(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.unwrap()?;
        match self.token {
            Token::UnitVariant(stored) | Token::Variant(stored) => {
                visitor.visit_enum(Enum::new(self, stored, variants))
            }
            _ => self.visit_token(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_token(IgnoredAny)?;
        visitor.visit_unit()
    }
}
