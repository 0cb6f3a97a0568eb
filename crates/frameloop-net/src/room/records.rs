//! How far each client has come, which is what lets it resume. Snapshots hold all of this.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::feed::Place;
use super::{Close, Viewer};
use crate::wire::Greeting;

/// How many players that have gone are remembered, and as many watchers. An earlier one is told that the match went back.
const MAX_GONE: usize = 256;

/// How many of a player's replaced clients are remembered, so that one which was away at the time does not fight back.
const MAX_REPLACED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Who {
    Player(u64),
    /// By its session.
    Watcher(u64),
}

impl Who {
    pub fn viewer(self) -> Viewer {
        if let Self::Player(player) = self { Viewer::of_player(player) } else { Viewer::WATCHER }
    }
}

/// Of a viewer's newest client.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub session: u64,
    attempt: u64,
    replaced: Vec<u64>,
    /// The run of its last welcome, which may not have reached it.
    run: u64,
    /// The run that it named then, and whether it was told that the match was lost.
    named: u64,
    was_lost: bool,
    /// Whether the match has gone on from an older snapshot since.
    has_crashed: bool,
    /// Each input has taken its messages up to this number. Only saved version 1 sets it.
    all_accepted: u64,
    /// For each input, by name: the number of the last message that it has taken.
    #[serde(skip)]
    accepted: BTreeMap<String, u64>,
    /// For each output.
    pub places: Vec<Place>,
    /// The count of departures at its own, if it has gone.
    gone: Option<u64>,
}

impl Record {
    pub fn accepted(&self, input: &str) -> u64 {
        self.accepted.get(input).copied().unwrap_or(self.all_accepted)
    }

    pub fn accept(&mut self, input: &str, number: u64) {
        match self.accepted.get_mut(input) {
            Some(last) => *last = number,
            None => _ = self.accepted.insert(input.into(), number),
        }
    }
}

pub(super) type SavedAccepted = BTreeMap<Who, BTreeMap<String, u64>>;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Records {
    records: BTreeMap<Who, Record>,
    departures: u64,
}

/// How a client's last connection stands to this run of the match.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trace {
    /// It has never been welcomed.
    New,
    /// The record has all that the client did.
    Whole,
    /// It has, up to a crash.
    Crashed,
    /// The client was last in a run that this one does not stem from, or it has been forgotten.
    Unknown,
}

impl Trace {
    pub fn is_lost(self) -> bool {
        matches!(self, Self::Crashed | Self::Unknown)
    }
}

impl Records {
    pub fn get_mut(&mut self, who: Who) -> Option<&mut Record> {
        self.records.get_mut(&who)
    }

    pub fn viewers(&self) -> impl Iterator<Item = Viewer> {
        self.records.keys().map(|who| who.viewer())
    }

    /// Those that its clients may name as their last.
    pub fn runs(&self) -> impl Iterator<Item = u64> {
        self.records.values().flat_map(|record| [record.run, record.named]).filter(|run| *run != 0)
    }

    pub fn save_accepted(&self) -> SavedAccepted {
        let records = self.records.iter().filter(|(_, record)| !record.accepted.is_empty());
        records.map(|(who, record)| (*who, record.accepted.clone())).collect()
    }

    pub fn load_accepted(&mut self, mut saved: SavedAccepted) {
        for (who, record) in &mut self.records {
            record.accepted = saved.remove(who).unwrap_or_default();
        }
    }

    /// Whether this is the viewer's newest client.
    pub fn knows(&self, who: Who, session: u64) -> bool {
        self.records.get(&who).is_some_and(|record| record.session == session)
    }

    /// Refuses a client or a connection that a later one has replaced.
    pub fn check(&self, who: Who, greeting: &Greeting) -> Result<(), Close> {
        match self.records.get(&who) {
            Some(record) if record.replaced.contains(&greeting.session) => Err(Close::replaced()),
            Some(record) if record.session == greeting.session && record.attempt > greeting.attempt => {
                Err(Close::reconnected())
            }
            _ => Ok(()),
        }
    }

    /// Notes a welcome into this run. The record of a client that is not known has no places.
    pub fn welcome(&mut self, who: Who, greeting: &Greeting, run: u64) -> (&mut Record, Trace) {
        let is_known = self.knows(who, greeting.session);
        let record = self.records.entry(who).or_default();
        if !is_known {
            let mut replaced = std::mem::take(&mut record.replaced);
            replaced.extend((record.run != 0).then_some(record.session));
            replaced.drain(..replaced.len().saturating_sub(MAX_REPLACED));
            *record = Record { session: greeting.session, replaced, ..Record::default() };
        }
        let has_crashed = match greeting.run {
            _ if !is_known => None,
            named if named == record.run => Some(record.has_crashed),
            named if named == record.named => Some(record.has_crashed || record.was_lost),
            _ => None,
        };
        let trace = match has_crashed {
            _ if greeting.run == 0 => Trace::New,
            Some(false) => Trace::Whole,
            Some(true) => Trace::Crashed,
            None => Trace::Unknown,
        };
        record.attempt = greeting.attempt;
        record.run = run;
        record.named = greeting.run;
        record.was_lost = trace.is_lost();
        record.has_crashed = false;
        record.gone = None;
        (record, trace)
    }

    pub fn note_gone(&mut self, who: Who) {
        self.departures += 1;
        if let Some(record) = self.records.get_mut(&who) {
            record.gone = Some(self.departures);
        }
        let peers =
            self.records.iter().filter(|(other, _)| other.viewer().player().is_some() == matches!(who, Who::Player(_)));
        let gone = peers.filter_map(|(who, record)| Some((record.gone?, *who)));
        if gone.clone().count() > MAX_GONE
            && let Some((_, earliest)) = gone.min()
        {
            self.records.remove(&earliest);
        }
    }

    /// Fits restored records to this version's outputs. Each comes with its index in the snapshot, and its last number.
    pub fn restore(&mut self, outputs: &[(Option<usize>, u64)], has_crashed: bool) {
        let departures_before = self.departures;
        for (who, record) in &mut self.records {
            record.has_crashed |= has_crashed;
            let place = |(index, last): &(Option<usize>, u64)| match index.and_then(|index| record.places.get(index)) {
                Some(place) => place.restored(*last, has_crashed),
                None => Place::after(*last),
            };
            record.places = outputs.iter().map(place).collect();
            if matches!(who, Who::Watcher(_)) && record.gone.is_none() {
                self.departures += 1;
                record.gone = Some(self.departures);
            }
        }
        // The watchers that were connected may all come back, so only earlier ones are forgotten.
        let is_recent = |gone: u64| gone + MAX_GONE as u64 > departures_before;
        self.records.retain(|who, record| matches!(who, Who::Player(_)) || record.gone.is_none_or(is_recent));
    }
}
