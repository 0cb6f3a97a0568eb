//! The clock actor.
//!
//! - **Owns** the deadlines, the one timer that waits for them, the line of loops that are due, and the rings.
//! - **Receives** loops and recalls from control, each batch back from After, and loops that had left their batches.
//! - **Sends** any free ring the next batch, and control each loop that it has recalled, or that has no frame coming.
//!
//! It runs no code of the application's, so it is always there to take loops back from a ring that is stuck.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::agenda::{Agenda, Wake};
use super::alarm::Alarm;
use super::batch::{BATCH_LOOPS, Batch, Slot, Through};
use super::control;
use super::due::Due;
use super::rings::Rings;
use super::stage::Shared;
use super::supervisor::PanicGuard;
use super::watchdog::{OVERDUE_NS, Watch};
use crate::driver::Driver;

pub(super) enum Message {
    /// A loop that has a frame coming.
    Keep(Box<Driver>),
    /// Control wants the loop with this index, as soon as it has run the frame that is due.
    Recall(u32),
    Done(Batch),
    /// A loop that left its batch has finished that stage.
    GoOn(Box<Driver>),
    /// From the watchdog: a task is stuck, or a batch or the alarm is overdue.
    Look,
    Close,
}

pub(super) struct Clock {
    pub _panic_guard: PanicGuard,
    pub mailbox: UnboundedReceiver<Message>,
    pub control: UnboundedSender<control::Message>,
    pub shared: Shared,
    pub alarm: Alarm,
    /// Set if the runtime has another thread to go on with.
    pub watch: Option<Arc<Watch>>,
    pub agenda: Agenda,
    pub due: Due,
    pub rings: Rings,
}

impl Clock {
    pub async fn run(mut self) {
        loop {
            let message = poll_fn(|cx| match self.mailbox.poll_recv(cx) {
                Poll::Ready(message) => Poll::Ready(Some(message.unwrap_or(Message::Close))),
                Poll::Pending => self.alarm.poll(cx).map(|()| None),
            })
            .await;
            let now_ns = self.shared.origin.now_ns();
            let has_rung = matches!(message, None | Some(Message::Look));
            match message {
                Some(Message::Keep(driver)) => {
                    self.agenda.clear_recall(driver.index);
                    self.place(Through::new(driver), now_ns);
                }
                Some(Message::Recall(index)) => match self.agenda.recall(index) {
                    Some((driver, due_ns)) if due_ns <= now_ns => self.due.push(driver.estimate_ns(), driver),
                    Some((driver, _)) => self.hand_over(driver),
                    // It is with control; or it is due or in flight, and will be handed over after that frame.
                    None => {}
                },
                Some(Message::Done(mut batch)) => {
                    for through in batch.through.drain(..) {
                        self.place(through, now_ns);
                    }
                    self.rings.put_back(batch);
                }
                Some(Message::GoOn(driver)) => self.due.push_first(driver),
                Some(Message::Look) => self.take_back(now_ns),
                Some(Message::Close) => return self.rings.close().await,
                None => self.rings.meter.count_wakeup(),
            }
            self.agenda.take_due(now_ns, has_rung, |estimate_ns, driver| self.due.push(estimate_ns, driver));
            // Loops that come back one by one share a batch.
            if self.mailbox.is_empty() || self.due.len() >= BATCH_LOOPS {
                self.dispatch(now_ns);
            }
            let after_rest = self.rings.resting_until_ns().map(|end_ns| Wake { first_ns: end_ns, last_ns: end_ns });
            let wake = after_rest.or_else(|| self.agenda.next_wake());
            let out_since_ns = self.rings.out_since_ns();
            self.alarm.set(wake, out_since_ns.is_some());
            if let Some(watch) = &self.watch {
                watch.expect_by(wake.map(|wake| wake.first_ns).into_iter().chain(out_since_ns).min());
            }
        }
    }

    /// Puts a loop that is between frames where it belongs.
    #[inline]
    fn place(&mut self, Through { driver, index, estimate_ns, next_frame_ns }: Through, now_ns: u64) {
        // One frame at most runs ahead of a command, however far behind the loop is.
        match next_frame_ns.filter(|_| !self.agenda.is_recalled(index)) {
            None => self.hand_over(driver),
            Some(deadline_ns) if deadline_ns <= now_ns => self.due.push(estimate_ns, driver),
            Some(deadline_ns) => self.agenda.insert(index, driver, estimate_ns, deadline_ns),
        }
    }

    fn hand_over(&self, driver: Box<Driver>) {
        drop(self.control.send(control::Message::BetweenFrames(driver)));
    }

    /// Puts the loops that a stuck ring holds up at the head of the line. Each goes on from the stage that it has come to.
    fn take_back(&mut self, now_ns: u64) {
        for slot in self.rings.take_back(now_ns.saturating_sub(OVERDUE_NS), now_ns).into_iter().rev() {
            match slot {
                Slot::Empty => {}
                Slot::InFrame(driver) => self.due.push_first(driver),
                Slot::Waiting(rest) | Slot::Leaving(rest) => self.shared.spawn(rest),
                Slot::Through(through) => self.place(through, now_ns),
            }
        }
        if let Some(watch) = &self.watch {
            watch.is_called.store(false, Ordering::SeqCst);
        }
    }

    /// Sends batches, while any loop is due and any ring is free.
    fn dispatch(&mut self, now_ns: u64) {
        while self.due.len() > 0
            && let Some(mut batch) = self.rings.free_batch(now_ns)
        {
            self.due.fill(&mut batch.due);
            self.rings.send(batch, now_ns);
        }
        if self.due.len() == 0 {
            self.rings.note_empty_line();
        }
    }
}
