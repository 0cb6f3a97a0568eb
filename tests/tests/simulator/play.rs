//! Plays a script on a runtime of its own, under paused time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{EndReason, Error, Host};
use tokio::task::yield_now;
use tokio::time::{Instant, advance, sleep, timeout};

use crate::client::{Client, poll_once};
use crate::dice::Dice;
use crate::game::Game;
use crate::journal::{Entry, Journal, Outside, Travel, until_quiet};
use crate::log;
use crate::plan::{Fate, LoopPlan};
use crate::recording::{self, Take};
use crate::script::{Action, Op, Script};

/// Several times the longest script and its grace periods.
const VIRTUAL_LIMIT: Duration = Duration::from_secs(3_000);

/// Each yield lets tokio run dozens of tasks, and no chain of tasks runs that long without a journal entry.
const QUIET_YIELDS: u32 = 4;

pub struct Run {
    /// Each of the script's loops, with one more life for each restore.
    pub loops: Vec<Vec<Life>>,
}

/// One real loop, from its spawn to its end.
pub struct Life {
    pub game: Arc<Game>,
    pub is_restored: bool,
    pub takes: Vec<Take>,
    /// Filled in at the end.
    pub journal: Vec<Entry>,
}

/// Runs a future under paused time, and checks that it ends and leaves no task.
pub fn on_paused_runtime<T>(log_panics: bool, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).on_thread_start(move || log::set_broken(log_panics));
    // The library's blocking tasks only hold the clock, and each one that overlaps the last would start a thread.
    let runtime = builder.max_blocking_threads(1).build().unwrap();
    log::set_broken(log_panics);
    runtime.block_on(async {
        let hung = |_| format!("nothing hangs: still waiting after {VIRTUAL_LIMIT:?} of virtual time");
        let value = timeout(VIRTUAL_LIMIT, work).await.map_err(hung)??;
        // A loop that nobody joins has until the end of its tasks' and its hook's grace periods.
        sleep(Duration::from_secs(60)).await;
        match runtime.metrics().num_alive_tasks() {
            0 => Ok(value),
            tasks => Err(format!("no task is left: {tasks} are alive")),
        }
    })
}

/// If `alone`, only the subject is spawned, and it is recorded: from its spawn, or where the script says.
pub fn play(script: &Script, alone: bool) -> Result<Run, String> {
    let mut run = on_paused_runtime(script.log_panics, async {
        let host = Host::new();
        let (origin, loops) = (Instant::now(), script.loops.iter().map(|_| Vec::new()).collect());

        let mut player = Player { script, alone, origin, host, host_is_shut: false, loops, kept: BTreeMap::new() };
        for op in &script.ops {
            player.run(op).await?;
        }
        player.finish().await
    })?;
    run.loops.iter_mut().flatten().for_each(|life| life.journal = life.game.journal.take());
    Ok(run)
}

struct Player<'a> {
    script: &'a Script,
    alone: bool,
    origin: Instant,
    host: Host,
    host_is_shut: bool,
    /// The script acts on the last life of each.
    loops: Vec<Vec<(Life, Client)>>,
    /// The last snapshot of each, with the plan of the version that made it.
    kept: BTreeMap<usize, (Snapshot, LoopPlan)>,
}

