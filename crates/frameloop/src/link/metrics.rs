//! Reports through the `metrics` crate. Without the feature, each function here is empty.

#[cfg(feature = "metrics")]
pub(crate) use on::*;

#[cfg(not(feature = "metrics"))]
pub(crate) use off::*;

#[cfg(feature = "metrics")]
mod on {
    use std::sync::{Arc, LazyLock};
    use std::time::Duration;

    use metrics::{Key, Label, Level, Metadata, Recorder, with_recorder};

    use crate::body::Report;
    use crate::link::shared::About;

    static METADATA: Metadata = Metadata::new("frameloop", Level::INFO, Some(module_path!()));

    /// The series' keys, made once, since each takes a hash and a label takes an allocation. The series themselves are
    /// looked up anew each time: a recorder can be installed late, and can forget an idle one.
    pub(crate) struct Keys {
        frames: Key,
        steps: Key,
        dropped: Key,
        lateness: Key,
        faults: Key,
        refusals: Key,
    }

    impl Keys {
        pub fn labelled(loop_name: &Arc<str>) -> Box<Self> {
            Box::new(Self::new(&[Label::new("loop", loop_name.clone())]))
        }

        fn new(labels: &[Label]) -> Self {
            let key = |name: &'static str| Key::from_parts(name, labels.iter());
            Self {
                frames: key("frameloop_frames_total"),
                steps: key("frameloop_steps_total"),
                dropped: key("frameloop_dropped_nanoseconds_total"),
                lateness: key("frameloop_lateness_seconds"),
                faults: key("frameloop_faults_total"),
                refusals: key("frameloop_refused_inputs_total"),
            }
        }

        fn of(about: Option<&About>) -> &Self {
            static UNLABELLED: LazyLock<Keys> = LazyLock::new(|| Keys::new(&[]));
            about.and_then(|about| about.metric_keys.as_deref()).unwrap_or(&UNLABELLED)
        }
    }

    fn add(recorder: &dyn Recorder, key: &Key, count: u64) {
        recorder.register_counter(key, &METADATA).increment(count);
    }

    /// Counts the frames of one tick together, or those of a labelled loop apart.
    pub(crate) fn count_frames<'a>(about: Option<&About>, reports: impl Iterator<Item = &'a Report>) {
        let keys = Keys::of(about);
        with_recorder(|recorder| {
            let (mut frames, mut steps, mut dropped_ns) = (0, 0_u64, 0_u64);
            let lateness = recorder.register_histogram(&keys.lateness, &METADATA);
            for report in reports {
                frames += 1;
                steps = steps.saturating_add(report.steps);
                dropped_ns = dropped_ns.saturating_add(report.dropped_ns);
                if let Some(lateness_ns) = report.lateness_ns {
                    lateness.record(Duration::from_nanos(lateness_ns));
                }
            }
            add(recorder, &keys.frames, frames);
            add(recorder, &keys.steps, steps);
            add(recorder, &keys.dropped, dropped_ns);
            // A series that appears only with its first event would hide that event from `rate()`.
            add(recorder, &keys.faults, 0);
            add(recorder, &keys.refusals, 0);
        });
    }

    pub(crate) fn count_fault(about: &About) {
        with_recorder(|recorder| add(recorder, &Keys::of(Some(about)).faults, 1));
    }

    pub(crate) fn count_refusal(about: Option<&About>) {
        with_recorder(|recorder| add(recorder, &Keys::of(about).refusals, 1));
    }
}

#[cfg(not(feature = "metrics"))]
mod off {
    use crate::body::Report;
    use crate::link::shared::About;

    pub(crate) fn count_frames<'a>(_: Option<&About>, _: impl Iterator<Item = &'a Report>) {}

    pub(crate) fn count_fault(_: &About) {}

    pub(crate) fn count_refusal(_: Option<&About>) {}
}
