use crate::model::choices;

/// How a [`Host`](crate::Host), or [one loop](crate::Builder::pacing), waits for deadlines. It
/// changes when frames run, and never what they compute.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pacing {
    /// tokio's timer, which wakes up to about 2 ms late. It costs least.
    #[default]
    Standard,
    /// Wakes a little early, by a margin that it learns, then naps and spins to the deadline: within tens of microseconds.
    ///
    /// The spin takes under 2% of a core for each clock. Loops whose deadlines are within 250 µs of each
    /// other may share a wake-up, at the later one. On Linux this uses a timerfd, and needs tokio's I/O driver;
    /// elsewhere it sleeps on a spare thread, and is as good as the system's `sleep`. Under paused tokio time
    /// it behaves exactly as `Standard` does.
    Precise,
}

choices!(Pacing, r#"a pacing: "standard" or "precise""#, { Standard: "standard", Precise: "precise" });
