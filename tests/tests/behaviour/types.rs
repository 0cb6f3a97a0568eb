//! What can cross threads.

use crate::prelude::*;
use std::cell::Cell;
use std::fmt::Debug;

/// A state that is neither `Sync` nor `Debug` nor `Clone`.
struct OnlySend(Cell<u8>);

const _: () = {
    const fn shared<T: Send + Sync + Debug>() {}
    const fn cloned<T: Send + Sync + Debug + Clone>() {}
    const fn error<T: std::error::Error + Send + Sync + 'static>() {}

    cloned::<(Handle<OnlySend>, AnyHandle, WeakHandle<OnlySend>, Input<OnlySend>, Host, HostBuilder)>();
    cloned::<(Status, Health, Profile, HostStats, FrameTick, Ending, Rate, Buttons<u8>, TimerQueue<u8>)>();
    shared::<(Loop<OnlySend>, Presence, Tick, replay::Recorder, replay::Snapshot)>();
    error::<SendError<OnlySend>>();
    error::<EndError<OnlySend>>();
    error::<Error>();
    error::<Fault>();
};

#[apply(both_ways)]
async fn a_spawned_task_can_build_and_drive_a_loop_whose_state_is_only_send() -> Outcome {
    let task = tokio::spawn(async {
        let (host, input) = (Host::new(), Input::new("values", 1));
        let builder =
            Loop::builder(OnlySend(Cell::new(0))).on_input(Stage::Early, &input, |state, new, _| *state = new);
        tokio::task::yield_now().await;
        let game = builder.spawn_on(&host)?;
        input.send(OnlySend(Cell::new(7))).await?;
        game.handle().sleep(ms(100)).await?;
        host.pause_all().await?;
        game.handle().update(|state| *state.0.get_mut() += 1).await?;
        host.shutdown().await?;
        game.handle().ended().await?;
        Ok::<_, BoxError>(game.shutdown().await?.0.get())
    });
    assert_eq!(task.await??, 8);
    Ok(())
}
