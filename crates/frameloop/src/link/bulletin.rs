//! The status as the loop last posted it, and those who want to hear of the next.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, broadcast};

use crate::base::fence::{self, lock};
use crate::base::log::log;
use crate::base::time::nanos;
use crate::model::{
    Error, Fault, FrameProfile, FrameTick, PortStatus, Saves, ScheduleStatus, Status, StatusSettings, Timer,
};
use crate::sim::Sim;

/// How far a subscriber may fall behind before it misses ticks: about four seconds at 60 Hz.
const SUBSCRIBER_CAPACITY: usize = 256;

/// So many schedules' counts lie beside the time, where posting them touches no further cache line.
const NEAR_SCHEDULES: usize = 3;

pub(crate) struct Bulletin(Mutex<Posted>);

#[repr(C)] // What every frame touches comes first.
struct Posted {
    frame: u64,
    elapsed_ns: u64,
    dropped_ns: u64,
    /// When the next frame is due, or `u64::MAX`.
    deadline_ns: u64,
    /// `None` while nobody has asked to hear.
    audience: Option<Box<Audience>>,
    near_steps: [u64; NEAR_SCHEDULES],
    /// The counts in here are right only for schedules after those.
    schedules: Box<[ScheduleStatus]>,
    settings: StatusSettings,
    closed: bool,
}

impl Posted {
    #[inline]
    fn steps(&mut self, schedule: usize) -> &mut u64 {
        self.near_steps.get_mut(schedule).unwrap_or_else(|| &mut self.schedules[schedule].steps)
    }
}

#[derive(Clone, Default)]
struct Audience {
    subscribers: Option<broadcast::Sender<FrameTick>>,
    watchers: Option<Arc<Notify>>,
}

impl Bulletin {
    /// The mutex's own word, and what comes before the schedules.
    pub const HOT_BYTES: usize = 8 + mem::offset_of!(Posted, schedules);

    pub(super) fn new(timer: &Timer) -> Self {
        Self(Mutex::new(Posted {
            frame: 0,
            elapsed_ns: 0,
            dropped_ns: 0,
            deadline_ns: u64::MAX,
            audience: None,
            near_steps: [0; NEAR_SCHEDULES],
            schedules: timer.schedules().iter().map(ScheduleStatus::of).collect(),
            settings: StatusSettings::of(timer),
            closed: false,
        }))
    }

    pub(super) fn read(&self, name: Arc<str>, ports: Vec<PortStatus>, present: usize, ended: bool) -> Status {
        let posted = lock(&self.0);
        let elapsed = Duration::from_nanos(posted.elapsed_ns);
        let dropped = Duration::from_nanos(posted.dropped_ns);
        let mut schedules = posted.schedules.to_vec();
        let settings = posted.settings.clone();
        for (schedule, steps) in schedules.iter_mut().zip(posted.near_steps) {
            schedule.steps = steps;
        }
        Status { name, frame: posted.frame, elapsed, dropped, schedules, ports, present, ended, settings }
    }

    pub(super) fn deadline_ns(&self) -> u64 {
        lock(&self.0).deadline_ns
    }

    pub fn subscribe(&self) -> broadcast::Receiver<FrameTick> {
        let mut posted = lock(&self.0);
        if posted.closed {
            return broadcast::channel(1).1;
        }
        let subscribers = &mut posted.audience.get_or_insert_default().subscribers;
        subscribers.get_or_insert_with(|| broadcast::Sender::new(SUBSCRIBER_CAPACITY)).subscribe()
    }

    /// What is notified whenever the status may have changed, for as long as it is held.
    pub fn watch(&self) -> Arc<Notify> {
        lock(&self.0).audience.get_or_insert_default().watchers.get_or_insert_default().clone()
    }

    /// Posts the time, and returns the steps and the dropped time that it adds. `finished_frame` tells subscribers.
    #[inline]
    pub fn post_time(&self, timer: &Timer, deadline_ns: u64, finished_frame: bool) -> (u64, u64) {
        let mut posted = lock(&self.0);
        posted.frame = timer.frame();
        posted.elapsed_ns = nanos(timer.elapsed());
        posted.deadline_ns = deadline_ns;
        let dropped_ns = nanos(timer.dropped());
        let dropped_ns = dropped_ns.saturating_sub(mem::replace(&mut posted.dropped_ns, dropped_ns));
        let mut steps = 0;
        for (index, schedule) in timer.schedules().iter().enumerate() {
            steps += schedule.steps().saturating_sub(mem::replace(posted.steps(index), schedule.steps()));
        }
        if posted.audience.is_some() {
            drop(posted);
            self.announce(finished_frame.then(|| FrameTick::of(timer)));
        }
        (steps, dropped_ns)
    }

