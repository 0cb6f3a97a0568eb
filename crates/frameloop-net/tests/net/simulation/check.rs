//! What must hold between the truth and what each client has seen.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use frameloop_net::ClientStatus;

use super::game::{Event, State, View};

#[derive(Default)]
pub struct Truth {
    /// For each viewer, all that the view's function has returned, in order.
    pub views: BTreeMap<Option<u64>, Vec<View>>,
    /// The messages, as live frames have handled them.
    pub handled: Vec<Handled>,
    /// How many of those that were waiting in the last crash's checkpoint have yet to be handled.
    pub restored: usize,
    /// Each with whether it has outlived all crashes.
    pub events: Vec<(Event, bool)>,
    /// How many rewinds and crashes there have been, and that count at the last crash.
    pub setbacks: u64,
    pub last_crash: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Handled {
    pub player: u64,
    pub number: u64,
    /// The index of the event that it caused.
    pub event: usize,
    /// It has come from a checkpoint, and not from its client again.
    pub is_restored: bool,
}

impl Truth {
    /// The match goes on from a checkpoint that was taken after so many events.
    pub fn crash(&mut self, saved_events: usize, saved_messages: usize) {
        self.restored = saved_messages;
        self.setbacks += 1;
        self.last_crash = Some(self.setbacks);
        for (_, has_outlived) in &mut self.events[saved_events..] {
            *has_outlived = false;
        }
    }
}

pub struct Seen {
    /// The client has arrived between these counts of events.
    arrival: Range<usize>,
    /// For each of its messages, the count of setbacks when it was sent.
    pub sent: Vec<u64>,
    /// How many notes it has sent.
    pub notes: u64,
    /// `None` is a notice that some were missed.
    pub events: Vec<Option<Event>>,
    /// How far it has come in the truth's views.
    view: usize,
    elapsed: Duration,
    times_gone_back: u64,
}

type Checked = Result<(), String>;

impl Seen {
    pub fn new(arrival: Range<usize>) -> Self {
        Self {
            arrival,
            sent: Vec::new(),
            notes: 0,
            events: Vec::new(),
            view: 0,
            elapsed: Duration::ZERO,
            times_gone_back: 0,
        }
    }

    pub fn note_view(&mut self, player: Option<u64>, view: &View, status: &ClientStatus, truth: &Truth) -> Checked {
        let found = truth.views[&player][self.view..].iter().position(|made| made == view);
        self.view += found
            .ok_or_else(|| format!("{player:?} has a view that the server did not make, or an older one: {view:?}"))?;
        if status.elapsed < self.elapsed && status.times_gone_back == self.times_gone_back {
            return Err(format!("{player:?} was not told that the match went back"));
        }
        if status.times_gone_back > 0 && truth.setbacks == 0 {
            return Err(format!("{player:?} was told that the match went back, which it never has"));
        }
        // The notice can come before the view that it is about.
        if status.elapsed != self.elapsed {
            self.elapsed = status.elapsed;
            self.times_gone_back = status.times_gone_back;
        }
        Ok(())
    }

    pub fn check(&self, player: Option<u64>, status: &ClientStatus, state: &State, truth: &Truth) -> Checked {
        let notes = player.and_then(|player| state.notes.get(&player)).map_or(&[][..], Vec::as_slice);
        if !notes.is_sorted_by(|a, b| a < b) || truth.setbacks == 0 && notes.len() as u64 != self.notes {
            return Err(format!("of {} notes from {player:?}, the game has had {notes:?}", self.notes));
        }
        self.check_messages(player, status, truth)?;
        self.check_events(player, truth)
    }

    fn check_messages(&self, player: Option<u64>, status: &ClientStatus, truth: &Truth) -> Checked {
        let own = Vec::from_iter(truth.handled.iter().filter(|handled| Some(handled.player) == player));
        let handled = Vec::from_iter(own.iter().map(|handled| handled.number));
        let outlived = own.iter().filter(|handled| truth.events[handled.event].1);
        let is_new =
            |index: usize| own[index].is_restored || handled[..index].iter().all(|before| *before < handled[index]);
        if !outlived.is_sorted_by(|a, b| a.number < b.number) || !(0..own.len()).all(is_new) {
            return Err(format!("a message of {player:?} was handled twice or out of order: {handled:?}"));
        }
        for (number, setbacks) in (0..).zip(&self.sent).filter(|(number, _)| !handled.contains(number)) {
            let is_excused = truth.last_crash.is_some_and(|crash| *setbacks < crash) && status.times_gone_back > 0;
            if !is_excused {
                return Err(format!("message {number} of {player:?} was never handled"));
            }
        }
        Ok(())
    }

    fn check_events(&self, player: Option<u64>, truth: &Truth) -> Checked {
        let mut next = self.arrival.start;
        let mut has_notice = false;
        let end = Event { index: truth.events.len(), to: 0 };
        for event in self.events.iter().chain([&Some(end)]) {
            let Some(event) = event else {
                has_notice = true;
                continue;
            };
            if !event.is_for(player) {
                return Err(format!("{player:?} got {event:?}, which is for another"));
            }
            let passed = truth.events.get(next..event.index);
            let passed = passed
                .ok_or_else(|| format!("{player:?} got {event:?} twice, out of order, or from before it came"))?;
            let is_owed = |(event, has_outlived): &&(Event, bool)| {
                *has_outlived && event.is_for(player) && event.index >= self.arrival.end
            };
            if let Some((lost, _)) = passed.iter().find(is_owed).filter(|_| !has_notice) {
                return Err(format!("{player:?} has lost {lost:?} with no notice: {:?}", self.events));
            }
            // An output keeps 24.
            if has_notice && truth.last_crash.is_none() && truth.events.len() <= 24 {
                return Err(format!("{player:?} was told of missed events, and none can have been"));
            }
            has_notice = false;
            next = event.index + 1;
        }
        Ok(())
    }
}

pub fn check_state(state: &State, players: impl Iterator<Item = u64>) -> Checked {
    if let Some(complaint) = state.complaints.first() {
        return Err(complaint.clone());
    }
    if state.there.iter().copied().eq(players) {
        Ok(())
    } else {
        Err(format!("the game has the players {:?}", state.there))
    }
}
