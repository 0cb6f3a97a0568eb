//! Keeping, rewinding and seeking in arena's own room, with six bots and a player who steers in every step.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use arena::room::{self, DEFAULT_PAST, Match, Profile, Steering};
use cpu_time::ThreadTime;
use frameloop::replay::{Recorder, Recording};
use frameloop::{Builder, Handle, Loop, Seat};
use frameloop_net::Arrival;

use super::Readings;
use crate::os::resident_kib;
use crate::probe::micros;
use crate::stats::percentile;

/// Two steps each, which is nearly as far ahead as a seat takes values.
const TURN_FRAMES: u64 = 30;

/// The past is then full, and has dropped its oldest stretches.
const FILL_FRAMES: u64 = 80 * 60;

const WEIGHED_MATCHES: u64 = 8;
const SEEKS: u64 = 200;
const STEPS_BACK: u64 = 480;

struct Played {
    game: Loop<Match>,
    handle: Handle<Match>,
    seat: Seat<Steering>,
}

impl Played {
    async fn new(seed: u64, extras: impl FnOnce(Builder<Match>) -> Builder<Match>) -> Result<Self> {
        let game = extras(room::builder(Match::new(seed, 6)).paused()).spawn()?;
        let handle = game.handle();
        handle.input("arrivals")?.send(Arrival::Came { player: 1, data: Profile::default() }).await?;
        Ok(Self { game, seat: handle.step_input("steering")?.join(1)?, handle })
    }

    async fn with_past(seed: u64) -> Result<Self> {
        Self::new(seed, |builder| builder.keep_past(DEFAULT_PAST)).await
    }

    /// Returns the CPU of the frames.
    async fn play(&self, frames: u64) -> Result<Duration> {
        let mut spent = Duration::ZERO;
        for played in (0..frames).step_by(TURN_FRAMES as usize) {
            let (last, frames) = (self.handle.status().frame() * 2, TURN_FRAMES.min(frames - played));
            for step in last + 1..=last + frames * 2 {
                self.seat.send(step, (step as f32 / 100.0).sin_cos().into())?;
            }
            let cpu = ThreadTime::now();
            self.handle.advance_frames(frames).await?;
            spent += cpu.elapsed();
        }
        Ok(spent)
    }

    async fn checksum(&self) -> Result<u64> {
        Ok(self.handle.with(|state| state.world.checksum()).await?)
    }
}

/// One of `count` numbers. Successive turns fall far apart.
fn scatter(turn: u64, count: u64) -> u64 {
    (turn.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % count
}

fn millis(since: Instant) -> f64 {
    micros(since.elapsed()) / 1e3
}

/// Two arms play the same match in turns, and one keeps its past.
pub async fn keeping(window: Duration) -> Result<Readings> {
    let arms = [Played::new(1, |builder| builder).await?, Played::with_past(1).await?];
    for arm in &arms {
        arm.play(FILL_FRAMES).await?;
    }
    let (started, mut spent, mut frames) = (Instant::now(), [Duration::ZERO; 2], 0);
    while frames == 0 || started.elapsed() < window {
        for arm in super::recording::TURNS {
            spent[arm] += arms[arm].play(240).await?;
        }
        frames += 480;
    }
    ensure!(arms[0].checksum().await? == arms[1].checksum().await?, "the two loops played different matches");
    let [plain_us, kept_us] = spent.map(|cpu| micros(cpu) / f64::from(frames));

    let (mut matches, mut resident) = (Vec::new(), vec![resident_kib()?]);
    for keeps in [false, true] {
        for seed in 0..WEIGHED_MATCHES {
            let played = if keeps { Played::with_past(seed).await? } else { Played::new(seed, |plain| plain).await? };
            played.play(FILL_FRAMES).await?;
            matches.push(played);
        }
        resident.push(resident_kib()?);
    }
    let added_kib = (resident[2] - resident[1] - (resident[1] - resident[0])) / WEIGHED_MATCHES as f64;
    Readings::new([
        ("plain_us", plain_us),
        ("added_percent", (kept_us / plain_us - 1.0) * 100.0),
        ("added_mb", added_kib * 1_024.0 / 1e6),
    ])
}

/// Steps back frame by frame, and then goes to many frames and compares each with what was seen live.
pub async fn rewinds(count: u64) -> Result<Readings> {
    let (played, mut seen) = (Played::with_past(1).await?, Vec::new());
    let handle = played.game.handle();
    for _ in 0..FILL_FRAMES {
        seen.push(played.checksum().await?);
        played.play(1).await?;
    }
    let mut steps_ms = Vec::new();
    for frame in (FILL_FRAMES - STEPS_BACK..FILL_FRAMES).rev() {
        let started = Instant::now();
        handle.rewind_to(frame).await?;
        steps_ms.push(millis(started));
    }

    let mut mismatches = 0_u32;
    for turn in 1..=count {
        let past = handle.status().past().context("no past is kept")?;
        let frame = past.start() + scatter(turn, past.end() - past.start());
        handle.rewind_to(frame).await?;
        mismatches += u32::from(played.checksum().await? != seen[frame as usize]);
        // Now and then it goes on from there, which drops the future and makes another.
        if turn.is_multiple_of(500) {
            seen.truncate(frame as usize);
            for _ in frame..*past.end() {
                seen.push(played.checksum().await?);
                played.play(1).await?;
            }
        }
    }
    Readings::new([
        ("step_back_ms", percentile(&steps_ms, 99).unwrap_or(f64::NAN)),
        ("mismatches", f64::from(mismatches)),
    ])
}

pub async fn seeks(minutes: u64) -> Result<Readings> {
    let (folder, frames) = (tempfile::tempdir()?, minutes * 3_600);
    let path = folder.path().join("match.rec");
    let recorder = Recorder::create(&path)?;
    let played = Played::new(1, |builder| builder.record(&recorder)).await?;
    played.play(frames).await?;
    let checksum = played.game.shutdown().await?.world.checksum();
    recorder.result()?;

    let open = || room::builder(Match::new(1, 6)).replay(Recording::open(&path)?);
    let started = Instant::now();
    open()?.run().await?;
    let (playing_ms, started, mut replay) = (millis(started), Instant::now(), open()?);
    replay.seek(frames - 1).await?;
    let (first_ms, mut worst_ms) = (millis(started), 0.0_f64);
    for turn in 1..=SEEKS {
        let started = Instant::now();
        replay.seek(scatter(turn, frames)).await?;
        worst_ms = worst_ms.max(millis(started));
    }
    replay.run().await?;
    ensure!(replay.into_loop().shutdown().await?.world.checksum() == checksum, "the replay ended otherwise");
    Readings::new([
        ("seek_ms", worst_ms),
        ("first_percent", first_ms / playing_ms * 100.0),
        ("file_mb", path.metadata()?.len() as f64 / 1e6),
    ])
}
