//! The next version of a game. Each part keeps its index, and one that gets a new name counts as gone and new.

use super::{Hz, LoopPlan};
use crate::dice::Dice;

/// What a version says about the values that wait in an input that is gone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Converted,
    Discarded,
    Unsaid,
}

#[derive(Clone, Copy, Debug)]
pub struct GoneInput {
    pub index: usize,
    pub named_in: u64,
    pub fate: Fate,
}

pub fn convert(value: u64) -> Option<u64> {
    (!value.is_multiple_of(5)).then_some(value + 1_000_000)
}

impl LoopPlan {
    pub fn upgraded(&self, dice: &mut Dice) -> Self {
        let mut next = Self { version: self.version + 1, gone_input: None, ..self.clone() };
        if dice.one_in(3) {
            next.rate = Hz::random(dice);
        }
        for index in 0..next.schedules.len() {
            if dice.one_in(3) {
                next.schedules[index] = Hz::random(dice);
            }
            if dice.one_in(4) && self.seats.is_none_or(|seats| seats.schedule != index) {
                next.schedules_named_in[index] = next.version;
            }
        }
        let index = dice.index(next.inputs.len().max(1));
        if let Some(input) = next.inputs.get_mut(index).filter(|input| input.serializable) {
            let fate = dice.pick(&[Fate::Converted, Fate::Discarded, Fate::Unsaid]);
            next.gone_input = Some(GoneInput { index, named_in: input.named_in, fate });
            input.named_in = next.version;
        }
        next
    }
}
