//! What is kept of a loop: its saves, its recordings and its past. The methods that users call are in `replay`.
//!
//! Each room imports only from those before it in this list, which `tests/tests/imports.rs` checks.

pub(crate) mod disk;

pub(crate) mod format;

pub(crate) mod saving;

pub(crate) mod recording;

pub(crate) mod past;

pub(crate) mod journal;

pub(crate) mod setup;
