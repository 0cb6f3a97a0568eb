//! What users hold: builders, roots, loops, handles and hosts.

mod builder;
mod game_loop;
mod handle;
mod host;
mod launch;
mod refusal;
mod root;
mod systems;
#[cfg(test)]
mod tests;

// rustdoc lists methods in the order of their modules, and few need these.
mod attachment;

pub use self::attachment::{Attachment, Outline, Report};
pub use self::builder::Builder;
pub use self::game_loop::Loop;
pub use self::handle::{AnyHandle, Handle, WeakHandle};
pub use self::host::{Host, HostBuilder};
#[cfg(feature = "replay")]
pub(crate) use self::launch::rehearse;
pub use self::refusal::{EndError, SpawnError};
pub use self::root::Root;
