//! The control actor.
//!
//! - **Owns** each loop's arrival and end, and the commands that wait for it.
//! - **Receives** commands and signals from handles, and a loop from the clock when it is between frames.
//! - **Sends** the clock a recall when a loop has something waiting, the loop when it is served, and the replies; and
//!   another control actor a loop that is to move there.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use super::relay::Relay;
use super::supervisor::Tripwire;
use super::{OpenSet, clock};
use crate::base::fence;
use crate::base::numbers::ByNumber;
use crate::base::time::Origin;
use crate::base::wait::BoxFuture;
use crate::driver::Driver;
use crate::link::{Command, Home, Work};

pub(super) enum Message {
    Arrive(Box<Driver>, Luggage),
    Command(u64, Box<Command>),
    /// Something that cannot wait for room has happened to this loop: a stop, a guard, a request for a frame.
    Signal(u64),
    BetweenFrames(Box<Driver>),
    Move(u64, Box<Move>),
    /// No more loops will arrive.
    Close,
}

/// What comes with a loop.
pub(super) struct Luggage {
    /// Those that were waiting for it at other actors.
    pub commands: Box<[Command]>,
    /// A task that ends when the loop does.
    pub chore: Option<BoxFuture<'static, ()>>,
}

pub(super) struct Move {
    pub to: Arc<OpenSet>,
    /// Dropped if the loop ends first.
    pub done: oneshot::Sender<()>,
}

pub(super) struct Control {
    supervisor: Tripwire,
    origin: Origin,
    mailbox: UnboundedReceiver<Message>,
    /// Messages that a move took out of the mailbox, and that come before those still in it.
    backlog: VecDeque<Message>,
    clock: UnboundedSender<clock::Message>,
    loops: ByNumber<Pending>,
    /// Slots at the clock that loops have left.
    free_slots: Vec<u32>,
    /// What loops brought along, slow calls, and loops that are ending.
    chores: JoinSet<()>,
    open: bool,
}

/// What waits for one loop to be between frames.
struct Pending {
    slot: u32,
    recalled: bool,
    /// The commands have waited for one frame that a signal made due, and wait for no second.
    deferred: bool,
    commands: VecDeque<Command>,
    moving: Option<Box<Move>>,
}

/// A command holds a foreign closure. Dropping one tells its sender that the loop has ended.
impl Drop for Pending {
    fn drop(&mut self) {
        self.commands.drain(..).for_each(fence::discard);
    }
}

impl Control {
    pub fn new(
        origin: Origin,
        mailbox: UnboundedReceiver<Message>,
        clock: UnboundedSender<clock::Message>,
        supervisor: Tripwire,
    ) -> Self {
        let (backlog, loops, free_slots, chores) = Default::default();
        Self { origin, mailbox, backlog, clock, loops, free_slots, chores, supervisor, open: true }
    }

    /// Ends after the other five actors, so that whoever waits for this task waits for all.
    pub async fn run(mut self, others: Vec<JoinHandle<Option<()>>>) {
        let mut relay = Relay::new();
        while self.open || !self.loops.is_empty() {
            let message = match self.backlog.pop_front() {
                None => poll_fn(|cx| relay.after(self.mailbox.poll_recv(cx), cx)).await,
                early => early,
            };
            relay.hand_on(true);
            match message {
                Some(Message::Arrive(driver, luggage)) => self.arrive(driver, luggage),
                Some(Message::Command(id, command)) => self.hold(id, |pending| pending.commands.push_back(*command)),
                Some(Message::Signal(id)) => self.hold(id, |_| {}),
                Some(Message::Move(id, moving)) => self.hold(id, |pending| pending.moving = Some(moving)),
                Some(Message::BetweenFrames(driver)) => self.serve(driver),
                Some(Message::Close) => self.open = false,
                None => break,
            }
            while self.chores.try_join_next().is_some() {}
        }
        self.tell_clock(clock::Message::Close);
        while self.chores.join_next().await.is_some() {}
        for actor in others {
            drop(actor.await);
        }
        self.mailbox.close();
        self.backlog.drain(..).chain(std::iter::from_fn(|| self.mailbox.try_recv().ok())).for_each(fence::discard);
    }

    fn arrive(&mut self, mut driver: Box<Driver>, Luggage { commands, chore }: Luggage) {
        let (id, commands) = (driver.id(), VecDeque::from(commands.into_vec()));
        let slot = self.free_slots.pop().unwrap_or(self.loops.len() as u32);
        // A signal that came before the loop did was dropped, and is made up for here. `serve` takes it.
        let is_awaited = driver.link().mailbox.is_signalled() || !commands.is_empty();
        self.loops.insert(id, Pending { slot, recalled: false, deferred: false, commands, moving: None });
        driver.slot = slot;
        chore.into_iter().for_each(|chore| drop(self.chores.spawn(chore)));
        if is_awaited && !driver.is_due(self.origin.now_ns()) {
            return self.serve(driver);
        }
        self.tell_clock(clock::Message::Keep(driver));
        if is_awaited {
            self.hold(id, |_| {});
        }
    }

