//! The statistics behind every figure.

/// The smallest value that `percent` of the values do not exceed (the nearest rank); `None` if there are none.
pub fn percentile(values: &[f64], percent: usize) -> Option<f64> {
    let rank = (values.len() * percent).div_ceil(100).max(1);
    sorted(values).get(rank - 1).copied()
}

/// The middle value, or the mean of the middle two.
pub fn median(values: &[f64]) -> Option<f64> {
    let sorted = sorted(values);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// How fast `y` grows with `x`: the slope between the medians of the two halves, which a stall does not move.
pub fn slope(points: &[(f64, f64)]) -> Option<f64> {
    let (early, late) = points.split_at(points.len() / 2);
    let centre = |half: &[(f64, f64)]| {
        let (xs, ys): (Vec<_>, Vec<_>) = half.iter().copied().unzip();
        median(&xs).zip(median(&ys))
    };
    let (early, late) = (centre(early)?, centre(late)?);
    Some((late.1 - early.1) / (late.0 - early.0))
}

fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentile_is_the_nearest_rank() {
        let values: Vec<f64> = (1..=200).rev().map(f64::from).collect();
        assert_eq!([0, 50, 99, 100].map(|percent| percentile(&values, percent)), [1.0, 100.0, 198.0, 200.0].map(Some));
        assert_eq!(percentile(&[1.0, 9.0], 99), Some(9.0));
    }

    #[test]
    fn a_median_ignores_one_wild_trial() {
        assert_eq!(median(&[2.0, 900.0, 1.0]), Some(2.0));
        assert_eq!(median(&[4.0, 900.0, 1.0, 2.0]), Some(3.0));
    }

    #[test]
    fn a_slope_ignores_a_stall() {
        let mut points: Vec<_> = (0..20).map(|x| (f64::from(x), f64::from(x) / 4.0)).collect();
        points[19].1 += 1_000.0;
        assert_eq!(slope(&points), Some(0.25));
    }

    #[test]
    fn a_sawtooth_has_no_slope() {
        let points: Vec<_> = (0..20).map(|x| (f64::from(x), f64::from(x % 3))).collect();
        assert_eq!(slope(&points), Some(0.0));
    }

    #[test]
    fn too_few_values_give_no_figure() {
        assert_eq!((percentile(&[], 50), median(&[]), slope(&[(1.0, 1.0)])), (None, None, None));
    }
}
