//! How long a run takes over its figures.

use serde::Serialize;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Effort {
    pub quick: bool,
    pub rounds: u32,
    /// Multiplies every window.
    pub stretch: f64,
}

impl Effort {
    pub const QUICK: Self = Self { quick: true, rounds: 1, stretch: 0.25 };
}
