//! Seats in a snapshot or a keyframe.
//!
//! Each seat has one row of counts. Each value is noted with its player and its step, which is 0 for the last one used.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::played::PlayedSeat;
use super::seat_state::{Holder, Played, SeatState};
use super::seats::Seats;
use crate::base::fence::{self, lock};
use crate::model::{AnyValue, Outcomes, ReplayError};
use crate::ports::{Encoder, Loading, PortData};

/// The player, flags, the schedule's step, the step used, the repeats, since when nobody holds it; then its outcomes.
const HEAD: usize = 6;
const ROW: usize = HEAD + size_of::<Outcomes>() / size_of::<u64>();

const PLAYED: u64 = 1;
const LEAVING: u64 = 2;
const OWES_LEFT: u64 = 4;
const HELD: u64 = 8;

impl<T: Clone + Send + 'static> Seats<T> {
    /// With or without what waits for the handler. Values are copied, so that senders go on while they are encoded.
    pub(super) fn save_seats(&self, with_waiting: bool, encode: &mut Encoder<'_>) -> Result<PortData, ReplayError> {
        let table = lock(&self.table);
        let mut values = Vec::new();
        let mut saved = PortData::default();
        let step = table.step;
        let real = table.beat.real_elapsed_at(table.clock.now());
        let goes_on = |seat: &SeatState<T>| !table.is_in_past || seat.is_in_branch();
        for seat in table.seats.iter().filter(|seat| seat.played.is_some() || with_waiting && goes_on(seat)) {
            let flags = [
                (PLAYED, seat.played.is_some()),
                (LEAVING, seat.holder == Holder::Leaving),
                (OWES_LEFT, seat.owes_left),
                (HELD, matches!(seat.holder, Holder::Ticket(_))),
            ];
            let flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum();
            let repeats = seat.played.as_ref().map_or(0, |played| played.repeats);
            let since = if let Holder::Nobody { since } = seat.holder { since } else { real };
            saved.counts.extend([seat.player, flags, step, seat.used, repeats, (since * 1e6) as u64]);
            saved.counts.extend(seat.outcomes);

            let last = seat.played.iter().filter_map(|played| Some((0, played.last.as_ref()?)));
            let waiting = seat.late.iter().chain(seat.buffer.iter().filter(|(due, _)| *due > step));
            for (step, value) in last.chain(waiting.filter(|_| with_waiting).map(|(step, value)| (*step, value))) {
                let copy = fence::catch(|| value.clone()).map_err(|panic| format!("a value's Clone {panic}"));
                values.push(([seat.player, step], copy.map_err(ReplayError::unsaveable("a seat"))?));
            }
        }
        drop(table);
        let encode = |(notes, value): ([u64; 2], T)| {
            let bytes = encode(&value);
            fence::discard(value);
            Ok((notes, bytes?))
        };
        saved.values = values.into_iter().map(encode).collect::<Result<_, ReplayError>>()?;
        Ok(saved)
    }

    /// All seats are taken, even past a number that has been lowered. Whoever has joined already keeps the seat.
    pub(super) fn load_seats(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        let (rows, []) = data.counts.as_chunks::<ROW>() else {
            return Err(ReplayError::Corrupt { offset: 0, problem: "no seat can have its values" });
        };
        let rows = rows.to_vec();
        Ok(Box::new(move || {
            let table = &mut *lock(&self.table);
            for row in rows {
                let [player, flags, step, used, repeats, since_us, outcomes @ ..] = row;
                let seat = table.seat(player);
                if !matches!(seat.holder, Holder::Ticket(_)) {
                    let nobody =
                        Holder::Nobody { since: if flags & HELD != 0 { f64::INFINITY } else { since_us as f64 / 1e6 } };
                    seat.holder = if flags & LEAVING != 0 { Holder::Leaving } else { nobody };
                }
                let has_left = flags & OWES_LEFT != 0 || flags & LEAVING != 0 && seat.holder != Holder::Leaving;
                seat.played = (flags & PLAYED != 0).then_some(Played { last: None, repeats });
                seat.owes_left = has_left && flags & PLAYED != 0;
                seat.used = used;
                seat.outcomes = outcomes;
                table.step = step;
                table.is_restored = true;
            }
            for ([player, step], value) in data.values {
                let (Ok(index), Ok(value)) = (table.find(player), value.downcast::<T>()) else { continue };
                match (&mut table.seats[index], step) {
                    (SeatState { played: Some(played), .. }, 0) => fence::discard(played.last.replace(*value)),
                    (seat, _) => fence::discard(seat.put(step, *value, table.step)),
                }
            }
            table.accepted = table.seats.iter().map(|seat| seat.waiting() as u64).sum();
            self.taken.store(table.seats.len(), Ordering::Relaxed);
        }))
    }
}

/// The simulation's part of saved seats. As in a restore, a player's last row counts: an upgrade can merge two ports.
pub(super) fn played_seats<T: 'static>(data: PortData<Box<AnyValue>>) -> Vec<PlayedSeat<T>> {
    let last_values = data.values.into_iter().filter(|([_, step], _)| *step == 0);
    let mut last_values: BTreeMap<_, _> = last_values.map(|([player, _], value)| (player, value)).collect();
    let seat = |&[player, flags, _, used, repeats, ..]: &[u64; ROW]| {
        let last = last_values.remove(&player).and_then(|value| Some(*value.downcast().ok()?));
        (flags & PLAYED != 0).then_some((player, Played { last, repeats }, used))
    };
    let rows: BTreeMap<_, _> = data.counts.as_chunks::<ROW>().0.iter().map(|row| (row[0], row)).collect();
    rows.into_values().filter_map(seat).collect()
}
