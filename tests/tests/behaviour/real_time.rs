//! Races between threads, which paused time cannot have. These assert order and counts, never speed.

use crate::prelude::*;
use tokio::task::JoinSet;

#[apply(real_time)]
async fn frames_keep_their_order_while_other_threads_give_commands() -> Outcome {
    for pacing in [Pacing::Standard, Pacing::Precise] {
        let host = Host::builder().pacing(pacing).build()?;
        let note = |stage| move |log: &mut Vec<_>, tick: &mut Tick| log.push((tick.number(), stage));
        let mut rooms = JoinSet::new();
        for _ in 0..20 {
            let game = list(500)
                .system(Stage::Early, "early", note(Stage::Early))
                .async_system(
                    Stage::Fixed,
                    "yield",
                    awaiting(|_, _| async {
                        tokio::task::yield_now().await;
                        Ok(())
                    }),
                )
                .system(Stage::Late, "late", note(Stage::Late))
                .system(Stage::After, "after", note(Stage::After))
                .spawn_on(&host)?;
            rooms.spawn(async move {
                let handle = game.handle();
                for _ in 0..10 {
                    handle.sleep(ms(4)).await?;
                    let frame = handle.pause().await?.frame();
                    assert_eq!(handle.advance_frames(3).await?.frame(), frame + 3);
                    assert_eq!(handle.with(Vec::len).await? as u64, 3 * (frame + 3));
                    handle.resume().await?;
                }
                let log = game.shutdown().await?;
                let frames = 1..=handle.status().frame();
                let stages = |frame| [Stage::Early, Stage::Late, Stage::After].map(|stage| (frame, stage));
                assert_eq!(log, Vec::from_iter(frames.flat_map(stages)));
                Outcome::Ok(())
            });
        }
        rooms.join_all().await.into_iter().collect::<Outcome>()?;
    }
    Ok(())
}

#[apply(real_time)]
async fn each_value_from_many_senders_is_handled_once_and_in_order() -> Outcome {
    for on_demand in [false, true] {
        let input = Input::<(usize, u32)>::new("moves", 32);
        let builder = Loop::builder(vec![Vec::new(); 4]).rate(Rate::hz(1_000));
        let game = if on_demand { builder.on_demand() } else { builder }
            .on_input(Stage::Early, &input, |seen, (sender, value), tick| {
                seen[sender].push(value);
                if seen.iter().all(|values| values.len() == 500) {
                    tick.stop();
                }
            })
            .spawn()?;
        for sender in 0..4 {
            let share = input.share(10);
            tokio::spawn(async move {
                for value in 0..500 {
                    share.send((sender, value)).await.unwrap();
                }
            });
        }
        assert_eq!(game.join().await?, vec![Vec::from_iter(0..500); 4]);
    }
    Ok(())
}

#[apply(real_time)]
async fn no_wake_up_is_lost_as_visitors_come_ask_and_go() -> Outcome {
    let asks = Input::<oneshot::Sender<()>>::new("asks", 4);
    let builder = Loop::builder(0).rate(Rate::hz(1_000_000)).on_demand().idle_when_empty();
    let game = builder
        .on_input(Stage::Early, &asks, |answered, reply, _| *answered += u32::from(reply.send(()).is_ok()))
        .spawn()?;
    let mut visitors = JoinSet::new();
    for _ in 0..3 {
        let (handle, asks) = (game.handle(), asks.clone());
        visitors.spawn(async move {
            for _ in 0..300 {
                let (presence, (reply, answer)) = (handle.enter(), oneshot::channel());
                asks.send(reply).await?;
                drop(presence);
                answer.await?;
            }
            Outcome::Ok(())
        });
    }
    visitors.join_all().await.into_iter().collect::<Outcome>()?;
    assert_eq!(game.shutdown().await?, 900);
    Ok(())
}

#[apply(real_time)]
async fn an_update_that_races_a_shutdown_acts_if_and_only_if_it_says_so() -> Outcome {
    let host = Host::new();
    for _ in 0..200 {
        let game = Loop::builder(0_u32).rate(Rate::hz(1_000)).spawn_on(&host)?;
        let mut callers = JoinSet::new();
        for _ in 0..3 {
            let handle = game.handle();
            callers.spawn(async move {
                let mut done = 0;
                while handle.update(|count| *count += 1).await.is_ok() {
                    done += 1;
                }
                done
            });
        }
        game.handle().with(|_| ()).await?;
        assert_eq!(game.shutdown().await?, callers.join_all().await.into_iter().sum::<u32>());
    }
    assert!(host.is_empty());
    Ok(())
}

