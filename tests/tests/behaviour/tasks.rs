//! Slow work off the frame.

use crate::prelude::*;

/// Frame 1 starts a task that takes this long, and then sends.
fn saving(duration: Duration) -> (Builder<u64>, mpsc::Receiver<&'static str>) {
    let (task, done) = mpsc::channel(2);
    let hook = task.clone();
    let save = once_in(1, move |tick| {
        let task = task.clone();
        let work = async move {
            sleep(duration).await;
            Ok(task.send("task").await?)
        };
        tick.spawn(work).unwrap();
    });
    let builder = counter(10).system(Stage::After, "save", save);
    (builder.on_end(|_, _| async move { Ok(hook.send("hook").await?) }), done)
}

#[apply(both_ways)]
async fn a_task_does_not_hold_the_frame_and_answers_through_an_input() -> Outcome {
    let answers = Input::new("answers", 1);
    let answer = answers.clone();
    let load = once_in(1, move |tick| {
        let answer = answer.clone();
        let work = async move {
            sleep(ms(350)).await;
            Ok(answer.send("loaded").await?)
        };
        tick.spawn(work).unwrap();
    });
    let game = list(10)
        .system(Stage::Late, "load", load)
        .on_input(Stage::Early, &answers, |seen, answer, tick| seen.push((answer, tick.number())))
        .spawn()?;
    sleep(secs(1)).await;
    assert_eq!(game.handle().pause().await?.frame(), 10);
    assert_eq!(game.shutdown().await?, [("loaded", 5)]);
    Ok(())
}

#[apply(both_ways)]
async fn tasks_are_bounded_and_a_finished_one_makes_room() -> Outcome {
    let start = |started: &mut Vec<_>, tick: &mut Tick| {
        started.push(tick.spawn(takes(ms(350))).map_err(|full| full.to_string()))
    };
    let game = list(10).max_tasks(2).system(Stage::Late, "start", start).spawn()?;
    sleep(ms(700)).await;
    let (started, full) = (|| Ok(()), || Err("no room: the limit of 2 background tasks is reached".to_string()));
    assert_eq!(game.shutdown().await?, [started(), started(), full(), full(), started(), started(), full()]);
    Ok(())
}

#[apply(start_paused)]
async fn shutdown_waits_for_tasks_and_then_runs_the_end_hook() -> Outcome {
    let ((builder, mut done), start) = (saving(secs(3)), Instant::now());
    let game = builder.spawn()?;
    sleep(ms(100)).await;
    game.shutdown().await?;
    assert_eq!((start.elapsed(), done.try_recv()?, done.try_recv()?), (ms(3_100), "task", "hook"));
    Ok(())
}

#[apply(start_paused)]
async fn a_task_that_outlasts_the_grace_period_is_cancelled() -> Outcome {
    let ((builder, mut done), start) = (saving(secs(60)), Instant::now());
    let game = builder.spawn()?;
    sleep(secs(1)).await;
    assert_eq!((game.shutdown().await?, start.elapsed(), alive_tasks()), (10, secs(6), 0));
    assert_eq!((done.recv().await, done.recv().await), (Some("hook"), None));
    Ok(())
}

#[apply(both_ways)]
async fn a_task_goes_on_through_a_pause() -> Outcome {
    let (builder, mut done) = saving(secs(3));
    let game = builder.paused().spawn()?;
    game.handle().advance_frames(1).await?;
    assert_eq!(done.recv().await, Some("task"));
    Ok(())
}

#[apply(both_ways)]
async fn a_tasks_error_or_panic_is_no_fault() -> Outcome {
    let start = once_in(1, |tick| {
        tick.spawn(async { Err("offline".into()) }).unwrap();
        tick.spawn(async { panic!("boom") }).unwrap();
    });
    let game = counter(10).system(Stage::Late, "start", start).spawn()?;
    sleep(secs(1)).await;
    assert_eq!((game.handle().status().faults(), game.shutdown().await?), (0, 10));
    Ok(())
}

#[apply(both_ways)]
async fn a_task_may_command_its_own_loop() -> Outcome {
    let game = Loop::builder(WeakHandle::<dyn std::any::Any>::default())
        .rate(Rate::hz(10))
        .try_system(Stage::Late, "start", |own, tick| {
            let own = own.upgrade().ok_or("no handle")?;
            Ok(tick.spawn(async move { Ok(own.pause().await.map(drop)?) })?)
        })
        .spawn()?;
    let own = game.handle().erase().downgrade();
    game.handle().update(|state| *state = own).await?;
    sleep(secs(1)).await;
    assert_eq!((game.handle().status().frame(), game.handle().status().mode()), (1, Mode::Paused));
    Ok(())
}
