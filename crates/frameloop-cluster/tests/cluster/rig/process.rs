//! Nodes in processes of their own: this test program, started again.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use frameloop_cluster::{Node, NodeId};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tracing::field::Field;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use super::game::game;
use super::lots::{self, Payouts, Plant};
use super::{Database, Findings, LEASE, Local, Outcome, ms, until};

#[derive(Clone, Serialize, Deserialize)]
pub struct Options {
    /// Instead of the cluster's own.
    pub url: Option<String>,
    pub lease: Duration,
    pub cleared_after: Duration,
    /// The process ends when the node logs this message.
    pub dies_at: Option<String>,
    pub runs_through_outages: bool,
    pub is_unfenced: bool,
    /// It runs lots, puts them to sleep and pays their results, and runs no other kind.
    pub runs_lots: bool,
    pub plant: Option<Plant>,
    /// Its steady clock can be told to [leave out](Cluster::leave_out) the time in which it was stopped.
    pub can_be_suspended: bool,
}

impl Default for Options {
    fn default() -> Self {
        let cleared_after = Duration::from_secs(60);
        Self {
            url: None,
            lease: LEASE,
            cleared_after,
            dies_at: None,
            runs_through_outages: false,
            is_unfenced: false,
            runs_lots: false,
            plant: None,
            can_be_suspended: false,
        }
    }
}

/// A database, and a node that runs nothing and commands the others.
pub struct Cluster {
    pub database: Database,
    pub asker: Node,
    logs: Vec<PathBuf>,
}

pub struct Process {
    pub id: NodeId,
    child: Child,
}

impl Cluster {
    pub async fn new(database: Database) -> Outcome<Self> {
        let asker = Local::with(&database, |node| node).await?.node;
        database.watch_writes().await?;
        Ok(Self { database, asker, logs: Vec::new() })
    }

    pub async fn start(&mut self, mut options: Options) -> Outcome<Process> {
        let log = self.database.folder.path().join(format!("node-{}.log", self.logs.len()));
        File::create(&log)?;
        self.logs.push(log.clone());
        options.url.get_or_insert_with(|| self.database.url.clone());
        let program = match options.plant.and_then(Plant::patch) {
            Some([right, wrong]) => self.patched(&right, &wrong).await?,
            None if options.is_unfenced => self.without_fence().await?,
            None => std::env::current_exe()?,
        };
        let mut command = Command::new(program);
        if options.can_be_suspended {
            let [source, library, time] =
                ["suspend.c", "suspend.so", "suspended"].map(|name| self.database.folder.path().join(name));
            fs::write(&source, include_str!("suspend.c"))?;
            fs::write(&time, 0_i64.to_ne_bytes())?;
            assert!(
                Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().await?.success()
            );
            command.env("LD_PRELOAD", library).env("SUSPENDED", time);
        }
        command.args(["--exact", "rig::process::node", "--ignored", "--nocapture"]).kill_on_drop(true);
        command.env("NODE", serde_json::to_string(&(options, log))?).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        while let Some(line) = lines.next_line().await? {
            if let Some((_, id)) = line.split_once("joined as ") {
                return Ok(Process { id: id.parse::<u64>()?.into(), child });
            }
        }
        Err("the node has ended without joining".into())
    }

    /// A copy of this program whose writes name neither owner nor epoch.
    async fn without_fence(&self) -> Outcome<PathBuf> {
        let fence = ["owner + 0 = its_owner", "epoch = its_epoch"].map(|test| format!(" AND {test}")).concat();
        self.patched(&fence, &" ".repeat(fence.len())).await
    }

    /// A copy of this program with other words in its statements.
    async fn patched(&self, right: &str, wrong: &str) -> Outcome<PathBuf> {
        let mut bytes = fs::read(std::env::current_exe()?)?;
        let [patched, copy] = ["patched", "copy"].map(|name| self.database.folder.path().join(name));
        let places: Vec<_> = memchr::memmem::find_iter(&bytes, right).collect();
        assert!(!places.is_empty(), "{right:?} is worded in another way");
        for at in places {
            bytes[at..at + right.len()].copy_from_slice(wrong.as_bytes());
        }
        fs::write(&patched, bytes)?;
        // A file that this process has had open for writing can be busy, since other tests fork meanwhile.
        assert!(Command::new("install").args([&patched, &copy]).status().await?.success());
        Ok(copy)
    }

