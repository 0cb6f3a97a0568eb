use std::time::Duration;

use frameloop_value::describe;

use super::Past;
use crate::model::{Change, Encoding, Outcome, PortKind, ReplayError, SeatOutcome};
use crate::storage::format::event::{Recorded, Value};
use crate::storage::format::records::Opening;

/// An advance can put any number of values into one frame.
const MAX_VALUES: usize = 4_096;
const MAX_COMMANDS: usize = 256;

/// One frame of a loop's past, for people to read; see [`Handle::past_frame`](crate::Handle::past_frame).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastFrame {
    number: u64,
    elapsed: Duration,
    values: Vec<PastValue>,
    commands: Vec<String>,
}

/// What a port's handler got in a [`PastFrame`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastValue {
    kind: PortKind,
    port: String,
    number: u64,
    control: Option<SeatOutcome>,
    text: Option<String>,
}

impl PastFrame {
    pub(crate) fn of(past: &Past, number: u64) -> Result<Self, ReplayError> {
        let own = past.stretch_of(number)?;
        let mut frame = Self { number, elapsed: own.keyframe.elapsed(), values: Vec::new(), commands: Vec::new() };
        // A frame with a keyframe ends the stretch before, and what follows it starts the next.
        let is_first = own.keyframe.frame() == number;
        let before = number.checked_sub(1).filter(|_| is_first).and_then(|before| past.stretch_of(before).ok());
        for stretch in before.into_iter().chain([own]) {
            let mut events = stretch.events();
            let mut reached = stretch.keyframe.frame();
            while reached <= number {
                let command = match events.next()? {
                    Recorded::Frame(recorded) => {
                        reached += 1;
                        if reached == number {
                            let value = |value| PastValue::of(value, &stretch.keyframe.opening);
                            frame.values = recorded.values.into_iter().take(MAX_VALUES).map(value).collect();
                            frame.elapsed = recorded.times.elapsed();
                        }
                        continue;
                    }
                    Recorded::End { .. } | Recorded::CutOff => break,
                    Recorded::Change(change) => command(&change),
                    Recorded::State(_) => "update".into(),
                    Recorded::Gap(what) => format!("not recorded: {what}"),
                    Recorded::Branched(branch) => format!("branch {branch} starts"),
                    Recorded::Keyframe(_) | Recorded::Rewound(_) => continue,
                };
                frame.commands.extend((reached == number && frame.commands.len() < MAX_COMMANDS).then_some(command));
            }
        }
        Ok(frame)
    }

    /// The frame's number.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The simulated time that it was to end at. One that was cut short ended earlier.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The first 4,096 things that its handlers got, in order. The oldest frame of a past has none left.
    pub fn values(&self) -> &[PastValue] {
        &self.values
    }

    /// The first 256 changes between it and the next frame, such as `set_speed(2)`. Their wording may change.
    pub fn commands(&self) -> &[String] {
        &self.commands
    }
}

fn command(change: &Change) -> String {
    match change {
        Change::Pause => "pause".into(),
        Change::Resume => "resume".into(),
        Change::Rate(rate) => format!("set_rate({rate})"),
        Change::Speed(speed) => format!("set_speed({speed})"),
        Change::ScheduleRate(name, rate) => format!("set_schedule_rate({name:?}, {rate})"),
        Change::ScheduleEnabled(name, enabled) => format!("set_schedule_enabled({name:?}, {enabled})"),
        Change::SystemEnabled(name, enabled) => format!("set_system_enabled({name:?}, {enabled})"),
        Change::RootEnabled(name, enabled) => format!("set_root_enabled({name:?}, {enabled})"),
        Change::CatchUp(catch_up) => format!("set_catch_up({catch_up:?})"),
    }
}

impl PastValue {
    fn of(Value { port, number, control, bytes }: Value, opening: &Opening) -> Self {
        let text = bytes.filter(|_| opening.encoding == Encoding::Named).map(|bytes| describe(&bytes));
        let port = &opening.saved.ports[port];
        Self { kind: port.kind, port: port.name.clone(), number, control, text }
    }

    /// What sort of port it came through.
    pub fn kind(&self) -> PortKind {
        self.kind
    }

    /// That port's name.
    pub fn port(&self) -> &str {
        &self.port
    }

    /// The number of the step that handled it, or of the frame outside Fixed.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Whose seat it came from.
    pub fn player(&self) -> Option<u64> {
        Some(self.control?.player)
    }

    /// Which [`Control`](crate::Control) it was, in lower case.
    pub fn control(&self) -> Option<&str> {
        Some(Outcome::NAMES[self.control?.outcome as usize])
    }

    /// The start of the value, in up to 1,024 bytes that look like JSON. There is none for a control without a new
    /// value, or with [`Encoding::Compact`].
    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }
}
