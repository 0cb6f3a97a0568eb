//! A loop whose runtime or process goes away under it still saves.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use frameloop::replay::{Recorder, Recording, Snapshot};
use frameloop::{BoxError, Builder, EndReason, Input, Loop, Stage};
use frameloop_tests::{Outcome, counter, paused_runtime, secs, waits_in};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::game::*;

/// Each stage counts its runs, and the state also has the sum of the values handled.
fn stages(input: &Input<u64>) -> Builder<[u64; 5]> {
    let mut builder = Loop::builder([0; 5]).on_input(Stage::Late, input, |runs, value, _| runs[4] += value);
    for (index, stage) in [Stage::Early, Stage::Fixed, Stage::Late, Stage::After].into_iter().enumerate() {
        builder = builder.system(stage, format!("count {index}"), move |runs, _| runs[index] += 1);
    }
    builder
}

#[test]
fn wherever_the_loop_is_among_its_actors_a_whole_frame_and_every_value_is_saved() -> Outcome {
    for (turns, is_detached) in (0..40).flat_map(|turns| [(turns, false), (turns, true)]) {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("match.snap");
        let game = |input: &Input<u64>| stages(input).restore_if_exists(&path).save_on_end(&path);
        // One task runs between two polls of this future.
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().start_paused(true).event_interval(1).build()?.block_on(async {
            let input = Input::serializable("moves", 4);
            let live = game(&input).spawn()?;
            sleep(ms(990)).await;
            input.try_send(7)?;
            tokio::time::advance(ms(10)).await;
            if is_detached {
                live.detach();
            } else {
                drop(live);
            }
            for _ in 0..turns {
                yield_now().await;
            }
            Outcome::Ok(())
        })?;

        let saved = Snapshot::load(&path)?;
        assert_eq!(saved.end_reason(), Some(if is_detached { EndReason::RuntimeGone } else { EndReason::Dropped }));
        let runs = paused_runtime().block_on(async {
            let live = game(&Input::serializable("moves", 4)).paused().spawn()?;
            live.handle().advance_frames(1).await?;
            Ok::<_, BoxError>(live.shutdown().await?)
        })?;
        let frames = saved.frame() + 1;
        assert!(matches!(saved.frame(), 59 | 60) && runs == [frames, frames, frames, frames, 7], "{turns}: {runs:?}");
    }
    Ok(())
}

#[test]
fn a_loop_that_is_in_the_middle_of_an_async_system_keeps_its_earlier_save() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    paused_runtime().block_on(async {
        let builder = counter(60).async_system(Stage::Late, "hang", waits_in(120, secs(100)));
        builder.save_every(secs(1), &path).spawn()?.detach();
        sleep(secs(3)).await;
        Outcome::Ok(())
    })?;
    let saved = Snapshot::load(&path)?;
    assert!(saved.end_reason().is_none() && (60..120).contains(&saved.frame()));
    Ok(())
}

#[test]
fn a_rewound_loop_saves_its_present_and_a_store_that_need_not_wait_gets_it() -> Outcome {
    let (stored, store) = std::sync::mpsc::channel();
    paused_runtime().block_on(async {
        let store = move |snapshot| std::future::ready(stored.send(snapshot).map_err(BoxError::from));
        let handle = counter(60).paused().keep_past(secs(60)).store_every(secs(3_600), store).spawn()?.detach();
        handle.advance_frames(300).await?;
        handle.rewind_to(100).await.map(drop).map_err(BoxError::from)
    })?;
    assert_eq!(store.try_iter().last().ok_or("nothing was stored")?.state::<u64>()?, 300);
    Ok(())
}

