use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Link;
use crate::model::EndReason;

/// Keeps a loop alive. It ends when the last of these is dropped.
pub(crate) struct KeepAlive(Arc<Link>);

impl KeepAlive {
    /// The first, for a loop that its actors have been sent.
    pub fn new(link: Arc<Link>) -> Self {
        link.holders.fetch_add(1, Ordering::AcqRel);
        Self(link)
    }

    /// Keeps the loop alive until it ends by some other way, without keeping its link.
    pub fn hold_for_good(&self) {
        self.0.holders.fetch_add(1, Ordering::AcqRel);
    }

    /// A further one; or `None` before the first, and after the last.
    pub fn join(link: Arc<Link>) -> Option<Self> {
        let joined =
            link.holders.fetch_update(Ordering::AcqRel, Ordering::Acquire, |held| (held > 0).then(|| held + 1));
        joined.is_ok().then(|| Self(link))
    }
}

impl Link {
    /// Whether the loop's spawn is through, and someone still holds it.
    pub fn is_held(&self) -> bool {
        self.holders.load(Ordering::Acquire) > 0
    }
}

impl Deref for KeepAlive {
    type Target = Arc<Link>;

    fn deref(&self) -> &Arc<Link> {
        &self.0
    }
}

impl Clone for KeepAlive {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl Drop for KeepAlive {
    fn drop(&mut self) {
        if self.0.holders.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.0.end(EndReason::Dropped);
        }
    }
}
