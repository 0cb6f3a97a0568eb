//! A client in its room. One task takes turns: it sends all that is due in one batch, and then waits for the room, the client or
//! the clock.

use std::convert::Infallible;
use std::pin::pin;
#[cfg(feature = "cluster")]
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::directory::Entered;
use super::socket::{End, PATIENCE, Socket};
use super::views::Views;
use super::{Server, meters};
use crate::ConnectionStatus;
use crate::room::{AnySeat, Close, Closing, Feed, Visit};
use crate::wire::{Down, HEARTBEAT, MAX_CONTROL_BYTES, MAX_CONTROL_STEPS, MAX_MESSAGE_BYTES, Pace, Up};

/// A timing goes with any batch once the last is this old, and by itself once it is overdue.
const TIMING_DUE: Duration = Duration::from_millis(90);
const TIMING_OVERDUE: Duration = Duration::from_millis(150);

/// How often a connection's figures go to its room's status and the metrics.
const REPORT_PERIOD: Duration = Duration::from_millis(500);

/// What a packet and a step's control count as towards a flood, in bytes.
const PACKET_BYTES: usize = 64;
const STEP_BYTES: usize = 16;

pub(super) struct Connection<'a> {
    server: &'a Server,
    socket: &'a mut Socket,
    visit: Visit,
    _awake: Option<Box<dyn Send + Sync>>,
    has_controls: bool,
    /// What is yet to be sent.
    batch: Vec<u8>,
    views: Views,
    feeds: Vec<Feed>,
    /// As the client knows them.
    pace: Pace,
    #[cfg(feature = "cluster")]
    nodes: Option<Arc<[String]>>,
    heard_at: Instant,
    sent_at: Instant,
    /// When the last timing was sent, and whether steps were running in it.
    timing: Option<(Instant, bool)>,
    reported: (Instant, ConnectionStatus),
    /// The seat's count when this connection got it.
    missed_before: Option<u64>,
}

impl<'a> Connection<'a> {
    pub fn new(server: &'a Server, socket: &'a mut Socket, Entered { visit, welcome, feeds, awake }: Entered) -> Self {
        let now = Instant::now();
        let has_controls = welcome.has_controls;
        let mut batch = Vec::new();
        Down::Welcome(welcome).write(&mut batch);
        let reported = (now, visit.line().slot().status.clone());
        meters::count_connections(1.0);
        Self {
            server,
            socket,
            visit,
            _awake: awake,
            has_controls,
            batch,
            views: Views::default(),
            feeds,
            pace: Pace::default(),
            #[cfg(feature = "cluster")]
            nodes: None,
            heard_at: now,
            sent_at: now,
            timing: None,
            reported,
            missed_before: None,
        }
    }

    pub async fn run(mut self) -> Result<Infallible, End> {
        let mut alarm = pin!(sleep_until(self.sent_at));
        loop {
            let has_more = self.send_news().await?;
            if alarm.is_elapsed() || self.deadline() < alarm.deadline() {
                alarm.as_mut().reset(self.deadline());
            }
            tokio::select! {
                biased;
                message = self.socket.recv() => self.take(&message?)?,
                () = tokio::task::coop::consume_budget(), if has_more => {}
                () = self.visit.line().wake.notified(), if !has_more => {}
                () = &mut alarm => {}
            }
            if self.heard_at.elapsed() >= PATIENCE {
                return Err(Close::going_away("the client has been silent for 10 s").into());
            }
        }
    }

    fn deadline(&self) -> Instant {
        let timing = self.timing.filter(|(_, is_running)| *is_running).map(|(at, _)| at + TIMING_OVERDUE);
        timing.unwrap_or(self.sent_at + HEARTBEAT)
    }

    /// Says whether there is more to send at once.
    async fn send_news(&mut self) -> Result<bool, End> {
        let (view, seat, closing) = {
            let mut slot = self.visit.line().slot();
            while let Some((_, number)) = slot.accepted.pop_first() {
                Down::Accepted(number).write(&mut self.batch);
            }
            if std::mem::replace(&mut self.pace, slot.pace) != slot.pace {
                Down::Pace(slot.pace).write(&mut self.batch);
                self.timing = None;
            }
            slot.wants_view &= slot.view.is_none();
            (slot.view.take(), slot.seat.clone(), slot.closing.take())
        };
        let ended = match closing {
            Some(Closing::Now(close)) => return Err(close.into()),
            Some(Closing::Ended(reason)) => Some(reason),
            None => None,
        };

        if let Some(view) = view {
            self.views.write(view, &self.visit, self.has_controls, &self.server.encoders, &mut self.batch).await?;
        }
        self.visit.want_view(self.views.has_room(self.visit.room().view_period()));
        let mut has_more = self.write_events(ended.is_some());
        if let Some(reason) = ended {
            #[cfg(feature = "cluster")]
            if let Some(cluster) = &self.server.directory.cluster {
                Box::pin(cluster.fresh_others()).await;
            }
            self.write_nodes();
            self.flush().await?;
            while has_more {
                has_more = self.write_events(true);
                self.flush().await?;
            }
            return Err(self.server.directory.verdict(reason).into());
        }

        let now = Instant::now();
        let is_due = !self.batch.is_empty() || self.deadline() <= now;
        if let Some(seat) = &seat {
            self.missed_before.get_or_insert_with(|| seat.missed_steps());
            if self.timing.is_none_or(|(at, _)| is_due && at + TIMING_DUE <= now) {
                let timing = seat.timing();
                self.timing = Some((now, timing.steps_per_second() > 0.0));
                Down::Timing(timing).write(&mut self.batch);
            }
        } else {
            self.timing = None;
        }
        if self.reported.0 + REPORT_PERIOD <= now {
            self.report(seat.as_deref());
        }
        drop(seat);
        if is_due || !self.batch.is_empty() {
            self.write_nodes();
            self.flush().await?;
        }
        Ok(has_more)
    }

