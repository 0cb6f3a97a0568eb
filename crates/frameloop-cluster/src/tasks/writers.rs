//! The two tasks that write to the node's matches, in batches. A move does not wait behind checkpoints.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::base::lock;
use crate::local::member::Member;
use crate::local::resident::{Fate, Resident};
use crate::model::metrics;
use crate::store::Tenure;
use crate::{Error, MatchState};

/// Checkpoints are spread over their period, so they only form batches if the first waits a little.
const GATHER_FOR: Duration = Duration::from_millis(20);

pub(crate) async fn write_checkpoints(member: Arc<Member>) {
    loop {
        if member.checkpoints.wait().await {
            sleep(GATHER_FOR).await;
        }
        let batch = member.checkpoints.batch(|resident| {
            let checkpoint = lock(&resident.checkpoint).take()?;
            let tenure = resident.tenure()?;
            let bytes = checkpoint.bytes.len();
            resident.release.get().is_none().then_some(((resident, tenure, checkpoint), bytes))
        });
        if batch.is_empty() {
            continue;
        }
        let rows: Vec<_> =
            batch.iter().map(|(resident, tenure, checkpoint)| (&*resident.name, *tenure, checkpoint)).collect();
        let mut saved = member.store.save(&rows).await;
        // It may have been only the connection, and a loop's own next try is a whole period away.
        if let Err(error) = &saved {
            tracing::warn!("{error}; trying again");
            sleep(member.settings.beat()).await;
            saved = member.store.save(&rows).await;
        }
        let landed: HashSet<_> = match saved {
            Ok(landed) => landed.into_iter().collect(),
            Err(error) => {
                for (resident, _, checkpoint) in &batch {
                    resident.answer(checkpoint, Err(error.clone()));
                }
                continue;
            }
        };
        let (landed, mut refused): (Vec<_>, Vec<_>) = batch.into_iter().partition(|row| landed.contains(&row.0.name));
        for (resident, _, checkpoint) in &landed {
            resident.answer(checkpoint, Ok(()));
        }
        ::metrics::counter!(metrics::CHECKPOINTS).increment(landed.len() as u64);
        ::metrics::counter!(metrics::CHECKPOINT_BYTES)
            .increment(landed.iter().map(|row| row.2.bytes.len() as u64).sum());

        refused.retain(|(resident, ..)| resident.release.get().is_none());
        if !refused.is_empty() {
            member.confirm_lease().await;
        }
        for (resident, tenure, checkpoint) in refused {
            match resident.tenure() {
                Some(same) if same == tenure => {
                    resident.answer(
                        &checkpoint,
                        Err(Error::refused("the database no longer has the match as this node's")),
                    );
                    member.audit_now.notify_one();
                }
                Some(_) => member.keep(&resident, checkpoint),
                None => {}
            }
        }
    }
}

pub(crate) async fn write_releases(member: Arc<Member>) {
    loop {
        member.releases.wait().await;
        let batch = member.releases.batch(|resident| {
            let bytes = resident.release.get()?.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.bytes.len());
            Some(((resident.tenure()?, resident), bytes))
        });
        let rows =
            batch.iter().filter_map(|(tenure, resident)| Some((&*resident.name, *tenure, resident.release.get()?)));
        let rows: Vec<_> = rows.collect();
        if rows.is_empty() {
            continue;
        }
        let landed: HashSet<_> = loop {
            match member.store.release(&rows).await {
                Ok(landed) => break landed.into_iter().collect(),
                Err(error) => tracing::warn!("{error}; trying again"),
            }
            sleep(member.settings.beat()).await;
        };
        let (landed, refused): (Vec<_>, Vec<_>) = batch.into_iter().partition(|row| landed.contains(&row.1.name));
        for (_, resident) in landed {
            end_tenure(&member, &resident, Fate::Released);
        }

        if !refused.is_empty() {
            member.confirm_lease().await;
        }
        for (tenure, resident) in refused {
            if resident.tenure() == Some(tenure) {
                let fate = fate_of_refused(&member, &resident, tenure).await;
                end_tenure(&member, &resident, fate);
            } else {
                member.releases.push(resident);
            }
        }
    }
}

fn end_tenure(member: &Member, resident: &Resident, fate: Fate) {
    resident.end_tenure(fate);
    if resident.release.get().is_some_and(|release| release.state == MatchState::Finished) {
        tracing::debug!("match" = resident.name, "finished");
        member.deliver_now.notify_one();
    }
}

/// Nobody takes a match from a node that has kept its lease, so a try whose answer was lost has landed. But a database can
/// lose a claim, so a match is not taken to be over unless its row says so.
async fn fate_of_refused(member: &Member, resident: &Resident, tenure: Tenure) -> Fate {
    if resident.release.get().is_none_or(|release| release.state != MatchState::Finished) {
        return Fate::Released;
    }
    loop {
        match member.store.find(&resident.name).await {
            Ok(Some(info)) if info.state == MatchState::Finished && info.epoch == tenure.epoch => {
                return Fate::Released;
            }
            Ok(_) => return Fate::Lost,
            Err(_) => sleep(member.settings.beat()).await,
        }
    }
}
