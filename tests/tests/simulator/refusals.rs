//! What `spawn` refuses of a loop that saves, records or keeps its past.

use std::time::Duration;

use frameloop::replay::{Recorder, ReplayError};
use frameloop::{BoxError, Builder, Error, Input, Job, Loop, Output, Rate, Stage, StepInput};

use crate::coverage::{Coverage, Seen};
use crate::dice::Dice;
use crate::play::on_paused_runtime;
use crate::recording::Tape;

pub fn check(seed: u64, coverage: &mut Coverage) -> Result<(), String> {
    let dice = &mut Dice(seed);
    let plain = ["moves", "seats", "work", "events"].into_iter().filter(|_| dice.one_in(4)).collect::<Vec<_>>();
    let settings @ [stores, records, keeps_past, captures, has_checksum] =
        [4, 2, 4, 4, 4].map(|odds| dice.one_in(odds));
    // A plain output saves its count, and so loses nothing that a restore needs.
    let unsaveable = |port: &&&str| (stores || records || keeps_past) && **port != "events";
    let is_blind = records && !keeps_past && !captures && !has_checksum;

    on_paused_runtime(false, async {
        let (mut builder, long) = (with_ports(&plain), Duration::from_secs(60));
        builder = if stores { builder.store_every(long, async |_| Ok(())) } else { builder };
        builder = if records { builder.record(&Recorder::new(Tape::default())) } else { builder };
        builder = if keeps_past { builder.keep_past(long) } else { builder };
        builder = if captures { builder.capture_state() } else { builder };
        builder = if has_checksum { builder.checksum(1, |state| *state) } else { builder };

        let mut ports = plain.iter().filter(unsaveable).peekable();
        let is_sound = !is_blind && ports.peek().is_none();
        coverage.count(match builder.spawn().map_err(Error::from) {
            Ok(game) if is_sound => {
                game.shutdown().await.map_err(|error| error.to_string())?;
                Seen::SpawnAccepted
            }
            Err(Error::Replay(error @ ReplayError::Misuse { .. })) => match error.to_string() {
                text if ports.any(|port| text.contains(&format!("{port:?}"))) => Seen::PlainPortRefused,
                text if is_blind && text.contains("checksum") => Seen::BlindRecordingRefused,
                text => return Err(format!("a refusal names a true cause: {text}, for {plain:?} and {settings:?}")),
            },
            other => {
                let error = other.err();
                return Err(format!("spawn refuses what could be lost: got {error:?} for {plain:?} and {settings:?}"));
            }
        });
        Ok(())
    })
}

/// One port of each kind. Those that are named are not serializable.
fn with_ports(plain: &[&str]) -> Builder<u64> {
    let work = |request: u64| async move { Ok::<_, BoxError>(request) };
    let moves: Input<u64> =
        if plain.contains(&"moves") { Input::new("moves", 1) } else { Input::serializable("moves", 1) };
    let seats: StepInput<u64> =
        if plain.contains(&"seats") { StepInput::new("seats", 1) } else { StepInput::serializable("seats", 1) };
    let events: Output<u64> =
        if plain.contains(&"events") { Output::new("events", 1) } else { Output::serializable("events", 1) };
    let job = if plain.contains(&"work") { Job::new("work", 1, work) } else { Job::serializable("work", 1, work) };
    Loop::builder(0)
        .schedule("steps", Rate::hz(10))
        .on_input(Stage::Early, &moves, |_, _, _| {})
        .on_step_input("steps", &seats, |_, _, _, _| {})
        .on_answer(Stage::Early, &job, |_, _, _, _| {})
        .output(&events)
}