#[apply(real_time)]
async fn a_spawn_that_races_the_hosts_shutdown_is_refused_or_ended() -> Outcome {
    for _ in 0..100 {
        let (host, (started, start)) = (Host::new(), oneshot::channel());
        let shared = host.clone();
        let spawner = tokio::task::spawn_blocking(move || {
            started.send(()).ok();
            Vec::from_iter(std::iter::from_fn(|| counter(100).spawn_on(&shared).ok()).take(200))
        });
        start.await?;
        host.shutdown().await?;
        for game in spawner.await? {
            let handle = game.handle();
            assert_eq!(game.join().await?, handle.status().steps("fixed").unwrap_or_default());
        }
        assert!(host.is_empty());
    }
    Ok(())
}

#[apply(real_time)]
async fn a_loop_on_its_own_thread_may_block_and_still_belongs_to_its_host() -> Outcome {
    let host = Host::builder().build()?;
    let ((entered, mut inside), (release, released)) = (mpsc::channel(1), std::sync::mpsc::channel::<()>());
    let block = once_in(1, move |_| {
        entered.try_send(std::thread::current().name().map(String::from)).unwrap();
        released.recv().unwrap();
    });
    let blocker = counter(100).own_thread().system(Stage::Late, "block", block).spawn_on(&host)?;
    assert_eq!(inside.recv().await.flatten().as_deref(), Some("frameloop"));

    let neighbour = counter(100).system(Stage::Fixed, "stop", once_in(5, Tick::stop)).spawn_on(&host)?;
    assert_eq!(neighbour.join().await?, 5);
    let handle = host.loops().pop().ok_or("it is not listed")?;
    assert_eq!(handle.health().system().map(SystemInfo::name), Some("block"));

    release.send(())?;
    host.shutdown().await?;
    assert_eq!(host.stats().steps(), 5 + blocker.join().await?);
    Ok(())
}

#[apply(real_time)]
async fn an_interrupt_and_a_shutdown_reach_an_endless_advance() -> Outcome {
    let game = counter(1_000).paused().spawn()?;
    let handle = game.handle();
    for by in [CutBy::Interrupt, CutBy::End(EndReason::Shutdown)] {
        let before = handle.status().elapsed();
        let cut = async {
            while handle.status().elapsed() == before {
                sleep(ms(1)).await;
            }
            if by == CutBy::Interrupt { handle.interrupt() } else { handle.stop() }
        };
        let (result, ()) = tokio::join!(handle.advance(secs(100 * 365 * 86_400)), cut);
        assert!(matches!(result, Err(Error::AdvanceCut { by: reason, .. }) if reason == by), "{result:?}");
    }
    assert_eq!(ms(game.join().await?), handle.status().elapsed());
    Ok(())
}

#[apply(real_time)]
async fn whoever_hears_of_a_fault_finds_the_loop_ended() -> Outcome {
    for _ in 0..2_000 {
        let game = counter(10).paused().try_system(Stage::Late, "fail", |_, _| Err("oops".into())).spawn()?;
        game.handle().advance_frames(1).await.unwrap_err();
        assert_eq!(game.handle().status().mode(), Mode::Ended);
    }
    Ok(())
}

/// Precise pacing needs the I/O driver on Linux, which shows whether it was chosen.
#[cfg(target_os = "linux")]
#[test]
fn a_loop_with_actors_of_its_own_has_the_pacing_of_its_builder() -> Outcome {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        assert!(refusal(counter(10).pacing(Pacing::Precise).spawn()).contains("precise pacing"));
        // Precise pacing needs the driver that this runtime lacks, so the refusal shows that it was not ignored.
        assert!(refusal(counter(10).pacing(Pacing::Precise).spawn_on(&Host::new())).contains("precise pacing"));
        Outcome::Ok(())
    })?;
    run_in_real_time(async {
        assert_eq!(counter(100).pacing(Pacing::Precise).stop_at(ms(50)).spawn()?.join().await?, 5);
        let host = Host::new();
        assert_eq!(counter(100).pacing(Pacing::Precise).stop_at(ms(50)).spawn_on(&host)?.join().await?, 5);
        assert!(host.stats().frames() > 0);
        Ok(host.shutdown().await?)
    })
}
