//! The clock actor.
//!
//! - **Owns** the deadlines, the one timer that waits for them, and every loop that is between frames.
//! - **Receives** loops and recalls from control, and each batch back from After.
//! - **Sends** Early a batch with loops that are due, and control each loop that it has recalled or must end.

use std::future::poll_fn;
use std::task::Poll;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::agenda::Agenda;
use super::alarm::Alarm;
use super::balance::Balancer;
use super::lanes::Lanes;
use super::meter::Meter;
use super::stage::Onward;
use super::supervisor::Tripwire;
use super::{Batch, Lane, control};
use crate::base::time::Origin;
use crate::driver::{BLOCK_NS, Driver, Next};

pub(super) enum Message {
    /// A new loop, or one that control has served.
    Keep(Box<Driver>),
    /// Control wants the loop in this slot, as soon as it has run the frame that is due.
    Recall(u32),
    Done(Batch),
    Close,
}

pub(super) struct Clock {
    _supervisor: Tripwire,
    origin: Origin,
    mailbox: UnboundedReceiver<Message>,
    early: Onward,
    control: UnboundedSender<control::Message>,
    alarm: Alarm,
    agenda: Agenda,
    lanes: Lanes,
    meter: Meter,
}

impl Clock {
    pub fn new(
        supervisor: Tripwire,
        origin: Origin,
        mailbox: UnboundedReceiver<Message>,
        early: Onward,
        control: UnboundedSender<control::Message>,
        alarm: Alarm,
        meter: Meter,
    ) -> Self {
        Self {
            _supervisor: supervisor,
            origin,
            mailbox,
            early,
            control,
            alarm,
            agenda: Agenda::default(),
            lanes: Lanes::default(),
            meter,
        }
    }

    pub async fn run(mut self, mut balancer: Option<Balancer>) {
        loop {
            let message = poll_fn(|cx| match self.mailbox.poll_recv(cx) {
                Poll::Ready(message) => Poll::Ready(Some(message.unwrap_or(Message::Close))),
                Poll::Pending => self.alarm.poll(cx).map(|()| None),
            })
            .await;
            let (now_ns, rang) = (self.origin.now_ns(), message.is_none());
            match message {
                Some(Message::Keep(driver)) => {
                    self.agenda.clear_recall(driver.slot);
                    self.place(driver, now_ns);
                }
                Some(Message::Recall(slot)) => self.recall(slot, now_ns),
                Some(Message::Done(batch)) => {
                    balancer.iter_mut().for_each(|balancer| balancer.see(&batch.loops, &mut self.agenda, now_ns));
                    self.finish(batch, now_ns);
                }
                Some(Message::Close) => return,
                None => self.meter.count_wakeup(),
            }

            self.agenda.take_due(now_ns, rang, |estimate_ns, driver| self.lanes.push(estimate_ns, driver));
            self.dispatch(Lane::Light, now_ns);
            self.dispatch(Lane::Heavy, now_ns);
            self.alarm.set(self.agenda.next_wake(), self.lanes.batch_is_out());
        }
    }

    /// Puts a loop that is between frames where it belongs.
    #[inline]
    fn place(&mut self, driver: Box<Driver>, now_ns: u64) {
        match driver.next() {
            // One frame at most runs ahead of a command, however far behind the loop is.
            _ if self.agenda.is_recalled(driver.slot) => self.hand_over(driver),
            Next::Control => self.hand_over(driver),
            Next::At(deadline_ns) if deadline_ns <= now_ns => self.lanes.push(driver.estimate_ns(), driver),
            Next::At(deadline_ns) => self.agenda.insert(driver, Some(deadline_ns)),
            Next::Never => self.agenda.insert(driver, None),
        }
    }

    fn recall(&mut self, slot: u32, now_ns: u64) {
        match self.agenda.recall(slot) {
            Some((driver, Some(deadline_ns))) if deadline_ns <= now_ns => self.lanes.push(driver.estimate_ns(), driver),
            Some((driver, _)) => self.hand_over(driver),
            // It is due or in flight, and will be handed over after that frame.
            None => {}
        }
    }

    fn hand_over(&self, driver: Box<Driver>) {
        drop(self.control.send(control::Message::BetweenFrames(driver)));
    }

    fn finish(&mut self, Batch { mut loops, lane, sent_ns }: Batch, now_ns: u64) {
        if now_ns.saturating_sub(sent_ns) >= BLOCK_NS {
            loops.iter_mut().for_each(|driver| driver.suspect());
        }
        for mut driver in loops.drain(..) {
            let report = driver.finish_frame(now_ns);
            self.meter.count_frame(&mut driver, report, now_ns);
            self.place(driver, now_ns);
        }
        self.meter.flush();
        if let Some(lane) = lane {
            self.lanes.take_back(lane, loops);
        }
    }

    /// Sends the lane's batch, if it is here and any loop is due.
    fn dispatch(&mut self, lane: Lane, now_ns: u64) {
        let Some(mut loops) = self.lanes.fill(lane) else { return };
        let mut index = 0;
        while let Some(driver) = loops.get_mut(index) {
            if driver.begin_frame(now_ns) { index += 1 } else { self.hand_over(loops.remove(index)) }
        }
        self.early.send(Batch { loops, lane: Some(lane), sent_ns: now_ns });
    }
}
