//! The simulation's game. It tells the truth of all that it does, in every branch and process.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use frameloop::{Builder, Control, Input, Loop, Output, Rate, Stage, StepInput};
use frameloop_net::{Arrival, Message, Net, Quantized, Serve, Viewer};
use serde::{Deserialize, Serialize};

use super::check::{Handled, Truth};
use crate::rig::ms;

/// What the library might do wrong, done by the game in its place, to show that the checks can fail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    HandlesTwice,
    LosesAMessage,
    LeaksAnEvent,
    LosesAnEvent,
    TearsAView,
    ForgetsAnArrival,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    steps: u64,
    places: BTreeMap<u64, i64>,
    /// The numbers of each player's last few messages.
    said: BTreeMap<u64, Vec<u64>>,
    /// The numbers of all of each player's messages to an input that is mostly stuck.
    pub notes: BTreeMap<u64, Vec<u64>>,
    pub there: BTreeSet<u64>,
    pub complaints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    viewer: Option<u64>,
    steps: u64,
    places: BTreeMap<u64, Quantized<10>>,
    said: Option<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Its place among the truth's events.
    pub index: usize,
    /// A player, or 0 for all.
    pub to: u64,
}

impl Event {
    pub fn is_for(self, player: Option<u64>) -> bool {
        self.to == 0 || player == Some(self.to)
    }
}

/// Players go in and out of each other's sight.
pub fn view(state: &State, viewer: Option<u64>) -> View {
    let in_sight =
        state.places.iter().filter(|(player, _)| (state.steps / 3 + **player + viewer.unwrap_or(0)) % 4 != 1);
    let places = in_sight.map(|(player, place)| (*player, (*place as f64 * 0.37).into())).collect();
    View { viewer, steps: state.steps, places, said: viewer.and_then(|player| state.said.get(&player).cloned()) }
}

pub fn game(version: u64, truth: &Arc<Mutex<Truth>>, bug: Option<Bug>) -> Builder<State> {
    let controls = StepInput::<i64>::serializable("controls", 4);
    let arrivals = Input::<Arrival<String>>::serializable("arrivals", 8);
    let say = Input::<Message<(u64, u64)>>::serializable("say", 6);
    let notes = Input::<Message<u64>>::serializable("notes", 16);
    let said = Output::<Event>::serializable("said", 24);
    let extra = Output::<u8>::serializable("extra", 1);
    let (for_views, truth) = (truth.clone(), truth.clone());

    let mut net = Net::view(move |state: &State, viewer: Viewer| {
        let mut view = view(state, viewer.player());
        for_views.lock().unwrap().views.entry(viewer.player()).or_default().push(view.clone());
        if bug == Some(Bug::TearsAView) && state.steps % 16 == 15 {
            view.places.pop_first();
        }
        view
    });
    let mut builder = Loop::builder(State::default()).name("room").rate(Rate::hz(20)).keep_past(ms(2_000));
    // An upgrade shifts the ports' numbers on the wire.
    if version % 2 == 1 {
        net = net.events(&extra).messages(&notes).messages(&say);
        builder = builder.output(&extra);
    } else {
        net = net.messages(&say).messages(&notes);
    }
    for earlier in 0..version {
        builder = builder.upgrade_from(earlier.to_string(), |state: State| state);
    }
    let is_for = move |event: &Event, viewer: Viewer| match bug {
        Some(Bug::LeaksAnEvent) if event.index % 5 == 4 => true,
        Some(Bug::LosesAnEvent) if event.index % 5 == 4 => false,
        _ => event.is_for(viewer.player()),
    };
    builder
        .game_version(version.to_string())
        .output(&said)
        .serve(net.controls(&controls).arrivals(&arrivals).events_for(&said, is_for).linger(ms(1_500)))
        .on_input(Stage::Early, &arrivals, move |state, arrival, _| match arrival {
            Arrival::Came { player: 1, .. } if bug == Some(Bug::ForgetsAnArrival) => {}
            Arrival::Came { player, data } if data == format!("p{player}") && state.there.insert(player) => {}
            Arrival::Left { player } if state.there.remove(&player) => {}
            arrival => state.complaints.push(format!("{arrival:?} is no news")),
        })
        .on_input(Stage::Fixed, &say, move |state, message, tick| {
            let player = message.player();
            let (number, to) = message.into_value();
            if !state.there.contains(&player) {
                state.complaints.push(format!("{player} has sent a message before it came, or after it left"));
            }
            let recent = state.said.entry(player).or_default();
            recent.push(number);
            recent.drain(..recent.len().saturating_sub(6));
            if !tick.is_replay() {
                let mut truth = truth.lock().unwrap();
                let times = match bug {
                    Some(Bug::HandlesTwice) if number == 3 => 2,
                    Some(Bug::LosesAMessage) if number == 3 => 0,
                    _ => 1,
                };
                let handled = Handled { player, number, event: truth.events.len(), is_restored: truth.restored > 0 };
                truth.handled.extend(std::iter::repeat_n(handled, times));
                truth.restored = truth.restored.saturating_sub(1);
                let event = Event { index: truth.events.len(), to };
                truth.events.push((event, true));
                said.send(tick, event);
            }
        })
        .on_input(Stage::Fixed, &notes, |state, note, _| {
            state.notes.entry(note.player()).or_default().push(*note.value())
        })
        .run_if("input:notes", |state| state.steps % 8 == 0)
        .on_step_input(Stage::Fixed, &controls, |state, player, control, _| match control {
            Control::Left => drop(state.places.remove(&player)),
            _ if !state.there.contains(&player) && control.value().is_some() => {
                state.complaints.push(format!("{player} has steered before it came, or after it left"));
            }
            control => *state.places.entry(player).or_default() += control.into_value().unwrap_or(0),
        })
        .system(Stage::Fixed, "count", |state, _| state.steps += 1)
}
