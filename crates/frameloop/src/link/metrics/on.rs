//! The metrics, with the feature.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use metrics::{Key, Label, Level, Metadata, Recorder, with_recorder};

use super::names;
use crate::base::fence::quietly;
use crate::link::About;
use crate::model::{FrameReport, Outcome, Outcomes, PortKind};

static METADATA: Metadata = Metadata::new("frameloop", Level::INFO, Some(module_path!()));

/// The series' keys, made once, since each takes a hash and a label takes an allocation. The series themselves are
/// looked up anew each time: a recorder can be installed late, and can forget an idle one.
pub(crate) struct Keys {
    frames: Key,
    steps: Key,
    dropped: Key,
    lateness: Key,
    faults: Key,
    saves: Key,
    failed_saves: Key,
    /// The [address] of the recorder that they were last introduced to.
    recorder: AtomicUsize,
}

impl Keys {
    pub fn labelled(loop_name: &Arc<str>) -> Box<Self> {
        Box::new(Self::new(&[Label::new("loop", loop_name.clone())]))
    }

    fn new(labels: &[Label]) -> Self {
        let key = |name: &'static str| Key::from_parts(name, labels.iter());
        Self {
            frames: key(names::FRAMES),
            steps: key(names::STEPS),
            dropped: key(names::DROPPED),
            lateness: key(names::LATENESS),
            faults: key(names::FAULTS),
            saves: key(names::SAVES),
            failed_saves: key(names::FAILED_SAVES),
            recorder: AtomicUsize::new(0),
        }
    }

    fn of(keys: Option<&Keys>) -> &Self {
        static UNLABELLED: LazyLock<Keys> = LazyLock::new(|| Keys::new(&[]));
        keys.unwrap_or(&UNLABELLED)
    }

    fn of_loop(about: &About) -> &Self {
        Self::of(about.metric_keys.as_deref())
    }

    /// A recorder can panic, and then it is only its figures that are lost.
    fn report(&self, report: impl FnOnce(&dyn Recorder)) {
        quietly(|| {
            with_recorder(|recorder| {
                if is_new(recorder, &self.recorder) {
                    self.introduce(recorder);
                }
                report(recorder);
            });
        });
    }

    /// A series that appeared only with its first event would hide that event from `rate()`.
    #[cold]
    fn introduce(&self, recorder: &dyn Recorder) {
        self.recorder.store(address(recorder), Ordering::Relaxed);
        quietly(|| {
            names::describe(recorder);
            for key in [&self.frames, &self.steps, &self.faults] {
                add(recorder, key, 0);
            }
            for key in [&self.lateness, &self.dropped] {
                drop(recorder.register_histogram(key, &METADATA));
            }
        });
    }
}

/// `metrics` has no other way to tell that a recorder has been installed.
fn address(recorder: &dyn Recorder) -> usize {
    std::ptr::from_ref(recorder).addr()
}

/// Whether this is another recorder than the last, which it then becomes.
fn is_new(recorder: &dyn Recorder, last: &AtomicUsize) -> bool {
    let now = address(recorder);
    last.load(Ordering::Relaxed) != now && last.swap(now, Ordering::Relaxed) != now
}

/// Introduces the keys whatever the recorder's address: a local one can stand where an earlier one stood.
pub(crate) fn count_start(about: &About) {
    with_recorder(|recorder| Keys::of_loop(about).introduce(recorder));
    measure_ports(about, false);
}

fn add(recorder: &dyn Recorder, key: &Key, count: u64) {
    recorder.register_counter(key, &METADATA).increment(count);
}

/// Counts the frames of one batch together, and those of a labelled loop apart.
#[derive(Default)]
pub(crate) struct FrameCounts(Vec<FrameReport>);

impl FrameCounts {
    #[inline]
    pub fn count(&mut self, keys: Option<&Keys>, report: FrameReport) {
        if keys.is_some() { count_frames(keys, &[report]) } else { self.0.push(report) }
    }

    pub fn flush(&mut self) {
        count_frames(None, &self.0);
        self.0.clear();
    }
}

fn count_frames(keys: Option<&Keys>, reports: &[FrameReport]) {
    let keys = Keys::of(keys);
    keys.report(|recorder| {
        let mut steps = 0_u64;
        let lateness = recorder.register_histogram(&keys.lateness, &METADATA);
        for report in reports {
            steps = steps.saturating_add(report.steps);
            if report.dropped_ns > 0 {
                recorder.register_histogram(&keys.dropped, &METADATA).record(Duration::from_nanos(report.dropped_ns));
            }
            if let Some(lateness_ns) = report.lateness_ns {
                lateness.record(Duration::from_nanos(lateness_ns));
            }
        }
        add(recorder, &keys.frames, reports.len() as u64);
        add(recorder, &keys.steps, steps);
        // So that a recorder does not take it for idle.
        add(recorder, &keys.faults, 0);
    });
}

