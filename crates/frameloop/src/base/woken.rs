//! Keeps a task that one loop has woken from being held up by the next.
//!
//! tokio keeps the last task that a worker has woken for that worker alone, to run when the present one yields. No other
//! worker takes it. So if a system blocks later in the same batch, that task would wait for as long as the system does.

use tokio::runtime::{Handle, RuntimeFlavor};

use super::inside::Inside;

/// Puts the task that this thread has just woken where any worker can take it, by waking an empty one after it.
pub(crate) fn share() {
    if let Ok(runtime) = Handle::try_current()
        && runtime.runtime_flavor() == RuntimeFlavor::MultiThread
    {
        runtime.spawn(async {});
    }
}

/// The same, for code that runs in systems and elsewhere.
#[inline]
pub(crate) fn share_if_in_system() {
    if Inside::is_any() {
        share();
    }
}
