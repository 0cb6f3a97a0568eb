//! In steady state, a frame of sync systems allocates nothing.
//!
//! This is a binary of its own because it replaces the allocator. The count is for one thread, and so is the runtime.

use std::time::Duration;

use frameloop::{Builder, Host, Input, Job, Loop, Output, Rate, Stage, StepInput};
use frameloop_tests::{Outcome, burn, counter, ms, paused_runtime, secs};
use tokio::runtime::Runtime;
use tokio::time::sleep;

fn every_stage() -> Builder<u64> {
    counter(60)
        .schedule("physics", Rate::hz(120))
        .system(Stage::Early, "early", |runs, _| *runs += 1)
        .system("physics", "physics", |runs, _| *runs += 1)
        .system(Stage::Late, "late", |runs, _| *runs += 1)
        .system(Stage::After, "after", |runs, _| *runs += 1)
}

fn allocations(runtime: &Runtime, work: impl Future<Output = ()>) -> u64 {
    allocation_counter::measure(|| runtime.block_on(work)).count_total
}

/// The allocations of a second stretch of this length, after the first has filled the queues and pools.
fn steady_allocations(runtime: &Runtime, stretch: Duration) -> u64 {
    allocations(runtime, async { sleep(stretch).await });
    allocations(runtime, async { sleep(stretch).await })
}

#[test]
fn the_counter_sees_a_system_that_allocates() -> Outcome {
    let runtime = paused_runtime();
    let builder = counter(60).system(Stage::Late, "box", |_, _| drop(std::hint::black_box(Box::new(1))));
    let _game = runtime.block_on(async { builder.spawn() })?;
    runtime.block_on(async { sleep(ms(5)).await });
    assert_eq!(steady_allocations(&runtime, secs(5)), 300);
    Ok(())
}

#[test]
fn one_loop_allocates_nothing() -> Outcome {
    let runtime = paused_runtime();
    let game = runtime.block_on(async { every_stage().spawn() })?;
    assert_eq!(steady_allocations(&runtime, secs(10)), 0);
    assert_eq!(runtime.block_on(game.shutdown())?, 1_200 * 6);
    Ok(())
}

#[test]
fn inputs_subscribers_and_a_profile_allocate_nothing() -> Outcome {
    let (runtime, input) = (paused_runtime(), Input::new("moves", 8));
    let client = input.share(4);
    let builder = Loop::builder(0_u64)
        .profiling()
        .try_system(Stage::Early, "send", move |_, _| Ok(client.try_send(1)?))
        .on_input(Stage::Fixed, &input, |total, value: u64, _| *total += value);
    let game = runtime.block_on(async { builder.spawn() })?;
    let _ticks = game.handle().subscribe();
    assert_eq!(steady_allocations(&runtime, secs(10)), 0);
    assert_eq!(runtime.block_on(game.shutdown())?, 1_200);
    Ok(())
}

#[test]
fn labelled_metrics_allocate_nothing() -> Outcome {
    let runtime = paused_runtime();
    let _game = runtime.block_on(async { every_stage().label_metrics().spawn() })?;
    assert_eq!(steady_allocations(&runtime, secs(10)), 0);
    Ok(())
}

#[test]
fn a_host_with_spread_phases_allocates_nothing() -> Outcome {
    const LOOPS: u32 = 300;
    let runtime = paused_runtime();
    let (host, games) = runtime.block_on(async {
        let host = Host::new();
        let spawn = |_| {
            burn(secs(1) / 60 / LOOPS);
            every_stage().spawn_on(&host)
        };
        let games = (0..LOOPS).map(spawn).collect::<Result<Vec<_>, _>>();
        (host, games)
    });
    let _games = games?;
    runtime.block_on(async { sleep(secs(2)).await });
    let before = host.stats();
    assert_eq!(allocations(&runtime, async { sleep(secs(2)).await }), 0);
    assert_eq!(host.stats().since(&before).frames().div_ceil(LOOPS.into()), 120);
    Ok(())
}

#[test]
fn a_long_advance_takes_constant_memory() -> Outcome {
    let peak = |length| {
        let runtime = paused_runtime();
        let handle = runtime.block_on(async { counter(1_000).paused().spawn() })?.handle();
        let mut result = None;
        let bytes = allocation_counter::measure(|| result = Some(runtime.block_on(handle.advance(length)))).bytes_max;
        assert_eq!(result.transpose()?.map(|status| status.elapsed()), Some(length));
        Ok::<_, frameloop::Error>(bytes)
    };
    assert_eq!(peak(secs(300))?, peak(secs(3))?);
    Ok(())
}

#[test]
fn cancelled_sleeps_leave_nothing_behind() -> Outcome {
    let runtime = paused_runtime();
    let handle = runtime.block_on(async { counter(60).spawn() })?.handle();
    let cancel = |count| {
        runtime.block_on(async {
            let mut sleeps = tokio::task::JoinSet::new();
            for handle in std::iter::repeat_n(handle.clone(), count) {
                sleeps.spawn(async move { handle.sleep(secs(3_600)).await });
            }
            sleep(ms(100)).await;
            sleeps.shutdown().await;
            sleep(ms(100)).await;
        });
    };
    // The runtime's queue of tasks keeps the room that it has once needed.
    runtime.block_on(async { tokio::task::JoinSet::from_iter((0..60_000).map(|_| async {})).join_all().await });
    cancel(100);
    let kept = allocation_counter::measure(|| cancel(60_000)).bytes_current;
    assert!(kept < 60_000, "{kept} bytes were kept");
    Ok(())
}

#[test]
fn events_conditions_publishers_and_a_job_at_rest_allocate_nothing() -> Outcome {
    let (runtime, kills) = (paused_runtime(), Output::new("kills", 1_000));
    let sender = kills.clone();
    let builder = counter(60)
        .output(&kills)
        .system(Stage::Fixed, "send", move |steps, tick| sender.send(tick, *steps))
        .run_if("send", |steps| *steps > 0)
        .async_fn(Stage::Late, "never", async |_, _| Ok(()))
        .run_if("never", |_| false)
        .on_answer(Stage::Early, &Job::blocking("rest", 1, |(): ()| Ok(())), |_, (), _, _| {})
        .publish("view", |steps, _| _ = std::hint::black_box(steps));
    let _game = runtime.block_on(async { builder.spawn() })?;
    assert_eq!(steady_allocations(&runtime, secs(10)), 0);
    assert!(kills.last_number() > 1_000);
    Ok(())
}

#[test]
fn a_hundred_seats_allocate_nothing() -> Outcome {
    let (runtime, controls) = (paused_runtime(), StepInput::new("controls", 100));
    let seats = (0..100).map(|player| controls.join(player)).collect::<Result<Vec<_>, _>>()?;
    let builder = Loop::builder(0_u64)
        .on_step_input("fixed", &controls, |total, _, control, _| *total += control.into_value().unwrap_or(0))
        .try_system(Stage::After, "send", move |_, tick| {
            let steps = tick.number().saturating_sub(1)..tick.number() + 4;
            seats.iter().try_for_each(|seat| steps.clone().try_for_each(|step| seat.send(step, 1)))?;
            std::hint::black_box(seats[0].timing());
            Ok(())
        });
    let game = runtime.block_on(async { builder.spawn() })?;
    assert_eq!(steady_allocations(&runtime, secs(2)), 0);
    assert_eq!(runtime.block_on(game.shutdown())?, 239 * 100);
    Ok(())
}
