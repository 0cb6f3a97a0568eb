//! Files and the threads that write them, whatever they hold.

pub(crate) mod draft;
pub(crate) mod shared_file;
pub(crate) mod spare;
pub(crate) mod writers;
