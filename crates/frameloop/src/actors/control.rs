//! The control actor.
//!
//! - **Owns** each loop's arrival and end, the commands that wait for it, and the loops that have no frame coming.
//! - **Receives** commands and signals from handles, and a loop from the clock when it is between frames.
//! - **Sends** the clock a recall when a loop has something waiting, the loop when it is served, and the replies.

use std::mem;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinHandle, JoinSet};

use super::clock;
use super::supervisor::PanicGuard;
use crate::base::fence;
use crate::base::numbers::ByNumber;
use crate::base::time::Origin;
use crate::base::wait::{BoxFuture, poll_once};
use crate::driver::{Driver, Round};
use crate::link::{Command, Commands};

pub(super) enum Message {
    /// A new loop, with a task that ends when it does.
    Arrive {
        driver: Box<Driver>,
        task: Option<BoxFuture<'static, ()>>,
    },
    Command {
        loop_id: u64,
        command: Box<Command>,
    },
    /// Something that cannot wait for room has happened to this loop: a stop, a guard, a request for a frame.
    Signal(u64),
    BetweenFrames(Box<Driver>),
    /// From the task that has finished a round.
    Served {
        driver: Box<Driver>,
        round: Round,
    },
    /// No more loops will arrive.
    Close,
}

pub(super) struct ControlActor {
    pub guard: PanicGuard,
    pub origin: Origin,
    pub mailbox: UnboundedReceiver<Message>,
    pub to_self: UnboundedSender<Message>,
    pub clock: UnboundedSender<clock::Message>,
    pub loops: ByNumber<Entry>,
    /// Places in the clock's agenda that ended loops have left.
    pub free_indices: Vec<u32>,
    /// Watchers of cancellation tokens, rounds that run a closure or a slow command, and the ends of loops.
    pub tasks: JoinSet<()>,
}

#[derive(Default)]
pub(super) struct Entry {
    index: u32,
    commands: Commands,
    /// The loop itself, while it is paused or idle, or has no frame coming for another reason.
    resting: Option<Box<Driver>>,
    /// A command or a signal has come since its last round began.
    is_wanted: bool,
    /// A frame that fell due after its commands came has run ahead of them, so they are served next.
    ran_extra_frame: bool,
}

impl ControlActor {
    /// Ends after the clock, which ends after its rings, so that whoever waits for this task waits for all.
    pub async fn run(mut self, clock: JoinHandle<Option<()>>) {
        let mut is_open = true;
        while is_open || !self.loops.is_empty() {
            match self.mailbox.recv().await {
                Some(Message::Arrive { driver, task }) => self.arrive(driver, task),
                Some(Message::Command { loop_id, command }) => self.fetch(loop_id, Some(*command)),
                Some(Message::Signal(loop_id)) => self.fetch(loop_id, None),
                Some(Message::BetweenFrames(driver)) => self.begin_round(driver),
                Some(Message::Served { driver, round }) => self.end_round(driver, round),
                Some(Message::Close) | None => is_open = false,
            }
            while self.tasks.try_join_next().is_some() {}
        }
        drop(self.clock.send(clock::Message::Close));
        while self.tasks.join_next().await.is_some() {}
        drop(clock.await);
        self.mailbox.close();
        fence::discard_all(std::iter::from_fn(|| self.mailbox.try_recv().ok()));
    }

    fn arrive(&mut self, mut driver: Box<Driver>, task: Option<BoxFuture<'static, ()>>) {
        driver.index = self.free_indices.pop().unwrap_or(self.loops.len() as u32);
        // A signal that came before the loop did was dropped, and is made up for here.
        let is_wanted = driver.link.mailbox.is_signalled();
        self.loops.insert(driver.id, Entry { index: driver.index, is_wanted, ..Entry::default() });
        if let Some(task) = task {
            self.tasks.spawn(self.guard.0.track(task));
        }
        self.let_go(driver);
    }

