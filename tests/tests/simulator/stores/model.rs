//! What a store must be given, and what the status must say of it.

use frameloop::replay::Snapshot;
use frameloop::{FaultPolicy, Status};

use crate::coverage::{Coverage, Seen};
use crate::dice::{Dice, mix};

/// Those of one life.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub policy: FaultPolicy,
    pub period_ms: u64,
    pub keyframe_every: u32,
    pub won_in: Option<u64>,
    /// The frame that ends at its `stop_at`.
    pub last_frame: Option<u64>,
    salt: u64,
}

impl Rules {
    pub fn random(dice: &mut Dice, from: &Save) -> Self {
        let (frame, was_up) = (from.moment.frame, from.end == Some(End::TimeUp));
        Self {
            policy: dice.pick(&[FaultPolicy::Pause, FaultPolicy::Pause, FaultPolicy::Continue, FaultPolicy::Stop]),
            period_ms: dice.between(1, 4),
            keyframe_every: dice.pick(&[1, 2, 100]),
            won_in: dice.one_in(4).then(|| frame + dice.between(1, 5)),
            last_frame: if was_up && dice.one_in(2) { Some(frame) } else { dice.one_in(4).then(|| frame + 3) },
            salt: dice.roll(),
        }
    }

    pub fn faults_in(&self, frame: u64) -> bool {
        mix(self.salt, frame).is_multiple_of(4)
    }

