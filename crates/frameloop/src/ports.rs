//! Ports: the named, bounded ways between a loop and other tasks. A loop sees each through [`Port`] alone.

mod attached;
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

pub(crate) use self::attached::{ATTACHMENT_PREFIX, Attach, Attached};
pub(crate) use self::base::{Claim, PortBase};
pub(crate) use self::feed::{Feed, Handler, RecordedControl, Tap};
pub use self::input::Input;
pub use self::job::Job;
pub(crate) use self::job::JobAnswer;
pub use self::output::{Cursor, Event, EventReader, Output, ParseCursorError, RecvError};
pub use self::send_error::{SendError, SendErrorKind};
pub use self::step_input::{Seat, StepInput};
use crate::model::{AnyValue, EndReason, Error, Outcomes, PortStatus, ReplayError, SeatStatus, Tasks};

/// A port as a running loop sees it, without the type of its values. The provided methods suit one that only the loop's own
/// systems fill.
pub(crate) trait Port: Saveable + Any + Send + Sync {
    fn base(&self) -> &PortBase;

    /// How many values it holds.
    fn depth(&self) -> usize;

    /// Refuses settings that are out of range.
    fn check(&self) -> Result<(), Error> {
        self.base().check()
    }

    /// Of the values for its handler.
    fn counts(&self) -> Counts {
        Counts { accepted: 0, gone: 0 }
    }

    /// Whether it has anything for which an on-demand loop should run a frame.
    fn wants_frame(&self) -> bool {
        let Counts { accepted, gone } = self.counts();
        accepted > gone
    }

    /// Asks the processor for the values that the coming frame will handle.
    fn prefetch(&self) {}

    /// A frame in which a system has sent an event is over.
    fn frame_ended(&self) {}

    /// No frame will run again, so it takes no more values.
    fn seal(&self, _reason: EndReason) {}

    /// Seals it, and drops the values that wait for its handler.
    fn close(&self);

    /// Gives up the tasks that are working for it.
    fn take_work(&self) -> Tasks {
        Tasks::default()
    }

    /// Set if it keeps the time of its handler's schedule.
    fn stepped(&self) -> Option<&dyn Stepped> {
        None
    }

    /// Set if it is no port of the user's, and stands for an attachment.
    fn attached(&self) -> Option<&Attached> {
        None
    }

    /// Set if frames change a part of it, which a replay must rebuild.
    fn replayed(self: Arc<Self>) -> Option<Arc<dyn Replayed>> {
        None
    }
}

impl dyn Port {
    pub fn name(&self) -> &str {
        &self.base().name
    }

    pub fn status(&self) -> PortStatus {
        let base @ PortBase { kind, name, capacity, .. } = self.base();
        PortStatus {
            kind: *kind,
            name: name.clone(),
            capacity: *capacity,
            depth: self.depth(),
            refused: base.refused(),
        }
    }
}

/// A port's part of a snapshot. Every port has one.
pub(crate) trait Saveable {
    /// Brings `saved` up to date. Values that it has already are not encoded again.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError>;

    /// Makes room for a saved part. The port takes it when the result is called, which cannot fail.
    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError>;

    /// Notifies once, the next time that something outside the loop changes what the port would save.
    fn watch(&self, _changed: &Arc<Notify>) {}

    /// For a hand-over. If `saved` is up to date, it calls `others` while no value can come in. If that returns `true`, it takes no
    /// more values, and returns `true` too.
    fn seal_if_saved(&self, _saved: &PortData, others: &mut dyn FnMut() -> bool) -> bool {
        others()
    }
}

/// The part of a port that frames change, such as a job's open requests. Keyframes hold it, and a replay rebuilds it by running
/// the frames.
pub(crate) trait Replayed {
    fn save_keyframe(&self, encode: &mut Encoder<'_>) -> Result<PortData, ReplayError>;

    /// Replaces that part, and starts no work. The result keeps the old one.
    fn load_keyframe(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Exchange;

    /// The loop has been rewound, and is live again: in its past, or else at the last frame that it had reached.
    fn rewound(&self, _is_in_past: bool) {}

    /// The loop goes on from an earlier frame than it had reached.
    fn branched(self: Arc<Self>);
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
