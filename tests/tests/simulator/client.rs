//! Does the script's actions to one loop, as its users would.

mod calls;
mod ports;
mod travel;

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use frameloop::{Builder, EndError, EndReason, Error, Handle, Host, Input, Loop, Presence, Seat};
use tokio::sync::broadcast::error::RecvError;
use tokio::task::{JoinSet, unconstrained};
use tokio_util::sync::CancellationToken;

pub use self::calls::poll_once;
use self::calls::{Call, call, offer};
use crate::game::Game;
use crate::journal::{Answer, Event, Facts, Offer, Outside};
use crate::script::{Action, Command, Patience};
use crate::world::World;

/// With their markers, this many fit in the 64 places that a loop has for commands.
const MAX_UNSERVED: usize = 20;

const FLOOD: usize = 100;

pub struct Client {
    game: Arc<Game>,
    running: Option<Loop<World>>,
    handle: Option<Handle<World>>,
    token: CancellationToken,
    shares: Vec<Input<u64>>,
    present: Vec<Presence>,
    seats: BTreeMap<u64, Seat<u64>>,
    callers: JoinSet<()>,
    /// Makes the callers that hold a handle drop their futures.
    give_up: CancellationToken,
    unserved: Arc<AtomicUsize>,
    last_command: Command,
    commands: usize,
    values: u64,
    /// As text, which is how it would outlast a process.
    pub cursor: Option<String>,
}

impl Client {
    pub fn spawn(game: Arc<Game>, builder: Builder<World>, host: &Host, restores: usize) -> Result<Self, Error> {
        let token = CancellationToken::new();
        let builder = builder.cancel_on(token.clone());
        let running = if game.plan.on_host { builder.spawn_on(host) } else { builder.spawn() }?;
        game.journal.write(Event::Spawned);
        game.handle.get_or_init(|| running.handle().downgrade());

        let (mut callers, mut ticks, journal) = (JoinSet::new(), running.handle().subscribe(), game.journal.clone());
        callers.spawn(unconstrained(async move {
            loop {
                match ticks.recv().await {
                    Ok(tick) => journal
                        .note(Outside::Broadcast { frame: tick.frame(), elapsed_ns: tick.elapsed().as_nanos() as u64 }),
                    Err(RecvError::Lagged(missed)) => panic!("a subscriber that never waits missed {missed} ticks"),
                    Err(RecvError::Closed) => return,
                }
            }
        }));
        if let Some(output) = game.ports.output.clone() {
            callers.spawn(unconstrained(ports::follow(output, game.journal.clone())));
        }
        let inputs = game.ports.inputs.iter().zip(&game.plan.inputs);
        Ok(Self {
            shares: inputs.map(|(input, plan)| input.share(plan.share)).collect(),
            handle: Some(running.handle()),
            running: Some(running),
            game,
            token,
            present: Vec::new(),
            seats: BTreeMap::new(),
            callers,
            give_up: CancellationToken::new(),
            unserved: Arc::default(),
            last_command: Command::Read,
            commands: 0,
            values: 1_000 * restores as u64,
            cursor: None,
        })
    }

    fn note(&self, outside: Outside) {
        self.game.journal.note(outside);
    }

    pub fn abandon_calls(&self) {
        self.give_up.cancel();
    }

    pub fn act(&mut self, action: &Action) {
        match (action, &self.handle) {
            (&Action::TrySend { input, shared, count }, _) => (0..count).for_each(|_| self.try_send(input, shared)),
            (&Action::Send { input, shared, patience }, _) => self.send(input, shared, patience),
            (&Action::Clear { input }, _) => {
                self.note(Outside::Cleared { input, values: self.game.ports.inputs[input].clear() });
            }
            (Action::Leave, _) => self.present.pop().into_iter().for_each(|_| self.note(Outside::Left)),
            (Action::CancelToken, _) => {
                self.note(Outside::AskedToEnd(EndReason::Cancelled));
                self.token.cancel();
            }
            (&Action::ReadEvent { behind }, _) => self.read_event(behind),
            (&Action::Resume { count }, _) => self.resume_reading(count),
            (&Action::Gate { is_shut }, _) => {
                self.note(Outside::Gate { is_shut });
                if is_shut { self.game.gate.shut() } else { self.game.gate.open() }
            }
            (
                Action::Rewind { .. }
                | Action::Save { .. }
                | Action::CancelHandOver { .. }
                | Action::Restore { .. }
                | Action::Record { .. },
                _,
            ) => {
                unreachable!("the script awaits these")
            }
            (_, None) => {}
            (&Action::Seat(player, action), Some(handle)) => self.use_seat(&handle.clone(), player, action),
            (Action::Commands(commands), Some(handle)) => {
                let handle = handle.clone();
                commands.iter().for_each(|(command, patience)| self.command(&handle, *command, *patience));
            }
            (Action::Flood, _) if self.is_behind_update() => {}
            (Action::Flood, Some(handle)) => self.flood(&handle.clone()),
            (Action::Interrupt, Some(handle)) => {
                self.note(Outside::Interrupted);
                handle.interrupt();
            }
            (Action::RequestFrame, Some(handle)) => {
                self.note(Outside::FrameRequested);
                handle.request_frame();
            }
            (Action::Enter, Some(handle)) => {
                self.note(Outside::Entered);
                self.present.push(handle.enter());
            }
            (Action::Stop, Some(handle)) => {
                self.note(Outside::AskedToEnd(EndReason::Shutdown));
                handle.stop();
            }
            (Action::Shutdown, _) => self.shut_down(),
            (Action::DropLoop, _) => self.running = None,
            (Action::DropLoopAndHandles, _) => {
                (self.running, self.handle) = (None, None);
                // A caller of `shutdown` may still hold the loop, but then it is ending already.
                self.note(Outside::AskedToEnd(EndReason::Dropped));
            }
        }
    }

