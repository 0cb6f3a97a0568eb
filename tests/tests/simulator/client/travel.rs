//! Rewinds and saves. They use tokio's blocking pool, so the script waits for each, and nothing races that thread.

use std::sync::atomic::Ordering::Relaxed;

use frameloop::Handle;
use frameloop::replay::Snapshot;

use super::Client;
use crate::journal::{Answer, Facts, Outside, Travel};
use crate::script::Action;
use crate::world::World;

impl Client {
    /// A handle, if the loop would serve a command in this instant.
    fn between_frames(&self) -> Option<Handle<World>> {
        self.handle.clone().filter(|_| !self.game.is_waiting.load(Relaxed))
    }

    pub async fn rewind(&mut self, percent: u64, desyncs: bool) {
        let Some(handle) = self.between_frames() else { return };
        let Some(kept) = handle.status().past() else { return };
        let to = kept.start() + ((kept.end() - kept.start()) * percent).div_ceil(100);
        self.note(Outside::Travel(Travel::Rewinding { to, kept }));

        self.game.desyncs.store(desyncs, Relaxed);
        let answer = handle.rewind_to(to).await.map_or_else(Answer::from, |status| Answer::Status(Facts::of(&status)));
        self.game.desyncs.store(false, Relaxed);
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
