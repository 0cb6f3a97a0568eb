//! An output: each reader gets every event once and in order, or is told that it has missed it.

use std::collections::VecDeque;

use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Emitted, Heard};

/// For each event from the first on, which life of the loop sent it. With its number, that names an event for good.
pub(super) type Senders = Vec<usize>;

#[derive(Clone, Default)]
pub(super) struct Log {
    pub kept: VecDeque<Emitted>,
    sent: u64,
    senders: Senders,
    /// The last that readers may see.
    released: u64,
}

impl Log {
    pub fn release(&mut self) {
        self.released = self.sent;
    }
}

impl Model<'_> {
    pub(super) fn emit(&mut self, value: u64) {
        self.log.sent += 1;
        self.log.senders.push(self.legacy.lives);
        self.log.kept.push_back(Emitted { number: self.log.sent, frame: self.frame, branch: self.branch, value });
        if self.plan.output.is_some_and(|output| self.log.kept.len() > output.capacity) {
            self.log.kept.pop_front();
        }
    }

    pub(super) fn released(&mut self, number: u64) -> Check {
        ensure!(number == self.log.released, "events reach readers when their frame ends: {}", self.log.released);
        self.seen.count_if(number < self.log.sent, Seen::EventHeldBack);
        Ok(())
    }

    /// Returns how many events the reader has got past.
    pub(super) fn read_from(&mut self, from: u64, heard: Heard) -> Check<u64> {
        let (log, oldest) = (&self.log, self.log.kept.front().map_or(u64::MAX, |event| event.number));
        match heard {
            Heard::Event(event) => {
                let expected = log.kept.iter().find(|kept| kept.number == from);
                ensure!(expected == Some(&event), "events are numbered and kept in order: expected {expected:?}");
                ensure!(from <= log.released, "events reach readers when their frame ends");
                self.seen.count(Seen::EventRead);
                self.seen.count_if(event.branch < self.branch, Seen::EventOfEarlierBranch);
                self.seen.count_if(event.frame <= self.past.first_frame, Seen::EventFromSnapshot);
                Ok(1)
            }
            Heard::Missed(count) => {
                let gone = oldest.min(log.released + 1).saturating_sub(from);
                ensure!((1..=gone).contains(&count), "a reader misses only what is not kept: {gone} from {from} on");
                self.seen.count(Seen::EventMissed);
                Ok(count)
            }
            Heard::Nothing => {
                ensure!(from > log.released && !self.closed, "a reader waits only for events that are to come");
                Ok(0)
            }
            Heard::End => {
                ensure!(from > log.sent, "readers get the last events before the end: {} were sent", log.sent);
                self.close().map(|()| 0)
            }
        }
    }

    /// A reader that comes back goes on with the first event that it has not seen.
    pub(super) fn resumed(&mut self, heard: Heard) -> Check {
        let known = self.legacy.read.iter().zip(&self.log.senders).take_while(|(read, sent)| read == sent).count();
        let count = self.read_from(known as u64 + 1, heard).map_err(|broken| format!("from a cursor, {broken}"))?;
        if count > 0 {
            self.seen.count(if known < self.legacy.read.len() { Seen::ResumedAtReusedNumber } else { Seen::Resumed });
            self.legacy.read = self.log.senders[..known + count as usize].to_vec();
        }
        Ok(())
    }

    pub(super) fn check_follower_is_up_to_date(&self) -> Check {
        let (followed, released) = (self.followed, self.log.released);
        ensure!(followed == released, "a waiting reader hears of each event: it has {followed} of {released}");
        Ok(())
    }
}