/// Runs `program` in a process of its own, which exits as soon as that returns, and gives `check` its folder.
fn in_a_process(test: &str, limits: &str, program: fn(&Path) -> Outcome, check: fn(&Path) -> Outcome) -> Outcome {
    if let Some(folder) = std::env::var_os("FRAMELOOP_TEST_FOLDER") {
        program(folder.as_ref())?;
        std::process::exit(0);
    }
    let (folder, script) = (tempfile::tempdir()?, format!("{limits} exec \"$0\" --exact exits::{test} --nocapture"));
    let mut child = Command::new("sh");
    let ran = child
        .arg("-c")
        .arg(script)
        .arg(std::env::current_exe()?)
        .env("FRAMELOOP_TEST_FOLDER", folder.path())
        .output()?;
    assert!(ran.status.success(), "{ran:?}");
    check(folder.path())
}

#[cfg(unix)]
#[test]
fn when_a_fault_makes_main_return_its_flight_file_is_written() -> Outcome {
    fn doomed() -> Builder<(u8, String)> {
        let game = Loop::builder((0_u8, "x".repeat(500_000))).paused().keep_past(secs(60));
        game.try_system(Stage::Fixed, "score", |(score, _), _| {
            *score = score.checked_add(1).ok_or("overflow")?;
            Ok(())
        })
    }
    #[tokio::main]
    async fn program(folder: &Path) -> Outcome {
        let game = doomed().flight_recorder(folder).spawn()?;
        assert!(game.handle().advance_frames(1_000).await.is_err());
        Ok(())
    }
    in_a_process("when_a_fault_makes_main_return_its_flight_file_is_written", "", program, |folder| {
        let file = std::fs::read_dir(folder)?.next().ok_or("there is no file")??.path();
        paused_runtime().block_on(async {
            let played = doomed().replay(Recording::open(file)?)?.run().await;
            assert!(matches!(&played, Err(frameloop::Error::Fault(fault)) if fault.frame() == 256), "{played:?}");
            Ok(())
        })
    })
}

#[cfg(unix)]
#[test]
fn when_main_returns_each_loop_is_saved_and_each_recording_is_written() -> Outcome {
    #[tokio::main]
    async fn program(folder: &Path) -> Outcome {
        let game = |name: &str| counter(60).paused().capture_state().save_on_end(folder.join(name));
        let detached =
            |name| if name == "alone" { game(name).own_thread() } else { game(name) }.spawn().unwrap().detach();
        let recorder = Recorder::create(folder.join("match.rec"))?;
        let loops =
            [game("plain").record(&recorder), game("own thread").own_thread()].map(|game| game.spawn().unwrap());
        for handle in loops.iter().map(Loop::handle).chain(["detached", "alone"].map(detached)) {
            handle.advance_frames(100).await?;
        }
        Ok(())
    }
    in_a_process("when_main_returns_each_loop_is_saved_and_each_recording_is_written", "", program, |folder| {
        for name in ["plain", "own thread", "detached", "alone"] {
            assert_eq!(Snapshot::load(folder.join(name))?.state::<u64>()?, 100, "{name}");
        }
        paused_runtime().block_on(async {
            let mut replay = counter(60).capture_state().replay(Recording::open(folder.join("match.rec"))?)?;
            assert_eq!(replay.run().await?.frame(), 100);
            Ok(())
        })
    })
}

#[cfg(unix)]
#[test]
fn a_process_with_few_descriptors_and_none_left_saves_hundreds_of_loops() -> Outcome {
    #[tokio::main]
    async fn program(folder: &Path) -> Outcome {
        let host = frameloop::Host::new();
        for number in 0..200 {
            let game = Loop::builder(number).paused().grace_period(Duration::from_secs(60));
            game.save_on_end(folder.join(number.to_string())).spawn_on(&host)?.detach();
        }
        let clients: Vec<_> = std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect();
        assert!((1..64).contains(&clients.len()));
        Ok(host.shutdown().await?)
    }
    in_a_process(
        "a_process_with_few_descriptors_and_none_left_saves_hundreds_of_loops",
        "ulimit -n 64;",
        program,
        |folder| {
            for number in 0..200 {
                assert_eq!(Snapshot::load(folder.join(number.to_string()))?.state::<u32>()?, number);
            }
            assert_eq!(folder.read_dir()?.count(), 200);
            Ok(())
        },
    )
}
