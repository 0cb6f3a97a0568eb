//! A loop driven by hand, with no actor, runtime or clock.

use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::*;
use crate::model::{BoxError, Change, Error, Place, Rate, SystemId, Tick};
use crate::ports::Input;

type Log = Vec<String>;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn system(place: impl Into<Place>, name: &str, mut run: impl FnMut(&mut Log, &mut Tick) + Send + 'static) -> Declared {
    Declared::new(
        place.into(),
        name,
        Run::call(move |log, tick| {
            run(log, tick);
            Ok(())
        }),
    )
}

/// A system that notes its name and the number that it is told.
fn noting(place: impl Into<Place>, name: &'static str) -> Declared {
    system(place, name, move |log, tick| log.push(format!("{name}{}", tick.number())))
}

fn handler(input: &Input<u8>) -> Declared {
    let note = |log: &mut Log, value, tick: &mut Tick| {
        log.push(format!("{value}@{}", tick.number()));
        Ok(())
    };
    Declared::handler("physics".into(), input.port(), input.handled_by(note))
}

/// Frames at 10 Hz, and "physics" at 20 Hz.
fn rules() -> Rules {
    Rules { rate: Rate::hz(10), schedules: vec![("physics".into(), Rate::hz(20))], ..Rules::default() }
}

fn sim(rules: Rules, systems: Vec<Declared>) -> Box<Sim> {
    Box::new(Plan::new(Box::new(rules), systems).unwrap().into_sim(Log::new()))
}

struct ByHand<'a> {
    sim: &'a mut Sim,
    faults: Vec<String>,
}

impl Runner for ByHand<'_> {
    fn sim(&mut self) -> &mut Sim {
        self.sim
    }

    fn after_turn(&mut self, _: u32, result: Result<(), Box<Faulted>>) {
        self.faults.extend(result.err().map(|faulted| faulted.fault.to_string()));
    }
}

/// Runs the frame that has begun, and returns the faults in it.
fn finish_frame(sim: &mut Sim, now: Duration) -> Vec<String> {
    let mut runner = ByHand { sim, faults: Vec::new() };
    while let Progress::Await(position) = run_frame(&mut runner) {
        let limit = std::pin::pin!(std::future::pending());
        let polled = std::pin::pin!(runner.sim.await_system(limit)).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(result) = polled else { panic!("a system waits") };
        runner.after_turn(position, result);
    }
    runner.sim.end_frame(now);
    runner.faults
}

fn frame_at(sim: &mut Sim, now: Duration) -> Vec<String> {
    assert!(sim.begin_due_frame(now), "no frame is due at {now:?}");
    finish_frame(sim, now)
}

fn log(sim: &mut Sim) -> String {
    std::mem::take(crate::model::typed::<Log>(sim.state())).join(" ")
}

/// Writes down what it hears. The parameter tells two of them apart.
struct Ear<const N: u8>(Arc<Mutex<Log>>);

impl<const N: u8> Listener for Ear<N> {
    fn hear(&mut self, event: &mut SimEvent<'_>) {
        self.0.lock().unwrap().push(match event {
            SimEvent::Changed(change) => format!("{N}:{change:?}"),
            SimEvent::FrameBegan(timer) => format!("{N}:frame{}", timer.frame()),
            SimEvent::Delivered(Delivery { number, value, .. }) => {
                format!("{N}:{}@{number}", value.unwrap().downcast_ref::<u8>().unwrap())
            }
            _ => return,
        });
    }
}

#[test]
fn it_is_handed_the_time_and_says_what_comes_next() {
    async fn save(log: &mut Log, _: &mut Tick) -> Result<(), BoxError> {
        log.push("saved".into());
        Ok(())
    }
    let save = Declared::new(Stage::Late.into(), "save", Run::awaited(save, None));
    let mut sim =
        sim(rules(), vec![noting(Stage::After, "a"), save, noting("physics", "p"), noting(Stage::Early, "e")]);
    assert_eq!((sim.timer().next_deadline(), sim.begin_due_frame(ms(99))), (Some(ms(100)), false));
    frame_at(&mut sim, ms(104));
    assert_eq!((log(&mut sim), sim.timer().next_deadline()), ("e1 p1 p2 saved a1".into(), Some(ms(200))));

    assert!(matches!(sim.frames_in(&Advance::Frames(1)), Err(Error::NotPaused {})));
    sim.change(&Change::Pause, ms(150)).unwrap();
    sim.begin_advance(&Advance::By(ms(50))).unwrap();
    finish_frame(&mut sim, ms(9_000));
    assert_eq!(log(&mut sim), "e2 p3 saved a2");
}

