//! Commands, between frames.

use std::time::Duration;

use super::Driver;
use crate::base::fence;
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::link::{Activity, Answer, Call, Command, Sleeper};
use crate::model::{Change, Error};

impl Driver {
    /// Whether this command can be served now.
    pub fn takes(&self, command: &Command) -> bool {
        !(self.sim.is_halted() || self.is_advancing() && command.waits_for_advance())
    }

    /// Carries out a command and answers it; an advance is answered later, when it is over.
    pub fn serve(&mut self, command: Command, now_ns: u64) {
        self.link.mailbox.make_room();
        match command {
            Command::Change(change, reply) => {
                let result = self.change(&change, now_ns);
                let flushes = if change == Change::Pause { self.sim.flush() } else { Vec::new() };
                drop(reply.send(result.map(|()| (self.link.status(), flushes))));
            }
            Command::Advance(plan, interrupts, reply) => self.start_advance(plan, interrupts, reply),
            Command::AfterAdvances(reply) => drop(reply.send(Ok(self.link.status()))),
            Command::Sleep(duration, reply) => {
                log!(debug, "loop" = self.link.name(), command = "sleep", "command");
                drop(reply.send(self.add_sleeper(duration, now_ns)));
            }
            Command::Call(name, call) => {
                log!(debug, "loop" = self.link.name(), command = name, "command");
                let answer = self.call(call, now_ns);
                self.answer(answer);
            }
        }
    }

    fn change(&mut self, change: &Change, now_ns: u64) -> Result<(), Error> {
        let result = self.sim.change(change, Duration::from_nanos(now_ns));
        match &result {
            Ok(()) => log!(info, "loop" = self.link.name(), command = ?change, "command"),
            Err(error) => log!(info, "loop" = self.link.name(), command = ?change, %error, "command refused"),
        }
        self.settle(now_ns);
        result
    }

    fn call(&mut self, call: Call, now_ns: u64) -> Answer {
        let _inside = Inside::enter(self.id);
        self.link.activity.begin(Activity::CLOSURE, now_ns);
        let answer = call(&mut self.sim, Duration::from_nanos(now_ns));
        self.link.activity.rest();
        answer
    }

    fn answer(&mut self, answer: Answer) {
        self.follow_life();
        self.post(true, false);
        // If the caller has gone, the closure's result is dropped in there.
        if let Err(panic) = fence::catch(answer) {
            log!(error, "a destructor {panic}");
        }
    }

    fn add_sleeper(&mut self, duration: Duration, now_ns: u64) -> Result<Sleeper, Error> {
        let start = self.sim.timer().elapsed_at(Duration::from_nanos(now_ns));
        let sleeper = self.sleepers.get_or_insert_default().add(&self.link, start.saturating_add(duration));
        self.wake_sleepers(now_ns);
        sleeper
    }
}
