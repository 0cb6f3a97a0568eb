//! A loop with a thread of its own outlasts the runtime that has spawned it, but not the process. So when that runtime shuts
//! down, as when `main` returns, it waits until the loop has been saved.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime;

use crate::base::wait::BoxFuture;
use crate::link::Link;

pub(crate) fn outlasts_spawner(link: &Link) -> bool {
    let is_other = |spawner: runtime::Handle| spawner.id() != link.mailbox.home().runtime().id();
    link.about.may_block && runtime::Handle::try_current().is_ok_and(is_other)
}

/// Runs `save` on the loop's runtime, if the current one shuts down before the loop has ended.
pub(crate) fn at_spawners_exit(link: &Arc<Link>, save: impl Future<Output = ()> + Send + 'static) {
    let waiter = Waiter { link: link.clone(), save: Some(Box::pin(save)) };
    tokio::spawn(async move {
        waiter.link.life.finished().await;
        drop(waiter);
    });
}

struct Waiter {
    link: Arc<Link>,
    save: Option<BoxFuture<'static, ()>>,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let Self { link, save } = self;
        let Some(save) = save.take().filter(|_| !link.life.is_finished()) else { return };
        let save = link.mailbox.home().runtime().spawn(save);
        // One grace period is for the frame under way, and one for the save. A loop that is ending makes its own.
        let began = Instant::now();
        let limit = link.about.grace.saturating_mul(2);
        while (!save.is_finished() || link.life.is_ending()) && !link.life.is_finished() && began.elapsed() < limit {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
