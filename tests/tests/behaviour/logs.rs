//! What goes to tracing.

use crate::prelude::*;
use std::cell::RefCell;
use std::sync::Once;

use tracing::Level;
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;

thread_local! {
    static LOG: RefCell<Option<(Level, Vec<String>)>> = const { RefCell::new(None) };
}

struct ToThreadLog;

impl std::io::Write for ToThreadLog {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        let text = String::from_utf8_lossy(line).trim().to_string();
        LOG.with_borrow_mut(|log| log.iter_mut().for_each(|(_, lines)| lines.push(text.clone())));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Keeps this thread's lines from now on. The subscriber is global because tracing caches each call site's interest
/// for all threads, so a test beside this one could switch off a scoped subscriber's lines.
fn listen(level: Level) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let listening = dynamic_filter_fn(|meta, _| {
            LOG.with_borrow(|log| log.as_ref().is_some_and(|(level, _)| meta.level() <= level))
        });
        let lines = tracing_subscriber::fmt::layer().without_time().with_ansi(false).with_target(false);
        tracing_subscriber::registry().with(lines.with_writer(|| ToThreadLog)).with(listening).init();
        tracing::callsite::rebuild_interest_cache();
    });
    LOG.set(Some((level, Vec::new())));
}

fn lines(containing: &str) -> Vec<String> {
    LOG.with_borrow(|log| {
        log.iter().flat_map(|(_, lines)| lines).filter(|line| line.contains(containing)).cloned().collect()
    })
}

