//! What the database says of nodes and matches.

use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// The number of one node's lease. None is given twice, so a node that loses its lease and joins again has a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(u64);

impl NodeId {
    pub(crate) fn of(column: i64) -> Self {
        Self(column.cast_unsigned())
    }
}

impl From<u64> for NodeId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<NodeId> for u64 {
    fn from(node: NodeId) -> Self {
        node.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A node, as it stood when the database was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeInfo {
    /// Its number.
    pub id: NodeId,
    /// Where clients reach it.
    pub address: String,
    /// The kinds of match that it runs.
    pub kinds: Vec<String>,
    /// Whether it is giving its matches away.
    pub is_draining: bool,
    /// How many matches it owns.
    pub matches: usize,
    /// Whether it has missed two renewals of its lease in a row. It may have died, or be cut off from the database.
    #[serde(default)]
    pub is_silent: bool,
}

/// What a node is doing, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeState {
    /// It takes matches.
    Ready,
    /// It is giving its matches away, or keeps only those that no other node can start.
    Draining,
    /// It has stopped renewing its lease. Unless it goes on, its matches are taken over.
    Silent,
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ready => "ready",
            Self::Draining => "draining",
            Self::Silent => "silent",
        })
    }
}

impl NodeInfo {
    /// What it is doing.
    pub fn state(&self) -> NodeState {
        match self {
            Self { is_silent: true, .. } => NodeState::Silent,
            Self { is_draining: true, .. } => NodeState::Draining,
            _ => NodeState::Ready,
        }
    }

    pub(crate) fn takes(&self, kind: &str) -> bool {
        !self.is_draining && self.runs(kind)
    }

    pub(crate) fn runs(&self, kind: &str) -> bool {
        self.kinds.iter().any(|known| known == kind)
    }
}

/// A match, as it stood when the database was asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MatchInfo {
    /// Its name, which is also its loop's.
    pub name: String,
    /// The kind that it was spawned as.
    pub kind: String,
    /// Whether it should run.
    pub state: MatchState,
    /// Its owner. A live match has none for a moment in a move, and while no node can start it.
    pub node: Option<NodeId>,
    /// Where clients reach its owner.
    pub address: Option<String>,
    /// The number of its latest ownership, or 0 before the first. It grows with each.
    pub epoch: u64,
    /// That of its checkpoint, if it has one.
    pub game_version: Option<String>,
    /// How many of its nodes have died in a row.
    pub takeovers: u64,
    /// Why it failed, was set aside, or could not be started. For a match that runs, why its checkpoints fail: its node writes
    /// that within half a second, and clears it as soon after one has landed. For a finished one, why the last try to deliver
    /// its result failed.
    pub problem: Option<String>,
    /// When a match that is asleep wakes by itself, if it does, by the database's clock.
    #[serde(default)]
    pub wakes_at: Option<SystemTime>,
    /// How far the result of a finished match has got. A match that was given up has none, and neither has one of a kind for
    /// which no node has ever had an [`on_finished`](crate::NodeBuilder::on_finished).
    #[serde(default)]
    pub delivery: Option<Delivery>,
}

/// How far a result has got on its way to [`on_finished`](crate::NodeBuilder::on_finished).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Delivery {
    /// No call has succeeded yet.
    Pending,
    /// A call has succeeded, and there will be no other.
    Delivered,
}

/// Whether a match should run. In every state it keeps its name and its checkpoint, until it is
/// [removed](crate::Node::remove).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MatchState {
    /// A node runs it, or will as soon as one can.
    Live,
    /// It stopped itself, or was stopped, and its checkpoint is its final state. Or it was [given up](crate::Node::give_up).
    Finished,
    /// A fault ended its loop, or its final state could not be saved. It can be [revived](crate::Node::revive) from its last
    /// checkpoint.
    Failed,
    /// Its checkpoint is damaged, or it kept killing its node. It can be [revived](crate::Node::revive) too.
    SetAside,
    /// It has been [put away](crate::NodeBuilder::sleep_after), and has no node until something wakes it.
    Asleep,
}

impl MatchState {
    /// As the database has it.
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Finished => "finished",
            Self::Failed => "failed",
            Self::SetAside => "set aside",
            Self::Asleep => "asleep",
        }
    }

    /// This release leaves a match in a later release's state alone, as it does one that is set aside.
    pub(crate) fn of(word: &str) -> Self {
        let known = [Self::Live, Self::Finished, Self::Failed, Self::Asleep];
        known.into_iter().find(|state| state.word() == word).unwrap_or(Self::SetAside)
    }
}

impl fmt::Display for MatchState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.word())
    }
}
