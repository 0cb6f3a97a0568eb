//! Slow work whose answer comes back in a known step.

use crate::prelude::*;

/// Each request with its answer, and the step that handled it.
type Answers = Vec<(u64, Result<u64, JobError>, u64)>;

/// Takes as many milliseconds as it is asked for. It fails for 1, and panics for 2.
fn slow(limit: usize) -> Job<u64, u64> {
    Job::new("slow", limit, |millis| async move {
        sleep(ms(millis)).await;
        assert!(millis != 2, "two");
        if millis == 1 { Err("one\nline".into()) } else { Ok(millis * 2) }
    })
}

/// Makes these requests in the first step at 10 Hz, whether or not there is room.
fn asking(job: &Job<u64, u64>, requests: &'static [u64]) -> Builder<Answers> {
    let asker = job.clone();
    list(10)
        .on_answer(Stage::Fixed, job, |answers, request, answer, tick| answers.push((request, answer, tick.number())))
        .system(Stage::Fixed, "ask", once_in(1, move |tick| requests.iter().for_each(|ms| _ = asker.start(tick, *ms))))
}

#[apply(both_ways)]
async fn each_request_gets_one_answer_and_no_failure_is_a_fault() -> Outcome {
    let game = asking(&slow(8).with_timeout(ms(450)), &[9_000, 250, 1, 2, 50]).spawn()?;
    sleep(secs(20)).await;
    assert_eq!(game.handle().status().faults(), 0);
    let expected = [
        (1, Err(JobError::Failed(r"one\nline".into())), 2),
        (2, Err(JobError::Panicked("two".into())), 2),
        (50, Ok(100), 2),
        (250, Ok(500), 4),
        (9_000, Err(JobError::TimedOut(ms(450))), 6),
    ];
    assert_eq!(game.shutdown().await?, expected);
    Ok(())
}

#[apply(both_ways)]
async fn work_goes_on_in_a_pause_and_its_request_is_open_until_the_answer_is_handled() -> Outcome {
    let job = slow(2);
    let game = asking(&job, &[10, 20, 30]).paused().spawn()?;
    game.handle().advance_frames(1).await?;
    sleep(secs(1)).await;
    let status = game.handle().status();
    let port = &status.ports()[0];
    assert_eq!((port.kind(), port.depth(), port.refused(), status.ports().len()), (PortKind::Job, 2, 1, 1));
    game.handle().advance_frames(1).await?;
    assert_eq!(job.open_requests(), 0);
    assert_eq!(game.shutdown().await?, [(10, Ok(20), 2), (20, Ok(40), 2)]);
    Ok(())
}

#[apply(both_ways)]
async fn a_handler_can_start_its_own_job_again_at_a_limit_of_one() -> Outcome {
    let (job, mut tick) = (slow(1), Tick::step(1, Rate::hz(10)));
    let (first, again) = (job.clone(), job.clone());
    let game = list(10)
        .system(Stage::Early, "ask", once_in(1, move |tick| _ = first.start(tick, 10)))
        .try_on_answer(Stage::Fixed, &job, move |frames, request, _, tick| {
            frames.push(tick.frame());
            Ok(again.start(tick, request)?)
        })
        .stop_at(ms(400))
        .spawn()?;
    assert_eq!(game.join().await?, [2, 3, 4]);

    let by_hand = slow(1);
    by_hand.start(&mut tick, 5)?;
    let refused = by_hand.start(&mut tick, 6).unwrap_err();
    assert_eq!(
        (refused.is_full(), refused.kind(), refused.into_inner(), by_hand.open_requests()),
        (true, SendErrorKind::Full, 6, 1)
    );
    Ok(())
}

#[apply(both_ways)]
async fn an_answer_brings_an_on_demand_loop_a_frame() -> Outcome {
    let job = slow(1);
    let asker = job.clone();
    let builder = list(10).on_demand().on_answer(Stage::Early, &job, |seen, _, _, tick| seen.push(tick.frame()));
    let game = builder.system(Stage::Late, "ask", once_in(1, move |tick| _ = asker.start(tick, 5_000))).spawn()?;
    game.handle().request_frame();
    sleep(secs(4)).await;
    assert_eq!(game.handle().status().frame(), 1);
    sleep(secs(60)).await;
    assert_eq!((game.handle().status().frame(), game.shutdown().await?), (2, vec![2]));
    Ok(())
}

