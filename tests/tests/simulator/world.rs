//! The state of every loop.

use frameloop::Control;
use serde::{Deserialize, Serialize};

use crate::dice::mix;
use crate::journal::Reading;

/// A digest of everything that was ever done to it, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct World {
    own: u64,
    roots: Vec<World>,
}

impl World {
    pub fn new(roots: usize) -> Self {
        Self { own: 0, roots: vec![Self::default(); roots] }
    }

    pub fn part(&mut self, root: Option<usize>) -> &mut Self {
        match root {
            Some(root) => &mut self.roots[root],
            None => self,
        }
    }

    pub fn seen_by(&self, root: Option<usize>) -> &Self {
        root.map_or(self, |root| &self.roots[root])
    }

    pub fn absorb(&mut self, value: u64) {
        self.own = mix(self.own, value);
    }

    pub fn absorb_run(&mut self, system: usize, reading: Reading) {
        // The branch is left out, since a frame that is run again is told the present one.
        let Reading { frame, number, delta_ns, elapsed_ns, real_ns, overslept_ns, .. } = reading;
        for value in [system as u64, frame, number, delta_ns, elapsed_ns, real_ns, overslept_ns] {
            self.absorb(value);
        }
    }

    pub fn absorb_control(&mut self, player: u64, control: Control<u64>) {
        let (kind, value) = match control {
            Control::Joined => (0, 0),
            Control::Fresh(value) => (1, value),
            Control::Late(value) => (2, value),
            Control::Repeated(value) => (3, value),
            Control::Missing => (4, 0),
            _ => (5, 0),
        };
        [player, kind, value].into_iter().for_each(|value| self.absorb(value));
    }

    pub fn digest(&self) -> u64 {
        self.roots.iter().fold(self.own, |digest, root| mix(digest, root.own))
    }
}
