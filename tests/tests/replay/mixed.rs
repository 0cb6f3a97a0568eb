//! Seeded matches in which everything happens at once, checked against a checksum in every frame.

use std::collections::BTreeMap;
use std::io::Cursor;

use frameloop::replay::Recording;
use frameloop::{Builder, Control, FaultPolicy, Input, Job, Loop, Rate, Stage, StepInput};
use frameloop_tests::{Outcome, apply, ms, secs, start_paused};
use tokio::time::{self, sleep};

use crate::dice::Dice;
use crate::game::{Tape, World, moves};

fn controls() -> StepInput<u64> {
    StepInput::serializable("controls", 3).with_max_repeats(3).with_linger(ms(300))
}

fn game(seed: u64, moves: &Input<u64>, controls: &StepInput<u64>) -> Builder<World> {
    let job = Job::serializable("work", 3, async |request: u64| {
        sleep(ms(request % 400)).await;
        Ok(request / 2)
    });
    let asker = job.clone();
    let builder = Loop::builder(World::default())
        .keep_past(secs(3))
        .keyframe_every(ms(250))
        .checksum(1, |world| world.hash)
        .on_fault(if seed.is_multiple_of(2) { FaultPolicy::Continue } else { FaultPolicy::Pause })
        .schedule("physics", Rate::hz(50))
        .on_answer(Stage::Early, &job, |world, request, answer, _| world.stir(request ^ answer.unwrap_or(0)))
        .on_input("physics", moves, move |world, value, tick| {
            let is_started = asker.start(tick, value).is_ok();
            world.stir(value + u64::from(is_started));
            match value % 16 {
                0 => tick.pause(),
                1 => tick.request_frame(),
                2 => tick.set_speed(1.5).unwrap(),
                _ => {}
            }
        })
        .on_step_input("physics", controls, |world, player, control, tick| {
            world.stir(player + tick.number());
            format!("{control:?}").bytes().for_each(|byte| world.stir(byte.into()));
            assert!(control != Control::Fresh(7), "a fault that the loop survives");
        })
        .run_if("controls:controls", |world| !world.hash.is_multiple_of(9))
        .system(Stage::After, "time", |world, tick| world.stir((tick.real_elapsed() + tick.delta()).as_nanos() as u64));
    if seed.is_multiple_of(3) { builder.on_demand() } else { builder }
}

#[apply(start_paused)]
async fn rewinds_replays_and_seeks_agree_with_what_was_seen() -> Outcome {
    for seed in 0..24 {
        let (moves, controls, tape, mut dice) = (moves(), controls(), Tape::default(), Dice(seed));
        let live = game(seed, &moves, &controls).spawn()?;
        let (handle, mut seats, mut seen) = (live.handle(), BTreeMap::new(), BTreeMap::new());
        let start = dice.between(0, 299);
        for turn in 0..400 {
            if turn == start {
                handle.start_recording(&tape.recorder()).await?;
            }
            let (player, value) = (dice.between(1, 4), dice.between(1, 1_000));
            match dice.between(0, 19) {
                0 | 1 => drop(controls.join(player).map(|seat| seats.insert(player, seat))),
                2 => seats.remove(&player).into_iter().filter(|_| value < 500).for_each(|seat| seat.leave()),
                3..=5 => seats.values().for_each(|seat| {
                    drop(seat.send((seat.timing().step() + value % 8).saturating_sub(2), value % 20));
                }),
                6 | 7 => drop(moves.try_send(value)),
                8 => time::advance(ms(value)).await,
                9 => drop(handle.set_speed((value % 3) as f64).await?),
                10 => drop(handle.set_schedule_rate("physics", Rate::hz(20 + value as u32 % 100)).await?),
                11 => drop(handle.set_schedule_enabled("physics", value > 200).await?),
                12 => handle.update(move |world| world.stir(value)).await?,
                13 | 14 => {
                    let past = handle.pause().await?.past().ok_or("no past")?;
                    for frame in [dice.between(*past.start(), *past.end()), past.end().saturating_sub(value % 20)] {
                        handle.rewind_to(frame.max(*past.start())).await?;
                    }
                }
                15 => drop(handle.advance(ms(value / 4)).await),
                _ => {
                    handle.resume().await?;
                    sleep(ms(value / 4)).await;
                }
            }
        }
        let past = handle.pause().await?.past().ok_or("no past")?;
        for frame in past.clone().rev().step_by(5) {
            handle.rewind_to(frame).await?;
            seen.insert(frame, handle.with(|world| world.hash).await?);
        }
        handle.stop_recording().await?;
        let last = handle.with(|world| world.hash).await?;
        assert_eq!(live.shutdown().await?.hash, seen[past.end()], "seed {seed}");

        let recording = Recording::seekable(Cursor::new(tape.bytes()))?;
        let mut replay = game(seed, &crate::game::moves(), &self::controls()).replay(recording)?;
        replay.run().await?;
        assert_eq!(replay.handle().with(|world| world.hash).await?, last, "seed {seed}");
        assert_eq!(replay.frames()?.end(), past.end(), "seed {seed}");
        for (frame, hash) in seen.iter().rev().chain(&seen) {
            replay.seek(*frame).await?;
            assert_eq!(replay.handle().with(|world| world.hash).await?, *hash, "seed {seed}, frame {frame}");
        }
    }
    Ok(())
}
