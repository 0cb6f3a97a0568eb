//! One match as a loop: who sits at it, what each of them sees, and how long a turn may take.

use std::cmp::Ordering;
use std::time::Duration;

use frameloop::{Builder, Input, Loop, Stage};
use frameloop_net::{Arrival, Message, Net, Serve, Viewer};
use serde::{Deserialize, Serialize};

use crate::rules::{Card, Deal};

/// A player who takes longer loses, and a table that nobody joins in this time is closed.
pub const TURN: Duration = Duration::from_secs(3 * 24 * 3_600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Table {
    /// The number and the name of each. A seat is kept however long its player is away.
    pub players: Vec<(u64, String)>,
    pub deal: Deal,
    turn_ends: Duration,
    is_late: bool,
}

impl Table {
    fn seat_of(&self, player: Option<u64>) -> Option<usize> {
        self.players.iter().position(|(seated, _)| Some(*seated) == player)
    }

    /// Once the match is over, and unless it is a draw.
    pub fn winner(&self) -> Option<usize> {
        match self.deal.points[0].cmp(&self.deal.points[1]) {
            _ if self.is_late => (self.players.len() == 2).then_some(1 - self.deal.turn),
            Ordering::Equal => None,
            order => Some(usize::from(order == Ordering::Less)),
        }
    }
}

/// Its arrays are by seat.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct View {
    pub seat: Option<usize>,
    pub names: Vec<String>,
    pub hand: Vec<Card>,
    pub held: [usize; 2],
    pub stock: usize,
    pub trump: Card,
    pub points: [u8; 2],
    pub turn: usize,
    pub led: Option<Card>,
    pub last_trick: Option<[Card; 2]>,
    /// The simulated time at which the turn ends, in seconds.
    pub turn_ends: f64,
}

/// All that a client is ever sent. Nobody sees a hand before both have sat down, or they would open tables until it is good.
fn view(table: &Table, viewer: Viewer) -> View {
    let Table { players, deal, .. } = table;
    let seat = table.seat_of(viewer.player());
    View {
        seat,
        names: players.iter().map(|(_, name)| name.clone()).collect(),
        hand: seat.filter(|_| players.len() == 2).map(|seat| deal.hands[seat].clone()).unwrap_or_default(),
        held: deal.hands.each_ref().map(Vec::len),
        stock: deal.stock.len(),
        trump: deal.trump,
        points: deal.points,
        turn: deal.turn,
        led: deal.led,
        last_trick: deal.last_trick,
        turn_ends: table.turn_ends.as_secs_f64(),
    }
}

pub fn builder(deck: Vec<Card>) -> Builder<Table> {
    let arrivals = Input::<Arrival<String>>::serializable("arrivals", 16);
    let plays = Input::<Message<Card>>::serializable("play", 16);
    let net = Net::view(view).arrivals(&arrivals).messages(&plays).turn_out(|table, viewer| {
        let is_full = table.players.len() == 2 && table.seat_of(viewer.player()).is_none();
        is_full.then(|| "two others are playing at this table".into())
    });
    Loop::builder(Table { players: Vec::new(), deal: Deal::new(deck), turn_ends: TURN, is_late: false })
        .on_demand()
        .serve(net)
        .system(Stage::Early, "forfeit", |table, tick| table.is_late = tick.elapsed() >= table.turn_ends)
        .on_input(Stage::Early, &arrivals, |table, arrival, tick| {
            let Arrival::Came { player, data: name } = arrival else { return };
            if table.players.len() < 2 && table.seat_of(Some(player)).is_none() && !table.is_late {
                table.players.push((player, name));
                table.turn_ends = tick.elapsed() + TURN;
            }
        })
        .on_input(Stage::Early, &plays, |table, play, tick| {
            let seat = table.seat_of(Some(play.player())).filter(|_| table.players.len() == 2 && !table.is_late);
            if seat.is_some_and(|seat| table.deal.play(seat, *play.value())) {
                table.turn_ends = tick.elapsed() + TURN;
            }
        })
        .system(Stage::Late, "clock", |table, tick| {
            if table.is_late || table.deal.is_over() { tick.stop() } else { tick.wake_at(table.turn_ends) }
        })
}
