//! Nothing that the application plugs in can take an actor down, or cost a loop a step.
//!
//! This is a binary of its own because its subscriber is global.

use std::io::{self, Write};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::task::{Context, Wake, Waker};

use frameloop::replay::Recorder;
use frameloop::{FaultPolicy, Host, Input, Loop, Stage};
use frameloop_tests::*;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};
use tokio::time::sleep;
use tracing::span::Id;
use tracing_subscriber::layer::{Context as LayerContext, Layer};
use tracing_subscriber::prelude::*;

/// Panics without the hook, whose thousands of lines would bury a failure.
fn boom<T>(count: &AtomicUsize) -> T {
    count.fetch_add(1, Ordering::Relaxed);
    std::panic::resume_unwind(Box::new("boom"))
}

static LOG_PANICS: AtomicUsize = AtomicUsize::new(0);

/// As the stock subscriber's writer does when neither stdout nor stderr has room.
struct FullDisk;

impl Write for FullDisk {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        boom(&LOG_PANICS)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct BrokenSpans;

impl<S: tracing::Subscriber> Layer<S> for BrokenSpans {
    fn on_new_span(&self, _: &tracing::span::Attributes<'_>, _: &Id, _: LayerContext<'_, S>) {
        if LOG_PANICS.fetch_add(1, Ordering::Relaxed).is_multiple_of(7) {
            boom(&LOG_PANICS)
        }
    }

    fn on_enter(&self, _: &Id, _: LayerContext<'_, S>) {
        boom(&LOG_PANICS)
    }

    fn on_exit(&self, _: &Id, _: LayerContext<'_, S>) {
        boom(&LOG_PANICS)
    }

    fn on_close(&self, _: Id, _: LayerContext<'_, S>) {
        boom(&LOG_PANICS)
    }
}

fn break_the_log() {
    static INSTALL: Once = Once::new();
    let lines = tracing_subscriber::fmt::layer().with_writer(|| FullDisk);
    INSTALL.call_once(|| tracing_subscriber::registry().with(lines).with(BrokenSpans).init());
}

/// Has 100 loops do everything that is logged or counted, and checks that each took every step.
async fn eventful_host() -> Outcome {
    let host = Host::new();
    let room = |_| {
        let input = Input::serializable("moves", 1);
        counter(10)
            .label_metrics()
            .on_fault(FaultPolicy::Continue)
            .checksum(0, |steps| *steps)
            .record(&Recorder::new(io::sink()))
            .on_input(Stage::Early, &input, |_, (), _| {})
            .system(Stage::Late, "flood", move |_, _| (0..2).for_each(|_| drop(input.try_send(()))))
            .try_system(Stage::Late, "task", |_, tick| {
                Ok(tick.spawn(async { takes(ms(5)).await.and(Err("offline".into())) })?)
            })
            .try_system(Stage::Late, "bad", |_, _| Err("no".into()))
            .async_system(Stage::After, "wait", waits(ms(1)))
            .on_end(|_, _| async { Err("full".into()) })
            .spawn_on(&host)
    };
    let games = (0..100).map(room).collect::<Result<Vec<_>, _>>()?;
    sleep(ms(1_010)).await;
    burn(secs(1));
    assert_eq!(host.pause_all().await?, 100);
    games[0].handle().interrupt();
    games[0].handle().advance(ms(0)).await?;
    assert_eq!(host.resume_all().await?, 100);

    let later = counter(10).spawn_on(&host)?;
    sleep(ms(1_010)).await;
    host.shutdown().await?;
    assert_eq!(later.join().await?, 10);
    for game in games {
        assert_eq!(game.join().await.unwrap_err().into_state(), Some(10 + 2 + 10));
    }
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(start_paused)]
async fn a_log_that_panics_costs_no_loop_a_step() -> Outcome {
    break_the_log();
    eventful_host().await?;
    assert!(LOG_PANICS.load(Ordering::Relaxed) > 1_000);
    Ok(())
}

#[test]
fn a_metrics_recorder_that_panics_costs_no_loop_a_step() -> Outcome {
    struct Broken(AtomicUsize);
    impl metrics::Recorder for Broken {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {
            boom(&self.0)
        }
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {
            boom(&self.0)
        }
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {
            boom(&self.0)
        }
        fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
            boom(&self.0)
        }
        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            boom(&self.0)
        }
        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            boom(&self.0)
        }
    }
    let recorder = Broken(AtomicUsize::new(0));
    metrics::with_local_recorder(&recorder, || run_start_paused(eventful_host()))?;
    assert!(recorder.0.into_inner() > 1_000);
    Ok(())
}

