//! The task that copies each match's save error into its row, where other nodes can see it.
//!
//! It looks at the loops' health, since a checkpoint that cannot be made never reaches the node.

use std::sync::Arc;

use tokio::time::sleep;

use crate::base::lock;
use crate::local::member::Member;
use crate::local::resident::{Reported, Resident};
use crate::model::settings::BATCH;
use crate::store::{Tenure, shorten};

struct Change {
    resident: Arc<Resident>,
    tenure: Tenure,
    problem: Option<String>,
}

pub(crate) async fn run(member: Arc<Member>) {
    loop {
        sleep(member.settings.beat()).await;
        let changes: Vec<_> = member.residents().into_iter().filter_map(change_of).collect();
        for batch in changes.chunks(BATCH) {
            let mut rows = Vec::new();
            for change in batch {
                *lock(&change.resident.reported) = Reported::Unknown;
                rows.push((&*change.resident.name, change.tenure, change.problem.as_deref()));
            }
            if let Err(error) = member.store.report(&rows).await {
                tracing::debug!("{error}; trying again");
                break;
            }
            for change in batch {
                *lock(&change.resident.reported) = match &change.problem {
                    Some(problem) => Reported::Problem(change.tenure, problem.clone()),
                    None => Reported::Nothing,
                };
            }
        }
    }
}

fn change_of(resident: Arc<Resident>) -> Option<Change> {
    let tenure = resident.tenure()?;
    let health = resident.started()?.handle.health();
    let problem = health.save_error().map(|error| shorten(format!("its checkpoints fail: {error}")));
    let is_known = match (&*lock(&resident.reported), &problem) {
        (Reported::Nothing, None) => true,
        (Reported::Problem(told_in, told), Some(problem)) => *told_in == tenure && told == problem,
        _ => false,
    };
    if is_known { None } else { Some(Change { resident, tenure, problem }) }
}
