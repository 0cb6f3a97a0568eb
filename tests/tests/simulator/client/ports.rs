//! The readers of an output, and the players in seats.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use frameloop::{Error, EventReader, Handle, Output, Seat, SendError};
use tokio::task::unconstrained;

use super::Client;
use super::calls::offer;
use crate::journal::{Heard, Journal, Offer, Outside, SeatCounts, Seated, Told};
use crate::script::SeatAction;
use crate::world::World;

/// Reads all events as they come.
pub(super) async fn follow(output: Output<u64>, journal: Journal) {
    let mut reader = output.read_from(1);
    loop {
        let heard = reader.recv().await.into();
        journal.note(Outside::Followed(heard));
        if heard == Heard::End {
            return;
        }
    }
}

fn read_now(reader: &mut EventReader<u64>) -> Heard {
    match pin!(unconstrained(reader.recv())).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(read) => read.into(),
        Poll::Pending => Heard::Nothing,
    }
}

impl Client {
    /// Reads one event, this far behind the next.
    pub(super) fn read_event(&self, behind: u64) {
        let output = self.game.ports.output();
        let from = (output.last_number() + 1).saturating_sub(behind).max(1);
        self.note(Outside::Read { from, heard: read_now(&mut output.read_from(from)) });
    }

    pub(super) fn resume_reading(&mut self, count: u64) {
        let output = self.game.ports.output();
        for _ in 0..count {
            let cursor = self.cursor.as_ref().map(|text| text.parse().expect("a cursor's text parses"));
            let mut reader = cursor.map_or_else(|| output.read_from(1), |cursor| output.resume(cursor));
            let heard = read_now(&mut reader);
            self.cursor = Some(reader.cursor().to_string());
            self.note(Outside::Resumed(heard));
            if matches!(heard, Heard::Nothing | Heard::End) {
                return;
            }
        }
    }

    pub(super) fn use_seat(&mut self, handle: &Handle<World>, player: u64, action: SeatAction) {
        match action {
            SeatAction::Join => self.join(player),
            SeatAction::Send { ahead, count } => {
                if !self.seats.contains_key(&player) {
                    self.join(player);
                }
                let schedule = self.game.plan.seats.expect("the plan has seats").schedule;
                let first = handle.status().schedules()[schedule].steps().saturating_add_signed(ahead);
                (first..first + count).for_each(|step| self.steer(player, step));
                self.ask_timing(player);
            }
            SeatAction::AskTiming => self.ask_timing(player),
            SeatAction::Leave => {
                let Some(seat) = self.seats.remove(&player) else { return };
                seat.leave();
                self.note(Outside::Seat(player, Seated::Left));
                assert_is_refused(&seat);
            }
            SeatAction::Drop => {
                if self.seats.remove(&player).is_some() {
                    self.note(Outside::Seat(player, Seated::Dropped));
                }
            }
        }
    }

    fn join(&mut self, player: u64) {
        let outcome = match self.game.ports.controls().join(player) {
            Ok(seat) => {
                self.seats.insert(player, seat).inspect(assert_is_refused);
                Offer::Accepted
            }
            Err(Error::Full { .. }) => Offer::Full,
            Err(_) => Offer::Ended,
        };
        self.note(Outside::Seat(player, Seated::Joined(outcome)));
    }

    fn ask_timing(&self, player: u64) {
        if let Some(seat) = self.seats.get(&player) {
            self.note(Outside::Seat(player, Seated::Told(Told::of(&seat.timing()))));
        }
    }

    fn steer(&mut self, player: u64, step: u64) {
        let Some(seat) = self.seats.get(&player) else { return };
        self.values += 1;
        let (value, outcome) = (self.values, offer(seat.send(step, self.values), self.values));
        let counts = seat.status().map(SeatCounts::of);
        self.note(Outside::Seat(player, Seated::Sent { step, value, outcome, counts }));
    }
}

fn assert_is_refused(seat: &Seat<u64>) {
    assert!(seat.send(1, 0).as_ref().is_err_and(SendError::is_ended), "an earlier holder of a seat is refused");
}
