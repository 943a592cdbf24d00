//! Fits a range to the GPU's limits on groups and grids.

use trilby_lowering::launch::gpu_shape;

/// The most groups in one launch, along each axis.
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];
/// The size of a group when the kernel cannot tell.
const DEFAULT_GROUP_SIZE: u64 = 256;

/// The group for a kernel that cannot see its groups: `hint` if the GPU can run it.
pub(crate) fn choose_group(size: [u64; 3], hint: Option<[u64; 3]>, max_size: u64) -> [u64; 3] {
    let usable =
        |hint: &[u64; 3]| hint.iter().product::<u64>() <= max_size && gpu_shape(*hint) == *hint;
    hint.filter(usable).unwrap_or_else(|| {
        // Rows of up to 64 keep accesses coalesced, and leave room for neighbours in y and z.
        let [width, height, depth] = size.map(u64::next_power_of_two);
        let budget = DEFAULT_GROUP_SIZE.min(1 << max_size.ilog2());
        let row = width.min(64).min(budget);
        let y = height.min(budget / row);
        let z = depth.min(budget / row / y).min(64);
        [width.min(budget / y / z), y, z]
    })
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
    fn groups_follow_the_range() {
        assert_eq!(choose_group([1 << 20, 1, 1], None, 1024), [256, 1, 1]);
        assert_eq!(choose_group([1000, 1000, 1], None, 1024), [64, 4, 1]);
        assert_eq!(choose_group([1, 1, 1000], None, 1024), [1, 1, 64]);
        assert_eq!(choose_group([99, 99, 1], Some([32, 32, 1]), 1024), [32, 32, 1]);
        assert_eq!(choose_group([99, 99, 1], Some([32, 32, 1]), 640), [64, 4, 1]);
    }

    #[test]
    fn a_tall_grid_is_split() {
        let all: Vec<_> = launches([3, 70_000, 1]).collect();
        assert_eq!(all, [([0, 0, 0], [3, 65_535, 1]), ([0, 65_535, 0], [3, 4465, 1])]);
    }
}
