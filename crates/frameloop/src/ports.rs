//! Ports: the named, bounded ways between a loop and other tasks. A loop sees each through [`Port`] alone.

mod base;
mod feed;
mod input;
mod job;
mod output;
mod send_error;
mod step_input;

use std::any::Any;
use std::sync::Arc;

use frameloop_core::Beat;
use tokio::sync::Notify;

pub(crate) use self::base::{Claim, PortBase};
pub(crate) use self::feed::{Feed, Handler, RecordedControl, Tap};
pub use self::input::Input;
pub(crate) use self::job::Answer;
pub use self::job::Job;
pub use self::output::{Cursor, Event, EventReader, Output, ParseCursorError, RecvError};
pub use self::send_error::SendError;
pub use self::step_input::{Seat, StepInput};
use crate::model::{AnyValue, Codec, EndReason, Error, Outcomes, PortStatus, ReplayError, SeatStatus, Tasks};

/// A port without the type of its values. The provided methods suit one that only the loop's own systems fill.
pub(crate) trait Port: Any + Send + Sync {
    fn base(&self) -> &PortBase;
    /// How many values it holds.
    fn depth(&self) -> usize;

    /// Asks the processor for the values that the coming frame will handle.
    fn prefetch(&self) {}

    fn name(&self) -> &str {
        &self.base().name
    }

    fn status(&self) -> PortStatus {
        let base @ PortBase { kind, name, capacity, .. } = self.base();
        PortStatus {
            kind: *kind,
            name: name.clone(),
            capacity: *capacity,
            depth: self.depth(),
            refused: base.refused(),
        }
    }

    /// Refuses settings that are out of range.
    fn check(&self) -> Result<(), Error> {
        self.base().check()
    }

    /// Whether it has anything for which an on-demand loop should run a frame.
    fn wants_frame(&self) -> bool {
        let Counts { accepted, gone } = self.counts();
        accepted > gone
    }

    /// Set if it keeps the time of its handler's schedule.
    fn stepped(&self) -> Option<&dyn Stepped> {
        None
    }

    /// Of the values for its handler.
    fn counts(&self) -> Counts {
        Counts { accepted: 0, gone: 0 }
    }

    /// How the values for its handler are recorded, if they can be.
    fn recorded_codec(&self) -> Option<Codec> {
        self.base().codec
    }

    /// A frame in which a system has sent an event is over.
    fn frame_ended(&self) {}
    /// Notifies once, the next time that something outside the loop changes what the port would save.
    fn watch(&self, _changed: &Arc<Notify>) {}
    /// No frame will run again, so it takes no more values.
    fn seal(&self, _reason: EndReason) {}
    /// Seals it, and drops the values that wait for its handler.
    fn close(&self);

    /// Gives up the tasks that are working for it.
    fn take_work(&self) -> Tasks {
        Tasks::default()
    }

    /// Brings the port's part of a snapshot up to date. Values that `saved` has already are not encoded again.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError>;

    /// Takes no more values if `saved` is up to date and `others` agree, with none coming in meanwhile.
    fn seal_if_saved(&self, _saved: &PortData, others: &mut dyn FnMut() -> bool) -> bool {
        others()
    }

    /// Makes room for a saved part. The port takes it when the result is called, which cannot fail.
    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError>;

    /// Its part of a keyframe: what frames have made of it, and a replay makes anew.
    fn save_played(&self, _encode: &mut Encoder<'_>) -> Result<PortData, ReplayError> {
        Ok(PortData::default())
    }

    /// Puts that part in the place of its own, which the result keeps. It starts no work.
    fn load_played(self: Arc<Self>, _data: PortData<Box<AnyValue>>) -> Exchange {
        Box::new(|| {})
    }

    /// The loop has been rewound, and is live again: in its past, or else at the last frame that it had reached.
    fn rewound(&self, _is_in_past: bool) {}
    /// The loop goes on from an earlier frame than it had reached.
    fn branched(self: Arc<Self>) {}
}

/// A port whose values are addressed to steps.
pub(crate) trait Stepped {
    /// The loop starts, or goes on, with a clock that reads this now.
    fn set_clock(&self, now_ns: u64);
    /// Follows each frame and each change. Returns the outcomes since the last call.
    fn keep_time(&self, beat: Beat, branch: u64) -> Outcomes;
    fn seats(&self) -> Vec<SeatStatus>;
    /// Whether anybody holds a seat.
    fn is_held(&self) -> bool;
}

pub(crate) type Encoder<'a> = dyn FnMut(&dyn Any) -> Result<Vec<u8>, ReplayError> + 'a;
pub(crate) type Loading = Box<dyn FnOnce()>;
/// Each call exchanges the part of a port that frames change with the one that it keeps.
pub(crate) type Exchange = Box<dyn FnMut() + Send>;

/// What a port holds. The order of the fields is part of the file format.
#[derive(Clone)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct PortData<V = Vec<u8>> {
    /// The port's own counts.
    pub counts: Vec<u64>,
    /// Users' values, each with what the port notes about it.
    pub values: Vec<([u64; 2], V)>,
}

impl<V> Default for PortData<V> {
    fn default() -> Self {
        Self { counts: Vec::new(), values: Vec::new() }
    }
}

/// How many values have come to a port's handler, and gone.
pub(crate) struct Counts {
    pub accepted: u64,
    /// Handled or cleared.
    pub gone: u64,
}
