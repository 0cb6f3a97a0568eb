//! Timings from a server that may say anything, given to a pacer whose clock may do anything.

#![no_main]

use std::time::Duration;

use frameloop::{Pacer, Timing};
use frameloop_fuzz as _;
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use serde::Serialize;

/// The fields of a `Timing`, in their order.
#[derive(Default, Serialize)]
struct Sent {
    branch: u64,
    clock: u32,
    at_us: u64,
    step: u64,
    beyond: f64,
    rate: f64,
    early_us: Option<i32>,
    newest: u64,
    ages: [u16; 12],
}

#[derive(Default)]
struct Client {
    pacer: Pacer,
    now: Duration,
    sent: Sent,
    /// The last step given.
    given: u64,
    /// Whether the branch or the server has changed, after which steps may go back.
    has_branched: bool,
}

fuzz_target!(|bytes: &[u8]| {
    let (mut input, mut client) = (Unstructured::new(bytes), Client::default());
    client.sent.rate = 60.0;
    while !input.is_empty() && client.act(&mut input).is_ok() {}
});

impl Client {
    fn act(&mut self, input: &mut Unstructured) -> Result<()> {
        match input.int_in_range(0..=15)? {
            0 => (self.sent.branch, self.has_branched) = (input.arbitrary()?, true),
            1 => (self.sent.clock, self.has_branched) = (input.arbitrary()?, true),
            2 => self.sent.at_us = input.arbitrary()?,
            3 => self.sent.step = input.arbitrary()?,
            4 => self.sent.beyond = input.arbitrary()?,
            5 => self.sent.rate = input.arbitrary()?,
            6 => self.sent.rate = input.arbitrary::<u8>()?.into(),
            7 => (self.sent.newest, self.sent.early_us) = input.arbitrary()?,
            8 => self.sent.ages = input.arbitrary()?,
            9 => self.now = input.arbitrary()?,
            10 => self.observe(),
            11 => self.ask(),
            // Random timings would seldom answer the steps that were given, and the pacer learns only from those.
            _ => {
                let (rounds, period_ms, age): (u8, u8, u16) = input.arbitrary()?;
                (0..=rounds % 16).for_each(|_| self.play_fairly(period_ms.into(), age));
            }
        }
        Ok(())
    }

    fn play_fairly(&mut self, period_ms: u64, age: u16) {
        self.now = self.now.saturating_add(Duration::from_millis(period_ms));
        self.sent.at_us = self.sent.at_us.wrapping_add(period_ms * 1_000);
        self.sent.beyond += self.sent.rate * period_ms as f64 / 1e3;
        self.sent.newest = self.given;
        self.sent.ages.rotate_right(1);
        self.sent.ages[0] = age;
        self.observe();
        self.ask();
    }

    fn observe(&mut self) {
        let timing: Timing = postcard::from_bytes(&postcard::to_stdvec(&self.sent).unwrap()).unwrap();
        self.pacer.observe(self.now, timing);
    }

    fn ask(&mut self) {
        let due = self.pacer.due(self.now);
        assert!(due.start <= due.end && due.end - due.start <= 1_024, "{due:?} are due");
        if !due.is_empty() {
            assert!(self.has_branched || due.start > self.given, "{due:?} are due after {}", self.given);
            self.given = due.end - 1;
        }
        assert!(self.pacer.position(self.now).is_none_or(f64::is_finite));
        _ = (self.pacer.lead(), self.pacer.round_trip());
    }
}
