//! What the fuzz targets share. Any panic is a finding, also one that the library catches.

mod allocator;
pub mod files;
pub mod games;
mod trial;

pub use self::trial::{Fuel, ms, seed, trial};
