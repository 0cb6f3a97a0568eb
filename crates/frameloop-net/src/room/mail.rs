//! A player's messages on their way to the inputs. Each input has a lane of its own, so that one whose handler does not run keeps
//! nothing from the others, such as the message that would start it.

use std::collections::VecDeque;

use super::attach::Fit;
use super::net::Rules;
use super::ports::{AnyMessage, AnyMessages};
use super::records::Record;
use super::{Close, Line};
use crate::wire::{MESSAGE_WINDOW, MESSAGE_WINDOW_BYTES};

/// A message on its way to an input.
pub(super) struct Letter {
    pub number: u64,
    pub input: usize,
    /// The branch and the step that it waits for.
    pub step: Option<(u64, u64)>,
    pub bytes: usize,
    pub message: AnyMessage,
}

/// The branch, and the last step for which messages are due.
pub(super) type Reached = (u64, u64);

#[derive(Default)]
pub(super) struct Mail {
    /// There are none before the first message.
    lanes: Vec<Lane>,
    /// A bit for each input in which a message may be waiting.
    pub unhandled: u64,
}

struct Lane {
    /// The player's part of the input.
    share: Box<dyn AnyMessages>,
    /// They are not acknowledged, so the client has them too.
    held: VecDeque<Letter>,
}

impl Mail {
    /// How many messages no input has taken yet.
    pub fn held(&self) -> usize {
        self.lanes.iter().map(|lane| lane.held.len()).sum()
    }

    pub fn clear(&mut self) {
        for lane in &mut self.lanes {
            lane.held.clear();
        }
    }

    pub fn hold(&mut self, letter: Letter, rules: &Rules, fit: &Fit) -> Result<(), Close> {
        if self.lanes.is_empty() {
            let shares = rules.inputs.iter().zip(&fit.inputs).map(|(input, fit)| input.share(fit.share));
            self.lanes = shares.map(|share| Lane { share, held: VecDeque::new() }).collect();
        }
        let held = &mut self.lanes[letter.input].held;
        if held.back().is_some_and(|last| last.number >= letter.number) {
            return Err(Close::malformed("the numbers of messages must rise"));
        }
        let bytes: usize = held.iter().map(|held| held.bytes).sum();
        if held.len() >= MESSAGE_WINDOW || bytes + letter.bytes > MESSAGE_WINDOW_BYTES {
            let limit = format!("{MESSAGE_WINDOW} messages or {MESSAGE_WINDOW_BYTES} bytes");
            return Err(Close::over_limit(format!("the client has sent over {limit} that are not yet accepted")));
        }
        held.push_back(letter);
        Ok(())
    }

    /// Gives each input those of its messages that are due and fit, in order.
    pub fn deliver(&mut self, record: &mut Record, line: &Line, (branch, step): Reached) {
        for (input, Lane { share, held }) in self.lanes.iter_mut().enumerate() {
            let mut accepted = None;
            let is_due = |letter: &Letter| letter.step.is_none_or(|wanted| wanted.0 < branch || wanted.1 <= step);
            while held.front().is_some_and(is_due)
                && let Some(letter) = held.pop_front()
            {
                if let Err(message) = share.offer(letter.message) {
                    held.push_front(Letter { message, ..letter });
                    break;
                }
                accepted = Some(letter.number);
            }
            if let Some(number) = accepted {
                self.unhandled |= 1 << input;
                record.accept(share.name(), number);
                line.tell(|slot| slot.accepted.insert(input, number));
            }
        }
    }

    /// While steps stand still, an action waits for none if that would hold up a plain message, which may be what starts them.
    pub fn make_way(&mut self, input: usize, stands_still: impl FnOnce() -> bool) {
        let Some(Lane { held, .. }) = self.lanes.get_mut(input) else { return };
        if let Some(last) = held.iter().rposition(|letter| letter.step.is_none()).filter(|_| stands_still()) {
            held.range_mut(..last).for_each(|letter| letter.step = None);
        }
    }
}
