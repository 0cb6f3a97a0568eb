//! One set of six actors, which serves one loop or tens of thousands. docs/actors.md draws their ring.
//!
//! In a ring, none may ever wait to send. Their mailboxes are therefore bounded by what can be sent, not by making a
//! sender wait:
//!
//! | mailbox | holds at most |
//! | --- | --- |
//! | control | for each loop: the loop, one signal, one move, and the 64 commands that its handles have room for |
//! | clock | the batches in flight; for each loop, the loop and two recalls |
//! | a stage | the batches in flight; at most one for each loop that left its own |

mod agenda;
mod alarm;
mod balance;
mod clock;
mod control;
mod group;
mod lanes;
mod meter;
mod relay;
mod set;
mod stage;
mod supervisor;
mod threads;
mod waiting;

pub use self::alarm::Pacing;
pub(crate) use self::group::{Group, GroupRules, LastExit};
use self::lanes::Lane;
pub(crate) use self::meter::Tally;
pub(crate) use self::set::{Actors, Exit, OpenSet};
use crate::base::time::Origin;
use crate::driver::Driver;

/// What the clock sends round the stages: loops that have each begun a frame.
struct Batch {
    loops: Vec<Box<Driver>>,
    /// `None` for loops that left their batches to wait.
    lane: Option<Lane>,
    /// When it set out. Light loops make do with this reading of the clock.
    sent_ns: u64,
}

impl Batch {
    fn of_latecomers(loops: Vec<Box<Driver>>, clock: Origin) -> Self {
        Self { loops, lane: None, sent_ns: clock.now_ns() }
    }
}
