//! Rewinds and saves. They use other threads, so the script waits for each, and nothing races them.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use frameloop::Handle;
use frameloop::replay::Snapshot;

use super::Client;
use crate::journal::{Answer, Facts, Outside, Travel};
use crate::plan::CHECKSUM_EVERY;
use crate::script::Action;
use crate::world::World;

impl Client {
    /// A handle, if the loop would serve a command in this instant.
    pub fn between_frames(&self) -> Option<Handle<World>> {
        self.handle.clone().filter(|_| !self.game.is_waiting.load(Relaxed))
    }

    pub async fn rewind(&mut self, percent: u64, desyncs: Option<i64>) {
        let Some(handle) = self.between_frames() else { return };
        let Some(kept) = handle.status().past() else { return };
        let to = kept.start() + ((kept.end() - kept.start()) * percent).div_ceil(100);
        let desyncs_in = desyncs.and_then(|after| self.frame_to_desync(to, after));
        self.note(Outside::Travel(Travel::Rewinding { to, kept, desyncs_in }));

        self.game.desyncs_in.store(desyncs_in.unwrap_or(0), Relaxed);
        let answer = handle
            .rewind_to(to)
            .await
            .map_or_else(Answer::from, |status| Answer::Status(Facts::of(&status, &self.game.plan)));
        self.game.desyncs_in.store(0, Relaxed);
        let (published, went) = (self.game.published.load(Relaxed), matches!(answer, Answer::Status(_)));
        self.note(Outside::Travel(Travel::Answered(answer)));

        if let Ok(digest) = handle.with(World::digest).await {
            self.note(Outside::Travel(Travel::Shown { digest, published }));
        }
        // A keyframe may hold a request for a frame that has been answered since, which the rules leave open.
        if went && self.game.plan.on_demand {
            self.act(&Action::RequestFrame);
        }
    }

    /// An update can wipe a difference out of the state before anything compares it. Conditions would by then have carried
    /// it into the wake times and the ports, of which the rules promise no check.
    fn frame_to_desync(&self, to: u64, after: i64) -> Option<u64> {
        let (plan, frame) = (&self.game.plan, to.checked_add_signed(after)?);
        let is_compared = after > 0 || (plan.has_checksum && frame.is_multiple_of(CHECKSUM_EVERY));
        (frame > 0 && (is_compared || plan.conditions.is_empty())).then_some(frame)
    }

    pub async fn cancel_hand_over(&self, when_ready: bool) {
        let Some(handle) = self.between_frames() else { return };
        self.note(Outside::Travel(Travel::HandOverCancelled));
        let (mut hand_over, mut has_begun) = (Box::pin(handle.snapshot_and_stop()), false);
        poll_fn(|cx| {
            let waits = !std::mem::replace(&mut has_begun, true) && hand_over.as_mut().poll(cx).is_pending();
            if waits && when_ready { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
        drop(hand_over);
        let answer = handle.with(World::digest).await.map_or_else(Answer::from, Answer::Digest);
        self.note(Outside::Travel(Travel::Answered(answer)));
    }

    /// The snapshot has been through its bytes.
    pub async fn save(&self, stops: bool) -> Option<Snapshot> {
        let handle = self.between_frames()?;
        self.note(Outside::Travel(Travel::Saving { stops }));
        let saved = if stops { handle.snapshot_and_stop().await } else { handle.snapshot().await };
        let saved = saved.and_then(|snapshot| {
            let mut bytes = Vec::new();
            snapshot.write(&mut bytes)?;
            Snapshot::read(&bytes[..])
        });
        let digest = saved.clone().and_then(|snapshot| snapshot.state::<World>()).map(|world| world.digest());
        self.note(Outside::Travel(Travel::Answered(digest.map_or_else(Answer::from, Answer::Digest))));
        saved.ok()
    }
}
