//! Profiles a loop for as long as anyone watches it, and then puts it back as it was.

use std::any::Any;
use std::sync::{Arc, Mutex};

use frameloop::{AnyHandle, WeakHandle};

use crate::lock;

/// One entry for each open stream. A loop has one switch, so all the inspectors in a process must share the count.
static WATCHERS: Mutex<Vec<Arc<Watched>>> = Mutex::new(Vec::new());

struct Watched {
    handle: WeakHandle<dyn Any>,
    was_profiling: bool,
}

/// Keeps a loop profiled, but not alive.
pub(crate) struct Profiling(Arc<Watched>);

impl Profiling {
    pub fn start(handle: &AnyHandle) -> Self {
        let mut watchers = lock(&WATCHERS);
        let known = watchers.iter().find(|watched| watched.handle.upgrade().as_ref() == Some(handle)).cloned();
        let watched = known
            .unwrap_or_else(|| Arc::new(Watched { handle: handle.downgrade(), was_profiling: handle.is_profiling() }));
        watchers.push(watched.clone());
        handle.set_profiling(true);
        Self(watched)
    }

    pub fn handle(&self) -> Option<AnyHandle> {
        self.0.handle.upgrade()
    }
}

impl Drop for Profiling {
    fn drop(&mut self) {
        let mut watchers = lock(&WATCHERS);
        let is_ours = |watched: &Arc<Watched>| Arc::ptr_eq(watched, &self.0);
        if let Some(index) = watchers.iter().position(is_ours) {
            watchers.swap_remove(index);
        }
        if !self.0.was_profiling
            && !watchers.iter().any(is_ours)
            && let Some(handle) = self.handle()
        {
            handle.set_profiling(false);
        }
    }
}
