//! What all kinds of port have in common.

use crate::prelude::*;

#[test]
fn each_shows_its_name_and_none_of_its_values() -> Outcome {
    let (input, controls, output) = (Input::new("a", 1), StepInput::<char>::new("b", 1), Output::<char>::new("c", 1));
    let job = Job::new("d", 1, async |()| Ok(()));
    assert_eq!([input.name(), controls.name(), output.name(), job.name()], ["a", "b", "c", "d"]);
    assert_eq!(
        format!("{input:?} {controls:?} {output:?} {job:?}"),
        r#"Input("a") StepInput("b") Output("c") Job("d")"#
    );

    let (seat, reader) = (controls.join(7)?, output.read_from(5));
    assert_eq!((seat.player(), seat.is_held()), (7, true));
    assert_eq!(
        format!("{seat:?} {reader:?}"),
        r#"Seat { port: "b", player: 7 } EventReader { output: "c", next: Number(5) }"#
    );

    input.try_send("secret")?;
    let error = input.try_send("secret").unwrap_err();
    assert_eq!((error.is_full(), error.is_ended(), error.kind()), (true, false, SendErrorKind::Full));
    assert_eq!(format!("{error:?}"), r#"SendError { input: "a", kind: Full, .. }"#);
    Ok(())
}

#[apply(both_ways)]
async fn all_have_ended_while_a_task_still_has_its_grace_period() -> Outcome {
    let (input, controls, output) = (Input::new("a", 2), StepInput::new("b", 1), Output::<()>::new("c", 1));
    let builder = counter(10).paused().output(&output).on_input(Stage::Early, &input, |_, (), _| {});
    let builder = builder.try_system(Stage::Late, "upload", |_, tick| Ok(tick.spawn(takes(secs(2)))?));
    let game = builder.on_step_input("fixed", &controls, |_, _, _, _| {}).spawn()?;
    game.handle().advance_frames(1).await?;
    let (share, seat) = (input.share(1), controls.join(1)?);
    share.try_send(())?;
    let ending = tokio::spawn(game.shutdown());
    sleep(secs(1)).await;

    for sent in [input.try_send(()), share.try_send(()), share.send(()).await, seat.send(1, ())] {
        assert_eq!(sent.map_err(|error| (error.is_full(), error.is_ended())), Err((false, true)));
    }
    assert_eq!(output.read_from(1).recv().await.unwrap_err().missed(), None);
    assert!(!ending.is_finished());
    Ok(ending.await?.map(drop)?)
}

#[apply(both_ways)]
async fn a_loop_that_has_ended_holds_no_request() -> Outcome {
    let job = Job::new("ranks", 3, async |_: Arc<()>| Ok(()));
    let (asker, request) = (job.clone(), Arc::new(()));
    let watched = Arc::downgrade(&request);
    let builder = counter(10).paused().on_answer(Stage::Early, &job, |_, _, _, _| {});
    let game =
        builder.try_system(Stage::Late, "ask", move |_, tick| Ok(asker.start(tick, request.clone())?)).spawn()?;
    game.handle().advance_frames(1).await?;
    assert_eq!(job.open_requests(), 1);
    game.shutdown().await?;
    assert_eq!((job.open_requests(), watched.strong_count()), (0, 0));
    Ok(())
}
