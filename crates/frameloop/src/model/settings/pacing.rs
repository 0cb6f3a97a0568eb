use crate::model::choices;

/// How a [`Host`](crate::Host), or [one loop](crate::Builder::pacing), waits for deadlines. It
/// changes when frames run, and never what they compute.
///
/// With the feature `serde`, it reads from `"standard"` or `"precise"`, in any letter case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pacing {
    /// tokio's timer, which wakes up to about 2 ms late. It costs least.
    #[default]
    Standard,
    /// Wakes a little early, by a margin that it learns, then naps and spins to the deadline: within tens of microseconds.
    ///
    /// A clock spins for at most a seventieth of the period, and never while a batch is out. Its naps start at most a
    /// twentieth of the period early, so a wake-up that is later than that makes a late frame. Loops whose deadlines
    /// are within 250 µs of each other may share a wake-up, at the later one.
    ///
    /// On Linux this uses one timerfd for each clock, and needs tokio's I/O driver. Elsewhere, or without the feature
    /// `timerfd`, it sleeps the last few milliseconds on a spare thread, and is as good as the system's `sleep` plus
    /// two wake-ups of a thread. That path has been run on Linux only. Under paused tokio time it behaves exactly as
    /// `Standard` does.
    Precise,
}

choices!(Pacing, r#"a pacing: "standard" or "precise""#, { Standard: "standard", Precise: "precise" });
