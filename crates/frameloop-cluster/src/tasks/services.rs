//! Named functions that other nodes can call, so that several parts of a program can each have their own.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;

use super::server::OnCall;

#[derive(Default)]
pub(crate) struct Services(watch::Sender<HashMap<&'static str, Arc<OnCall>>>);

impl Services {
    pub fn set(&self, name: &'static str, answer: OnCall) {
        self.0.send_modify(|services| drop(services.insert(name, Arc::new(answer))));
    }

    pub fn get(&self, name: &str) -> Option<Arc<OnCall>> {
        self.0.borrow().get(name).cloned()
    }

    /// A node is listed as soon as it has joined, which is a moment before its program can add a service.
    pub async fn wait_for(&self, name: &str) {
        self.0.subscribe().wait_for(|services| services.contains_key(name)).await.ok();
    }
}