    /// Posts what an ordinary frame leaves as it is. [`post_time`](Self::post_time) follows, and announces both.
    pub fn post_settings(&self, sim: &Sim, advancing: bool) {
        let timer = sim.timer();
        let disabled_systems = sim.disabled_systems();
        let disabled_roots = sim.disabled_roots();
        let past = sim.past();
        let mut posted = lock(&self.0);
        for (posted, schedule) in posted.schedules.iter_mut().zip(timer.schedules()) {
            posted.rate = schedule.rate();
            posted.enabled = schedule.is_enabled();
        }
        let settings = &mut posted.settings;
        settings.rate = timer.rate();
        settings.speed = timer.speed();
        settings.catch_up = timer.catch_up();
        settings.paused = timer.is_paused();
        settings.gated = sim.is_gated();
        settings.idle = timer.is_idle() && !sim.is_gated();
        settings.branch = sim.branch();
        settings.past_start = past.as_ref().map(|past| *past.start());
        settings.past_end = past.filter(|_| sim.is_rewound()).map(|past| *past.end());
        settings.disabled_systems = disabled_systems;
        settings.disabled_roots = disabled_roots;
        settings.advancing_to = settings.advancing_to.filter(|_| advancing);
    }

    pub fn post_advance(&self, to: Option<Duration>) {
        lock(&self.0).settings.advancing_to = to;
        self.announce(None);
    }

    /// Posts how far a long advance has come.
    pub fn post_progress(&self, reached: Duration) {
        lock(&self.0).elapsed_ns = nanos(reached);
        self.announce(None);
    }

    /// Returns how many faults there have been.
    pub fn post_fault(&self, fault: Fault) -> u64 {
        let mut posted = lock(&self.0);
        posted.settings.faults += 1;
        let faults = posted.settings.faults;
        let earlier = posted.settings.fault.replace(fault);
        drop(posted);
        drop(earlier);
        self.announce(None);
        faults
    }

    pub(super) fn saves(&self) -> Option<Arc<Saves>> {
        lock(&self.0).settings.saves.clone()
    }

    pub(super) fn post_save(&self, result: Result<u64, Error>) {
        let mut posted = lock(&self.0);
        let saves = &mut posted.settings.saves;
        let saved_frame = result.as_ref().ok().copied().or(saves.as_ref().and_then(|saves| saves.saved_frame));
        *saves = Some(Arc::new(Saves { saved_frame, error: result.err() }));
        drop(posted);
        self.announce(None);
    }

    /// Gives a profiled frame the steps that it took. Call it before that frame is posted.
    pub fn close_profile(&self, profile: &mut FrameProfile, timer: &Timer, lateness_ns: Option<u64>) {
        let mut posted = lock(&self.0);
        profile.close(timer, (0..timer.schedules().len()).map(|index| *posted.steps(index)), lateness_ns);
    }

    /// Ends the subscribers' channel.
    pub(super) fn close(&self) {
        let mut posted = lock(&self.0);
        posted.deadline_ns = u64::MAX;
        posted.settings.advancing_to = None;
        posted.closed = true;
        let subscribers = posted.audience.as_mut().and_then(|audience| audience.subscribers.take());
        drop(posted);
        fence::discard(subscribers);
        self.announce(None);
    }

    /// Wakes the watchers, and gives the subscribers a tick if there is one. It forgets those who have gone.
    pub(super) fn announce(&self, tick: Option<FrameTick>) {
        let mut posted = lock(&self.0);
        let Some(audience) = &mut posted.audience else { return };
        audience.subscribers.take_if(|subscribers| subscribers.receiver_count() == 0);
        audience.watchers.take_if(|watchers| Arc::strong_count(watchers) == 1);
        let Audience { subscribers, watchers } = Audience::clone(audience);
        if subscribers.is_none() && watchers.is_none() {
            posted.audience = None;
        }
        drop(posted);

        watchers.inspect(|watchers| watchers.notify_waiters());
        // Subscribers poll tokio's receiver themselves, so theirs are the only wakers that have no shield.
        if let Err(panic) = fence::catch(|| subscribers.zip(tick).map(|(subscribers, tick)| subscribers.send(tick))) {
            log!(error, "a subscriber's waker {panic}");
        }
    }
}
