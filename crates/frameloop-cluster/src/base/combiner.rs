use std::collections::VecDeque;
use std::sync::Mutex;

use tokio::sync::oneshot;

use super::lock;

/// Lets callers who come at once share one statement. Whoever has the turn runs it for all who wait, so a lone caller
/// waits for nobody. Each item has a caller that waits for it, which bounds the queue.
pub(crate) struct Combiner<I, O> {
    waiting: Mutex<VecDeque<(I, oneshot::Sender<O>)>>,
    turn: tokio::sync::Mutex<()>,
}

impl<I, O> Default for Combiner<I, O> {
    fn default() -> Self {
        Self { waiting: Mutex::default(), turn: tokio::sync::Mutex::default() }
    }
}

impl<I, O> Combiner<I, O> {
    /// `work` gets up to `max` items, and returns an answer for each, in their order. Do not drop the future: the other
    /// callers of its batch then get `None`.
    pub async fn run<F>(&self, item: I, max: usize, work: impl Fn(Vec<I>) -> F) -> Option<O>
    where
        F: Future<Output = Vec<O>>,
    {
        let (sender, mut answer) = oneshot::channel();
        lock(&self.waiting).push_back((item, sender));
        loop {
            let _turn = tokio::select! {
                biased;
                answer = &mut answer => return answer.ok(),
                turn = self.turn.lock() => turn,
            };
            let (items, senders): (Vec<_>, Vec<_>) = {
                let mut waiting = lock(&self.waiting);
                let count = waiting.len().min(max);
                waiting.drain(..count).unzip()
            };
            if items.is_empty() {
                return answer.await.ok();
            }
            for (sender, output) in senders.into_iter().zip(work(items).await) {
                sender.send(output).ok();
            }
        }
    }
}
