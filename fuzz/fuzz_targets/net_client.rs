//! A client of frameloop-net, whose server may send anything.

#![no_main]

use std::collections::BTreeMap;
use std::time::Duration;

use frameloop_fuzz::{ms, seed};
use frameloop_net::wire::{Down, LAST, Stamp, ViewEncoder, Welcome};
use frameloop_net::{Action, Angle, ClientCore, Hello, Quantized, Teleports};
use libfuzzer_sys::fuzz_target;
use serde_json::Value;

fn add_seeds() {
    let mut encoder = ViewEncoder::new();
    let mut input = Vec::new();
    for step in 0..8_u8 {
        let place =
            |id: u8| (Angle(Quantized::<100>::from(f32::from(id * step))), Teleports(0), Some(0.5 * f64::from(step)));
        let places = BTreeMap::from_iter((step..step + 3).map(|id| (id.to_string(), place(id))));
        let view = (
            places,
            "ab".repeat(step.into()),
            vec![step; 3],
            Ok::<_, ()>(step > 3),
            Vec::from_iter(0..u32::from(step)),
        );
        let bits = encoder.encode(&view).unwrap();
        input.extend([0, bits.len() as u8]);
        input.extend(bits);
    }
    input.extend([1, 4, LAST, 7, 1, 9]);
    seed("views", &input);
}

// Each record is a kind, a length and that many bytes: a view's bits, or a whole message.
fuzz_target!(init: add_seeds(), |bytes: &[u8]| {
    let mut rest = bytes;
    let mut now = Duration::ZERO;
    let mut core = ClientCore::<Value>::new(now, Hello::new("room", "")).unwrap();
    let mut views = 0;
    while let [kind, length, tail @ ..] = rest {
        let (record, tail) = tail.split_at(tail.len().min((*length).into()));
        rest = tail;
        now += ms(30 * u64::from(kind >> 2));
        let mut message = vec![LAST];
        for _ in 0..100 {
            match core.poll(now) {
                Some(Action::Connect(_)) => {
                    core.opened(now);
                    views = 0;
                    let (inputs, outputs) = (vec!["in".into()], vec!["out".into()]);
                    message.truncate(1);
                    Down::Welcome(Welcome { run: 1, has_controls: true, inputs, outputs, ..Welcome::default() }).write(&mut message);
                }
                Some(_) => {}
                None => break,
            }
        }
        assert!(core.poll(now).is_none() && core.deadline().is_none_or(|deadline| deadline > now), "it spins");
        if kind & 1 == 0 {
            views += 1;
            let stamp = Stamp { branch: 0, elapsed_us: 30_000 * views, step: views };
            Down::View { number: views, baseline: views - 1, stamp, bits: record }.write(&mut message);
            core.receive(now, &message);
        } else {
            core.receive(now, &message);
            core.receive(now, record);
        }
        core.set_control(&1).ok();
        core.act(now, "in", &()).ok();
        core.try_recv::<Value>("out").ok();
        core.smoothed(now);
        core.predict(|_| Some(0), |sum, control: &u32| *sum += control).unwrap();
        core.status();
    }
});
