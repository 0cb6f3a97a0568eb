//! The order in which people expect names: `room-2` before `room-10`.

use std::cmp::Ordering;

pub(crate) fn compare(a: &str, b: &str) -> Ordering {
    parts(a).cmp(parts(b)).then_with(|| a.cmp(b))
}

/// Runs of digits and of other bytes. A number sorts by its length first, however long it is.
fn parts(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
    name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|part| {
        if !part[0].is_ascii_digit() {
            return (usize::MAX, part);
        }
        let zeros = part.iter().take_while(|digit| **digit == b'0').count();
        (part.len() - zeros, &part[zeros..])
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_sort_by_their_values() {
        let sorted = ["", "7", "a", "a-0", "a-02", "a-2", "a-2-9", "a-2-10", "a-10", "a-99999999999999999999999", "é1"];
        let mut names = sorted;
        names.reverse();
        names.sort_by(|a, b| super::compare(a, b));
        assert_eq!(names, sorted);
    }
}