    /// Why a loop with these rules cannot go on from this save.
    pub fn refusal(&self, save: &Save) -> Option<Seen> {
        match save.end? {
            End::Won => Some(Seen::WonMatchRefused),
            End::TimeUp if self.last_frame == Some(save.moment.frame) => Some(Seen::TimeUpRefused),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Wait,
    Pause,
    Resume,
    Advance,
    /// One that leaves the state alone, but starts a branch.
    Change,
    Update {
        panics: bool,
    },
    Rewind {
        to: u64,
    },
    Store {
        is_down: bool,
    },
    Stop,
    HandOver,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    pub frame: u64,
    digest: u64,
    /// By a fault or a panic that the loop has not gone on from.
    is_broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Won,
    TimeUp,
    Fault,
    Stopped,
    HandedOver,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Save {
    pub moment: Moment,
    pub end: Option<End>,
}

pub struct Model<'a> {
    rules: Rules,
    seen: &'a mut Coverage,
    /// One for each frame, up to the present.
    moments: Vec<Moment>,
    /// Which of them the loop stands at.
    place: usize,
    paused: bool,
    end: Option<End>,
    is_down: bool,
    /// The present, before this round's order.
    earlier: Moment,
    landed: Option<Save>,
    has_failed: bool,
}

impl<'a> Model<'a> {
    pub fn new(rules: Rules, Save { moment, .. }: Save, seen: &'a mut Coverage) -> Self {
        seen.count_if(moment.is_broken, Seen::BrokenRestored);
        let (end, is_down, landed, has_failed) = Default::default();
        Self {
            rules,
            seen,
            moments: vec![moment],
            place: 0,
            paused: true,
            end,
            is_down,
            earlier: moment,
            landed,
            has_failed,
        }
    }

    fn present(&self) -> Moment {
        self.moments[self.moments.len() - 1]
    }

    fn is_rewound(&self) -> bool {
        self.place + 1 < self.moments.len()
    }

    pub fn begin_round(&mut self) {
        if !self.paused {
            self.run_frame();
        }
        self.earlier = self.present();
    }

    pub fn order(&self, dice: &mut Dice, is_last: bool) -> Order {
        match dice.index(20) {
            _ if self.end.is_some() => Order::Wait,
            _ if is_last => dice.pick(&[Order::Stop, Order::HandOver]),
            0..6 if self.is_rewound() => Order::Change,
            0..6 if self.paused => Order::Advance,
            6..10 if self.paused && self.moments.len() > 1 => Order::Rewind { to: dice.pick(&self.moments).frame },
            0..4 => Order::Pause,
            10..13 => Order::Resume,
            13..17 => Order::Update { panics: dice.one_in(2) },
            17..19 => Order::Store { is_down: !self.is_down },
            _ => Order::Wait,
        }
    }

    pub fn follow(&mut self, order: Order) {
        if matches!(order, Order::Resume | Order::Advance | Order::Change | Order::Update { .. }) {
            self.moments.truncate(self.place + 1);
        }
        let moment = &mut self.moments[self.place];
        match order {
            Order::Wait => {}
            Order::Pause => self.paused = true,
            Order::Resume => {
                self.seen.count_if(std::mem::take(&mut moment.is_broken), Seen::MendedByResume);
                self.paused = false;
            }
            Order::Advance => self.run_frame(),
            Order::Change => self.seen.count_if(moment.is_broken, Seen::BrokenInBranch),
            Order::Update { panics } => {
                self.seen.count_if(panics, Seen::BrokenByUpdate);
                self.seen.count_if(moment.is_broken && !panics, Seen::MendedByUpdate);
                (moment.digest, moment.is_broken) = (mix(moment.digest, 0), panics);
            }
            Order::Rewind { to } => self.place = (to - self.moments[0].frame) as usize,
            Order::Store { is_down } => self.is_down = is_down,
            Order::Stop => self.end = Some(End::Stopped),
            Order::HandOver => self.end = Some(End::HandedOver),
        }
    }

    fn run_frame(&mut self) {
        let (before, rules) = (self.present(), self.rules);
        let frame = before.frame + 1;
        let policy = (rules.faults_in(frame) && rules.won_in != Some(frame)).then_some(rules.policy);
        let is_broken = policy == Some(FaultPolicy::Pause);
        self.moments.push(Moment { frame, digest: mix(before.digest, frame), is_broken });
        (self.place, self.paused) = (self.place + 1, self.paused || is_broken);
        self.seen.count_if(is_broken, Seen::BrokenByFault);
        self.seen.count_if(before.is_broken && !is_broken, Seen::MendedByFrame);
        self.end = match policy {
            Some(FaultPolicy::Stop) => Some(End::Fault),
            _ if rules.won_in == Some(frame) => Some(End::Won),
            _ => (rules.last_frame == Some(frame)).then_some(End::TimeUp),
        };
    }

    /// Says what a snapshot is that has landed in this round.
    pub fn stored(&mut self, snapshot: &Snapshot) -> Result<Save, String> {
        let end = self.end.filter(|_| snapshot.end_reason().is_some());
        let is_spoilt = |moment: Moment| moment.is_broken || (self.end == Some(End::Fault) && moment == self.present());
        let moments = [Some(self.present()), end.is_none().then_some(self.earlier)].into_iter().flatten();
        let moment = moments.filter(|moment| !is_spoilt(*moment)).find(|moment| is_of(snapshot, *moment));
        let moment =
            moment.ok_or_else(|| format!("a store gets the present, unless it is broken: got {snapshot:?}"))?;
        if end == Some(End::HandedOver) || self.landed.is_some_and(|last| last.end.is_some()) {
            return Err("a store gets nothing from a hand-over, or after the last save".into());
        }
        // A periodic save can come between a match's last frame and its end.
        let is_finished = matches!(self.end, Some(End::Won | End::TimeUp)) && moment == self.present();
        if snapshot.is_finished() != is_finished {
            return Err("a snapshot says whether its match has finished".into());
        }
        self.seen.count(if end.is_some() { Seen::LastSaveStored } else { Seen::Stored });
        self.seen.count_if(self.is_rewound(), Seen::StoredFromPast);
        Ok(*self.landed.insert(Save { moment, end }))
    }

    /// `shown` is the state, unless the loop has ended.
    pub fn check_round(&mut self, status: &Status, shown: Option<u64>) -> Result<(), String> {
        let (present, has_error) = (self.present(), status.save_error().is_some());
        if shown != self.end.is_none().then_some(self.moments[self.place].digest) {
            return Err(format!(
                "a loop shows where it stands, until its end: expected {:?}",
                self.moments[self.place]
            ));
        }
        if status.saved_frame() != self.landed.map(|save| save.moment.frame) {
            return Err(format!("the status has the frame of {:?}: got {:?}", self.landed, status.saved_frame()));
        }
        if matches!(self.end, Some(End::Fault | End::HandedOver)) {
            return Ok(());
        }
        let has_landed = self.landed == Some(Save { moment: present, end: self.end });
        let is_right = match (present.is_broken, self.is_down) {
            (true, _) => has_error,
            // Whether a loop is saved again after a command that has changed nothing is left open.
            (false, true) => has_landed || has_error,
            (false, false) => has_landed && !has_error,
        };
        if !is_right {
            let (landed, error) = (self.landed, status.save_error());
            return Err(format!("{present:?} is saved, or the status says why not: got {landed:?} and {error:?}"));
        }
        self.seen.count_if(self.is_down && has_error, Seen::StoreFailed);
        self.seen.count_if(self.has_failed && !has_error, Seen::StoreErrorCleared);
        self.has_failed = has_error;
        Ok(())
    }

    pub fn joined(&mut self, digest: Option<u64>, has_failed: bool) -> Result<(), String> {
        let is_unsaved = self.end != Some(End::HandedOver) && (self.is_down || self.present().is_broken);
        self.seen.count_if(is_unsaved, Seen::LastSaveFailed);
        let expected = (Some(self.present().digest), is_unsaved || self.end == Some(End::Fault));
        if (digest, has_failed) != expected {
            return Err(format!("join gives the present, and says if that was not saved: expected {expected:?}"));
        }
        Ok(())
    }

    /// A move takes a broken state along, still flagged.
    pub fn handed_over(&self, snapshot: &Snapshot) -> Result<Save, String> {
        let save = Save { moment: self.present(), end: self.end };
        is_of(snapshot, save.moment).then_some(save).ok_or_else(|| format!("a hand-over takes the present: {save:?}"))
    }
}

fn is_of(snapshot: &Snapshot, moment: Moment) -> bool {
    (snapshot.frame(), snapshot.state().ok()) == (moment.frame, Some(moment.digest))
}
