//! Loops that block their thread. These run in real time, but assert only where and in
//! what order things happen.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, ThreadId};

use crate::prelude::*;

/// The thread of each run. The runtime has one thread, the test's own, so any other is the pool's.
type Threads = Vec<ThreadId>;

fn on_one_thread(test: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async { tokio::time::timeout(secs(60), test).await? })
}

/// Blocks in the frames 5, 10, 15 and 20.
fn nap(threads: &mut Threads, tick: &mut Tick) {
    if tick.number().is_multiple_of(5) && tick.number() <= 20 {
        threads.push(thread::current().id());
        thread::sleep(ms(40));
    }
}

async fn blocks_in_place(game: &Loop<Threads>) -> Result<Vec<bool>, Error> {
    game.handle().wait_for(|status| status.frame() > 20).await?;
    let own = thread::current().id();
    game.handle().with(move |threads| threads.iter().map(|thread| *thread == own).collect()).await
}

#[test]
fn from_its_third_block_a_loop_runs_on_the_pool_and_is_named_and_it_comes_back() -> Outcome {
    on_one_thread(async {
        let game = list(100).system(Stage::Late, "nap", nap).spawn()?;
        assert_eq!(blocks_in_place(&game).await?[2..], [false, false]);
        let handle = game.handle();
        assert_eq!(handle.health().blocker().map(|system| system.name()), Some("nap"));
        assert!(handle.health().to_string().ends_with(r#"; on other threads, since system "nap" blocks"#));

        // Its pauses do not count as good behaviour, and an advance does.
        handle.pause().await?;
        handle.advance(secs(4)).await?;
        assert!(handle.health().blocker().is_some());
        handle.advance(secs(2)).await?;
        assert!(handle.health().blocker().is_none());
        Ok(())
    })
}

#[test]
fn a_block_in_an_async_system_is_found_before_and_after_its_await() -> Outcome {
    for blocks_first in [true, false] {
        on_one_thread(async {
            let builder = list(100).async_fn(Stage::Late, "nap", async move |threads, tick| {
                for is_first in [true, false] {
                    if is_first == blocks_first {
                        nap(threads, tick);
                    }
                    sleep(ms(1)).await;
                }
                Ok(())
            });
            assert_eq!(blocks_in_place(&builder.spawn()?).await?[2..], [false, false]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn a_block_in_a_frame_of_many_steps_is_found_too() -> Outcome {
    on_one_thread(async {
        // After a stall, one frame can hold two of these steps, and two blocks in one frame count once.
        let mut next_frame = 0;
        let builder = list(100).schedule("fine", Rate::hz(4_000)).system("fine", "nap", move |threads, tick| {
            if tick.number() % 400 == 201 && tick.frame() >= next_frame && threads.len() < 4 {
                next_frame = tick.frame() + 2;
                threads.push(thread::current().id());
                thread::sleep(ms(40));
            }
        });
        let game = builder.spawn()?;
        while game.handle().with(|threads| threads.len()).await? < 4 {
            sleep(ms(50)).await;
        }
        assert_eq!(blocks_in_place(&game).await?[2..], [false, false]);
        Ok(())
    })
}

#[test]
fn a_relapse_is_caught_at_once_and_the_loop_comes_back_each_time() -> Outcome {
    on_one_thread(async {
        let builder = Loop::builder(false).paused().system(Stage::Late, "nap", |naps, _| {
            if std::mem::take(naps) {
                thread::sleep(ms(40));
            }
        });
        let handle = builder.spawn()?.handle();
        for _ in 0..3 {
            handle.update(|naps| *naps = true).await?;
            handle.advance(ms(0)).await?;
            handle.advance(secs(4)).await?;
            assert!(handle.health().blocker().is_some());
            handle.advance(secs(2)).await?;
            assert!(handle.health().blocker().is_none());
        }
        Ok(())
    })
}

#[test]
fn it_can_be_said_in_advance() -> Outcome {
    on_one_thread(async {
        let (host, napper) = (Host::new(), || list(100).system(Stage::Late, "nap", nap));
        assert_eq!(blocks_in_place(&napper().may_block().spawn_on(&host)?).await?, [false; 4]);
        assert!(refusal(Host::builder().blocking_threads(0).build()).starts_with("blocking_threads is 0"));
        Ok(())
    })
}

#[apply(both_ways)]
async fn under_paused_time_no_frame_leaves_the_thread() -> Outcome {
    let napper = || list(10).system(Stage::Early, "burn", |_, _| burn(ms(40))).system(Stage::Late, "nap", nap);
    for builder in [napper(), napper().may_block()] {
        assert_eq!(blocks_in_place(&builder.spawn()?).await?, [true; 4]);
    }
    Ok(())
}

#[apply(real_time)]
async fn loops_that_block_take_no_more_threads_than_allowed_and_lose_no_step() -> Outcome {
    let (host, counts) = (Host::builder().blocking_threads(2).build()?, Arc::new([0, 0].map(AtomicUsize::new)));
    let napper = |_| {
        let counts = counts.clone();
        let builder = counter(50).may_block().catch_up(frameloop::CatchUp::All).stop_at(ms(200));
        let builder = builder.system(Stage::Fixed, "nap", move |_, _| {
            counts[1].fetch_max(counts[0].fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
            thread::sleep(ms(10));
            counts[0].fetch_sub(1, Ordering::SeqCst);
        });
        builder.spawn_on(&host)
    };
    for game in (0..8).map(napper).collect::<Result<Vec<_>, _>>()? {
        assert_eq!(game.join().await?, 10);
    }
    assert_eq!(counts[1].load(Ordering::SeqCst), 2);
    Ok(())
}

#[apply(real_time)]
async fn tokios_blocking_calls_work_on_the_pool_and_on_an_own_thread() -> Outcome {
    for choose in [Builder::may_block, Builder::own_thread] {
        let (send, mut receive) = mpsc::channel(1);
        let builder = choose(list(100)).paused().system(Stage::Fixed, "receive", move |values, _| {
            values.extend(tokio::task::block_in_place(|| receive.blocking_recv()));
        });
        let game = builder.async_system(Stage::Late, "wait", waits(ms(1))).spawn()?;
        let handle = game.handle();
        let sent = async { (send.send(1).await, send.send(2).await) };
        tokio::join!(handle.advance_frames(2), sent).0?;
        assert_eq!(game.shutdown().await?, [1, 2]);
    }
    Ok(())
}

#[apply(real_time)]
async fn a_fault_a_timeout_and_a_wait_for_its_own_loop_are_the_same_on_the_pool() -> Outcome {
    let faulty = counter(100).may_block().system(Stage::Late, "bad", once_in(3, |_| panic!("boom"))).spawn()?;
    assert!(refusal(faulty.join().await).ends_with("frame 3) panicked: boom"));
    let stuck = counter(100).may_block().async_system_with_timeout(Stage::Late, "stuck", ms(5), waits(secs(50)));
    assert!(refusal(stuck.spawn()?.join().await).ends_with("timed out after 5ms"));

    let builder = Loop::builder(frameloop::WeakHandle::<dyn std::any::Any>::default()).may_block().paused();
    let game =
        builder.async_fn(Stage::Late, "ask", async |own, _| Ok(own.upgrade().unwrap().pause().await.map(drop)?));
    let handle = game.spawn()?.handle();
    let weak = handle.erase().downgrade();
    handle.update(|own| *own = weak).await?;
    assert!(refusal(handle.advance_frames(1).await).contains("cannot wait for its own loop"));
    Ok(())
}