pub(crate) fn count_fault(keys: Option<&Keys>) {
    let keys = Keys::of(keys);
    keys.report(|recorder| add(recorder, &keys.faults, 1));
}

/// Gives a loop that saves itself both series, so that `rate()` sees the first failure.
pub(crate) fn introduce_saves(about: &About) {
    add_saves(about, 0, 0);
}

pub(crate) fn count_save(about: &About, has_landed: bool) {
    add_saves(about, has_landed.into(), (!has_landed).into());
}

fn add_saves(about: &About, landed: u64, failed: u64) {
    let keys = Keys::of_loop(about);
    keys.report(|recorder| {
        add(recorder, &keys.saves, landed);
        add(recorder, &keys.failed_saves, failed);
    });
}

pub(crate) fn count_refusals(about: &About, kind: PortKind, port: &str, count: u64) {
    let mut ports = about.ports.iter().map(|entry| &entry.port);
    let Some(index) = ports.position(|known| (known.base().kind, known.name()) == (kind, port)) else { return };
    let keys = Keys::of_loop(about);
    keys.report(|recorder| add(recorder, &port_keys(about, index)[1], count));
    if kind == PortKind::Input {
        // An input fills up without frames, in a pause or a stall.
        measure_port(about, index, about.ports[index].port.depth());
    }
}

/// One for each of a loop's ports.
pub(crate) struct PortMeters(Box<[PortMeter]>);

#[derive(Default)]
struct PortMeter {
    /// This port's part of a gauge that it shares with those of the same name in other loops.
    depth: AtomicUsize,
    /// The [address] of the recorder that has that part.
    recorder: AtomicUsize,
    keys: OnceLock<Box<[Key; 2]>>,
    outcome_keys: OnceLock<Box<[Key]>>,
    /// The [address] of the recorder that has a series for each outcome.
    outcome_recorder: AtomicUsize,
}

impl PortMeters {
    pub fn new(ports: usize) -> Self {
        Self((0..ports).map(|_| PortMeter::default()).collect())
    }
}

/// Of a port's depth, and of its refusals.
fn port_keys(about: &About, index: usize) -> &[Key; 2] {
    about.port_meters.0[index].keys.get_or_init(|| {
        let port = about.ports[index].port.base();
        let mut labels = vec![Label::new("kind", port.kind.name()), Label::new("port", port.name.clone())];
        labels.extend(about.metric_keys.is_some().then(|| Label::new("loop", about.name.clone())));
        let names = [names::PORT_DEPTH, names::PORT_REFUSALS];
        Box::new(names.map(|name| Key::from_parts(name, labels.clone())))
    })
}

/// Counts all of a step input's seats together: a series for each player would have no bound.
pub(crate) fn count_outcomes(about: &About, index: usize, outcomes: &Outcomes) {
    let meter = &about.port_meters.0[index];
    let keys = meter.outcome_keys.get_or_init(|| {
        let labels = port_keys(about, index)[0].labels().filter(|label| label.key() != "kind").cloned();
        let key = |name| {
            let labels: Vec<_> = labels.clone().chain([Label::new("outcome", name)]).collect();
            Key::from_parts(names::SEAT_OUTCOMES, labels)
        };
        Outcome::NAMES.map(key).into()
    });
    Keys::of_loop(about).report(|recorder| {
        let is_first = is_new(recorder, &meter.outcome_recorder);
        let counts = keys.iter().zip(outcomes).filter(|(_, count)| is_first || **count > 0);
        for (key, count) in counts {
            add(recorder, key, *count);
        }
    });
}

/// Reports the depths that have changed. A loop that is gone takes its part back.
pub(crate) fn measure_ports(about: &About, is_gone: bool) {
    for (index, entry) in about.ports.iter().enumerate() {
        measure_port(about, index, if is_gone { 0 } else { entry.port.depth() });
    }
}

fn measure_port(about: &About, index: usize, depth: usize) {
    let meter = &about.port_meters.0[index];
    if meter.keys.get().is_none() || meter.depth.load(Ordering::Relaxed) != depth {
        let [gauge, refusals] = port_keys(about, index);
        Keys::of_loop(about).report(|recorder| {
            let before = meter.depth.swap(depth, Ordering::Relaxed);
            let counted = if is_new(recorder, &meter.recorder) { 0 } else { before };
            recorder.register_gauge(gauge, &METADATA).increment(depth as f64 - counted as f64);
            add(recorder, refusals, 0);
        });
    }
}