    fn write_events(&mut self, is_last: bool) -> bool {
        let mut has_more = false;
        for feed in &mut self.feeds {
            has_more |= feed.write(&self.visit, is_last, &mut self.batch);
        }
        has_more
    }

    fn write_nodes(&mut self) {
        #[cfg(feature = "cluster")]
        if let Some(cluster) = &self.server.directory.cluster {
            let nodes = cluster.others();
            if self.nodes.as_ref().is_none_or(|known| !Arc::ptr_eq(known, &nodes)) && !nodes.is_empty() {
                Down::Nodes(nodes.iter().map(String::as_str).collect()).write(&mut self.batch);
                self.nodes = Some(nodes);
            }
        }
    }

    async fn flush(&mut self) -> Result<(), End> {
        let started = Instant::now();
        self.socket.send(&std::mem::take(&mut self.batch)).await?;
        self.sent_at = Instant::now();
        // Nothing was read meanwhile.
        self.heard_at += self.sent_at - started;
        Ok(())
    }

    fn report(&mut self, seat: Option<&dyn AnySeat>) {
        let missed = seat.zip(self.missed_before).map(|(seat, before)| seat.missed_steps().saturating_sub(before));
        let mut slot = self.visit.line().slot();
        let status = &mut slot.status;
        status.round_trip = self.views.round_trip;
        status.bytes_sent = self.socket.bytes_sent;
        status.bytes_received = self.socket.bytes_received;
        status.views = self.views.sent;
        status.missed_steps = status.missed_steps.max(missed.unwrap_or(0));
        let status = status.clone();
        drop(slot);
        meters::report(&self.reported.1, &status);
        self.reported = (Instant::now(), status);
    }

    fn take(&mut self, mut message: &[u8]) -> Result<(), Close> {
        self.heard_at = Instant::now();
        while !message.is_empty() {
            self.socket.charge(PACKET_BYTES)?;
            match Up::take(&mut message).map_err(Close::malformed)? {
                Up::Seen(number) => self.views.seen(number)?,
                Up::Heard { output, count } => {
                    let not_offered = || Close::not_offered(format!("the room offers no output number {output}"));
                    if !self.feeds.get_mut(output as usize).ok_or_else(not_offered)?.heard(&self.visit, count) {
                        return Err(Close::malformed("the client's count of events is none that it can have"));
                    }
                }
                Up::Control { branch, step, count, value } => self.take_control(branch, step, count, value)?,
                Up::Message { value, .. } if value.len() > MAX_MESSAGE_BYTES => {
                    return Err(Close::too_large(format!("a message's value has over {MAX_MESSAGE_BYTES} bytes")));
                }
                Up::Message { number, input, seen_us, step, value } => {
                    self.visit.post(number, input, seen_us, step, value)?;
                }
                Up::Leave => {
                    self.visit.leave();
                    return Err(Close::over("the client has left"));
                }
            }
        }
        Ok(())
    }

    fn take_control(&mut self, branch: u64, step: u64, count: u64, value: &[u8]) -> Result<(), Close> {
        if !self.has_controls {
            return Err(Close::not_offered("the room offers this viewer no controls"));
        }
        if value.len() > MAX_CONTROL_BYTES || count > MAX_CONTROL_STEPS {
            let limit = format!("{MAX_CONTROL_BYTES} bytes, or is for over {MAX_CONTROL_STEPS} steps");
            return Err(Close::too_large(format!("a control has over {limit}")));
        }
        self.socket.charge(count as usize * STEP_BYTES)?;
        let seat = self.visit.line().slot().seat.clone();
        if let Some(seat) = seat.filter(|seat| self.visit.room().takes_controls(branch, &**seat)) {
            let sent = seat.send(step..step.saturating_add(count), value);
            sent.map_err(|problem| Close::wrong_type(format!("a control does not fit the game's: {problem}")))?;
        }
        Ok(())
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        self.report(None);
        meters::count_connections(-1.0);
    }
}
