//! Reports through the `metrics` crate. Without the feature, each function here is empty.

#[cfg(feature = "metrics")]
pub(crate) use on::*;

#[cfg(not(feature = "metrics"))]
pub(crate) use off::*;

#[cfg(feature = "metrics")]
mod on {
    use std::time::Duration;

    use metrics::{Label, counter, histogram};

    use crate::body::Report;
    use crate::shared::About;

    fn labels(about: Option<&About>) -> Vec<Label> {
        about
            .filter(|about| about.label_metrics)
            .map(|about| Label::new("loop", about.name.clone()))
            .into_iter()
            .collect()
    }

    /// Counts the frames of one tick together, or those of a labelled loop apart.
    pub(crate) fn count_frames<'a>(about: Option<&About>, reports: impl Iterator<Item = &'a Report>) {
        let (mut frames, mut steps, mut dropped_ns) = (0, 0_u64, 0_u64);
        let lateness = histogram!("frameloop_lateness_seconds", labels(about));
        for report in reports {
            frames += 1;
            steps = steps.saturating_add(report.steps);
            dropped_ns = dropped_ns.saturating_add(report.dropped_ns);
            if let Some(lateness_ns) = report.lateness_ns {
                lateness.record(Duration::from_nanos(lateness_ns));
            }
        }
        counter!("frameloop_frames_total", labels(about)).increment(frames);
        counter!("frameloop_steps_total", labels(about)).increment(steps);
        counter!("frameloop_dropped_nanoseconds_total", labels(about)).increment(dropped_ns);
        // A series that appears only with its first event would hide that event from `rate()`.
        counter!("frameloop_faults_total", labels(about)).increment(0);
        counter!("frameloop_refused_inputs_total", labels(about)).increment(0);
    }

    pub(crate) fn count_fault(about: &About) {
        counter!("frameloop_faults_total", labels(Some(about))).increment(1);
    }

    pub(crate) fn count_refusal(about: Option<&About>) {
        counter!("frameloop_refused_inputs_total", labels(about)).increment(1);
    }
}

#[cfg(not(feature = "metrics"))]
mod off {
    use crate::body::Report;
    use crate::shared::About;

    pub(crate) fn count_frames<'a>(_: Option<&About>, _: impl Iterator<Item = &'a Report>) {}

    pub(crate) fn count_fault(_: &About) {}

    pub(crate) fn count_refusal(_: Option<&About>) {}
}
