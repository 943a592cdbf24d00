//! Fits a range to the GPU's limits on grids.

use trilby_lowering::entry::MAX_GRID;

/// Whether one launch covers `groups`.
#[inline]
pub(crate) fn fits(groups: [u64; 3]) -> bool {
    (0..3).all(|axis| groups[axis] <= MAX_GRID[axis])
}

/// The launches that cover `groups`: the id of each one's first group, and its count.
pub(crate) fn launches(groups: [u64; 3]) -> impl Iterator<Item = ([u64; 3], [u64; 3])> {
    let starts = move |axis: usize| (0..groups[axis]).step_by(MAX_GRID[axis] as usize);
    let firsts =
        starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    firsts.map(move |first| {
        (first, [0, 1, 2].map(|axis| MAX_GRID[axis].min(groups[axis] - first[axis])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tall_grid_is_split() {
        let all: Vec<_> = launches([3, 70_000, 1]).collect();
        assert_eq!(all, [([0, 0, 0], [3, 65_535, 1]), ([0, 65_535, 0], [3, 4465, 1])]);
    }
}
