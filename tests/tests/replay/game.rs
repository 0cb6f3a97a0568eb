//! A small game whose state depends on everything that a system can be told.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::replay::{Recorder, Recording, ReplayError, Snapshot};
use frameloop::{Builder, Buttons, Error, Input, Loop, Rate, Root, Stage, Tick, TimerQueue};
use serde::{Deserialize, Serialize};
use tokio::time::{self, sleep};

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    pub hash: u64,
    pub moves: Vec<(u64, u64)>,
    pub bells: u64,
    pub weather: u64,
    timers: TimerQueue<u64>,
    buttons: Buttons<u64>,
}

impl World {
    pub fn stir(&mut self, value: u64) {
        self.hash = (self.hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    }

    fn read(&mut self, tick: &Tick) {
        let times = [tick.delta(), tick.elapsed(), tick.real_elapsed()].map(|time| time.as_nanos() as u64);
        let numbers = [tick.number(), tick.frame(), tick.alpha("ai").unwrap().to_bits()];
        times.into_iter().chain(numbers).for_each(|value| self.stir(value));
    }
}

/// The move that pauses the loop from inside its step.
pub const TIME_OUT: u64 = 999;

pub fn moves() -> Input<u64> {
    Input::serializable("moves", 64)
}

/// The files of each format version were made with this builder, so it must stay as it is.
pub fn game(moves: &Input<u64>) -> Builder<World> {
    Loop::builder(World::default())
        .game_version("test 1")
        .checksum_serialized(10)
        .capture_state()
        .schedule("physics", Rate::hz(120))
        .schedule("ai", Rate::hz(7))
        .on_input("physics", moves, |world, value, tick| {
            world.moves.push((value, tick.number()));
            world.buttons.press(value);
            world.timers.after(tick, ms(700), value).unwrap();
            if value == TIME_OUT {
                tick.pause();
            }
        })
        .system(Stage::Early, "early", |world, tick| world.read(tick))
        .system("physics", "move", |world, tick| {
            world.read(tick);
            while let Some(value) = world.timers.pop_due(tick) {
                world.bells += value + u64::from(world.buttons.at(tick).held(&value));
            }
        })
        .system("ai", "think", |world, tick| world.read(tick))
        .system(Stage::After, "after", |world, tick| world.read(tick))
        .mount(Root::new("sky").system(Stage::Late, "rain", |drops, _| *drops += 1), |world| &mut world.weather)
}

/// A match with one of everything that moves a simulation.
pub async fn eventful_match(game: &Loop<World>, moves: &Input<u64>) -> Result<(), Error> {
    let handle = game.handle();
    sleep(ms(105)).await;
    moves.send(1).await.unwrap();
    moves.send(2).await.unwrap();
    handle.set_speed(2.5).await?;
    sleep(ms(100)).await;
    time::advance(ms(900)).await;
    handle.set_rate("59.94".parse()?).await?;
    handle.set_schedule_rate("ai", Rate::hz(11)).await?;
    handle.set_root_enabled("sky", false).await?;
    handle.update(|world| world.stir(77)).await?;
    moves.send(TIME_OUT).await.unwrap();
    sleep(ms(100)).await;
    assert!(handle.status().is_paused());
    handle.advance(ms(1_000) / 60).await?;
    handle.set_system_enabled("think", false).await?;
    moves.send(3).await.unwrap();
    handle.advance_frames(3).await?;
    handle.set_schedule_enabled("physics", false).await?;
    handle.advance_steps("ai", 2).await?;
    handle.set_schedule_enabled("physics", true).await?;
    handle.resume().await?;
    sleep(ms(100)).await;
    Ok(())
}

/// A file in memory.
#[derive(Clone, Default)]
pub struct Tape(Arc<Mutex<Vec<u8>>>);

impl Tape {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }

    pub fn recorder(&self) -> Recorder {
        Recorder::new(self.clone())
    }

    pub fn recording(&self) -> Recording {
        Recording::read(Cursor::new(self.bytes())).unwrap()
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

pub async fn record_eventful_match() -> (Tape, World) {
    let (tape, moves) = (Tape::default(), moves());
    let recorder = tape.recorder().with_note("seed 7");
    let live = game(&moves).record(&recorder).spawn().unwrap();
    eventful_match(&live, &moves).await.unwrap();
    let world = live.shutdown().await.unwrap();
    recorder.result().unwrap();
    (tape, world)
}

/// The eventful match, with two moves waiting.
pub async fn snapshot_of_eventful_match() -> (Snapshot, Loop<World>) {
    let moves = moves();
    let live = game(&moves).spawn().unwrap();
    eventful_match(&live, &moves).await.unwrap();
    live.handle().with(|_| ()).await.unwrap();
    moves.send(4).await.unwrap();
    moves.send(5).await.unwrap();
    (live.handle().snapshot().await.unwrap(), live)
}

pub fn bytes_of(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).unwrap();
    bytes
}

#[track_caller]
pub fn replay_error<T: std::fmt::Debug>(result: Result<T, impl Into<Error>>) -> ReplayError {
    match result.map_err(Into::into) {
        Err(Error::Replay(error)) => error,
        other => panic!("expected a replay error, and got {other:?}"),
    }
}
