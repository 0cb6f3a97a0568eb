//! Builders that fit the files in `tests/tests/replay/files`.

use frameloop::{
    Builder, Buttons, Control, Input, Job, JobError, Loop, Output, Rate, Root, Stage, StepInput, Tick, TimerQueue,
};
use serde::{Deserialize, Serialize};

use crate::{Fuel, ms};

#[derive(Default, Serialize, Deserialize)]
pub struct World {
    pub hash: u64,
    moves: Vec<(u64, u64)>,
    bells: u64,
    weather: u64,
    pub timers: TimerQueue<u64>,
    pub buttons: Buttons<u64>,
}

impl World {
    pub fn stir(&mut self, value: u64) {
        self.hash = (self.hash ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    }

    pub fn read(&mut self, tick: &mut Tick) {
        let times = [tick.delta(), tick.elapsed(), tick.real_elapsed()].map(|time| time.as_nanos() as u64);
        let alpha = tick.alpha("ai").unwrap();
        assert!((0.0..1.0).contains(&alpha), "alpha is {alpha}");
        times.into_iter().chain([tick.number(), tick.frame(), alpha.to_bits()]).for_each(|value| self.stir(value));
    }

    pub fn press(&mut self, value: u64, tick: &mut Tick) {
        self.moves.push((value, tick.number()));
        self.buttons.press(value);
        self.timers.after(tick, ms(700), value).ok();
        if value == 999 {
            tick.pause();
        }
    }

    /// A repeating timer can be due for ever.
    pub fn ring(&mut self, tick: &mut Tick) {
        self.read(tick);
        for _ in 0..16 {
            let Some(value) = self.timers.pop_due(tick) else { return };
            self.bells = self.bells.wrapping_add(value).wrapping_add(self.buttons.at(tick).held(&value).into());
        }
    }
}

pub fn eventful(fuel: &Fuel) -> Builder<World> {
    let sky = Root::new("sky").system(Stage::Late, "rain", |drops: &mut u64, _| *drops = drops.wrapping_add(1));
    let builder = Loop::builder(World::default())
        .game_version("test 1")
        .checksum_serialized(10)
        .capture_state()
        .schedule("physics", Rate::hz(120))
        .schedule("ai", Rate::hz(7))
        .on_input("physics", &Input::serializable("moves", 64), World::press)
        .system(Stage::Early, "early", World::read)
        .system("physics", "move", World::ring)
        .system("ai", "think", World::read)
        .system(Stage::After, "after", World::read)
        .mount(sky, |world| &mut world.weather);
    fuel.limit(builder, &["physics", "ai"])
}

pub fn fuses(fuel: &Fuel) -> Builder<(TimerQueue<u64>, Vec<u64>)> {
    let builder = Loop::builder((TimerQueue::new(), Vec::new())).game_version("fuses 1").checksum_serialized(10);
    let builder = builder.system(Stage::Fixed, "fuse", |(timers, delays), tick| {
        let due = std::iter::from_fn(|| timers.pop_due(tick)).take(16);
        delays.extend(due.map(|set_in| tick.number().wrapping_sub(set_in)));
        timers.after(tick, tick.delta() * 6, tick.number()).ok();
    });
    fuel.limit(builder, &["fixed"])
}

#[derive(Default, Serialize, Deserialize)]
pub struct Ranks {
    answers: Vec<(u64, Result<u64, JobError>, u64)>,
    refused: Vec<u64>,
}

pub fn ladder(fuel: &Fuel) -> Builder<Ranks> {
    let (steps, ranks) = (Output::serializable("steps", 3), Job::serializable("ranks", 2, async |step: u64| Ok(step)));
    let builder = Loop::builder(Ranks::default())
        .game_version("v1")
        .rate(Rate::hz(10))
        .checksum_serialized(1)
        .capture_state()
        .output(&steps)
        .on_answer(Stage::Fixed, &ranks, |state, step, rank, tick| state.answers.push((step, rank, tick.number())))
        .system(Stage::Fixed, "ask", move |state, tick| {
            let step = tick.number();
            steps.send(tick, step);
            state.refused.extend(ranks.start(tick, step).is_err().then_some(step));
        });
    fuel.limit(builder, &["fixed"])
}

pub fn seats(fuel: &Fuel) -> Builder<Vec<(u64, u64, Control<u64>)>> {
    let controls = StepInput::serializable("controls", 4).with_max_repeats(2).with_linger(ms(1_000));
    let builder = Loop::builder(Vec::new()).game_version("v1").capture_state().checksum_serialized(1);
    let builder = builder.on_step_input("fixed", &controls, |log, player, control, tick| {
        log.extend((control != Control::Missing).then(|| (tick.number(), player, control)));
    });
    fuel.limit(builder, &["fixed"])
}
