//! Where to connect next, and how soon.

use std::time::Duration;

use fastrand::Rng;

/// The waits between tries that fail. The longest is short, since a player is waiting.
const FIRST_WAIT: Duration = Duration::from_millis(25);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// So many redirects in a row are followed at once. More suggest that nodes disagree.
const QUICK_REDIRECTS: u32 = 3;

#[derive(Debug)]
pub(super) struct Route {
    /// `None` is the address that the client was given.
    current: Option<String>,
    nodes: Vec<String>,
    /// Counts through the given address and the nodes.
    turn: usize,
    failures: u32,
    redirects: u32,
    pub jitter: Rng,
}

impl Route {
    pub fn new(seed: u64) -> Self {
        Self { current: None, nodes: Vec::new(), turn: 0, failures: 0, redirects: 0, jitter: Rng::with_seed(seed) }
    }

    pub fn current(&self) -> Option<String> {
        self.current.clone()
    }

    pub fn set_nodes(&mut self, nodes: Vec<String>) {
        self.nodes = nodes;
    }

    /// A connection has lasted, so the next try may come at once.
    pub fn forget_failures(&mut self) {
        self.failures = 0;
    }

    /// Returns how long to wait.
    pub fn redirect(&mut self, address: &str) -> Duration {
        self.current = Some(address.into());
        self.redirects = self.redirects.saturating_add(1);
        if self.redirects <= QUICK_REDIRECTS { Duration::ZERO } else { self.wait() }
    }

    /// Returns how long to wait. A server that was answering until now is asked once more.
    pub fn fail(&mut self, was_answering: bool) -> Duration {
        self.redirects = 0;
        if !was_answering {
            let count = self.nodes.len() + 1;
            let before = self.current.take();
            for _ in 0..count.min(2) {
                self.turn = (self.turn + 1) % count;
                self.current = self.nodes.get(self.turn).cloned();
                if self.current != before {
                    break;
                }
            }
        }
        self.wait()
    }

    fn wait(&mut self) -> Duration {
        self.failures = self.failures.saturating_add(1);
        let Some(doublings) = self.failures.checked_sub(2) else { return Duration::ZERO };
        let wait = FIRST_WAIT.saturating_mul(1 << doublings.min(16)).min(LONGEST_WAIT);
        // Clients that one failure has hit should not come back in step.
        wait.mul_f64(0.5 + self.jitter.f64() / 2.0)
    }
}
