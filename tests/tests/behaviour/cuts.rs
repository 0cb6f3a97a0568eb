//! A frame that is cut short at a step.

use crate::prelude::*;

/// Step 3, at 30 ms, ends the match. Each stage notes the time that it reads, and steps of "tie" are due with it.
fn decided(hz: u32, decide: fn(&mut Tick)) -> Builder<Vec<(&'static str, u128)>> {
    let note = |name| move |log: &mut Vec<_>, tick: &mut Tick| log.push((name, tick.elapsed().as_millis()));
    list(hz)
        .schedule("play", Rate::hz(100))
        .schedule("tie", Rate::every(ms(30)))
        .system("play", "decide", once_in(3, decide))
        .system("play", "play", note("play"))
        .system("tie", "tie", note("tie"))
        .system(Stage::Late, "late", note("late"))
        .system(Stage::After, "after", note("after"))
}

const CUT: [(&str, u128); 6] = [("play", 10), ("play", 20), ("play", 30), ("tie", 30), ("late", 30), ("after", 30)];

#[apply(both_ways)]
async fn a_stop_in_a_step_cuts_the_frame_there_however_time_was_sliced() -> Outcome {
    for (hz, dropped) in [(1, 970), (10, 70), (25, 10)] {
        let game = decided(hz, Tick::stop).spawn()?;
        let handle = game.handle();
        assert_eq!(game.join().await?, CUT);
        assert_eq!((handle.status().elapsed(), handle.status().dropped()), (ms(30), ms(dropped)));
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_pause_in_a_step_cuts_the_frame_and_no_step_is_lost() -> Outcome {
    let game = decided(10, Tick::pause).spawn()?;
    sleep(secs(5)).await;
    assert_eq!(game.handle().with(Vec::clone).await?, CUT);
    assert_eq!((game.handle().status().mode(), game.handle().status().dropped()), (Mode::Paused, ms(70)));
    game.handle().resume().await?;
    sleep(ms(150)).await;
    assert_eq!(game.handle().status().elapsed(), ms(130));
    assert_eq!(game.shutdown().await?[6], ("play", 40));
    Ok(())
}

#[apply(both_ways)]
async fn the_caller_of_a_cut_advance_gets_an_error_and_nothing_is_dropped() -> Outcome {
    let stop: fn(&mut Tick) = Tick::stop;
    for (decide, why) in [(stop, "the loop is ending: it stopped itself"), (Tick::pause, "a system paused the loop")] {
        let game = decided(10, decide).paused().spawn()?;
        let error = refusal(game.handle().advance(secs(60)).await);
        assert_eq!(error, format!("the advance was cut short at 30ms of simulated time: {why}"));
        assert_eq!(game.handle().status().dropped(), ms(0));
        assert_eq!(game.shutdown().await?, CUT);
    }
    Ok(())
}

#[apply(both_ways)]
async fn an_advance_that_ends_at_the_deciding_step_is_whole() -> Outcome {
    for decide in [Tick::stop, Tick::pause] {
        let game = decided(10, decide).paused().spawn()?;
        assert_eq!(game.handle().advance(ms(30)).await?.elapsed(), ms(30));
        assert_eq!(game.shutdown().await?, CUT);
    }
    Ok(())
}

#[apply(both_ways)]
async fn outside_a_step_stop_and_pause_act_at_the_frames_end() -> Outcome {
    for stage in [Stage::Early, Stage::Late, Stage::After] {
        for (decide, mode) in [(Tick::stop as fn(&mut Tick), Mode::Ended), (Tick::pause, Mode::Paused)] {
            let game = counter(10).schedule("fixed", Rate::hz(100)).system(stage, "end", once_in(2, decide)).spawn()?;
            sleep(secs(1)).await;
            let status = game.handle().status();
            assert_eq!((status.frame(), status.dropped(), status.mode()), (2, ms(0), mode));
            assert_eq!(game.shutdown().await?, 20);
        }
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_stop_or_pause_in_a_stage_ends_advance_frames_after_that_frame() -> Outcome {
    for decide in [Tick::stop, Tick::pause] {
        let game = counter(10).paused().system(Stage::Late, "decide", once_in(4, decide)).spawn()?;
        assert!(refusal(game.handle().advance_frames(9).await).starts_with("the advance was cut short at 400ms"));
        assert_eq!(game.shutdown().await?, 4);
    }
    Ok(())
}

#[apply(both_ways)]
async fn no_frame_follows_a_stop_though_more_are_owed() -> Outcome {
    let game = deltas(20).catch_up(CatchUp::All).system(Stage::Late, "stop", once_in(2, Tick::stop)).spawn()?;
    burn(secs(10));
    assert_eq!(game.join().await?, [ms(250); 2]);
    Ok(())
}

#[apply(start_paused)]
async fn shutdown_cuts_a_long_advance_and_after_still_runs() -> Outcome {
    let game = deltas(10).paused().async_system(Stage::Fixed, "slow", waits(ms(10))).spawn()?;
    let handle = game.handle();
    let mut advance = pin!(handle.advance(secs(1_000)));
    assert!(timeout(ms(25), &mut advance).await.is_err());
    assert_eq!(game.shutdown().await?, [ms(300)]);
    let expected = "the advance was cut short at 300ms of simulated time: the loop is ending: it was shut down";
    assert_eq!(refusal(advance.await), expected);
    Ok(())
}

#[apply(start_paused)]
async fn an_endless_frame_of_a_running_loop_is_cut_when_the_grace_period_is_over() -> Outcome {
    let builder = counter(1).speed(10_000.0).schedule("fixed", Rate::hz(1_000)).grace_period(secs(2));
    let game = builder.system(Stage::Fixed, "heavy", |_, _| burn(ms(1))).spawn()?;
    let handle = game.handle();
    burn(secs(1));
    assert_eq!(game.shutdown().await?, 2_000);
    assert_eq!((handle.status().elapsed(), handle.status().dropped()), (secs(2), secs(9_998)));
    Ok(())
}

#[apply(both_ways)]
async fn stop_at_ends_at_its_very_time_however_time_was_sliced() -> Outcome {
    let timed = |hz| counter(hz).schedule("fixed", Rate::hz(100)).stop_at(ms(1_234));
    for builder in [timed(1), timed(60), timed(60).speed(7.0), timed(60).on_demand()] {
        let game = builder.spawn()?;
        let handle = game.handle();
        assert_eq!((timeout(secs(9), game.join()).await??, handle.status().elapsed()), (123, ms(1_234)));
        assert_eq!(handle.ended().await?.reason(), EndReason::Finished);
    }
    let game = timed(60).paused().spawn()?;
    assert!(refusal(game.handle().advance(secs(9)).await).starts_with("the advance was cut short at 1.234s"));
    assert_eq!(game.join().await?, 123);
    Ok(())
}

#[apply(both_ways)]
async fn a_pause_in_the_frame_that_would_reach_stop_at_does_not_end_the_loop() -> Outcome {
    let game =
        counter(10).paused().stop_at(secs(10)).system(Stage::Fixed, "pause", once_in(10, Tick::pause)).spawn()?;
    let handle = game.handle();
    assert!(matches!(handle.advance(secs(20)).await, Err(Error::AdvanceCut { by: CutBy::Pause, .. })));
    assert_eq!(handle.with(|steps| *steps).await?, 10);
    let cut = handle.advance(secs(20)).await;
    assert!(matches!(cut, Err(Error::AdvanceCut { by: CutBy::End(EndReason::Finished), .. })));
    assert_eq!(game.join().await?, 100);
    Ok(())
}

#[apply(both_ways)]
async fn an_advance_that_will_end_the_loop_may_outlast_the_grace_period() -> Outcome {
    let slow = || counter(10).paused().async_system(Stage::Fixed, "wait", waits(secs(1)));
    for builder in [slow().stop_at(secs(2)), slow().system(Stage::Early, "stop", |_, tick| tick.stop())] {
        let game = builder.spawn()?;
        game.handle().advance(secs(2)).await?;
        assert_eq!(game.join().await?, 20);
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_system_that_hangs_after_a_stop_in_an_advance_is_cancelled() -> Outcome {
    let stopping = counter(10).paused().system(Stage::Late, "stop", |_, tick| tick.stop());
    let game = stopping.async_system(Stage::After, "hang", waits(secs(3_600))).spawn()?;
    assert!(refusal(game.handle().advance(secs(1)).await).contains("after the grace period of 5s"));
    assert_eq!(game.join().await.unwrap_err().into_state(), Some(10));
    Ok(())
}
