//! Panics, errors and timeouts, under each policy.

use crate::prelude::*;

/// Five steps a frame, of which the seventh fails.
fn failing(policy: FaultPolicy) -> Builder<Vec<&'static str>> {
    list(10)
        .on_fault(policy)
        .schedule("physics", Rate::hz(50))
        .try_system("physics", "solve", |_, tick| if tick.number() == 7 { Err("no solution".into()) } else { Ok(()) })
        .system("physics", "step", |log, _| log.push("s"))
        .system(Stage::After, "after", |log, _| log.push("A"))
}

const FAULT: &str = r#"system "solve" (schedule "physics", step 7, frame 2) failed: no solution"#;

#[apply(both_ways)]
async fn by_default_the_loop_ends_at_the_fault_and_gives_the_state_back() -> Outcome {
    let game = failing(FaultPolicy::default()).spawn()?;
    let handle = game.handle();
    assert_eq!(refusal(handle.sleep(secs(9)).await), FAULT);
    let error = game.join().await.unwrap_err();
    let Error::Fault(fault) = error.error() else { panic!("{error}") };
    assert_eq!((fault.system(), fault.place(), fault.frame(), fault.step()), ("solve", &"physics".into(), 2, Some(7)));
    assert_eq!(error.into_state().ok_or("no state")?.concat(), "sssssAs");
    assert_eq!(refusal(handle.pause().await), FAULT);
    assert_eq!(handle.ended().await?.fault().map(Fault::to_string).as_deref(), Some(FAULT));
    Ok(())
}

#[apply(both_ways)]
async fn the_pause_policy_finishes_the_frame_and_waits_for_inspection() -> Outcome {
    let game = failing(FaultPolicy::Pause).spawn()?;
    sleep(secs(1)).await;
    let status = game.handle().status();
    assert_eq!((status.mode(), status.frame(), status.faults()), (Mode::Paused, 2, 1));
    assert_eq!(status.last_fault().map(Fault::to_string).as_deref(), Some(FAULT));
    assert_eq!(game.handle().with(|log| log.concat()).await?, "sssssAssA");
    game.handle().resume().await?;
    sleep(ms(150)).await;
    assert_eq!(game.shutdown().await?.concat(), "sssssAssAsssssA");
    Ok(())
}

#[apply(both_ways)]
async fn the_continue_policy_goes_on_and_remembers_the_fault() -> Outcome {
    let game = failing(FaultPolicy::Continue).spawn()?;
    let handle = game.handle();
    sleep(ms(300)).await;
    assert_eq!(game.shutdown().await?.concat(), "sssssA".repeat(3));
    let ending = handle.ended().await?;
    assert_eq!((handle.status().faults(), ending.fault().is_some(), ending.may_be_half_updated()), (1, false, true));
    Ok(())
}

#[apply(both_ways)]
async fn the_caller_of_an_advance_hears_of_a_fault_that_stops_it() -> Outcome {
    for policy in [FaultPolicy::Stop, FaultPolicy::Pause] {
        let handle = failing(policy).paused().spawn()?.handle();
        assert_eq!(refusal(handle.advance_frames(5).await), FAULT);
        assert_eq!(handle.status().frame(), 2);
    }
    assert_eq!(failing(FaultPolicy::Continue).paused().spawn()?.handle().advance_frames(5).await?.frame(), 5);
    Ok(())
}

