use std::io;
use std::net::SocketAddr;

/// Guesses are not throttled, so the token itself must be out of their reach.
pub(crate) const MIN_TOKEN_CHARS: usize = 16;

/// Why an inspector could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is not loopback, and there is no token.
    #[error("the inspector controls a live game, so it needs a token to listen on {addr}: give one, or use loopback")]
    #[non_exhaustive]
    NeedsToken {
        /// The address that was given.
        addr: SocketAddr,
    },
    /// The token is short enough to guess, or cannot be sent in a header.
    #[error("the inspector's token must be {MIN_TOKEN_CHARS} or more visible ASCII characters, without spaces")]
    #[non_exhaustive]
    BadToken {},
    /// What was given to [`allow_hostname`](crate::Inspector::allow_hostname) is not a bare name.
    #[error(r#"{name:?} is not a hostname: write it like "ops.example.com", with no scheme, port or path"#)]
    #[non_exhaustive]
    BadHostname {
        /// The name that was given.
        name: String,
    },
    /// Two single loops have the same name, so no route could tell them apart.
    #[error("the loop name {name:?} is used twice: give each inspected loop a name of its own")]
    #[non_exhaustive]
    RepeatedName {
        /// The repeated name.
        name: String,
    },
    /// The system refused the address or a thread.
    #[error("could not serve the inspector on {addr}: {error}")]
    #[non_exhaustive]
    Io {
        /// The address that was given.
        addr: SocketAddr,
        /// What the system said.
        error: io::Error,
    },
}
