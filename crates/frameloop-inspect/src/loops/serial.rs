//! Numbers that a client sends back later, perhaps to another run of the server.

/// Counts up from a random start, so that a number of an earlier run, or of another node, is not taken for one of these.
pub(crate) struct Serial(u64);

impl Serial {
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

impl Default for Serial {
    /// It stays far below 2^53, beyond which JavaScript rounds.
    fn default() -> Self {
        Self(getrandom::u64().unwrap_or_default() >> 16)
    }
}