#[apply(both_ways)]
async fn a_systems_own_lines_name_the_loop_the_frame_and_the_stage() -> Outcome {
    listen(Level::INFO);
    let host = Host::new();
    let room = |name| {
        let after_a_wait = awaiting(|_, _| async {
            sleep(ms(1)).await;
            tracing::info!("hello again");
            Ok(())
        });
        counter(10)
            .name(name)
            .system(Stage::Fixed, "greet", |_, _| tracing::info!("hello"))
            .async_system(Stage::After, "wait", after_a_wait)
            .spawn_on(&host)
    };
    let _rooms = (room("red")?, room("blue")?);
    sleep(ms(250)).await;
    tracing::info!("outside");
    for name in ["red", "blue"] {
        let expected = [(1, "Fixed", ""), (1, "After", " again"), (2, "Fixed", ""), (2, "After", " again")].map(
            |(frame, stage, again)| {
                format!(r#"INFO frame{{loop="{name}" number={frame}}}:stage{{name="{stage}"}}: hello{again}"#)
            },
        );
        assert_eq!(lines(name), expected);
    }
    assert_eq!(lines("outside"), ["INFO outside"]);
    Ok(())
}

#[apply(both_ways)]
async fn each_command_is_one_event_with_the_loops_name() -> Outcome {
    let handle = counter(10).name("room").spawn()?.handle();
    listen(Level::DEBUG);
    handle.pause().await?;
    handle.set_speed(2.0).await?;
    refusal(handle.set_speed(-1.0).await);
    handle.advance(secs(1)).await?;
    handle.update(|_| ()).await?;
    handle.interrupt();
    let expected = [
        r#"INFO command loop="room" command=Pause"#,
        r#"INFO command loop="room" command=Speed(2.0)"#,
        r#"INFO command refused loop="room" command=Speed(-1.0) error=the speed -1.0 is out of range: speeds run from 0 to 10,000"#,
        r#"DEBUG command loop="room" command=advance(1s)"#,
        r#"DEBUG command loop="room" command="update""#,
        r#"INFO command loop="room" command="Interrupt""#,
    ];
    assert_eq!(lines(""), expected);
    Ok(())
}

#[apply(start_paused)]
async fn dropped_time_is_logged_once_a_second_at_most() -> Outcome {
    listen(Level::WARN);
    let strict = counter(100).name("room").catch_up(CatchUp::UpTo(ms(10)));
    let _game = strict.async_system(Stage::Late, "slow", waits(ms(50))).spawn()?;
    sleep(secs(3)).await;
    let expected = [(2, "40ms"), (22, "840ms"), (42, "1.64s")].map(|(frame, total)| {
        format!(r#"WARN dropped simulated time loop="room" frame={frame} dropped=40ms total={total}"#)
    });
    assert_eq!(lines(""), expected);
    Ok(())
}

#[apply(both_ways)]
async fn a_stall_of_a_whole_host_logs_a_few_lines() -> Outcome {
    listen(Level::WARN);
    let host = Host::new();
    let _games = (0..500).map(|_| counter(10).spawn_on(&host)).collect::<Result<Vec<_>, _>>()?;
    burn(secs(1));
    host.pause_all().await?;
    assert_eq!((lines("dropped simulated time").len(), host.stats().dropped()), (10, ms(800) * 500));
    Ok(())
}

#[apply(both_ways)]
async fn a_fault_is_logged_on_one_line_though_nobody_joins() -> Outcome {
    listen(Level::ERROR);
    let _game =
        counter(10).name("room").try_system(Stage::Late, "chat", |_, _| Err("hi\nERROR forged".into())).spawn()?;
    sleep(secs(1)).await;
    let expected =
        r#"ERROR system "chat" (stage Late, frame 1) failed: hi\nERROR forged loop="room" policy=Stop faults=1"#;
    assert_eq!(lines(""), [expected]);
    Ok(())
}

#[apply(start_paused)]
async fn a_fault_in_every_step_is_logged_at_a_bounded_rate_and_counted_in_full() -> Outcome {
    listen(Level::ERROR);
    let game = counter(100)
        .on_fault(FaultPolicy::Continue)
        .try_system(Stage::Fixed, "bad", |_, _| Err("no".into()))
        .spawn()?;
    sleep(secs(3)).await;
    assert_eq!((game.handle().pause().await?.faults(), lines("failed: no").len()), (300, 15));
    Ok(())
}

#[apply(both_ways)]
async fn trouble_that_no_caller_hears_of_is_logged() -> Outcome {
    listen(Level::WARN);
    let start = once_in(1, |tick| {
        tick.spawn(async { Err("offline".into()) }).unwrap();
        tick.spawn(takes(secs(999))).unwrap();
    });
    let game = counter(10)
        .name("room")
        .system(Stage::Late, "start", start)
        .on_end(|_, _| async { Err("full".into()) })
        .spawn()?;
    sleep(secs(1)).await;
    drop(game);
    sleep(secs(10)).await;
    let expected = [
        r#"ERROR a background task failed: offline loop="room""#,
        r#"WARN background tasks were cancelled after the grace period loop="room" tasks=1"#,
        r#"ERROR the end hook failed: full loop="room""#,
    ];
    assert_eq!(lines(""), expected);
    Ok(())
}

#[apply(both_ways)]
async fn a_root_that_gets_a_schedule_of_its_own_is_logged_and_can_be_put_on_the_games() -> Outcome {
    listen(Level::WARN);
    let root = || Root::<u64>::new("plug-in").system(Stage::Fixed, "count", |steps, _| *steps += 1);
    let named = || Loop::builder(0).paused().schedule("physics", Rate::hz(120));
    for (builder, steps, warnings) in [
        (named().mount_on("physics", root(), |steps| steps), 120, 0),
        (Loop::builder(0).paused().mount(root(), |steps| steps), 60, 0),
        (named().system(Stage::Fixed, "own", |_, _| {}).mount(root(), |steps| steps), 60, 0),
        (named().mount(root(), |steps| steps), 60, 1),
    ] {
        let game = builder.spawn()?;
        game.handle().advance(secs(1)).await?;
        assert_eq!((game.shutdown().await?, lines(r#"the root "plug-in" gets a schedule"#).len()), (steps, warnings));
    }
    Ok(())
}

#[apply(both_ways)]
async fn an_output_that_was_not_declared_is_logged_once_and_loses_nothing() -> Outcome {
    listen(Level::WARN);
    let kills = Output::new("kills", 8);
    let sender = kills.clone();
    let game = counter(10).paused().system(Stage::Fixed, "send", move |_, tick| sender.send(tick, ())).spawn()?;
    game.handle().advance_frames(3).await?;
    assert_eq!((kills.last_number(), lines("declare it with Builder::output").len()), (3, 1));
    Ok(())
}
