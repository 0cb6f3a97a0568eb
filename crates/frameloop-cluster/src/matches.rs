//! What is done to matches, from their creation to their end.

pub(crate) mod balance;
pub(crate) mod drain;
pub(crate) mod ending;
pub(crate) mod fit;
pub(crate) mod moving;
pub(crate) mod open;
pub(crate) mod placing;
pub(crate) mod rehearsal;
pub(crate) mod start;
