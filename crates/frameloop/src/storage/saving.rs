//! Snapshots: taking one, saving it regularly and at the end, and finding the one to restore.

pub(crate) mod autosave;
pub(crate) mod capture;
mod claims;
pub(crate) mod destination;
mod exit;
pub(crate) mod keeper;
mod landing;
mod last_save;
mod own_thread;
pub(crate) mod restore;
pub(crate) mod save_file;
pub(crate) mod snapshot;
