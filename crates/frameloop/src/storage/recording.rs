//! Recordings: a journal's records on their way into a file, and from a file into a replay.

pub(crate) mod file;
mod pipe;
pub(crate) mod player;
pub(crate) mod reader;
pub(crate) mod recorder;
