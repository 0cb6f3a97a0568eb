//! Loops that save themselves.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Barrier};

use frameloop::replay::Snapshot;
use frameloop::{BoxError, Builder, EndReason, Error, Host, Input, Loop, Rate, Stage};
use frameloop_tests::{alive_tasks, counter};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tokio::time::{Instant, sleep};

use crate::game::*;

/// A state that counts how often it is saved.
struct Counted(Arc<AtomicU64>);

impl Serialize for Counted {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.0.fetch_add(1, Ordering::Relaxed) + 1)
    }
}

impl<'de> Deserialize<'de> for Counted {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Arc::new(u64::deserialize(deserializer)?.into())))
    }
}

fn counted(saves: &Arc<AtomicU64>) -> Builder<Counted> {
    Loop::builder(Counted(saves.clone())).compare_saves(false)
}

#[tokio::test(start_paused = true)]
async fn a_crash_would_lose_at_most_a_period_and_the_end_loses_nothing() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let live = counter(10).save_every(ms(2_000), &path).spawn()?;
    sleep(ms(2_002)).await;
    for _ in 0..20 {
        let (saved, now) = (Snapshot::load(&path)?, live.handle().with(|steps| *steps).await?);
        assert!(now - saved.state::<u64>()? <= 21 && saved.end_reason().is_none());
        sleep(ms(500)).await;
    }
    assert_eq!((live.handle().status().dropped(), live.shutdown().await?, alive_tasks()), (ms(0), 120, 0));
    let last = Snapshot::load(&path)?;
    assert_eq!((last.state::<u64>()?, last.end_reason()), (120, Some(EndReason::Shutdown)));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_loop_is_saved_again_only_when_something_has_changed() -> Result<(), BoxError> {
    let (folder, saves, input) = (tempfile::tempdir()?, Arc::<AtomicU64>::default(), Input::serializable("moves", 4));
    let builder = counted(&saves).paused().on_input(Stage::Early, &input, |_, _: u8, _| {});
    let handle = builder.save_every(ms(1_000), folder.path().join("match.snap")).spawn()?.handle();
    let saves_in_a_while = async || {
        sleep(ms(60_000)).await;
        saves.swap(0, Ordering::Relaxed)
    };
    assert_eq!(saves_in_a_while().await, 1);
    handle.with(|_| ()).await?;
    assert_eq!(saves_in_a_while().await, 0);
    for change in 0..6 {
        match change {
            0 | 1 => input.try_send(change)?,
            2 => drop(input.clear()),
            3 => handle.update(|_| ()).await?,
            4 => drop(handle.set_speed(2.0).await?),
            _ => drop(handle.advance_frames(3).await?),
        }
        assert_eq!(saves_in_a_while().await, 1, "after change {change}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn loops_that_start_together_save_at_different_times() -> Result<(), BoxError> {
    let (folder, host, saves) = (tempfile::tempdir()?, Host::new(), Arc::<AtomicU64>::default());
    let room = |number: u32| {
        let builder = counted(&saves).rate(Rate::hz(1));
        builder.save_every(ms(10_000), folder.path().join(number.to_string())).spawn_on(&host)
    };
    let _rooms = (0..100).map(room).collect::<Result<Vec<_>, _>>()?;
    let mut counts = Vec::new();
    for _ in 0..5 {
        sleep(ms(2_001)).await;
        counts.push(saves.swap(0, Ordering::Relaxed));
    }
    assert!(counts.iter().all(|count| (18..=22).contains(count)), "{counts:?}");
    Ok(host.shutdown().await?)
}

#[tokio::test(start_paused = true)]
async fn a_periodic_save_that_fails_is_tried_again_and_the_match_goes_on() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("later/match.snap");
    assert!(counter(10).save_every(ms(0), &path).spawn().unwrap_err().to_string().contains("save_every"));
    let live = counter(10).paused().save_every(ms(1_000), &path).spawn()?;
    std::fs::remove_dir(folder.path().join("later"))?;
    sleep(ms(5_000)).await;
    let (status, health) = (live.handle().status(), live.handle().health());
    assert!(status.saved_frame().is_none() && status.save_error().unwrap().to_string().contains("later/match.snap"));
    assert!(
        health.save_error().is_some() && health.to_string().starts_with("between frames; not saved: could not save")
    );
    std::fs::create_dir(folder.path().join("later"))?;
    sleep(ms(1_002)).await;
    let (status, health) = (live.handle().status(), live.handle().health());
    assert!(status.saved_frame() == Some(0) && status.save_error().is_none() && health.save_error().is_none());
    assert_eq!((Snapshot::load(&path)?.frame(), live.shutdown().await?), (0, 0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_host_names_the_loops_that_were_not_saved() -> Result<(), BoxError> {
    let (folder, host, start) = (tempfile::tempdir()?, Host::new(), Instant::now());
    let room =
        |name: &str, path: &str| -> Builder<u64> { counter(10).name(name).save_on_end(folder.path().join(path)) };
    let hangs = async |_: &mut u64, _: &mut frameloop::Tick| std::future::pending().await;
    let gone = room("gone", "none/gone").spawn_on(&host)?;
    let _rooms = [
        room("fine", "fine"),
        room("lost", "none/lost"),
        room("hung", "hung").async_system(Stage::Late, "hang", hangs),
    ]
    .map(|room| room.spawn_on(&host).unwrap());
    std::fs::remove_dir(folder.path().join("none"))?;
    gone.shutdown().await.unwrap_err();
    sleep(ms(200)).await;

    let error = host.shutdown().await.unwrap_err();
    let Error::NotSaved { loops, .. } = &error else { panic!("{error}") };
    assert_eq!(Vec::from_iter(loops.iter().map(|(name, _)| name)), ["gone", "lost", "hung"]);
    assert!(error.to_string().contains("none/lost") && folder.path().join("fine").exists() && host.is_empty());
    assert_eq!(start.elapsed(), ms(5_200));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_save_that_was_given_up_never_lands() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.snap");
    let slow = Loop::builder("x".repeat(60 << 20)).grace_period(ms(1)).save_on_end(&path).spawn()?;
    assert!(slow.shutdown().await.unwrap_err().to_string().contains("given up"));
    Loop::builder(String::from("newer")).save_on_end(&path).spawn()?.shutdown().await?;
    // Its draft is there for as long as it is still being written.
    while folder.path().read_dir()?.count() > 1 {
        std::thread::sleep(ms(10));
    }
    assert_eq!(Snapshot::load(&path)?.state::<String>()?, "newer");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_store_gets_what_has_changed_again_after_a_failure_and_the_end_but_no_hand_over() -> Result<(), BoxError> {
    for hands_over in [false, true] {
        let (store, mut stored) = tokio::sync::mpsc::unbounded_channel();
        let failures = std::sync::atomic::AtomicU8::new(0);
        let builder = frameloop_tests::counter(10).paused().first_branch(7).store_every(ms(1_000), move |snapshot| {
            store.send((snapshot.frame(), snapshot.branch(), snapshot.end_reason().is_some())).unwrap();
            let failure = failures.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            async move {
                match failure {
                    0 => Err("no room".into()),
                    1 => panic!("a bug in the store"),
                    2 => std::future::pending().await,
                    _ => Ok(()),
                }
            }
        });
        let game = builder.spawn()?;
        sleep(ms(60_000)).await;
        game.handle().advance_frames(2).await?;
        sleep(ms(60_000)).await;
        if hands_over {
            game.handle().snapshot_and_stop().await?;
        }
        game.shutdown().await?;
        let mut expected = [vec![(0, 7, false); 4], vec![(2, 7, false)]].concat();
        expected.extend((!hands_over).then_some((2, 7, true)));
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| stored.try_recv().ok())), expected);
    }
    Ok(())
}

#[tokio::test]
async fn a_snapshot_of_a_loop_that_is_abandoned_meanwhile_does_not_reach_the_store() -> Result<(), BoxError> {
    /// The first time that it is read back, it meets the test twice.
    #[derive(Serialize)]
    struct SlowToRead(u64);
    static MEETING: Barrier = Barrier::new(2);
    static READS: AtomicU64 = AtomicU64::new(0);

    impl<'de> Deserialize<'de> for SlowToRead {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            #[derive(Deserialize)]
            struct Plain(u64);
            if READS.fetch_add(1, Ordering::Relaxed) == 0 {
                MEETING.wait();
                MEETING.wait();
            }
            Ok(Self(Plain::deserialize(deserializer)?.0))
        }
    }

    let (store, mut stored) = tokio::sync::mpsc::unbounded_channel();
    let builder = Loop::builder(SlowToRead(0)).paused().capture_state();
    let game = builder
        .store_every(ms(1), move |snapshot| std::future::ready(store.send(snapshot.frame()).map_err(Into::into)));
    let (game, meet) = (game.spawn()?, || tokio::task::spawn_blocking(|| MEETING.wait()));
    meet().await?;
    game.handle().advance_frames(5).await?;
    game.handle().abandon();
    meet().await?;
    game.join().await?;
    assert_eq!(stored.try_recv().ok(), None);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_paused_loop_is_saved_again_when_a_seat_changes() -> Result<(), BoxError> {
    let (controls, (store, mut stored)) = (crate::seats::controls(), tokio::sync::mpsc::unbounded_channel());
    let builder = crate::seats::logged(&controls);
    let _game =
        builder.store_every(ms(1_000), move |_| std::future::ready(store.send(()).map_err(Into::into))).spawn()?;
    let mut saves = async || {
        sleep(ms(10_000)).await;
        std::iter::from_fn(|| stored.try_recv().ok()).count()
    };
    assert_eq!([saves().await, saves().await], [1, 0]);
    let seat = controls.join(1)?;
    assert_eq!(saves().await, 1);
    seat.send(1, 11)?;
    assert_eq!([saves().await, saves().await], [1, 0]);
    Ok(())
}
