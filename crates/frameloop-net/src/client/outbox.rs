//! Messages, from `send` until the game has them.

use std::collections::VecDeque;
use std::time::Duration;

use super::Error;
use crate::tools::Budget;
use crate::wire::{MESSAGE_WINDOW, MESSAGE_WINDOW_BYTES, Up};

/// For one input. With the bound on each, they take at most 16 MiB.
const MAX_WAITING: usize = 1_024;

/// Well below what a server takes for a flood. A message counts as its bytes and some more.
const BYTES_PER_SECOND: usize = 128 << 10;
const EXTRA_BYTES: usize = 128;

#[derive(Debug)]
struct Waiting {
    number: u64,
    seen_us: u64,
    step: Option<(u64, u64)>,
    value: Vec<u8>,
    /// In any connection.
    was_sent: bool,
}

/// The messages for one input. One that is stuck holds up no other.
#[derive(Debug)]
struct Lane {
    input: String,
    waiting: VecDeque<Waiting>,
    /// How many of those have been sent in this connection.
    in_flight: usize,
}

impl Lane {
    /// The number of the message to send, unless that waits for the server.
    fn next(&self) -> Option<u64> {
        let next = self.waiting.get(self.in_flight)?;
        let bytes: usize = self.waiting.range(..=self.in_flight).map(|message| message.value.len()).sum();
        (self.in_flight < MESSAGE_WINDOW && bytes <= MESSAGE_WINDOW_BYTES).then_some(next.number)
    }
}

#[derive(Debug)]
pub(super) struct Outbox {
    /// In the order of the last welcome.
    lanes: Vec<Lane>,
    last_number: u64,
    budget: Budget,
    pub dropped: u64,
}

impl Outbox {
    pub fn new() -> Self {
        let budget = Budget::new(BYTES_PER_SECOND, BYTES_PER_SECOND / 2);
        Self { lanes: Vec::new(), last_number: 0, budget, dropped: 0 }
    }

    pub fn len(&self) -> usize {
        self.lanes.iter().map(|lane| lane.waiting.len()).sum()
    }

    pub fn push(&mut self, input: &str, value: Vec<u8>, seen_us: u64, step: Option<(u64, u64)>) -> Result<(), Error> {
        let Some(lane) = self.lanes.iter_mut().find(|lane| lane.input == input) else {
            let offered = self.lanes.iter().map(|lane| lane.input.clone()).collect();
            return Err(Error::NotOffered { kind: "input", name: input.into(), offered });
        };
        if lane.waiting.len() >= MAX_WAITING {
            return Err(Error::Backlog { count: MAX_WAITING });
        }
        self.last_number += 1;
        lane.waiting.push_back(Waiting { number: self.last_number, seen_us, step, value, was_sent: false });
        Ok(())
    }

    /// If the match has been lost, frames that no longer count may have handled what was sent.
    pub fn welcome(&mut self, inputs: Vec<String>, is_lost: bool) {
        let before = self.len();
        let mut earlier = std::mem::take(&mut self.lanes);
        for input in inputs {
            let lane = earlier.iter_mut().find(|lane| lane.input == input);
            let mut waiting = lane.map(|lane| std::mem::take(&mut lane.waiting)).unwrap_or_default();
            waiting.retain(|message| !(is_lost && message.was_sent));
            self.lanes.push(Lane { input, waiting, in_flight: 0 });
        }
        self.dropped += (before - self.len()) as u64;
    }

    /// The steps that messages were addressed to are gone, so they are due at once.
    pub fn forget_steps(&mut self) {
        for message in self.lanes.iter_mut().flat_map(|lane| &mut lane.waiting) {
            message.step = None;
        }
    }

    pub fn accept(&mut self, number: u64) {
        for lane in &mut self.lanes {
            if let Ok(index) = lane.waiting.binary_search_by_key(&number, |message| message.number) {
                lane.waiting.drain(..=index);
                lane.in_flight = lane.in_flight.saturating_sub(index + 1);
            }
        }
    }

    /// The lane with the oldest message that can be sent.
    fn next_lane(&self) -> Option<usize> {
        Some(self.lanes.iter().enumerate().filter_map(|(index, lane)| Some((lane.next()?, index))).min()?.1)
    }

    /// When the next message can be sent, unless that waits for the server.
    pub fn ready_at(&self) -> Option<Duration> {
        self.next_lane().map(|_| self.budget.overdrawn_until().unwrap_or_default())
    }

    pub fn write(&mut self, now: Duration, out: &mut Vec<u8>) {
        while let Some(input) = self.next_lane().filter(|_| self.budget.overdrawn_until().is_none_or(|at| at <= now)) {
            let lane = &mut self.lanes[input];
            let Waiting { number, seen_us, step, value, was_sent } = &mut lane.waiting[lane.in_flight];
            Up::Message { number: *number, input: input as u32, seen_us: *seen_us, step: *step, value }.write(out);
            *was_sent = true;
            self.budget.spend(now, value.len() + EXTRA_BYTES);
            lane.in_flight += 1;
        }
    }
}
