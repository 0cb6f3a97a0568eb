use std::fmt::{self, Display};

/// A view cannot be encoded, or bytes are not the view that was expected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewError(Box<Problem>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Problem {
    TooLarge { limit: usize },
    Other(String),
}

impl ViewError {
    #[cold]
    pub(crate) fn new(problem: impl Display) -> Self {
        Self(Box::new(Problem::Other(problem.to_string())))
    }

    #[cold]
    pub(super) fn too_large(limit: usize) -> Self {
        Self(Box::new(Problem::TooLarge { limit }))
    }

    #[cold]
    pub(super) fn too_deep() -> Self {
        Self::new(format_args!("it is nested over {} levels deep", super::MAX_DEPTH))
    }

    /// Whether the view is over the limit on its size.
    pub fn is_too_large(&self) -> bool {
        matches!(*self.0, Problem::TooLarge { .. })
    }
}

impl Display for ViewError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Problem::TooLarge { limit } => {
                write!(f, "it takes over {limit} bytes, at 24 for each value and with its texts")
            }
            Problem::Other(problem) => f.write_str(problem),
        }
    }
}

impl std::error::Error for ViewError {}

impl serde::ser::Error for ViewError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}

impl serde::de::Error for ViewError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }
}
