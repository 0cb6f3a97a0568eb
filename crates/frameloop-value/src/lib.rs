//! Any serde value as MessagePack that keeps the names of fields and variants, and the distinctions of serde's data model.
//!
//! It is how frameloop stores states and the values in ports. A type can gain a field with a default, and lose or reorder fields and
//! variants, and its stored values still read.
//!
//! ```
//! #[derive(serde::Serialize)]
//! struct Old { gold: u32, title: &'static str }
//!
//! #[derive(Debug, PartialEq, serde::Deserialize)]
//! struct New { #[serde(default)] gems: u32, gold: u32 }
//!
//! let bytes = frameloop_value::to_vec(&Old { gold: 7, title: "squire" })?;
//! assert_eq!(frameloop_value::from_slice::<New>(&bytes)?, New { gems: 0, gold: 7 });
//! # Ok::<(), frameloop_value::ValueError>(())
//! ```
//!
//! # The format
//!
//! The bytes are one array, `[table, value]`. The table lists each set of names once: `[name, ..]` for the fields of a
//! struct, and `{name: index}` for a variant. A reader therefore knows all of a struct's names before its first value.
//! Below, `ext N (data)` is the extension type N, and `id` is a place in the table, big-endian in 1, 2 or 4 bytes.
//!
//! | value | stored as |
//! | --- | --- |
//! | bool, integer, `f32`, `f64`, string, bytes, map | MessagePack's own, with the shortest header |
//! | sequence, tuple, tuple struct | an array |
//! | the same, of one or more `u8` and nothing else | `ext 0 (the bytes)` |
//! | `None` | nil |
//! | `()`, unit struct | `ext 1 (0)` |
//! | `char` | `ext 2 (UTF-8)` |
//! | integer above `u64::MAX`, below `i64::MIN` | `ext 3 (u128)`, `ext 4 (i128)`, big-endian |
//! | unit variant | `ext 5 (id)` |
//! | other variant | `[ext 6 (id), its value, tuple or struct]` |
//! | struct | `[ext 7 (id), value, ..]`, or `ext 8` if `skip_serializing_if` left a field out |
//! | `Some` | `[ext 9 (0), value]` |
//! | newtype struct | `[ext 10 (0), value]` |
//!
//! The names of types are not stored. `is_human_readable` is true throughout, because serde says so for whatever it
//! buffers on behalf of `tag`, `untagged` and `flatten`, and a type must hear the same when written and when read.

#![warn(missing_docs)]

mod checksum;
mod describe;
mod error;
mod reader;
mod renames;
#[cfg(test)]
mod tests;
mod wire;
mod writer;

pub use self::checksum::{checksum, checksum_of_format_2};
pub use self::describe::describe;
pub use self::error::ValueError;
pub use self::reader::from_slice;
pub use self::renames::{from_slice_strictly, from_slice_unrenamed};
pub use self::writer::buffer::BoundedBuffer;
pub use self::writer::{append, to_vec};

/// How many values may enclose another.
///
/// Each `Some`, newtype, sequence, tuple, map, struct and newtype variant counts once, and a tuple or struct variant
/// twice. In an unoptimised build a level takes from 0.5 KiB of stack, for a linked list, to 3 KiB, for a tree whose
/// nodes have nine fields. This limit keeps those well within a thread's 2 MiB.
pub const MAX_DEPTH: usize = 512;

type Result<T = (), E = ValueError> = std::result::Result<T, E>;

/// The depth of what lies inside a value at `depth`.
#[inline]
fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(error::Problem::TooDeep.into()) }
}
