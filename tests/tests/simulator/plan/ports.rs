//! What a seed says about a loop's conditions and ports.

use super::{Kind, LoopPlan, Spot, SystemPlan, Trick};
use crate::dice::{Dice, mix};
use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub struct InputPlan {
    pub capacity: usize,
    pub share: usize,
    pub serializable: bool,
    /// The game version that gave it its name.
    pub named_in: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct OutputPlan {
    pub capacity: usize,
    pub serializable: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct JobPlan {
    pub limit: usize,
    pub timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct SeatsPlan {
    pub schedule: usize,
    pub seats: usize,
    pub max_ahead: u64,
    pub max_repeats: u64,
    pub linger_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Covered {
    System(usize),
    Root(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub covers: Covered,
    /// The root that declares it, and whose part of the state it sees.
    pub root: Option<usize>,
    fails_one_in: u64,
    salt: u64,
}

impl Condition {
    pub fn holds(&self, seen: &World) -> bool {
        !mix(seen.digest(), self.salt).is_multiple_of(self.fails_one_in)
    }
}

/// How the work on a request ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    Failed,
    Panicked,
    TimedOut,
}

/// All that the work does follows from its request, so it bears repeating.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request(pub u64);

impl Request {
    pub fn of(system: usize, frame: u64, number: u64) -> Self {
        Self(mix(mix(system as u64, frame), number) >> 2)
    }

    /// `None` never ends.
    pub fn takes_ms(self) -> Option<u64> {
        let dice = &mut Dice(self.0);
        (!dice.one_in(30)).then(|| dice.pick(&[0, 1, 1, 5]) * dice.between(1, 40))
    }

    /// If it is left to end.
    pub fn outcome(self) -> Outcome {
        Dice(!self.0).pick(&[Outcome::Done, Outcome::Done, Outcome::Done, Outcome::Failed, Outcome::Panicked])
    }

    /// The request and its answer, as one handled value.
    pub fn with(self, outcome: Outcome) -> u64 {
        self.0 << 2 | outcome as u64
    }

    pub fn within(value: u64) -> Self {
        Self(value >> 2)
    }
}

impl LoopPlan {
    /// Gives some loops an output, a job or seats, each with the systems that use it.
    pub(super) fn add_ports(&mut self, dice: &mut Dice) {
        if dice.one_in(3) {
            self.output = Some(OutputPlan { capacity: dice.pick(&[1, 3, 16]), serializable: !dice.one_in(4) });
            self.add_user(dice, Kind::Plain, None, Some((Trick::Emit, 3)));
        }
        if dice.one_in(3) {
            let timeout_ms = (self.is_steady() && dice.one_in(2)).then(|| dice.between(1, 60));
            self.job = Some(JobPlan { limit: dice.between(1, 4) as usize, timeout_ms });
            self.add_user(dice, Kind::Plain, None, Some((Trick::Ask, 6)));
            self.add_user(dice, Kind::Answers, None, None);
        }
        if dice.one_in(2) {
            let schedule = dice.index(self.schedules.len());
            self.seats = Some(SeatsPlan {
                schedule,
                seats: dice.between(1, 3) as usize,
                max_ahead: dice.pick(&[1, 4, 64]),
                max_repeats: dice.pick(&[0, 2, 10]),
                linger_ms: dice.pick(&[0, 30, 200, 10_000]),
            });
            self.add_user(dice, Kind::Controls, Some(Spot::Schedule(schedule)), None);
        }
    }

    /// Puts the system among those of its root, since they are added together.
    fn add_user(&mut self, dice: &mut Dice, kind: Kind, spot: Option<Spot>, trick: Option<(Trick, u64)>) {
        let first = self.systems.iter().position(|system| system.kind != Kind::Probe).unwrap();
        let index = first + dice.index(self.systems.len() - first);
        let (root, spot) = (self.systems[index].root, spot.unwrap_or(self.systems[dice.index(first)].spot));
        self.systems.insert(index, SystemPlan { spot, kind, root, tricks: Vec::from_iter(trick), salt: dice.roll() });
    }

    pub(super) fn add_conditions(&mut self, dice: &mut Dice) {
        for _ in 0..dice.pick(&[0, 0, 1, 2, 4]) {
            let index = dice.index(self.systems.len());
            let SystemPlan { kind, root, .. } = self.systems[index];
            let covers = root.filter(|_| dice.one_in(2)).map_or(Covered::System(index), Covered::Root);
            let (root, fails_one_in) = (root.filter(|_| dice.one_in(4)), dice.pick(&[2, 3, 10]));
            let condition = Condition { covers, root, fails_one_in, salt: dice.roll() };
            self.conditions.extend((kind != Kind::Probe).then_some(condition));
        }
    }

    /// Which queue a handler takes from. The job's answers come after the inputs.
    pub fn queue_of(&self, system: usize) -> Option<usize> {
        match self.systems[system].kind {
            Kind::Handler { input } => Some(input),
            Kind::Answers => Some(self.inputs.len()),
            _ => None,
        }
    }
}