#[test]
fn its_life_ends_at_a_stop_or_a_fault() {
    let mut stopped = sim(rules(), vec![system("physics", "stop", |_, tick| tick.stop()), noting(Stage::After, "a")]);
    frame_at(&mut stopped, ms(100));
    assert!(matches!(stopped.life(), Life::Finished));
    assert_eq!((log(&mut stopped), stopped.timer().elapsed()), ("a1".into(), ms(50)));

    let mut broken = sim(rules(), vec![system("physics", "bug", |_, _| panic!("boom")), noting(Stage::After, "a")]);
    assert_eq!(
        frame_at(&mut broken, ms(100)),
        [r#"system "bug" (schedule "physics", step 1, frame 1) panicked: boom"#]
    );
    assert!(matches!(broken.life(), Life::Faulted(_)) && broken.is_half_updated() && log(&mut broken).is_empty());
}

#[test]
fn listeners_hear_all_from_when_they_are_added() {
    let (input, heard) = (Input::new("moves", 4), Arc::<Mutex<Log>>::default());
    let mut sim = sim(rules(), vec![handler(&input)]);
    sim.add_listener(Ear::<1>(heard.clone()));
    frame_at(&mut sim, ms(100));
    sim.add_listener(Ear::<2>(heard.clone()));
    input.try_send(7).unwrap();
    frame_at(&mut sim, ms(200));
    assert!(sim.listener::<Ear<1>>().is_some() && sim.listener::<Ear<3>>().is_none());
    sim.change(&Change::Pause, ms(200)).unwrap();
    assert_eq!(heard.lock().unwrap().join(" "), "1:frame1 1:frame2 2:frame2 1:7@3 2:7@3 1:Pause 2:Pause");
}

#[test]
fn a_source_takes_the_place_of_the_clock_and_the_senders_and_gives_it_back() {
    /// Frames of a second that are cut after two steps, with the value 9 for step 2.
    struct Script(Option<u8>);
    impl Listener for Script {
        fn hear(&mut self, _: &mut SimEvent<'_>) {}
    }
    impl Reviewer for Script {
        fn wants_review(&self) -> bool {
            false
        }
        fn review(&mut self, _: &mut AnyValue) {}
        fn is_slow(&self, _: Look) -> bool {
            false
        }
    }
    impl Source for Script {
        fn begin_frame(&mut self, timer: &mut Timer) -> Result<Option<u64>, Error> {
            Ok(timer.advance(ms(1_000)).map(|()| Some(2))?)
        }

        fn deliver(&mut self, handler: SystemId, number: u64) -> Option<Box<AnyValue>> {
            Some(Box::new(self.0.take_if(|_| (handler, number) == (SystemId::of("input:moves"), 2))?))
        }
    }
    let input = Input::new("moves", 4);
    let mode = system(Stage::After, "mode", |log, tick| log.push(format!("replay={}", tick.is_replay())));
    let mut sim = sim(Rules { paused: true, ..rules() }, vec![handler(&input), mode]);
    input.try_send(1).unwrap();

    sim.swap_source(Some(Box::new(Script(Some(9)))));
    sim.begin_advance(&Advance::Recorded(1)).unwrap();
    finish_frame(&mut sim, ms(0));
    assert_eq!((log(&mut sim), sim.timer().elapsed(), input.waiting()), ("9@2 replay=true".into(), ms(100), 1));

    assert!(sim.swap_source(None).is_some() && sim.seams.is_none());
    sim.begin_advance(&Advance::Frames(1)).unwrap();
    finish_frame(&mut sim, ms(0));
    assert_eq!(log(&mut sim), "1@3 replay=false");
}

#[test]
fn it_goes_on_under_another_clock() {
    let mut sim = sim(rules(), vec![noting("physics", "p")]);
    frame_at(&mut sim, ms(100));
    sim.restart_clock(ms(130), ms(7_000));
    assert_eq!(sim.timer().next_deadline(), Some(ms(7_070)));
    frame_at(&mut sim, ms(7_070));
    assert_eq!((log(&mut sim), sim.timer().dropped()), ("p1 p2 p3 p4".into(), ms(0)));
}

#[cfg(feature = "replay")]
#[test]
fn it_is_saved_and_loaded_in_place_and_finds_its_systems_wherever_they_stand() {
    let alarm = || system(Stage::Late, "alarm", |_, tick| tick.wake_at(tick.elapsed() + ms(5_000)));
    let on_demand = || Rules { on_demand: true, ..rules() };
    let mut first = sim(on_demand(), vec![alarm(), noting(Stage::Late, "l")]);
    first.settle(ms(100), &News { frame_requested: true, ..News::default() });
    frame_at(&mut first, ms(100));
    first.change(&Change::SystemEnabled("l".into(), false), ms(100)).unwrap();
    let saved = first.save(ms(100));
    first.change(&Change::SystemEnabled("l".into(), true), ms(100)).unwrap();
    first.settle(ms(100), &News::default());
    frame_at(&mut first, ms(5_100));

    let reordered = sim(on_demand(), vec![noting(Stage::Early, "l"), noting(Stage::Early, "new"), alarm()]);
    for mut sim in [first, reordered] {
        sim.load(&saved, false, ms(60_000)).unwrap();
        sim.settle(ms(60_000), &News::default());
        assert_eq!((sim.timer().frame(), sim.timer().next_deadline()), (1, Some(ms(65_000))));
        assert_eq!(sim.disabled_systems(), ["l"]);
        frame_at(&mut sim, ms(65_000));
        assert_eq!(Vec::from_iter(sim.cold.demand.wakes.iter()), [(SystemId::of("alarm"), ms(10_100))]);
    }
}
