//! A room's end, and what is left of it for clients that were away then.

use std::any::Any;
use std::collections::{HashSet, VecDeque};
use std::iter::once;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use frameloop::EndReason;
use tokio::time::Instant;

use super::ports::KeptView;
use super::{Close, Closing, Guest, Inner, Joined, Line, Room, Shown, Visit, Who};
use crate::tools::lock;
use crate::wire::Stamp;

/// How many ended rooms a host remembers, and how many runs of each.
const MAX_ENDINGS: usize = 4_096;
const MAX_RUNS: usize = 64;

/// For this long, a finished match keeps its last views and events, and the name of a match that has gone on elsewhere is not given
/// to a new one.
const KEPT_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Life {
    #[default]
    Open,
    /// No frame will run again. The last views are made after the last save, which may yet change the reason.
    Ending(EndReason),
    Closed(EndReason),
    /// It stayed empty. That is no end of the match for a client that comes back: the room is made again.
    Emptied,
}

impl Life {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Closed(_) | Self::Emptied)
    }

    fn end_reason(self) -> Option<EndReason> {
        if let Self::Ending(reason) | Self::Closed(reason) = self { Some(reason) } else { None }
    }
}

/// The rooms of one host that have ended lately.
#[derive(Default)]
pub(crate) struct Endings(Mutex<Lists>);

/// Both have the newest first.
#[derive(Default)]
struct Lists {
    ended: VecDeque<Ended>,
    finished: VecDeque<(Instant, Arc<Room>)>,
}

struct Ended {
    /// Its last, and those that its clients were last in.
    runs: Vec<u64>,
    name: String,
    reason: EndReason,
    at: Instant,
}

/// Where a room's end is to be noted.
pub(super) struct Notice {
    /// Weak, since it holds the room.
    endings: Weak<Endings>,
    name: String,
    room: Weak<Room>,
}

pub(super) struct LastView(KeptView, Stamp);

impl Endings {
    fn lists(&self) -> MutexGuard<'_, Lists> {
        lock(&self.0)
    }

    /// Lets go of the finished matches that nobody may see any more. A timer for that would be a task that outlives its loop.
    pub fn tidy(&self) {
        let mut lists = self.lists();
        let recent = lists.finished.partition_point(|(at, _)| at.elapsed() < KEPT_FOR).min(MAX_ENDINGS);
        let old: Vec<_> = lists.finished.drain(recent..).collect();
        drop(lists);
        // Their views are the game's values.
        super::fenced(|| drop(old)).ok();
    }

    pub fn of_run(&self, name: &str, run: u64) -> Option<EndReason> {
        self.lists()
            .ended
            .iter()
            .find(|ended| ended.name == name && ended.runs.contains(&run))
            .map(|ended| ended.reason)
    }

    /// Whether the match that this client was in, or the last of this name, has gone on elsewhere.
    pub fn has_moved(&self, name: &str, run: u64) -> bool {
        self.lists().ended.iter().any(|ended| {
            matches!(ended.reason, EndReason::HandedOver | EndReason::Abandoned)
                && ended.name == name
                && (ended.runs.contains(&run) || ended.at.elapsed() < KEPT_FOR)
        })
    }

    /// The match of this name that this client was in, if that has finished. It may have done so in a later run than the client
    /// knows, as when its deadline has passed during a restart.
    pub fn finished(&self, name: &str, who: Who, session: u64) -> Option<Arc<Room>> {
        let of_name = |(at, room): &(Instant, Arc<Room>)| {
            (at.elapsed() < KEPT_FOR && room.name() == Some(name)).then(|| room.clone())
        };
        let rooms: Vec<_> = self.lists().finished.iter().filter_map(of_name).collect();
        rooms.into_iter().find(|room| room.inner().roster.records.knows(who, session))
    }

    /// Lets a client that comes back see the end of its match.
    pub async fn show_end(&self, guest: &Guest) -> Option<Joined> {
        let room = self.finished(&guest.greeting.room, guest.who(), guest.greeting.session)?;
        let closed = room.closed.notified();
        if !room.inner().life.is_closed() {
            closed.await;
        }
        room.clone().show_end(guest)
    }
}

