//! Hands a visitor the parts of a sequence, map or struct, and sees that it takes them all.

use std::any::type_name;
use std::marker::PhantomData;

use serde::de::{Deserialize, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::error::Offer;
use crate::reader::Reader;
use crate::reader::notes::Reading;
use crate::reader::token::{Fields, Token};
use crate::{Result, ValueError};

pub(crate) struct Parts<'r, 'de> {
    reader: &'r mut Reader<'de>,
    /// The stored names, unless this is a sequence or a map.
    names: Option<&'de [&'de str]>,
    /// How many values there are. A map's keys count too.
    len: usize,
    taken: usize,
    depth: usize,
    /// What the tokens owe beyond this value.
    owed_after: usize,
    /// The latest key, if it is a string.
    key: Option<&'de str>,
    /// The reader's names, if it is a struct.
    fields: Option<&'static [&'static str]>,
    /// The struct's place among the reader's suspects.
    suspect: Option<usize>,
}

impl<'r, 'de> Parts<'r, 'de> {
    /// The parts of the reader's current value.
    #[inline]
    pub(crate) fn new(reader: &'r mut Reader<'de>) -> Self {
        let (names, len) = match reader.token {
            Token::Seq(len) => (None, len),
            Token::Map(len) => (None, 2 * len),
            Token::Struct { fields, .. } => (Some(&fields.names[..]), fields.names.len()),
            Token::Variant(variant) => (Some(std::slice::from_ref(&variant.name)), 1),
            _ => (None, 0),
        };
        let depth = reader.depth;
        let owed_after = reader.tokens.owed() - len;
        Self { reader, names, len, taken: 0, depth, owed_after, key: None, fields: None, suspect: None }
    }

    pub(crate) fn for_struct(reader: &'r mut Reader<'de>, fields: &'static [&'static str]) -> Self {
        if matches!(reader.token, Token::Map(_)) {
            reader.note_buffered();
        }
        Self { fields: Some(fields), ..Self::new(reader) }
    }

    #[inline]
    pub(crate) fn visit_seq<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let mut result = visitor.visit_seq(&mut *self);
        self.settle::<V>(Offer::Seq, &mut result);
        result
    }

    #[inline]
    pub(crate) fn visit_map<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let mut result = visitor.visit_map(&mut *self);
        self.settle::<V>(Offer::Map, &mut result);
        result
    }

    #[inline]
    fn settle<V: Visitor<'de>>(&mut self, offer: Offer, result: &mut Result<V::Value>) {
        match result {
            Ok(_) if self.taken < self.len => *result = Err(left_over(self.len, self.taken)),
            Err(error) if self.names.is_some() => self.reader.note_refusal::<V>(offer, error),
            _ => {}
        }
    }

    /// Moves the reader to the next value.
    #[inline]
    fn advance(&mut self) -> Result {
        if self.taken == self.len {
            return Err(ValueError::new("a `Deserialize` asked for a value after the last"));
        }
        let owed = self.owed_after + self.len - self.taken;
        self.taken += 1;
        self.reader.tokens.skip_until(owed)?;
        self.reader.enter(self.depth)
    }

    /// Before a struct's first key, which is a `K`, looks whether it may have been renamed.
    #[inline]
    fn compare_names<K: Deserialize<'de>>(&mut self) {
        if self.taken == 0
            && let Some(notes) = &mut self.reader.notes
            && let Some(fields) = self.fields
            && let Token::Struct { fields: stored, partial } = self.reader.token
        {
            let reading = Reading { fields, key_type: type_name::<K>(), partial };
            if !stored.compared.replace(Some(reading)).is_some_and(|last| last.is(reading)) {
                self.suspect = notes.compare::<K>(stored, reading, self.reader.tokens.bytes_left());
            }
        }
    }

    #[cold]
    fn note_lost(&mut self, suspect: usize) {
        if let Some(notes) = &mut self.reader.notes {
            notes.suspects[suspect].lost.push(self.taken);
        }
    }

    fn read_key<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.taken == self.len {
            return Ok(None);
        }
        self.advance_to_key()?;
        seed.deserialize(&mut *self.reader).map(Some).map_err(ValueError::in_key)
    }

    fn advance_to_key(&mut self) -> Result {
        if let Some(names) = self.names {
            let stored = names[self.taken];
            let name = respell(stored, self.fields.unwrap_or_default());
            let name = if name != stored && names.contains(&name) { stored } else { name };
            self.reader.token = Token::Str(name);
            self.reader.depth = self.depth;
            return Ok(());
        }
        if !self.taken.is_multiple_of(2) {
            return Err(ValueError::new("a `Deserialize` asked for two keys in a row"));
        }
        self.advance()?;
        self.key = if let Token::Str(key) = self.reader.token { Some(key) } else { None };
        match self.key {
            // A derived struct would take a number for the index of a field.
            None if self.fields.is_some() => {
                Err(ValueError::new("a key is not a string, expected the name of a field"))
            }
            _ => Ok(()),
        }
    }

    /// Says that the error lies in the latest part, where each part has this many values.
    #[cold]
    fn locate(&self, error: ValueError, values: usize) -> ValueError {
        let latest = self.taken.saturating_sub(1);
        match self.names.and_then(|names| names.get(latest).copied()).or(self.key) {
            Some(name) => error.in_name(name),
            None => error.in_place(latest / values),
        }
    }
}

