//! No loop is another's hostage. These run on real threads, and wait for events: a loop that is held up for good runs into
//! the time limit.

use std::sync::mpsc::{Receiver, channel};
use std::task::{Context, Poll, Wake, Waker};

use tokio::runtime;

use crate::prelude::*;

/// The test gets a way to hang a thread until the test is over.
fn on_workers(workers: usize, test: impl AsyncFnOnce(Hang) -> Outcome) -> Outcome {
    let runtime =
        runtime::Builder::new_multi_thread().worker_threads(workers).max_blocking_threads(64).enable_all().build()?;
    let ((release, released), (over, is_over)) = (channel(), channel::<()>());
    let hang = Hang { released: Arc::new(std::sync::Mutex::new(released)), has_begun: CancellationToken::new() };
    // The limit is a thread's, since tokio's timers are among what is tested.
    let limit = CancellationToken::new();
    let alarm = limit.clone();
    std::thread::spawn(move || {
        is_over.recv_timeout(secs(60)).ok();
        alarm.cancel();
    });
    let outcome = runtime.block_on(limit.run_until_cancelled(test(hang)));
    drop((release, over));
    runtime.shutdown_background();
    outcome.ok_or("something was held up")?
}

#[derive(Clone)]
struct Hang {
    released: Arc<std::sync::Mutex<Receiver<()>>>,
    has_begun: CancellationToken,
}

impl Hang {
    fn here(&self) {
        self.has_begun.cancel();
        self.released.lock().unwrap().recv().ok();
    }
}

/// So many light loops that some share a batch with any that is spawned among them.
fn crowd(host: &Host, count: usize) -> Result<Vec<Loop<u64>>, SpawnError<u64>> {
    (0..count).map(|_| counter(60).catch_up(frameloop::CatchUp::All).spawn_on(host)).collect()
}

/// Each runs further frames, takes a command, and has lost no step and run none twice.
async fn all_go_on(games: Vec<Loop<u64>>) -> Outcome {
    for (game, frame) in games.iter().zip(Vec::from_iter(games.iter().map(|game| game.handle().status().frame()))) {
        game.handle().wait_for(|status| status.frame() > frame + 5).await?;
    }
    for game in games {
        let status = game.handle().pause().await?;
        assert_eq!(Some(game.shutdown().await?), status.steps("fixed"));
    }
    Ok(())
}

