//! Messages to an input whose handler does not run.

use frameloop::{Builder, Input, Loop, Stage, StepInput};
use frameloop_net::{Client, Error, Message, Net, Serve};

use crate::rig::*;

/// It notes each message. "stop" on the menu stops the steps, and with them the shots, and "go" starts them.
fn game_with_menu() -> Builder<Vec<String>> {
    let controls = StepInput::<()>::serializable("controls", 8);
    let [menu, shots] = ["menu", "shots"].map(|name| Input::<Message<String>>::serializable(name, 64));
    Loop::builder(Vec::new())
        .serve(Net::shared_view(|_| ()).controls(&controls).messages(&menu).messages(&shots))
        .on_input(Stage::Early, &menu, |log, message, tick| {
            tick.set_speed(if message.value() == "stop" { 0.0 } else { 1.0 }).unwrap();
            log.push(message.into_value());
        })
        .on_input(Stage::Fixed, &shots, |log, shot, _| log.push(shot.into_value()))
        .on_step_input(Stage::Fixed, &controls, |_, _, _, _| {})
}

/// The player has just sent "stop", and still keeps time.
async fn stopped() -> Outcome<(Rig<Vec<String>>, Client<()>)> {
    let mut rig = Rig::new(game_with_menu())?;
    rig.link = rig.link.clone().delay(ms(30));
    let client = rig.join("1").await?;
    client.set_control(&())?;
    wait(3_000).await;
    client.send("menu", "stop")?;
    wait(20).await;
    Ok((rig, client))
}

#[tokio::test(start_paused = true)]
async fn an_action_whose_step_does_not_come_holds_up_no_message() -> Outcome {
    for (input, expected) in [("shots", ["stop", "go", "action"]), ("menu", ["stop", "stop", "go"])] {
        let (rig, client) = stopped().await?;
        assert!(client.act(input, if input == "menu" { "stop" } else { "action" })?.is_some());
        wait(1_000).await;
        assert_eq!(client.status().waiting_messages, 1);
        client.send("menu", "go")?;
        wait(1_000).await;
        assert_eq!(rig.game.handle().with(Vec::clone).await?, expected);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_full_backlog_for_one_input_holds_up_no_other_and_each_message_is_handled_once_through_a_move() -> Outcome {
    let (mut rig, client) = stopped().await?;
    wait(1_000).await;
    let shots = Vec::from_iter((0..1_024).map(|number| number.to_string()));
    for shot in &shots {
        client.send("shots", shot)?;
    }
    assert!(matches!(client.send("shots", "one too many"), Err(Error::Backlog { count: 1_024, .. })));

    // This is handled, and the move loses its acknowledgement.
    client.send("menu", "stop")?;
    wait(55).await;
    assert_eq!(rig.game.handle().with(Vec::clone).await?, ["stop", "stop"]);
    rig.link.cut();
    rig.replace(game_with_menu().restore(rig.game.handle().snapshot_and_stop().await?))?;
    client.send("menu", "go")?;
    wait(10_000).await;
    let log = rig.game.handle().with(Vec::clone).await?;
    assert_eq!((log[..3].join(" "), &log[3..]), ("stop stop go".into(), &shots[..]));
    Ok(())
}
