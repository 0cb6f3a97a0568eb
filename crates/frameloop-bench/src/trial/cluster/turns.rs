//! A turn-based match that sleeps between its turns, and what a node is asked to do with many of them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use frameloop::{Host, Input, Loop, Stage};
use frameloop_cluster::{Node, NodeBuilder};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

pub const KIND: &str = "turns";
const SLEEP_AFTER: Duration = Duration::from_secs(1);
const SPAWNS_AT_ONCE: usize = 64;
/// For the matches that are not to wake in the trial.
const LONG_TURN: Duration = Duration::from_secs(86_400);

#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// Spawns `PREFIX0`, `PREFIX1` and so on, and answers with the seconds until all had started.
    Create { prefix: String, count: usize },
    /// Spawns matches whose turns end one after another.
    CreateDue { count: usize, first: SystemTime, apart: Duration },
    /// Opens these one by one, and answers with the milliseconds that each took.
    Open(Vec<String>),
    /// For each match that has slept and then seen its turn end: how late that was, in milliseconds.
    Lateness,
    /// How many matches the node has.
    Awake,
}

#[derive(Serialize, Deserialize)]
struct Board {
    squares: Vec<u8>,
    /// In the match's own time, once its first frame has worked that out.
    turn_ends: Option<Duration>,
}

#[derive(Clone, Default)]
pub struct Turns {
    lateness_ms: Arc<Mutex<Vec<f64>>>,
}

impl Turns {
    pub fn describe(&self, node: NodeBuilder) -> NodeBuilder {
        let lateness_ms = self.lateness_ms.clone();
        node.sleep_after(SLEEP_AFTER).kind(KIND, move |start| {
            let due: SystemTime = start.params()?;
            let mut lateness_ms = (!start.is_new()).then(|| lateness_ms.clone());
            let builder = Loop::builder(Board { squares: vec![0; 64], turn_ends: None }).on_demand();
            let moves = Input::<u8>::serializable("moves", 8);
            let builder =
                builder.on_input(Stage::Early, &moves, |board, square, _| board.squares[usize::from(square % 64)] ^= 1);
            Ok(builder.system(Stage::Late, "turn clock", move |board, tick| {
                let left = due.duration_since(SystemTime::now()).unwrap_or_default();
                let turn_ends = *board.turn_ends.get_or_insert(tick.elapsed() + left);
                if tick.elapsed() < turn_ends {
                    tick.wake_at(turn_ends);
                } else if let Some(lateness_ms) = lateness_ms.take() {
                    lateness_ms.lock().unwrap().push(due.elapsed().unwrap_or_default().as_secs_f64() * 1e3);
                }
            }))
        })
    }

    pub async fn answer(&self, node: &Node, host: &Host, ask: Ask) -> Result<Vec<f64>> {
        Ok(match ask {
            Ask::Create { prefix, count } => {
                let started = Instant::now();
                create(node, &prefix, vec![SystemTime::now() + LONG_TURN; count]).await?;
                vec![started.elapsed().as_secs_f64()]
            }
            Ask::CreateDue { count, first, apart } => {
                create(node, "due-", (0..count as u32).map(|number| first + apart * number).collect()).await?;
                Vec::new()
            }
            Ask::Open(names) => {
                let mut times_ms = Vec::new();
                for name in names {
                    ensure!(host.find(&name).is_none(), "{name} is not asleep");
                    let started = Instant::now();
                    let opened = node.open(&name).await?;
                    opened.here().context("it has woken elsewhere")?;
                    times_ms.push(started.elapsed().as_secs_f64() * 1e3);
                    sleep(Duration::from_millis(3)).await;
                }
                times_ms
            }
            Ask::Lateness => self.lateness_ms.lock().unwrap().clone(),
            Ask::Awake => vec![host.len() as f64],
        })
    }
}

async fn create(node: &Node, prefix: &str, turns_end: Vec<SystemTime>) -> Result<()> {
    let spawn = |(number, due): (usize, SystemTime)| async move {
        node.spawn(KIND, &format!("{prefix}{number}"), &due).await.map(drop)
    };
    let spawns = stream::iter(turns_end.into_iter().enumerate()).map(spawn);
    Ok(spawns.buffer_unordered(SPAWNS_AT_ONCE).boxed().try_collect().await?)
}
