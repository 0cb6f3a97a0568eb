//! A room's one task. It owns nothing, holds no handle while it waits, and does what frames cannot since none may come:
//! the last view before a pause, news of the pace, frames for an on-demand loop, and the end of an empty room.

use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, Mode, Status};
use futures_util::future::select_all;
use tokio::time::{Instant, sleep_until};

use super::{Life, Room};
use crate::wire::Pace;

/// How long a room that the server has made may be empty.
const EMPTY_FOR: Duration = Duration::from_secs(60);

/// How often it looks at a room with viewers and no frames, and asks an on-demand loop whether absent players' time is up.
const SLOW: Duration = Duration::from_secs(1);

/// How often it asks such a loop for a frame while the game has something to hear.
const QUICK: Duration = Duration::from_millis(20);

/// After a second of that, a condition is holding the handler back, and it asks slowly.
const QUICK_TRIES: u32 = 50;

#[derive(Default)]
struct Tasks {
    refresh: bool,
    request_frame: bool,
    /// Keep the loop from idling, until the game has heard who has left.
    stay: bool,
    stop: bool,
    has_viewers: bool,
    next_look: Option<Instant>,
}

impl Room {
    /// Starts the task, unless it runs.
    pub(super) fn call_steward(self: &Arc<Self>, handle: &AnyHandle) {
        self.handle.get_or_init(|| handle.downgrade());
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && !std::mem::replace(&mut self.inner().has_steward, true)
        {
            runtime.spawn(self.clone().serve());
        }
    }

    async fn serve(self: Arc<Self>) {
        let outputs = &self.rules.outputs;
        let mut announced = vec![0; outputs.len()];
        let mut presence = None;
        let mut requests = 0;
        while let Some(handle) = self.handle() {
            let Some(tasks) = self.review(&handle.status(), &mut announced, &mut requests) else { return };
            presence = presence.or_else(|| tasks.stay.then(|| handle.enter())).filter(|_| tasks.stay);
            if tasks.request_frame {
                handle.request_frame();
            }
            if tasks.stop {
                return handle.stop();
            }
            if tasks.refresh {
                let room = self.clone();
                if (self.rules.look)(handle, Box::new(move |state| room.refresh(state))).await.is_err() {
                    return;
                }
                continue;
            }
            drop(handle);

            let events =
                async { select_all(outputs.iter().zip(&announced).map(|(output, last)| output.beyond(*last))).await };
            let alarm = async { sleep_until(tasks.next_look.unwrap_or_else(Instant::now)).await };
            tokio::select! {
                biased;
                () = self.steward.notified() => {}
                _ = events, if tasks.has_viewers && !outputs.is_empty() => {}
                () = alarm, if tasks.next_look.is_some() => {}
            }
        }
    }

    /// Is `None` once the loop has ended.
    fn review(&self, status: &Status, announced: &mut [u64], requests: &mut u32) -> Option<Tasks> {
        let now = Instant::now();
        let inner = &mut *self.inner();
        if inner.life.is_closed() || status.mode() == Mode::Ended {
            return None;
        }
        inner.roster.told.forget_until(status.past().map_or(status.frame(), |past| *past.start()));

        let mut has_events = false;
        for (output, announced) in self.rules.outputs.iter().zip(announced) {
            let last = output.last_number();
            has_events |= std::mem::replace(announced, last) != last;
        }
        let pace = Pace { is_paused: matches!(status.mode(), Mode::Paused | Mode::Gated), speed: status.speed() };
        let has_news = std::mem::replace(&mut inner.pace, pace) != pace || has_events;
        let mut tasks = Tasks::default();
        let mut is_owed = false;
        for line in inner.roster.lines() {
            let mut slot = line.slot();
            slot.pace = pace;
            slot.is_behind |= slot.version < inner.moment.version;
            is_owed |= slot.is_behind && slot.wants_view;
            drop(slot);
            tasks.has_viewers = true;
            if has_news {
                line.wake.notify_one();
            }
        }

        let mut looks = Vec::new();
        let refresh_time = inner.moment.published_at.map_or(now, |at| self.refresh_time(at));
        if tasks.has_viewers {
            tasks.refresh = is_owed && refresh_time <= now;
            looks.push(if now < refresh_time { refresh_time.min(now + SLOW) } else { now + SLOW });
        }

        let has_news = inner.roster.has_news(&self.rules);
        if has_news || inner.roster.has_absent() {
            tasks.stay = !pace.is_paused;
            looks.push(now + SLOW);
            if self.is_on_demand() && !pace.is_paused {
                tasks.request_frame = inner.next_request.is_none_or(|next| next <= now);
                if tasks.request_frame {
                    *requests = if has_news && inner.next_request.is_some() { requests.saturating_add(1) } else { 0 };
                    inner.next_request = Some(now + if has_news && *requests < QUICK_TRIES { QUICK } else { SLOW });
                }
                looks.extend(inner.next_request);
            }
        } else {
            inner.next_request = None;
        }

        if pace.is_paused && inner.roster.awaits_return() {
            inner.empty_since = None;
        } else if inner.ends_when_empty && !tasks.has_viewers {
            let end =
                *inner.empty_since.get_or_insert(now) + EMPTY_FOR.max(self.rules.linger().min(EMPTY_FOR * 24 * 60));
            looks.push(end);
            if end <= now {
                self.wind_down(inner, Life::Emptied);
                tasks.stop = true;
            }
        }
        tasks.next_look = looks.into_iter().min();
        inner.next_look = tasks.next_look;
        inner.is_staying = tasks.stay;
        Some(tasks)
    }
}
