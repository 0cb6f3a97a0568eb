//! What a loop must do, by its documentation. The model reads a journal, and predicts each entry that the loop made.
//!
//! It uses none of the library's arithmetic. It leaves open only what depends on the order of tasks within one instant,
//! such as whether an interrupt comes just before or just after a frame has begun.

mod commands;
mod end;
mod frame;
mod inputs;
mod jobs;
mod output;
mod owed;
mod past;
mod saving;
mod seat;
mod seats;
mod systems;
mod time;
mod timing;

use std::collections::{BTreeMap, VecDeque};

use frameloop::EndReason;

use self::commands::{Advance, Waiting};
use self::inputs::Queue;
use self::jobs::Jobs;
use self::output::{Log, Senders};
use self::past::{Journey, Past};
use self::saving::Saved;
use self::seats::Seats;
use self::time::{MS, Pace, Schedule, Time, floor_ns};
use crate::coverage::{Coverage, Seen};
use crate::journal::{Answer, Entry, Event, Facts, Outside};
use crate::plan::LoopPlan;
use crate::world::World;

/// How many journal entries a failure shows.
const CONTEXT: usize = 30;

/// The error names the rule that was broken.
type Check<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($rule:tt)+) => {
        if !$holds {
            return Err(format!($($rule)+));
        }
    };
}
use ensure;

/// What outlasts one life of a loop.
#[derive(Default)]
pub struct Legacy {
    lives: usize,
    /// The last snapshot, which the next life is restored from.
    saved: Option<Saved>,
    /// The events that the reader with a cursor has got past.
    read: Senders,
}

pub fn check(plan: &LoopPlan, journal: &[Entry], legacy: Legacy, seen: &mut Coverage) -> Check<Legacy> {
    let mut model = Model::new(plan, journal, journal[0].0, seen);
    legacy.saved.iter().for_each(|saved| model.restore(saved.clone()));
    model.legacy = Legacy { lives: legacy.lives + 1, ..legacy };
    model.run().map(|()| std::mem::take(&mut model.legacy)).map_err(|broken| {
        let entries = &journal[model.read.saturating_sub(CONTEXT)..model.read];
        let lines: Vec<_> = entries.iter().map(|(ms, event)| format!("  {ms:>6} ms  {event:?}")).collect();
        format!("{broken}\nthe journal up to there:\n{}\n{plan:?}", lines.join("\n"))
    })
}

struct Model<'a> {
    plan: &'a LoopPlan,
    journal: &'a [Entry],
    read: usize,
    seen: &'a mut Coverage,
    now_ms: u64,
    /// When a frame last ended or a command was last served.
    active_ms: u64,

    pace: Pace,
    schedules: Vec<Schedule>,
    frame: u64,
    elapsed: Time,
    dropped: Time,
    advanced: Time,
    /// All the simulated time that real time and speed have made, however it was spent.
    earned: Time,
    paused: bool,
    idle: bool,
    is_gated: bool,
    in_frame: bool,
    overslept_ns: u64,
    /// When the wait of the running system ends by itself or by its timeout.
    wait_ends_ms: Option<u64>,

    world: World,
    updates: u64,
    system_on: Vec<bool>,
    root_on: Vec<bool>,
    /// Those of the inputs, and then the job's answers.
    queues: Vec<Queue>,
    jobs: Jobs,
    seats: Seats,
    log: Log,
    /// How many events the reader that follows the output has got past.
    followed: u64,
    present: usize,
    /// How many values each input had accepted when the last one left.
    owed: Option<Vec<u64>>,
    frame_wanted: bool,
    requested_at: Option<Time>,
    /// For each system that has one, its wake time and the frame in which it asked.
    wakes: BTreeMap<usize, (Time, u64)>,
    sleepers: Vec<(usize, Time)>,
    unannounced: VecDeque<(u64, u64)>,
    tasks: usize,

    unserved: VecDeque<Waiting>,
    /// The callers that are waiting, each with the answers that would be right, once it is served.
    callers: BTreeMap<usize, Vec<Answer>>,
    advance: Option<Advance>,
    interrupts: u64,

    branch: u64,
    past: Past,
    journey: Option<Journey>,
    legacy: Legacy,

    faults: u64,
    fatal: Option<Answer>,
    half_updated: bool,
    /// The first reason to end, and when it was given.
    ending: Option<(EndReason, u64)>,
    /// Whether the end was asked for from outside.
    hurried: bool,
    had_last_frame: bool,
    stopped_itself: bool,
    /// An on-demand loop that is stopped from outside gets one frame more, at once, for the values that wait.
    had_hurried_frame: bool,
    closed: bool,
    /// It was ending and owed no frame when a seat was let go, which does not show whether the loop was still there.
    may_have_closed: bool,
    hook_ran: bool,
}

impl<'a> Model<'a> {
    fn new(plan: &'a LoopPlan, journal: &'a [Entry], now_ms: u64, seen: &'a mut Coverage) -> Self {
        Self {
            plan,
            journal,
            read: 1,
            seen,
            now_ms,
            active_ms: now_ms,
            pace: Pace::new(plan),
            schedules: plan.schedules.iter().copied().map(Schedule::new).collect(),
            frame: 0,
            elapsed: 0,
            dropped: 0,
            advanced: 0,
            earned: 0,
            paused: plan.paused,
            idle: false,
            is_gated: false,
            in_frame: false,
            overslept_ns: 0,
            wait_ends_ms: None,
            world: World::new(plan.roots),
            updates: 0,
            system_on: vec![true; plan.systems.len()],
            root_on: vec![true; plan.roots],
            queues: (0..=plan.inputs.len()).map(|_| Queue::default()).collect(),
            jobs: Jobs::default(),
            seats: Seats::default(),
            log: Log::default(),
            followed: 0,
            present: 0,
            owed: None,
            frame_wanted: false,
            requested_at: None,
            wakes: BTreeMap::new(),
            sleepers: Vec::new(),
            unannounced: VecDeque::new(),
            tasks: 0,
            unserved: VecDeque::new(),
            callers: BTreeMap::new(),
            advance: None,
            interrupts: 0,
            branch: 0,
            past: Past::default(),
            journey: None,
            legacy: Legacy::default(),
            faults: 0,
            fatal: None,
            half_updated: false,
            ending: None,
            hurried: false,
            had_last_frame: false,
            stopped_itself: false,
            had_hurried_frame: false,
            closed: false,
            may_have_closed: false,
            hook_ran: false,
        }
    }

