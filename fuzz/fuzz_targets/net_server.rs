//! A server of frameloop-net, whose clients may send anything. An honest one beside them must come to no harm.

#![no_main]

use frameloop::{Host, Input, Loop, Output, Stage, StepInput};
use frameloop_fuzz::{ms, seed, trial};
use frameloop_net::wire::{Greeting, Up};
use frameloop_net::{Admit, Arrival, Client, Hello, Link, Message, Net, Serve, Server};
use libfuzzer_sys::fuzz_target;
use tokio::time::sleep;

const OPEN: u8 = 0;
const SEND: u8 = 2;
const WAIT: u8 = 0x40;

fn add_seeds() {
    let value = frameloop_value::to_vec(&3).unwrap();
    let packets = [
        Up::Seen(1),
        Up::Control { branch: 0, step: 9, count: 2, value: &value },
        Up::Message { number: 1, input: 0, seen_us: 5, step: Some((0, 12)), value: &value },
        Up::Message { number: 2, input: 0, seen_us: 5, step: None, value: &value },
        Up::Heard { output: 0, count: 1 },
    ];
    let mut input = Vec::new();
    for (attempt, token) in [(1, "player"), (2, "player"), (1, "")] {
        let heard = vec![("said".into(), attempt)];
        let greeting =
            Greeting { room: "room".into(), token: token.into(), session: 1, attempt, run: attempt - 1, heard };
        let bytes = greeting.to_bytes();
        input.extend([OPEN | WAIT, bytes.len() as u8].iter().chain(&bytes));
        for packet in packets {
            let mut bytes = Vec::new();
            packet.write(&mut bytes);
            input.extend([SEND | WAIT, bytes.len() as u8].iter().chain(&bytes));
        }
    }
    seed("visits", &input);
}

// Each record is a kind, a length and a message. The kind picks one of two connections, opens it anew or not, and waits.
fuzz_target!(init: add_seeds(), |bytes: &[u8]| {
    trial(async |_| {
        let controls = StepInput::<u8>::new("controls", 3);
        let arrivals = Input::<Arrival>::new("arrivals", 2);
        let say = Input::<Message<u8>>::new("say", 16);
        let said = Output::<u64>::new("said", 4);
        let net = Net::view(|sum: &u64, _| *sum).controls(&controls).arrivals(&arrivals).messages(&say);
        let net = net.events_for(&said, |to, viewer| viewer.player() == Some(*to));
        let host = Host::new();
        let builder = Loop::builder(0).name("room").output(&said).serve(net).on_input(Stage::Early, &arrivals, |_, _, _| {});
        let game = builder
            .on_input(Stage::Fixed, &say, move |_, message, tick| said.send(tick, message.player()))
            .on_step_input(Stage::Fixed, &controls, |sum, _, control, _| *sum += u64::from(control.into_value().unwrap_or(0)))
            .spawn_on(&host)
            .unwrap();
        let link = Link::to(&Server::new(&host, |hello: Hello| async move {
            Ok(match hello.token() {
                "" => Admit::watcher(),
                token => Admit::player(if token.len() == 300 { 0 } else { 1 + token.len() as u64 % 3 }),
            })
        }));
        let mut honest = Client::<u64>::connect(&link, Hello::new("room", "h".repeat(300))).await.unwrap();

        let mut pipes = [link.open(), link.open()];
        let mut rest = bytes;
        for _ in 0..64 {
            let [kind, length, tail @ ..] = rest else { break };
            let (message, tail) = tail.split_at(tail.len().min((*length).into()));
            rest = tail;
            let pipe = &mut pipes[usize::from(kind & 1)];
            if kind & SEND == 0 {
                *pipe = link.open();
            }
            pipe.send(message.into()).await;
            sleep(ms(20 * u64::from(kind >> 5))).await;
        }
        sleep(ms(200)).await;
        honest.send("say", &1).unwrap();
        assert_eq!(tokio::time::timeout(ms(1_000), honest.recv("said")).await, Ok(Ok(0_u64)));
        game.shutdown().await.unwrap();
    })
});
