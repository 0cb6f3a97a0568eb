//! The task that starts sleeping matches just before their wake times. Whichever node looks first takes them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::Error;
use crate::base::busy::Busy;
use crate::local::member::Member;
use crate::matches::fit;
use crate::matches::start::{self, Purpose};
use crate::model::metrics;
use crate::model::settings::{BATCH, WAIT_FOR_BATCH};
use crate::store::Pick;

pub(crate) async fn run(member: Arc<Member>) {
    let kinds: Vec<_> = member.kinds.keys().map(String::as_str).collect();
    let period = member.settings.wake_period();
    let mut waking = Busy::default();
    while !kinds.is_empty() {
        let due = if member.is_on_duty() { member.store.kinds_due(&kinds, period).await } else { Ok(Vec::new()) };
        for kind in due.inspect_err(|error| tracing::debug!("{error}")).unwrap_or_default() {
            let Some(token) = waking.begin(kind.clone()) else { continue };
            let member = member.clone();
            // A task for each kind, so that one which is slow to start holds up no other.
            tokio::spawn(async move {
                let _waking = token;
                if let Err(error) = wake_kind(&member, &kind).await {
                    tracing::debug!("{error}");
                }
            });
        }
        sleep(period).await;
    }
}

async fn wake_kind(member: &Arc<Member>, kind: &str) -> Result<(), Error> {
    let ahead = member.settings.wake_period();
    // A node that clients cannot reach, or that wants to leave, takes only what the others have left for a few looks.
    let has_better = member.is_draining()
        || member.settings.address.is_empty()
            && member.store.nodes().await?.iter().any(|node| node.takes(kind) && !node.address.is_empty());
    let behind = if has_better { ahead * 3 } else { Duration::ZERO };
    loop {
        let unfit = member.kinds.get(kind).map(|kind| kind.unfit_versions()).unwrap_or_default();
        let mut due = member.store.due(kind, &unfit, ahead, behind, BATCH).await?;
        let is_last = due.len() < BATCH;
        let mut asked = HashSet::new();
        let mut unfit = Vec::new();
        for example in &due {
            if asked.insert(&example.game_version)
                && !fit::fits(member, kind, &example.game_version, &example.name).await?
            {
                unfit.push(example.game_version.clone());
            }
        }
        due.retain(|due| !unfit.contains(&due.game_version));
        let names: Vec<_> = due.into_iter().map(|due| due.name).collect();
        if names.is_empty() {
            return Ok(());
        }
        let starts = start::claim(member, Pick::Named(&names), Purpose::Duty).await?;
        tracing::debug!(kind, matches = starts.len(), "claimed matches that are due");
        // If another node is at the same matches, this one leaves the rest to it.
        let is_last = is_last || starts.len() == 0;
        let batch = tokio::spawn(async move {
            let started = starts.finish().await.values().filter(|start| start.is_ok()).count();
            tracing::debug!(matches = started, "woke matches");
            ::metrics::counter!(metrics::WAKES).increment(started as u64);
        });
        if is_last {
            return Ok(());
        }
        timeout(WAIT_FOR_BATCH, batch).await.ok();
    }
}
