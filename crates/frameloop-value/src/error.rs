//! What went wrong with a value, and where in it.

use std::fmt::{self, Display};

use serde::de::{Expected, Unexpected};

use crate::MAX_DEPTH;
use crate::renames::probe;

/// How many steps of a long path are shown at each end.
const SHOWN_STEPS: usize = 8;

/// How many of a struct's lost or gained fields are named.
const SHOWN_NAMES: usize = 8;

const OR_UPGRADE: &str = "or use a new `game_version` with `upgrade_from`";

/// Why a value could not be written, read or hashed.
// Boxed, because every level of nesting holds several results on the stack.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{}", .0.problem, .0.path)]
pub struct ValueError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    problem: Problem,
    path: Path,
    /// What the innermost visitor would not take.
    refused: Option<Offer>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("the value takes more than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("there is no memory for a buffer of {size} bytes")]
    NoMemory { size: usize },
    #[error("the value is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the bytes are damaged: {0}")]
    Damaged(&'static str),
    #[error("missing field `{0}`")]
    Missing(&'static str),
    #[error("{0}")]
    Other(String),
}

/// A form in which a visitor is given a value that has another form too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Offer {
    Seq,
    Map,
    Newtype,
    Name,
}

/// Steps such as `.hp` and `[3]`, innermost first.
#[derive(Clone, Debug)]
struct Path(Vec<String>);

impl ValueError {
    #[cold]
    pub(crate) fn new(message: impl Display) -> Self {
        Problem::Other(message.to_string()).into()
    }

    #[cold]
    pub(crate) fn renamed(lost: &[&str], gained: &[&str]) -> Self {
        let alias = lost.first().unwrap_or(&"..");
        Self::new(format_args!(
            "a struct has lost {} and gained {}, which looks like a rename; add `#[serde(alias = {alias:?})]` to the \
             renamed field, {OR_UPGRADE}",
            list(lost),
            list(gained),
        ))
    }

    /// The field that a struct needs and is not stored, if that is the problem.
    pub(crate) fn missing(&self) -> Option<&'static str> {
        if let Problem::Missing(field) = self.0.problem { Some(field) } else { None }
    }

    /// Adds what can be done about a missing field.
    pub(crate) fn with_remedies(mut self) -> Self {
        self.0.problem = Problem::Other(format!(
            "{}; add `#[serde(alias = \"..\")]` with its old name if it was renamed, or `#[serde(default)]` if it is \
             new, {OR_UPGRADE}",
            self.0.problem,
        ));
        self
    }

    /// Notes that the error arose within this field or variant.
    #[cold]
    pub(crate) fn in_name(self, name: &str) -> Self {
        self.within(format!(".{name}"))
    }

    /// Notes that the error arose within this element or entry.
    #[cold]
    pub(crate) fn in_place(self, place: usize) -> Self {
        self.within(format!("[{place}]"))
    }

    /// Notes that the error arose within a key. It adds no step, as the message already shows an unknown name.
    #[cold]
    pub(crate) fn in_key(mut self) -> Self {
        self.0.refused = None;
        self
    }

    fn within(mut self, step: String) -> Self {
        self.0.path.0.push(step);
        self.0.refused = None;
        self
    }

    /// Whether the visitor refused this offer. Only the first to ask is told, as it is the one that made the offer.
    pub(crate) fn take_refusal(&mut self, offer: Offer) -> bool {
        self.0.refused.take() == Some(offer)
    }
}

fn list(names: &[&str]) -> String {
    let mut shown: Vec<String> = names.iter().take(SHOWN_NAMES).map(|name| format!("`{name}`")).collect();
    if names.len() > SHOWN_NAMES {
        shown.push("…".into());
    }
    shown.join(", ")
}

impl From<Problem> for ValueError {
    #[cold]
    fn from(problem: Problem) -> Self {
        Self(Box::new(Details { problem, path: Path(Vec::new()), refused: None }))
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps: Vec<&str> = self.0.iter().rev().map(String::as_str).collect();
        if steps.len() > 2 * SHOWN_STEPS {
            steps.splice(SHOWN_STEPS..steps.len() - SHOWN_STEPS, [" … "]);
        }
        if steps.is_empty() { Ok(()) } else { write!(f, " (at {})", steps.concat().trim_start_matches('.')) }
    }
}

impl serde::ser::Error for ValueError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for ValueError {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message)
    }

    fn missing_field(field: &'static str) -> Self {
        Problem::Missing(field).into()
    }

    fn duplicate_field(field: &'static str) -> Self {
        probe::note_duplicate(field);
        Self::new(format_args!("duplicate field `{field}`"))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let mut error = Self::new(format_args!("invalid type: {found}, expected {expected}"));
        error.0.refused = match found {
            Unexpected::Seq => Some(Offer::Seq),
            Unexpected::Map => Some(Offer::Map),
            Unexpected::NewtypeStruct => Some(Offer::Newtype),
            Unexpected::Str(_) => Some(Offer::Name),
            _ => None,
        };
        error
    }
}