    pub async fn spawn(&self, name: &str) -> Outcome<Option<NodeId>> {
        Ok(self.asker.spawn("logged", name, &()).await?.node)
    }

    /// Waits for a checkpoint of the match after its first steps.
    pub async fn saved(&self, name: &str) -> Outcome {
        until("a checkpoint", async || self.asker.checkpoint(name).await.ok()?.filter(|saved| saved.frame() > 5))
            .await
            .map(drop)
    }

    /// Stops a process. In SQLite it must not be writing, or it would stop everyone.
    pub async fn suspend(&self, process: &Process) -> Outcome {
        loop {
            process.signal("STOP").await?;
            tokio::time::sleep(ms(20)).await;
            if !self.database.is_sqlite() || timeout(ms(200), self.database.lock()).await.is_ok_and(|lock| lock.is_ok())
            {
                return Ok(());
            }
            process.signal("CONT").await?;
            tokio::time::sleep(ms(50)).await;
        }
    }

    /// Has the steady clock of a process that is stopped leave out this much time.
    pub fn leave_out(&self, time: Duration) -> Outcome {
        let mut file = File::options().write(true).open(self.database.folder.path().join("suspended"))?;
        Ok(std::io::Write::write_all(&mut file, &(time.as_nanos() as i64).to_ne_bytes())?)
    }

    /// Reads what the nodes that run lots have logged so far.
    pub async fn payouts(&self) -> Outcome<Payouts> {
        Payouts::of(&self.asker, &self.database, &self.logs).await
    }

    /// Kills these processes, so that the logs stand still, and reads them.
    pub async fn check(&self, processes: impl IntoIterator<Item = Process>) -> Outcome<Findings> {
        let mut processes: Vec<_> = processes.into_iter().collect();
        processes.iter_mut().for_each(|process| drop(process.child.start_kill()));
        for process in &mut processes {
            process.child.wait().await?;
        }
        Findings::of(&self.database, &self.logs).await
    }
}

impl Process {
    pub async fn signal(&self, signal: &str) -> Outcome {
        let command = format!("kill -{signal} {}", self.child.id().ok_or("the process has ended")?);
        Command::new("sh").args(["-c", &command]).status().await?;
        Ok(())
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Has the node drain and end, and says whether that went well.
    pub async fn drain(&mut self) -> Outcome<bool> {
        Ok(self.child.wait().await?.success())
    }
}

struct DiesAt(String);

/// It does not die before it has said so.
static HAS_JOINED: AtomicBool = AtomicBool::new(false);

impl<S: tracing::Subscriber> Layer<S> for DiesAt {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            if event.metadata().target().starts_with("frameloop_cluster")
                && HAS_JOINED.load(Ordering::SeqCst)
                && field.name() == "message"
                && format!("{value:?}") == self.0
            {
                std::process::exit(9);
            }
        });
    }
}

/// It drains when its input ends.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "a part of other tests"]
async fn node() -> Outcome {
    let Ok(told) = std::env::var("NODE") else { return Ok(()) };
    let (options, log): (Options, PathBuf) = serde_json::from_str(&told)?;
    let shown = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let shown = shown
        .with_filter(tracing_subscriber::EnvFilter::builder().with_default_directive("off".parse()?).from_env_lossy());
    tracing_subscriber::registry().with(shown).with(options.dies_at.map(DiesAt)).init();
    let log = Arc::new(File::options().append(true).open(log)?);
    let url = options.url.unwrap();
    let node = Local::at(&url, |node| {
        let node = node.lease(options.lease).checkpoint_every(ms(100)).set_aside_after(3, options.cleared_after);
        if options.runs_lots {
            return lots::describe(node, &log, options.plant);
        }
        let node = node.kind("logged", move |start| game(start, &log));
        if options.runs_through_outages { node.run_through_outages() } else { node }
    });
    let node = node.await?;
    println!("joined as {}", node.id());
    HAS_JOINED.store(true, Ordering::SeqCst);
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    node.drain().await?;
    Ok(())
}
