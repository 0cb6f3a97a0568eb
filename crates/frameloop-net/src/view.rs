//! Views as differences, with no I/O.
//!
//! ```text
//! a value ──capture──▶ tape ──encode──▶ bits ──decode──▶ tape ──read──▶ a value
//!                 (against the last tape)  (against the last tape)  └─blend─▶ a tape between two
//! ```

mod bits;
mod blend;
mod capture;
mod decode;
mod encode;
mod error;
mod marks;
mod matching;
mod quantized;
mod read;
mod tape;

pub(crate) use self::decode::Picture;
pub use self::decode::ViewDecoder;
pub use self::encode::ViewEncoder;
pub use self::error::ViewError;
pub use self::marks::{Angle, Discrete, Teleports};
pub use self::quantized::Quantized;

/// The most that a view may take in memory: 24 bytes for each value in it, and the bytes of its texts.
pub const MAX_VIEW_BYTES: usize = 16 << 20;

/// How many values of a view may enclose another. It keeps recursion well within a thread's stack.
const MAX_DEPTH: usize = 128;

/// How many names of fields and variants one connection may use, and how long each may be.
const MAX_NAMES: usize = 4_096;
const MAX_NAME_BYTES: usize = 1_024;

type Result<T = (), E = ViewError> = std::result::Result<T, E>;
