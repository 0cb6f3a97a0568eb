//! Why connections are closed.

use crate::tools::one_line;
use crate::wire::Why;

/// The last that a client is told.
#[derive(Clone, Debug)]
pub(crate) struct Close {
    pub why: Why,
    /// Of RFC 6455, or of its registry.
    pub code: u16,
    pub reason: String,
}

impl Close {
    fn new(why: Why, code: u16, reason: impl ToString) -> Self {
        Self { why, code, reason: one_line(&reason.to_string()) }
    }

    pub fn over(reason: impl ToString) -> Self {
        Self::new(Why::Over, 1000, reason)
    }

    pub fn going_away(reason: impl ToString) -> Self {
        Self::new(Why::Again, 1001, reason)
    }

    pub fn malformed(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1002, reason)
    }

    pub fn text() -> Self {
        Self::new(Why::Failed, 1003, "frameloop-net takes binary messages, not text")
    }

    pub fn wrong_type(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1007, reason)
    }

    pub fn refused(reason: impl ToString) -> Self {
        Self::new(Why::Refused, 1008, reason)
    }

    pub fn not_offered(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1008, reason)
    }

    /// For what a bad link can bring about too.
    pub fn over_limit(reason: impl ToString) -> Self {
        Self::new(Why::Again, 1008, reason)
    }

    pub fn replaced() -> Self {
        Self::new(Why::Replaced, 1008, "the player has connected from elsewhere")
    }

    pub fn reconnected() -> Self {
        Self::later("this client has made a later connection")
    }

    pub fn too_large(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1009, reason)
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1011, reason)
    }

    pub fn later(reason: impl ToString) -> Self {
        Self::new(Why::Again, 1013, reason)
    }
}
