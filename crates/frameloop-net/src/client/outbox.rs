//! Messages, from `send` until the game has them.

use std::collections::VecDeque;
use std::time::Duration;

use super::Error;
use crate::tools::Budget;
use crate::wire::{MESSAGE_WINDOW, MESSAGE_WINDOW_BYTES, Up};

/// With the bound on each, they take at most 16 MiB.
const MAX_WAITING: usize = 1_024;

/// Well below what a server takes for a flood. A message counts as its bytes and some more.
const BYTES_PER_SECOND: usize = 128 << 10;
const EXTRA_BYTES: usize = 128;

#[derive(Debug)]
struct Waiting {
    number: u64,
    input: String,
    seen_us: u64,
    step: Option<(u64, u64)>,
    value: Vec<u8>,
    /// In any connection.
    was_sent: bool,
}

#[derive(Debug)]
pub(super) struct Outbox {
    inputs: Vec<String>,
    waiting: VecDeque<Waiting>,
    /// How many of those have been sent in this connection.
    in_flight: usize,
    last_number: u64,
    budget: Budget,
    pub dropped: u64,
}

impl Outbox {
    pub fn new() -> Self {
        let budget = Budget::new(BYTES_PER_SECOND, BYTES_PER_SECOND / 2);
        Self { inputs: Vec::new(), waiting: VecDeque::new(), in_flight: 0, last_number: 0, budget, dropped: 0 }
    }

    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn push(&mut self, input: &str, value: Vec<u8>, seen_us: u64, step: Option<(u64, u64)>) -> Result<(), Error> {
        if !self.inputs.iter().any(|offered| offered == input) {
            return Err(Error::NotOffered { kind: "input", name: input.into(), offered: self.inputs.clone() });
        }
        if self.waiting.len() >= MAX_WAITING {
            return Err(Error::Backlog { count: MAX_WAITING });
        }
        self.last_number += 1;
        let number = self.last_number;
        self.waiting.push_back(Waiting { number, input: input.into(), seen_us, step, value, was_sent: false });
        Ok(())
    }

    /// If the match has been lost, frames that no longer count may have handled what was sent.
    pub fn welcome(&mut self, inputs: Vec<String>, is_lost: bool) {
        let before = self.waiting.len();
        self.waiting.retain(|message| inputs.contains(&message.input) && !(is_lost && message.was_sent));
        self.dropped += (before - self.waiting.len()) as u64;
        self.in_flight = 0;
        self.inputs = inputs;
    }

    /// The steps that messages were addressed to are gone, so they are due at once.
    pub fn forget_steps(&mut self) {
        for message in &mut self.waiting {
            message.step = None;
        }
    }

    pub fn accept(&mut self, number: u64) {
        while self.waiting.front().is_some_and(|message| message.number <= number) {
            self.waiting.pop_front();
            self.in_flight = self.in_flight.saturating_sub(1);
        }
    }

    /// When the next message can be sent, unless that waits for the server.
    pub fn ready_at(&self) -> Option<Duration> {
        self.waiting.get(self.in_flight)?;
        let bytes: usize = self.waiting.range(..=self.in_flight).map(|message| message.value.len()).sum();
        let has_room = self.in_flight < MESSAGE_WINDOW && bytes <= MESSAGE_WINDOW_BYTES;
        has_room.then(|| self.budget.overdrawn_until().unwrap_or_default())
    }

    pub fn write(&mut self, now: Duration, out: &mut Vec<u8>) {
        while self.ready_at().is_some_and(|at| at <= now) {
            let Waiting { number, input, seen_us, step, value, was_sent } = &mut self.waiting[self.in_flight];
            let input = self.inputs.iter().position(|offered| offered == input).unwrap_or_default() as u32;
            Up::Message { number: *number, input, seen_us: *seen_us, step: *step, value }.write(out);
            *was_sent = true;
            self.budget.spend(now, value.len() + EXTRA_BYTES);
            self.in_flight += 1;
        }
    }
}
