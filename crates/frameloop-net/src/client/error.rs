/// Why a client has ended, or cannot do what was asked. It reconnects by itself, so a lost connection is no error.
///
/// Variants may gain fields, so match them with braces. Fields that hold a phrase are for people to read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server has not let the client in, or has turned it out.
    #[error("refused: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The server's words.
        reason: String,
    },
    /// The player has connected from another client.
    #[error("the player has connected from elsewhere")]
    #[non_exhaustive]
    Replaced {},
    /// The match is over, or the client has left it.
    #[error("{reason}")]
    #[non_exhaustive]
    Over {
        /// How it ended.
        reason: String,
    },
    /// One side has sent what the other cannot use, or the game has failed this viewer.
    #[error("the connection has failed: {reason}")]
    #[non_exhaustive]
    Failed {
        /// What went wrong.
        reason: String,
    },
    /// The client has never got into its room.
    #[error("could not connect: {cause}")]
    #[non_exhaustive]
    Unreachable {
        /// What came of the last try.
        cause: String,
    },
    /// Events may have been missed at this place. The next call goes on with those after them.
    #[error("events of the output {output:?} may have been missed")]
    #[non_exhaustive]
    Missed {
        /// Its name.
        output: String,
    },
    /// The room does not offer this port to this viewer.
    #[error("the room offers this viewer no {kind} named {name:?} (offered: {})", offered.join(", "))]
    #[non_exhaustive]
    NotOffered {
        /// "input" or "output".
        kind: &'static str,
        /// The name that was given.
        name: String,
        /// Those that it does offer.
        offered: Vec<String>,
    },
    /// As many messages as the client holds for an input have yet to reach the game, or some had when it left.
    #[error("{count} messages have yet to reach the game")]
    #[non_exhaustive]
    Backlog {
        /// How many.
        count: usize,
    },
    /// A value, a name or an address is not fit for its use.
    #[error("{problem}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and what would be right.
        problem: String,
    },
}

impl Error {
    pub(super) fn invalid(problem: impl ToString) -> Self {
        Self::Invalid { problem: problem.to_string() }
    }

    pub(super) fn failed(reason: impl ToString) -> Self {
        Self::Failed { reason: crate::tools::one_line(&reason.to_string()) }
    }
}

/// A control's or a message's bytes.
pub(super) fn encode(what: &str, value: &(impl serde::Serialize + ?Sized), limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let encoded = frameloop_value::append(value, &mut bytes, limit);
    encoded.map_err(|error| Error::invalid(format!("the {what} cannot be sent: {error}")))?;
    Ok(bytes)
}
