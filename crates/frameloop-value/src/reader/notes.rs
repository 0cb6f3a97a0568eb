//! What a reader notices about fields that may have been renamed.

use std::mem::{Discriminant, discriminant};

use serde::Deserialize;
use serde::de::value::BorrowedStrDeserializer;

use crate::ValueError;
use crate::reader::access::respell;
use crate::reader::token::Fields;

#[derive(Default)]
pub(crate) struct Notes {
    /// The first struct with each set of names and type of reader that may both have lost and gained a field.
    pub(crate) suspects: Vec<Suspect>,
    /// Whether some struct may have been read without the reader's seeing both its stored names and the wanted ones.
    pub(crate) buffered: bool,
}

pub(crate) struct Suspect {
    /// How many bytes follow the struct's header, which tells it from every other.
    pub(crate) position: usize,
    /// The places of the stored fields that the visitor ignored.
    pub(crate) lost: Vec<usize>,
    pub(crate) gained: Vec<&'static str>,
    /// Whether the writer left some field out, which may be one of the gained.
    pub(crate) partial: bool,
}

/// A type that reads a struct, and whether that struct is partial.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) fields: &'static [&'static str],
    pub(crate) key_type: &'static str,
    pub(crate) partial: bool,
}

impl Reading {
    /// Compares addresses, since it runs for every struct. Equal lists in two places merely get checked twice.
    #[inline]
    pub(crate) fn is(self, other: Self) -> bool {
        std::ptr::eq(self.fields, other.fields)
            && std::ptr::eq(self.key_type, other.key_type)
            && self.partial == other.partial
    }
}

impl Notes {
    /// Compares a struct's names with the reader's, whose keys are a `K`. Returns its place among the suspects, if any.
    #[cold]
    pub(crate) fn compare<'de, K: Deserialize<'de>>(
        &mut self,
        stored: &Fields<'de>,
        reading: Reading,
        position: usize,
    ) -> Option<usize> {
        let Reading { fields, partial, .. } = reading;
        if stored.names.iter().all(|name| fields.contains(&respell(name, fields))) {
            return None;
        }
        let names: Vec<&str> = stored.names.iter().map(|name| respell(name, fields)).collect();
        let unknown = key_of::<K>("\0");
        let filled: Vec<_> = names.iter().filter_map(|name| key_of::<K>(name)).collect();
        let mut gained = Vec::new();
        for field in fields {
            let is_alias = key_of::<K>(field).is_some_and(|key| Some(key) != unknown && filled.contains(&key));
            if !is_alias && !names.contains(field) {
                gained.push(*field);
            }
        }
        if gained.is_empty() {
            return None;
        }
        self.suspects.push(Suspect { position, lost: Vec::new(), gained, partial });
        Some(self.suspects.len() - 1)
    }
}

/// Which field a name stands for.
///
/// serde lists aliases among the fields, and does not say whose they are. But a derived key is an enum with a variant
/// for each field. A key that is no enum gives the same answer for every name, even for an unknown one.
fn key_of<'de, K: Deserialize<'de>>(name: &'de str) -> Option<Discriminant<K>> {
    let key = K::deserialize(BorrowedStrDeserializer::<ValueError>::new(name)).ok()?;
    Some(discriminant(&key))
}
