//! Helpers that the tests share.

use std::fmt::{Debug, Display};
use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use frameloop::{BoxError, Builder, Loop, Rate, Stage, System, Tick, async_trait};
pub use macro_rules_attribute::apply;
use tokio::{runtime, time};

/// What a test returns, so that it can use `?`.
pub type Outcome = Result<(), BoxError>;

/// A test that hangs under paused time fails after this long, which is more than any of them sleeps.
const PAUSED_LIMIT: Duration = Duration::from_secs(2 * 3_600);

/// How long a test in real time may take on a very busy machine.
const REAL_LIMIT: Duration = Duration::from_secs(60);

/// `#[apply(both_ways)]` makes two tests of an async function: one under `start_paused`, one after `time::pause()`.
#[macro_export]
macro_rules! both_ways {
    ($(#[$attribute:meta])* async fn $name:ident() -> $outcome:ty $body:block) => {
        $(#[$attribute])*
        async fn $name() -> $outcome $body

        mod $name {
            #[test]
            fn start_paused() -> $crate::Outcome {
                $crate::run_start_paused(super::$name())
            }

            #[test]
            fn time_pause() -> $crate::Outcome {
                $crate::run_after_time_pause(super::$name())
            }
        }
    };
}

/// `#[apply(start_paused)]` is for tests that depend on the very millisecond of a wake-up: `time::pause()` leaves the
/// clock between two milliseconds, and so makes every timer up to one late.
#[macro_export]
macro_rules! start_paused {
    ($(#[$attribute:meta])* async fn $name:ident() -> $outcome:ty $body:block) => {
        $(#[$attribute])*
        #[test]
        fn $name() -> $outcome {
            $crate::run_start_paused(async $body)
        }
    };
}

/// `#[apply(real_time)]` runs an async test on the multi-thread runtime.
#[macro_export]
macro_rules! real_time {
    ($(#[$attribute:meta])* async fn $name:ident() -> $outcome:ty $body:block) => {
        $(#[$attribute])*
        #[test]
        fn $name() -> $outcome {
            $crate::run_in_real_time(async $body)
        }
    };
}

/// A runtime whose time is paused from its start.
pub fn paused_runtime() -> runtime::Runtime {
    runtime::Builder::new_current_thread().enable_all().start_paused(true).build().expect("a runtime")
}

pub fn run_start_paused(test: impl Future<Output = Outcome>) -> Outcome {
    paused_runtime().block_on(async { time::timeout(PAUSED_LIMIT, test).await? })
}

pub fn run_after_time_pause(test: impl Future<Output = Outcome>) -> Outcome {
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        time::pause();
        time::timeout(PAUSED_LIMIT, test).await?
    })
}

pub fn run_in_real_time(test: impl Future<Output = Outcome>) -> Outcome {
    let runtime = runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    runtime.block_on(async { time::timeout(REAL_LIMIT, test).await? })
}

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

/// Moves paused time on while no other task runs, as work that blocks the thread would.
pub fn burn(cost: Duration) {
    // `advance` moves the clock in its first poll, and only then yields.
    let _ = pin!(time::advance(cost)).poll(&mut Context::from_waker(Waker::noop()));
}

/// Polls a future once, which is what sends a command, and says whether it is still waiting.
pub fn is_pending(future: std::pin::Pin<&mut impl Future>) -> bool {
    future.poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

/// The text of the error that a call must have returned.
#[track_caller]
pub fn refusal<T: Debug, E: Display>(result: Result<T, E>) -> String {
    match result {
        Ok(value) => panic!("expected an error, and got {value:?}"),
        Err(error) => error.to_string(),
    }
}

/// How many tasks the current runtime has.
pub fn alive_tasks() -> usize {
    runtime::Handle::current().metrics().num_alive_tasks()
}

/// A loop at this rate whose state counts the steps of "fixed", in the system "count".
pub fn counter(hz: u32) -> Builder<u64> {
    Loop::builder(0).rate(Rate::hz(hz)).system(Stage::Fixed, "count", |steps, _| *steps += 1)
}

/// A loop at this rate whose state lists the delta of each frame.
pub fn deltas(hz: u32) -> Builder<Vec<Duration>> {
    list(hz).system(Stage::After, "note", |deltas, tick| deltas.push(tick.delta()))
}

/// A loop at this rate whose state is an empty list.
pub fn list<T: Send + 'static>(hz: u32) -> Builder<Vec<T>> {
    Loop::builder(Vec::new()).rate(Rate::hz(hz))
}

/// An async system made of a closure.
pub fn awaiting<S, F>(start: impl FnMut(&mut S, &mut Tick) -> F + Send + 'static) -> impl System<S>
where
    S: Send + 'static,
    F: Future<Output = Outcome> + Send + 'static,
{
    struct Awaiting<C>(C);

    #[async_trait]
    impl<S, F, C> System<S> for Awaiting<C>
    where
        S: Send + 'static,
        F: Future<Output = Outcome> + Send + 'static,
        C: FnMut(&mut S, &mut Tick) -> F + Send + 'static,
    {
        async fn run(&mut self, state: &mut S, tick: &mut Tick) -> Outcome {
            (self.0)(state, tick).await
        }
    }

    Awaiting(start)
}

/// Work that succeeds after this long.
pub async fn takes(duration: Duration) -> Outcome {
    if !duration.is_zero() {
        time::sleep(duration).await;
    }
    Ok(())
}

/// An async system that waits this long in every run.
pub fn waits<S: Send + 'static>(duration: Duration) -> impl System<S> {
    awaiting(move |_, _| takes(duration))
}

/// An async system that waits in the frame or step of this number alone.
pub fn waits_in<S: Send + 'static>(number: u64, duration: Duration) -> impl System<S> {
    awaiting(move |_, tick| takes(if tick.number() == number { duration } else { Duration::ZERO }))
}

/// A system that does something in the frame or step of this number alone.
pub fn once_in<S>(number: u64, mut act: impl FnMut(&mut Tick) + Send) -> impl FnMut(&mut S, &mut Tick) + Send {
    move |_, tick| {
        if tick.number() == number {
            act(tick);
        }
    }
}

/// The code in the READMEs and the manual, compiled and run.
#[cfg(doctest)]
mod docs {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README.md",
        frameloop_readme: "crates/frameloop/README.md",
        core_readme: "crates/frameloop-core/README.md",
        inspect_readme: "crates/frameloop-inspect/README.md",
        cluster_readme: "crates/frameloop-cluster/README.md",
        net_readme: "crates/frameloop-net/README.md",
        actors: "docs/actors.md",
        arena: "docs/arena.md",
        cluster: "docs/cluster.md",
        inspector: "docs/inspector.md",
        network: "docs/network.md",
        observing: "docs/observing.md",
        past: "docs/past.md",
        ports: "docs/ports.md",
        replay: "docs/replay.md",
        results: "docs/results.md",
        rooms: "docs/rooms.md",
        saving: "docs/saving.md",
        server: "docs/server.md",
        testing: "docs/testing.md",
        time: "docs/time.md",
        turns: "docs/turns.md",
        upgrading: "docs/upgrading.md",
    }
}
