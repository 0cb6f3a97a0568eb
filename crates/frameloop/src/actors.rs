//! The actors that run loops: one control actor, one clock, and rings of four stages. docs/actors.md draws them.
//!
//! A loop belongs to no ring. Those that are due wait in the clock's line, and any free ring takes the next batch.
//!
//! No actor may ever wait to send. Their mailboxes are therefore bounded by what can be sent, not by making a sender wait:
//!
//! | mailbox | holds at most |
//! | --- | --- |
//! | control | for each loop: the loop, one signal, and the 64 commands that its handles have room for |
//! | clock | each ring's batch; for each loop, the loop and two recalls; the watchdog's call |
//! | a stage | its ring's one batch |

mod agenda;
mod alarm;
mod batch;
mod clock;
mod control;
mod due;
mod group;
mod line;
mod meter;
mod rings;
mod stage;
mod supervisor;
mod threads;
mod watchdog;

pub(crate) use self::group::{Group, GroupRules, LastExit};
pub(crate) use self::line::{Actors, Exit, OpenLine};
pub(crate) use self::meter::Tally;
pub(crate) use self::threads::Threads;
