//! A loop between two frames, to and from the record that opens every file.

use std::fmt::Debug;
use std::time::Duration;

use super::ReplayError;
use super::format::{Opening, SavedInput};
use crate::EndReason;
use crate::body::Body;
use crate::link::command::Change;
use crate::link::shared::About;
use crate::model::tick::Wake;
use crate::ports::input::Queue;

fn saved_input(about: &About, handler: usize, queue: &dyn Queue) -> SavedInput {
    let place = about.systems[handler].place();
    let place = (place.stage().to_string(), place.schedule().map(String::from));
    SavedInput { name: queue.name().into(), place, waiting: Vec::new() }
}

impl Opening {
    /// All but the state, its checksum and the waiting values.
    pub fn of(body: &mut Body) -> Self {
        let (about, status) = (&body.shared.about, body.shared.status());
        let wakes = body.tick.extra_if_used().into_iter().flat_map(|extra| &extra.wakes);
        Self {
            wakes: wakes.map(|wake| (about.systems[wake.system as usize].name().into(), wake.time)).collect(),
            game_version: about.shape.game_version.to_string(),
            note: String::new(),
            schedules: about.shape.schedules(&body.tick.timer),
            inputs: about.inputs.iter().map(|(handler, queue)| saved_input(about, *handler, &**queue)).collect(),
            timer: body.tick.timer.save(Duration::from_nanos(about.actors.now_ns_from_outside())),
            disabled_systems: status.disabled_systems().into(),
            disabled_roots: status.disabled_roots().into(),
            half_updated: body.cold.half_updated,
            finished: body.shared.end_reason() == EndReason::Finished,
            checksum: None,
            state: None,
        }
    }

    /// Gives a body that has not started this timer, these switches and these wake times.
    ///
    /// Returns, for each of the file's inputs, its position among the loop's.
    pub fn apply(&self, body: &mut Body) -> Result<Vec<usize>, ReplayError> {
        let shared = body.shared.clone();
        let about = &shared.about;
        same("game version", &self.game_version.as_str(), &&*about.shape.game_version)?;
        same("schedules", &self.schedules, &about.shape.schedules(&body.tick.timer))?;
        let inputs = self.match_inputs(about)?;

        let now_ns = about.actors.now_ns_from_outside();
        let now = Duration::from_nanos(now_ns);
        let names_agree = self.timer.schedule_names().eq(self.schedules.iter().map(|(name, _)| name));
        let timer = body.tick.timer.restore(&self.timer, now).filter(|_| names_agree);
        let mut timer = timer.ok_or(ReplayError::Corrupt { offset: 0, problem: "no timer can have its values" })?;
        timer.set_paused(now, timer.is_paused() || body.tick.timer.is_paused());
        (body.tick.timer, body.cold.half_updated) = (timer, self.half_updated);

        let systems = self.disabled_systems.iter().map(|name| Change::SystemEnabled(name.clone(), false));
        for change in systems.chain(self.disabled_roots.iter().map(|name| Change::RootEnabled(name.clone(), false))) {
            body.change(&change, now_ns).map_err(|error| ReplayError::mismatch(error.to_string()))?;
        }
        for (name, time) in &self.wakes {
            let system = about.systems.iter().position(|system| system.name() == name);
            let system = system.ok_or_else(|| ReplayError::mismatch(format!("no system named {name:?}")))? as u32;
            body.tick.extra().wakes.push(Wake { system, time: *time, asked_in: self.timer.frame() });
        }
        Ok(inputs)
    }

    fn match_inputs(&self, about: &About) -> Result<Vec<usize>, ReplayError> {
        let own: Vec<_> = about.inputs.iter().map(|(handler, queue)| saved_input(about, *handler, &**queue)).collect();
        let described = |inputs: &[SavedInput]| {
            let describe = |SavedInput { name, place: (stage, schedule), .. }: &SavedInput| match schedule {
                Some(schedule) => format!("{name} on {schedule}"),
                None => format!("{name} in {stage}"),
            };
            let mut inputs: Vec<_> = inputs.iter().map(describe).collect();
            inputs.sort();
            inputs
        };
        same("inputs", &described(&self.inputs), &described(&own))?;
        let positions = self.inputs.iter().map(|saved| own.iter().position(|input| input.name == saved.name));
        positions.collect::<Option<_>>().ok_or_else(|| ReplayError::mismatch("its inputs have other names"))
    }
}

fn same<T: PartialEq + Debug>(what: &str, file: &T, builder: &T) -> Result<(), ReplayError> {
    if file == builder {
        Ok(())
    } else {
        Err(ReplayError::mismatch(format!("it has the {what} {file:?}, and the builder has {builder:?}")))
    }
}

/// One of an input's values, from its bytes.
pub(super) fn decode_input(
    queue: &dyn Queue,
    bytes: &[u8],
) -> Result<Box<crate::model::system::AnyState>, ReplayError> {
    let decoded =
        queue.codec().ok_or_else(|| "make it with Input::serializable".into()).and_then(|c| (c.decode)(bytes));
    decoded.map_err(|problem| {
        ReplayError::mismatch(format!("a value of the input {:?} cannot be read: {problem}", queue.name()))
    })
}

pub(super) fn unreadable_state(problem: String) -> ReplayError {
    ReplayError::mismatch(format!("its state cannot be read as the builder's: {problem}"))
}
