//! Events, from their arrival until the game reads them.

use std::collections::VecDeque;

use super::Error;
use crate::wire::{MAX_LISTED, Up};

/// While this many events of one output are unread, or these bytes, the server is not told of room for more.
const ROOMY_EVENTS: usize = 1_024;
const ROOMY_BYTES: usize = 2 << 20;

/// Beyond these, as from a server that does not wait, the oldest go.
const MAX_EVENTS: usize = 4_096;
const MAX_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
struct Queue {
    name: String,
    /// `None` stands where events may have been missed.
    unread: VecDeque<Option<Vec<u8>>>,
    bytes: usize,
    has_overflowed: bool,
    count: u64,
    /// The count that the server knows.
    told: u64,
}

impl Queue {
    fn pop(&mut self) -> Option<Option<Vec<u8>>> {
        let event = self.unread.pop_front()?;
        self.bytes -= event.as_ref().map_or(0, Vec::len);
        Some(event)
    }

    fn has_news(&self) -> bool {
        self.count > self.told && self.unread.len() < ROOMY_EVENTS && self.bytes < ROOMY_BYTES
    }
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    /// The outputs of the last welcome; then those that an upgrade has removed, and that still have unread events.
    queues: Vec<Queue>,
    offered: usize,
}

impl Inbox {
    pub fn heard(&self) -> Vec<(String, u64)> {
        self.queues[..self.offered].iter().map(|queue| (queue.name.clone(), queue.count)).collect()
    }

    pub fn welcome(&mut self, outputs: Vec<String>) {
        let mut before = std::mem::take(&mut self.queues);
        for removed in &mut before[self.offered..] {
            removed.count = 0;
        }
        self.offered = outputs.len();
        for name in outputs {
            let known = before.iter().position(|queue| queue.name == name).map(|index| before.remove(index));
            let queue = known.unwrap_or_else(|| Queue { name, ..Queue::default() });
            self.queues.push(Queue { told: queue.count, ..queue });
        }
        self.queues.extend(before.into_iter().filter(|queue| !queue.unread.is_empty()).take(MAX_LISTED));
    }

    pub fn push(&mut self, output: u32, event: Option<&[u8]>) -> Result<(), Error> {
        let queue = self.queues[..self.offered].get_mut(output as usize);
        let queue =
            queue.ok_or_else(|| Error::failed("the server sent an event of an output that it has not named"))?;
        queue.count += 1;
        queue.bytes += event.map_or(0, <[u8]>::len);
        queue.unread.push_back(event.map(Vec::from));
        while queue.unread.len() > MAX_EVENTS || queue.bytes > MAX_BYTES {
            queue.pop();
            queue.has_overflowed = true;
        }
        Ok(())
    }

    /// The match has ended while the client was away.
    pub fn miss_the_rest(&mut self) {
        for queue in &mut self.queues[..self.offered] {
            queue.unread.push_back(None);
        }
    }

    pub fn pop(&mut self, output: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(queue) = self.queues.iter_mut().find(|queue| queue.name == output) else {
            let offered = self.queues[..self.offered].iter().map(|queue| queue.name.clone()).collect();
            return Err(Error::NotOffered { kind: "output", name: output.into(), offered });
        };
        let event = if std::mem::take(&mut queue.has_overflowed) { Some(None) } else { queue.pop() };
        event.map(|event| event.ok_or_else(|| Error::Missed { output: output.into() })).transpose()
    }

    pub fn has_news(&self) -> bool {
        self.queues[..self.offered].iter().any(Queue::has_news)
    }

    pub fn write(&mut self, out: &mut Vec<u8>) {
        for (output, queue) in (0..).zip(&mut self.queues[..self.offered]).filter(|(_, queue)| queue.has_news()) {
            queue.told = queue.count;
            Up::Heard { output, count: queue.count }.write(out);
        }
    }
}
