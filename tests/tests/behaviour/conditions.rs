//! `run_if`, and the order of roots.

use crate::prelude::*;

fn letter(name: &'static str) -> Root<String> {
    Root::<String>::new(name).system(Stage::Fixed, "say", move |log, _| *log += name)
}

fn mounted(roots: impl IntoIterator<Item = Root<String>>) -> Builder<String> {
    roots.into_iter().fold(Loop::builder(String::new()).paused(), |builder, root| builder.mount(root, |log| log))
}

async fn after_steps(builder: Builder<String>, steps: u64) -> Result<String, BoxError> {
    let game = builder.spawn()?;
    game.handle().advance_steps("fixed", steps).await?;
    Ok(game.shutdown().await?)
}

#[apply(both_ways)]
async fn a_condition_is_asked_before_each_run_and_all_must_hold() -> Outcome {
    let twice = letter("a").system(Stage::Fixed, "again", |log, _| *log += "A");
    assert_eq!(after_steps(mounted([twice]).run_if("a", |log| log.len() < 3), 4).await?, "aAa");

    let both = mounted([letter("a"), letter("b")]).run_if("b", |log| log.len() > 1);
    assert_eq!(after_steps(both.run_if("b/say", |log| log.len() < 5), 5).await?, "aababaa");
    Ok(())
}

#[apply(both_ways)]
async fn a_root_has_conditions_over_its_own_state_and_an_async_system_obeys_them() -> Outcome {
    let root = || {
        let root = Root::<u32>::new("part").system(Stage::Fixed, "one", |count, _| *count += 1);
        root.async_fn(Stage::Fixed, "ten", async |count, _| {
            *count += 10;
            Ok(())
        })
    };
    for (name, expected) in [("ten", 25), ("part", 22)] {
        let builder = Loop::builder(((), 0)).paused().mount(root().run_if(name, |count| *count < 20), |all| &mut all.1);
        let game = builder.spawn()?;
        game.handle().advance_frames(5).await?;
        assert_eq!(game.shutdown().await?.1, expected);
    }
    Ok(())
}

fn two_seats(joins: &Input<u8>) -> Builder<Vec<u8>> {
    let builder = list(10).on_input(Stage::Early, joins, |seated, player, _| seated.push(player));
    builder.run_if("input:joins", |seated| seated.len() < 2)
}

#[apply(both_ways)]
async fn a_held_handler_keeps_its_values_and_neither_spins_nor_keeps_a_loop_awake() -> Outcome {
    for idles in [false, true] {
        let joins = Input::new("joins", 8);
        (1..=5).try_for_each(|player| joins.try_send(player))?;
        let game = if idles { two_seats(&joins).idle_when_empty() } else { two_seats(&joins).on_demand() }.spawn()?;
        sleep(secs(5)).await;
        assert_eq!((game.handle().status().frame(), joins.waiting()), (1, 3));

        assert_eq!(game.handle().update(std::mem::take).await?, [1, 2]);
        sleep(secs(5)).await;
        assert_eq!(game.handle().status().frame(), 2);
        assert_eq!(game.shutdown().await?, [3, 4]);
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_panic_in_a_condition_is_a_fault_of_its_system() -> Outcome {
    let game = counter(10).paused().run_if("count", |steps| *steps < 2 || panic!("no third")).spawn()?;
    let error = refusal(game.handle().advance_frames(5).await);
    assert!(error.contains(r#"system "count""#) && error.contains("no third"), "{error}");
    assert_eq!(game.join().await.unwrap_err().into_state(), Some(2));
    Ok(())
}

#[apply(both_ways)]
async fn only_the_root_that_asks_moves() -> Outcome {
    let l = letter;
    for (roots, expected) in [
        (vec![l("a").after("c"), l("b"), l("c"), l("d")], "bcad"),
        (vec![l("a"), l("b"), l("c"), l("d").before("b")], "adbc"),
        (vec![l("a"), l("b"), l("c").before("a"), l("d").before("c")], "dcab"),
        (vec![l("a").after("b"), l("b").after("c/say"), l("c"), l("d")], "cbad"),
        (vec![l("a"), l("b").after("a"), l("c").before("d"), l("d")], "abcd"),
        (vec![l("a").after("empty"), Root::new("empty").after("b"), l("b")], "ab"),
    ] {
        assert_eq!(after_steps(mounted(roots), 1).await?, expected);
    }
    Ok(())
}

#[apply(both_ways)]
async fn an_order_holds_in_each_shared_place_and_can_part_a_root() -> Outcome {
    let say = |text: &'static str| move |log: &mut String, _: &mut Tick| *log += text;
    let a = letter("a").system(Stage::Fixed, "more", say("A")).system(Stage::Late, "late", say("1"));
    let b = letter("b").system(Stage::Early, "early", say("0")).system(Stage::Late, "late", say("2"));
    assert_eq!(after_steps(mounted([b.after("a"), a, letter("c").before("a/more")]), 1).await?, "0acAb12");
    Ok(())
}

#[apply(both_ways)]
async fn a_root_keeps_its_own_order_when_another_asks_to_follow_or_lead_a_part_of_it() -> Outcome {
    let a = || letter("a").system(Stage::Fixed, "more", |log, _| *log += "A");
    assert_eq!(after_steps(mounted([a(), letter("b"), letter("c").after("b").before("a/say")]), 1).await?, "bcaA");
    assert!(refusal(mounted([a(), letter("b").after("a/more").before("a/say")]).spawn()).contains("cycle"));
    Ok(())
}

#[apply(both_ways)]
async fn an_unknown_name_or_a_cycle_is_named() -> Outcome {
    let unknown = r#"no system or root named "z" (known: a, a/say)"#;
    assert_eq!(refusal(mounted([letter("a").after("z")]).spawn()), unknown);
    assert_eq!(refusal(mounted([letter("a")]).run_if("z", |_| true).spawn()), unknown);
    for (roots, cycle) in [
        (vec![letter("a").after("a")], r#""a" before "a""#),
        (vec![letter("a").after("b").before("b"), letter("b"), letter("c").after("a")], r#""a" before "b" before "a""#),
        (vec![letter("a"), letter("b").after("c"), letter("c").after("b")], r#""b" before "c" before "b""#),
        (vec![letter("a").after("b/say"), letter("b").after("a/say")], r#""a/say" before "b/say" before "a/say""#),
    ] {
        assert_eq!(refusal(mounted(roots).spawn()), format!("the order has a cycle: {cycle}"));
    }
    Ok(())
}
