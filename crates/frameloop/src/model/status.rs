pub(super) mod frame_tick;
pub(super) mod health;
pub(super) mod port_status;
pub(super) mod profile;
pub(super) mod seat_status;
pub(super) mod stats;

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{CatchUp, Error, Fault, PortStatus, Rate, Schedule, Timer};

/// A loop as it stood after a frame or a command.
#[derive(Clone, Debug)]
pub struct Status {
    pub(crate) name: Arc<str>,
    pub(crate) frame: u64,
    pub(crate) elapsed: Duration,
    pub(crate) dropped: Duration,
    pub(crate) schedules: Vec<ScheduleStatus>,
    pub(crate) ports: Vec<PortStatus>,
    pub(crate) present: usize,
    pub(crate) ended: bool,
    pub(crate) settings: StatusSettings,
}

/// The part of a status that an ordinary frame leaves as it is.
#[derive(Clone, Debug)]
pub(crate) struct StatusSettings {
    pub rate: Rate,
    pub speed: f64,
    pub catch_up: CatchUp,
    pub paused: bool,
    pub idle: bool,
    pub gated: bool,
    pub on_demand: bool,
    pub advancing_to: Option<Duration>,
    pub branch: u64,
    /// The first frame of the kept past.
    pub past_start: Option<u64>,
    /// Its last, while the loop stands at an earlier one.
    pub past_end: Option<u64>,
    pub faults: u64,
    pub fault: Option<Fault>,
    /// `None` before the first automatic save.
    pub saves: Option<Arc<Saves>>,
    pub disabled_systems: Vec<String>,
    pub disabled_roots: Vec<String>,
}

/// How a loop's automatic saves have gone.
#[derive(Debug)]
pub(crate) struct Saves {
    pub saved_frame: Option<u64>,
    pub error: Option<Error>,
}

impl StatusSettings {
    pub fn of(timer: &Timer) -> Self {
        Self {
            rate: timer.rate(),
            speed: timer.speed(),
            catch_up: timer.catch_up(),
            paused: timer.is_paused(),
            idle: timer.is_idle(),
            gated: false,
            on_demand: timer.is_on_demand(),
            advancing_to: None,
            branch: 0,
            past_start: None,
            past_end: None,
            faults: 0,
            fault: None,
            saves: None,
            disabled_systems: Vec::new(),
            disabled_roots: Vec::new(),
        }
    }
}

/// What decides whether a loop's frames and steps run. Where several hold, this is the first of them.
///
/// Until the loop has ended, commands are served and background tasks go on in every mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// No frame will run again.
    Ended,
    /// Its [gate](crate::Builder::gate) is shut, so nothing runs, not even an advance. Inputs wait, and time stands
    /// still unless the loop runs on demand.
    Gated,
    /// Nothing runs but an advance. Inputs wait for one, and only an advance moves time.
    Paused,
    /// [Nobody is present](crate::Builder::idle_when_empty), so nothing runs. Inputs wait, and time stands still.
    Idle,
    /// The speed is 0: frames go on, with a zero delta and no steps. Inputs are handled in stages, and wait on
    /// schedules.
    Frozen,
    /// Time passes, and frames run when there is something to do.
    OnDemand,
    /// Frames run at the rate.
    Running,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ended => "ended",
            Self::Gated => "gated",
            Self::Paused => "paused",
            Self::Idle => "idle",
            Self::Frozen => "frozen",
            Self::OnDemand => "on demand",
            Self::Running => "running",
        })
    }
}

impl Status {
    /// The loop's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of the last frame, or 0 before the first.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The simulated time. During a long advance, it is the time reached so far.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The simulated time that frames have left out, because they came too late or were cut short.
    pub fn dropped(&self) -> Duration {
        self.dropped
    }

    /// The number of the timeline that the loop is on. It counts from 0, and goes up when the match goes on from an
    /// earlier point: after a rewind, or a restore of a snapshot that its loop outlived.
    pub fn branch(&self) -> u64 {
        self.settings.branch
    }

