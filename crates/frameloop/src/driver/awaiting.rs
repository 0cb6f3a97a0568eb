//! The turns of async systems.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use super::stage::STEPS_PER_READING;
use super::{BLOCK_NS, Driver};
use crate::base::inside::Inside;
use crate::base::log::Span;
use crate::base::time::Origin;
use crate::link::Link;
use crate::model::{Cause, Stage};
use crate::sim::{Progress, SLICE_NS, SLICE_STEPS};

impl Driver {
    /// Runs the stage from the async system at this position, until it is done or needs something other than to await.
    /// `now_ns` is a recent reading of the clock. The future owns the loop, so that cancelling a system cannot lose the state.
    pub async fn await_systems(
        mut self: Box<Self>,
        mut position: u32,
        stage: Stage,
        clock: Origin,
        mut now_ns: u64,
    ) -> (Box<Self>, Progress) {
        let mut slice_start_ns = None;
        for turn in 1..=SLICE_STEPS {
            if self.await_system(position, stage, clock, &mut now_ns).await {
                slice_start_ns = None;
            }
            match self.run(stage, clock, now_ns) {
                Progress::Await(next) => position = next,
                progress => return (self, progress),
            }
            if turn % STEPS_PER_READING == 0 {
                now_ns = clock.now_ns();
                if now_ns.saturating_sub(*slice_start_ns.get_or_insert(now_ns)) >= SLICE_NS {
                    break;
                }
            }
        }
        // Systems that are always ready would otherwise keep the thread for the whole of a long frame.
        (self, Progress::Yield)
    }

    /// Says whether the system had to wait, and keeps `now_ns` recent.
    async fn await_system(&mut self, position: u32, stage: Stage, clock: Origin, now_ns: &mut u64) -> bool {
        if self.cost.timed {
            *now_ns = clock.now_ns();
        }
        let link = &*self.link;
        let spans = self.spans.take();
        let began_ns = *now_ns;
        let span = spans.as_ref().and_then(|spans| spans.stage.as_ref());
        link.activity.begin(position, began_ns);

        let cost = &mut self.cost;
        let mut has_waited = false;
        let mut longest_ns = 0;
        let mut is_suspect = false;
        let result = {
            let limit = pin!(limit(link, self.sim.timeout()));
            let mut work = pin!(self.sim.await_system(limit));
            // Time spent waiting delays no neighbour, so only the polls count as the frame's cost.
            poll_fn(|cx| {
                let _inside = Inside::enter(self.id);
                let poll_began_ns = if has_waited { clock.now_ns() } else { began_ns };
                let poll = Span::within(span, || work.as_mut().poll(cx));
                // A loop that leaves its batch is not among those that a slow batch casts suspicion on.
                if cost.timed || has_waited || poll.is_pending() {
                    *now_ns = clock.now_ns();
                    let took_ns = now_ns.saturating_sub(poll_began_ns);
                    if cost.timed || has_waited {
                        cost.frame_ns += took_ns;
                        longest_ns = longest_ns.max(took_ns);
                    } else {
                        is_suspect = took_ns >= BLOCK_NS;
                    }
                }
                has_waited |= poll.is_pending();
                poll
            })
            .await
        };

        link.activity.rest();
        if cost.timed {
            cost.profile(position, stage, now_ns.saturating_sub(began_ns));
        }
        if longest_ns >= BLOCK_NS {
            self.note_block(position, longest_ns);
        } else if is_suspect {
            self.suspect();
        }
        if let Err(faulted) = result {
            Span::within(span, || self.report(*faulted, clock));
        }
        self.spans = spans;
        has_waited
    }
}

/// What cancels a system that waits. The timers are boxed, to keep small the future that each run of a system fills.
async fn limit(link: &Link, timeout: Option<Duration>) -> Cause {
    if timeout.is_none() {
        link.life.asked_to_end().await;
    }
    Box::pin(link.cancellation(timeout)).await
}
