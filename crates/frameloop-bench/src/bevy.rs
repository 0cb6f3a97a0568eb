//! Bevy at its leanest: the time plugin alone, no reflection, and the single-threaded executors that it uses without
//! its feature `multi_threaded`.

use std::sync::Arc;

use bevy_app::{App, First, FixedUpdate, Last, ScheduleRunnerPlugin, Update};
use bevy_ecs::prelude::*;
use bevy_time::{Fixed, Time, TimePlugin, TimeUpdateStrategy};
use frameloop::Rate;

use crate::probe::Probe;
use crate::work::{RATE, State, Trivial, Work};

#[derive(Resource)]
struct Game(State<Trivial>);

fn app(rate: Rate, probe: Option<Arc<Probe>>) -> App {
    let mut app = App::new();
    app.add_plugins(TimePlugin)
        .insert_resource(Time::<Fixed>::from_duration(rate.period()))
        .insert_resource(Game(State::new(Trivial::new(0), probe)))
        .add_systems(First, |mut game: ResMut<Game>| game.0.work.count(0))
        .add_systems(FixedUpdate, |mut game: ResMut<Game>| game.0.work.count(1))
        .add_systems(Update, |mut game: ResMut<Game>| game.0.work.count(2))
        .add_systems(Last, |mut game: ResMut<Game>| {
            let number = game.0.work.runs[0];
            game.0.after(|| number);
        });
    app
}

/// Runs for ever under Bevy's own runner.
pub fn run(rate: Rate, probe: Arc<Probe>) {
    app(rate, Some(probe)).add_plugins(ScheduleRunnerPlugin::run_loop(rate.period())).run();
}

/// An app that takes one fixed step in each update, and reads no clock.
#[derive(Debug)]
pub struct Stepped(App);

impl Stepped {
    pub fn new() -> Self {
        let mut app = app(RATE, None);
        app.insert_resource(TimeUpdateStrategy::FixedTimesteps(1));
        app.finish();
        app.cleanup();
        // The first update builds the schedules and takes no step.
        app.update();
        app.world_mut().resource_mut::<Game>().0.work = Trivial::new(0);
        Self(app)
    }

    pub fn advance(&mut self, frames: u64) {
        for _ in 0..frames {
            self.0.update();
        }
    }

    pub fn runs(&self) -> [u64; 4] {
        self.0.world().resource::<Game>().0.work.runs
    }
}
