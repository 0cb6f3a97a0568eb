//! The control actor.
//!
//! - **Owns** each loop's start and end, and the commands that wait for it.
//! - **Receives** commands and signals from handles, and a loop's body from the clock when it is between frames.
//! - **Sends** the clock a recall when a loop has something waiting, the body when it is served, and the replies.

use std::collections::{HashMap, VecDeque};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use super::{Origin, clock};
use crate::base::wait::race;
use crate::body::Body;
use crate::link::command::Command;
use crate::{EndReason, base::guard};

pub(super) enum Message {
    Start(Box<Body>, Option<CancellationToken>),
    Command(u64, Box<Command>),
    /// Something that cannot wait for room has happened to this loop: a stop, a guard, a request for a frame.
    Signal(u64),
    BetweenFrames(Box<Body>),
    /// No more loops will start.
    Close,
}

pub(super) struct Control {
    origin: Origin,
    mailbox: UnboundedReceiver<Message>,
    clock: UnboundedSender<clock::Message>,
    loops: HashMap<u64, Desk>,
    /// Seats at the clock that ended loops have left.
    free_seats: Vec<u32>,
    /// Watchers of tokens, and loops that are ending.
    chores: JoinSet<()>,
    open: bool,
}

/// What waits for one loop.
struct Desk {
    seat: u32,
    recalled: bool,
    /// The commands have waited for one frame that a signal made due, and wait for no second.
    deferred: bool,
    commands: VecDeque<Command>,
}

impl Desk {
    fn next_command(&mut self, body: &Body) -> Option<Command> {
        let next = self.commands.front()?;
        let blocked = body.is_halted() || (body.is_advancing() && next.waits_for_advance());
        if blocked { None } else { self.commands.pop_front() }
    }
}

impl Control {
    pub fn new(origin: Origin, mailbox: UnboundedReceiver<Message>, clock: UnboundedSender<clock::Message>) -> Self {
        Self {
            origin,
            mailbox,
            clock,
            loops: HashMap::new(),
            free_seats: Vec::new(),
            chores: JoinSet::new(),
            open: true,
        }
    }

    /// Ends after the other five actors, so that whoever waits for this task waits for all.
    pub async fn run(mut self, others: Vec<JoinHandle<()>>) {
        while (self.open || !self.loops.is_empty())
            && let Some(message) = self.mailbox.recv().await
        {
            match message {
                Message::Start(body, token) => self.start(body, token),
                Message::Command(id, command) => self.hold(id, Some(*command)),
                Message::Signal(id) => self.hold(id, None),
                Message::BetweenFrames(body) => self.serve(body),
                Message::Close => self.open = false,
            }
            while self.chores.try_join_next().is_some() {}
        }
        self.tell_clock(clock::Message::Close);
        while self.chores.join_next().await.is_some() {}
        for actor in others {
            drop(actor.await);
        }
    }

    fn start(&mut self, mut body: Box<Body>, token: Option<CancellationToken>) {
        body.seat = self.free_seats.pop().unwrap_or(self.loops.len() as u32);
        self.loops
            .insert(body.id(), Desk { seat: body.seat, recalled: false, deferred: false, commands: VecDeque::new() });
        if let Some(token) = token {
            let shared = body.shared.clone();
            self.chores.spawn(async move {
                let cancelled = async {
                    token.cancelled().await;
                    shared.end(EndReason::Cancelled);
                };
                race(shared.asked_to_end(), cancelled).await;
            });
        }
        // A signal that came before the loop did was dropped, and is made up for here. `serve` takes it.
        let signalled = body.shared.is_signalled();
        let id = body.id();
        self.tell_clock(clock::Message::Keep(body));
        if signalled {
            self.hold(id, None);
        }
    }

    /// Keeps the command until its loop is between frames.
    fn hold(&mut self, id: u64, command: Option<Command>) {
        // A command for a loop that has ended is dropped, which its sender hears.
        let Some(desk) = self.loops.get_mut(&id) else { return guard::discard(|| drop(command)) };
        desk.commands.extend(command);
        if !std::mem::replace(&mut desk.recalled, true) {
            let seat = desk.seat;
            self.tell_clock(clock::Message::Recall(seat));
        }
    }

    fn serve(&mut self, mut body: Box<Body>) {
        let Some(desk) = self.loops.get_mut(&body.id()) else { return };
        // Whoever hears of the fault must find the loop ended.
        if body.is_halted() {
            return self.end(body);
        }
        let now_ns = self.origin.now_ns();
        body.answer_advance(now_ns);

        // A frame that the signal makes due, such as for a last move, runs before the commands that followed it.
        let may_defer = !std::mem::take(&mut desk.deferred) && !body.is_due(now_ns);
        if body.shared.take_signal() {
            body.settle(now_ns);
            if may_defer && body.is_due(now_ns) && (!desk.commands.is_empty() || body.shared.is_ending()) {
                (desk.deferred, desk.recalled) = (true, true);
                let seat = desk.seat;
                self.tell_clock(clock::Message::Keep(body));
                return self.tell_clock(clock::Message::Recall(seat));
            }
        }
        desk.recalled = false;

        while let Some(command) = desk.next_command(&body) {
            let was_advancing = body.is_advancing();
            body.shared.room.add_permits(1);
            body.serve(command);
            // This refuses a new advance if the loop is ending. Otherwise it begins before the next command is served.
            body.answer_advance(now_ns);
            if body.is_advancing() && !was_advancing {
                break;
            }
        }

        if body.shared.is_ending() {
            return self.end(body);
        }
        body.settle(self.origin.now_ns());
        self.tell_clock(clock::Message::Keep(body));
    }

    /// A send fails only while the runtime shuts down, and a dropped loop then tells its callers.
    fn tell_clock(&self, message: clock::Message) {
        drop(self.clock.send(message));
    }

    fn end(&mut self, mut body: Box<Body>) {
        let ending = body.close();
        body.answer_advance(self.origin.now_ns());
        self.free_seats.push(body.seat);
        for command in self.loops.remove(&body.id()).into_iter().flat_map(|desk| desk.commands) {
            guard::discard(|| drop(command));
        }
        self.chores.spawn(body.end(ending));
    }
}
