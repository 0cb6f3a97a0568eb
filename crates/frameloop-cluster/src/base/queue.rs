use std::collections::VecDeque;
use std::sync::Mutex;

use tokio::sync::Notify;

use crate::base::lock;

/// A statement of this size takes milliseconds, so what waits behind it does not wait long.
const MAX_ROWS: usize = 256;
const MAX_BYTES: usize = 4 << 20;

/// Matches that wait for one writer. None is in it twice, so the node's matches bound it.
pub(crate) struct Queue<T> {
    items: Mutex<VecDeque<T>>,
    pushed: Notify,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: Mutex::default(), pushed: Notify::new() }
    }
}

impl<T> Queue<T> {
    pub fn push(&self, item: T) {
        lock(&self.items).push_back(item);
        self.pushed.notify_one();
    }

    pub fn len(&self) -> usize {
        lock(&self.items).len()
    }

    /// Says whether it had to wait.
    pub async fn wait(&self) -> bool {
        let mut has_waited = false;
        while self.len() == 0 {
            self.pushed.notified().await;
            has_waited = true;
        }
        has_waited
    }

    /// Takes what fits one statement. `row` gives an item's row and its bytes, or `None` if it has nothing to write.
    pub fn batch<R>(&self, mut row: impl FnMut(T) -> Option<(R, usize)>) -> Vec<R> {
        let mut rows = Vec::new();
        let mut bytes = 0;
        while rows.len() < MAX_ROWS && bytes < MAX_BYTES {
            let Some(item) = lock(&self.items).pop_front() else { break };
            if let Some((row, size)) = row(item) {
                rows.push(row);
                bytes += size;
            }
        }
        rows
    }
}