impl Room {
    /// It is `None` unless the room has started on a host.
    pub(super) fn name(&self) -> Option<&str> {
        self.notice.get().map(|notice| notice.name.as_str())
    }

    /// Has its end noted, even if that has come already.
    pub(super) fn report_to(self: &Arc<Self>, endings: &Arc<Endings>, name: &str) {
        let inner = self.inner();
        let notice = Notice { endings: Arc::downgrade(endings), name: name.into(), room: Arc::downgrade(self) };
        if self.notice.set(notice).is_ok() {
            self.report_end(&inner, inner.life);
        }
    }

    /// A closed room stays as it is.
    pub(super) fn wind_down(&self, inner: &mut Inner, life: Life) {
        if inner.life == Life::Open {
            self.report_end(inner, life);
        }
        if !inner.life.is_closed() {
            inner.life = life;
        }
    }

    fn report_end(&self, inner: &Inner, life: Life) {
        let (Some(notice), Some(reason)) = (self.notice.get(), life.end_reason()) else { return };
        let Some(endings) = notice.endings.upgrade() else { return };
        let earlier: HashSet<_> = inner.roster.records.runs().filter(|run| *run != self.run).collect();
        let runs = once(self.run).chain(earlier).take(MAX_RUNS).collect();
        let is_kept = reason == EndReason::Finished && inner.roster.records.viewers().next().is_some();
        let (mut lists, at) = (endings.lists(), Instant::now());
        lists.ended.truncate(MAX_ENDINGS - 1);
        lists.ended.push_front(Ended { runs, name: notice.name.clone(), reason, at });
        if let Some(room) = notice.room.upgrade().filter(|_| is_kept) {
            lists.finished.push_front((at, room));
        }
        drop(lists);
        endings.tidy();
    }

    /// For each viewer that the room remembers: a connection may be dead, and an outage may have outlasted the linger.
    pub(super) fn keep_last_views(&self, state: &dyn Any) {
        let inner = self.inner();
        let viewers: HashSet<_> = inner.roster.records.viewers().collect();
        let mut round = self.round(&inner, state);
        drop(inner);
        let welcome = viewers.into_iter().filter(|viewer| self.objection(state, *viewer).is_none());
        let keep = |Shown { view, stamp }| LastView(KeptView::new(view), stamp);
        let views = welcome.filter_map(|viewer| Some((viewer, keep(round.make(viewer)?)))).collect();
        self.inner().last_views = views;
    }

    fn show_end(self: Arc<Self>, guest: &Guest) -> Option<Joined> {
        let mut inner = self.inner();
        // A cluster may have failed to store the result, and the match then goes on from its checkpoint.
        let reason = inner.life.end_reason().filter(|reason| *reason == EndReason::Finished)?;
        let Some(LastView(view, stamp)) = inner.last_views.get(&guest.who().viewer()) else {
            return Some(Joined::Out(Close::over("the match is over")));
        };
        let line = Arc::new(Line::new(guest.who(), inner.pace));
        line.slot().view = Some(Shown { view: Box::new(view.clone()), stamp: *stamp });
        if let Some(record) = inner.roster.records.get_mut(guest.who()) {
            let accepted = self.rules.inputs.iter().map(|input| record.accepted(input.name())).enumerate();
            line.slot().accepted = accepted.filter(|(_, number)| *number > 0).collect();
        }
        line.close(Closing::Ended(reason));
        let (welcome, feeds) = self.welcome(&mut inner.roster.records, guest, guest.greeting.room.clone());
        drop(inner);
        Some(Joined::In(Box::new((Visit::new(self, line, None), welcome, feeds))))
    }
}
