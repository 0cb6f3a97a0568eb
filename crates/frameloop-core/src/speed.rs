use crate::TimeError;
use crate::exact::Exact;

/// Simulated seconds per real second, in millionths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Speed(u64);

impl Speed {
    pub const NORMAL: Self = Self(1_000_000);
    const MAX: f64 = 10_000.0;

    pub fn new(speed: f64) -> Result<Self, TimeError> {
        if !(0.0..=Self::MAX).contains(&speed) {
            return Err(TimeError::SpeedOutOfRange { given: speed });
        }
        Ok(Self((speed * Self::NORMAL.0 as f64).round() as u64))
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / Self::NORMAL.0 as f64
    }

    /// The simulated time that passes in this much real time.
    pub fn simulated(self, real: Exact) -> Exact {
        real.scaled(self.0, Self::NORMAL.0)
    }

    /// The real time in which this much simulated time passes, unless it never does.
    pub fn real(self, simulated: Exact) -> Option<Exact> {
        match self.0 {
            0 => (simulated == Exact::ZERO).then_some(Exact::ZERO),
            millionths => Some(simulated.scaled(Self::NORMAL.0, millionths)),
        }
    }
}
