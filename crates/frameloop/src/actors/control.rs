//! The control actor.
//!
//! - **Owns** each loop's arrival and end, and the commands that wait for it.
//! - **Receives** commands and signals from handles, and a loop from the clock when it is between frames.
//! - **Sends** the clock a recall when a loop has something waiting, the loop when it is served, and the replies.

use std::collections::VecDeque;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinHandle, JoinSet};

use super::clock;
use super::supervisor::Tripwire;
use crate::base::fence;
use crate::base::numbers::ByNumber;
use crate::base::time::Origin;
use crate::base::wait::BoxFuture;
use crate::driver::Driver;
use crate::link::{Command, Work};

pub(super) enum Message {
    /// A new loop, with a task that ends when it does.
    Arrive(Box<Driver>, Option<BoxFuture<'static, ()>>),
    Command(u64, Box<Command>),
    /// Something that cannot wait for room has happened to this loop: a stop, a guard, a request for a frame.
    Signal(u64),
    BetweenFrames(Box<Driver>),
    /// No more loops will arrive.
    Close,
}

pub(super) struct Control {
    supervisor: Tripwire,
    origin: Origin,
    mailbox: UnboundedReceiver<Message>,
    clock: UnboundedSender<clock::Message>,
    /// Set if the runtime has another thread to go on with, while a caller's closure blocks one.
    to_self: Option<UnboundedSender<Message>>,
    loops: ByNumber<Pending>,
    /// Those in the clock's agenda that loops have left.
    free_indices: Vec<u32>,
    /// What loops brought along, callers' closures, slow commands, and loops that are ending.
    chores: JoinSet<()>,
    open: bool,
}

/// What waits for one loop to be between frames.
#[derive(Default)]
struct Pending {
    index: u32,
    recalled: bool,
    /// The commands have waited for one frame that a signal made due, and wait for no second.
    deferred: bool,
    /// Set while a chore has the loop: how many more commands are served before its next frame or its end. Later ones wait, so
    /// that callers who keep on cannot starve it.
    left: Option<usize>,
    /// Its end has been seen, and the commands that had come by then were counted in.
    is_last_round: bool,
    commands: VecDeque<Command>,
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
        to_self: Option<UnboundedSender<Message>>,
        supervisor: Tripwire,
    ) -> Self {
        let (loops, free_indices, chores) = Default::default();
        Self { origin, mailbox, clock, to_self, loops, free_indices, chores, supervisor, open: true }
    }

    /// Ends after the clock, which ends after its rings, so that whoever waits for this task waits for all.
    pub async fn run(mut self, clock: JoinHandle<Option<()>>) {
        while self.open || !self.loops.is_empty() {
            match self.mailbox.recv().await {
                Some(Message::Arrive(driver, chore)) => self.arrive(driver, chore),
                Some(Message::Command(id, command)) => self.hold(id, |pending| pending.commands.push_back(*command)),
                Some(Message::Signal(id)) => self.hold(id, |_| {}),
                Some(Message::BetweenFrames(driver)) => self.serve(driver),
                Some(Message::Close) => self.open = false,
                None => break,
            }
            while self.chores.try_join_next().is_some() {}
        }
        self.tell_clock(clock::Message::Close);
        while self.chores.join_next().await.is_some() {}
        drop(clock.await);
        self.mailbox.close();
        while let Ok(message) = self.mailbox.try_recv() {
            fence::discard(message);
        }
    }

    fn arrive(&mut self, mut driver: Box<Driver>, chore: Option<BoxFuture<'static, ()>>) {
        let id = driver.id();
        driver.index = self.free_indices.pop().unwrap_or(self.loops.len() as u32);
        self.loops.entry(id).or_default().index = driver.index;
        if let Some(chore) = chore {
            self.chores.spawn(self.supervisor.track(chore));
        }
        // A signal that came before the loop did was dropped, and is made up for here. `serve` takes it.
        let is_awaited = driver.link().mailbox.is_signalled();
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
            let index = pending.index;
            self.tell_clock(clock::Message::Recall(index));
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

        let is_ending = driver.link().life.is_ending();
        let end_is_news = is_ending && !std::mem::replace(&mut pending.is_last_round, true);
        let mut left = pending.left.take().filter(|_| !end_is_news).unwrap_or(pending.commands.len());
        while left > 0
            && let Some(command) = pending.commands.pop_front()
        {
            if !driver.takes(&command) {
                pending.commands.push_front(command);
                break;
            }
            left -= 1;
            if let Some(to_self) = self.to_self.clone().filter(|_| driver.runs_closure(&command)) {
                pending.left = Some(left);
                return self.serve_in_chore(driver, command, to_self);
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

        let now_ns = self.origin.now_ns();
        if driver.link().life.is_ending() {
            return if driver.grant_last_frame(now_ns) { self.run_one_frame(driver) } else { self.end(driver) };
        }
        driver.settle(now_ns);
        let (id, has_latecomers) = (driver.id(), left == 0 && !pending.commands.is_empty());
        self.tell_clock(clock::Message::Keep(driver));
        if has_latecomers {
            self.hold(id, |_| {});
        }
    }

    /// Lets the frame that is due run, and has the loop back after it.
    fn run_one_frame(&mut self, driver: Box<Driver>) {
        let Some(pending) = self.loops.get_mut(&driver.id()) else { return };
        (pending.deferred, pending.recalled) = (true, true);
        let index = pending.index;
        self.tell_clock(clock::Message::Keep(driver));
        self.tell_clock(clock::Message::Recall(index));
    }

    /// Serves a slow command in a chore, which then lets the frame that has fallen due run before the next command.
    fn serve_slowly(&mut self, driver: Box<Driver>, work: Work) {
        self.loops.entry(driver.id()).and_modify(|pending| pending.recalled = true);
        let (clock, index) = (self.clock.clone(), driver.index);
        let served = self.supervisor.guard(Box::pin(driver.serve_slowly(work, self.origin.now_ns())));
        let served = self.supervisor.track(served);
        self.chores.spawn(async move {
            if let Some(driver) = served.await {
                drop(clock.send(clock::Message::Keep(driver)));
                drop(clock.send(clock::Message::Recall(index)));
            }
        });
    }

    /// Serves a command in a chore, and has the loop back for the next without a frame in between.
    fn serve_in_chore(&mut self, mut driver: Box<Driver>, command: Command, to_self: UnboundedSender<Message>) {
        self.loops.entry(driver.id()).and_modify(|pending| pending.recalled = true);
        let now_ns = self.origin.now_ns();
        let served = self.supervisor.guard(Box::pin(async move {
            match driver.serve(command, now_ns) {
                Some(work) => driver.serve_slowly(work, now_ns).await,
                None => driver,
            }
        }));
        let served = self.supervisor.track(served);
        self.chores.spawn(async move {
            if let Some(driver) = served.await {
                drop(to_self.send(Message::BetweenFrames(driver)));
            }
        });
    }

    fn end(&mut self, mut driver: Box<Driver>) {
        let now_ns = self.origin.now_ns();
        let ending = driver.close(now_ns);
        self.free_indices.push(driver.index);
        self.loops.remove(&driver.id());
        self.chores.spawn(self.supervisor.track(Box::pin(driver.end(ending, now_ns))));
    }

    /// A send fails only once the clock has gone, and a dropped loop then tells its callers.
    fn tell_clock(&self, message: clock::Message) {
        drop(self.clock.send(message));
    }
}
