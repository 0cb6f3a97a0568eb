//! Commands, between frames.

use std::time::Duration;

use super::Driver;
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::base::time::Origin;
use crate::base::{apart, fence};
use crate::link::{Activity, Answer, Command, Commands, Step, Work};
use crate::model::Change;

/// The commands that were waiting when a loop came to control. Later ones wait for the next round, so that callers who keep
/// on cannot starve its frames or its end.
pub(crate) struct Round {
    pub commands: Commands,
    /// The loop had been asked to end by then.
    pub is_last: bool,
    /// A command was slow, so a frame that has fallen due runs before the rest.
    pub is_cut_short: bool,
}

impl Driver {
    /// Answers an advance that is over, and takes in the signal if there is one. Says whether that has made a frame due.
    pub fn prepare_round(&mut self, now_ns: u64) -> bool {
        self.answer_advance(now_ns);
        let is_due = |driver: &Self| driver.next_frame_ns().is_some_and(|deadline_ns| deadline_ns <= now_ns);
        let was_due = is_due(self);
        if self.link.mailbox.take_signal() {
            self.settle(now_ns);
        }
        !was_due && is_due(self)
    }

    /// Serves the round until it is over, or comes to work that may take a while, which is for [`serve_slowly`](Self::serve_slowly).
    pub fn serve_quickly(&mut self, round: &mut Round, clock: Origin) -> Option<Work> {
        while !round.is_cut_short
            && !self.sim.is_halted()
            && round.commands.0.front().is_some_and(|next| self.advance.is_none() || !next.waits_for_advance())
            && let Some(command) = round.commands.0.pop_front()
        {
            let was_advancing = self.advance.is_some();
            if let Some(work) = self.serve(command, clock.now_ns()) {
                return Some(work);
            }
            // This refuses a new advance if the loop is ending. Otherwise it begins before the next command is served.
            self.answer_advance(clock.now_ns());
            if self.advance.is_some() && !was_advancing {
                break;
            }
        }
        if !round.is_last && !self.sim.is_halted() {
            self.settle(clock.now_ns());
        }
        None
    }

    /// Carries out a command and answers it, or returns its work. An advance is answered later, when it is over.
    fn serve(&mut self, command: Command, now_ns: u64) -> Option<Work> {
        self.link.mailbox.make_room();
        let name = self.link.name();
        match command {
            Command::Change { change, reply } => {
                let result = self.sim.change(&change, Duration::from_nanos(now_ns));
                match &result {
                    Ok(()) => log!(info, "loop" = name, command = ?change, "command"),
                    Err(error) => log!(info, "loop" = name, command = ?change, %error, "command refused"),
                }
                self.settle(now_ns);
                let flush = if change == Change::Pause { self.sim.flush() } else { None };
                drop(reply.send(result.map(|()| (self.link.status(), flush))));
            }
            Command::Advance { plan, interrupts, reply } => self.start_advance(plan, interrupts, reply),
            Command::AfterAdvances(reply) => drop(reply.send(Ok(self.link.status()))),
            Command::Sleep { duration, reply } => {
                log!(debug, "loop" = name, command = "sleep", "command");
                let start = self.sim.timer().elapsed_at(Duration::from_nanos(now_ns));
                let sleeper = self.sleepers.get_or_insert_default().add(&self.link, start.saturating_add(duration));
                self.wake_sleepers(now_ns);
                drop(reply.send(sleeper));
            }
            Command::Call { name: command, work } => {
                log!(debug, "loop" = name, command, "command");
                return Some(work);
            }
            Command::Work { name: command, work, .. } => {
                log!(info, "loop" = name, command, "command");
                return Some(work);
            }
        }
        None
    }

    /// Does this work and the rest of its round. The loop waits, and its neighbours go on.
    pub async fn serve_slowly(
        mut self: Box<Self>,
        mut work: Work,
        mut round: Round,
        clock: Origin,
    ) -> (Box<Self>, Round) {
        let mut now_ns = clock.now_ns();
        loop {
            work = match work {
                Work::Step { is_slow, step } if !is_slow(&self.sim) => self.take_step(step, now_ns),
                Work::Step { step, .. } => {
                    round.is_cut_short = !round.is_last;
                    (self, work) = self.off_thread(move |driver| driver.take_step(step, now_ns)).await;
                    work
                }
                Work::Awaiting(step) => step(&mut self.sim).await,
                Work::Done(answer) => {
                    self.follow_life();
                    self.post(true, false);
                    // The answer waits for the end, so that a caller who hears of a hand-over sees the loop as ended.
                    if self.sim.is_halted() {
                        self.cold.last_answer = Some(answer)
                    } else {
                        send(answer)
                    }
                    let Some(next) = self.serve_quickly(&mut round, clock) else { return (self, round) };
                    now_ns = clock.now_ns();
                    next
                }
            };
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

    /// Runs one step of a command, and after the last one the publishers.
    fn take_step(&mut self, step: Step, now_ns: u64) -> Work {
        let _inside = Inside::enter(self.id);
        self.link.activity.begin(Activity::CLOSURE, now_ns);
        let rest = step(&mut self.sim, Duration::from_nanos(now_ns));
        self.link.activity.rest();
        if matches!(rest, Work::Done(_)) {
            self.publish(now_ns);
        }
        rest
    }
}

pub(super) fn send(answer: Answer) {
    // If the caller has gone, the closure's result is dropped in there.
    if let Err(panic) = fence::catch(answer) {
        log!(error, "a destructor {panic}");
    }
}
