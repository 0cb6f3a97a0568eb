//! Coming into a room, and what a connection can do there.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, Mode, Presence};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::feed::Place;
use super::mail::Letter;
use super::records::{Records, Who};
use super::{Close, Closing, Feed, Line, Room};
use crate::wire::{Greeting, Welcome};

/// A loop runs no more frames than its rate allows, however it is asked.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);

/// A game may shut its door by the clock, but hardly this soon.
const NEW_FOR: Duration = Duration::from_secs(5);

/// A client that has been admitted.
#[derive(Clone)]
pub(crate) struct Guest {
    /// Without its token.
    pub greeting: Arc<Greeting>,
    pub player: Option<u64>,
    pub data: Vec<u8>,
}

impl Guest {
    pub fn who(&self) -> Who {
        self.player.map_or(Who::Watcher(self.greeting.session), Who::Player)
    }
}

pub(crate) enum Joined {
    In(Box<(Visit, Welcome, Vec<Feed>)>),
    Full(Close),
    Out(Close),
}

/// One connection's stay in a room. Dropping it is a lost connection.
pub(crate) struct Visit {
    room: Arc<Room>,
    line: Arc<Line>,
    /// A room that has ended has none.
    _presence: Option<Presence>,
}

impl Room {
    /// It is `None` if the loop has ended, or is about to.
    pub async fn join(self: Arc<Self>, handle: &AnyHandle, guest: Guest) -> Option<Joined> {
        let (reply, joined) = oneshot::channel();
        let look = self.rules.look;
        let name = handle.name().to_owned();
        let presence = handle.enter();
        self.call_steward(handle);
        bring_to_present(handle).await;
        let enter = move |state: &dyn Any| {
            // A client that has given up meanwhile must not displace anybody.
            if !reply.is_closed() {
                drop(reply.send(self.enter(state, guest, name, presence)));
            }
        };
        look(handle.clone(), Box::new(enter)).await.ok();
        joined.await.ok()?
    }

    /// Between frames.
    fn enter(self: Arc<Self>, state: &dyn Any, guest: Guest, name: String, presence: Presence) -> Option<Joined> {
        let rules = &self.rules;
        let (who, player, greeting) = (guest.who(), guest.player, &*guest.greeting);
        let viewer = who.viewer();
        if let Some(Err(problem)) = player.and(rules.arrivals.as_ref()).map(|arrivals| arrivals.check(&guest.data)) {
            self.note_failure(viewer, &format!("what Admit::with was given does not fit the arrivals: {problem}"));
            return Some(Joined::Out(Close::failed("the server's data about this player does not fit the game")));
        }
        if let Some(close) = self.objection(state, viewer) {
            let is_in_past = self.inner().moment.is_in_past();
            return Some(Joined::Out(if is_in_past { Close::later(close.reason) } else { close }));
        }

        let mut guard = self.inner();
        let inner = &mut *guard;
        let roster = &mut inner.roster;
        if inner.life.is_closed() {
            return None;
        }
        if let Err(close) = roster.records.check(who, greeting) {
            return Some(Joined::Out(close));
        }
        let (is_there, taken, limit, kind) = match who {
            Who::Player(id) => (roster.has_player(id), roster.taken(rules), self.fit().max_players, "players"),
            Who::Watcher(id) => {
                (roster.watchers.contains_key(&id), roster.watchers.len(), rules.max_watchers, "watchers")
            }
        };
        if !is_there && taken >= limit {
            // A crash may have given this player's place back to one who had left, and who will not come.
            let may_clear = player.is_some() && greeting.run != 0 && roster.has_absent();
            let close = if may_clear { Close::later } else { Close::refused };
            return Some(Joined::Full(close(format!("the room is full: it holds {limit} {kind}"))));
        }

        // Those who leave are kept until a frame has told the game, which in a pause is not soon.
        if player.is_some_and(|id| !roster.players.contains_key(&id)) && roster.players.len() >= limit.saturating_mul(2)
        {
            return Some(Joined::Full(Close::later("the game has yet to hear of those who have left the room")));
        }

        let line = Arc::new(Line::new(who, inner.pace));
        let earlier = match who {
            Who::Player(id) => {
                let player = roster.players.entry(id).or_default();
                let earlier = player.disconnect();
                player.line = Some(line.clone());
                player.comes_again |= std::mem::take(&mut player.is_leaving) && roster.told.has(id);
                player.data = if rules.arrivals.is_some() { guest.data.clone() } else { Vec::new() };
                earlier
            }
            Who::Watcher(id) => roster.watchers.insert(id, line.clone()),
        };
        if let Some(earlier) = earlier {
            let close =
                if roster.records.knows(who, greeting.session) { Close::reconnected() } else { Close::replaced() };
            earlier.close(Closing::Now(close));
        }

        let (welcome, feeds) = self.welcome(&mut roster.records, &guest, name);
        roster.settle(None, (inner.moment.stamp.branch, self.last_step()), rules);
        inner.empty_since = None;
        inner.next_request = None;
        let mut round = self.round(inner, state);
        drop(guard);
        round.show(&line);
        drop(round);
        self.steward.notify_one();
        Some(Joined::In(Box::new((Visit::new(self, line, Some(presence)), welcome, feeds))))
    }

