//! The client: a core with no I/O, made of one part for each thing that it keeps, and a driver on tokio.

mod core;
#[cfg(feature = "client")]
mod dial;
#[cfg(feature = "client")]
mod driver;
mod error;
#[cfg(feature = "client")]
mod handle;
mod inbox;
mod outbox;
mod playback;
mod route;
mod status;
mod steering;

pub use self::core::{Action, ClientCore};
#[cfg(feature = "client")]
pub use self::dial::Target;
#[cfg(feature = "client")]
pub use self::driver::ClientBuilder;
pub use self::error::Error;
#[cfg(feature = "client")]
pub use self::handle::Client;
pub use self::status::{ClientState, ClientStatus};
pub use self::steering::Predicted;