    /// Keeps something until its loop is between frames. If the loop has gone it is dropped, which its sender hears.
    fn hold(&mut self, id: u64, keep: impl FnOnce(&mut Pending)) {
        let Some(pending) = self.loops.get_mut(&id) else { return fence::discard(keep) };
        keep(pending);
        if !std::mem::replace(&mut pending.recalled, true) {
            let slot = pending.slot;
            self.tell_clock(clock::Message::Recall(slot));
        }
    }

    fn serve(&mut self, mut driver: Box<Driver>) {
        let Some(pending) = self.loops.get_mut(&driver.id()) else { return };
        // Whoever hears of the fault must find the loop ended.
        if driver.is_halted() {
            return self.end(driver);
        }
        let now_ns = self.origin.now_ns();
        driver.answer_advance(now_ns);

        // A frame that the signal makes due, such as for a last move, runs before the commands that followed it.
        let may_defer = !std::mem::take(&mut pending.deferred) && !driver.is_due(now_ns);
        if driver.link().mailbox.take_signal() {
            driver.settle(now_ns);
            if may_defer && driver.is_due(now_ns) && (!pending.commands.is_empty() || driver.link().life.is_ending()) {
                return self.run_one_frame(driver);
            }
        }
        pending.recalled = false;

        while let Some(command) = pending.commands.pop_front() {
            if !driver.takes(&command) {
                pending.commands.push_front(command);
                break;
            }
            let was_advancing = driver.is_advancing();
            if let Some(work) = driver.serve(command, self.origin.now_ns()) {
                return self.serve_slowly(driver, work);
            }
            // This refuses a new advance if the loop is ending. Otherwise it begins before the next command is served.
            driver.answer_advance(now_ns);
            if driver.is_advancing() && !was_advancing {
                break;
            }
        }

        let (now_ns, moving) = (self.origin.now_ns(), pending.moving.take());
        if driver.link().life.is_ending() {
            return if driver.grant_last_frame(now_ns) { self.run_one_frame(driver) } else { self.end(driver) };
        }
        driver.settle(now_ns);
        match moving {
            Some(moving) => self.send_away(driver, *moving),
            None => self.tell_clock(clock::Message::Keep(driver)),
        }
    }

    /// Lets the frame that is due run, and has the loop back after it.
    fn run_one_frame(&mut self, driver: Box<Driver>) {
        let Some(pending) = self.loops.get_mut(&driver.id()) else { return };
        (pending.deferred, pending.recalled) = (true, true);
        let slot = pending.slot;
        self.tell_clock(clock::Message::Keep(driver));
        self.tell_clock(clock::Message::Recall(slot));
    }

    /// Serves a slow command in a chore, which then lets the frame that has fallen due run before the next command.
    fn serve_slowly(&mut self, driver: Box<Driver>, work: Work) {
        self.loops.entry(driver.id()).and_modify(|pending| pending.recalled = true);
        let (clock, slot) = (self.clock.clone(), driver.slot);
        let served = self.supervisor.watch(Box::pin(driver.serve_slowly(work, self.origin.now_ns())));
        self.chores.spawn(async move {
            if let Some(driver) = served.await {
                drop(clock.send(clock::Message::Keep(driver)));
                drop(clock.send(clock::Message::Recall(slot)));
            }
        });
    }

    /// Moves a loop to other actors, with every command that has been sent to it, in order.
    fn send_away(&mut self, mut driver: Box<Driver>, Move { to, done }: Move) {
        let (link, id, now) = (driver.link().clone(), driver.id(), Instant::now());
        let (here_ns, there_ns) = (self.origin.ns_at(now), to.set.origin().ns_at(now));
        let mut commands = self.forget(&driver);
        driver.restart_clock(here_ns, there_ns);
        let moved = link.mailbox.move_to(to.set.clone(), || {
            for message in
                std::mem::take(&mut self.backlog).into_iter().chain(std::iter::from_fn(|| self.mailbox.try_recv().ok()))
            {
                match message {
                    Message::Command(to, command) if to == id => commands.push_back(*command),
                    other => self.backlog.push_back(other),
                }
            }
            to.set.control.send(Message::Arrive(driver, Luggage { commands: Vec::from(commands).into(), chore: None }))
        });
        match moved.map_err(|refused| refused.0) {
            Err(Message::Arrive(mut driver, luggage)) => {
                driver.restart_clock(there_ns, here_ns);
                self.arrive(driver, luggage);
            }
            _ => done.send(()).unwrap_or(()),
        }
    }

    fn end(&mut self, mut driver: Box<Driver>) {
        let now_ns = self.origin.now_ns();
        let ending = driver.close(now_ns);
        self.forget(&driver).into_iter().for_each(fence::discard);
        self.chores.spawn(driver.end(ending, now_ns));
    }

    /// Frees a loop's slot, and returns the commands that were waiting for it.
    fn forget(&mut self, driver: &Driver) -> VecDeque<Command> {
        self.free_slots.push(driver.slot);
        self.loops.remove(&driver.id()).map(|mut pending| std::mem::take(&mut pending.commands)).unwrap_or_default()
    }

    /// A send fails only once the clock has gone, and a dropped loop then tells its callers.
    fn tell_clock(&self, message: clock::Message) {
        drop(self.clock.send(message));
    }
}
