//! A room as its loop sees it: the checks at its start, its part of a snapshot, and its end.

use std::any::Any;
use std::sync::Arc;

use frameloop::{AnyHandle, Attachment, EndReason, Ending, Host, Outline, PortKind, Report, Stage, Tick};

use super::net::{DEFAULT_MAX_VIEWERS, Rules};
use super::roster::Roster;
use super::{Closing, Inner, Life, Room};
use crate::wire::{MAX_LISTED, MAX_VIEW_BYTES, MESSAGE_WINDOW};

/// The first byte of what is saved. The rest is postcard: the branch, the names of the outputs, the roster, and what each input has
/// accepted, which version 1 lacks.
const SAVED_VERSION: u8 = 2;

/// A player's share of an input is its part of the capacity, and at least this.
const MIN_SHARE: usize = 4;

/// What a room knows of its loop.
#[derive(Default)]
pub(super) struct Fit {
    pub is_on_demand: bool,
    pub max_players: usize,
    pub inputs: Vec<InputFit>,
}

pub(super) struct InputFit {
    pub share: usize,
    /// Whether its handler is on the schedule of the controls.
    pub is_stepped: bool,
}

impl Fit {
    fn new(rules: &Rules, outline: &Outline) -> Result<Self, String> {
        let find = |kind: PortKind, name: &str, method: &str| {
            let found = outline.ports.iter().position(|(port, _)| port.kind() == kind && port.name() == name);
            found.ok_or_else(|| {
                format!("Net offers the {kind} {name:?}, which the loop lacks: add it with Builder::{method}")
            })
        };
        check_settings(rules)?;
        for output in &rules.outputs {
            find(PortKind::Output, output.name(), "output")?;
        }
        let controls = rules.controls.as_ref().map(|port| find(PortKind::StepInput, port.name(), "on_step_input"));
        let controls = controls.transpose()?.map(|index| &outline.ports[index]);
        let inputs = rules.inputs.iter().map(|input| find(PortKind::Input, input.name(), "on_input"));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let seats = controls.map(|(port, _)| port.capacity());
        let max_players = rules.max_players.or(seats).unwrap_or(DEFAULT_MAX_VIEWERS);
        if let Some(seats) = seats.filter(|seats| *seats < max_players) {
            return Err(format!("max_players is {max_players}, but the controls have {seats} seats"));
        }
        if let Some(arrivals) = &rules.arrivals {
            let index = find(PortKind::Input, arrivals.name(), "on_input")?;
            let (port, place) = &outline.ports[index];
            let is_early = place.as_ref().is_some_and(|place| place.stage() == Stage::Early);
            let is_first = is_early && inputs.iter().all(|input| index < *input);
            // The first frame of a branch may have to hear that all have left, and as many others have come.
            let capacity = max_players.saturating_mul(2);
            if outline.keeps_past && !(is_first && port.capacity() >= capacity) {
                return Err(format!(
                    "after a rewind, a control or a message could come before its player's arrival: handle {:?} in Stage::Early, \
                     before the messages, and give it a capacity of at least {capacity}, twice the room's players",
                    arrivals.name()
                ));
            }
        }
        let input = |index: usize| {
            let (port, place) = &outline.ports[index];
            let share = (port.capacity() / max_players.max(1)).clamp(MIN_SHARE, MESSAGE_WINDOW);
            InputFit { share, is_stepped: controls.is_some_and(|(_, steps)| steps == place) }
        };
        Ok(Self { is_on_demand: outline.is_on_demand, max_players, inputs: inputs.into_iter().map(input).collect() })
    }
}

fn check_settings(rules: &Rules) -> Result<(), String> {
    if let Some(method) = rules.repeated {
        return Err(format!(
            "Net::{method} is called twice, but a room has one such port: let its values share a type"
        ));
    }
    let inputs: Vec<_> = rules.inputs.iter().map(|input| input.name()).collect();
    let outputs: Vec<_> = rules.outputs.iter().map(|output| output.name()).collect();
    for (kind, names) in [("input", inputs), ("output", outputs)] {
        if names.len() > MAX_LISTED {
            return Err(format!("Net offers {} {kind}s, and the limit is {MAX_LISTED}", names.len()));
        }
        if let Some(index) = (0..names.len()).find(|index| names[..*index].contains(&names[*index])) {
            return Err(format!("Net offers the {kind} {:?} twice", names[index]));
        }
    }
    if !(1..=MAX_VIEW_BYTES).contains(&rules.max_view_bytes) {
        return Err(format!("max_view_bytes is {}, but must be from 1 to {MAX_VIEW_BYTES}", rules.max_view_bytes));
    }
    Ok(())
}

