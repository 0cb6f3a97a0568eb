//! A client is as careful with a server's bytes.

use std::time::Duration;

use frameloop_net::wire::{Down, LAST, MORE, Pace, Stamp, ViewEncoder, Welcome, Why};
use frameloop_net::{Action, ClientCore, Error, Hello};

use crate::rig::ms;

const NOW: Duration = Duration::ZERO;

fn batch(packets: &[Down<'_>]) -> Vec<u8> {
    let mut bytes = vec![LAST];
    for packet in packets {
        packet.write(&mut bytes);
    }
    bytes
}

fn welcome() -> Down<'static> {
    Down::Welcome(Welcome { room: "room".into(), run: 1, outputs: vec!["news".into()], ..Welcome::default() })
}

fn view(number: u64, bits: &[u8]) -> Down<'_> {
    Down::View { number, baseline: number - 1, stamp: Stamp::default(), bits }
}

fn connected() -> ClientCore<u32> {
    let mut core = ClientCore::new(NOW, Hello::new("room", "")).unwrap();
    assert_eq!(core.poll(NOW), Some(Action::Connect(None)));
    core.opened(NOW);
    assert!(matches!(core.poll(NOW), Some(Action::Send(_))));
    core
}

#[test]
fn bad_bytes_end_the_client_with_their_cause() {
    let seven = ViewEncoder::new().encode(&7_u32).unwrap();
    let text = ViewEncoder::new().encode("seven").unwrap();
    let cases = [
        (b"<html>".to_vec(), "the server does not speak frameloop-net"),
        (vec![LAST, 99], "a packet cannot be read"),
        (batch(&[view(1, &seven)]), "a part of a room before its welcome"),
        (batch(&[welcome(), welcome()]), "a second welcome"),
        (batch(&[welcome(), view(2, &seven)]), "a view out of turn"),
        (batch(&[welcome(), view(1, &[0b11])]), "it is a difference, and no view came before it"),
        (batch(&[welcome(), view(1, &text)]), "the view is no u32"),
        (batch(&[welcome(), view(1, &seven), view(2, &[0b11])]), "two views in one batch"),
        (batch(&[welcome(), Down::Missed { output: 1 }]), "an output that it has not named"),
        (batch(&[welcome(), Down::Pace(Pace { is_paused: false, speed: f64::NAN })]), "a speed that no match can have"),
        (batch(&[Down::Nodes(vec!["a"; 33])]), "too many names"),
        (batch(&[Down::Close { why: Why::Failed, reason: "a\n\u{1b}[2J" }]), "a\\n\\u{1b}[2J"),
    ];
    for (bytes, expected) in cases {
        let mut core = connected();
        core.receive(NOW, &bytes);
        let error = core.ended().unwrap();
        assert!(matches!(error, Error::Failed { reason, .. } if reason.contains(expected)), "{error}");
        assert_eq!((core.poll(NOW), core.poll(NOW), core.deadline()), (Some(Action::Close), None, None));
    }
}

#[test]
fn endless_parts_and_events_take_bounded_memory() {
    let mut core = connected();
    core.receive(NOW, &batch(&[welcome()]));
    for number in 0..5_000_u32 {
        core.receive(NOW, &batch(&[Down::Event { output: 0, value: &frameloop_value::to_vec(&number).unwrap() }]));
    }
    assert!(matches!(core.try_recv::<u32>("news"), Err(Error::Missed { .. })));
    assert_eq!(core.try_recv("news"), Ok(Some(904)));

    let part = vec![MORE; 32 << 10];
    let taken = std::iter::repeat(()).position(|()| {
        core.receive(NOW, &part);
        core.ended().is_some()
    });
    assert_eq!(taken, Some(1_024));
}

#[test]
fn a_client_follows_a_redirect_and_tries_the_other_nodes_in_turn() {
    let mut core = connected();
    core.receive(NOW, &batch(&[Down::Redirect { address: "b", room: "room-2" }]));
    assert_eq!((core.poll(NOW), core.poll(NOW)), (Some(Action::Close), Some(Action::Connect(Some("b".into())))));
    core.opened(NOW);
    let seven = ViewEncoder::new().encode(&7_u32).unwrap();
    core.receive(NOW, &batch(&[Down::Nodes(vec!["c", "d"]), welcome(), view(1, &seven)]));

    let mut now = NOW;
    let mut tried = Vec::new();
    for _ in 0..12 {
        core.closed(now, "it is down");
        let wait = core.deadline().unwrap() - now;
        assert!(wait <= ms(2_000) && wait.is_zero() == tried.is_empty());
        now += wait;
        let Some(Action::Connect(address)) = core.poll(now) else { panic!("it has given up") };
        tried.push(address.unwrap_or("first".into()));
    }
    assert_eq!(tried[..5], ["b", "d", "first", "c", "d"]);
}