    /// What a client is told first, and where it goes on in each output.
    pub(super) fn welcome(&self, records: &mut Records, guest: &Guest, room: String) -> (Welcome, Vec<Feed>) {
        let (rules, who, Guest { greeting, player, .. }) = (&self.rules, guest.who(), guest);
        let (record, trace) = records.welcome(who, greeting, self.run);
        let places = rules.outputs.iter().enumerate().map(|(index, output)| {
            let count = greeting.heard.iter().find(|(name, _)| name == output.name()).map_or(0, |(_, count)| *count);
            Place::resume(record.places.get(index).copied(), trace, count, &**output, who.viewer())
        });
        record.places = places.collect();
        let feeds = record.places.iter().enumerate().map(|(index, place)| Feed::new(index, *place)).collect();
        let welcome = Welcome {
            room,
            player: *player,
            run: self.run,
            is_lost: trace.is_lost(),
            has_controls: player.is_some() && rules.controls.is_some(),
            inputs: rules.inputs.iter().filter(|_| player.is_some()).map(|input| input.name().into()).collect(),
            outputs: rules.outputs.iter().map(|output| output.name().into()).collect(),
        };
        (welcome, feeds)
    }

    pub(super) fn remove(&self, line: &Arc<Line>, is_for_good: bool) {
        let mut inner = self.inner();
        // The roster of an ended loop may yet be saved, and says who was there.
        if !inner.life.is_closed() {
            inner.roster.remove(line, is_for_good, &self.rules);
            inner.next_request = None;
        }
        drop(inner);
        self.steward.notify_one();
    }

    /// For choosing among rooms: whether this player is in it, and how many places are taken. It is `None` if there is no place.
    pub fn vacancy(&self, player: Option<u64>) -> Option<(bool, usize)> {
        let inner = self.inner();
        let is_there = player.is_some_and(|id| inner.roster.has_player(id));
        let taken = inner.roster.taken(&self.rules);
        let has_place = match player {
            Some(_) => is_there || taken < self.fit().max_players,
            None => inner.roster.watchers.len() < self.rules.max_watchers,
        };
        (has_place && !inner.life.is_closed()).then_some((is_there, taken))
    }

    pub fn has_had_players(&self) -> bool {
        self.inner().roster.records.viewers().any(|viewer| viewer.player().is_some())
    }

    pub fn is_new(&self) -> bool {
        self.made_at.elapsed() < NEW_FOR
    }

    pub fn note_made_in_vain(&self, player: Option<u64>) {
        self.made_in_vain_for.set(player).ok();
    }

