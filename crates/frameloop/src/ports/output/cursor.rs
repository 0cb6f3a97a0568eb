//! A reader's place in an output, which holds when the match goes on from an older snapshot.
//!
//! A number alone does not name an event: after a crash, the restored loop uses the numbers since its snapshot again.
//! So each *run* of a loop, from its spawn or restore on, has a random id, and both the output and a cursor list the runs
//! that their events came from. Where the two lists part, the reader has seen events that no longer count.

use std::fmt;
use std::str::FromStr;

/// How many runs a cursor names. A reader whose match has gone back past them all reads from the start.
const CURSOR_RUNS: usize = 4;

/// The events that one run of a loop has sent: those from `first` up to the next run's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LoopRun {
    pub first: u64,
    pub id: u64,
}

/// How far a reader has come; see [`Output::resume`](crate::Output::resume).
///
/// It displays and parses as a short text of letters, digits, `-` and `.`, which fits a URL or a `Last-Event-ID` header.
/// With the `serde` feature, it serializes as that text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    next: u64,
    /// The runs that sent the events before `next`, latest first.
    runs: [Option<LoopRun>; CURSOR_RUNS],
}

impl Cursor {
    /// For a reader that wants `next` from an output with these runs, oldest first.
    pub(super) fn new(next: u64, runs: &[LoopRun]) -> Self {
        let mut seen = runs.iter().rev().filter(|run| run.first < next).copied();
        Self { next, runs: std::array::from_fn(|_| seen.next()) }
    }

    /// The first number that its reader has not seen, in an output with these runs.
    pub(super) fn first_unseen(&self, runs: &[LoopRun]) -> u64 {
        let mut seen_until = self.next;
        for seen in self.runs.iter().flatten() {
            if let Some(index) = runs.iter().rposition(|run| run == seen) {
                return runs.get(index + 1).map_or(seen_until, |later| later.first.min(seen_until)).max(1);
            }
            seen_until = seen.first;
        }
        1
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.next)?;
        for LoopRun { first, id } in self.runs.iter().flatten() {
            write!(f, "-{first}.{id:x}")?;
        }
        Ok(())
    }
}

/// A text is not one that a [`Cursor`] displays as.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this is not a cursor: give back the text of EventReader::cursor as it was")]
#[non_exhaustive]
pub struct ParseCursorError {}

impl FromStr for Cursor {
    type Err = ParseCursorError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse(text.trim()).ok_or(ParseCursorError {})
    }
}

fn parse(text: &str) -> Option<Cursor> {
    let mut parts = text.split('-');
    let mut cursor = Cursor { next: parts.next()?.parse().ok()?, runs: [None; CURSOR_RUNS] };
    for (index, part) in parts.enumerate() {
        let (first, id) = part.split_once('.')?;
        *cursor.runs.get_mut(index)? =
            Some(LoopRun { first: first.parse().ok()?, id: u64::from_str_radix(id, 16).ok()? });
    }
    // Any other bare number is an event's, which does not say enough.
    (cursor.next == 1 || cursor.runs[0].is_some()).then_some(cursor)
}

#[cfg(feature = "serde")]
impl serde::Serialize for Cursor {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Cursor {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
