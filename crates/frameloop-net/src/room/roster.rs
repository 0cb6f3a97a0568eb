//! Who is in a room, and what the game is told of that.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Line;
use super::attach::Fit;
use super::mail::{Mail, Reached};
use super::net::Rules;
use super::records::{Records, Who};
use super::told::Told;

/// For how long the news that a player has left waits for the step in which its seat does, and for the handlers of its last
/// messages. A condition may hold those back for good.
const STEP_PATIENCE: Duration = Duration::from_millis(250);
const HANDLER_PATIENCE: Duration = Duration::from_secs(10);

/// The order of its saved fields, and of all that they hold, is part of what a snapshot has.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Roster {
    pub records: Records,
    pub told: Told,
    /// Those who are there, or may yet come back, or whose leaving the game has yet to hear of.
    pub players: BTreeMap<u64, Player>,
    /// By their sessions.
    #[serde(skip)]
    pub watchers: BTreeMap<u64, Arc<Line>>,
    /// The last player whose waiting messages were let into an input after a frame. The next round starts after it.
    #[serde(skip)]
    last_served: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Player {
    /// What `admit` gave, for the game.
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
    pub is_leaving: bool,
    /// It has left and come back, and the game has yet to hear of either.
    pub comes_again: bool,
    #[serde(skip)]
    pub line: Option<Arc<Line>>,
    /// The loop's real time at the first frame without a line.
    #[serde(skip)]
    away_since: Option<Duration>,
    /// The game has handled its arrival, so it may have a seat and send.
    #[serde(skip)]
    is_known: bool,
    #[serde(skip)]
    is_seated: bool,
    #[serde(skip)]
    pub mail: Mail,
    /// The last step when it gave its seat up, until the next has told the game so.
    #[serde(skip)]
    rose_after: Option<u64>,
}

impl Player {
    /// Takes the line away, and with it the seat, which then lingers.
    pub fn disconnect(&mut self) -> Option<Arc<Line>> {
        self.mail.clear();
        self.is_seated = false;
        self.away_since = None;
        let line = self.line.take()?;
        line.slot().seat = None;
        Some(line)
    }

    pub fn leave(&mut self, id: u64, rules: &Rules) {
        self.disconnect();
        self.is_leaving = true;
        if let Some(controls) = &rules.controls {
            controls.unseat(id);
            self.rose_after = Some(controls.last_step());
        }
    }

    /// Whether it has left, and the game has had all that it sent.
    fn is_through(&self) -> bool {
        self.is_leaving && self.is_all_handled()
    }

    fn is_all_handled(&self) -> bool {
        self.mail.unhandled == 0 && self.rose_after.is_none()
    }

    pub fn restore(&mut self, inputs: usize) {
        self.mail.unhandled = (1 << inputs) - 1;
    }

    pub fn deliver(&mut self, id: u64, records: &mut Records, reached: Reached) {
        if self.is_known
            && self.mail.held() > 0
            && let (Some(record), Some(line)) = (records.get_mut(Who::Player(id)), &self.line)
        {
            self.mail.deliver(record, line, reached);
        }
    }
}

impl Roster {
    pub fn lines(&self) -> impl Iterator<Item = &Arc<Line>> {
        self.players.values().filter_map(|player| player.line.as_ref()).chain(self.watchers.values())
    }

    /// One whose place is kept counts, and one who is leaving does not.
    pub fn has_player(&self, id: u64) -> bool {
        self.players.get(&id).is_some_and(|player| !player.is_leaving)
    }

    pub fn is_current(&self, line: &Arc<Line>) -> bool {
        let current = match line.who {
            Who::Player(id) => self.players.get(&id).and_then(|player| player.line.as_ref()),
            Who::Watcher(session) => self.watchers.get(&session),
        };
        current.is_some_and(|current| Arc::ptr_eq(current, line))
    }

    /// Takes a line out. A player's place is kept for a while, unless it goes for good.
    pub fn remove(&mut self, line: &Arc<Line>, is_for_good: bool, rules: &Rules) {
        match line.who {
            _ if !self.is_current(line) => {}
            Who::Player(id) => {
                let Some(player) = self.players.get_mut(&id) else { return };
                if is_for_good { player.leave(id, rules) } else { drop(player.disconnect()) }
            }
            Who::Watcher(session) => {
                self.watchers.remove(&session);
                self.records.note_gone(line.who);
            }
        }
    }

    /// How many places are taken: by players, and by seats that the server's own code holds.
    pub fn taken(&self, rules: &Rules) -> usize {
        let seats = rules.controls.iter().flat_map(|controls| controls.seats());
        let others = seats.filter(|seat| seat.is_held() && !self.players.contains_key(&seat.player())).count();
        others + self.players.values().filter(|player| !player.is_leaving).count()
    }

