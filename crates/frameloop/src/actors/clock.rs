//! The clock actor.
//!
//! - **Owns** the deadlines, the one timer that waits for them, and every loop that is between frames.
//! - **Receives** loops and recalls from control, and each tick back from After.
//! - **Sends** Early a tick with the loops that are due, and control each loop that it has recalled or must end.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::agenda::Agenda;
use super::alarm::Alarm;
use super::meter::Meter;
use super::stage::Onward;
use super::{Batch, Lane, Origin, control};
use crate::body::{Body, Next};
use crate::prefetch;

/// The most loops in one tick: enough to spread the cost of five sends thin, and few enough to stay in the cache.
const BATCH_LOOPS: usize = 128;

/// The most that the loops of one tick are expected to cost together, unless one alone costs more. With one tick in
/// flight for each lane, this is about how long heavy loops can hold up a light one.
const BATCH_NS: u64 = 250_000;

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
    lanes: [Line; 2],
    meter: Meter,
}

/// The loops of one lane that are due.
struct Line {
    due: VecDeque<Box<Body>>,
    /// The lane's one tick, while it is not in flight.
    tick: Option<Vec<Box<Body>>>,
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
        let lanes = [(); 2].map(|()| Line { due: VecDeque::new(), tick: Some(Vec::new()) });
        Self { origin, mailbox, early, control, alarm, agenda: Agenda::default(), lanes, meter }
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

            self.agenda.take_due(now_ns, rang, |lane, body| self.lanes[lane as usize].due.push_back(body));
            self.dispatch(Lane::Light, now_ns);
            self.dispatch(Lane::Heavy, now_ns);
            let tick_is_out = self.lanes.iter().any(|line| line.tick.is_none());
            self.alarm.set(self.agenda.next_wake(), tick_is_out);
        }
    }

    /// Puts a loop that is between frames where it belongs.
    #[inline]
    fn place(&mut self, body: Box<Body>, now_ns: u64) {
        match body.next() {
            // One frame at most runs ahead of a command, however far behind the loop is.
            _ if self.agenda.is_recalled(body.seat) => self.hand_over(body),
            Next::Control => self.hand_over(body),
            Next::At(deadline_ns) if deadline_ns <= now_ns => self.lanes[Lane::of(&body) as usize].due.push_back(body),
            Next::At(deadline_ns) => self.agenda.insert(body, Some(deadline_ns)),
            Next::Never => self.agenda.insert(body, None),
        }
    }

    fn recall(&mut self, seat: u32, now_ns: u64) {
        match self.agenda.recall(seat) {
            Some((body, Some(deadline_ns))) if deadline_ns <= now_ns => {
                self.lanes[Lane::of(&body) as usize].due.push_back(body);
            }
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
            self.lanes[lane as usize].tick = Some(loops);
        }
    }

    /// Sends the lane's tick, if it is here and any loop is due.
    fn dispatch(&mut self, lane: Lane, now_ns: u64) {
        let line = &mut self.lanes[lane as usize];
        let Some(mut loops) = line.tick.take_if(|_| !line.due.is_empty()) else { return };
        line.due.iter().take(BATCH_LOOPS).for_each(|body| prefetch::value(&**body));
        line.due.iter().take(BATCH_LOOPS).for_each(|body| body.prefetch_parts());

        let mut expected_ns = 0;
        while loops.len() < BATCH_LOOPS
            && expected_ns < BATCH_NS
            && let Some(mut body) = self.lanes[lane as usize].due.pop_front()
        {
            if body.begin_frame(now_ns) {
                expected_ns += body.estimate_ns();
                loops.push(body);
            } else {
                self.hand_over(body);
            }
        }
        self.early.send(Batch { loops, lane: Some(lane), sent_ns: now_ns });
    }
}
