//! A command to a loop, once its request has been read and checked.

use std::fmt;
use std::time::Duration;

use frameloop::{AnyHandle, Error, Rate, Status};

pub(crate) enum Order {
    Pause,
    Resume,
    Advance(Duration),
    AdvanceFrames(u64),
    Rate(Rate),
    ScheduleRate(String, Rate),
    Speed(f64),
    Rewind(u64),
}

impl Order {
    pub async fn give(&self, handle: &AnyHandle) -> Result<Status, Error> {
        match self {
            Self::Pause => handle.pause().await,
            Self::Resume => handle.resume().await,
            Self::Advance(delta) => handle.advance(*delta).await,
            Self::AdvanceFrames(count) => handle.advance_frames(*count).await,
            Self::Rate(rate) => handle.set_rate(*rate).await,
            Self::ScheduleRate(schedule, rate) => handle.set_schedule_rate(schedule, *rate).await,
            Self::Speed(speed) => handle.set_speed(*speed).await,
            Self::Rewind(frame) => handle.rewind_to(*frame).await,
        }
    }
}

/// As the list of waiting commands shows it.
impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pause => f.write_str("pause"),
            Self::Resume => f.write_str("resume"),
            Self::Advance(delta) => match jiff::SignedDuration::try_from(*delta) {
                Ok(delta) => write!(f, "advance by {delta:#}"),
                Err(_) => write!(f, "advance by {delta:?}"),
            },
            Self::AdvanceFrames(1) => f.write_str("advance by 1 frame"),
            Self::AdvanceFrames(count) => write!(f, "advance by {count} frames"),
            Self::Rate(rate) => write!(f, "set the frame rate to {rate}"),
            Self::ScheduleRate(schedule, rate) => write!(f, "set {schedule:?} to {rate}"),
            Self::Speed(speed) => write!(f, "set the speed to {speed}"),
            Self::Rewind(frame) => write!(f, "rewind to frame {frame}"),
        }
    }
}
