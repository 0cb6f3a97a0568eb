//! Systems that are asked about before they run: those under a condition, and publishers.

use std::sync::Arc;
use std::time::Duration;

use super::plan::order::Names;
use super::{Faulted, Frame, Sim, bit};
use crate::base::fence::{self, Panic};
use crate::model::{AnyValue, Error, PlaceId, Stage};

/// What `run_if` was given.
pub(crate) struct Condition {
    /// A system's or a root's.
    pub name: Arc<str>,
    pub holds: Holds,
}

pub(crate) type Holds = Box<dyn Fn(&mut AnyValue) -> bool + Send>;

pub(super) struct Guards {
    conditions: Vec<Holds>,
    /// For each system, which of them cover it.
    covering: Vec<Vec<usize>>,
    /// The position of the first publisher. They are the last systems of a frame.
    first_publisher: usize,
    /// The state has been set since the publishers last saw it.
    unpublished: bool,
}

impl Guards {
    pub fn new(conditions: Vec<Condition>, names: &Names, systems: usize, publishers: usize) -> Result<Self, Error> {
        let mut covering = vec![Vec::new(); systems];
        for (index, condition) in conditions.iter().enumerate() {
            for position in names.find(&condition.name)? {
                covering[*position].push(index);
            }
        }
        let conditions = conditions.into_iter().map(|condition| condition.holds).collect();
        Ok(Self { conditions, covering, first_publisher: systems - publishers, unpublished: publishers > 0 })
    }

    pub fn guard(&self, position: usize) -> bool {
        position >= self.first_publisher || !self.covering[position].is_empty()
    }

    fn allow(&self, position: usize, state: &mut AnyValue) -> Result<bool, Panic> {
        fence::catch(|| self.covering[position].iter().all(|index| self.conditions[*index](state)))
    }
}

impl Drop for Guards {
    fn drop(&mut self) {
        fence::discard_all(self.conditions.drain(..));
    }
}

impl Sim {
    #[inline]
    pub(super) fn is_guarded(&self, position: u32) -> bool {
        self.systems[position as usize].guarded
    }

    /// Says whether the guarded system whose turn it is may run. If not, the frame passes it over.
    pub(super) fn ask_guards(&mut self) -> Result<bool, Box<Faulted>> {
        let position = self.frame.cursor as usize;
        let is_recorded = self.seams.as_ref().is_some_and(|seams| seams.is_recorded);
        let allowed = match &self.cold.guards {
            Some(guards) if is_recorded && position >= guards.first_publisher => Ok(false),
            // A step gives its controls to all seats or to none.
            Some(_) if self.frame.deliver_until.is_some() && self.is_stepped(position) => Ok(true),
            Some(guards) => guards.allow(position, self.state.get()),
            None => Ok(true),
        };
        if !matches!(allowed, Ok(true)) {
            self.frame.cursor += 1;
            self.frame.deliver_until = None;
        }
        allowed.map_err(|panic| self.fault(position, panic.into()))
    }

    /// Notes, between frames, which handlers their conditions hold back. A panic is left for a frame to meet.
    pub(super) fn note_held_handlers(&mut self) {
        let Some(guards) = &self.cold.guards else { return };
        for position in self.cold.ports.iter().filter_map(|entry| entry.handler) {
            self.systems[position].held = matches!(guards.allow(position, self.state.get()), Ok(false));
        }
    }

    /// Notes that the state has been set other than by a live frame.
    pub fn ask_to_publish(&mut self) {
        if let Some(guards) = &mut self.cold.guards {
            guards.unpublished = guards.first_publisher < self.systems.len();
        }
    }

    /// If the publishers have yet to see the state, begins a run of After that has only them, and no frame around it.
    /// [`end_publishing`](Self::end_publishing) follows its turns.
    pub fn begin_publishing(&mut self) -> bool {
        let may_show = !self.is_halted() && self.fatal_fault().is_none();
        let Some(guards) = self.cold.guards.as_mut().filter(|guards| guards.unpublished) else {
            return false;
        };
        guards.unpublished = false;
        if !may_show {
            return false;
        }
        self.frame = Frame {
            place: PlaceId::of_stage(Stage::After),
            cursor: guards.first_publisher as u32,
            reviewed: true,
            ..Frame::new(&self.timer, bit(Stage::After))
        };
        if let Some(seams) = &mut self.seams {
            seams.is_recorded = false;
        }
        true
    }

    /// Grants the pause that a publisher's fault has asked for.
    pub fn end_publishing(&mut self, now: Duration) {
        self.grant(self.frame.requests, now);
    }

    fn is_stepped(&self, position: usize) -> bool {
        self.cold.ports.iter().any(|entry| entry.handler == Some(position) && entry.port.stepped().is_some())
    }

    pub(super) fn is_publisher(&self, position: usize) -> bool {
        self.cold.guards.as_ref().is_some_and(|guards| position >= guards.first_publisher)
    }
}
