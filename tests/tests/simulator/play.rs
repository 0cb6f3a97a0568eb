//! Plays a script on a runtime of its own, under paused time.

use std::sync::Arc;
use std::time::Duration;

use frameloop::replay::Recorder;
use frameloop::{EndReason, Error, Host};
use tokio::task::yield_now;
use tokio::time::{Instant, advance, sleep, timeout};

use crate::client::{Client, poll_once};
use crate::game::Game;
use crate::journal::{Entry, Journal, Outside};
use crate::script::{Action, Op, Script};

/// Several times the longest script and its grace periods.
const VIRTUAL_LIMIT: Duration = Duration::from_secs(300);

/// Runs a future under paused time, and checks that it ends and leaves no task.
pub fn on_paused_runtime<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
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

/// Returns each loop's journal. With a recorder, only the subject is spawned.
pub fn play(script: &Script, recorder: Option<&Recorder>) -> Result<Vec<Vec<Entry>>, String> {
    let journals = on_paused_runtime(async {
        let origin = Instant::now();
        let games: Vec<_> = script.loops.iter().map(|plan| Game::new(plan, Journal::new(origin))).collect();
        let journals: Vec<_> = games.iter().map(|game| game.journal.clone()).collect();
        let host = Host::builder().actor_sets(script.actor_sets).build().map_err(|error| error.to_string())?;
        let clients = games.iter().map(|_| None).collect();
        let mut stage = Player { host, host_is_shut: false, games, clients, recorder };
        for op in &script.ops {
            stage.run(op).await?;
        }
        stage.finish().await?;
        Ok(journals)
    })?;
    Ok(journals.iter().map(|journal| std::mem::take(&mut *journal.entries())).collect())
}

struct Player<'a> {
    host: Host,
    host_is_shut: bool,
    games: Vec<Arc<Game>>,
    clients: Vec<Option<Client>>,
    recorder: Option<&'a Recorder>,
}

impl Player<'_> {
    async fn run(&mut self, op: &Op) -> Result<(), String> {
        match *op {
            Op::Sleep { ms } => sleep(Duration::from_millis(ms)).await,
            Op::Stall { ms, yields } => {
                // Otherwise a frame could begin before the jump and reach its first system after it, unseen.
                self.settle().await;
                self.spawned().for_each(|game| game.journal.note(Outside::Stall { ms }));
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
            Op::Act(index, _) if index > 0 && self.recorder.is_some() => {}
            Op::Act(index, ref action) => self.act(index, action).await?,
            Op::ShutDownHost => self.shut_down_host().await,
        }
        Ok(())
    }

    async fn act(&mut self, index: usize, action: &Action) -> Result<(), String> {
        let game = self.games[index].clone();
        if self.clients[index].is_none() {
            match (Client::spawn(game.clone(), &self.host, self.recorder), self.host_is_shut && game.plan.on_host) {
                (Ok(client), false) => self.clients[index] = Some(client),
                (Err(Error::HostShutDown { .. }), true) => return Ok(()),
                (other, _) => return Err(format!("a host takes loops until its shutdown: got {:?}", other.err())),
            }
        }
        if matches!(action, Action::DropLoopAndHandles) {
            self.clients[index].iter().for_each(Client::abandon_calls);
        }
        // These two take effect through other tasks, at a moment that nothing shows.
        let calm = game.plan.is_calm() || matches!(action, Action::CancelToken | Action::DropLoopAndHandles);
        if calm {
            self.settle().await;
        }
        self.clients[index].iter_mut().for_each(|client| client.act(action));
        if calm {
            self.settle().await;
        }
        Ok(())
    }

    async fn shut_down_host(&mut self) {
        self.settle().await;
        self.host_is_shut = true;
        for game in self.spawned().filter(|game| game.plan.on_host) {
            game.journal.note(Outside::AskedToEnd(EndReason::Shutdown));
        }
        let host = self.host.clone();
        drop(poll_once(&mut (Box::pin(async move { host.shutdown().await }) as _)));
    }

    async fn finish(mut self) -> Result<(), String> {
        self.shut_down_host().await;
        for (client, game) in self.clients.iter_mut().zip(&self.games) {
            client.iter_mut().filter(|_| !game.plan.on_host).for_each(|client| client.act(&Action::Stop));
        }
        for client in self.clients.into_iter().flatten() {
            client.finish().await;
        }
        self.host.shutdown().await.map_err(|error| error.to_string())?;
        match self.host.len() {
            0 => Ok(()),
            loops => Err(format!("a host that is shut down is empty: it has {loops} loops")),
        }
    }

    fn spawned(&self) -> impl Iterator<Item = &Arc<Game>> {
        self.games.iter().zip(&self.clients).filter(|(_, client)| client.is_some()).map(|(game, _)| game)
    }

    /// Yields until no task has anything more to do in this instant.
    async fn settle(&self) {
        /// Each yield lets tokio run dozens of tasks, and no chain of tasks runs that long without a journal entry.
        const QUIET_YIELDS: u32 = 4;
        let written = || self.games.iter().map(|game| game.journal.entries().len()).sum::<usize>();
        let mut quiet = 0;
        while quiet < QUIET_YIELDS {
            let before = written();
            yield_now().await;
            quiet = if written() == before { quiet + 1 } else { 0 };
        }
    }
}
