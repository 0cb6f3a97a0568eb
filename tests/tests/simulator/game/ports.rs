//! A loop's real ports, and its job's work.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use frameloop::{BoxError, Input, Job, JobError, Output, StepInput};

use super::{panic_quietly, wait, watch};
use crate::journal::{Journal, Outside, until_quiet};
use crate::plan::{JobPlan, LoopPlan, Outcome, Request};

/// Fewer than the script waits for, so that work ends before the script's next action in the same instant.
const QUIET_YIELDS: u32 = 2;

pub struct Ports {
    pub inputs: Vec<Input<u64>>,
    pub output: Option<Output<u64>>,
    job: Option<Job<u64, u64>>,
    controls: Option<StepInput<u64>>,
}

impl Ports {
    pub fn new(plan: &LoopPlan, journal: &Journal) -> Self {
        let inputs = plan.inputs.iter().enumerate().map(|(index, input)| {
            let new = if input.serializable { Input::serializable } else { Input::new };
            new(plan.input_name(index), input.capacity)
        });
        let output = plan.output.map(|output| {
            let new = if output.serializable { Output::serializable } else { Output::new };
            new("events", output.capacity)
        });
        let controls = plan.seats.map(|seats| {
            StepInput::serializable("seats", seats.seats)
                .with_max_ahead(seats.max_ahead)
                .with_max_repeats(seats.max_repeats)
                .with_linger(Duration::from_millis(seats.linger_ms))
        });
        let job = plan.job.map(|job| new_job(job, plan.is_steady(), journal.clone()));
        Self { inputs: inputs.collect(), output, job, controls }
    }

    pub fn output(&self) -> &Output<u64> {
        self.output.as_ref().expect("the plan has an output")
    }

    pub fn job(&self) -> &Job<u64, u64> {
        self.job.as_ref().expect("the plan has a job")
    }

    pub fn controls(&self) -> &StepInput<u64> {
        self.controls.as_ref().expect("the plan has seats")
    }
}

fn new_job(plan: JobPlan, may_race: bool, journal: Journal) -> Job<u64, u64> {
    let attempts = AtomicU64::new(0);
    let job = Job::serializable("work", plan.limit, move |request| {
        work(Request(request), attempts.fetch_add(1, Relaxed), may_race, journal.clone())
    });
    plan.timeout_ms.into_iter().fold(job, |job, ms| job.with_timeout(Duration::from_millis(ms)))
}

async fn work(request: Request, attempt: u64, may_race: bool, journal: Journal) -> Result<u64, BoxError> {
    journal.note(Outside::WorkBegan { attempt, request });
    let work = async {
        wait(request.takes_ms()).await;
        if !may_race {
            until_quiet(QUIET_YIELDS, || journal.len()).await;
        }
    };
    watch(work, |dropped| journal.note(Outside::WorkEnded { attempt, dropped })).await;
    match request.outcome() {
        Outcome::Failed => Err("as planned".into()),
        Outcome::Panicked => panic_quietly(),
        _ => Ok(!request.0),
    }
}

/// What the handler makes of an answer. One that belongs to another request gives a value that no model expects.
pub fn answered(request: u64, answer: Result<u64, JobError>) -> u64 {
    match answer {
        Ok(answer) if answer == !request => Request(request).with(Outcome::Done),
        Err(JobError::Failed(_)) => Request(request).with(Outcome::Failed),
        Err(JobError::Panicked(_)) => Request(request).with(Outcome::Panicked),
        Err(JobError::TimedOut(_)) => Request(request).with(Outcome::TimedOut),
        _ => 0,
    }
}
