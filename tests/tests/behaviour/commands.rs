//! When a command acts, and that it always gets an answer.

use crate::prelude::*;

#[apply(both_ways)]
async fn a_frame_that_is_due_runs_before_a_command() -> Outcome {
    let host = Host::new();
    for game in [counter(60).spawn()?, counter(60).spawn_on(&host)?] {
        let before = game.handle().with(|steps| *steps).await?;
        burn(secs(1) / 10);
        assert_eq!(game.handle().with(|steps| *steps).await?, before + 6);
    }
    let game = counter(60).spawn()?;
    sleep(secs(1)).await;
    assert_eq!(game.handle().with(|steps| *steps).await?, 60);
    Ok(())
}

#[apply(both_ways)]
async fn a_command_waits_for_the_frame_under_way_and_status_does_not() -> Outcome {
    let game = list(10)
        .system(Stage::Early, "early", |log, _| log.push("early"))
        .async_system(Stage::Late, "slow", waits(ms(50)))
        .system(Stage::After, "after", |log, _| log.push("after"))
        .spawn()?;
    sleep(ms(120)).await;
    assert_eq!(game.handle().status().frame(), 0);
    game.handle().update(|log| log.push("update")).await?;
    assert_eq!(game.handle().status().frame(), 1);
    assert_eq!(game.shutdown().await?, ["early", "after", "update"]);
    Ok(())
}

#[apply(both_ways)]
async fn far_more_commands_than_the_queue_holds_are_all_served_in_order() -> Outcome {
    let game = list(10).async_system(Stage::Late, "slow", waits_in(1, secs(1))).spawn()?;
    sleep(ms(150)).await;
    let mut callers = tokio::task::JoinSet::new();
    for number in 0..500 {
        let handle = game.handle();
        callers.spawn(async move { handle.update(move |log| log.push(number)).await });
    }
    callers.join_all().await.into_iter().collect::<Result<(), _>>()?;
    assert_eq!(game.shutdown().await?, Vec::from_iter(0..500));
    Ok(())
}

#[apply(both_ways)]
async fn a_stop_does_not_queue_behind_commands_and_each_of_them_is_answered() -> Outcome {
    let game = counter(10).grace_period(secs(1)).async_system(Stage::Late, "hang", waits(secs(999))).spawn()?;
    sleep(ms(150)).await;
    let mut callers = tokio::task::JoinSet::new();
    for _ in 0..200 {
        let handle = game.handle();
        callers.spawn(async move { refusal(handle.pause().await) });
    }
    sleep(ms(10)).await;
    let start = Instant::now();
    let error = refusal(game.shutdown().await);
    assert_eq!(callers.join_all().await, vec![error; 200]);
    assert_eq!(start.elapsed().as_secs(), 1);
    Ok(())
}

#[apply(both_ways)]
async fn a_dropped_command_acts_in_full_if_it_was_sent_and_frees_its_room() -> Outcome {
    let game = counter(10).paused().spawn()?;
    let handle = game.handle();
    drop(handle.resume());
    for round in 1..=100 {
        assert!(is_pending(pin!(handle.advance(secs(1)))));
        assert_eq!(handle.pause().await?.steps("fixed"), Some(round * 10));
    }
    Ok(())
}

#[apply(both_ways)]
async fn every_command_fails_at_once_on_an_ended_loop() -> Outcome {
    let game = counter(10).spawn()?;
    let handle = game.handle();
    game.shutdown().await?;
    let start = Instant::now();
    let errors = [
        refusal(handle.pause().await),
        refusal(handle.resume().await),
        refusal(handle.set_rate(Rate::hz(1)).await),
        refusal(handle.set_speed(1.0).await),
        refusal(handle.set_schedule_rate("fixed", Rate::hz(1)).await),
        refusal(handle.set_system_enabled("count", false).await),
        refusal(handle.advance(secs(1)).await),
        refusal(handle.advance_frames(1).await),
        refusal(handle.advance_steps("fixed", 1).await),
        refusal(handle.with(|_| ()).await),
        refusal(handle.update(|_| ()).await),
        refusal(handle.sleep(secs(1)).await),
    ];
    assert_eq!(errors, ["the loop has ended: it was shut down"; 12]);
    assert_eq!((start.elapsed(), handle.status().mode()), (ms(0), Mode::Ended));
    Ok(())
}