impl Player<'_> {
    async fn run(&mut self, op: &Op) -> Result<(), String> {
        match *op {
            Op::Sleep { ms } => sleep(Duration::from_millis(ms)).await,
            Op::Stall { ms, yields } => {
                // Otherwise a frame could begin before the jump and reach its first system after it, unseen.
                self.settle().await;
                self.games().for_each(|game| game.journal.note(Outside::Stall { ms }));
                poll_once(&mut (Box::pin(advance(Duration::from_millis(ms))) as _));
                if yields {
                    yield_now().await;
                }
            }
            Op::Yield { times } => {
                for _ in 0..times {
                    yield_now().await;
                }
            }
            Op::Act(index, _) if index > 0 && self.alone => {}
            Op::Act(index, ref action) => self.act(index, action).await?,
            Op::ShutDownHost => self.shut_down_host().await,
        }
        Ok(())
    }

    async fn act(&mut self, index: usize, action: &Action) -> Result<(), String> {
        let plan = &self.script.loops[index];
        if self.loops[index].is_empty() {
            match (self.spawn(index, plan, None), self.host_is_shut && plan.on_host) {
                (Ok(()), false) => {}
                (Err(Error::HostShutDown { .. }), true) => return Ok(()),
                (other, _) => return Err(format!("a host takes loops until its shutdown: got {:?}", other.err())),
            }
        }
        if matches!(action, Action::DropLoopAndHandles) {
            self.client(index).abandon_calls();
        }
        let calm = plan.is_calm() || action.is_calm();
        if calm {
            self.settle().await;
        }
        match *action {
            Action::Rewind { percent, desyncs } => self.client(index).rewind(percent, desyncs).await,
            Action::Save { hands_over } => {
                if let Some(snapshot) = self.client(index).save(hands_over).await {
                    self.kept.insert(index, (snapshot, self.game(index).plan.clone()));
                }
            }
            Action::CancelHandOver { when_ready } => self.client(index).cancel_hand_over(when_ready).await,
            Action::Restore { .. } if self.host_is_shut && plan.on_host => {}
            Action::Restore { upgrade } => self.restore(index, upgrade)?,
            Action::Record { wrongly } => {
                let (life, client) = self.loops[index].last_mut().expect("it has been spawned");
                if let Some(handle) = client.between_frames().filter(|_| self.alone) {
                    recording::start_or_stop(life, &handle, wrongly).await?;
                }
            }
            _ => self.client(index).act(action),
        }
        if calm {
            self.settle().await;
        }
        Ok(())
    }

    fn spawn(&mut self, index: usize, plan: &LoopPlan, snapshot: Option<Snapshot>) -> Result<(), Error> {
        let (game, is_restored) = (Game::new(plan, Journal::new(self.origin)), snapshot.is_some());
        let (mut builder, mut takes) = (game.builder(), Vec::new());
        if self.alone && plan.records_from_spawn {
            takes.push(Take::new());
            builder = builder.record(&takes[0].recorder);
        }
        if let Some(snapshot) = snapshot {
            builder = builder.restore(snapshot);
        }
        let mut client = Client::spawn(game.clone(), builder, &self.host, self.loops[index].len())?;
        client.cursor = self.loops[index].last().and_then(|(_, before)| before.cursor.clone());
        self.loops[index].push((Life { game, is_restored, takes, journal: Vec::new() }, client));
        Ok(())
    }

    /// If the new version refuses the snapshot, the old one takes it.
    fn restore(&mut self, index: usize, upgrade: Option<u64>) -> Result<(), String> {
        let Some((snapshot, plan)) = self.kept.get(&index).cloned() else { return Ok(()) };
        let (old, taken_at) = (self.game(index), snapshot.taken_at().ok_or("a snapshot tells when it was taken")?);
        let next_frame_in = snapshot.next_frame_at().map(|time| time.duration_since(taken_at).unwrap());
        old.journal.note(Outside::Travel(Travel::Unpacked {
            elapsed_ns: snapshot.elapsed().as_nanos() as u64,
            next_frame_in_ns: next_frame_in.map(|wait| wait.as_nanos() as u64),
        }));
        self.client(index).act(&Action::Stop);
        if let Some(new) = upgrade.map(|seed| plan.upgraded(&mut Dice(seed))) {
            let refused = match self.spawn(index, &new, Some(snapshot.clone())) {
                Ok(()) => false,
                Err(Error::Replay(ReplayError::Mismatch { .. })) => true,
                Err(error) => return Err(format!("a new version restores a snapshot: {error}")),
            };
            let stranded = new.gone_input.filter(|gone| gone.fate == Fate::Unsaid).map(|gone| gone.index);
            old.journal.note(Outside::Travel(Travel::Upgraded { stranded, refused }));
            if !refused {
                return Ok(());
            }
        }
        self.spawn(index, &plan, Some(snapshot)).map_err(|error| format!("what is saved comes back: {error}"))
    }

    async fn shut_down_host(&mut self) {
        self.settle().await;
        self.host_is_shut = true;
        for game in self.games().filter(|game| game.plan.on_host) {
            game.journal.note(Outside::AskedToEnd(EndReason::Shutdown));
        }
        let host = self.host.clone();
        drop(poll_once(&mut (Box::pin(async move { host.shutdown().await }) as _)));
    }

    async fn finish(mut self) -> Result<Run, String> {
        self.shut_down_host().await;
        for (_, client) in self.loops.iter_mut().flatten().filter(|(life, _)| !life.game.plan.on_host) {
            client.act(&Action::Stop);
        }
        let mut run = Run { loops: Vec::new() };
        for lives in self.loops {
            let (lives, clients): (_, Vec<_>) = lives.into_iter().unzip();
            run.loops.push(lives);
            for client in clients {
                client.finish().await;
            }
        }
        self.host.shutdown().await.map_err(|error| error.to_string())?;
        match self.host.len() {
            0 => Ok(run),
            loops => Err(format!("a host that is shut down is empty: it has {loops} loops")),
        }
    }

    fn client(&mut self, index: usize) -> &mut Client {
        &mut self.loops[index].last_mut().expect("it has been spawned").1
    }

    fn game(&self, index: usize) -> Arc<Game> {
        self.loops[index].last().expect("it has been spawned").0.game.clone()
    }

    fn games(&self) -> impl Iterator<Item = &Arc<Game>> {
        self.loops.iter().flatten().map(|(life, _)| &life.game)
    }

    /// Yields until no task has anything more to do in this instant.
    async fn settle(&self) {
        until_quiet(QUIET_YIELDS, || self.games().map(|game| game.journal.len()).sum()).await;
    }
}