#[apply(both_ways)]
async fn every_kind_of_fault_is_named_in_every_place() -> Outcome {
    let places = ["stage Early", r#"schedule "fixed", step 1"#, "stage Late", "stage After"];
    for (stage, place) in Stage::ALL.into_iter().zip(places) {
        let panics_later = awaiting(|_, _| async {
            sleep(ms(1)).await;
            panic!("later")
        });
        let kinds = [
            (counter(10).system(stage, "bad", |_, tick| panic!("at {}", tick.number())), "panicked: at 1"),
            (counter(10).system(stage, "bad", |_, _| std::panic::panic_any(7)), "panicked: (no message)"),
            (counter(10).try_system(stage, "bad", |_, _| Err("one\ntwo".into())), r"failed: one\ntwo"),
            (counter(10).async_system(stage, "bad", awaiting(|_, _| async { Err("no".into()) })), "failed: no"),
            (counter(10).async_system(stage, "bad", panics_later), "panicked: later"),
            (counter(10).async_system_with_timeout(stage, "bad", ms(20), waits(ms(30))), "timed out after 20ms"),
        ];
        for (builder, cause) in kinds {
            let error = builder.spawn()?.join().await.unwrap_err();
            assert_eq!(error.to_string(), format!(r#"system "bad" ({place}, frame 1) {cause}"#));
            assert_eq!(error.into_state(), Some(u64::from(stage != Stage::Early)));
        }
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_timeout_counts_for_each_run_apart() -> Outcome {
    let game = counter(10)
        .on_fault(FaultPolicy::Continue)
        .async_system_with_timeout(Stage::Late, "in time", ms(20), waits(ms(15)))
        .async_system_with_timeout(Stage::Late, "hangs once", ms(20), waits_in(3, secs(999)))
        .spawn()?;
    sleep(secs(1)).await;
    let status = game.handle().pause().await?;
    assert_eq!((status.frame(), status.faults(), status.last_fault().map(Fault::frame)), (10, 1, Some(3)));
    Ok(())
}

#[apply(both_ways)]
async fn a_panic_in_a_closure_fails_that_call_alone() -> Outcome {
    for updates in [false, true] {
        let game = counter(10).spawn()?;
        let handle = game.handle();
        let result: Result<(), _> =
            if updates { handle.update(|_| panic!("oops")).await } else { handle.with(|_| panic!("oops")).await };
        assert_eq!(refusal(result), "the closure panicked: oops");
        sleep(secs(1)).await;
        assert_eq!((game.shutdown().await?, handle.status().faults()), (10, 0));
        assert_eq!(handle.ended().await?.may_be_half_updated(), updates);
    }
    Ok(())
}

#[apply(both_ways)]
async fn each_value_that_panics_its_handler_is_a_fault_and_holds_up_no_other() -> Outcome {
    let input = Input::<u32>::new("divisors", 8);
    let builder = list(10).on_fault(FaultPolicy::Continue).paused();
    let game = builder.on_input(Stage::Early, &input, |log, divisor, _| log.push(12 / divisor)).spawn()?;
    [1, 0, 2, 0, 3].into_iter().try_for_each(|divisor| input.try_send(divisor))?;
    let status = game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?, [12, 6, 4]);
    assert_eq!((status.faults(), status.last_fault().map(Fault::system)), (2, Some("input:divisors")));
    Ok(())
}

#[apply(both_ways)]
async fn the_chain_of_sources_leads_to_the_users_own_error() -> Outcome {
    fn kind(error: &(dyn std::error::Error + 'static)) -> Option<std::io::ErrorKind> {
        std::iter::successors(Some(error), |error| error.source())
            .find_map(|error| error.downcast_ref())
            .map(std::io::Error::kind)
    }
    let full = || BoxError::from(std::io::Error::from(std::io::ErrorKind::StorageFull));
    let faulted = counter(10).try_system(Stage::Late, "save", move |_, _| Err(full())).spawn()?;
    let (handle, faulted) = (faulted.handle(), faulted.join().await.unwrap_err());
    let hooked = counter(10).on_end(move |_, _| async move { Err(full()) }).spawn()?.shutdown().await.unwrap_err();
    let panicked = counter(10).system(Stage::Late, "bug", |_, _| panic!("boom")).spawn()?.join().await.unwrap_err();

    let full = Some(std::io::ErrorKind::StorageFull);
    assert_eq!([kind(&faulted), kind(&hooked), kind(&panicked)], [full, full, None]);
    assert_eq!(kind(handle.status().last_fault().ok_or("no fault")?), full);
    Ok(())
}
