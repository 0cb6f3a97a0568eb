//! One connection of a link: two lanes of messages that take their time.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::tools::lock;

/// A sender waits while this much is under way, as it would for TCP. A message counts as its bytes and some more.
const LANE_BYTES: usize = 256 << 10;
const EXTRA_BYTES: usize = 16;

/// What all connections of one link share.
pub(crate) struct Medium {
    pub conditions: Mutex<Conditions>,
    /// Up, and down.
    pub bytes: [AtomicU64; 2],
}

pub(crate) struct Conditions {
    pub delay: Duration,
    pub jitter: Duration,
    pub dice: Rng,
    pub stalled_until: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Lanes([Lane; 2]);

#[derive(Default)]
struct Lane {
    state: Mutex<LaneState>,
    changed: Notify,
}

#[derive(Default)]
struct LaneState {
    /// Each with when it arrives, unless one before it is later. `None` is the sender's close.
    under_way: VecDeque<(Instant, Option<Vec<u8>>)>,
    bytes: usize,
    /// Nothing more will be read.
    is_dead: bool,
}

impl Lane {
    fn kill(&self) {
        *lock(&self.state) = LaneState { is_dead: true, ..LaneState::default() };
        self.changed.notify_waiters();
    }
}

impl Lanes {
    /// Both ends find the connection closed, and what was under way is lost.
    pub fn cut(&self) {
        for lane in &self.0 {
            lane.kill();
        }
    }
}

/// One end of a connection over a [`Link`](crate::Link), in the place of a WebSocket. Dropping it closes the connection.
pub struct Pipe {
    medium: Arc<Medium>,
    lanes: Arc<Lanes>,
    /// The lane that it sends on.
    side: usize,
}

impl Pipe {
    /// The client's end, and the server's.
    pub(crate) fn pair(medium: &Arc<Medium>, lanes: &Arc<Lanes>) -> [Self; 2] {
        [0, 1].map(|side| Self { medium: medium.clone(), lanes: lanes.clone(), side })
    }

    /// Sends one message, and waits while 256 KiB are unread. On a closed connection it does nothing.
    pub async fn send(&mut self, message: Vec<u8>) {
        let lane = &self.lanes.0[self.side];
        loop {
            let changed = lane.changed.notified();
            if lock(&lane.state).bytes < LANE_BYTES {
                break;
            }
            changed.await;
        }
        self.medium.bytes[self.side].fetch_add(message.len() as u64, Ordering::Relaxed);
        self.put(Some(message));
        tokio::task::coop::consume_budget().await;
    }

    fn put(&self, message: Option<Vec<u8>>) {
        let Conditions { delay, jitter, dice, .. } = &mut *lock(&self.medium.conditions);
        let delay = (*delay + jitter.mul_f64(2.0 * dice.f64())).saturating_sub(*jitter);
        let lane = &self.lanes.0[self.side];
        let mut state = lock(&lane.state);
        if !state.is_dead {
            state.bytes += message.as_ref().map_or(0, Vec::len) + EXTRA_BYTES;
            state.under_way.push_back((Instant::now() + delay, message));
        }
        drop(state);
        lane.changed.notify_waiters();
    }

    /// The next message, or `None` once the connection is closed.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe.
    pub async fn recv(&mut self) -> Option<Vec<u8>> {
        let lane = &self.lanes.0[1 - self.side];
        loop {
            let changed = lane.changed.notified();
            let stalled_until = lock(&self.medium.conditions).stalled_until;
            let due = {
                let mut state = lock(&lane.state);
                let due = state.under_way.front().map(|(due, _)| stalled_until.map_or(*due, |until| until.max(*due)));
                if state.is_dead || due.is_some_and(|due| due <= Instant::now()) {
                    let message = state.under_way.pop_front().and_then(|(_, message)| message);
                    state.bytes -= message.as_ref().map_or(0, |message| message.len() + EXTRA_BYTES);
                    state.is_dead = message.is_none();
                    drop(state);
                    lane.changed.notify_waiters();
                    return message;
                }
                due
            };
            match due {
                Some(due) => tokio::select! {
                    biased;
                    () = changed => {}
                    () = sleep_until(due) => {}
                },
                None => changed.await,
            }
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.put(None);
        self.lanes.0[1 - self.side].kill();
    }
}

impl fmt::Debug for Pipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipe").finish_non_exhaustive()
    }
}
