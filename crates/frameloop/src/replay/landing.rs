//! Getting a save into its file on a shared thread, within a time limit, and never after it was given up.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::save_file::{Save, SaveFile, failed};
use super::writers;
use crate::base::fence::lock;
use crate::base::time::hold_paused_time;
use crate::base::wait::race;
use crate::model::ReplayError;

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
pub(super) async fn save_within(save: Save, file: Arc<SaveFile>, limit: Duration) -> Result<bool, ReplayError> {
    struct Attempt(Arc<Mutex<Phase>>);
    impl Drop for Attempt {
        fn drop(&mut self) {
            advance(&self.0, Phase::GivenUp);
        }
    }
    let (_hold, attempt) = (hold_paused_time(), Attempt(Arc::new(Mutex::new(Phase::Queued))));
    let ((done, mut saved), phase, target) = (oneshot::channel(), attempt.0.clone(), file.clone());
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
