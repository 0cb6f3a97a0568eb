//! Getting a save into its file on a shared thread, within a time limit, and never after it was given up.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::save_file::{Save, SaveFile};
use crate::base::fence::lock;
use crate::base::time::hold_paused_time;
use crate::base::wait::race;
use crate::model::ReplayError;
use crate::storage::disk::draft::failed;
use crate::storage::disk::writers;

/// A save that takes longer than this has a thread to itself.
const SAVE_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
enum Phase {
    Queued,
    /// Since this time.
    Writing(Instant),
    /// It is taking the file's name, and can no longer be given up.
    Landing,
    GivenUp,
}

/// As [`SaveFile::save`]. It gives up `limit` after the save got its turn, or when this is dropped.
pub(crate) async fn save_within(save: Save, file: Arc<SaveFile>, limit: Duration) -> Result<bool, ReplayError> {
    struct Attempt(Arc<Mutex<Phase>>);
    impl Drop for Attempt {
        fn drop(&mut self) {
            advance(&self.0, Phase::GivenUp);
        }
    }
    let _hold = hold_paused_time();
    let attempt = Attempt(Arc::new(Mutex::new(Phase::Queued)));
    let (done, mut saved) = oneshot::channel();
    let phase = attempt.0.clone();
    let target = file.clone();
    writers::run(SAVE_PATIENCE, move || {
        if advance(&phase, Phase::Writing(Instant::now())) {
            let may_land = || advance(&phase, Phase::Landing) || matches!(*lock(&phase), Phase::Landing);
            let result = target.save(&save, &may_land);
            drop((save, target));
            drop(done.send(result));
        }
    });
    let began = || if let Phase::Writing(began) = *lock(&attempt.0) { Some(began) } else { None };
    let given_up = async {
        writers::overrun(limit, began).await;
        // Whether a save that has begun to land is in its file is known only once it is through.
        if advance(&attempt.0, Phase::GivenUp) { None } else { std::future::pending().await }
    };
    let late = || io::Error::new(io::ErrorKind::TimedOut, format!("it took over {limit:?}, and was given up"));
    race(async { (&mut saved).await.ok() }, given_up).await.unwrap_or_else(|| Err(failed(file.path())(late())))
}

/// Moves on, unless the save's fate is settled.
fn advance(phase: &Mutex<Phase>, to: Phase) -> bool {
    let mut phase = lock(phase);
    let is_open = matches!(*phase, Phase::Queued | Phase::Writing(_));
    if is_open {
        *phase = to;
    }
    is_open
}
