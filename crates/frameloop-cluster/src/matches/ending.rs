//! What a match's loop tells its node: its checkpoints, its rewinds and its end.
//!
//! A match is finished only in the write that stores its final state. The loop's end hooks wait for that write, and are told
//! what has come of it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use frameloop::replay::{Keeper, Snapshot};
use frameloop::{BoxError, EndReason, Ending, async_trait};
use tokio::time::timeout;

use crate::MatchState;
use crate::base::lock;
use crate::local::member::Member;
use crate::local::resident::{Fate, Resident};
use crate::store::Release;

/// The default one has no node, for a loop that is never started.
#[derive(Default)]
pub(crate) struct MatchKeeper {
    member: Weak<Member>,
    resident: Weak<Resident>,
}

impl MatchKeeper {
    pub fn new(member: &Arc<Member>, resident: &Arc<Resident>) -> Self {
        Self { member: Arc::downgrade(member), resident: Arc::downgrade(resident) }
    }

    fn upgrade(&self) -> Result<(Arc<Member>, Arc<Resident>), BoxError> {
        Ok(self.member.upgrade().zip(self.resident.upgrade()).ok_or("its node no longer has the match")?)
    }
}

#[async_trait]
impl Keeper for MatchKeeper {
    async fn store(&self, snapshot: Snapshot) -> Result<(), BoxError> {
        let (member, resident) = self.upgrade()?;
        let Some(reason) = snapshot.end_reason() else {
            // A match that is refused must leave its row as it was.
            resident.wait_for_start().await;
            let checkpoint = resident.encode(snapshot).await?;
            return Ok(member.save(&resident, checkpoint).await?);
        };
        tracing::debug!("match" = resident.name, "has its last snapshot");
        let state = if is_final(&snapshot, reason) { MatchState::Finished } else { MatchState::Live };
        let checkpoint = Some(resident.encode(snapshot).await?);
        Ok(member.release(&resident, Release { checkpoint, ..Release::to(state) }).await?)
    }

    async fn reserve_branch(&self, branch: u64) -> Result<(), BoxError> {
        let (member, resident) = self.upgrade()?;
        if resident.reserved_branch.load(Ordering::Acquire) < branch {
            let lost = "the match is no longer this node's";
            if !member.store.reserve_branch(&resident.name, resident.tenure().ok_or(lost)?, branch).await? {
                return Err(lost.into());
            }
            resident.reserved_branch.fetch_max(branch, Ordering::AcqRel);
        }
        Ok(())
    }

    async fn confirm_end(&self, ending: &Ending, save_error: Option<&frameloop::Error>) -> EndReason {
        let Ok((member, resident)) = self.upgrade() else { return EndReason::Abandoned };
        resident.closed.set(()).ok();
        // A hand-over that has ended the loop has its snapshot, and lets go of the match itself.
        drop(resident.moving.lock().await);
        member.begin_release(&resident, release_unsaved(&member, ending, save_error));
        // The wait has no limit, but for a host that shuts down while the database is away.
        let fate = loop {
            match timeout(member.settings.patience(), resident.fate.wait()).await {
                Ok(fate) => break *fate,
                Err(_) if member.host.is_shut_down() => break Fate::Lost,
                Err(_) => {}
            }
        };
        let Some(release) = resident.release.get().filter(|_| fate == Fate::Released) else {
            return EndReason::Abandoned;
        };
        match release.state {
            MatchState::Finished if ending.reason() == EndReason::Shutdown => EndReason::Shutdown,
            MatchState::Finished => EndReason::Finished,
            MatchState::Failed if ending.fault().is_some() => EndReason::Fault,
            MatchState::Failed => EndReason::NotSaved,
            _ if release.checkpoint.is_some() => EndReason::HandedOver,
            _ => EndReason::Abandoned,
        }
    }
}

/// Whether the match is over with this snapshot. Whoever stops one match means it. A host that shuts down hands its matches
/// over instead.
pub(crate) fn is_final(snapshot: &Snapshot, reason: EndReason) -> bool {
    snapshot.is_finished() || reason == EndReason::Shutdown
}

pub(crate) const FINAL_STATE_NOT_SAVED: &str = "it has ended, but its final state was not saved";

pub(crate) fn final_state_not_saved(cause: &dyn std::fmt::Display) -> Release {
    Release::to(MatchState::Failed).because(&format_args!("{FINAL_STATE_NOT_SAVED}: {cause}"))
}

/// What becomes of a match whose loop has ended, and has not stored a last snapshot.
fn release_unsaved(member: &Member, ending: &Ending, save_error: Option<&frameloop::Error>) -> Release {
    match (ending.reason(), ending.fault(), save_error) {
        (EndReason::Fault | EndReason::Finished | EndReason::Shutdown, Some(fault), _) => {
            Release::to(MatchState::Failed).because(fault)
        }
        (EndReason::Finished | EndReason::Shutdown, None, Some(error)) => final_state_not_saved(error),
        (EndReason::HandedOver, None, None) if !member.host.is_shut_down() => {
            final_state_not_saved(&"snapshot_and_stop has taken it out of the cluster")
        }
        // This includes a system that was cancelled because the node is going, which has done nothing wrong.
        _ => Release::to(MatchState::Live),
    }
}

/// Waits until the loop's end hooks are through and the row has been let go, and then forgets the match.
pub(crate) async fn await_end(member: Arc<Member>, resident: Arc<Resident>) {
    if let Some(running) = resident.running.get()
        && let Ok(ending) = running.handle.ended().await
        && let Some(error) = ending.hook_error()
        && member.is_draining()
    {
        lock(&member.failed_hooks).insert(resident.name.clone(), error.clone().into());
    }
    // Only a loop that has gone with its actors has not let go of it yet.
    member.release(&resident, Release::to(MatchState::Live)).await.ok();
    member.remove(&resident);
}
