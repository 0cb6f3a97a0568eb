//! What a rewind does to each sort of port, and to publishers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Barrier};

use frameloop::Control::*;
use frameloop::{Job, Loop, Output, Stage};
use frameloop_tests::{Outcome, apply, once_in, secs, start_paused};
use tokio::task::block_in_place;
use tokio::time::sleep;

use crate::game::*;
use crate::ports::Ladder;
use crate::seats::{controls, logged};

#[apply(start_paused)]
async fn values_that_abandoned_frames_handled_are_gone_and_those_that_wait_stay() -> Outcome {
    let moves = moves();
    let live = game(&moves).paused().keep_past(secs(10)).spawn()?;
    for value in 1..=3 {
        moves.send(value).await?;
        live.handle().advance_frames(1).await?;
    }
    moves.send(4).await?;
    live.handle().rewind_to(1).await?;
    live.handle().advance_frames(3).await?;
    assert_eq!(live.shutdown().await?.moves, [(1, 1), (4, 3)]);
    Ok(())
}

#[apply(start_paused)]
async fn seats_drop_their_buffers_and_a_holder_that_the_frame_lacked_joins_again() -> Outcome {
    let (controls, tape) = (controls(), Tape::default());
    let live = logged(&controls).keep_past(secs(10)).record(&tape.recorder()).spawn()?;
    let (handle, early, leaver) = (live.handle(), controls.join(1)?, controls.join(3)?);
    early.send(2, 12)?;
    handle.advance_frames(4).await?;
    let late = controls.join(2)?;
    leaver.leave();
    handle.advance_frames(4).await?;
    early.send(10, 110)?;

    handle.rewind_to(2).await?;
    late.send(4, 24)?;
    handle.advance_frames(70).await?;
    assert_eq!(early.timing().branch(), 1);
    let log = live.shutdown().await?;
    let expected = [
        (1, 1, Joined),
        (1, 3, Joined),
        (2, 1, Fresh(12)),
        (3, 1, Repeated(12)),
        (3, 2, Joined),
        (4, 1, Repeated(12)),
        (4, 2, Fresh(24)),
        (5, 2, Repeated(24)),
        (6, 2, Repeated(24)),
        (62, 3, Left),
    ];
    assert_eq!(log, expected);

    let mut replay = logged(&crate::seats::controls()).replay(tape.recording())?;
    replay.run().await?;
    assert_eq!(replay.into_loop().shutdown().await?, expected);
    Ok(())
}

#[apply(start_paused)]
async fn a_branch_starts_open_requests_again_and_reuses_no_number_of_an_event() -> Outcome {
    let (ladder, tape) = (Ladder::new(), Tape::default());
    let live = ladder.builder().keep_past(secs(10)).record(&tape.recorder()).spawn()?;
    let handle = live.handle();
    sleep(ms(1_010)).await;
    handle.pause().await?;
    let (runs, mut reader) = (ladder.runs.load(Ordering::Relaxed), ladder.steps.read_from(11));

    handle.rewind_to(2).await?;
    sleep(secs(1)).await;
    assert_eq!(
        (ladder.ranks.open_requests(), ladder.runs.load(Ordering::Relaxed)),
        (2, runs),
        "no work before a branch"
    );
    assert_eq!((ladder.steps.last_number(), ladder.views.borrow().last()), (10, Some(&2)));

    handle.resume().await?;
    let event = reader.recv().await?;
    assert_eq!((event.number(), event.frame(), event.branch()), (11, 3, 1));
    sleep(ms(250)).await;
    let ranks = live.shutdown().await?;
    let mut answers = ranks.answers.clone();
    answers.sort_by_key(|(request, ..)| *request);
    assert_eq!((answers, &ranks.refused), (vec![(1, Ok(2), 5), (2, Ok(4), 5)], &vec![3, 4]));

    let mut replay = Ladder::new().builder().replay(tape.recording())?;
    replay.run().await?;
    assert_eq!(replay.into_loop().shutdown().await?, ranks);
    Ok(())
}

