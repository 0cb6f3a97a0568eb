//! What the `metrics` feature reports. The recorder is for one thread, and so is the runtime.

use std::collections::BTreeMap;

use frameloop::{Builder, FaultPolicy, Host, Input, Job, Loop, Output, Rate, Stage, StepInput};
use frameloop_tests::{Outcome, burn, counter, ms, once_in, run_start_paused, secs};
use metrics::Unit;
use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use tokio::time::sleep;

fn record(test: impl Future<Output = Outcome>) -> BTreeMap<String, Vec<u64>> {
    let recorder = DebuggingRecorder::new();
    metrics::with_local_recorder(&recorder, || run_start_paused(test)).unwrap();
    series(&recorder)
}

/// Each series by its name and labels: a counter's or a gauge's value, or a histogram's values in milliseconds.
fn series(recorder: &DebuggingRecorder) -> BTreeMap<String, Vec<u64>> {
    let series = recorder.snapshotter().snapshot().into_vec().into_iter().map(|(key, _, _, value)| {
        let labels: String = key.key().labels().map(|label| format!(" {}={}", label.key(), label.value())).collect();
        let values = match value {
            DebugValue::Counter(count) => vec![count],
            DebugValue::Histogram(times) => times.iter().map(|time| (time.0 * 1e3).round() as u64).collect(),
            DebugValue::Gauge(level) => vec![level.0 as u64],
        };
        (format!("{}{labels}", key.key().name()), values)
    });
    series.collect()
}

/// Two frames on time, one with a fault, then a stall and an advance, and three refused values.
async fn eventful(builder: Builder<u64>) -> Outcome {
    let input = Input::new("moves", 2);
    let game = builder
        .schedule("fixed", Rate::hz(20))
        .on_fault(FaultPolicy::Continue)
        .on_input(Stage::Early, &input, |_, _: u32, _| {})
        .system(Stage::Late, "bad", once_in(2, |_| panic!("boom")))
        .spawn()?;
    assert_eq!((0..5).filter(|value| input.try_send(*value).is_err()).count(), 3);
    sleep(ms(250)).await;
    burn(secs(1));
    game.handle().pause().await?;
    game.handle().advance(secs(1)).await?;
    Ok(game.shutdown().await.map(drop)?)
}

fn eventful_series(labels: &str) -> BTreeMap<String, Vec<u64>> {
    let series = [
        ("frames_total", vec![4]),
        ("steps_total", vec![28]),
        ("dropped_seconds", vec![800]),
        ("lateness_seconds", vec![0, 0, 950]),
        ("faults_total", vec![1]),
    ];
    series.into_iter().map(|(name, values)| (format!("frameloop_{name}{labels}"), values)).collect()
}

#[test]
fn everything_is_reported_with_no_label_by_default() {
    let mut expected = eventful_series("");
    expected.insert("frameloop_port_depth kind=input port=moves".into(), vec![0]);
    expected.insert("frameloop_port_refusals_total kind=input port=moves".into(), vec![3]);
    assert_eq!(record(eventful(counter(10).name("room"))), expected);
}

#[test]
fn a_labelled_loop_is_counted_under_its_name_alone() {
    let mut series = record(eventful(counter(10).name("final").label_metrics()));
    series.retain(|_, values| values.iter().any(|value| *value > 0));
    assert_eq!(series.remove("frameloop_port_refusals_total kind=input port=moves loop=final"), Some(vec![3]));
    assert_eq!(series, eventful_series(" loop=final"));
}

#[test]
fn many_loops_add_up_in_the_same_series_which_exist_before_their_first_event() {
    let series = record(async {
        let host = Host::new();
        let _games = (0..200).map(|_| counter(10).spawn_on(&host)).collect::<Result<Vec<_>, _>>()?;
        sleep(secs(1)).await;
        Ok(host.shutdown().await?)
    });
    assert_eq!(Vec::from_iter(series.keys()), Vec::from_iter(eventful_series("").keys()));
    assert_eq!((&series["frameloop_frames_total"], &series["frameloop_faults_total"]), (&vec![2_000], &vec![0]));
    assert_eq!(series["frameloop_lateness_seconds"], [0; 2_000]);
}

#[test]
fn ports_of_one_name_add_up_and_an_ended_loop_takes_its_depth_back() {
    let busy = async || {
        let (moves, kills) = (Input::new("moves", 8), Output::new("kills", 3));
        let (ranks, mut reader) = (Job::<u8, u8>::new("ranks", 2, |_| std::future::pending()), kills.read_from(1));
        let builder = counter(10).paused().output(&kills).on_answer(Stage::Early, &ranks, |_, _, _, _| {});
        let builder = builder.on_input(Stage::Early, &moves, |_, (), _| {}).run_if("input:moves", |_| false);
        let game = builder.system(Stage::Fixed, "play", move |_, tick| {
            kills.send(tick, ());
            drop((moves.try_send(()), ranks.start(tick, 0)));
        });
        let game = game.spawn()?;
        game.handle().advance_frames(5).await?;
        assert!(reader.recv().await.is_err());
        Ok::<_, frameloop::Error>(game)
    };
    let (recorder, runtime) = (DebuggingRecorder::new(), frameloop_tests::paused_runtime());
    let _games = metrics::with_local_recorder(&recorder, || {
        runtime.block_on(async {
            busy().await.unwrap().shutdown().await.unwrap();
            [busy().await.unwrap(), busy().await.unwrap()]
        })
    });
    let mut series = series(&recorder);
    series.retain(|name, _| name.starts_with("frameloop_port_"));
    let expected = [
        ("depth kind=input port=moves", 10),
        ("depth kind=job port=ranks", 4),
        ("depth kind=output port=kills", 6),
        ("refusals_total kind=input port=moves", 0),
        ("refusals_total kind=job port=ranks", 9),
        ("refusals_total kind=output port=kills", 6),
    ];
    assert_eq!(series, expected.map(|(name, value)| (format!("frameloop_port_{name}"), vec![value])).into());
}