#[derive(Default)]
struct BadWaker(AtomicUsize);

impl Wake for BadWaker {
    fn wake(self: Arc<Self>) {
        boom(&self.0)
    }
}

#[apply(start_paused)]
async fn a_waker_that_panics_harms_no_loop_and_no_other_waiter() -> Outcome {
    break_the_log();
    let (host, input, bad) = (Host::new(), Input::new("moves", 2), Arc::<BadWaker>::default());
    let game = counter(10).on_input(Stage::Early, &input, |_, (), _| {}).spawn_on(&host)?;
    let (neighbour, joined, handle) = (counter(10).spawn_on(&host)?, counter(10).spawn_on(&host)?, game.handle());
    let (mut ticks, mut last_ticks) = (handle.subscribe(), neighbour.handle().subscribe());
    (0..2).try_for_each(|_| input.try_send(()))?;

    let waits: [Pin<Box<dyn Future<Output = ()>>>; 9] = [
        Box::pin(async { drop(handle.with(|_| ()).await) }),
        Box::pin(async { drop(handle.resume().await) }),
        Box::pin(async { drop(handle.advance(ms(1)).await) }),
        Box::pin(async { drop(handle.sleep(ms(300)).await) }),
        Box::pin(async { drop(handle.wait_for(|status| status.frame() > 5).await) }),
        Box::pin(async { drop(handle.ended().await) }),
        Box::pin(async { drop(input.send(()).await) }),
        Box::pin(async { drop(ticks.recv().await) }),
        Box::pin(async { drop(joined.join().await) }),
    ];
    let waker = Waker::from(bad.clone());
    let _waits = waits.map(|mut wait| {
        assert!(wait.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        wait
    });
    input.send(()).await?;
    sleep(ms(850)).await;
    while last_ticks.try_recv().is_ok() {}
    let mut at_the_end = pin!(last_ticks.recv());
    assert!(at_the_end.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    host.shutdown().await?;

    assert!(bad.0.load(Ordering::Relaxed) >= 10);
    assert_eq!((game.join().await?, neighbour.join().await?, handle.status().faults()), (9, 9, 0));
    Ok(())
}

static DROP_PANICS: AtomicUsize = AtomicUsize::new(0);

#[derive(Debug)]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        boom(&DROP_PANICS)
    }
}

impl std::fmt::Display for Bomb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a bomb")
    }
}

impl std::error::Error for Bomb {}

/// A loop with a bomb in its state, its input, its systems, its errors and its hooks.
fn mined() -> frameloop::Builder<Bomb> {
    let (input, [a, b, c, d]) = (Input::new("bombs", 2), [Bomb, Bomb, Bomb, Bomb]);
    (0..2).for_each(|_| input.try_send(Bomb).unwrap());
    Loop::builder(Bomb)
        .on_fault(FaultPolicy::Continue)
        .schedule("never", "1h".parse().unwrap())
        .on_input("never", &input, |_, _, _| {})
        .system(Stage::Late, "a", move |_, _| _ = &a)
        .system(Stage::Late, "b", move |_, _| _ = &b)
        .try_system(Stage::Late, "error", |_, _| Err(Bomb.into()))
        .system(Stage::Late, "payload", |_, _| std::panic::resume_unwind(Box::new(Bomb)))
        .try_system(Stage::Late, "task", |_, tick| Ok(tick.spawn(async { Err(Bomb.into()) })?))
        .on_end(move |_, _| async move { Err(c.into()) })
        .on_end(move |_, _| async move { Err(d.into()) })
}

#[apply(start_paused)]
async fn destructors_that_panic_harm_no_other_loop() -> Outcome {
    break_the_log();
    let host = Host::new();
    let (neighbour, mined) = (counter(10).spawn_on(&host)?, mined().spawn_on(&host)?);
    sleep(ms(500)).await;
    let handle = mined.handle();
    drop(mined);
    assert!(is_pending(pin!(handle.with(|_| Bomb))));
    drop(handle);
    sleep(ms(500)).await;
    assert_eq!((host.len(), neighbour.shutdown().await?), (1, 10));
    assert!(DROP_PANICS.load(Ordering::Relaxed) > 90);
    Ok(host.shutdown().await?)
}

#[test]
fn destructors_that_panic_do_not_abort_a_runtime_that_shuts_down() -> Outcome {
    let runtime = paused_runtime();
    let handle = runtime.block_on(async { mined().paused().spawn() })?.handle();
    runtime.block_on(handle.advance_frames(1))?;
    drop(runtime);
    assert_eq!(handle.status().mode(), frameloop::Mode::Ended);
    Ok(())
}
