//! What is left of a room that has ended, for clients that were away then.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use frameloop::EndReason;
use tokio::time::Instant;

use super::records::Who;
use super::{Close, Closing, Guest, Inner, Joined, Line, Room, Viewer, Visit};
use crate::tools::lock;

/// How many ended rooms a server remembers.
const MAX_ENDINGS: usize = 4_096;

/// For this long, a finished match keeps its last views and events, and the name of a match that has gone on elsewhere is not given
/// to a new one.
const KEPT_FOR: Duration = Duration::from_secs(60);

/// The rooms of one server that have ended lately, the newest first.
#[derive(Default)]
pub(crate) struct Endings(Mutex<VecDeque<Ended>>);

struct Ended {
    run: u64,
    name: String,
    reason: EndReason,
    at: Instant,
    finished: Option<Arc<Room>>,
}

/// Where a room's end is to be noted.
pub(super) struct Notice {
    endings: Arc<Endings>,
    pub name: String,
    room: Weak<Room>,
}

impl Endings {
    fn list(&self) -> MutexGuard<'_, VecDeque<Ended>> {
        let mut list = lock(&self.0);
        let old = list.iter_mut().filter(|ended| ended.finished.is_some() && ended.at.elapsed() >= KEPT_FOR);
        let old: Vec<_> = old.map(|ended| ended.finished.take()).collect();
        // Their views are the game's values.
        super::fenced(|| drop(old)).ok();
        list
    }

    pub fn of_run(&self, run: u64) -> Option<EndReason> {
        self.list().iter().find(|ended| ended.run == run).map(|ended| ended.reason)
    }

    /// Whether the match that this client was in, or the last of this name, has gone on elsewhere.
    pub fn has_moved(&self, name: &str, run: u64) -> bool {
        self.list().iter().any(|ended| {
            matches!(ended.reason, EndReason::HandedOver | EndReason::Abandoned)
                && ended.name == name
                && (ended.run == run || ended.at.elapsed() < KEPT_FOR)
        })
    }

    /// Lets a client that comes back see the end of its match, if that has finished. It may have done so in a later run than the
    /// client knows, as when its deadline has passed during a restart.
    pub async fn show_end(&self, guest: &Guest) -> Option<Joined> {
        let of_name = |ended: &Ended| ended.finished.clone().filter(|_| ended.name == guest.greeting.room);
        let rooms: Vec<_> = self.list().iter().filter_map(of_name).collect();
        let room = rooms.into_iter().find(|room| room.inner().roster.records.knows(guest.who(), &guest.greeting))?;
        // The last views are made after the last save.
        let closed = room.closed.notified();
        if !room.inner().is_closed {
            closed.await;
        }
        room.clone().show_end(guest)
    }
}

impl Inner {
    pub(super) fn note_end(&mut self, run: u64, reason: EndReason) {
        if !self.is_closed {
            self.end_reason = Some(reason);
        }
        let Some(Notice { endings, name, room }) = self.notice.take() else { return };
        let finished = room.upgrade().filter(|_| reason == EndReason::Finished);
        let mut list = endings.list();
        list.truncate(MAX_ENDINGS - 1);
        list.push_front(Ended { run, name, reason, at: Instant::now(), finished });
    }
}

impl Room {
    /// Has its end noted, even if that has come already.
    pub fn report_to(self: &Arc<Self>, endings: &Arc<Endings>, name: &str) {
        let mut inner = self.inner();
        if std::mem::replace(&mut inner.is_reported, true) {
            return;
        }
        inner.notice = Some(Notice { endings: endings.clone(), name: name.into(), room: Arc::downgrade(self) });
        if let Some(reason) = inner.end_reason {
            inner.note_end(self.run, reason);
        }
    }

    /// Each player that the room remembers gets one: a connection may be dead, and an outage may have outlasted the linger.
    pub(super) fn keep_last_views(&self, state: &dyn Any) {
        let inner = self.inner();
        let players: Vec<_> = inner.roster.records.players().collect();
        let mut round = self.round(&inner, state);
        drop(inner);
        let welcome = players.into_iter().filter(|id| self.objection(state, Viewer::of_player(*id)).is_none());
        let views = welcome.filter_map(|id| Some((id, round.make(Viewer::of_player(id))?))).collect();
        self.inner().last_views = views;
    }

    fn show_end(self: Arc<Self>, guest: &Guest) -> Option<Joined> {
        let mut inner = self.inner();
        // A cluster may have failed to store the result, and the match then goes on from its checkpoint.
        let reason = inner.end_reason.filter(|reason| *reason == EndReason::Finished)?;
        let Some((id, view)) = guest.player.and_then(|id| inner.last_views.remove_entry(&id)) else {
            return Some(Joined::Out(Close::over("the match is over")));
        };
        let (welcome, feeds) = self.welcome(&mut inner.roster.records, guest, guest.greeting.room.clone());
        let line = Arc::new(Line::new(Who::Player(id), inner.pace));
        drop(inner);
        line.slot().view = Some(view);
        line.close(Closing::Ended(reason));
        Some(Joined::In(Box::new((Visit::new(self, line, None), welcome, feeds))))
    }
}