#[derive(Default)]
struct Selfish {
    own: WeakHandle<Self>,
    refused: Vec<bool>,
}

struct AsksItself;

#[async_trait]
impl System<Selfish> for AsksItself {
    async fn run(&mut self, state: &mut Selfish, _: &mut Tick) -> Outcome {
        let own = state.own.upgrade().ok_or("no handle")?;
        // The second round runs after the loop has left its batch.
        for _ in 0..2 {
            let errors = [own.pause().await.err(), own.sleep(ms(1)).await.err(), own.ended().await.err()];
            state.refused.extend(errors.map(|error| matches!(error, Some(Error::OwnLoop { .. }))));
            sleep(ms(1)).await;
        }
        Ok(())
    }
}

#[apply(both_ways)]
async fn a_system_that_awaits_its_own_loop_gets_an_error() -> Outcome {
    let game = Loop::builder(Selfish::default()).paused().async_system(Stage::Late, "ask", AsksItself).spawn()?;
    let own = game.handle().downgrade();
    game.handle().update(|state| state.own = own).await?;
    game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?.refused, [true; 6]);
    Ok(())
}

#[apply(both_ways)]
async fn a_system_may_await_another_loop_on_the_same_actors() -> Outcome {
    let host = Host::new();
    let follower = counter(10).paused().spawn_on(&host)?;
    let handle = follower.handle();
    let drive = awaiting(move |_, _| {
        let handle = handle.clone();
        async move { Ok(handle.advance_frames(2).await.map(drop)?) }
    });
    let leader = counter(10).async_system(Stage::Fixed, "drive", drive).spawn_on(&host)?;
    sleep(secs(1)).await;
    assert_eq!((leader.shutdown().await?, follower.shutdown().await?), (10, 20));
    Ok(())
}

#[apply(both_ways)]
async fn a_timeout_breaks_a_cycle_between_two_loops() -> Outcome {
    let waits_for_other = || {
        let ask = awaiting(|other: &mut WeakHandle<dyn std::any::Any>, _| {
            let other = other.upgrade();
            async move { Ok(other.ok_or("no handle")?.resume().await.map(drop)?) }
        });
        Loop::builder(WeakHandle::default()).async_system_with_timeout(Stage::Late, "ask", secs(1), ask).spawn()
    };
    let (first, second) = (waits_for_other()?, waits_for_other()?);
    for (game, other) in [(&first, &second), (&second, &first)] {
        let other = other.handle().erase().downgrade();
        game.handle().update(|state| *state = other).await?;
    }
    assert_eq!(refusal(first.join().await), r#"system "ask" (stage Late, frame 1) timed out after 1s"#);
    Ok(())
}

#[apply(both_ways)]
async fn erased_handles_control_loops_of_any_type() -> Outcome {
    let (numbers, letters) = (counter(10).name("numbers").spawn()?, list::<char>(20).name("letters").spawn()?);
    let all: [AnyHandle; 2] = [numbers.handle().erase(), letters.handle().into()];
    sleep(secs(1)).await;
    assert_eq!((all[0].pause().await?.frame(), all[1].pause().await?.frame()), (10, 20));
    assert_eq!((all[0].name(), all[1].status().name()), ("numbers", "letters"));
    assert_eq!(all[0].downcast::<u64>().ok_or("the wrong type")?.with(|steps| *steps).await?, 10);
    assert!(all[1].downcast::<u64>().is_none());
    Ok(())
}
