//! What it takes to restore and to replay the files of "arena 1" and "arena 2". Their guests sent commands to the step input
//! `controls`, and other players sent actions. No client can reach either.

use std::collections::BTreeMap;
use std::time::Duration;

use frameloop::{Builder, Control, History, Input, StepInput, Tick, TimerQueue};
use serde::{Deserialize, Serialize};

use super::guests::{Guest, Guests};
use super::{CONSOLE_PLAYER, Event, MAX_REPEATS, Match, SEATS, Steering};
use crate::game::{Action, PlayerId, Point, Team, World};

/// The guests who sit in `controls` and have not arrived since, each with the step of their last kick.
pub(super) type Seats = BTreeMap<PlayerId, Option<u64>>;

#[derive(Deserialize)]
struct FirstMatch {
    world: World,
    timers: TimerQueue<Event>,
}

#[derive(Deserialize)]
struct SecondMatch {
    world: World,
    timers: TimerQueue<Event>,
    guests: SecondGuests,
}

#[derive(Deserialize)]
struct SecondGuests {
    seated: BTreeMap<PlayerId, SecondGuest>,
    ball: History<Point>,
}

#[derive(Deserialize)]
struct SecondGuest {
    last_kick: Option<u64>,
    behind: Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Command {
    steer: Steering,
    kick: Option<Kick>,
    profile: Option<Profile>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Kick {
    step: u64,
    seen: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Profile {
    name: String,
    team: Option<Team>,
}

pub(super) fn read_files(builder: Builder<Match>, actions: &Input<Action>) -> Builder<Match> {
    let actions = actions.clone();
    builder
        .upgrade_from("arena 1", |old: FirstMatch| Match::of(old.world, old.timers, Guests::default()))
        .upgrade_from("arena 2", upgrade)
        .on_step_input("physics", &StepInput::serializable("controls", SEATS).with_max_repeats(MAX_REPEATS), obey)
        // Those who played by actions cannot come back. A replay keeps them, so this is no part of the upgrade.
        .publish("dismiss", move |state, tick| {
            for player in state.world.humans().filter(|_| !tick.is_replay()) {
                if player != CONSOLE_PLAYER && !state.guests.present.contains_key(&player) {
                    actions.try_send(Action::Leave { player }).ok();
                }
            }
        })
}

fn upgrade(SecondMatch { world, timers, guests }: SecondMatch) -> Match {
    let mut state = Match::of(world, timers, Guests { ball: guests.ball, ..Guests::default() });
    for (player, SecondGuest { last_kick, behind }) in guests.seated {
        state.guests.present.insert(player, Guest { behind, missed: 0 });
        state.earlier_seats.insert(player, last_kick);
    }
    state
}

fn obey(state: &mut Match, player: u64, control: Control<Command>, tick: &mut Tick) {
    let player = PlayerId(player);
    if state.guests.present.contains_key(&player) && !state.earlier_seats.contains_key(&player) {
        return;
    }
    state.guests.present.entry(player).or_default();
    let last_kick = state.earlier_seats.entry(player).or_default();
    let Command { steer: [x, y], kick, profile } = match control {
        Control::Joined => return,
        Control::Left => {
            state.earlier_seats.remove(&player);
            return state.dismiss(player);
        }
        control => control.into_value().unwrap_or_default(),
    };
    let kick = kick.filter(|kick| last_kick.replace(kick.step) != Some(kick.step));
    if let Some(Profile { name, team }) = profile {
        _ = state.world.introduce(player, &name, team);
    }
    _ = state.world.apply(Action::Steer { player, x, y });
    if let Some(Kick { seen, .. }) = kick {
        state.kick(player, Duration::try_from_secs_f64(seen).unwrap_or(Duration::MAX), tick);
    }
}
