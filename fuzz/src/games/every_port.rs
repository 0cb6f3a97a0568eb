//! A game with every kind of port, which also takes over files of other versions.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use frameloop::replay::{Encoding, Recorder, Snapshot};
use frameloop::{
    BoxError, Builder, CatchUp, Control, Handle, History, Input, Job, Loop, Output, Rate, Stage, StepInput,
};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use tokio::time::{advance, sleep};

use super::released::World;
use crate::{Fuel, ms};

/// A game's version chooses its settings. "old" is what the first upgrades from.
pub const VERSIONS: [&str; 4] = ["named", "compact", "on demand", "old"];

#[derive(Serialize, Deserialize)]
pub struct Match {
    world: World,
    trail: History<u8>,
}

impl From<World> for Match {
    fn from(world: World) -> Self {
        Self { world, trail: History::new(ms(30)) }
    }
}

/// The game that reads a file of this version.
pub fn game(version: &str, fuel: &Fuel) -> Builder<Match> {
    let (kills, ranks) = (Output::serializable("kills", 3), ranks());
    let controls = StepInput::serializable("controls", 3).with_max_repeats(2).with_linger(ms(60));
    let builder = Loop::builder(Match::from(World::default()))
        .game_version(if VERSIONS[..3].contains(&version) { version } else { VERSIONS[0] })
        .encoding(if version == "compact" { Encoding::Compact } else { Encoding::Named })
        .upgrade_from("test 1", |world: World| world.into())
        .upgrade_from("v1", |_: IgnoredAny| World::default().into())
        .discard_values("v1", "controls")
        .upgrade_from("old", |old: Match| old)
        .upgrade_values("old", "moves", "moves", |value: u64| (value != 2).then_some(value))
        .upgrade_values("old", "ranks", "ranks", |request: u64| (request != 0).then_some(request))
        .discard_values("old", "controls")
        .capture_state()
        .checksum(3, |state| state.world.hash)
        .keyframe_every(ms(100))
        .rate(Rate::hz(30))
        .schedule("physics", Rate::hz(50))
        .schedule("ai", Rate::hz(7))
        .output(&kills)
        .on_answer(Stage::Early, &ranks, |state, request, rank, _| state.world.stir(request ^ rank.unwrap_or(0)))
        .on_input("physics", &Input::serializable("moves", 8), move |state, value, tick| {
            state.world.press(value, tick);
            state.world.stir(ranks.start(tick, value).is_ok().into());
            kills.send(tick, value);
            tick.wake_at(tick.elapsed() + ms(value % 500));
        })
        .on_step_input("physics", &controls, |state, player, control: Control<u64>, _| {
            format!("{player}{control:?}").bytes().for_each(|byte| state.world.stir(byte.into()));
        })
        .system("physics", "move", |state, tick| {
            state.world.ring(tick);
            state.trail.push(tick, state.world.hash as u8);
            let around = state.trail.around(tick.elapsed().saturating_sub(ms(25)));
            state.world.stir(around.map_or(0, |(_, _, part)| part.to_bits()));
        })
        .system("ai", "think", |state, tick| {
            if state.world.timers.is_empty() {
                state.world.timers.every(tick, Rate::hz(9), 1).ok();
            }
        })
        .system(Stage::After, "after", |state, tick| state.world.read(tick));
    fuel.limit(if version == "on demand" { builder.on_demand() } else { builder }, &["physics", "ai"])
}

fn ranks() -> Job<u64, u64> {
    Job::serializable("ranks", 3, async |request: u64| {
        sleep(ms(request % 400)).await;
        if request.is_multiple_of(5) { Err("no such player".into()) } else { Ok(request / 2) }
    })
}

/// Uses whichever of these ports the loop has, as clients would after a restore.
pub fn use_ports<S>(handle: &Handle<S>) {
    let status = handle.status();
    drop(format!("{status:?} {:?} {}", handle.seats(), handle.health()));
    if let Ok(moves) = handle.input::<u64>("moves") {
        [1, 2, 5, 390].into_iter().for_each(|value| drop(moves.try_send(value)));
    }
    if let Ok(controls) = handle.step_input::<u64>("controls") {
        for seat in (1..=2).filter_map(|player| controls.join(player).ok()) {
            let step = seat.timing().step();
            [0, 2, 9].into_iter().for_each(|ahead| drop(seat.send(step.saturating_add(ahead), ahead)));
        }
    }
}

/// A short match with one of everything: its recording, and a snapshot with every port in use.
pub async fn play_a_match(version: &str, fuel: &Fuel) -> Result<(Vec<u8>, Snapshot), BoxError> {
    let live = game(version, fuel).game_version(version).spawn()?;
    let (handle, tape) = (live.handle(), Tape::default());
    use_ports(&handle);
    sleep(ms(70)).await;
    let opening = handle.snapshot_and_stop().await?;

    let recorder = Recorder::new(tape.clone());
    let live =
        game(version, fuel).game_version(version).restore(opening).keep_past(ms(5_000)).record(&recorder).spawn()?;
    let handle = live.handle();
    use_ports(&handle);
    sleep(ms(110)).await;
    handle.set_catch_up(CatchUp::UpTo(ms(50))).await?;
    advance(ms(200)).await;
    handle.set_speed(1.5).await?;
    handle.set_rate("29.97".parse()?).await?;
    handle.set_schedule_rate("ai", Rate::hz(11)).await?;
    handle.set_system_enabled("think", false).await?;
    handle.update(|state| state.world.stir(7)).await?;
    let frame = handle.pause().await?.frame();
    handle.advance_frames(2).await?;
    handle.rewind_to(frame).await?;
    handle.set_schedule_enabled("ai", false).await?;
    use_ports(&handle);
    handle.advance(ms(45)).await?;
    handle.resume().await?;
    use_ports(&handle);
    let snapshot = handle.snapshot().await?;
    live.shutdown().await?;
    recorder.result()?;
    Ok((tape.bytes(), snapshot))
}

/// A file in memory.
#[derive(Clone, Default)]
struct Tape(Arc<Mutex<Vec<u8>>>);

impl Tape {
    fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }
}

impl Write for Tape {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
