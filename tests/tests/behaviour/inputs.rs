//! Inputs, their bounds and their shares.

use crate::prelude::*;

fn collecting(place: impl Into<Place>, input: &Input<u32>) -> Builder<Vec<u32>> {
    list(10).on_input(place, input, |seen, value, _| seen.push(value))
}

#[apply(both_ways)]
async fn a_full_input_hands_values_back_and_counts_them() -> Outcome {
    let input = Input::new("moves", 128);
    let game = collecting(Stage::Fixed, &input).spawn()?;
    let refused = Vec::from_iter((0..300).filter_map(|value| input.try_send(value).err()));
    assert!(refused.iter().all(|error| error.is_full() && error.kind() == SendErrorKind::Full));
    assert_eq!(Vec::from_iter(refused.into_iter().map(SendError::into_inner)), Vec::from_iter(128..300));
    let status = game.handle().status();
    let moves = &status.ports()[0];
    assert_eq!((moves.name(), moves.capacity(), moves.depth(), moves.refused()), ("moves", 128, 128, 172));
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, Vec::from_iter(0..128));
    Ok(())
}

#[apply(both_ways)]
async fn send_waits_for_room_and_keeps_the_order() -> Outcome {
    let input = Input::new("moves", 2);
    let game =
        list(10).on_input(Stage::Early, &input, |seen, value, tick| seen.push((value, tick.number()))).spawn()?;
    for value in 0..5 {
        input.send(value).await?;
    }
    sleep(secs(1)).await;
    assert_eq!(game.handle().status().ports()[0].refused(), 0);
    assert_eq!(game.shutdown().await?, [(0, 1), (1, 1), (2, 2), (3, 2), (4, 3)]);
    Ok(())
}

#[apply(both_ways)]
async fn a_handler_takes_what_is_queued_at_that_moment_and_no_more() -> Outcome {
    let input = Input::<u32>::new("echo", 4);
    let again = input.clone();
    let echo = move |seen: &mut Vec<_>, value, tick: &mut Tick| {
        seen.push((value, tick.number()));
        again.try_send(value + 1).unwrap();
    };
    let game = list(10).paused().on_input(Stage::Fixed, &input, echo).spawn()?;
    input.try_send(10)?;
    game.handle().advance(ms(50)).await?;
    assert_eq!(input.waiting(), 1);
    game.handle().advance(ms(250)).await?;
    assert_eq!(game.shutdown().await?, [(10, 1), (11, 2), (12, 3)]);
    Ok(())
}

#[apply(both_ways)]
async fn a_value_can_carry_a_reply_channel_which_closes_if_the_loop_ends_first() -> Outcome {
    let asks = Input::<oneshot::Sender<u64>>::new("asks", 1);
    let game = counter(10).on_input(Stage::Late, &asks, |steps, reply, _| reply.send(*steps).unwrap()).spawn()?;
    let (reply, answer) = oneshot::channel();
    asks.send(reply).await?;
    assert_eq!(answer.await?, 1);
    let (reply, answer) = oneshot::channel();
    asks.send(reply).await?;
    game.shutdown().await?;
    assert!(answer.await.is_err());
    Ok(())
}

#[apply(both_ways)]
async fn the_end_of_the_loop_hands_values_back_to_waiting_and_later_senders() -> Outcome {
    let input = Input::new("moves", 1);
    let (game, client) = (collecting(Stage::Early, &input).paused().spawn()?, input.share(1));
    client.try_send(1)?;
    let (for_room, for_share, ended) = tokio::join!(biased; input.send(2), client.send(3), game.shutdown());
    assert_eq!(ended?, [0_u32; 0]);
    let errors = [for_room, for_share, input.try_send(4), client.send(5).await].map(Result::unwrap_err);
    assert_eq!(errors.map(|error| (error.is_ended(), error.into_inner())), [2, 3, 4, 5].map(|value| (true, value)));
    assert_eq!(input.try_send(6).unwrap_err().kind(), SendErrorKind::Ended);
    Ok(())
}

#[apply(both_ways)]
async fn values_wait_through_a_pause_hold_up_no_command_and_can_be_cleared() -> Outcome {
    let input = Input::new("moves", 2);
    let game = collecting(Stage::Early, &input).paused().spawn()?;
    (1..=2).try_for_each(|value| input.try_send(value))?;
    let mut third = pin!(input.send(3));
    assert!(timeout(secs(5), &mut third).await.is_err());
    assert_eq!(game.handle().with(Vec::len).await?, 0);
    assert_eq!(input.clear(), [1, 2]);
    third.await?;
    game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?, [3]);
    Ok(())
}

