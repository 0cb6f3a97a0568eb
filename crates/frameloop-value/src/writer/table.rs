//! The table of names, as a writer gathers it.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hash, Hasher};
use std::ops::Range;

use rmp::encode::{write_array_len, write_map_len, write_str, write_uint};

use crate::wire::length;
use crate::writer::buffer::BoundedBuffer;
use crate::{Result, ValueError};

/// A few bytes can refer to a name, so its length bounds how much a small file can make a reader copy.
pub(crate) const MAX_NAME_BYTES: usize = 1024;

/// Up to this many sets are searched one by one. Most inputs have fewer, and then need no memory of their own.
const FEW_SETS: usize = 8;

/// The name of a field, or of a variant with its index.
#[derive(Clone, Copy, Eq)]
pub(crate) struct Name {
    pub(crate) text: &'static str,
    pub(crate) index: Option<u32>,
}

/// Numbers the sets of names in the order in which they are first complete.
#[derive(Default)]
pub(crate) struct Table {
    /// The first sets, as parts of `names`.
    few: Vec<Range<usize>>,
    names: Vec<Name>,
    /// All sets, once there are more than a few.
    ids: HashMap<Vec<Name>, u32, BuildHasherDefault<NameHasher>>,
    entries: Vec<u8>,
}

impl Table {
    /// The id of one variant, or of a struct with these fields.
    #[inline]
    pub(crate) fn id(&mut self, names: &[Name]) -> Result<u32> {
        let id = if self.is_small() {
            self.few.iter().position(|set| self.names[set.clone()] == *names).map(|id| id as u32)
        } else {
            self.ids.get(names).copied()
        };
        id.map_or_else(|| self.add(names), Ok)
    }

    pub(crate) fn is_small(&self) -> bool {
        self.ids.is_empty()
    }

    fn len(&self) -> usize {
        self.few.len().max(self.ids.len())
    }

    /// Empties a small table, and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.few.clear();
        self.names.clear();
        self.entries.clear();
    }

    fn add(&mut self, names: &[Name]) -> Result<u32> {
        if let Some(name) = names.iter().find(|name| name.text.len() > MAX_NAME_BYTES) {
            return Err(ValueError::new(format!("the name {:.32}… is over {MAX_NAME_BYTES} bytes long", name.text)));
        }
        if let [Name { text, index: Some(index) }] = names {
            write_map_len(&mut self.entries, 1)?;
            write_str(&mut self.entries, text)?;
            write_uint(&mut self.entries, u64::from(*index))?;
        } else {
            write_array_len(&mut self.entries, length(names.len())?)?;
            for name in names {
                write_str(&mut self.entries, name.text)?;
            }
        }
        let id = length(self.len())?;
        if self.few.len() < FEW_SETS {
            self.few.push(self.names.len()..self.names.len() + names.len());
            self.names.extend_from_slice(names);
            return Ok(id);
        }
        if self.is_small() {
            self.ids.extend(self.few.iter().map(|set| self.names[set.clone()].to_vec()).zip(0..));
        }
        self.ids.insert(names.to_vec(), id);
        Ok(id)
    }

    /// Turns the value that begins at `start` into `[table, value]`.
    pub(crate) fn insert_before(&mut self, start: usize, out: &mut BoundedBuffer<'_>) -> Result {
        let entries_len = self.entries.len();
        let sets = length(self.len())?;
        write_array_len(&mut self.entries, 2)?;
        write_array_len(&mut self.entries, sets)?;
        self.entries.rotate_left(entries_len);
        out.replace(start..start, &self.entries)
    }
}

// Every struct and variant that is written costs a look-up, so neither of these reads a whole name if it can help it.
impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index && (std::ptr::eq(self.text, other.text) || self.text == other.text)
    }
}

impl Hash for Name {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let bytes = self.text.as_bytes();
        let ends = u16::from_le_bytes([*bytes.first().unwrap_or(&0), *bytes.last().unwrap_or(&0)]);
        hasher.write_usize(usize::from(ends) ^ (bytes.len() << 16) ^ ((self.index.unwrap_or(0) as usize) << 22));
    }
}

/// Names are constants of the program, so nobody can choose them to collide.
#[derive(Default)]
struct NameHasher(u64);

impl Hasher for NameHasher {
    fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.write_usize(byte.into());
        }
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