    fn run(&mut self) -> Check {
        self.settle();
        while let Some(event) = self.peek()? {
            match *event {
                Event::Ran { .. } => self.run_frame()?,
                Event::Served(id) => {
                    self.read += 1;
                    self.served(id)?;
                }
                Event::HookRan { reason, half_updated, digest } => {
                    self.read += 1;
                    self.hook(reason, half_updated, digest)?;
                }
                _ => return Err(format!("stages keep their order: {event:?} came between frames")),
            }
        }
        ensure!(self.hook_ran, "the end hook runs: it never did");
        self.check_nothing_is_owed()
    }

    /// Takes in what happened outside, up to the next thing that the loop itself did.
    fn peek(&mut self) -> Check<Option<&'a Event>> {
        while let Some((ms, event)) = self.journal.get(self.read) {
            if *ms > self.now_ms {
                self.check_nothing_is_due_before(*ms).map_err(|broken| format!("{broken}, and then {ms} ms came"))?;
                self.move_to(*ms);
            }
            let Event::Outside(outside) = event else { return Ok(Some(event)) };
            self.read += 1;
            self.take_in(outside)?;
        }
        Ok(None)
    }

    fn next(&mut self) -> Check<&'a Event> {
        let event = self.peek()?.ok_or("the frame under way finishes: the journal ends in it")?;
        self.read += 1;
        Ok(event)
    }

    fn take_in(&mut self, outside: &Outside) -> Check {
        match *outside {
            Outside::Stall { ms } => {
                self.check_nothing_is_due_before(self.now_ms + 1)?;
                self.seen.count(if self.in_frame { Seen::StallInFrame } else { Seen::Stall });
                self.move_to(self.now_ms + ms);
            }
            Outside::Sent(id, command) => self.sent(id, command),
            Outside::Answered(id, ref answer) => self.answered(id, answer)?,
            Outside::BeganToSend { input } => self.began_to_send(input),
            Outside::Offered { input, value, shared, waited, outcome } => {
                self.offered(input, value, shared, waited, outcome)?;
            }
            Outside::Cleared { input, ref values } => self.cleared(input, values)?,
            Outside::Interrupted => self.interrupts += 1,
            Outside::FrameRequested => {
                self.frame_wanted = true;
                self.signal();
            }
            Outside::Gate { is_shut } => {
                // A loop that was asked to end has done so by now, behind the gate as it was.
                if self.ending.is_some() && !self.in_frame {
                    self.close()?;
                }
                self.is_gated = is_shut;
            }
            Outside::Entered => {
                (self.present, self.owed) = (self.present + 1, None);
                self.signal();
            }
            Outside::Left => {
                self.present -= 1;
                self.signal();
            }
            Outside::AskedToEnd(reason) => self.ask_to_end(reason),
            Outside::TaskEnded { dropped } => self.task_ended(dropped)?,
            Outside::WorkBegan { attempt, request } => self.work_began(attempt, request)?,
            Outside::WorkEnded { attempt, dropped } => self.work_ended(attempt, dropped)?,
            Outside::Released(number) => self.released(number)?,
            Outside::Followed(heard) => self.followed += self.read_from(self.followed + 1, heard)?,
            Outside::Read { from, heard } => _ = self.read_from(from, heard)?,
            Outside::Resumed(heard) => self.resumed(heard)?,
            Outside::Seat(player, ref what) => self.seated(player, what)?,
            Outside::Travel(ref travel) => self.travel(travel)?,
            Outside::Broadcast { frame, elapsed_ns } => {
                let expected = self.unannounced.pop_front();
                ensure!(expected == Some((frame, elapsed_ns)), "subscribers hear each frame: expected {expected:?}");
                self.seen.count(Seen::Broadcast);
            }
            Outside::Joined { digest, ref error } => self.joined(digest, error.as_ref())?,
            Outside::LastStatus(ref facts) => {
                self.check_time_is_conserved(facts)?;
                ensure!(*facts == self.facts(), "the last status is true: expected {:?}", self.facts());
            }
        }
        Ok(())
    }

    fn move_to(&mut self, ms: u64) {
        if !self.paused && !self.idle {
            self.seen.count_if(self.is_gated && !self.closed, Seen::TimePassedBehindGate);
            self.pace.now += Time::from(ms - self.now_ms) * MS;
        }
        self.now_ms = ms;
    }

    fn facts(&self) -> Box<Facts> {
        Box::new(Facts {
            frame: self.frame,
            branch: self.branch,
            elapsed_ns: floor_ns(self.elapsed),
            dropped_ns: floor_ns(self.dropped),
            rate: self.pace.hz.rate(),
            speed: self.pace.speed,
            paused: self.paused,
            idle: self.idle && !self.plan.has_gate,
            faults: self.faults,
            schedules: self.schedules.iter().map(|s| (s.steps, s.hz.rate(), s.enabled)).collect(),
        })
    }
}