    /// Its age, if it was made for this client, has turned it out, and has been of no use to a player since.
    pub fn in_vain_for(&self, player: Option<u64>) -> Option<Duration> {
        (self.made_in_vain_for.get() == Some(&player) && !self.has_had_players()).then(|| self.made_at.elapsed())
    }

    pub fn end_when_empty(self: &Arc<Self>, handle: &AnyHandle) {
        let mut inner = self.inner();
        inner.ends_when_empty = true;
        inner.empty_since = Some(Instant::now());
        drop(inner);
        self.call_steward(handle);
    }
}

/// A first view has its frame's time. That of an on-demand loop may be days old, and would tell when somebody last acted.
async fn bring_to_present(handle: &AnyHandle) {
    let before = handle.status();
    if before.mode() == Mode::OnDemand {
        handle.request_frame();
        let has_run = handle.wait_for(|status| status.frame() > before.frame() || status.mode() != Mode::OnDemand);
        timeout(FRAME_PATIENCE, has_run).await.ok();
    }
}

impl Visit {
    pub(super) fn new(room: Arc<Room>, line: Arc<Line>, presence: Option<Presence>) -> Self {
        Self { room, line, _presence: presence }
    }

    pub fn room(&self) -> &Room {
        &self.room
    }

    pub fn line(&self) -> &Line {
        &self.line
    }

    /// Says whether the connection has room for another view.
    pub fn want_view(&self, wants: bool) {
        let mut slot = self.line.slot();
        let is_owed = wants && !slot.wants_view && slot.is_behind;
        slot.wants_view = wants;
        drop(slot);
        if is_owed {
            self.room.steward.notify_one();
        }
    }

    pub(super) fn keep_place(&self, output: usize, place: Place) {
        let roster = &mut self.room.inner().roster;
        if roster.is_current(&self.line)
            && let Some(record) = roster.records.get_mut(self.line.who)
        {
            record.places[output] = place;
        }
    }

    /// Decodes a message and passes it on. Decoding is the game's code, and so runs under no lock.
    pub fn post(
        &self,
        number: u64,
        input: u32,
        seen_us: u64,
        step: Option<(u64, u64)>,
        value: &[u8],
    ) -> Result<(), Close> {
        let input = input as usize;
        let (Some(player), Some(port)) = (self.line.viewer().player(), self.room.rules.inputs.get(input)) else {
            return Err(Close::not_offered(format!("the room offers this viewer no input number {input}")));
        };
        let seen = Duration::from_micros(seen_us.min(self.room.inner().moment.stamp.elapsed_us));
        let misfit =
            |problem| Close::wrong_type(format!("a message does not fit the input {:?}: {problem}", port.name()));
        let message = port.decode(player, seen, value).map_err(misfit)?;
        self.pass_on(player, Letter { number, input, step, bytes: value.len(), message })
    }

    /// Passes a message on, unless the game has had it.
    fn pass_on(&self, id: u64, letter: Letter) -> Result<(), Close> {
        let room = &*self.room;
        let inner = &mut *room.inner();
        let roster = &mut inner.roster;
        if !roster.is_current(&self.line) {
            return Ok(());
        }
        let (Some(player), Some(record)) = (roster.players.get_mut(&id), roster.records.get_mut(self.line.who)) else {
            return Ok(());
        };
        if letter.number <= record.accepted(room.rules.inputs[letter.input].name()) {
            self.line.tell(|slot| slot.accepted.insert(letter.input, letter.number));
            return Ok(());
        }
        player.mail.hold(letter, &room.rules, room.fit())?;
        player.deliver(id, &mut roster.records, (inner.moment.stamp.branch, room.last_step()));
        if room.is_on_demand() && player.mail.held() > 0 {
            room.steward.notify_one();
        }
        Ok(())
    }

    /// The viewer goes for good.
    pub fn leave(&self) {
        self.room.remove(&self.line, true);
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.room.remove(&self.line, false);
    }
}
