//! Reads every node's log and every checkpoint that has landed, and says what must not have happened.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use frameloop::replay::Snapshot;

use super::game::{Event, Line, State};
use super::{Database, Outcome};

/// One start of a match on one node.
#[derive(Debug, Default)]
pub struct Run {
    pub epochs: BTreeSet<u64>,
    pub branch: u64,
    /// How many steps the match had taken before.
    pub from_step: u64,
    pub steps: Vec<u64>,
    pub frames_us: Vec<u64>,
    accepted: Vec<u64>,
    handled: Vec<u64>,
}

impl Run {
    pub fn last_step(&self) -> u64 {
        self.steps.last().copied().unwrap_or(self.from_step)
    }
}

#[derive(Default)]
pub struct Findings {
    /// Each match's, in the order of their epochs.
    pub runs: BTreeMap<String, Vec<Run>>,
    pub checkpoints: usize,
    pub two_owners: Vec<String>,
    pub stale_writes: Vec<String>,
    pub gaps: Vec<String>,
}

impl Findings {
    pub async fn of(database: &Database, logs: &[PathBuf]) -> Outcome<Self> {
        let (mut findings, mut runs) = (Self::default(), BTreeMap::<(String, u64), Run>::new());
        let mut owners = BTreeMap::new();
        let landed = database.rows::<(String, i64, Vec<u8>)>("SELECT * FROM landed").await?;
        for log in logs {
            for line in std::fs::read_to_string(log)?.lines() {
                let Line { name, run: id, event } = serde_json::from_str(line)?;
                let (run, mut epoch) = (runs.entry((name.clone(), id)).or_default(), None);
                match event {
                    Event::Started { steps, branch } => (run.from_step, run.branch, epoch) = (steps, branch, Some(id)),
                    Event::Frame { epoch: now, at_us } => epoch = (now, run.frames_us.push(at_us)).0,
                    Event::Step(step) => run.steps.push(step),
                    Event::Offered(value) => run.accepted.push(value),
                    Event::HandedBack => drop(run.accepted.pop()),
                    Event::Handled(value) => run.handled.push(value),
                }
                if let Some(epoch) = epoch {
                    run.epochs.insert(epoch);
                    let owner = (log, name, id);
                    if let Some(other) = owners.insert(epoch, owner.clone()).filter(|other| *other != owner) {
                        findings.two_owners.push(format!("epoch {epoch} is that of {owner:?} and of {other:?}"));
                    }
                }
            }
        }

        findings.checkpoints = landed.len();
        for (name, epoch, bytes) in landed {
            let State { run: writer, steps } = Snapshot::read(&*bytes)?.state()?;
            let owner = owners.range(..=epoch as u64).rfind(|(_, owner)| owner.1 == name).map(|(_, owner)| owner.2);
            // A checkpoint from between a run's start and its `prepare` has the very state that the run began with.
            if owner.is_none_or(|run| run != writer && runs[&(name.clone(), run)].from_step != steps) {
                findings.stale_writes.push(format!("{name}: the run {writer} wrote in epoch {epoch}"));
            }
        }
        for ((name, _), run) in runs {
            findings.runs.entry(name).or_default().push(run);
        }
        for (name, runs) in &findings.runs {
            findings.two_owners.extend(overlaps(runs).map(|problem| format!("{name}: {problem}")));
            findings.gaps.extend(gaps(runs).into_iter().map(|problem| format!("{name}: {problem}")));
        }
        Ok(findings)
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        assert_eq!([&self.two_owners, &self.stale_writes, &self.gaps], [&Vec::<String>::new(); 3]);
        assert!(self.checkpoints > 0 && self.runs.values().flatten().any(|run| !run.handled.is_empty()));
    }

    pub fn branches(&self, name: &str) -> Vec<u64> {
        self.runs[name].iter().map(|run| run.branch).collect()
    }
}

/// A frame that had begun when its process was stopped is finished when that wakes, so one may be late.
fn overlaps(runs: &[Run]) -> impl Iterator<Item = String> {
    runs.iter().enumerate().filter_map(|(index, run)| {
        let next_us = runs[index + 1..].iter().filter_map(|later| later.frames_us.first()).min()?;
        let late = run.frames_us.iter().filter(|at_us| *at_us > next_us).count();
        (late > 1).then(|| format!("epoch {:?} began {late} frames after a later one had", run.epochs))
    })
}

fn gaps(runs: &[Run]) -> Vec<String> {
    let mut gaps = Vec::new();
    if !runs.is_sorted_by_key(|run| run.branch) {
        gaps.push("its branch goes back".into());
    }
    for timeline in runs.chunk_by(|a, b| a.branch == b.branch) {
        let steps: Vec<_> = timeline.iter().flat_map(|run| run.steps.iter().copied()).collect();
        if let Some((got, due)) = steps.iter().zip(timeline[0].from_step + 1..).find(|(got, due)| *got != due) {
            gaps.push(format!("step {got} ran in the place of {due}"));
        }
        let accepted: Vec<_> = timeline.iter().flat_map(|run| run.accepted.iter().copied()).collect();
        // A timeline starts with the values that waited in its checkpoint.
        let own = timeline[0].epochs.first().map_or(0, |run| run * 1_000_000);
        let handled = timeline.iter().flat_map(|run| run.handled.iter().copied()).skip_while(|value| *value < own);
        if let Some((index, value)) = handled.enumerate().find(|(index, value)| accepted.get(*index) != Some(value)) {
            gaps.push(format!("the value {value} was handled in the place of {:?}", accepted.get(index)));
        }
    }
    gaps
}

#[test]
fn a_move_that_skips_or_repeats_a_step_or_a_value_is_found() {
    let run = |epoch, steps: &[u64], accepted: &[u64], handled: &[u64]| Run {
        epochs: [epoch].into(),
        steps: steps.into(),
        accepted: accepted.iter().map(|value| 1_000_000 + value).collect(),
        handled: handled.iter().map(|value| 1_000_000 + value).collect(),
        ..Run::default()
    };
    let after = |steps, handled| gaps(&[run(1, &[1, 2], &[1, 2], &[1]), run(2, steps, &[3], handled)]);
    assert_eq!(after(&[3], &[2, 3]), [""; 0]);
    assert_eq!(after(&[4], &[2, 3]), ["step 4 ran in the place of 3"]);
    assert_eq!(after(&[2], &[2, 3]), ["step 2 ran in the place of 3"]);
    assert_eq!(after(&[3], &[3]), ["the value 1000003 was handled in the place of Some(1000002)"]);
    assert_eq!(after(&[3], &[1, 2]), ["the value 1000001 was handled in the place of Some(1000002)"]);
}
