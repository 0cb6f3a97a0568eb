//! Saving and recording many loops, or one huge one, within the limits of a process.
//!
//! Each test runs itself again in a process of its own, whose threads it can count and whose limits it can set.
#![cfg(target_os = "linux")]

use std::process::Command;
use std::{env, fs};

use frameloop::replay::{Recorder, Recording, Snapshot};
use frameloop::{Host, Loop};
use frameloop_tests::{Outcome, counter, ms, run_in_real_time, run_start_paused};
use tokio::time::sleep;

/// Runs the current test's `body` in a child process, under `ulimit` with these arguments.
fn limited(ulimit: &str, body: impl FnOnce() -> Outcome) -> Outcome {
    if env::var_os("LIMITED").is_some() {
        return body();
    }
    let mut child = Command::new("sh");
    child.arg("-c").arg(format!(r#"ulimit {ulimit} && exec "$0" --exact "$1""#));
    child.arg(env::current_exe()?).arg(std::thread::current().name().ok_or("the test has no name")?);
    // Each further arena of glibc's would take 64 MiB of addresses.
    let output = child.env("LIMITED", "1").env("MALLOC_ARENA_MAX", "1").output()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    Ok(())
}

#[test]
fn ten_thousand_loops_are_all_saved_with_64_descriptors() -> Outcome {
    limited("-n 64", || {
        let folder = tempfile::tempdir()?;
        let path = |number: u32| folder.path().join(format!("{number}.snap"));
        run_start_paused(async {
            let host = Host::new();
            let room = |number| Loop::builder(number).paused().save_on_end(path(number)).spawn_on(&host);
            let _rooms = (0..10_000).map(room).collect::<Result<Vec<_>, _>>()?;
            Ok(host.shutdown().await?)
        })?;
        for number in 0..10_000 {
            assert_eq!(Snapshot::load(path(number))?.state::<u32>()?, number);
        }
        Ok(())
    })
}

#[test]
fn two_thousand_recordings_share_a_few_threads_and_64_descriptors() -> Outcome {
    limited("-n 64", || {
        let folder = tempfile::tempdir()?;
        let path = |number: u32| folder.path().join(format!("{number}.rec"));
        run_start_paused(async {
            let host = Host::new();
            let recorders = (0..2_000).map(|number| Recorder::create(path(number))).collect::<Result<Vec<_>, _>>()?;
            let room = |recorder| counter(10).capture_state().record(recorder).spawn_on(&host);
            let _rooms = recorders.iter().map(room).collect::<Result<Vec<_>, _>>()?;
            sleep(ms(1_000)).await;
            host.pause_all().await?;
            // There are 8 writers, and three more for each that a busy machine makes look stuck.
            assert!(fs::read_dir("/proc/self/task")?.count() < 50);
            host.shutdown().await?;
            recorders.iter().try_for_each(Recorder::result)?;

            for number in (0..2_000).step_by(100) {
                let mut replay = counter(10).capture_state().replay(Recording::open(path(number))?)?;
                assert!(replay.run().await?.frame() == 10 && !replay.is_cut_off());
            }
            Ok(())
        })
    })
}

#[test]
fn a_state_of_200_mib_is_saved_and_loaded_within_500_mb() -> Outcome {
    limited("-v 488281", || {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("match.snap");
        run_in_real_time(async {
            let state = vec!["x".repeat(1 << 20); 200];
            Loop::builder(state)
                .paused()
                .grace_period(ms(50_000))
                .capture_state()
                .save_on_end(&path)
                .spawn()?
                .shutdown()
                .await?;
            Ok(())
        })?;
        assert_eq!(Snapshot::load(&path)?.state::<Vec<String>>()?.len(), 200);
        Ok(())
    })
}
