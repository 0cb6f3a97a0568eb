//! The names that the library knows a plan's parts by. An index that the plan lacks gives one that it does not know.

use super::{Kind, LoopPlan};

impl LoopPlan {
    pub fn system_name(&self, index: usize) -> String {
        let Some(system) = self.systems.get(index) else { return "unknown".into() };
        system.root.map_or(String::new(), |root| root_name(root) + "/") + &self.short_name(index)
    }

    /// Without its root.
    pub fn short_name(&self, index: usize) -> String {
        match self.systems[index].kind {
            Kind::Handler { input } => format!("input:{}", self.input_name(input)),
            Kind::Answers => "answer:work".into(),
            Kind::Controls => "controls:seats".into(),
            _ => format!("s{index}"),
        }
    }

    pub fn schedule_name(&self, index: usize) -> String {
        match (index, self.schedules_named_in.get(index).unwrap_or(&0)) {
            (1, 0) => "fixed".into(),
            (_, version) => format!("schedule{index}v{version}"),
        }
    }

    pub fn input_name(&self, index: usize) -> String {
        input_name(index, self.inputs[index].named_in)
    }
}

pub fn input_name(index: usize, version: u64) -> String {
    format!("i{index}v{version}")
}

pub fn root_name(index: usize) -> String {
    format!("root{index}")
}