#[apply(both_ways)]
async fn a_chatty_client_cannot_crowd_out_the_rest() -> Outcome {
    let input = Input::new("moves", 8);
    let game = collecting(Stage::Early, &input).paused().spawn()?;
    let (chatty, quiet) = (input.share(3), input.share(3));
    assert_eq!((0..100).filter(|value| chatty.clone().try_send(*value).is_ok()).count(), 3);
    assert!(timeout(secs(1), chatty.send(99)).await.is_err());
    quiet.try_send(50)?;
    assert_eq!(game.handle().advance_frames(1).await?.ports()[0].refused(), 97);
    assert_eq!((10..20).filter(|value| chatty.try_send(*value).is_ok()).count(), 3);
    game.handle().advance_frames(1).await?;
    assert_eq!(game.shutdown().await?, [0, 1, 2, 50, 10, 11, 12]);
    Ok(())
}

#[apply(both_ways)]
async fn a_refused_or_abandoned_send_uses_up_none_of_a_share() -> Outcome {
    let input = Input::new("moves", 1);
    let client = input.share(1);
    input.try_send(1)?;
    assert!(client.try_send(2).is_err());
    assert!(timeout(secs(1), client.send(3)).await.is_err());
    assert_eq!(input.clear(), [1]);
    client.try_send(4)?;
    assert_eq!(input.clear(), [4]);
    Ok(())
}

#[apply(both_ways)]
async fn inputs_of_several_types_each_have_their_own_capacity_and_place() -> Outcome {
    let (moves, chat) = (Input::<u32>::new("moves", 1), Input::<&str>::new("chat", 2));
    let game = list(10)
        .on_input(Stage::Late, &moves, |log, value, _| log.push(value.to_string()))
        .on_input(Stage::Early, &chat, |log, line, _| log.push(line.to_string()))
        .spawn()?;
    assert_eq!([moves.try_send(1).is_ok(), moves.try_send(2).is_ok()], [true, false]);
    assert_eq!(["a", "b", "c"].map(|line| chat.try_send(line).is_ok()), [true, true, false]);
    sleep(ms(100)).await;
    assert_eq!(game.shutdown().await?, ["a", "b", "1"]);
    Ok(())
}

#[apply(both_ways)]
async fn a_system_cannot_wait_for_room_in_its_own_input() -> Outcome {
    let input = Input::new("moves", 1);
    let own = input.clone();
    let floods = awaiting(move |_, _| {
        let own = own.clone();
        async move {
            own.send(1).await?;
            Ok(own.send(2).await?)
        }
    });
    let game = collecting(Stage::Early, &input).async_system(Stage::Late, "flood", floods).spawn()?;
    assert!(refusal(game.join().await).ends_with("a system cannot wait for room in an input of its own loop"));
    Ok(())
}

#[apply(both_ways)]
async fn spawn_refuses_an_input_in_use_and_harms_no_input() -> Outcome {
    let (taken, free) = (Input::new("taken", 4), Input::new("free", 4));
    let owner = collecting(Stage::Early, &taken).spawn()?;
    free.try_send(1)?;
    let greedy = collecting(Stage::Early, &free).on_input(Stage::Late, &taken, |_, _, _| {});
    assert!(refusal(greedy.spawn()).starts_with(r#"the input "taken" is already in use"#));
    let second = collecting(Stage::Early, &free).spawn()?;
    taken.try_send(2)?;
    sleep(ms(100)).await;
    assert_eq!((second.shutdown().await?, owner.shutdown().await?), (vec![1], vec![2]));
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(both_ways)]
async fn each_value_that_a_handler_fails_on_is_a_fault_and_holds_up_no_other() -> Outcome {
    let input = Input::new("words", 4);
    let game = list(10)
        .paused()
        .on_fault(FaultPolicy::Continue)
        .try_on_input(Stage::Early, &input, |numbers, word: &str, _| {
            numbers.push(word.parse::<u8>()?);
            Ok(())
        })
        .spawn()?;
    ["1", "two", "three", "4"].into_iter().try_for_each(|word| input.try_send(word))?;
    assert_eq!(game.handle().advance_frames(1).await?.faults(), 2);
    assert_eq!(game.shutdown().await?, [1, 4]);
    Ok(())
}

#[apply(real_time)]
async fn a_sender_that_waits_for_its_share_takes_no_room_from_others() -> Outcome {
    let input = Input::<u8>::new("moves", 1 << 20);
    let _game = counter(1_000).on_input(Stage::Early, &input, |_, _, _| {}).spawn()?;
    let throttled = input.share(1);
    let chatter = tokio::spawn(async move {
        for _ in 0..200 {
            throttled.send(0).await.unwrap();
        }
    });
    for _ in (0..1 << 19).take_while(|_| !chatter.is_finished()) {
        input.try_send(1)?;
    }
    Ok(chatter.await?)
}
