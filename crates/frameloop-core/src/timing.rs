//! What a server tells a client about the time.

mod arrivals;
mod progress;

pub use self::arrivals::Arrivals;
pub use self::progress::Progress;

/// How many arrivals a timing lists: those of a tenth of a second at 120 Hz.
const LISTED: usize = 12;

/// The unit of an arrival's age.
const AGE_UNIT_SECS: f64 = 1e-4;

/// No timer counts this far, goes this fast, or is this far beyond its last step.
const MAX_STEP: u64 = 1 << 62;
const MAX_RATE: f64 = 1e10;
const MAX_BEYOND: f64 = 1e15;

/// Where a schedule stands, how fast it goes, and when one seat's values have arrived.
///
/// A server gets it from a seat and sends it to that seat's client, about ten times a second and by any transport. The
/// client hands it to its [`Pacer`](crate::Pacer). Timings may be lost, repeated or reordered on the way.
///
/// With the feature `serde` it can be serialized, in a form that stays the same in later releases, so a client need not be
/// of its server's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Timing {
    // The names, the order and the types of these fields are shared with clients of other releases.
    branch: u64,
    /// Tells the server's clock from that of a process which had the match before.
    pub(crate) clock: u32,
    /// That clock's reading.
    at_us: u64,
    step: u64,
    beyond: f64,
    rate: f64,
    early_us: Option<i32>,
    /// The highest step that has arrived lately.
    newest: u64,
    /// For that step and those before it: 0 if it has not arrived, or else 1 more than the age of its first arrival.
    ages: [u16; LISTED],
}

impl Timing {
    /// The timeline that the steps belong to. It goes up when the match goes on from an earlier point, and a client
    /// should then drop what it has predicted.
    pub fn branch(&self) -> u64 {
        self.branch
    }

    /// How many steps the schedule had taken.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// Steps per real second. On a server that cannot keep up, it is the pace that the server achieves. It is 0 in a
    /// pause, at speed 0, and while the server hangs.
    ///
    /// A server counts as overloaded once its steps run over 250 ms late, or it drops time. Its pace then comes from
    /// the times of up to 256 recent steps that are at least 4 ms apart. Its clients keep one to five steps further
    /// ahead, depending on how unevenly the steps come.
    pub fn steps_per_second(&self) -> f64 {
        self.rate
    }

    /// How many seconds before its step's frame the tightest of the seat's last dozen values arrived; negative if it
    /// was late. `None` if none has arrived within a second while the schedule ran.
    pub fn early_secs(&self) -> Option<f64> {
        self.early_us.map(|micros| f64::from(micros) / 1e6)
    }

    /// Whether a server can have made it.
    pub(crate) fn is_possible(&self) -> bool {
        self.step < MAX_STEP && (0.0..=MAX_RATE).contains(&self.rate) && self.beyond.abs() <= MAX_BEYOND
    }

    /// The server's clock, in seconds.
    pub(crate) fn at(&self) -> f64 {
        self.at_us as f64 / 1e6
    }

    /// The step whose value is needed at this time on the server's clock, with a fraction.
    pub(crate) fn position(&self, at: f64) -> f64 {
        self.step as f64 + self.beyond + (at - self.at()) * self.rate
    }

    /// The listed steps in rising order, each with the time of its first arrival on the server's clock.
    pub(crate) fn arrivals(&self) -> impl Iterator<Item = (u64, f64)> {
        (0..LISTED).rev().filter_map(|back| {
            let age = f64::from(self.ages[back].checked_sub(1)?) * AGE_UNIT_SECS;
            Some((self.newest.checked_sub(back as u64)?, self.at() - age))
        })
    }
}
