//! A deterministic simulator. From a seed, it builds several loops on one host, plays a random script at them under
//! paused time, and checks all that they did against a model.
//!
//! ```text
//! seed ──▶ plan, script ──▶ play (client, game) ──▶ journal ──▶ model
//!                       └─▶ play the first loop alone, recorded ──▶ the same journal? ──▶ the same in each replay?
//! ```
//!
//! A loop that is restored from a snapshot has a new journal, and its model starts from what the last one saved. A loop
//! that saves itself does so on other threads, which nothing may race, so `stores` and `files` have models of their own.
//! What needs real threads is in the test `stress`.
//!
//! `FRAMELOOP_SEEDS` sets how many seeds run, and `FRAMELOOP_SEED` the first. `--nocapture` shows how often each kind
//! of event happened:
//!
//! ```text
//! FRAMELOOP_SEEDS=100000 cargo test --release -p frameloop-tests --test simulator -- --nocapture
//! ```
//!
//! A seed hands work to the library's threads dozens of times, which is cheapest on one core. For a long run, start one
//! process for each core, with seeds of its own, under `taskset -c CORE chrt -b 0`, and with `TMPDIR` in memory.

mod client;
mod coverage;
mod dice;
mod files;
mod game;
mod journal;
mod log;
mod model;
mod plan;
mod play;
mod recording;
mod refusals;
mod replay;
mod runner;
mod script;
mod seed;
mod stores;
mod world;

use std::time::Duration;

use crate::coverage::Coverage;
use crate::journal::Event;
use crate::script::Script;

/// Hundreds of times what the slowest seed takes, unoptimised.
const PATIENCE: Duration = Duration::from_secs(120);

#[test]
fn every_seed_keeps_the_rules() {
    let setting = |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
    let (first, count) = (setting("FRAMELOOP_SEED"), setting("FRAMELOOP_SEEDS"));
    let seeds = runner::seeds(first.as_deref(), count.as_deref()).unwrap_or_else(|error| panic!("{error}"));

    let coverage = runner::run(seeds.clone(), PATIENCE, seed::check);
    let coverage = coverage.unwrap_or_else(|failures| panic!("\n{}", failures.join("\n")));
    println!("seeds {seeds:?} passed, with these events:");
    coverage.counts().for_each(|(seen, count)| println!("{count:>12}  {seen:?}"));
    if first.is_none() && count.is_none() {
        let missing: Vec<_> = coverage.counts().filter(|(_, count)| *count == 0).collect();
        assert!(missing.is_empty(), "the default seeds no longer reach {missing:?}");
    }
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| {
            let loops = play::play(&Script::of(seed), false).unwrap().loops;
            let mut journals = Vec::from_iter(loops.into_iter().flatten().map(|life| life.journal));
            // A hand-over wakes callers from another thread, so their order within its instant can differ.
            let caller = |event: &Event| matches!(event, Event::Outside(_)).then(|| format!("{event:?}"));
            journals.iter_mut().for_each(|journal| journal.sort_by_cached_key(|(ms, event)| (*ms, caller(event))));
            journals
        });
        assert!(first == second, "seed {seed} ran differently the second time");
    }
}

#[test]
fn the_model_notices_a_run_that_is_missing_repeated_or_a_nanosecond_off() {
    let (script, journal) = (0..)
        .map(Script::of)
        .map(|script| (play::play(&script, false).unwrap().loops[0].swap_remove(0).journal, script))
        .find_map(|(journal, script)| (journal.len() > 300).then_some((script, journal)))
        .unwrap();
    let passes = |journal: &[_]| {
        model::check(&script.loops[0], journal, model::Legacy::default(), &mut { Coverage::NONE }).is_ok()
    };
    assert!(passes(&journal));

    for index in (0..300).filter(|index| matches!(journal[*index].1, Event::Ran { .. })) {
        let [mut missing, mut repeated, mut off] = [(); 3].map(|()| journal.clone());
        missing.remove(index);
        repeated.insert(index, journal[index].clone());
        if let Event::Ran { reading, .. } = &mut off[index].1 {
            reading.elapsed_ns += 1;
        }
        assert_eq!([passes(&missing), passes(&repeated), passes(&off)], [false; 3], "at entry {index}");
    }
}

#[test]
fn a_broken_rule_a_panic_and_a_hang_each_name_their_seed() {
    let check: runner::CheckSeed = |seed, _| match seed {
        1 => Err("a rule".into()),
        2 => game::panic_quietly(),
        3 => loop {
            std::thread::park();
        },
        _ => Ok(()),
    };
    for (seed, patience, why) in [
        (1, PATIENCE, "a rule"),
        (2, PATIENCE, "it panicked, with the message above"),
        (3, Duration::from_millis(10), "it is still running after 10ms of real time"),
    ] {
        let repeat = format!("FRAMELOOP_SEED={seed} FRAMELOOP_SEEDS=1 cargo test -p frameloop-tests --test simulator");
        let expected = format!("seed {seed} failed: {why}\nrepeat it with: {repeat}\n");
        assert_eq!(runner::run(seed..=seed, patience, check).unwrap_err(), [expected]);
    }
}

#[test]
fn a_bad_setting_says_what_would_be_right() {
    assert_eq!(runner::seeds(Some("7"), Some(" 3 ")), Ok(7..=9));
    assert_eq!(
        runner::seeds(None, Some("0")).unwrap_err(),
        r#"FRAMELOOP_SEEDS is "0", but must be a whole number from 1 to 18446744073709551615"#
    );
    assert_eq!(
        runner::seeds(Some("x"), None).unwrap_err(),
        r#"FRAMELOOP_SEED is "x", but must be a whole number from 0 to 18446744073709551615"#
    );
    assert_eq!(
        runner::seeds(Some("18446744073709551615"), Some("2")).unwrap_err(),
        "2 seeds from 18446744073709551615 on pass the last seed, 18446744073709551615: ask for fewer"
    );
}