#[test]
fn a_system_that_never_returns_holds_up_no_other_loop_and_no_timer() -> Outcome {
    let places = [Stage::Early, Stage::Fixed, Stage::Late, Stage::After];
    for (workers, stage) in [2, 4].into_iter().flat_map(|workers| places.map(|stage| (workers, stage))) {
        on_workers(workers, async |hang| {
            let (host, has_begun) = (Host::new(), hang.has_begun.clone());
            let mut games = crowd(&host, 90)?;
            let hung = counter(60).system(stage, "hang", once_in(5, move |_| hang.here())).spawn_on(&host)?;
            games.extend(crowd(&host, 90)?);
            has_begun.cancelled().await;
            tokio::spawn(sleep(ms(20))).await?;
            games.extend(crowd(&host, 10)?);
            all_go_on(games).await?;
            assert_eq!(hung.handle().health().system().map(SystemInfo::name), Some("hang"));
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn tokios_timers_go_on_when_the_only_loop_hangs() -> Outcome {
    for after_an_await in [false, true].repeat(3) {
        on_workers(2, async |hang| {
            let has_begun = hang.has_begun.clone();
            let builder = counter(60).async_fn(Stage::Fixed, "hang", async move |steps, _| {
                if after_an_await {
                    sleep(ms(1)).await;
                }
                if *steps >= 5 {
                    hang.here();
                }
                Ok(())
            });
            let hung = builder.spawn()?;
            has_begun.cancelled().await;
            for _ in 0..3 {
                sleep(ms(50)).await;
            }
            assert!(hung.handle().health().is_stuck(ms(150)));
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn callers_whose_closures_never_let_up_starve_neither_the_frames_nor_the_end() -> Outcome {
    on_workers(2, async |_| {
        let game = counter(60).spawn()?;
        for handle in vec![game.handle(); 8] {
            tokio::spawn(async move { while handle.with(|_| std::thread::sleep(ms(1))).await.is_ok() {} });
        }
        game.handle().wait_for(|status| status.frame() > 20).await?;
        assert!(game.shutdown().await? >= 20);
        Ok(())
    })
}

#[test]
fn nor_do_callers_who_take_snapshot_after_snapshot() -> Outcome {
    on_workers(2, async |_| {
        let game = counter(60).spawn()?;
        for handle in vec![game.handle(); 8] {
            tokio::spawn(async move { while handle.snapshot().await.is_ok() {} });
        }
        game.handle().wait_for(|status| status.frame() > 20).await?;
        assert!(game.shutdown().await? >= 20);
        Ok(())
    })
}

#[test]
fn so_it_is_with_an_async_system_a_condition_a_publisher_and_a_closure() -> Outcome {
    for culprit in ["before an await", "after an await", "condition", "publisher", "closure"] {
        on_workers(2, async |hang| {
            let (host, has_begun, in_closure) = (Host::new(), hang.has_begun.clone(), hang.clone());
            let mut games = crowd(&host, 40)?;
            let waiter = counter(60).catch_up(frameloop::CatchUp::All).async_system(Stage::Fixed, "wait", waits(ms(1)));
            games.push(waiter.spawn_on(&host)?);
            // tokio leaves a task that yields with the worker that it ran on.
            let yielder =
                counter(60).catch_up(frameloop::CatchUp::All).async_fn(Stage::Early, "yield", async |_, _| {
                    for _ in 0..20 {
                        tokio::task::yield_now().await;
                    }
                    Ok(())
                });
            games.push(yielder.spawn_on(&host)?);
            let hang_at = move |steps: &u64| {
                if *steps >= 5 {
                    hang.here()
                }
            };
            let builder = match culprit {
                "condition" => counter(60).run_if("count", move |steps| (hang_at(steps), true).1),
                "publisher" => counter(60).publish("show", move |steps, _| hang_at(steps)),
                "closure" => counter(60),
                _ => counter(60).async_fn(Stage::Fixed, "hang", async move |steps, _| {
                    if culprit == "after an await" {
                        sleep(ms(1)).await;
                    }
                    hang_at(steps);
                    Ok(())
                }),
            };
            let hung = builder.spawn_on(&host)?.handle();
            if culprit == "closure" {
                let handle = hung.clone();
                tokio::spawn(async move { handle.with(move |_| in_closure.here()).await });
            }
            games.extend(crowd(&host, 40)?);
            has_begun.cancelled().await;
            all_go_on(games).await.map_err(|error| format!("{culprit}: {error}").into())
        })?;
    }
    Ok(())
}

/// Waits without a word to tokio, as `futures::executor::block_on` does.
fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(std::thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    let mut future = std::pin::pin!(tokio::task::unconstrained(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}

#[test]
fn a_system_that_blocks_on_another_plain_loop_gets_its_answer() -> Outcome {
    for tells_tokio in [true, false] {
        on_workers(2, async |_| {
            let games = (0..40).map(|_| counter(60).spawn()).collect::<Result<Vec<_>, _>>()?;
            let other = games[39].handle();
            let asker = list(60).stop_at(ms(100)).system(Stage::Fixed, "ask", move |answers, _| {
                let answer = other.with(|_| "here");
                answers.push(match tells_tokio {
                    true => tokio::task::block_in_place(|| runtime::Handle::current().block_on(answer)),
                    false => block_on(answer),
                });
            });
            let answers = asker.catch_up(frameloop::CatchUp::All).spawn()?.join().await?;
            assert_eq!(answers.into_iter().collect::<Result<Vec<_>, _>>()?, ["here"; 6]);
            all_go_on(games).await
        })?;
    }
    Ok(())
}

#[test]
fn jobs_that_use_up_tokios_blocking_pool_hold_up_no_save_and_no_loop_that_may_block() -> Outcome {
    on_workers(2, async |hang| {
        let (host, folder) = (Host::new(), tempfile::tempdir()?);
        let grace = ms(100);
        for number in 0..71 {
            let hang = hang.clone();
            let job = frameloop::Job::serializable_blocking("backend", 8, move |()| {
                hang.here();
                Ok(())
            });
            let builder = counter(60).on_answer(Stage::Early, &job, |_, (), _, _| {}).grace_period(grace * 300);
            let builder = builder.system(Stage::Late, "ask", move |_, tick| drop(job.start(tick, ())));
            let builder = if number % 10 == 0 { builder.may_block() } else { builder };
            builder.save_every(grace, folder.path().join(number.to_string())).spawn_on(&host)?.detach();
        }
        for game in host.loops() {
            game.wait_for(|status| status.saved_frame() > Some(20)).await?;
        }
        host.shutdown().await?;
        for number in 0..71 {
            let saved = frameloop::replay::Snapshot::load(folder.path().join(number.to_string()))?;
            assert_eq!(saved.end_reason(), Some(EndReason::Shutdown));
        }
        Ok(())
    })
}

#[test]
fn loops_go_on_when_there_are_more_workers_than_one_clock_serves() -> Outcome {
    on_workers(17, async |_| {
        let (host, before) = (Host::new(), alive_tasks());
        let paused = (0..6).map(|_| counter(60).paused().spawn_on(&host)).collect::<Result<Vec<_>, _>>()?;
        // Three lines, each with control, a clock and one ring.
        assert_eq!((before, alive_tasks()), (6, 18));
        host.resume_all().await?;
        all_go_on(paused).await
    })
}