    /// The frames that a rewind can go to, if the loop keeps its past. While the loop stands at an earlier one, the last
    /// is beyond [`frame`](Self::frame).
    pub fn past(&self) -> Option<RangeInclusive<u64>> {
        Some(self.settings.past_start?..=self.settings.past_end.unwrap_or(self.frame))
    }

    /// The frame rate.
    pub fn rate(&self) -> Rate {
        self.settings.rate
    }

    /// Simulated seconds per real second.
    pub fn speed(&self) -> f64 {
        self.settings.speed
    }

    /// What a late frame does.
    pub fn catch_up(&self) -> CatchUp {
        self.settings.catch_up
    }

    /// What decides whether frames and steps run.
    pub fn mode(&self) -> Mode {
        match &self.settings {
            _ if self.ended => Mode::Ended,
            StatusSettings { gated: true, .. } => Mode::Gated,
            StatusSettings { paused: true, .. } => Mode::Paused,
            StatusSettings { idle: true, .. } => Mode::Idle,
            StatusSettings { speed: 0.0, .. } => Mode::Frozen,
            StatusSettings { on_demand: true, .. } => Mode::OnDemand,
            _ => Mode::Running,
        }
    }

    /// Whether the loop is paused.
    pub fn is_paused(&self) -> bool {
        self.settings.paused
    }

    /// Whether it stands still because nobody is present, paused or not.
    pub fn is_idle(&self) -> bool {
        self.settings.idle
    }

    /// How many [`Presence`](crate::Presence) guards are held.
    pub fn present(&self) -> usize {
        self.present
    }

    /// The simulated time at which the advance under way will end. [`elapsed`](Self::elapsed) shows its progress.
    pub fn advancing_to(&self) -> Option<Duration> {
        self.settings.advancing_to
    }

    /// The schedules, in the order declared.
    pub fn schedules(&self) -> &[ScheduleStatus] {
        &self.schedules
    }

    /// How many steps the named schedule has taken, or `None` if there is no such schedule.
    pub fn steps(&self, schedule: &str) -> Option<u64> {
        self.schedules.iter().find(|status| status.name() == schedule).map(ScheduleStatus::steps)
    }

    /// All ports: those with a handler in the order in which that runs, and then the outputs.
    pub fn ports(&self) -> &[PortStatus] {
        &self.ports
    }

    /// How many faults there have been.
    pub fn faults(&self) -> u64 {
        self.settings.faults
    }

    /// The latest fault.
    pub fn last_fault(&self) -> Option<&Fault> {
        self.settings.fault.as_ref()
    }

    /// The frame of the last save that has landed, of those that the loop makes by itself. There is none before the first.
    pub fn saved_frame(&self) -> Option<u64> {
        self.settings.saves.as_ref()?.saved_frame
    }

    /// Why the latest of those saves did not land. The next that does clears it.
    pub fn save_error(&self) -> Option<&Error> {
        self.settings.saves.as_ref()?.error.as_ref()
    }

    /// The names of the systems that are switched off one by one.
    pub fn disabled_systems(&self) -> &[String] {
        &self.settings.disabled_systems
    }

    /// The names of the roots that are switched off.
    pub fn disabled_roots(&self) -> &[String] {
        &self.settings.disabled_roots
    }
}

/// One schedule in a [`Status`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleStatus {
    pub(crate) steps: u64,
    pub(crate) rate: Rate,
    pub(crate) enabled: bool,
    name: Arc<str>,
}

impl ScheduleStatus {
    pub(crate) fn of(schedule: &Schedule) -> Self {
        let name = schedule.name().into();
        Self { steps: schedule.steps(), rate: schedule.rate(), enabled: schedule.is_enabled(), name }
    }

    /// The name that it was declared with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Steps per simulated second.
    pub fn rate(&self) -> Rate {
        self.rate
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Whether it takes steps.
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }
}
