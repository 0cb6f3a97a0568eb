//! Controls, actions, prediction and smoothing.

use std::collections::BTreeMap;
use std::f32::consts::{PI, TAU};

use frameloop::{Loop, Rate, Stage};
use frameloop_net::{Angle, Client, Discrete, Link, Net, Quantized, RoomStatus, Serve, Teleports};
use serde::{Deserialize, Serialize};

use crate::rig::*;

fn predict(client: &Client<Places>) -> (u64, i64) {
    let predicted = client.predict(|places| places.get(&1).copied(), |place, control: &i64| *place += control);
    predicted.unwrap().map(|predicted| (predicted.step, predicted.value)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn predictions_come_true_with_and_without_latency() -> Outcome {
    for delay in [0, 100] {
        let rig = Rig::new(game())?;
        let client: Client<Places> = join(&Link::to(&rig.server).delay(ms(delay)), "1").await?;
        client.set_control(&0)?;
        wait(3_000).await;
        let missed = rig.game.handle().seats()[0].missed();
        let mut predictions = BTreeMap::new();
        let mut checked = 0;
        for turn in 0..600 {
            client.set_control(&(turn % 7))?;
            wait(5).await;
            let (step, place) = predict(&client);
            assert_eq!(*predictions.entry(step).or_insert(place), place, "a view has corrected step {step}");
            if let Some(place) = predictions.get(&client.status().step) {
                assert_eq!(client.view()[&1], *place);
                checked += 1;
            }
        }
        assert!(checked > 500 && client.view()[&1] > 400, "{checked}");
        assert!(predict(&client).0 >= client.status().step + delay / 10);
        assert_eq!(rig.game.handle().seats()[0].missed(), missed);
        assert!(RoomStatus::of(&rig.game.handle()).unwrap().connections[0].missed_steps <= missed);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_view_ahead_of_the_client_is_taken_as_it_is() -> Outcome {
    let rig = Rig::new(game())?;
    let client = rig.player("1").await?;
    client.set_control(&1)?;
    wait(1_000).await;
    rig.game.handle().pause().await?;
    wait(200).await;
    let step = rig.game.handle().advance_frames(500).await?.steps("fixed").unwrap();
    wait(200).await;
    assert_eq!(predict(&client), (step, rig.game.handle().with(|world| world.places[&1]).await?));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_action_is_handled_in_its_step_even_inside_a_long_frame() -> Outcome {
    let rig = Rig::new(game().rate(Rate::hz(10)).schedule("fixed", Rate::hz(60)))?;
    let link = Link::to(&rig.server).delay(ms(40));
    let client: Client<Places> = join(&link, "1").await?;
    client.set_control(&0)?;
    wait(3_000).await;
    let mut expected = Vec::new();
    for _ in 0..20 {
        let seen = client.status().elapsed.as_micros();
        expected.push(format!("1 shot in {} seeing {seen}", client.act("shots", &())?.unwrap()));
        wait(73).await;
    }
    wait(500).await;
    assert_eq!(rig.log().await?[2..], expected);

    link.stall(ms(1_000));
    let step = client.act("shots", &())?.unwrap();
    wait(2_000).await;
    let log = rig.log().await?;
    let handled: u64 = log[22].split(' ').nth(3).unwrap().parse()?;
    assert!(log.len() == 23 && (step + 45..step + 65).contains(&handled), "a late one comes once: {log:?}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn controls_for_abandoned_frames_are_dropped() -> Outcome {
    let rig = Rig::new(game().keep_past(ms(10_000)))?;
    let handle = rig.game.handle();
    let client: Client<Places> = join(&Link::to(&rig.server).delay(ms(100)), "1").await?;
    client.set_control(&0)?;
    wait(3_000).await;
    client.set_control(&1_000)?;
    wait(80).await;
    client.set_control(&0)?;
    let frame = handle.pause().await?.frame();
    handle.rewind_to(frame - 2).await?;
    wait(50).await;
    handle.resume().await?;
    wait(2_000).await;
    assert_eq!(client.view()[&1], 0);
    client.set_control(&1)?;
    wait(1_000).await;
    assert!(client.view()[&1] > 40);
    Ok(())
}

#[derive(Debug, Serialize, Deserialize)]
struct Body {
    x: Quantized<100>,
    pair: (f32, f64),
    heading: Angle<f32>,
    price: Discrete<f32>,
    list: Vec<f32>,
    step: u64,
    lap: Lap,
}

#[derive(Debug, Serialize, Deserialize)]
struct Lap {
    way: f32,
    count: Teleports,
}

fn bodies(step: &u64) -> BTreeMap<u8, Body> {
    let at = *step as f32;
    let body = || Body {
        x: at.into(),
        pair: (at, f64::from(at)),
        heading: Angle((at * 0.2 + PI).rem_euclid(TAU) - PI),
        price: Discrete(at),
        list: vec![at],
        step: *step,
        lap: Lap { way: (step % 30) as f32, count: Teleports((step / 30) as u32) },
    };
    BTreeMap::from_iter([(1, body())].into_iter().chain((*step >= 200).then(|| (0, body()))))
}

#[tokio::test(start_paused = true)]
async fn the_smoothed_view_moves_evenly_a_little_late_and_follows_the_marks() -> Outcome {
    let builder = Loop::builder(0).system(Stage::Fixed, "count", |step, _| *step += 1).keep_past(ms(10_000));
    let rig = Rig::new(builder.serve(Net::shared_view(bodies)))?;
    let link = Link::to(&rig.server).delay(ms(50)).jitter(ms(10));
    let client: Client<BTreeMap<u8, Body>> = join(&link, "watch").await?;
    client.smoothed();
    wait(2_000).await;
    let mut last = client.smoothed()[&1].x.get();
    for _ in 0..400 {
        wait(10).await;
        let view = client.smoothed();
        let Body { x, pair, heading, price, list, step, lap } = &view[&1];
        let (x, whole) = (x.get(), *step as f32);
        assert!((0.3..0.9).contains(&(x - last)), "10 ms are 0.6 steps, not {}", x - last);
        assert!((0.0..8.0).contains(&(client.view()[&1].x.get() - x)));
        assert!((pair.0 - x).abs() < 0.01 && (pair.1 as f32 - x).abs() < 0.01);
        assert!((heading.0 - x * 0.2).sin().abs() < 0.01 && (heading.0 - x * 0.2).cos() > 0.0);
        assert_eq!((price.0, list[0], view.contains_key(&0)), (whole, whole, *step >= 200));
        let way = if step % 30 == 28 { 28.0 } else { x % 30.0 };
        assert!((lap.way - way).abs() < 0.01, "{lap:?} at {x}");
        last = x;
    }
    rig.game.handle().pause().await?;
    rig.game.handle().rewind_to(100).await?;
    for _ in 0..50 {
        wait(10).await;
        let x = client.smoothed()[&1].x.get();
        assert!(x >= last || x == 100.0, "nothing lies between a frame and its past: {x}");
    }
    assert_eq!(client.smoothed()[&1].x.get(), 100.0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_message_carries_the_time_of_the_smoothed_view() -> Outcome {
    let shots = frameloop::Input::<frameloop_net::Message<f64>>::new("shots", 8);
    let builder = Loop::builder((0.0, Vec::new()))
        .system(Stage::Late, "time", |(time, _), tick| *time = tick.elapsed().as_secs_f64())
        .on_input(Stage::Early, &shots, |(_, errors), shot, _| errors.push(shot.seen().as_secs_f64() - shot.value()))
        .serve(Net::shared_view(|(time, _): &(f64, Vec<f64>)| *time).messages(&shots));
    let rig = Rig::new(builder)?;
    let client: Client<f64> = join(&Link::to(&rig.server).delay(ms(30)), "1").await?;
    for _ in 0..40 {
        wait(27).await;
        client.send("shots", &*client.smoothed())?;
    }
    wait(100).await;
    let errors = rig.game.shutdown().await?.1;
    assert!(errors.len() == 40 && errors.iter().all(|error| error.abs() < 1e-5), "{errors:?}");
    Ok(())
}