    /// Whether the game has anything to hear that waits for nothing but a frame.
    pub fn has_news(&self, rules: &Rules) -> bool {
        let is_untold = |(id, player): (&u64, &Player)| !player.is_leaving && !self.told.has(*id);
        let has_arrivals =
            self.players.iter().any(is_untold) || self.told.players().any(|id| !self.players.contains_key(&id));
        rules.arrivals.is_some() && has_arrivals
            || self.players.values().any(|player| player.is_leaving || player.comes_again || player.mail.held() > 0)
    }

    pub fn has_absent(&self) -> bool {
        self.players.values().any(|player| player.line.is_none())
    }

    pub fn awaits_return(&self) -> bool {
        self.players.values().any(|player| player.line.is_none() && !player.is_leaving)
    }

    /// Just before the handler of the arrivals. Those who leave come first, so that the game never counts too many.
    pub fn tell_arrivals(&mut self, frame: u64, rules: &Rules, fit: &Fit) {
        let Some(arrivals) = &rules.arrivals else { return };
        let has_left = |player: &Player| (player.is_leaving || player.comes_again) && player.is_all_handled();
        let gone = self.told.players().filter(|id| self.players.get(id).is_none_or(has_left));
        for id in gone.collect::<Vec<_>>() {
            // A rewind has brought back the seat of one who has gone.
            if let Some(controls) = rules.controls.as_ref().filter(|_| !self.players.contains_key(&id)) {
                controls.unseat(id);
            }
            if !arrivals.left(id) {
                return;
            }
            self.told.tell(frame, id);
        }
        for (id, player) in &mut self.players {
            player.comes_again &= self.told.has(*id);
            let is_due = !player.is_through() && !self.told.has(*id) && self.told.count() < fit.max_players;
            if is_due && arrivals.came(*id, &player.data) {
                self.told.tell(frame, *id);
            }
        }
    }

    /// Just before the handler of an input, which will take all that is in it.
    pub fn deliver_before(&mut self, input: usize, reached: Reached, fit: &Fit) {
        for (id, player) in &mut self.players {
            if let Some(line) = player.line.as_ref().filter(|_| !fit.inputs[input].is_stepped) {
                let stands_still =
                    || line.slot().seat.as_ref().is_some_and(|seat| seat.timing().steps_per_second() == 0.0);
                player.mail.make_way(input, stands_still);
            }
            player.deliver(*id, &mut self.records, reached);
            player.mail.unhandled &= !(1 << input);
        }
    }

    /// The players' shares can add up to more than an input holds, so they take turns at being first.
    fn refill(&mut self, reached: Reached, rules: &Rules) {
        let last = self.last_served;
        for range in [(Bound::Excluded(last), Bound::Unbounded), (Bound::Unbounded, Bound::Included(last))] {
            // Whether the game still knows a player is settled afterwards, and a rewind may have changed that.
            for (id, player) in self.players.range_mut(range).filter(|(_, player)| player.mail.held() > 0) {
                let before = player.mail.held();
                if rules.arrivals.is_none() || self.told.has(*id) {
                    player.deliver(*id, &mut self.records, reached);
                }
                if player.mail.held() < before {
                    self.last_served = *id;
                }
            }
        }
    }

    /// Between frames: seats those whom the game knows, and lets go of those who have stayed away. `real` is the loop's real time,
    /// if that has just been read.
    pub fn settle(&mut self, real: Option<Duration>, reached: Reached, rules: &Rules) {
        self.refill(reached, rules);
        let Self { records, told, players, .. } = self;
        let is_all_heard = rules.arrivals.as_ref().is_none_or(|arrivals| arrivals.waiting() == 0);
        players.retain(|id, player| {
            let is_told = rules.arrivals.is_some() && told.has(*id) && !player.comes_again;
            player.is_known = rules.arrivals.is_none() || is_told && (player.is_known || is_all_heard);
            if let Some(line) = &player.line {
                if let Some(controls) = rules.controls.as_ref().filter(|_| player.is_known && !player.is_seated)
                    && let Some(seat) = controls.join(*id)
                {
                    player.is_seated = true;
                    line.tell(|slot| slot.seat = Some(seat));
                }
                player.deliver(*id, records, reached);
            }
            if let Some(real) = real.filter(|_| player.line.is_none() || player.comes_again) {
                let away = real.saturating_sub(*player.away_since.get_or_insert(real));
                player.rose_after.take_if(|step| *step != reached.1 || away >= STEP_PATIENCE);
                if (player.is_leaving || player.comes_again) && away >= HANDLER_PATIENCE {
                    player.mail.unhandled = 0;
                } else if !player.is_leaving && player.line.is_none() && away >= rules.linger() {
                    player.leave(*id, rules);
                }
            }
            let is_gone = player.is_through() && !is_told;
            if is_gone {
                records.note_gone(Who::Player(*id));
            }
            !is_gone
        });
    }
}
