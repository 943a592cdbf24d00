//! Products. Each takes the widest instruction that the GPU has, or else is spelled out, which is
//! also what it means.

use trilby_macros::builtin;

use super::{
    Accumulator, Factor, LANES, Left, Right, TEAM, Tile, instructions::Gpu, operands::steps,
};
use crate::{KernelContext, Number, machine::Machine};

#[builtin]
impl<S: Number, const N: usize> Accumulator<S, N> {
    /// Adds `a × b`.
    #[doc(alias = "mma")]
    pub fn add_product<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        kc: &KernelContext,
        a: &Left<T, K>,
        b: &Right<T, K, N>,
    ) {
        let words = b.words();
        if Gpu::has_fragments() {
            return self.add_steps(a, |step, pair| {
                std::array::from_fn(|n| words[step * (N / 4) + 4 * pair + n])
            });
        }
        self.add_plainly(kc, a, |word, column| {
            kc.shuffle(
                words[word / 8 * (N / 4) + column / 8 * 2 + word / 4 % 2],
                column % 8 * 4 + word % 4,
            )
        });
    }

    /// Adds `a × b`, where `b` is in group memory. A whole team calls this together, with the same `b`.
    #[doc(alias = "wgmma", alias = "warpgroup")]
    pub fn add_left_by_tile<T: Factor<Sum = S>, const K: usize, const BY_COLUMNS: bool>(
        &mut self,
        kc: &KernelContext,
        a: &Left<T, K>,
        b: &Tile<T, K, N, BY_COLUMNS>,
    ) {
        Gpu::meet_team(kc);
        if Gpu::has_teams() && const { T::PACKED == 2 } {
            Gpu::left_product::<T, K, N, BY_COLUMNS>(a, b.stored(0, 0), self);
        } else if Gpu::has_fragments() {
            self.add_steps(a, |step, pair| {
                Gpu::right_step(kc, b, [step * 8 * T::PACKED, 16 * pair])
            });
        } else {
            self.add_plainly(kc, a, |word, column| Gpu::word(word, |row| *b.at(row, column)));
        }
    }

    /// Adds this warp's 16 rows of `a × b`. A whole team calls this together, with the same tiles, and its
    /// warps have the rows in their order.
    #[doc(alias = "wgmma", alias = "warpgroup")]
    pub fn add_tile_by_tile<
        T: Factor<Sum = S>,
        const K: usize,
        const A_BY_COLUMNS: bool,
        const B_BY_COLUMNS: bool,
    >(
        &mut self,
        kc: &KernelContext,
        a: &Tile<T, 64, K, A_BY_COLUMNS>,
        b: &Tile<T, K, N, B_BY_COLUMNS>,
    ) {
        if Gpu::has_teams() && const { T::PACKED == 2 } {
            Gpu::meet_team(kc);
            Gpu::tile_product::<T, K, N, A_BY_COLUMNS, B_BY_COLUMNS>(
                a.stored(0, 0),
                b.stored(0, 0),
                self,
            );
        } else {
            self.add_left_by_tile(kc, &Left::load(kc, a, [kc.row_in_team(), 0]), b);
        }
    }

    /// `b` gives a lane's words for a step and a pair of blocks of 8 columns.
    fn add_steps<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        a: &Left<T, K>,
        b: impl Fn(usize, usize) -> [u32; 4],
    ) {
        let (own, left) = (self.own(), a.words());
        for step in 0..const { steps::<T, K>() } {
            Gpu::unroll();
            for pair in 0..N / 16 {
                Gpu::unroll();
                let (a, b) = (std::array::from_fn(|n| left[4 * step + n]), b(step, pair));
                let mut add = |at: usize, b: [u32; 2]| {
                    let sums = Gpu::warp_product::<T>(a, b, std::array::from_fn(|n| own[at + n]));
                    (own[at], own[at + 1], own[at + 2], own[at + 3]) =
                        (sums[0], sums[1], sums[2], sums[3]);
                };
                add(8 * pair, [b[0], b[1]]);
                add(8 * pair + 4, [b[2], b[3]]);
            }
        }
    }

    /// Each sum takes its products in order. `b` gives a word of a column, to all lanes together.
    fn add_plainly<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        kc: &KernelContext,
        a: &Left<T, K>,
        b: impl Fn(usize, usize) -> u32,
    ) {
        let (own, left, lane) = (self.own(), a.words(), kc.lane_id());
        for word in 0..const { 8 * steps::<T, K>() } {
            Machine::unroll(1);
            let of_row =
                |half: usize| kc.shuffle(left[word / 4 * 2 + half], lane / 4 * 4 + word % 4);
            let (upper, lower) = (of_row(0), of_row(1));
            for n in 0..N / 4 {
                Machine::unroll(1);
                let (at, right) = (n / 2 * 4 + n % 2, b(word, n / 2 * 8 + lane % 4 * 2 + n % 2));
                for part in 0..T::PACKED {
                    let shift = part * const { 32 / T::PACKED };
                    let factor = T::widen::<S>(right >> shift);
                    own[at] += T::widen::<S>(upper >> shift) * factor;
                    own[at + 2] += T::widen::<S>(lower >> shift) * factor;
                }
            }
        }
    }
}

#[builtin]
impl KernelContext {
    /// The first of this warp's 16 rows, among the 64 of its team's product.
    pub fn row_in_team(&self) -> usize {
        self.position() % TEAM / LANES * 16
    }
}

#[builtin]
impl Gpu {
    pub(super) fn meet_team(kc: &KernelContext) {
        let whole_teams = kc.warp_count() * LANES / TEAM;
        assert!(kc.position() / TEAM < whole_teams, "a team needs all its four warps");
        Self::meet();
    }
}
