//! Outputs, their readers, and finding ports from a handle.

use crate::prelude::*;

/// Sends each step's number.
fn sending(output: &Output<u64>) -> Builder<u64> {
    let sender = output.clone();
    counter(10).output(output).system(Stage::Fixed, "send", move |steps, tick| sender.send(tick, *steps))
}

/// The numbers that a reader gets up to the end, with each count of missed ones as a negative.
async fn read_all(mut reader: EventReader<u64>) -> Vec<i64> {
    let mut read = Vec::new();
    loop {
        match reader.recv().await.map_err(|error| error.missed()) {
            Ok(event) => read.push(event.number() as i64),
            Err(Some(missed)) => read.push(-(missed as i64)),
            Err(None) => return read,
        }
    }
}

#[apply(both_ways)]
async fn readers_start_where_they_like_and_get_the_last_events_and_then_the_end() -> Outcome {
    let output = Output::new("steps", 3);
    let prompt = tokio::spawn(read_all(output.read_from(0)));
    let game = sending(&output).stop_at(ms(500)).spawn()?;
    let handle = game.handle();
    game.join().await?;
    assert_eq!((prompt.await?, output.last_number()), (vec![1, 2, 3, 4, 5], 5));
    for (from, expected) in [(1, vec![-2, 3, 4, 5]), (4, vec![4, 5]), (6, vec![]), (u64::MAX, vec![])] {
        assert_eq!(read_all(output.read_from(from)).await, expected);
    }
    let status = handle.status();
    let port = &status.ports()[0];
    assert_eq!((port.kind(), port.name(), port.depth(), port.capacity()), (PortKind::Output, "steps", 3, 3));
    assert_eq!((port.refused(), status.ports().len()), (2, 1));
    Ok(())
}

#[apply(both_ways)]
async fn events_reach_readers_only_when_their_frame_ends() -> Outcome {
    let output = Output::new("steps", 8);
    let game = sending(&output).paused().async_system(Stage::After, "slow", waits(secs(2))).spawn()?;
    let (handle, mut reader) = (game.handle(), output.read_from(1));
    let (advanced, early) = tokio::join!(handle.advance(ms(200)), timeout(secs(1), reader.recv()));
    assert!(advanced.is_ok() && early.is_err());
    for number in 1..=2 {
        let event = reader.recv().await?;
        assert_eq!((event.number(), event.frame(), event.into_value()), (number, 1, number));
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_frame_of_many_events_keeps_the_bound_and_a_fault_loses_none() -> Outcome {
    let output = Output::new("steps", 2);
    let reader = tokio::spawn(read_all(output.read_from(1)));
    let game = sending(&output).paused().system(Stage::Fixed, "bad", once_in(5_000, |_| panic!("boom"))).spawn()?;
    assert!(game.handle().advance(secs(1_000)).await.is_err());
    assert_eq!(reader.await?, [-4_998, 4_999, 5_000]);
    Ok(())
}

#[apply(both_ways)]
async fn a_hand_made_tick_sends_at_once() -> Outcome {
    let output = Output::new("steps", 2);
    output.send(&mut Tick::step(7, Rate::hz(60)), 'x');
    let event = output.read_from(1).recv().await?;
    assert_eq!((event.number(), event.frame(), *event.value()), (1, 7, 'x'));
    Ok(())
}

#[apply(both_ways)]
async fn spawn_refuses_a_bad_capacity_a_repeated_name_and_a_second_loop() -> Outcome {
    let error = refusal(counter(10).output(&Output::<u8>::new("kills", 0)).spawn());
    assert_eq!(error, r#"the capacity of the output "kills" is 0, but must be from 1 to 16777216"#);
    let kills = Output::<u8>::new("kills", 1);
    assert!(refusal(counter(10).output(&kills).output(&kills).spawn()).starts_with(r#"the output name "kills""#));
    let _game = counter(10).output(&kills).spawn()?;
    assert!(matches!(
        counter(10).output(&kills).spawn().map_err(Error::from),
        Err(Error::PortInUse { kind: PortKind::Output, .. })
    ));
    Ok(())
}

#[apply(both_ways)]
async fn a_detached_loop_is_reached_through_its_host_by_names_and_types() -> Outcome {
    let (host, heard) = (Host::new(), Output::new("chat", 8));
    let builder = counter(10).name("room").output(&heard);
    let builder =
        builder.on_input(Stage::Early, &Input::new("chat", 8), move |_, line: char, tick| heard.send(tick, line));
    drop(builder.spawn_on(&host)?.detach());
    sleep(secs(1)).await;

    let room = host.find("room").ok_or("it has ended")?;
    room.input("chat")?.send('x').await?;
    let mut reader = room.output::<char>("chat")?.read_from(1);
    assert_eq!(reader.recv().await?.into_value(), 'x');
    assert_eq!(refusal(room.input::<u8>("chat")), r#"the input "chat" carries char, not u8"#);
    assert_eq!(refusal(room.output::<char>("chart")), r#"no output named "chart" (known: chat)"#);
    drop(room);
    host.shutdown().await?;
    assert_eq!(reader.recv().await.unwrap_err().missed(), None);
    Ok(())
}

#[apply(both_ways)]
async fn a_system_that_waits_for_its_own_loops_event_gets_an_error() -> Outcome {
    let output = Output::new("steps", 2);
    let reader = output.read_from(1);
    let game =
        sending(&output).async_fn(Stage::After, "read", async move |_, _| Ok(reader.clone().recv().await.map(drop)?));
    assert!(refusal(game.spawn()?.join().await).contains("a system cannot wait for one from its own loop"));
    Ok(())
}