impl<'de> SeqAccess<'de> for Parts<'_, 'de> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.taken == self.len {
            return Ok(None);
        }
        let error = match self.advance() {
            Ok(()) => match seed.deserialize(&mut *self.reader) {
                Ok(value) => return Ok(Some(value)),
                Err(error) => error,
            },
            Err(error) => error,
        };
        Err(self.locate(error, 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.len - self.taken)
    }
}

impl<'de> MapAccess<'de> for Parts<'_, 'de> {
    type Error = ValueError;

    #[inline]
    fn next_key<K: Deserialize<'de>>(&mut self) -> Result<Option<K>> {
        self.compare_names::<K>();
        self.read_key(PhantomData)
    }

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        // A seed serves only once, so it cannot be asked about aliases.
        self.compare_names::<IgnoredAny>();
        self.read_key(seed)
    }

    #[inline]
    fn next_value<V: Deserialize<'de>>(&mut self) -> Result<V> {
        if let Some(suspect) = self.suspect
            && type_name::<V>() == type_name::<IgnoredAny>()
        {
            self.note_lost(suspect);
        }
        self.next_value_seed(PhantomData)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let error = match self.advance() {
            Ok(()) => match seed.deserialize(&mut *self.reader) {
                Err(error) => error,
                value => return value,
            },
            Err(error) => error,
        };
        Err(self.locate(error, 2))
    }

    fn size_hint(&self) -> Option<usize> {
        Some((self.len - self.taken) / if self.names.is_some() { 1 } else { 2 })
    }
}

pub(crate) fn visit_bytes_as_seq<'de, V: Visitor<'de>>(
    reader: &mut Reader<'de>,
    bytes: &'de [u8],
    visitor: V,
) -> Result<V::Value> {
    let mut run = Run { depth: reader.depth, reader, bytes, taken: 0 };
    let value = visitor.visit_seq(&mut run)?;
    if run.taken < bytes.len() { Err(left_over(bytes.len(), run.taken)) } else { Ok(value) }
}

struct Run<'r, 'de> {
    reader: &'r mut Reader<'de>,
    bytes: &'de [u8],
    taken: usize,
    depth: usize,
}

impl<'de> SeqAccess<'de> for Run<'_, 'de> {
    type Error = ValueError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(&byte) = self.bytes.get(self.taken) else { return Ok(None) };
        self.taken += 1;
        self.reader.token = Token::Unsigned(byte.into());
        self.reader.depth = self.depth;
        seed.deserialize(&mut *self.reader).map(Some).map_err(|error| error.in_place(self.taken - 1))
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.bytes.len() - self.taken)
    }
}

#[cold]
fn left_over(len: usize, taken: usize) -> ValueError {
    ValueError::new(format!("{len} values are stored, expected {taken}"))
}

/// Whether the stored names are the reader's, in order.
#[inline]
pub(crate) fn same_fields(stored: &Fields<'_>, fields: &'static [&'static str]) -> bool {
    if stored.matched.get().is_some_and(|matched| std::ptr::eq(matched, fields)) {
        return true;
    }
    let same = stored.names.len() == fields.len()
        && stored.names.iter().zip(fields).all(|(name, field)| name == field || respell(name, fields) == *field);
    if same {
        stored.matched.set(Some(fields));
    }
    same
}

/// The one known name that differs from `name` only in its case convention, or else `name`.
///
/// With `rename_all(serialize = "camelCase")`, a type writes other names than it reads, and works with postcard.
pub(crate) fn respell<'a>(name: &'a str, known: &[&'a str]) -> &'a str {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    if known.contains(&name) {
        return name;
    }
    let mut alike = known.iter().filter(|known| letters(known).eq(letters(name)));
    match (alike.next(), alike.next()) {
        (Some(only), None) => only,
        _ => name,
    }
}
