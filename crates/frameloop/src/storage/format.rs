//! How a loop and its users' values become bytes, in each format version, and how those fit a builder again.

pub(crate) mod blocks;
pub(crate) mod checksum;
pub(crate) mod codec;
pub(crate) mod event;
pub(crate) mod keyframe;
pub(crate) mod records;
pub(crate) mod stamp;
pub(crate) mod upgrade;
pub(crate) mod values;
