//! One viewer's way through one output.
//!
//! A client knows only how many items it has had: events, and notices that some were missed. The numbers in the output would tell it
//! of hidden events, so the server keeps the one that goes with that count.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ports::{AnyEvents, Found};
use super::records::Trace;
use super::{Viewer, Visit};
use crate::wire::Down;

/// How many items of an output may be unacknowledged.
const WINDOW: usize = 256;

/// And how many bytes, before one more.
const WINDOW_BYTES: usize = 256 << 10;

/// So many events are looked at in one go, and a batch is ended after so many bytes.
const MAX_LOOKS: usize = 256;
const BATCH_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    /// How many items the client has had.
    count: u64,
    /// The number of the event to look at next.
    next: u64,
    /// The next item is a notice.
    owes_notice: bool,
    /// If the match has crashed since: the last event that is the same as before.
    last_shared: Option<u64>,
}

impl Place {
    pub fn after(number: u64) -> Self {
        Self { count: 0, next: number.saturating_add(1), owes_notice: false, last_shared: None }
    }

    pub fn restored(self, last: u64, has_crashed: bool) -> Self {
        let last_shared = self.last_shared.or(has_crashed.then_some(last));
        Self { next: self.next.min(last.saturating_add(1)), last_shared, ..self }
    }

    /// The place of a client that says that it has had `count` items.
    pub fn resume(known: Option<Self>, trace: Trace, count: u64, output: &dyn AnyEvents, viewer: Viewer) -> Self {
        let Some(mut place) = known.filter(|place| trace != Trace::Unknown || place.count == count) else {
            return Self { count, owes_notice: trace.is_lost(), ..Self::after(output.last_number()) };
        };
        let mut had = count.saturating_sub(place.count);
        if had > 0 && std::mem::take(&mut place.owes_notice) {
            had -= 1;
        }
        while had > 0 && place.last_shared.is_none_or(|last| place.next <= last) {
            match output.find(place.next, viewer) {
                Found::Nothing => break,
                Found::Hidden => place.next += 1,
                Found::Event(_) | Found::Broken(_) => {
                    place.next += 1;
                    had -= 1;
                }
                // It is not known how many of those it has had, so it is taken to be none: no event must come twice.
                Found::Gap(missed) => {
                    place.next = place.next.saturating_add(missed);
                    place.owes_notice = true;
                }
            }
        }
        Self { count, last_shared: None, ..place }
    }
}

pub(crate) struct Feed {
    index: usize,
    /// After all that has been sent.
    sent: Place,
    /// For each item that is not acknowledged: the number to look at after it, and its bytes.
    unheard: VecDeque<(u64, usize)>,
    unheard_bytes: usize,
}

impl Feed {
    pub(super) fn new(index: usize, place: Place) -> Self {
        Self { index, sent: place, unheard: VecDeque::new(), unheard_bytes: 0 }
    }

    /// Adds what there is to a batch, and says whether there may be more at once. The last events of a match wait for no room.
    pub fn write(&mut self, visit: &Visit, is_last: bool, batch: &mut Vec<u8>) -> bool {
        let room = visit.room();
        let events = &*room.rules.outputs[self.index];
        let viewer = visit.line().viewer();
        let output = self.index as u32;
        let before = self.sent;
        let mut looks = 0;
        let has_more = loop {
            if !is_last && (self.unheard.len() >= WINDOW || self.unheard_bytes >= WINDOW_BYTES) {
                break false;
            }
            looks += 1;
            if looks > MAX_LOOKS || batch.len() >= BATCH_BYTES {
                break true;
            }
            let owes_notice = std::mem::take(&mut self.sent.owes_notice);
            let found = if owes_notice { Found::Gap(0) } else { events.find(self.sent.next, viewer) };
            let start = batch.len();
            let passed = match found {
                Found::Nothing => break false,
                Found::Hidden => {
                    self.sent.next += 1;
                    continue;
                }
                Found::Event(value) => {
                    Down::Event { output, value: &value }.write(batch);
                    1
                }
                Found::Broken(problem) => {
                    room.note_failure(viewer, &format!("an event of {:?} cannot be sent: {problem}", events.name()));
                    Down::Missed { output }.write(batch);
                    1
                }
                Found::Gap(missed) => {
                    Down::Missed { output }.write(batch);
                    missed
                }
            };
            self.sent.next = self.sent.next.saturating_add(passed);
            self.sent.count = self.sent.count.wrapping_add(1);
            if !is_last {
                self.unheard.push_back((self.sent.next, batch.len() - start));
                self.unheard_bytes += batch.len() - start;
            }
        };
        // Hidden events must not be waiting for a client that comes back, or their loss would be taken for a gap.
        if !is_last && self.unheard.is_empty() && self.sent != before {
            visit.keep_place(self.index, self.sent);
        }
        has_more
    }

    /// The client has had so many items. Returns `false` if it cannot have.
    pub fn heard(&mut self, visit: &Visit, count: u64) -> bool {
        let unheard = usize::try_from(self.sent.count.wrapping_sub(count)).ok();
        let Some(news) = unheard.and_then(|unheard| self.unheard.len().checked_sub(unheard)) else { return false };
        let mut last = None;
        for (next, bytes) in self.unheard.drain(..news) {
            self.unheard_bytes -= bytes;
            last = Some(next);
        }
        if let Some(next) = last {
            let place = if self.unheard.is_empty() { self.sent } else { Place { count, next, ..self.sent } };
            visit.keep_place(self.index, place);
        }
        true
    }
}
