//! A node in a child process, with every setting at its default.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result};
use frameloop::{Host, Loop, Stage};
use frameloop_cluster::{Node, NodeId, Store};
use serde::{Deserialize, Serialize};

use super::turns::{self, Turns};
use super::{POSTGRES, STATE_BYTES};
use crate::os;
use crate::work::RATE;

pub const KIND: &str = "bench";
const SLEEPY: &str = "FRAMELOOP_BENCH_SLEEPY";

/// Each is answered with a list of numbers.
#[derive(Serialize, Deserialize)]
pub enum Ask {
    /// For each match that has come here: from its last frame elsewhere to its first here, in milliseconds.
    Gaps,
    /// How many those are.
    Resumed,
    /// The seconds that all matches have dropped.
    Dropped,
    /// The seconds that a drain takes.
    Drain,
    /// The node's memory, in KiB.
    Memory,
    /// Work for the kind whose matches sleep.
    Turns(turns::Ask),
}

#[derive(Serialize, Deserialize)]
struct State {
    last_frame: Option<SystemTime>,
    units: Vec<f64>,
}

pub struct Process {
    pub id: NodeId,
    child: Child,
}

impl Process {
    pub fn start(url: &str) -> Result<Self> {
        Self::launch(url, Command::new(os::own_program()?))
    }

    /// A node that also runs the matches of [`turns`], and puts them to sleep.
    pub fn start_sleepy(url: &str) -> Result<Self> {
        let mut command = Command::new(os::own_program()?);
        command.env(SLEEPY, "1");
        Self::launch(url, command)
    }

    fn launch(url: &str, mut command: Command) -> Result<Self> {
        let mut child = command.arg("node").env(POSTGRES, url).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let line = BufReader::new(child.stdout.take().context("no pipe")?).lines().next();
        Ok(Self { id: line.context("the node has not joined")??.parse::<u64>()?.into(), child })
    }

    pub async fn ask(&self, asker: &Node, ask: Ask) -> Result<Vec<f64>> {
        Ok(serde_json::from_slice(&asker.call(self.id, serde_json::to_vec(&ask)?).await?)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// Prints its id, and ends with its parent.
pub fn serve_as_node() -> Result<()> {
    static NODE: OnceLock<Node> = OnceLock::new();
    let runtime = tokio::runtime::Runtime::new()?;
    let _entered = runtime.enter();
    let (host, gaps) = (Host::new(), Arc::new(Mutex::new(Vec::new())));
    let (store, noted) = (runtime.block_on(Store::connect(&std::env::var(POSTGRES)?))?, gaps.clone());
    let builder = Node::builder(store, &host).kind(KIND, move |_| {
        // A number takes 9 bytes.
        let units = (0..STATE_BYTES / 9).map(|unit| (unit as f64 + 0.1).sin()).collect();
        let mut gaps = Some(noted.clone());
        Ok(Loop::builder(State { last_frame: None, units }).rate(RATE).system(Stage::After, "note", move |state, _| {
            let last = state.last_frame.replace(SystemTime::now());
            if let Some((gaps, last)) = gaps.take().zip(last) {
                gaps.lock().unwrap().push(last.elapsed().unwrap_or_default().as_secs_f64() * 1e3);
            }
        }))
    });
    let turns = Turns::default();
    let builder = if std::env::var_os(SLEEPY).is_some() { turns.describe(builder) } else { builder };
    let builder = builder.on_call(move |bytes| {
        let turns = turns.clone();
        let (host, gaps, started) = (host.clone(), gaps.clone(), Instant::now());
        async move {
            Ok(serde_json::to_vec(&match serde_json::from_slice(&bytes)? {
                Ask::Gaps => gaps.lock().unwrap().clone(),
                Ask::Resumed => vec![gaps.lock().unwrap().len() as f64],
                Ask::Dropped => vec![host.stats().dropped().as_secs_f64()],
                Ask::Memory => vec![os::resident_kib()?],
                Ask::Turns(ask) => turns.answer(NODE.wait(), &host, ask).await?,
                Ask::Drain => NODE.wait().drain().await.map(|_| vec![started.elapsed().as_secs_f64()])?,
            })?)
        }
    });
    let node = runtime.block_on(builder.join())?;
    println!("{}", NODE.get_or_init(|| node).id());
    std::io::stdin().read_to_end(&mut Vec::new())?;
    std::process::exit(0)
}
