//! Commands, between frames.

use std::time::Duration;

use super::Driver;
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::base::{apart, fence};
use crate::link::{Activity, Answer, Command, Sleeper, Work};
use crate::model::{Change, Error};
use crate::sim::Sim;

impl Driver {
    /// Whether this command can be served now.
    pub fn takes(&self, command: &Command) -> bool {
        !(self.sim.is_halted() || self.is_advancing() && command.waits_for_advance())
    }

    /// Whether serving this command calls a closure on the thread that does so.
    pub fn runs_closure(&self, command: &Command) -> bool {
        matches!(command, Command::Call(_, is_slow, _) if !is_slow(&self.sim))
    }

    /// Carries out a command and answers it; an advance is answered later, when it is over.
    ///
    /// Returns work that is too slow for an actor's thread, for [`serve_slowly`](Self::serve_slowly).
    pub fn serve(&mut self, command: Command, now_ns: u64) -> Option<Work> {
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
            Command::Call(name, is_slow, call) => {
                log!(debug, "loop" = self.link.name(), command = name, "command");
                let step = move |sim: &mut Sim, now| Work::Done(call(sim, now));
                if is_slow(&self.sim) {
                    return Some(Work::blocking(step));
                }
                match self.take_step(step, now_ns) {
                    Work::Done(answer) => self.answer(answer),
                    rest => return Some(rest),
                }
            }
            Command::Work { name, work, .. } => {
                log!(info, "loop" = self.link.name(), command = name, "command");
                return Some(work);
            }
        }
        None
    }

    /// Does all of the work. The loop waits, and its neighbours go on.
    pub async fn serve_slowly(mut self: Box<Self>, mut work: Work, now_ns: u64) -> Box<Self> {
        loop {
            match work {
                Work::Blocking(step) => {
                    (self, work) = self.off_thread(move |driver| driver.take_step(step, now_ns)).await
                }
                Work::Awaiting(step) => work = step(&mut self.sim).await,
                Work::Done(answer) => {
                    self.answer(answer);
                    return self;
                }
            }
        }
    }

    /// Lends the loop to another thread. Paused time does not run ahead meanwhile.
    pub(super) async fn off_thread<R: Send + 'static>(
        mut self: Box<Self>,
        work: impl FnOnce(&mut Self) -> R + Send + 'static,
    ) -> (Box<Self>, R) {
        let work = move || {
            let result = work(&mut self);
            (self, result)
        };
        apart::FOR_STATES.run_to_end(work).await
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

    /// Runs one step of a command, and after the last one the publishers.
    fn take_step(&mut self, step: impl FnOnce(&mut Sim, Duration) -> Work, now_ns: u64) -> Work {
        let _inside = Inside::enter(self.id);
        self.link.activity.begin(Activity::CLOSURE, now_ns);
        let rest = step(&mut self.sim, Duration::from_nanos(now_ns));
        self.link.activity.rest();
        if matches!(rest, Work::Done(_)) {
            self.publish(now_ns);
        }
        rest
    }

    fn answer(&mut self, answer: Answer) {
        self.follow_life();
        self.post(true, false);
        // Whoever hears of a hand-over must find the loop ended.
        if self.sim.is_halted() { self.cold.last_answer = Some(answer) } else { send(answer) }
    }

    fn add_sleeper(&mut self, duration: Duration, now_ns: u64) -> Result<Sleeper, Error> {
        let start = self.sim.timer().elapsed_at(Duration::from_nanos(now_ns));
        let sleeper = self.sleepers.get_or_insert_default().add(&self.link, start.saturating_add(duration));
        self.wake_sleepers(now_ns);
        sleeper
    }
}

pub(super) fn send(answer: Answer) {
    // If the caller has gone, the closure's result is dropped in there.
    if let Err(panic) = fence::catch(answer) {
        log!(error, "a destructor {panic}");
    }
}