#[test]
fn the_outcomes_of_all_seats_add_up() {
    let mut series = record(async {
        let controls = StepInput::new("keys", 2).with_max_repeats(1);
        let game = Loop::builder(()).paused().on_step_input("fixed", &controls, |_, _, _, _| {}).spawn()?;
        for seat in [controls.join(1)?, controls.join(2)?] {
            assert_eq!([1, 1, 0, 99].map(|step| seat.send(step, ()).is_ok()), [true, true, true, false]);
        }
        game.handle().advance_frames(5).await?;
        Ok(game.shutdown().await?)
    });
    series.retain(|name, _| name.starts_with("frameloop_seat_"));
    let counts = [("joined", 2), ("fresh", 2), ("late", 0), ("repeated", 2), ("missing", 6), ("left", 0)];
    let counts = counts.into_iter().chain([("stale", 2), ("replaced", 2), ("refused", 2)]);
    let named = |(name, count)| (format!("frameloop_seat_outcomes_total port=keys outcome={name}"), vec![count]);
    assert_eq!(series, counts.map(named).collect());
}

/// A paused loop that makes every series there is, with one value waiting in its input.
fn waiting_loop(builder: Builder<u64>) -> Result<(Loop<u64>, Input<()>), frameloop::BoxError> {
    let (moves, controls) = (Input::new("moves", 8), StepInput::<()>::new("keys", 1));
    let builder = builder.paused().on_input(Stage::Early, &moves, |_, (), _| {}).run_if("input:moves", |_| false);
    controls.join(1)?;
    moves.try_send(())?;
    Ok((builder.on_step_input("fixed", &controls, |_, _, _, _| {}).spawn()?, moves))
}

#[track_caller]
fn assert_all_described(recorder: &DebuggingRecorder) {
    let mut units = BTreeMap::new();
    for (key, unit, help, _) in recorder.snapshotter().snapshot().into_vec() {
        assert!(help.is_some_and(|help| !help.is_empty()), "{key:?} has no help");
        units.insert(key.key().name().trim_start_matches("frameloop_").to_owned(), unit.unwrap());
    }
    let expected = [
        ("dropped_seconds", Unit::Seconds),
        ("faults_total", Unit::Count),
        ("frames_total", Unit::Count),
        ("lateness_seconds", Unit::Seconds),
        ("port_depth", Unit::Count),
        ("port_refusals_total", Unit::Count),
        ("seat_outcomes_total", Unit::Count),
        ("steps_total", Unit::Count),
    ];
    assert_eq!(units, expected.map(|(name, unit)| (name.to_owned(), unit)).into());
}

#[test]
fn each_local_recorder_in_turn_is_told_every_help_text_and_unit() -> Outcome {
    for _ in 0..2 {
        let recorder = DebuggingRecorder::new();
        let play = async { Ok(waiting_loop(counter(10))?.0.handle().advance_frames(1).await.map(drop)?) };
        metrics::with_local_recorder(&recorder, || run_start_paused(play))?;
        assert_all_described(&recorder);
    }
    Ok(())
}

#[test]
fn a_recorder_that_comes_late_gets_the_help_every_series_and_the_whole_depth() -> Outcome {
    let (recorder, runtime) = (DebuggingRecorder::new(), frameloop_tests::paused_runtime());
    let (game, moves) = runtime.block_on(async { waiting_loop(counter(10).name("late").label_metrics()) })?;
    runtime.block_on(game.handle().advance_frames(1))?;

    let _recording = metrics::set_default_local_recorder(&recorder);
    moves.try_send(())?;
    runtime.block_on(game.handle().advance_frames(1))?;
    let series = series(&recorder);
    assert_eq!(series["frameloop_port_depth kind=input port=moves loop=late"], [2]);
    assert_eq!(series["frameloop_seat_outcomes_total port=keys loop=late outcome=late"], [0]);
    assert_eq!(series["frameloop_dropped_seconds loop=late"], [0; 0]);
    assert_all_described(&recorder);
    Ok(())
}

#[test]
fn dropped_seconds_keep_what_is_less_than_a_second() -> Outcome {
    let recorder = DebuggingRecorder::new();
    let stall = async {
        let game = counter(1_000).spawn()?;
        for stall_ms in [251, 1_750] {
            burn(ms(stall_ms));
            game.handle().with(|_| ()).await?;
        }
        Ok(game.shutdown().await.map(drop)?)
    };
    metrics::with_local_recorder(&recorder, || run_start_paused(stall))?;
    let series = series(&recorder);
    assert_eq!(series["frameloop_dropped_seconds"], [1, 1_500]);
    Ok(())
}
