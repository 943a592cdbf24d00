//! Cuts a range into groups, and those into launches that a [`Grid`] takes.

use crate::Grid;

/// The size of a group when the kernel cannot tell. Several of them fit a multiprocessor at any count of registers.
const DEFAULT_GROUP_SIZE: u64 = 256;

impl Grid {
    /// The shape in which groups of this `local` size must be launched.
    #[inline]
    pub fn shape(&self, local: [u64; 3]) -> [u64; 3] {
        if local[2] > self.max_depth { [local.iter().product(), 1, 1] } else { local }
    }

    /// The group for a kernel that cannot see its groups, in a range of `size`: `hint` if the device can run it with
    /// at most `max_items`. It is flat along each axis where the range is.
    #[inline]
    pub fn choose_group(&self, size: [u64; 3], hint: Option<[u64; 3]>, max_items: u64) -> [u64; 3] {
        let hint =
            hint.map(|hint| [0, 1, 2].map(|axis| if size[axis] == 1 { 1 } else { hint[axis] }));
        let usable = |hint: &[u64; 3]| {
            hint.iter().product::<u64>() <= max_items && self.shape(*hint) == *hint
        };
        hint.filter(usable).unwrap_or_else(|| {
            // Rows of up to 64 keep accesses coalesced, and leave room for neighbours in y and z.
            let [width, height, depth] = size.map(u64::next_power_of_two);
            let budget = DEFAULT_GROUP_SIZE.min(1 << max_items.ilog2());
            let row = width.min(64).min(budget);
            let y = height.min(budget / row);
            let z = depth.min(budget / row / y).min(self.max_depth);
            [width.min(budget / y / z), y, z]
        })
    }

    /// The group to ask for where neighbours leave a loop in different rounds, if a range of `size` has room for it. Its
    /// warps are tiles, since work-items that lie close together are alike.
    #[doc(hidden)]
    #[inline]
    pub fn group_for_uneven_loops(size: [u64; 3]) -> Option<[u64; 3]> {
        (size[0] >= 64 && size[1] >= 64).then_some([8, 16, 1])
    }

    /// Whether one launch covers so many `groups`.
    #[inline]
    pub fn fits(&self, groups: [u64; 3]) -> bool {
        (0..3).all(|axis| groups[axis] <= self.max_groups[axis])
    }

    /// The launches that cover so many `groups`: the id of each one's first group, and its count.
    pub fn launches(&self, groups: [u64; 3]) -> impl Iterator<Item = ([u64; 3], [u64; 3])> + use<> {
        let most = self.max_groups;
        let starts = move |axis: usize| (0..groups[axis]).step_by(most[axis] as usize);
        let firsts = starts(2)
            .flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
        firsts.map(move |first| {
            (first, [0, 1, 2].map(|axis| most[axis].min(groups[axis] - first[axis])))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Grid = Grid::new([i32::MAX as u64, 65_535, 65_535], 64);

    #[test]
    fn groups_follow_the_range() {
        assert_eq!(GRID.choose_group([1 << 20, 1, 1], None, 1024), [256, 1, 1]);
        assert_eq!(GRID.choose_group([1000, 1000, 1], None, 1024), [64, 4, 1]);
        assert_eq!(GRID.choose_group([1, 1, 1000], None, 1024), [1, 1, 64]);
        assert_eq!(GRID.choose_group([99, 99, 1], Some([32, 32, 1]), 1024), [32, 32, 1]);
        assert_eq!(GRID.choose_group([99, 99, 1], Some([32, 32, 1]), 640), [64, 4, 1]);
    }

    #[test]
    fn a_tall_grid_is_split() {
        let all: Vec<_> = GRID.launches([3, 70_000, 1]).collect();
        assert_eq!(all, [([0, 0, 0], [3, 65_535, 1]), ([0, 65_535, 0], [3, 4465, 1])]);
    }
}
