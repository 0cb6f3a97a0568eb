//! What no public call can bring about: an actor that panics.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Builder, Host, Loop};
use crate::model::{EndReason, Error, Stage, SystemId};
use crate::sim::{Listener, SimEvent};

/// The actors trust listeners not to panic, so this one takes down whatever has run this system, or else the actor of Early.
struct Bomb(Option<SystemId>);

impl Listener for Bomb {
    fn hear(&mut self, event: &mut SimEvent<'_>) {
        match event {
            SimEvent::FrameBegan(_) => assert!(self.0.is_some(), "boom"),
            SimEvent::SystemRan { system, .. } => assert!(self.0 != Some(*system), "boom"),
            _ => {}
        }
    }
}

fn counter() -> Builder<u64> {
    Loop::builder(0).system(Stage::Fixed, "count", |steps, _| *steps += 1)
}

#[tokio::test(start_paused = true)]
async fn when_an_actor_panics_its_loops_end_with_their_states_and_the_host_goes_on() {
    for victim in ["control", "early", "stage", "task"] {
        let host = Host::new();
        let waits = async |_: &mut u64, _: &mut _| {
            sleep(Duration::from_millis(1)).await;
            Ok(())
        };
        let first = if victim == "task" { counter().async_system(Stage::After, "wait", waits) } else { counter() };
        let games = [first, counter(), counter(), counter()].map(|builder| builder.spawn_on(&host).unwrap());
        sleep(Duration::from_millis(1_005)).await;

        let planted = games[0]
            .handle()
            .call("test", move |sim, _| {
                assert!(victim != "control", "boom");
                let system = SystemId::of(if victim == "task" { "wait" } else { "count" });
                sim.add_listener(Bomb(Some(system).filter(|_| victim != "early")));
                Ok(())
            })
            .await;
        assert_eq!(planted.is_ok(), victim != "control");
        sleep(Duration::from_millis(1_000)).await;
        assert_eq!(host.len(), 0);

        let later = [counter(), counter(), counter()].map(|builder| builder.spawn_on(&host).unwrap());
        sleep(Duration::from_millis(1_000)).await;
        timeout(Duration::from_secs(1), host.shutdown()).await.unwrap().unwrap();
        for game in later {
            assert_eq!(game.join().await.unwrap(), 60);
        }
        for game in games {
            let (handle, error) = (game.handle(), game.join().await.unwrap_err());
            assert!(matches!(error.error(), Error::Ended { reason: EndReason::ActorPanicked }), "{error}");
            assert!(matches!(error.into_state(), Some(60 | 61)), "{victim}");
            assert_eq!(handle.pause().await.unwrap_err().to_string(), "the loop has ended: one of its actors panicked");
        }
        sleep(Duration::from_millis(1)).await;
        assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    }
}