#[apply(start_paused)]
async fn an_ending_loop_gives_work_the_grace_period_and_leaves_no_task() -> Outcome {
    for (requests, waited) in [(&[2_000][..], ms(1_950)), (&[60_000], secs(5))] {
        let game = asking(&slow(1), requests).spawn()?;
        sleep(ms(150)).await;
        let began = Instant::now();
        assert_eq!(game.shutdown().await?, []);
        assert_eq!((began.elapsed(), alive_tasks()), (waited, 0));
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_job_with_no_handler_hands_the_request_back() -> Outcome {
    let job = slow(1);
    let game = counter(10).try_system(Stage::Fixed, "ask", move |_, tick| Ok(job.start(tick, 5)?)).spawn()?;
    assert!(refusal(game.join().await).contains(r#"the job "slow" has no handler in this loop"#));
    Ok(())
}

#[apply(real_time)]
async fn blocking_work_holds_no_frame_and_its_panic_is_an_answer() -> Outcome {
    let gate = Arc::new(std::sync::Barrier::new(2));
    let waiter = gate.clone();
    let job = Job::blocking("search", 2, move |request: u64| {
        assert!(request != 2, "two");
        waiter.wait();
        Ok(request)
    });
    let game = asking(&job, &[7, 2]).rate(Rate::hz(200)).spawn()?;
    game.handle().wait_for(|status| status.frame() > 3 && status.ports()[0].depth() == 1).await?;
    tokio::task::spawn_blocking(move || gate.wait()).await?;
    game.handle().wait_for(|status| status.ports()[0].depth() == 0).await?;
    let answers = Vec::from_iter(game.shutdown().await?.into_iter().map(|(_, answer, _)| answer));
    assert_eq!(answers, [Err(JobError::Panicked("two".into())), Ok(7)]);
    Ok(())
}

#[apply(real_time)]
async fn blocking_work_that_times_out_takes_no_more_threads_than_the_limit() -> Outcome {
    let (hang, (began, mut threads)) = (Arc::new(tokio::sync::RwLock::new(())), mpsc::unbounded_channel());
    let hanging = hang.clone().write_owned().await;
    let job = Job::blocking("hung", 2, move |()| {
        began.send(())?;
        drop(hang.blocking_read());
        Ok(())
    });
    let asker = job.clone().with_timeout(ms(1));
    let builder =
        Loop::builder(0).rate(Rate::hz(200)).system(Stage::Late, "ask", move |_, tick| _ = asker.start(tick, ()));
    let builder =
        builder.on_answer(Stage::Early, &job, |timeouts, (), answer, _| *timeouts += u32::from(answer.is_err()));
    let game = builder
        .system(Stage::After, "end", |timeouts, tick| {
            if *timeouts >= 10 {
                tick.stop()
            }
        })
        .spawn()?;
    game.join().await?;
    assert_eq!([threads.recv().await, threads.recv().await, threads.try_recv().ok()], [Some(()), Some(()), None]);
    drop(hanging);
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_answer_that_comes_while_its_handler_runs_waits_for_the_next_frame() -> Outcome {
    let job = Job::new("echo", 1, async |()| Ok(()));
    let (first, again) = (job.clone(), job.clone());
    let builder = list(10).paused().on_answer(Stage::Early, &job, move |frames, (), _, tick| {
        frames.push(tick.frame());
        if frames.len() == 1 {
            again.start(tick, ()).unwrap();
            tokio::task::block_in_place(|| std::thread::sleep(ms(20)));
        }
    });
    let game = builder.system(Stage::Late, "ask", once_in(1, move |tick| first.start(tick, ()).unwrap())).spawn()?;
    while game.handle().with(Vec::len).await? < 2 {
        game.handle().advance_frames(1).await?;
    }
    let frames = game.shutdown().await?;
    assert!(frames[0] < frames[1], "{frames:?}");
    Ok(())
}