    /// Queues a command, and sends for its loop. If that has ended, dropping the command tells its sender.
    fn fetch(&mut self, loop_id: u64, command: Option<Command>) {
        let Some(entry) = self.loops.get_mut(&loop_id) else { return fence::discard(command) };
        entry.commands.0.extend(command);
        if !mem::replace(&mut entry.is_wanted, true) {
            match entry.resting.take() {
                // It goes behind the messages that are here already, so commands that were sent together share a round.
                Some(driver) => drop(self.to_self.send(Message::BetweenFrames(driver))),
                None => drop(self.clock.send(clock::Message::Recall(entry.index))),
            }
        }
    }

    fn begin_round(&mut self, mut driver: Box<Driver>) {
        let Some(entry) = self.loops.get_mut(&driver.id) else { return };
        // End it before any answer, so that a caller who hears of the fault sees it as ended.
        if driver.is_halted() {
            return self.end(driver);
        }
        // A frame that a signal makes due, such as for a last move, runs before the commands that followed the signal.
        let has_new_frame = driver.prepare_round(self.origin.now_ns());
        let is_last = driver.link.life.is_ending();
        if !mem::take(&mut entry.ran_extra_frame) && has_new_frame && (is_last || !entry.commands.0.is_empty()) {
            return self.run_one_frame(driver);
        }
        entry.is_wanted = false;
        let mut round = Round { commands: mem::take(&mut entry.commands), is_last, is_cut_short: false };
        let Some(work) = driver.serve_quickly(&mut round, self.origin) else { return self.end_round(driver, round) };

        let PanicGuard(supervisor) = &self.guard;
        let mut served = supervisor.guard(Box::pin(driver.serve_slowly(work, round, self.origin)));
        // A closure that blocks a runtime's only thread holds everything up anyway.
        if !supervisor.is_watched
            && let Some(served) = poll_once(&mut served)
        {
            return served.map_or((), |(driver, round)| self.end_round(driver, round));
        }
        let served = supervisor.track(served);
        let to_self = self.to_self.clone();
        self.tasks.spawn(async move {
            if let Some((driver, round)) = served.await {
                drop(to_self.send(Message::Served { driver, round }));
            }
        });
    }

    fn end_round(&mut self, mut driver: Box<Driver>, mut round: Round) {
        let Some(entry) = self.loops.get_mut(&driver.id) else { return };
        entry.is_wanted |= round.is_cut_short && !round.commands.0.is_empty();
        round.commands.0.append(&mut entry.commands.0);
        entry.commands = round.commands;
        if !round.is_last && !driver.is_halted() {
            self.let_go(driver);
        } else if driver.grant_last_frame(self.origin.now_ns()) {
            self.run_one_frame(driver);
        } else {
            self.end(driver);
        }
    }

    /// Lets the frame that is due run, and has the loop back after it.
    fn run_one_frame(&mut self, driver: Box<Driver>) {
        let Some(entry) = self.loops.get_mut(&driver.id) else { return };
        entry.ran_extra_frame = true;
        entry.is_wanted = true;
        self.let_go(driver);
    }

    /// Gives a loop to the clock if it has a frame coming. If it is wanted again, only a frame that is due runs first.
    fn let_go(&mut self, driver: Box<Driver>) {
        let Some(entry) = self.loops.get_mut(&driver.id) else { return };
        if driver.next_frame_ns().is_some() {
            drop(self.clock.send(clock::Message::Keep(driver)));
            if entry.is_wanted {
                drop(self.clock.send(clock::Message::Recall(entry.index)));
            }
        } else if entry.is_wanted {
            drop(self.to_self.send(Message::BetweenFrames(driver)));
        } else {
            entry.resting = Some(driver);
        }
    }

    fn end(&mut self, mut driver: Box<Driver>) {
        let now_ns = self.origin.now_ns();
        let ending = driver.close(now_ns);
        self.free_indices.push(driver.index);
        self.loops.remove(&driver.id);
        self.tasks.spawn(self.guard.0.track(Box::pin(driver.end(ending, now_ns))));
    }
}
