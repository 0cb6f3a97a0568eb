//! Simulated-time timers: the queue for systems, and sleep for other tasks.

use crate::prelude::*;

fn at(elapsed: u64) -> Tick {
    Tick::new(1, ms(0), ms(elapsed))
}

fn due(timers: &mut TimerQueue<char>, elapsed: u64) -> String {
    std::iter::from_fn(|| timers.pop_due(&at(elapsed))).collect()
}

#[test]
fn events_come_by_due_time_and_ties_in_the_order_set() -> Outcome {
    let mut timers = TimerQueue::new();
    timers.at(ms(300), 'z')?;
    timers.every(&at(0), Rate::hz(10), '.')?;
    timers.after(&at(100), ms(200), 'a')?;
    timers.at(ms(50), 'b')?;
    assert_eq!((timers.len(), timers.next_due()), (4, Some(ms(50))));
    assert_eq!([49, 50, 400].map(|elapsed| due(&mut timers, elapsed)), ["", "b", "..z.a."]);
    assert_eq!((timers.len(), timers.next_due()), (1, Some(ms(500))));
    Ok(())
}

#[test]
fn a_cancelled_timer_never_fires_and_its_id_is_never_reused() -> Outcome {
    let mut timers = TimerQueue::new();
    let (once, repeating) = (timers.at(ms(100), 'a')?, timers.every(&at(0), Rate::hz(10), '.')?);
    assert_eq!(timers.cancel(once), Some('a'));
    timers.at(ms(100), 'b')?;
    assert_eq!((timers.cancel(once), timers.due(once)), (None, None));
    assert_eq!((due(&mut timers, 200).as_str(), timers.due(repeating)), (".b.", Some(ms(300))));
    assert_eq!(timers.cancel(repeating), Some('.'));
    assert_eq!((due(&mut timers, 9_000).as_str(), timers.is_empty()), ("", true));
    Ok(())
}

#[apply(both_ways)]
async fn a_repeating_timer_keeps_step_with_an_uneven_rate() -> Outcome {
    let game = Loop::builder((TimerQueue::new(), Vec::new()))
        .paused()
        .try_system(Stage::Fixed, "timers", |(timers, fired), tick| {
            if tick.number() == 1 {
                timers.every(tick, Rate::hz(30), ())?;
            }
            while timers.pop_due(tick).is_some() {
                fired.push(tick.number());
            }
            Ok(())
        })
        .spawn()?;
    game.handle().advance(secs(60)).await?;
    assert_eq!(game.shutdown().await?.1, Vec::from_iter((3..3_600).step_by(2)));
    Ok(())
}

#[apply(start_paused)]
async fn sleep_follows_speed_and_pause() -> Outcome {
    let (handle, start) = (counter(10).speed(4.0).spawn()?.handle(), Instant::now());
    handle.sleep(secs(2)).await?;
    assert_eq!((start.elapsed(), handle.status().elapsed()), (ms(500), secs(2)));

    let mut asleep = pin!(handle.sleep(secs(2)));
    assert!(timeout(ms(200), &mut asleep).await.is_err());
    handle.pause().await?;
    assert!(timeout(secs(10), &mut asleep).await.is_err());
    handle.resume().await?;
    asleep.await?;
    assert_eq!((start.elapsed(), handle.status().elapsed()), (secs(11), secs(4)));
    Ok(())
}

#[apply(both_ways)]
async fn sleep_follows_an_advance_and_fails_when_the_loop_ends() -> Outcome {
    let handle = counter(10).paused().spawn()?.handle();
    handle.sleep(Duration::ZERO).await?;
    let (mut short, mut long) = (pin!(handle.sleep(secs(1))), pin!(handle.sleep(secs(2))));
    assert!(is_pending(long.as_mut()) && is_pending(short.as_mut()));
    handle.advance(ms(999)).await?;
    assert!(is_pending(short.as_mut()));
    handle.advance(ms(1)).await?;
    short.await?;
    handle.stop();
    assert_eq!(refusal(long.await), "the loop has ended: it was shut down");
    Ok(())
}

#[apply(both_ways)]
async fn many_sleepers_hold_up_no_command() -> Outcome {
    let handle = counter(10).spawn()?.handle();
    let mut sleepers = tokio::task::JoinSet::new();
    for _ in 0..300 {
        let handle = handle.clone();
        sleepers.spawn(async move { handle.sleep(secs(1)).await.map(|()| handle.status().frame()).ok() });
    }
    sleep(ms(500)).await;
    assert_eq!(handle.with(|steps| *steps).await?, 5);
    assert_eq!(sleepers.join_all().await, [Some(10); 300]);
    Ok(())
}

#[apply(start_paused)]
async fn sleepers_are_bounded_and_cancelled_ones_make_room() -> Outcome {
    let handle = counter(10).paused().spawn()?.handle();
    let mut sleepers = tokio::task::JoinSet::new();
    for _ in 0..65_536 {
        let handle = handle.clone();
        sleepers.spawn(async move { handle.sleep(secs(1)).await });
    }
    sleep(ms(1)).await;
    assert_eq!(refusal(handle.sleep(secs(1)).await), "no room: the limit of 65536 sleeping tasks is reached");
    sleepers.shutdown().await;
    let (slept, advanced) = tokio::join!(biased; handle.sleep(secs(1)), handle.advance(secs(1)));
    assert_eq!(slept.and(advanced)?.elapsed(), secs(1));
    Ok(())
}

#[test]
fn a_timer_fires_up_to_a_microsecond_early_but_never_a_whole_step() -> Outcome {
    let fires = |hz, early_ns| {
        let (mut timers, tick) = (TimerQueue::new(), Tick::step(5, Rate::hz(hz)));
        timers.at(tick.elapsed() + Duration::from_nanos(early_ns), ()).map(|_| timers.pop_due(&tick).is_some())
    };
    assert_eq!([fires(60, 1_000)?, fires(60, 1_001)?, fires(1_000_000, 1_000)?], [true, false, false]);
    Ok(())
}
