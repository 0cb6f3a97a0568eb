//! What a cluster needs of a loop: a keeper, a rehearsal, and whether the loop rests.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::replay::{Keeper, Snapshot};
use frameloop::{
    BoxError, Builder, EndReason, Ending, Error, Gate, Host, Input, Job, Loop, Stage, StepInput, async_trait,
};
use frameloop_tests::{Outcome, counter, ms, refusal, secs};
use tokio::time::sleep;

/// Notes each call. It takes a minute to confirm an end, and has no number for a branch after the first.
#[derive(Default)]
struct Diary(Mutex<Vec<String>>);

impl Diary {
    fn note(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl Keeper for Diary {
    async fn store(&self, snapshot: Snapshot) -> Result<(), BoxError> {
        if let Some(reason) = snapshot.end_reason() {
            self.note(format!("stored {reason:?}"));
        }
        Ok(())
    }

    async fn reserve_branch(&self, branch: u64) -> Result<(), BoxError> {
        self.note(format!("reserve {branch}"));
        if branch == 1 { Ok(()) } else { Err("no number left".into()) }
    }

    async fn confirm_end(&self, ending: &Ending, save_error: Option<&Error>) -> EndReason {
        assert!(ending.reason() != EndReason::Finished, "it cannot bear that");
        sleep(secs(60)).await;
        self.note(format!("confirmed {:?}", ending.reason()));
        if save_error.is_some() { EndReason::NotSaved } else { ending.reason() }
    }
}

fn kept<S>(builder: Builder<S>, diary: &Arc<Diary>) -> Builder<S>
where
    S: serde::Serialize + serde::de::DeserializeOwned + Send + 'static,
{
    let gate = Gate::new();
    gate.open();
    let noted = diary.clone();
    builder.kept_by(diary.clone(), &gate, secs(3_600)).on_end(move |_, ending| {
        noted.note(format!("hook {:?}", ending.reason()));
        async { Ok(()) }
    })
}

#[tokio::test(start_paused = true)]
async fn the_end_hooks_wait_for_the_keeper_and_hear_what_it_says() -> Outcome {
    let diary = Arc::default();
    let handle = kept(Loop::builder("x".repeat(100)).max_saved_bytes(10), &diary).spawn()?.detach();
    handle.stop();
    assert_eq!(handle.ended().await?.reason(), EndReason::NotSaved);
    assert_eq!(diary.lines(), ["confirmed Shutdown", "hook NotSaved"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_keeper_that_panics_confirms_no_finish() -> Outcome {
    let diary = Arc::default();
    kept(counter(60).stop_at(secs(1)), &diary).spawn()?.join().await?;
    assert_eq!(diary.lines(), ["stored Finished", "hook Abandoned"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_host_that_shuts_down_hands_a_kept_loop_over_to_its_keeper() -> Outcome {
    let diary = Arc::default();
    let host = Host::new();
    let _game = kept(counter(60), &diary).spawn_on(&host)?;
    host.shutdown().await?;
    assert_eq!(diary.lines(), ["stored HandedOver", "confirmed HandedOver", "hook HandedOver"]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_rewind_needs_a_number_for_its_branch() -> Outcome {
    let diary = Arc::default();
    let handle = kept(counter(60).paused().keep_past(secs(10)), &diary).spawn()?.handle();
    handle.advance_frames(5).await?;
    handle.rewind_to(2).await?;
    assert_eq!(handle.advance_frames(1).await?.branch(), 1);
    assert!(refusal(handle.rewind_to(1).await).contains("no number left"));
    assert_eq!((handle.status().frame(), diary.lines()), (3, vec!["reserve 1".into(), "reserve 2".into()]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_kept_match_keeps_its_own_pause_and_has_one_gate_and_one_store() -> Outcome {
    let diary = Arc::default();
    let running = counter(60).spawn()?.handle().snapshot().await?;
    assert!(!kept(counter(60).paused().restore(running), &diary).spawn()?.handle().status().is_paused());
    assert!(kept(counter(60).paused(), &diary).spawn()?.handle().status().is_paused());
    assert!(refusal(kept(counter(60), &diary).gate(&Gate::new()).spawn()).contains("remove Builder::gate"));
    let storing = counter(60).store_every(secs(1), async |_| Ok(()));
    assert!(refusal(kept(storing, &diary).spawn()).contains("remove save_every or store_every"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_ending_tells_of_a_hook_that_was_cancelled() -> Outcome {
    let handle = counter(60).on_end(|_, _| std::future::pending()).spawn()?.detach();
    handle.stop();
    assert!(matches!(handle.ended().await?.hook_error(), Some(Error::EndHook(_))));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_rehearsal_fails_where_a_restore_would_and_runs_nothing() -> Outcome {
    let runs = Arc::new(Mutex::new(0));
    let game = || {
        let runs = runs.clone();
        let job = Job::<u8, ()>::serializable("pay", 1, move |_| {
            *runs.lock().unwrap() += 1;
            std::future::pending()
        });
        let builder = Loop::builder(0_u64).paused().on_answer(Stage::Early, &job, |_, _, _, _| {});
        builder.system(Stage::Late, "ask", move |_, tick| drop(job.start(tick, 7)))
    };
    let old = game().spawn()?.handle();
    old.advance_frames(1).await?;
    let snapshot = old.snapshot().await?;

    game().restore(snapshot.clone()).rehearse()?;
    let chatty =
        || game().on_input(Stage::Early, &Input::<u8>::serializable("chat", 1), |_, _, _| {}).restore(snapshot.clone());
    assert_eq!(refusal(chatty().rehearse()), refusal(chatty().spawn()));
    sleep(secs(1)).await;
    assert_eq!(*runs.lock().unwrap(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_builder_reads_a_state_in_its_own_version() -> Outcome {
    let snapshot = Loop::builder(7_u64).game_version("v1").spawn()?.handle().snapshot().await?;
    let next = || Loop::builder(String::new()).game_version("v2");
    assert_eq!(Loop::builder(0_u64).game_version("v1").state_of(&snapshot)?, 7);
    assert_eq!(next().upgrade_from("v1", |coins: u64| format!("{coins} coins")).state_of(&snapshot)?, "7 coins");
    assert!(refusal(next().state_of(&snapshot)).contains("see Builder::upgrade_from"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_loop_rests_until_its_wake_time_unless_someone_or_something_is_at_it() -> Outcome {
    let keys = StepInput::<u8>::new("keys", 1);
    let turns = Loop::builder(()).on_demand().on_step_input("fixed", &keys, |(), _, _, _| {});
    let turns = turns.system(Stage::Late, "clock", |(), tick| {
        tick.wake_at(secs(100));
        if tick.number() == 1 {
            tick.spawn(async {
                sleep(secs(5)).await;
                Ok(())
            })
            .unwrap();
        }
    });
    let handle = turns.spawn()?.handle();
    sleep(secs(1)).await;
    assert_eq!(handle.rests_for(), None);
    sleep(secs(9)).await;
    assert_eq!(handle.rests_for(), Some(secs(90)));
    let presence = handle.enter();
    assert_eq!(handle.rests_for(), None);
    drop(presence);
    handle.pause().await?;
    assert_eq!(handle.rests_for(), Some(Duration::MAX));
    let _seat = keys.join(1)?;
    assert_eq!(handle.rests_for(), None);

    let (idle, paused) = (counter(60).idle_when_empty().spawn()?, counter(60).paused().spawn()?);
    sleep(ms(100)).await;
    assert_eq!([idle.handle().rests_for(), paused.handle().rests_for()], [Some(Duration::MAX), None]);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_on_demand_loop_does_not_rest_while_a_task_sleeps_on_it() -> Outcome {
    let handle = Loop::builder(()).on_demand().spawn()?.handle();
    let (woken, ()) = tokio::join!(handle.sleep(secs(3_600)), async {
        sleep(secs(1)).await;
        assert_eq!(handle.rests_for(), None);
    });
    woken?;
    sleep(secs(1)).await;
    assert_eq!(handle.rests_for(), Some(std::time::Duration::MAX));
    Ok(())
}
