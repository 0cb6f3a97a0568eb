use std::time::Duration;

use frameloop::{BoxError, Host, Loop};
use frameloop_net::wire::{Down, Greeting, Up, Welcome};
use frameloop_net::{Admit, Client, Hello, Link, Server};
use tokio::time::{sleep, timeout};
use ts_rs::TS;

use crate::ledger::{Entry, Ledger};
use crate::rules::{Card, Deal, Suit, deck, shuffled};
use crate::table::{self, TURN, Table, View};

type Outcome<T = ()> = Result<T, BoxError>;

const MOMENT: Duration = Duration::from_millis(500);

/// A token is the player's number.
fn open_table(deck: Vec<Card>) -> Outcome<(Loop<Table>, Link)> {
    let host = Host::new();
    let table = table::builder(deck).name("table").spawn_on(&host)?;
    let admit = async |hello: Hello| Ok(Admit::player(hello.token().parse().unwrap()).with(hello.token()));
    Ok((table, Link::to(&Server::new(&host, admit))))
}

async fn sit(link: &Link, token: &str) -> Outcome<Client<View>> {
    let client = Client::connect(link, Hello::new("table", token)).await?;
    sleep(MOMENT).await;
    Ok(client)
}

#[test]
fn a_trump_or_a_higher_card_of_the_suit_takes_the_trick_and_draws_first() {
    let card = |suit, rank| Card { suit, rank };
    for (answer, winner, points) in [
        (card(Suit::Hearts, 8), 1, 14),
        (card(Suit::Hearts, 6), 0, 7),
        (card(Suit::Diamonds, 9), 0, 15),
        (card(Suit::Clubs, 1), 1, 4),
    ] {
        let king = card(Suit::Hearts, 7);
        let mut deal = Deal { hands: [vec![king], vec![answer]], ..Deal::new(deck()) };
        let top = deal.stock[33];
        assert!(!deal.play(1, answer) && !deal.play(0, answer) && !deal.play(0, card(Suit::Hearts, 200)));
        assert!(deal.play(0, king) && deal.play(1, answer));
        assert_eq!((deal.turn, deal.points[winner], &deal.hands[winner]), (winner, points, &vec![top]));
    }
}

/// All that the second player's connection gets until the first has led, but for the random number of the server's run.
async fn bytes_for_the_second_player(deck: Vec<Card>) -> Outcome<Vec<u8>> {
    let (_table, link) = open_table(deck)?;
    let first = sit(&link, "1").await?;
    let mut pipe = link.open();
    pipe.send(
        Greeting { room: "table".into(), token: "2".into(), session: 1, attempt: 1, ..Greeting::default() }.to_bytes(),
    )
    .await;
    let mut bytes = Vec::new();
    for has_led in [false, true] {
        if has_led {
            first.send("play", &first.view().hand[0])?;
        }
        while let Ok(Some(message)) = timeout(MOMENT, pipe.recv()).await {
            let mut batch = &message[1..];
            let mut answer = Vec::new();
            while !batch.is_empty() {
                match Down::take(&mut batch)? {
                    Down::Welcome(welcome) => Down::Welcome(Welcome { run: 0, ..welcome }).write(&mut bytes),
                    packet @ Down::View { number, .. } => {
                        Up::Seen(number).write(&mut answer);
                        packet.write(&mut bytes);
                    }
                    packet => packet.write(&mut bytes),
                }
            }
            pipe.send(answer).await;
        }
    }
    Ok(bytes)
}

#[tokio::test(start_paused = true)]
async fn changing_a_hidden_card_changes_no_byte_that_the_other_player_gets() -> Outcome {
    let plain = bytes_for_the_second_player(deck()).await?;
    // The first player holds 37 to 39, and leads 37. The second holds 34 to 36, and 0 is the trump card.
    for (a, b, is_hidden) in
        [(38, 5, true), (39, 33, true), (1, 20, true), (37, 5, false), (35, 5, false), (0, 15, false)]
    {
        let mut changed = deck();
        changed.swap(a, b);
        assert_eq!(bytes_for_the_second_player(changed).await? == plain, is_hidden, "cards {a} and {b}");
    }
    Ok(())
}

#[tokio::test]
async fn a_whole_match_hands_out_120_points_and_is_paid_once() -> Outcome {
    tokio::time::pause();
    let (table, link) = open_table(shuffled()?)?;
    let players = [sit(&link, "1").await?, sit(&link, "2").await?];
    assert!(sit(&link, "3").await.is_err_and(|error| error.to_string().contains("two others are playing")));
    for _ in 0..40 {
        let player = &players[players[0].view().turn];
        player.send("play", &player.view().hand[0])?;
        sleep(MOMENT).await;
    }
    let table = table.join().await?;
    assert_eq!((table.deal.points.iter().sum::<u8>(), players[1].view().points), (120, table.deal.points));

    tokio::time::resume();
    let folder = tempfile::tempdir()?;
    let ledger = Ledger::open(&folder.path().join("cards.db")).await?;
    for (result, room) in [("a", "one"), ("a", "one"), ("b", "two")] {
        ledger.pay(result, room, &table).await?;
    }
    let entries = ledger.entries("one").await?;
    let coins = table.deal.points.map(|points| [0, 5, 10][usize::from(points >= 60) + usize::from(points > 60)]);
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| (entry.coins, entry.balance))),
        coins.map(|coins| (coins, 2 * coins))
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_seat_is_kept_for_days_and_a_player_who_lets_the_turn_run_out_loses() -> Outcome {
    let (table, link) = open_table(deck())?;
    let [first, second] = [sit(&link, "1").await?, sit(&link, "2").await?];
    let hand = first.view().hand.clone();
    drop((first, second));
    sleep(TURN - 60 * MOMENT).await;

    let first = sit(&link, "1").await?;
    assert_eq!(first.view().hand, hand);
    first.send("play", &hand[0])?;
    sleep(MOMENT).await;
    drop(first);
    assert_eq!(table.join().await?.winner(), Some(0));
    Ok(())
}

/// A view reads in JavaScript as its JSON would, so the types that ts-rs derives fit it.
#[test]
fn the_pages_types_are_those_of_rust() {
    let types =
        [Suit::decl(), Card::decl(), View::decl(), Entry::decl()].map(|decl| format!("export {decl}\n")).concat();
    assert!(include_str!("../page/types.d.ts").ends_with(&types), "page/types.d.ts must end with:\n{types}");
}
