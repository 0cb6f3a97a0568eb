//! Each metric's name, unit and help text.

use metrics::{Recorder, Unit};

pub(super) const FRAMES: &str = "frameloop_frames_total";
pub(super) const STEPS: &str = "frameloop_steps_total";
pub(super) const LATENESS: &str = "frameloop_lateness_seconds";
/// A histogram, for the sake of its sum: the counters of `metrics` hold whole numbers only.
pub(super) const DROPPED: &str = "frameloop_dropped_seconds";
pub(super) const FAULTS: &str = "frameloop_faults_total";
pub(super) const SAVES: &str = "frameloop_saves_total";
pub(super) const FAILED_SAVES: &str = "frameloop_failed_saves_total";
pub(super) const PORT_DEPTH: &str = "frameloop_port_depth";
pub(super) const PORT_REFUSALS: &str = "frameloop_port_refusals_total";
pub(super) const SEAT_OUTCOMES: &str = "frameloop_seat_outcomes_total";

pub(super) fn describe(recorder: &dyn Recorder) {
    for (name, unit, help) in [
        (FRAMES, Unit::Count, "Frames run, advances included"),
        (STEPS, Unit::Count, "Steps run, of all schedules"),
        (FAULTS, Unit::Count, "Panics, errors and timeouts of systems"),
        (SAVES, Unit::Count, "Saves that loops made by themselves, and that landed"),
        (FAILED_SAVES, Unit::Count, "Saves that loops made by themselves, and that did not land"),
        (PORT_REFUSALS, Unit::Count, "Values and requests that ports refused, and events that readers missed"),
        (SEAT_OUTCOMES, Unit::Count, "Controls given for seats, and values of theirs that went unused"),
    ] {
        recorder.describe_counter(name.into(), Some(unit), help.into());
    }
    for (name, help) in [
        (LATENESS, "Time from a frame's deadline to its end, for every frame but advances"),
        (DROPPED, "Simulated time dropped, for every frame that dropped some"),
    ] {
        recorder.describe_histogram(name.into(), Some(Unit::Seconds), help.into());
    }
    recorder.describe_gauge(PORT_DEPTH.into(), Some(Unit::Count), "Values, requests or events that ports hold".into());
}
