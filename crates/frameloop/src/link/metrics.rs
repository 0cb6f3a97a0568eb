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

    use crate::base::fence::quietly;
    use crate::model::FrameReport;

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

        fn of(keys: Option<&Keys>) -> &Self {
            static UNLABELLED: LazyLock<Keys> = LazyLock::new(|| Keys::new(&[]));
            keys.unwrap_or(&UNLABELLED)
        }
    }

    /// A recorder can panic, and then it is only its figures that are lost.
    fn report(report: impl FnOnce(&dyn Recorder)) {
        quietly(|| with_recorder(report));
    }

    fn add(recorder: &dyn Recorder, key: &Key, count: u64) {
        recorder.register_counter(key, &METADATA).increment(count);
    }

    /// Counts the frames of one batch together, or those of a labelled loop apart.
    pub(crate) fn count_frames<'a>(keys: Option<&Keys>, reports: impl Iterator<Item = &'a FrameReport>) {
        let keys = Keys::of(keys);
        report(|recorder| {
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

    pub(crate) fn count_fault(keys: Option<&Keys>) {
        report(|recorder| add(recorder, &Keys::of(keys).faults, 1));
    }

    pub(crate) fn count_refusal(keys: Option<&Keys>) {
        report(|recorder| add(recorder, &Keys::of(keys).refusals, 1));
    }
}

#[cfg(not(feature = "metrics"))]
mod off {
    use crate::model::FrameReport;

    pub(crate) struct Keys;

    impl Keys {
        pub fn labelled(_: &str) -> Box<Self> {
            Box::new(Self)
        }
    }

    pub(crate) fn count_frames<'a>(_: Option<&Keys>, _: impl Iterator<Item = &'a FrameReport>) {}

    pub(crate) fn count_fault(_: Option<&Keys>) {}

    pub(crate) fn count_refusal(_: Option<&Keys>) {}
}
