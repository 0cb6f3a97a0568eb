//! The clock actor.
//!
//! - **Owns** the deadlines, the one timer that waits for them, and every loop that is between frames.
//! - **Receives** loops and recalls from control, and each tick back from After.
//! - **Sends** Early a tick with the loops that are due, and control each loop that it has recalled or must end.

use std::future::poll_fn;
use std::task::Poll;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::agenda::Agenda;
use super::alarm::Alarm;
use super::lanes::Lanes;
use super::meter::Meter;
use super::stage::Onward;
use super::{Batch, Lane, Origin, control};
use crate::body::{Body, Next};

pub(super) enum Message {
    /// A new loop, or one that control has served.
    Keep(Box<Body>),
    /// Control wants the loop in this seat, as soon as it has run the frame that is due.
    Recall(u32),
    Done(Batch),
    Close,
}

pub(super) struct Clock {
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
        origin: Origin,
        mailbox: UnboundedReceiver<Message>,
        early: Onward,
        control: UnboundedSender<control::Message>,
        alarm: Alarm,
        meter: Meter,
    ) -> Self {
        Self { origin, mailbox, early, control, alarm, agenda: Agenda::default(), lanes: Lanes::default(), meter }
    }

    pub async fn run(mut self) {
        loop {
            let message = poll_fn(|cx| match self.mailbox.poll_recv(cx) {
                Poll::Ready(message) => Poll::Ready(Some(message.unwrap_or(Message::Close))),
                Poll::Pending => self.alarm.poll(cx).map(|()| None),
            })
            .await;
            let (now_ns, rang) = (self.origin.now_ns(), message.is_none());
            match message {
                Some(Message::Keep(body)) => {
                    self.agenda.clear_recall(body.seat);
                    self.place(body, now_ns);
                }
                Some(Message::Recall(seat)) => self.recall(seat, now_ns),
                Some(Message::Done(batch)) => self.finish(batch, now_ns),
                Some(Message::Close) => return,
                None => self.meter.count_wakeup(),
            }

            self.agenda.take_due(now_ns, rang, |estimate_ns, body| self.lanes.push(estimate_ns, body));
            self.dispatch(Lane::Light, now_ns);
            self.dispatch(Lane::Heavy, now_ns);
            self.alarm.set(self.agenda.next_wake(), self.lanes.tick_is_out());
        }
    }

    /// Puts a loop that is between frames where it belongs.
    #[inline]
    fn place(&mut self, body: Box<Body>, now_ns: u64) {
        match body.next() {
            // One frame at most runs ahead of a command, however far behind the loop is.
            _ if self.agenda.is_recalled(body.seat) => self.hand_over(body),
            Next::Control => self.hand_over(body),
            Next::At(deadline_ns) if deadline_ns <= now_ns => self.lanes.push(body.estimate_ns(), body),
            Next::At(deadline_ns) => self.agenda.insert(body, Some(deadline_ns)),
            Next::Never => self.agenda.insert(body, None),
        }
    }

    fn recall(&mut self, seat: u32, now_ns: u64) {
        match self.agenda.recall(seat) {
            Some((body, Some(deadline_ns))) if deadline_ns <= now_ns => self.lanes.push(body.estimate_ns(), body),
            Some((body, _)) => self.hand_over(body),
            // It is due or in flight, and will be handed over after that frame.
            None => {}
        }
    }

    fn hand_over(&self, body: Box<Body>) {
        drop(self.control.send(control::Message::BetweenFrames(body)));
    }

    fn finish(&mut self, Batch { mut loops, lane, .. }: Batch, now_ns: u64) {
        for mut body in loops.drain(..) {
            let report = body.finish_frame(now_ns);
            self.meter.count_frame(&mut body, report, now_ns);
            self.place(body, now_ns);
        }
        self.meter.flush();
        if let Some(lane) = lane {
            self.lanes.take_back(lane, loops);
        }
    }

    /// Sends the lane's tick, if it is here and any loop is due.
    fn dispatch(&mut self, lane: Lane, now_ns: u64) {
        let Some(mut loops) = self.lanes.fill(lane) else { return };
        for body in loops.extract_if(.., |body| !body.begin_frame(now_ns)) {
            self.hand_over(body);
        }
        self.early.send(Batch { loops, lane: Some(lane), sent_ns: now_ns });
    }
}
