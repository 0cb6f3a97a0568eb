//! Values that arrive while a match is being handed over, and hand-overs between processes.

use std::process::Command;

use frameloop::replay::Snapshot;
use frameloop::{BoxError, Builder, Input, Loop, Mode, Rate, Stage};
use serde::{Deserialize, Serialize, Serializer};
use tokio::time::sleep;

use crate::game::*;

#[tokio::test(start_paused = true)]
async fn a_value_that_cannot_be_saved_and_comes_at_the_last_moment_leaves_the_match_running() -> Result<(), BoxError> {
    /// Saving it sends a value to an input that has been saved already.
    struct Late(Input<u8>);
    impl Serialize for Late {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            self.0.try_send(7).ok();
            serializer.serialize_unit()
        }
    }
    impl<'de> Deserialize<'de> for Late {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            <()>::deserialize(deserializer).map(|()| Self(Input::new("nowhere", 1)))
        }
    }

    let (plain, late) = (Input::new("plain", 1), Input::serializable("late", 1));
    let live = Loop::builder(Vec::new())
        .paused()
        .on_input(Stage::Early, &plain, |seen, value, _| seen.push(value))
        .on_input(Stage::Late, &late, |seen, _, _| seen.push(0))
        .spawn()?;
    late.try_send(Late(plain.clone()))?;
    assert!(replay_error(live.handle().snapshot_and_stop().await).to_string().contains(r#"input "plain""#));
    live.handle().advance_frames(1).await?;
    plain.try_send(8)?;
    live.handle().advance_frames(1).await?;
    assert_eq!(live.shutdown().await?, [7, 0, 8]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_a_flood_every_value_is_handled_here_or_there_or_handed_back() -> Result<(), BoxError> {
    let game = |inputs: &[Input<u32>; 2]| {
        Loop::builder([Vec::new(), Vec::new()])
            .rate(Rate::hz(1_000))
            .on_input(Stage::Early, &inputs[0], |seen, value, _| seen[0].push(value))
            .on_input(Stage::Late, &inputs[1], |seen, value, _| seen[1].push(value))
    };
    let inputs = || ["a", "b"].map(|name| Input::serializable(name, 500));
    for _ in 0..10 {
        let old = inputs();
        let live = game(&old).spawn()?;
        let senders = old.map(|input| {
            tokio::spawn(async move {
                let mut sent = 0;
                while input.send(sent).await.is_ok() {
                    sent += 1;
                }
                sent
            })
        });
        sleep(ms(3)).await;
        let snapshot = live.handle().snapshot_and_stop().await?;
        assert_eq!(live.handle().status().mode(), Mode::Ended);
        let restored = game(&inputs()).paused().restore(snapshot).spawn()?;
        restored.handle().advance_frames(1).await?;
        for (seen, sender) in restored.shutdown().await?.into_iter().zip(senders) {
            assert_eq!(seen, Vec::from_iter(0..sender.await?));
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_hand_over_that_nobody_waits_for_any_more_leaves_the_match_running() -> Result<(), BoxError> {
    let live = game(&moves()).spawn()?;
    assert!(frameloop_tests::is_pending(std::pin::pin!(live.handle().snapshot_and_stop())));
    sleep(ms(100)).await;
    assert_eq!(live.handle().pause().await?.frame(), 6);
    Ok(())
}

mod v1 {
    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    pub struct Ball {
        pub position: i64,
    }

    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    pub enum Message {
        Kick { by: i64 },
    }

    pub fn game(messages: &Input<Message>) -> Builder<Ball> {
        Loop::builder(Ball::default())
            .game_version("v1")
            .schedule("physics", Rate::hz(60))
            .on_input("physics", messages, |ball, Message::Kick { by }, _| ball.position += by)
            .system("physics", "roll", |ball, _| ball.position += 1)
    }
}

/// The old version's process, which the next test starts.
#[tokio::test(start_paused = true)]
#[ignore = "a part of another test"]
async fn old_process() -> Result<(), BoxError> {
    let Some(path) = std::env::var_os("HAND_OVER_TO") else { return Ok(()) };
    let messages = Input::serializable("messages", 8);
    let live = v1::game(&messages).spawn()?;
    sleep(ms(2_005)).await;
    messages.send(v1::Message::Kick { by: 1_000 }).await?;
    Ok(live.handle().snapshot_and_stop().await?.save(path)?)
}

#[tokio::test(start_paused = true)]
async fn a_running_match_goes_from_one_version_to_the_next_in_another_process() -> Result<(), BoxError> {
    #[derive(Debug, Default, PartialEq, Deserialize)]
    struct Pitch {
        metres: i64,
        centimetres: i64,
        gusts: u32,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Message {
        Chat {
            text: String,
        },
        Kick {
            #[serde(default)]
            spin: i64,
            by: i64,
        },
    }

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let mut old = Command::new(std::env::current_exe()?);
    assert!(
        old.args(["--ignored", "--exact", "hand_over::old_process"])
            .env("HAND_OVER_TO", &path)
            .output()?
            .status
            .success()
    );

    let new = Loop::builder(Pitch::default())
        .game_version("v2")
        .upgrade_from("v1", |ball: v1::Ball| Pitch {
            metres: ball.position / 100,
            centimetres: ball.position % 100,
            gusts: 0,
        })
        .schedule("wind", Rate::hz(2))
        .schedule("physics", Rate::hz(60))
        .on_input("physics", &Input::serializable("messages", 8), |pitch, message, _| {
            if let Message::Kick { spin, by } = message {
                pitch.metres += by / 100 + spin;
            }
        })
        .system("physics", "roll", |pitch, _| pitch.centimetres += 1)
        .system("wind", "blow", |pitch, _| pitch.gusts += 1)
        .restore(Snapshot::load(&path)?)
        .spawn()?;
    sleep(ms(1_000)).await;
    let status = new.handle().pause().await?;
    assert_eq!((status.frame(), status.elapsed(), status.steps("physics")), (180, ms(3_000), Some(180)));
    assert_eq!(new.shutdown().await?, Pitch { metres: 11, centimetres: 80, gusts: 2 });
    Ok(())
}
