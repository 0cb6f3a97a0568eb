//! Light loops beside one that keeps its thread.

use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::many::LIGHT_LOOPS;
use super::{Readings, WARM_UP};
use crate::fleet::{Spawner, Starts};
use crate::probe::{Probe, micros};
use crate::work::{Blocker, RATE, State, Trivial};

/// The longest time between two frames of a light loop, from before the other's first block on.
pub fn blocked(spawner: &Spawner, hangs: bool, window: Duration) -> Result<Readings> {
    let probe = || Some(Probe::timing(RATE, window));
    let light = ManuallyDrop::new(spawner.fleet::<Trivial>(LIGHT_LOOPS, Starts::Spread, probe)?);
    thread::sleep(WARM_UP);
    let blocker = if hangs { Blocker(Duration::MAX) } else { Blocker(Blocker::BLOCK) };
    let (blocker, start) = spawner.spawn(State::new(blocker, None), RATE)?;
    let _blocker = ManuallyDrop::new(blocker);
    thread::sleep(window);

    let (mut longest, end) = (Duration::ZERO, Instant::now());
    for watched in &light.watched {
        let ends =
            watched.probe.marks().into_iter().map(|mark| mark.ended).filter(|ended| (start..end).contains(ended));
        let mut last = start;
        for ended in ends.chain([end]) {
            longest = longest.max(ended - last);
            last = ended;
        }
    }
    Readings::new([("gap_ms", micros(longest) / 1e3)])
}