fn read(saved: &[u8]) -> Option<(u64, Vec<String>, Roster)> {
    let ((version, branch, outputs, mut roster), rest) = postcard::take_from_bytes::<(u8, _, _, Roster)>(saved).ok()?;
    match version {
        1 => {}
        SAVED_VERSION => roster.records.load_accepted(postcard::from_bytes(rest).ok()?),
        _ => return None,
    }
    Some((branch, outputs, roster))
}

impl Attachment for Room {
    fn check(&self, outline: &Outline) -> Result<(), String> {
        self.fit.set(Fit::new(&self.rules, outline)?).ok();
        Ok(())
    }

    fn started(self: Arc<Self>, handle: &AnyHandle, host: Option<&Host>) {
        self.handle.get_or_init(|| handle.downgrade());
        if let Some(host) = host {
            self.report_to(&host.shared(), handle.name());
        }
        // Restored players who do not come back have to be let go.
        if self.inner().roster.has_absent() {
            self.call_steward(handle);
        }
    }

    fn before_input(&self, input: &str, tick: &Tick) {
        let Self { rules, .. } = self;
        if rules.arrivals.as_ref().is_some_and(|arrivals| arrivals.name() == input) {
            self.inner().roster.tell_arrivals(tick.frame(), rules, self.fit());
        } else if let Some(index) = rules.inputs.iter().position(|offered| offered.name() == input) {
            let step = if self.fit().inputs[index].is_stepped { tick.number() } else { self.last_step() };
            self.inner().roster.deliver_before(index, (tick.branch(), step), self.fit());
        }
    }

    fn save(&self) -> Vec<u8> {
        // A branch starts with a command, and no frame need have been published in it.
        let branch = self.handle().map_or(0, |handle| handle.status().branch());
        let inner = self.inner();
        let branch = branch.max(inner.moment.stamp.branch);
        let outputs: Vec<_> = self.rules.outputs.iter().map(|output| output.name()).collect();
        let accepted = inner.roster.records.save_accepted();
        postcard::to_stdvec(&(SAVED_VERSION, branch, outputs, &inner.roster, accepted)).unwrap_or_default()
    }

    fn load(&self, saved: &[u8]) {
        let Some((branch, outputs, roster)) = read(saved) else {
            return tracing::warn!(
                "the snapshot's list of clients cannot be read, so they are told that the match went back"
            );
        };
        let mut inner = self.inner();
        inner.roster = roster;
        inner.restored = Some((branch, outputs));
    }

    /// Clients should follow a match that goes on elsewhere at once. Any other end has a last view.
    fn closed(&self, reason: EndReason) {
        if matches!(reason, EndReason::HandedOver | EndReason::Abandoned) {
            self.close(reason);
        } else {
            self.wind_down(&mut self.inner(), Life::Ending(reason));
        }
    }

    fn ended(&self, state: &dyn Any, ending: &Ending) {
        if ending.fault().is_none() {
            self.show_last(state);
        }
        if ending.reason() == EndReason::Finished {
            self.keep_last_views(state);
        }
        self.close(ending.reason());
    }

    fn report(&self) -> Option<Report> {
        Some(self.status().report())
    }
}

impl Room {
    /// The last step of the controls' schedule. Without controls, no message waits for one.
    pub(super) fn last_step(&self) -> u64 {
        self.rules.controls.as_ref().map_or(u64::MAX, |controls| controls.last_step())
    }

    pub(super) fn close(&self, reason: EndReason) {
        let mut inner = self.inner();
        self.wind_down(&mut inner, Life::Closed(reason));
        for line in inner.roster.lines() {
            line.close(Closing::Ended(reason));
        }
        drop(inner);
        self.steward.notify_one();
        self.closed.notify_waiters();
    }

    /// For the first publish of a restored loop.
    pub(super) fn take_over(&self, inner: &mut Inner, tick: &Tick) {
        let Some((branch, names)) = inner.restored.take() else { return };
        let outputs = self.rules.outputs.iter();
        let outputs = outputs.map(|output| (names.iter().position(|name| name == output.name()), output.last_number()));
        // Only a loop that has outlived its snapshot gives way to a new branch.
        inner.roster.records.restore(&outputs.collect::<Vec<_>>(), tick.branch() != branch);
        inner.roster.told.go_to(tick.frame());
        inner.roster.told.forget_future();
        if self.rules.arrivals.is_none() {
            inner.roster.told = Default::default();
        }
        for player in inner.roster.players.values_mut() {
            player.restore(self.rules.inputs.len());
        }
    }
}
