//! Plain values, which every floor above uses.

mod codec;
mod control;
mod data;
mod error;
mod place;
mod settings;
mod status;
mod system;
mod tick;

pub use frameloop_core::{CatchUp, Pacer, Rate, TimeError, Timing};
pub(crate) use frameloop_core::{Schedule, Timer};

pub use self::codec::Encoding;
pub(crate) use self::codec::{AnyValue, Codec, Encode, typed};
pub use self::control::Control;
pub(crate) use self::control::{Outcome, Outcomes, SeatOutcome};
pub use self::data::buttons::{Buttons, ButtonsNow};
pub use self::data::history::History;
pub(crate) use self::data::timer_queue::TimerSlack;
pub use self::data::timer_queue::{TimerId, TimerQueue};
pub use self::error::ending::{EndReason, Ending};
pub use self::error::fault::{Cause, Fault, FaultPolicy, JobError};
pub use self::error::replay_error::ReplayError;
pub use self::error::{BoxError, CutBy, Error};
pub(crate) use self::error::{check_name, check_range};
pub(crate) use self::place::{FIXED, PlaceId};
pub use self::place::{Place, Stage};
pub(crate) use self::settings::change::{Change, SavedCatchUp};
pub(crate) use self::settings::choices::choices;
pub use self::settings::pacing::Pacing;
#[cfg(feature = "replay")]
pub(crate) use self::settings::save_rules::{Checksum, ChecksumKind, MAX_VALUE_BYTES, SaveId, SaveRules, StateCodec};
pub use self::status::frame_tick::FrameTick;
pub(crate) use self::status::health::Busy;
pub use self::status::health::Health;
pub use self::status::port_status::{PortKind, PortStatus};
pub(crate) use self::status::profile::RecentFrames;
pub use self::status::profile::{FrameProfile, Profile};
pub use self::status::seat_status::SeatStatus;
pub(crate) use self::status::stats::FrameReport;
pub use self::status::stats::{HostStats, Percentiles};
pub use self::status::{Mode, ScheduleStatus, Status};
pub(crate) use self::status::{Saves, StatusSettings};
pub(crate) use self::system::{SendFn, SystemId};
pub use self::system::{System, SystemInfo};
pub use self::tick::Tick;
pub(crate) use self::tick::owner::Owner;
pub(crate) use self::tick::tasks::Tasks;
pub(crate) use self::tick::wakes::Wakes;
pub(crate) use self::tick::{Reading, Requests, TickContext};
