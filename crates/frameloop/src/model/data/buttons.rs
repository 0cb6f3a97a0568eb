use crate::model::Tick;

/// How many keys can be down or changing at once. Keys come from players, so their number needs a limit.
const MAX_KEYS: usize = 256;

/// How many edges of one key can wait. Beyond it, a further press and release cancel out.
const MAX_WAITING_EDGES: u8 = 16;

/// Which keys are held, just pressed and just released, for one schedule or stage. A plain value to keep in the state.
///
/// Each edge is seen in exactly one step: also a press and release between two steps, a press during a frame that
/// catches up many, and a press during a pause. A step sees at most one press and one release of a key. Up to 16
/// further edges of a key wait their turn, and beyond that a press and a release cancel out. Read it from one place
/// only, since it tells steps apart by their numbers.
///
/// ```
/// use frameloop::{Buttons, Rate, Tick};
///
/// let mut buttons = Buttons::new();
/// buttons.press("jump");
/// buttons.release("jump");
///
/// let now = buttons.at(&Tick::step(1, Rate::hz(60)));
/// assert!(now.just_pressed(&"jump") && now.just_released(&"jump") && !now.held(&"jump"));
/// assert!(!buttons.at(&Tick::step(2, Rate::hz(60))).just_pressed(&"jump"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Buttons<K> {
    // The names, the order and the types of these fields are part of users' snapshots.
    keys: Vec<(K, Key)>,
    read_in: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Key {
    held: bool,
    pressed: bool,
    released: bool,
    /// Edges that no step has seen yet. They alternate, starting from `held`.
    waiting: u8,
}

impl Key {
    fn will_be_down(self) -> bool {
        self.held ^ (self.waiting % 2 == 1)
    }

    fn toggle(&mut self) {
        self.waiting = if self.waiting < MAX_WAITING_EDGES { self.waiting + 1 } else { self.waiting - 1 };
    }

    fn step(&mut self) {
        let edges = self.waiting.min(2);
        self.waiting -= edges;
        self.pressed = edges == 2 || edges == 1 && !self.held;
        self.released = edges == 2 || edges == 1 && self.held;
        self.held ^= edges == 1;
    }
}

impl<K> Buttons<K> {
    /// No key is down.
    pub const fn new() -> Self {
        Self { keys: Vec::new(), read_in: None }
    }

    /// Releases every key that is down, as when a player's window loses focus.
    pub fn release_all(&mut self) {
        for (_, key) in self.keys.iter_mut().filter(|(_, key)| key.will_be_down()) {
            key.toggle();
        }
    }

    /// The keys as this step, or frame, sees them. Every call in one step gives the same answer.
    pub fn at(&mut self, tick: &Tick) -> ButtonsNow<'_, K> {
        if self.read_in.replace(tick.number()) != Some(tick.number()) {
            self.keys.retain_mut(|(_, key)| {
                key.step();
                *key != Key::default()
            });
        }
        ButtonsNow(&self.keys)
    }
}

impl<K: PartialEq> Buttons<K> {
    /// Notes that a key went down; a repeat changes nothing. Returns `false`, and ignores the key, if 256 others are
    /// down or changing.
    pub fn press(&mut self, key: K) -> bool {
        match self.keys.iter().position(|(known, _)| *known == key) {
            Some(index) if self.keys[index].1.will_be_down() => {}
            Some(index) => self.keys[index].1.toggle(),
            None if self.keys.len() >= MAX_KEYS => return false,
            None => self.keys.push((key, Key { waiting: 1, ..Key::default() })),
        }
        true
    }

    /// Notes that a key went up, unless it is up already.
    pub fn release(&mut self, key: K) {
        if let Some((_, key)) = self.keys.iter_mut().find(|(known, state)| *known == key && state.will_be_down()) {
            key.toggle();
        }
    }
}

impl<K> Default for Buttons<K> {
    fn default() -> Self {
        Self::new()
    }
}

/// The keys as one step sees them, from [`Buttons::at`].
#[derive(Debug)]
pub struct ButtonsNow<'a, K>(&'a [(K, Key)]);

impl<K> Clone for ButtonsNow<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for ButtonsNow<'_, K> {}

impl<K: PartialEq> ButtonsNow<'_, K> {
    /// Whether the key is down, after this step's edges.
    pub fn held(&self, key: &K) -> bool {
        self.get(key).held
    }

    /// Whether this is the one step that sees the key go down.
    pub fn just_pressed(&self, key: &K) -> bool {
        self.get(key).pressed
    }

    /// Whether this is the one step that sees the key go up.
    pub fn just_released(&self, key: &K) -> bool {
        self.get(key).released
    }

    fn get(&self, key: &K) -> Key {
        self.0.iter().find(|(known, _)| known == key).map(|(_, key)| *key).unwrap_or_default()
    }
}
