//! A game whose systems fail as soon as a frame, a step, a value, an answer or a control is lost or repeated.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use frameloop::{Builder, Control, Input, Job, Loop, Output, Rate, Stage, StepInput};
use frameloop_tests::{ms, secs};
use serde::{Deserialize, Serialize};

/// Of frames and of steps.
pub const PERIOD: Duration = ms(4);

/// Longer than any test, with its advances.
const NEVER: Duration = secs(1_000_000);

#[derive(Clone, Copy)]
pub enum Placement {
    Shared,
    MayBlock,
    OwnThread,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub frames: u64,
    pub steps: u64,
    pub values: u64,
    pub open_requests: BTreeSet<u64>,
    /// The last step that gave the one seat its control.
    pub controlled: Option<u64>,
}

/// What the test and the systems tell each other, past the state.
#[derive(Default)]
pub struct Dials {
    pub step_cost: Duration,
    pub next_block: Duration,
    pub hang_until: Option<std::sync::mpsc::Receiver<()>>,
}

pub fn game(placement: Placement, dials: &Arc<Mutex<Dials>>) -> Builder<Tally> {
    let (values, seats) = (Input::serializable("values", 4), StepInput::serializable("seats", 1).with_linger(NEVER));
    let (events, job) = (Output::serializable("events", 1 << 16), Job::serializable_blocking("negate", 3, negate));
    let (early_dials, step_dials) = (dials.clone(), dials.clone());
    let builder = Loop::builder(Tally::default())
        .rate(Rate::every(PERIOD))
        .grace_period(NEVER)
        .capture_state()
        .checksum_serialized(5)
        .output(&events)
        .system(Stage::Early, "frame", move |tally, tick| {
            tally.frames += 1;
            assert_eq!(tick.frame(), tally.frames);
            if !tick.is_replay() {
                let hang_until = early_dials.lock().unwrap().hang_until.take();
                if let Some(released) = hang_until {
                    released.recv().ok();
                }
                let block = std::mem::take(&mut early_dials.lock().unwrap().next_block);
                std::thread::sleep(block);
            }
        })
        .system(Stage::Fixed, "step", move |tally, tick| {
            tally.steps += 1;
            assert_eq!((tick.number(), tick.elapsed()), (tally.steps, PERIOD * tally.steps as u32));
            let cost = if tick.is_replay() { Duration::ZERO } else { step_dials.lock().unwrap().step_cost };
            let began = Instant::now();
            while began.elapsed() < cost {}
        })
        .on_step_input(Stage::Fixed, &seats, |tally, _, control: Control<u64>, tick| {
            let step = tick.number();
            match control {
                Control::Joined => return assert_eq!(tally.controlled.replace(step - 1), None),
                Control::Fresh(addressed) => assert_eq!(addressed, step),
                Control::Late(addressed) | Control::Repeated(addressed) => assert!(addressed < step),
                _ => assert_eq!(control, Control::Missing),
            }
            assert_eq!(tally.controlled.replace(step), Some(step - 1));
        })
        .on_answer(Stage::Late, &job, |tally, request, answer, _| {
            assert_eq!((tally.open_requests.remove(&request), answer), (true, Ok(!request)));
        })
        .on_input(Stage::Late, &values, move |tally, value: u64, tick| {
            tally.values += 1;
            assert_eq!(value, tally.values);
            events.send(tick, value);
            tally.open_requests.extend(job.start(tick, value).is_ok().then_some(value));
        });
    match placement {
        Placement::Shared => builder,
        Placement::MayBlock => builder.may_block(),
        Placement::OwnThread => builder.own_thread(),
    }
}

fn negate(request: u64) -> Result<u64, frameloop::BoxError> {
    Ok(!request)
}
