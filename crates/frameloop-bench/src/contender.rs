//! Who is measured.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Contender {
    /// frameloop on a host
    Host,
    /// frameloop on a host with `Pacing::Precise`
    Precise,
    /// frameloop with plain `spawn()`
    Spawn,
    /// A task with a tokio `interval` and a command channel
    HandWritten,
    /// A task with tokio-timerfd's `Interval` (pacing alone)
    #[value(skip)]
    Timerfd,
    /// A thread with spin_sleep_util's `Interval` (pacing alone)
    #[value(skip)]
    SpinSleep,
    /// Five tokio tasks in a ring, with nothing of frameloop (flat out alone)
    Ring,
    /// One thread that writes and syncs files, or reads them (saving alone)
    #[value(skip)]
    PlainFiles,
    /// One connection that writes and reads rows (the cluster alone)
    #[value(skip)]
    PlainSql,
    /// @colyseus/schema on Node.js (views alone)
    #[value(skip)]
    Colyseus,
    /// A Bevy `App`
    Bevy,
}

impl Contender {
    pub fn label(self) -> &'static str {
        match self {
            Self::Host => "frameloop host",
            Self::Precise => "frameloop Precise",
            Self::Spawn => "frameloop spawn()",
            Self::HandWritten => "hand-written interval",
            Self::Timerfd => "tokio-timerfd",
            Self::SpinSleep => "spin_sleep_util",
            Self::Ring => "bare ring of tasks",
            Self::PlainFiles => "plain files",
            Self::PlainSql => "plain SQL",
            Self::Colyseus => "@colyseus/schema",
            Self::Bevy => "Bevy",
        }
    }

    pub fn is_frameloop(self) -> bool {
        matches!(self, Self::Host | Self::Precise | Self::Spawn)
    }

    pub fn is_built(self) -> bool {
        match self {
            Self::Timerfd => cfg!(target_os = "linux"),
            Self::Bevy => cfg!(feature = "bevy"),
            _ => true,
        }
    }
}
