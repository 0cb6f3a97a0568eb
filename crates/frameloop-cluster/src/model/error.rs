use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tokio::task::JoinError;

use crate::{MatchState, NodeId};

/// Why something could not be done in a cluster.
///
/// Variants may gain fields, so match them with braces. Fields that hold a phrase are for people to read.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting, a name or a size is not allowed.
    #[error("{problem}")]
    #[non_exhaustive]
    Invalid {
        /// What is wrong, and what would be right.
        problem: String,
    },
    /// The database refused, or did not answer. A change may have been made all the same.
    #[error("could not {action}: {cause}")]
    #[non_exhaustive]
    Store {
        /// What was tried.
        action: &'static str,
        /// What came of it.
        cause: Arc<dyn std::error::Error + Send + Sync>,
    },
    /// The cluster has no match of this name.
    #[error("no match named {name:?}")]
    #[non_exhaustive]
    UnknownMatch {
        /// The name that was given.
        name: String,
    },
    /// The match is over, or has been set aside.
    #[error("the match {name:?} is not live: it is marked as {state}")]
    #[non_exhaustive]
    NotLive {
        /// The match's name.
        name: String,
        /// What it is instead.
        state: MatchState,
    },
    /// The match is in a state in which this cannot be done to it.
    #[error("the match {name:?} is {state}: {advice}")]
    #[non_exhaustive]
    WrongState {
        /// The match's name.
        name: String,
        /// What it is.
        state: MatchState,
        /// What would be right.
        advice: &'static str,
    },
    /// No node that has a lease and is not draining runs matches of this kind.
    #[error("no node takes matches of the kind {kind:?} (known: {})", known.join(", "))]
    #[non_exhaustive]
    NoNode {
        /// The kind that was asked for.
        kind: String,
        /// The kinds that some node takes.
        known: Vec<String>,
    },
    /// The node or the loop that was asked has answered with an error.
    #[error("{cause}")]
    #[non_exhaustive]
    Refused {
        /// Its words.
        cause: String,
    },
    /// The command has not run, and never will. It is safe to send again.
    #[error("the command has not run: {cause}")]
    #[non_exhaustive]
    NotDelivered {
        /// What was in the way.
        cause: String,
    },
    /// The command has run once, or not at all, and may still be running.
    #[error("it is not known whether the command has run: {cause}")]
    #[non_exhaustive]
    Unanswered {
        /// Where it was sent.
        node: NodeId,
        /// What kept the answer away, as far as that is known.
        cause: String,
    },
    /// The node has left the cluster, but these matches will go on from an earlier checkpoint.
    #[error("the node has left, but {} of its matches were not saved{}", matches.len(), First(matches))]
    #[non_exhaustive]
    NotSaved {
        /// Each match's name, with the cause.
        matches: Vec<(String, Error)>,
    },
    /// Other nodes run the kind of these matches, but none could start them. They go on here, and the node has not left.
    #[error("the node stays, since {} of its matches cannot move{}", matches.len(), First(matches))]
    #[non_exhaustive]
    NotMoved {
        /// Each match's name, with the cause.
        matches: Vec<(String, Error)>,
    },
    /// The node has left the cluster and no match has lost anything, but these matches' end hooks failed, were cancelled or
    /// still run.
    #[error("the node has left, but the end hooks of {} of its matches are not through{}", matches.len(), First(matches))]
    #[non_exhaustive]
    EndHooks {
        /// Each match's name, with the cause.
        matches: Vec<(String, Error)>,
    },
    /// A [rehearsal](crate::NodeBuilder::rehearse) has found matches that this node could not take over.
    #[error("{} of {tried} matches cannot be restored{}", matches.len() + unlisted, First(matches))]
    #[non_exhaustive]
    NotRestorable {
        /// The names of the first 1,000, each with the cause.
        matches: Vec<(String, Error)>,
        /// How many more there are.
        unlisted: usize,
        /// How many matches were tried in all.
        tried: usize,
    },
    /// A loop or a snapshot on this node failed.
    #[error(transparent)]
    Loop(#[from] frameloop::Error),
}

/// Shows the first few matches of an error, each with its cause.
struct First<'a>(&'a [(String, Error)]);

impl fmt::Display for First<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, error) in self.0.iter().take(10) {
            write!(f, "; {name:?}: {error}")?;
        }
        Ok(())
    }
}

impl Error {
    pub(crate) fn invalid(problem: impl Into<String>) -> Self {
        Self::Invalid { problem: problem.into() }
    }

    pub(crate) fn refused(cause: impl ToString) -> Self {
        Self::Refused { cause: cause.to_string() }
    }

    pub(crate) fn not_delivered(cause: impl ToString) -> Self {
        Self::NotDelivered { cause: cause.to_string() }
    }

    pub(crate) fn unanswered(node: NodeId) -> Self {
        Self::Unanswered { node, cause: format!("node {node} has not answered") }
    }

    /// For a task of this node that has panicked, or has gone with its runtime.
    pub(crate) fn broken_off(node: NodeId) -> impl FnOnce(JoinError) -> Self {
        move |error| Self::Unanswered { node, cause: format!("node {node} broke it off: {error}") }
    }

    pub(crate) fn store<E: std::error::Error + Send + Sync + 'static>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |cause| Self::Store { action, cause: Arc::new(cause) }
    }

    pub(crate) fn silence(action: &'static str, limit: Duration) -> Self {
        let cause = format!("the database has not answered in {limit:.1?}");
        Self::store(action)(io::Error::new(io::ErrorKind::TimedOut, cause))
    }
}

/// Names go into the database, logs and URLs.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    if !(1..=256).contains(&name.len()) {
        return Err(Error::invalid(format!("{what} has {} bytes, but must have from 1 to 256", name.len())));
    }
    if name.contains(char::is_control) {
        return Err(Error::invalid(format!("{what} is {name:?}, but must hold no control character")));
    }
    Ok(())
}

pub(crate) fn check_size(what: &str, bytes: usize, max: usize) -> Result<(), Error> {
    if bytes > max { Err(Error::invalid(format!("{what} has {bytes} bytes, and the limit is {max}"))) } else { Ok(()) }
}
