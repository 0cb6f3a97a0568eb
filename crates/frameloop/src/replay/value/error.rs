//! What went wrong with a value, and where in it.

use std::fmt::{self, Display};

use serde::de::{Expected, Unexpected};

use super::MAX_DEPTH;

/// How many steps of a long path are shown at each end.
const SHOWN_STEPS: usize = 8;

/// Why a value could not be written, read or hashed.
// Boxed, because every level of nesting holds several results on the stack.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{}", .0.problem, .0.path)]
pub(crate) struct ValueError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    problem: Problem,
    path: Path,
    /// What the innermost visitor would not take.
    refused: Option<Offer>,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Problem {
    #[error("the value takes more than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("there is no memory for a buffer of {size} bytes")]
    NoMemory { size: usize },
    #[error("the value is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the bytes are damaged: {0}")]
    Damaged(&'static str),
    #[error("{0}")]
    Other(String),
}

/// A form in which a visitor is given a value that has another form too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Offer {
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
    pub(super) fn new(message: impl Display) -> Self {
        Problem::Other(message.to_string()).into()
    }

    /// Notes that the error arose within this field or variant.
    #[cold]
    pub(super) fn in_name(self, name: &str) -> Self {
        self.within(format!(".{name}"))
    }

    /// Notes that the error arose within this element or entry.
    #[cold]
    pub(super) fn in_place(self, place: usize) -> Self {
        self.within(format!("[{place}]"))
    }

    /// Notes that the error arose within a key. It adds no step, as the message already shows an unknown name.
    #[cold]
    pub(super) fn in_key(mut self) -> Self {
        self.0.refused = None;
        self
    }

    fn within(mut self, step: String) -> Self {
        self.0.path.0.push(step);
        self.0.refused = None;
        self
    }

    /// Whether the visitor refused this offer. Only the first to ask is told, as it is the one that made the offer.
    pub(super) fn take_refusal(&mut self, offer: Offer) -> bool {
        self.0.refused.take() == Some(offer)
    }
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
