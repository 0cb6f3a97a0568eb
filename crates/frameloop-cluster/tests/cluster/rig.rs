mod checker;
mod database;
mod game;
mod lots;
mod process;
mod proxy;
mod server;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::{BoxError, Builder, Handle, Host, Input, Loop, Rate, Stage};
use frameloop_cluster::{MatchInfo, MatchState, Node, NodeBuilder, NodeId, Start, Store};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout};

pub use self::checker::Findings;
pub use self::database::Database;
pub use self::lots::{Payouts, Plant};
pub use self::process::{Cluster, Options, Process};
pub use self::proxy::Proxy;
pub use self::server::Server;

pub type Outcome<T = ()> = Result<T, BoxError>;

/// Long enough that a busy machine does not lose it by accident.
pub const LEASE: Duration = Duration::from_millis(1_500);

pub fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub async fn bounded(test: impl Future<Output = Outcome>) -> Outcome {
    timeout(Duration::from_secs(180), test).await?
}

pub async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> Outcome<T> {
    let deadline = Instant::now() + Duration::from_secs(45);
    while Instant::now() < deadline {
        if let Some(found) = look().await {
            return Ok(found);
        }
        sleep(ms(20)).await;
    }
    Err(format!("never happened: {what}").into())
}

pub async fn until_match(node: &Node, name: &str, is_right: impl Fn(&MatchInfo) -> bool) -> Outcome<MatchInfo> {
    match until(name, async || node.find(name).await.ok().flatten().filter(&is_right)).await {
        Ok(info) => Ok(info),
        Err(_) => Err(format!("it stays {:?}", node.find(name).await).into()),
    }
}

/// Waits until the match takes steps on that node.
pub async fn runs_on(asker: &Node, name: &str, node: NodeId) -> Outcome {
    let remote = asker.remote(name).with_timeout(ms(1_000));
    let steps = async || remote.status().await.ok().filter(|status| status.node == node)?.steps("count");
    let first = until(&format!("{name} is on node {node}"), async || steps().await).await?;
    until(&format!("{name} runs on node {node}"), async || (steps().await? > first + 2).then_some(())).await
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub steps: u64,
    pub values: Vec<u64>,
}

/// A match that starts paused if its parameter says so.
pub fn counter(start: &mut Start) -> Outcome<Builder<Count>> {
    let builder = Loop::builder(Count::default())
        .schedule("count", Rate::hz(60))
        .on_input("count", &Input::serializable("values", 64), |count, value, _| count.values.push(value))
        .system("count", "add", |count, _| count.steps += 1);
    Ok(if start.params()? { builder.paused() } else { builder })
}

pub const PAUSED: &bool = &true;
pub const RUNNING: &bool = &false;

/// An on-demand match that keeps the bids it gets, and ends at the time in its parameter.
pub fn auction(start: &mut Start) -> Outcome<Builder<Vec<u64>>> {
    let closes: Duration = start.params()?;
    Ok(Loop::builder(Vec::new())
        .on_demand()
        .on_input(Stage::Early, &Input::serializable("bids", 1_024), |bids, bid, _| bids.push(bid))
        .system(
            Stage::Late,
            "hammer",
            move |_, tick| if tick.elapsed() >= closes { tick.stop() } else { tick.wake_at(closes) },
        ))
}

pub const HOUR: &Duration = &Duration::from_secs(3_600);

pub async fn until_state(node: &Node, name: &str, state: MatchState) -> Outcome<MatchInfo> {
    until_match(node, name, |info| info.state == state).await
}

/// What hooks and callbacks have noted, in order.
pub struct Notes<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Notes<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, note: T) {
        self.0.lock().unwrap().push(note);
    }

    pub fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }

    pub async fn at_least(&self, count: usize) -> Outcome<Vec<T>> {
        until(&format!("{count} notes"), async || Some(self.all()).filter(|notes| notes.len() >= count)).await
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A node in the test's own process.
pub struct Local {
    pub node: Node,
    pub host: Host,
}

impl Local {
    pub async fn join(database: &Database) -> Outcome<Self> {
        Self::with(database, |node| node.kind("count", counter)).await
    }

    pub async fn with(database: &Database, describe: impl FnOnce(NodeBuilder) -> NodeBuilder) -> Outcome<Self> {
        Self::at(&database.url, describe).await
    }

    pub async fn at(url: &str, describe: impl FnOnce(NodeBuilder) -> NodeBuilder) -> Outcome<Self> {
        let host = Host::new();
        Ok(Self { node: describe(Node::builder(Store::connect(url).await?, &host)).join().await?, host })
    }

    pub fn handle<S: 'static>(&self, name: &str) -> Outcome<Handle<S>> {
        Ok(self.host.find(name).and_then(|handle| handle.downcast()).ok_or_else(|| format!("{name} is not here"))?)
    }

    pub async fn count(&self, name: &str) -> Outcome<Count> {
        Ok(self.handle(name)?.with(Count::clone).await?)
    }
}

impl std::ops::Deref for Local {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(result: Result<T, impl std::error::Error>, words: &str) {
    let message = result.expect_err(words).to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
