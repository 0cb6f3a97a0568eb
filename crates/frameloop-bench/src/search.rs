//! Finds the most loops that a contender holds, one trial at a time, so that several searches can take turns.

/// Ten times the aim, and a few gigabytes of loops.
pub const MAX_LOOPS: usize = 1_000_000;

/// Doubles or halves the count until the verdict changes, and then bisects.
#[derive(Debug)]
pub struct Search {
    /// The highest count that was held; zero if none.
    held: usize,
    /// The lowest count that was not.
    lost: Option<usize>,
    start: usize,
    resolution: f64,
    votes_needed: u32,
    votes_for: u32,
    votes_against: u32,
}

impl Search {
    /// It ends when the lost count is within the fraction `resolution` of the held one. A count's verdict is the first
    /// to get `votes_needed` trials: with two, one noisy or lucky trial changes nothing.
    pub fn new(start: usize, resolution: f64, votes_needed: u32) -> Self {
        let start = start.clamp(1, MAX_LOOPS);
        Self { held: 0, lost: None, start, resolution, votes_needed, votes_for: 0, votes_against: 0 }
    }

    /// The count to try, or `None` when the search is over.
    pub fn count(&self) -> Option<usize> {
        match (self.held, self.lost) {
            (0, None) => Some(self.start),
            (held, None) => (held < MAX_LOOPS).then(|| (held * 2).min(MAX_LOOPS)),
            (held, Some(lost)) => {
                let close_enough = (held as f64 * self.resolution).max(1.0);
                ((lost - held) as f64 > close_enough).then(|| held.midpoint(lost))
            }
        }
    }

    /// Takes the outcome of a trial at [`count`](Self::count).
    pub fn vote(&mut self, held: bool) {
        let Some(count) = self.count() else { return };
        let votes = if held { &mut self.votes_for } else { &mut self.votes_against };
        *votes += 1;
        if *votes >= self.votes_needed {
            (self.votes_for, self.votes_against) = (0, 0);
            if held { self.held = count } else { self.lost = Some(count) }
        }
    }

    pub fn held(&self) -> usize {
        self.held
    }

    pub fn lost(&self) -> Option<usize> {
        self.lost
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Searches a machine that holds `capacity` loops, on which the trial numbered `wrong` gives the wrong answer.
    fn search(capacity: usize, wrong: Option<usize>) -> (Search, usize) {
        let (mut search, mut trials) = (Search::new(10_000, 0.05, 2), 0);
        while let Some(count) = search.count() {
            search.vote((count <= capacity) != (wrong == Some(trials)));
            trials += 1;
        }
        (search, trials)
    }

    #[test]
    fn it_brackets_the_capacity_above_and_below_its_start() {
        let bracket = |capacity| (search(capacity, None).0.held(), search(capacity, None).0.lost());
        assert_eq!(bracket(333_000), (330_000, Some(340_000)));
        assert_eq!(bracket(3_000), (2_968, Some(3_046)));
        assert_eq!(bracket(1), (1, Some(2)));
    }

    #[test]
    fn no_single_wrong_trial_changes_the_answer() {
        let (clean, trials) = search(47_000, None);
        assert_eq!(clean.held(), 46_250);
        for wrong in 0..trials {
            assert_eq!(search(47_000, Some(wrong)).0.held(), 46_250, "with trial {wrong} wrong");
        }
    }

    #[test]
    fn it_ends_when_nothing_or_everything_is_held() {
        assert_eq!(search(0, None).0.held(), 0);
        let (endless, _) = search(usize::MAX, None);
        assert_eq!((endless.held(), endless.lost()), (MAX_LOOPS, None));
    }
}