#[apply(start_paused)]
async fn a_look_at_the_past_and_back_loses_no_answer() -> Outcome {
    let ladder = Ladder::new();
    let live = ladder.builder().keep_past(secs(10)).spawn()?;
    sleep(ms(1_010)).await;
    live.handle().pause().await?;
    for frame in [3, 10] {
        live.handle().rewind_to(frame).await?;
    }
    assert_eq!(live.handle().resume().await?.branch(), 0);
    sleep(ms(400)).await;
    let answered = Vec::from_iter(live.shutdown().await?.answers.iter().map(|(request, ..)| *request));
    assert_eq!(answered, [1, 2, 4, 5, 7, 8, 10, 11]);
    Ok(())
}

#[apply(start_paused)]
async fn a_snapshot_of_a_rewound_loop_has_no_seat_that_only_the_future_had_and_nobody_holds() -> Outcome {
    let controls = controls();
    let live = logged(&controls).keep_past(secs(10)).spawn()?;
    live.handle().advance_frames(4).await?;
    let (_held, dropped) = (controls.join(1)?, controls.join(2)?);
    live.handle().advance_frames(4).await?;
    drop(dropped);
    for (frame, players) in [(2, vec![1]), (8, vec![1, 2])] {
        live.handle().rewind_to(frame).await?;
        let restored = logged(&crate::seats::controls()).restore(live.handle().snapshot().await?).spawn()?;
        assert_eq!(Vec::from_iter(restored.handle().seats().iter().map(|seat| seat.player())), players);
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_player_who_joins_anew_has_used_no_value_also_after_a_rewind() -> Outcome {
    for has_been_left in [false, true] {
        let controls = controls();
        let live = logged(&controls).keep_past(secs(10)).spawn()?;
        let (handle, first) = (live.handle(), controls.join(7)?);
        first.send(2, 20)?;
        handle.advance_frames(2).await?;
        first.leave();
        let last = handle.advance_frames(has_been_left.into()).await?.frame();

        let second = controls.join(7)?;
        handle.rewind_to(last).await?;
        second.send(1, 10)?;
        handle.advance_frames(1).await?;
        assert!(live.shutdown().await?.ends_with(&[(last + 1, 7, Joined), (last + 1, 7, Late(10))]));
    }
    Ok(())
}

#[apply(start_paused)]
async fn events_keep_their_branches_through_a_snapshot() -> Outcome {
    let game = |events: &Output<()>| {
        let sender = events.clone();
        let builder = Loop::builder(()).paused().keep_past(secs(10)).output(events);
        builder.system(Stage::Late, "send", move |(), tick| sender.send(tick, ()))
    };
    let (old, events) = (game(&Output::serializable("events", 8)).spawn()?, Output::serializable("events", 8));
    for _ in 0..3 {
        old.handle().advance_frames(2).await?;
        old.handle().rewind_to(0).await?;
    }
    let _new = game(&events).restore(old.handle().snapshot_and_stop().await?).spawn()?;
    let mut reader = events.read_from(1);
    for branch in [0, 0, 1, 1, 2, 2] {
        assert_eq!(reader.recv().await?.branch(), branch);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn work_that_finishes_while_its_branch_is_dropped_has_no_answer() -> Outcome {
    let (meeting, attempts) = (Arc::new(Barrier::new(2)), AtomicU64::new(0));
    let in_work = meeting.clone();
    let job = Job::serializable("work", 1, move |()| {
        let attempt = attempts.fetch_add(1, Ordering::Relaxed);
        if attempt == 0 {
            block_in_place(|| (in_work.wait(), in_work.wait()));
        }
        async move { if attempt == 0 { Ok(()) } else { std::future::pending().await } }
    });
    let asker = job.clone();
    let builder = Loop::builder(0).paused().grace_period(ms(1)).keep_past(secs(10));
    let builder = builder.on_answer(Stage::Early, &job, |answers, (), _, _| *answers += 1);
    let live = builder.system(Stage::Late, "ask", once_in(1, move |tick| asker.start(tick, ()).unwrap())).spawn()?;
    live.handle().advance_frames(2).await?;
    meeting.wait();
    live.handle().rewind_to(1).await?;
    live.handle().advance_frames(1).await?;
    meeting.wait();
    sleep(ms(20)).await;
    live.handle().advance_frames(1).await?;
    assert_eq!((job.open_requests(), live.shutdown().await?), (1, 0));
    Ok(())
}
