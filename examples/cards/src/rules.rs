//! Briscola: 40 cards, three in each hand, and no duty to follow suit. Whoever takes more than 60 of the 120 points wins.

use frameloop::BoxError;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum Suit {
    Clubs,
    Diamonds,
    Hearts,
    Spades,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Card {
    pub suit: Suit,
    /// From the weakest: 2, 4, 5, 6, 7, jack, queen, king, 3, ace.
    pub rank: u8,
}

impl Card {
    fn points(self) -> u8 {
        [0, 0, 0, 0, 0, 2, 3, 4, 10, 11][usize::from(self.rank)]
    }
}

pub fn deck() -> Vec<Card> {
    let suits = [Suit::Clubs, Suit::Diamonds, Suit::Hearts, Suit::Spades];
    suits.into_iter().flat_map(|suit| (0..10).map(move |rank| Card { suit, rank })).collect()
}

/// The order comes from the operating system, since the cards that a player has seen could give a seed away.
pub fn shuffled() -> Result<Vec<Card>, BoxError> {
    let mut keyed = Vec::new();
    for card in deck() {
        keyed.push((getrandom::u64()?, card));
    }
    keyed.sort_by_key(|(key, _)| *key);
    Ok(keyed.into_iter().map(|(_, card)| card).collect())
}

/// Its arrays are by seat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Deal {
    /// Cards are drawn from its end, and the trump card is drawn last.
    pub stock: Vec<Card>,
    pub trump: Card,
    pub hands: [Vec<Card>; 2],
    pub points: [u8; 2],
    pub turn: usize,
    pub led: Option<Card>,
    /// Its winner has the lead.
    pub last_trick: Option<[Card; 2]>,
}

impl Deal {
    pub fn new(mut stock: Vec<Card>) -> Self {
        let hands = [stock.split_off(37), stock.split_off(34)];
        Self { trump: stock[0], stock, hands, points: [0; 2], turn: 0, led: None, last_trick: None }
    }

    /// Says whether it was that seat's turn, and its card.
    pub fn play(&mut self, seat: usize, card: Card) -> bool {
        if seat != self.turn || !self.hands[seat].contains(&card) {
            return false;
        }
        self.hands[seat].retain(|held| *held != card);
        let Some(led) = self.led.take() else {
            self.led = Some(card);
            self.turn = 1 - seat;
            return true;
        };
        let beats = if card.suit == led.suit { card.rank > led.rank } else { card.suit == self.trump.suit };
        self.turn = if beats { seat } else { 1 - seat };
        self.points[self.turn] += led.points() + card.points();
        self.last_trick = Some(if seat == 0 { [card, led] } else { [led, card] });
        for seat in [self.turn, 1 - self.turn] {
            self.hands[seat].extend(self.stock.pop());
        }
        true
    }

    pub fn is_over(&self) -> bool {
        self.hands.iter().all(Vec::is_empty)
    }
}
