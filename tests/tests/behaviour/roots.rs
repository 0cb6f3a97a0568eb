//! Groups of systems on parts of the state.

use crate::prelude::*;

fn counting(name: &str) -> Root<u64> {
    Root::new(name).system(Stage::Fixed, "count", |steps, _| *steps += 1)
}

fn two(first: Root<u64>, second: Root<u64>) -> Builder<(u64, u64)> {
    Loop::builder((0, 0)).rate(Rate::hz(10)).mount(first, |both| &mut both.0).mount(second, |both| &mut both.1)
}

#[apply(both_ways)]
async fn each_stage_finishes_for_all_roots_before_the_next_begins() -> Outcome {
    let (log, mut logged) = mpsc::channel(16);
    let root = |name: &'static str| {
        Stage::ALL.into_iter().fold(Root::new(name), |root, stage| {
            let log = log.clone();
            root.try_system(stage, stage.to_string(), move |_, _| Ok(log.try_send(format!("{name} {stage}"))?))
        })
    };
    two(root("a"), root("b")).paused().spawn()?.handle().advance_frames(1).await?;
    let order = Vec::from_iter(std::iter::from_fn(|| logged.try_recv().ok()));
    assert_eq!(order, ["a Early", "b Early", "a Fixed", "b Fixed", "a Late", "b Late", "a After", "b After"]);
    Ok(())
}

#[apply(both_ways)]
async fn a_root_follows_the_loops_speed_and_pause_with_inputs_and_async_systems() -> Outcome {
    let input = Input::new("bonus", 1);
    let doubles = awaiting(|total: &mut u64, _| {
        *total *= 2;
        takes(ms(1))
    });
    let second = Root::new("b").on_input(Stage::Early, &input, |total, bonus: u64, _| *total += bonus);
    let game = two(counting("a"), second.async_system(Stage::Late, "double", doubles)).speed(2.0).spawn()?;
    input.try_send(5)?;
    sleep(ms(350)).await;
    game.handle().pause().await?;
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, (6, 40));
    Ok(())
}

#[apply(both_ways)]
async fn a_root_has_a_switch_and_its_systems_keep_theirs() -> Outcome {
    let handle = two(counting("a"), counting("b")).paused().spawn()?.handle();
    let frame = async || {
        handle.advance_frames(1).await?;
        handle.with(|both| *both).await
    };
    assert_eq!(handle.set_root_enabled("a", false).await?.disabled_roots(), ["a"]);
    assert_eq!(frame().await?, (0, 1));
    handle.set_system_enabled("a/count", false).await?;
    assert!(handle.set_root_enabled("a", true).await?.disabled_roots().is_empty());
    assert_eq!(frame().await?, (0, 2));
    handle.set_system_enabled("a/count", true).await?;
    assert_eq!(frame().await?, (1, 3));
    Ok(())
}

#[apply(both_ways)]
async fn a_fault_in_a_root_carries_its_name() -> Outcome {
    let slow = Root::new("b").async_system_with_timeout(Stage::Late, "load", ms(5), waits(secs(1)));
    let error = two(counting("a"), slow).spawn()?.join().await.unwrap_err();
    assert_eq!(error.to_string(), r#"system "b/load" (stage Late, frame 1) timed out after 5ms"#);
    Ok(())
}

#[apply(both_ways)]
async fn a_part_that_cannot_be_found_after_a_value_is_one_fault() -> Outcome {
    let close = Input::<()>::new("close", 4);
    let root = Root::new("room").on_input(Stage::Early, &close, |is_open: &mut bool, (), _| *is_open = false);
    let builder = Loop::builder([true]).paused().on_fault(FaultPolicy::Continue);
    let live = builder.mount(root, |rooms| rooms.iter_mut().find(|is_open| **is_open).expect("no room")).spawn()?;
    close.try_send(())?;
    assert_eq!(live.handle().advance_frames(1).await?.faults(), 1);
    Ok(())
}