    /// Sends the command along with a marker: a closure that writes down the moment at which the loop serves the two,
    /// even if the command's future has been dropped.
    fn command(&mut self, handle: &Handle<World>, command: Command, patience: Patience) {
        let unserved = self.unserved.load(Relaxed);
        // Between which frames of an advance a command is served depends on the neighbours.
        let may_race = (unserved > 0 && self.last_command.is_advance()) || handle.status().advancing_to().is_some();
        if unserved >= MAX_UNSERVED || (self.game.plan.is_subject && may_race) || self.is_behind_update() {
            return;
        }
        let id = self.commands;
        (self.commands, self.last_command) = (id + 1, command);
        self.note(Outside::Sent(id, command));

        let mut marker = self.marker(handle, Some(id));
        if command.is_advance() {
            // Its marker must come first, so an empty advance makes the marker wait for any earlier one.
            drop(poll_once(&mut call(&self.game, handle, Command::AdvanceFrames(0))));
            drop(poll_once(&mut marker));
        }
        let journal = self.game.journal.clone();
        self.start(call(&self.game, handle, command), patience, move |answer| {
            journal.note(Outside::Answered(id, answer.unwrap_or(Answer::GaveUp)));
        });
        if !command.is_advance() {
            drop(poll_once(&mut marker));
        }
    }

    /// Whether a loop looks at its conditions between an update and the command right behind it is left open.
    fn is_behind_update(&self) -> bool {
        let may_look = !self.game.plan.is_steady() && !self.game.plan.conditions.is_empty();
        may_look && self.unserved.load(Relaxed) > 0 && self.last_command.is_update()
    }

    fn marker(&self, handle: &Handle<World>, id: Option<usize>) -> Call<Result<(), Error>> {
        let (handle, journal, unserved) = (handle.clone(), self.game.journal.clone(), self.unserved.clone());
        unserved.fetch_add(1, Relaxed);
        let mark = move |_: &World| {
            unserved.fetch_sub(1, Relaxed);
            journal.write(Event::Served(id));
        };
        Box::pin(async move { handle.with(mark).await })
    }

    fn flood(&mut self, handle: &Handle<World>) {
        for _ in 0..FLOOD {
            self.start(self.marker(handle, None), Patience::Endless, |answer| {
                assert!(matches!(answer, None | Some(Ok(()) | Err(Error::Ended { .. } | Error::Fault(_)))));
            });
        }
    }

    fn try_send(&mut self, input: usize, shared: bool) {
        let (sender, value) = self.next_value(input, shared);
        let outcome = offer(sender.try_send(value), value);
        self.note(Outside::Offered { input, value, shared, waited: false, outcome });
    }

    fn send(&mut self, input: usize, shared: bool, patience: Patience) {
        let ((sender, value), journal) = (self.next_value(input, shared), self.game.journal.clone());
        self.note(Outside::BeganToSend { input });
        self.start(Box::pin(async move { offer(sender.send(value).await, value) }), patience, move |outcome| {
            let outcome = outcome.unwrap_or(Offer::GaveUp);
            journal.note(Outside::Offered { input, value, shared, waited: true, outcome });
        });
    }

    fn next_value(&mut self, input: usize, shared: bool) -> (Input<u64>, u64) {
        self.values += 1;
        (if shared { &self.shares } else { &self.game.ports.inputs }[input].clone(), self.values)
    }

    /// Polls the call here and now, and leaves the rest to a task. `done` gets `None` if the caller gave up.
    fn start<T: Send + 'static>(
        &mut self,
        mut call: Call<T>,
        patience: Patience,
        done: impl FnOnce(Option<T>) + Send + 'static,
    ) {
        let limit = match (poll_once(&mut call), patience) {
            (Some(answer), _) => return done(Some(answer)),
            (None, Patience::OnePoll) => return done(None),
            (None, Patience::Ms(ms)) => Box::pin(tokio::time::sleep(Duration::from_millis(ms))) as Call<()>,
            (None, Patience::Endless) => Box::pin(pending()),
        };
        let give_up = self.give_up.clone();
        self.callers.spawn(async move {
            done(tokio::select! {
                biased;
                answer = call => Some(answer),
                () = limit => None,
                () = give_up.cancelled() => None,
            });
        });
    }

    fn shut_down(&mut self) {
        if let Some(running) = self.running.take() {
            self.note(Outside::AskedToEnd(EndReason::Shutdown));
            self.collect(Box::pin(running.shutdown()));
        }
    }

    fn collect(&mut self, mut end: Call<Result<World, EndError<World>>>) {
        let (early, journal) = (poll_once(&mut end), self.game.journal.clone());
        self.callers.spawn(async move {
            let (error, world) = match if let Some(outcome) = early { outcome } else { end.await } {
                Ok(world) => (None, Some(world)),
                Err(error) => (Some(error.error().clone().into()), error.into_state()),
            };
            journal.note(Outside::Joined { digest: world.as_ref().map(World::digest), error });
        });
    }

    /// Waits for the end of a loop that has been asked to end, and for all its callers.
    pub async fn finish(mut self) {
        if let Some(running) = self.running.take() {
            self.collect(Box::pin(running.join()));
        }
        while let Some(caller) = self.callers.join_next().await {
            caller.unwrap();
        }
        if let Some(handle) = &self.handle {
            handle.ended().await.unwrap();
            self.note(Outside::LastStatus(Facts::of(&handle.status(), &self.game.plan)));
        }
    }
}
