use std::io;
use std::net::SocketAddr;

/// Guesses are not throttled, so the token itself must be out of their reach.
pub(crate) const MIN_TOKEN_CHARS: usize = 16;

/// Why an inspector could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A [`router`](crate::Inspector::router) was asked for, and no token was given.
    #[error(
        "the inspector controls a live game, so its router needs a token: call Inspector::token, with a secret of your \
         own or with Token::random()"
    )]
    #[non_exhaustive]
    NeedsToken {},
    /// The token is short enough to guess, or cannot be sent in a header.
    #[error("the inspector's token must be {MIN_TOKEN_CHARS} or more visible ASCII characters, without spaces")]
    #[non_exhaustive]
    BadToken {},
    /// The system gave no random bytes to make a token of.
    #[error("could not make a random token for the inspector, so give it one: {error}")]
    #[non_exhaustive]
    NoRandomness {
        /// What the system said.
        error: io::Error,
    },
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
