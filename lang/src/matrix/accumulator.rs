//! The sums of a product as a warp holds them, and what can be done with them element by element.
//!
//! Of each 8 columns, lane `4 g + t` has columns `2 t` and `2 t + 1`: first of row `g`, then of `g + 8`.

use std::marker::PhantomData;

use trilby_macros::builtin;

use super::{
    Half, Left,
    instructions::{Gpu, held_on_device},
};
use crate::{DeviceType, KernelContext, Number, machine::Machine};

/// A warp's sums: 16 rows of `N` numbers, spread over its lanes. `N` is a multiple of 16, up to 256.
///
/// The whole warp calls each method together.
#[derive(Clone, Copy)]
pub struct Accumulator<S, const N: usize>(PhantomData<S>);

held_on_device!([S: Number, const N: usize] Accumulator<S, N>, S, N / 2);

/// One number for each row of an [`Accumulator`]. A lane has those of the rows that it has a part of.
#[derive(Clone, Copy, DeviceType)]
pub struct Rows<S>([S; 2]);

#[builtin]
impl<S: Number> Rows<S> {
    /// `value` for every row.
    pub fn filled(value: S) -> Self {
        Self([value; 2])
    }

    /// What `combine` makes of each row's two numbers.
    pub fn zip(self, other: Self, combine: impl Fn(S, S) -> S) -> Self {
        Self([combine(self.0[0], other.0[0]), combine(self.0[1], other.0[1])])
    }

    /// What `change` makes of each row's number.
    pub fn map(self, change: impl Fn(S) -> S) -> Self {
        Self([change(self.0[0]), change(self.0[1])])
    }

    /// Whether `holds` for one of this lane's rows.
    pub fn any(self, holds: impl Fn(S) -> bool) -> bool {
        holds(self.0[0]) | holds(self.0[1])
    }
}

#[builtin]
impl<S: Number, const N: usize> Accumulator<S, N> {
    /// `value` everywhere.
    pub fn filled(value: S) -> Self {
        const {
            assert!(
                N > 0 && N <= 256 && N.is_multiple_of(16),
                "an accumulator has 16, 32, … or 256 columns"
            )
        };
        let sums = Gpu::blank::<Self>();
        for n in 0..N / 2 {
            Gpu::unroll();
            sums.own()[n] = value;
        }
        sums
    }

    /// The part that starts at `[row, column]` of a matrix of `size` that is stored by rows, with zeros
    /// past its edges.
    pub fn load(kc: &KernelContext, from: &[S], size: [usize; 2], start: [usize; 2]) -> Self {
        let mut sums = Self::filled(S::ZERO);
        sums.map(kc, |zero, [row, column]| {
            let (row, column) = (start[0] + row, start[1] + column);
            if row < size[0] && column < size[1] { from[row * size[1] + column] } else { zero }
        });
        sums
    }

    /// Writes it where [`Self::load`] would read it.
    pub fn store(&self, kc: &KernelContext, to: &mut [S], size: [usize; 2], start: [usize; 2]) {
        self.store_each(kc, to, size, start, |sum| sum);
    }

    /// Replaces each number by what `change` makes of it and its `[row, column]`.
    pub fn map(&mut self, kc: &KernelContext, change: impl Fn(S, [usize; 2]) -> S) {
        for n in 0..N / 2 {
            Gpu::unroll();
            self.own()[n] = change(self.own()[n], Self::place(kc, n));
        }
    }

    /// Replaces each number by what `combine` makes of it and its row's.
    pub fn map_rows(&mut self, rows: Rows<S>, combine: impl Fn(S, S) -> S) {
        for n in 0..N / 2 {
            Gpu::unroll();
            self.own()[n] = combine(self.own()[n], rows.0[n / 2 % 2]);
        }
    }

    /// Gives `op` a state that begins as `start`, and this lane's numbers two at a time in some fixed order.
    #[doc(hidden)]
    pub fn fold_pairs(&self, start: S, op: impl Fn(S, S, S) -> S) -> S {
        let mut state = start;
        for n in 0..N / 4 {
            Gpu::unroll();
            state = op(state, self.own()[2 * n], self.own()[2 * n + 1]);
        }
        state
    }

    /// Each row's numbers, combined in some fixed order by an associative and commutative `op`.
    pub fn reduce_rows(&self, kc: &KernelContext, op: impl Fn(S, S) -> S) -> Rows<S> {
        let own = self.own();
        // Two chains for each row, so that one need not wait for the other.
        let mut totals = [own[0], own[1], own[2], own[3]];
        for n in 4..N / 2 {
            Gpu::unroll();
            totals[n % 4] = op(totals[n % 4], own[n]);
        }
        let across = |total: S| {
            let total = op(total, kc.shuffle_xor(total, 1));
            op(total, kc.shuffle_xor(total, 2))
        };
        Rows([across(op(totals[0], totals[1])), across(op(totals[2], totals[3]))])
    }

    pub(super) fn own<'a>(&self) -> &'a mut [S] {
        Gpu::elements(self)
    }

    fn place(kc: &KernelContext, n: usize) -> [usize; 2] {
        [kc.lane_id() / 4 + n / 2 % 2 * 8, n / 4 * 8 + kc.lane_id() % 4 * 2 + n % 2]
    }

    fn store_each<T>(
        &self,
        kc: &KernelContext,
        to: &mut [T],
        size: [usize; 2],
        start: [usize; 2],
        convert: impl Fn(S) -> T,
    ) {
        for n in 0..N / 2 {
            Gpu::unroll();
            let [row, column] = Self::place(kc, n);
            let (row, column) = (start[0] + row, start[1] + column);
            if row < size[0] && column < size[1] {
                to[row * size[1] + column] = convert(self.own()[n]);
            }
        }
    }
}

#[builtin]
impl<const N: usize> Accumulator<f32, N> {
    /// Its numbers, rounded, as the left factor of another product.
    pub fn to_left<H: Half>(&self) -> Left<H, N> {
        let left = Gpu::blank::<Left<H, N>>();
        for n in 0..N / 4 {
            Gpu::unroll();
            left.words()[n] = self.pair::<H>(n);
        }
        left
    }

    /// As [`Self::store`], rounding each number. It is quickest if rows and `start` are multiples of 16 bytes.
    pub fn store_rounded<H: Half>(
        &self,
        kc: &KernelContext,
        to: &mut [H],
        size: [usize; 2],
        start: [usize; 2],
    ) {
        if !(Machine::cuda() && N % 32 == 0 && size[1] % 8 == 0 && start[1] % 8 == 0) {
            return self.store_each(kc, to, size, start, |sum| H::from_f32(sum));
        }
        let lane = kc.lane_id();
        for n in 0..N / 16 {
            Gpu::unroll();
            // The four lanes of a row trade their pairs, so that each has 16 bytes in a row.
            let [a, b, c, d] =
                std::array::from_fn(|block| self.pair::<H>(n / 2 * 8 + 2 * block + n % 2));
            let trade = |low: u32, high: u32, bit: usize| {
                let got = kc.shuffle_xor(if lane & bit == 0 { high } else { low }, bit);
                if lane & bit == 0 { (low, got) } else { (got, high) }
            };
            let ((a, b), (c, d)) = (trade(a, b, 1), trade(c, d, 1));
            let ((a, c), (b, d)) = (trade(a, c, 2), trade(b, d, 2));
            let (row, piece) =
                (start[0] + lane / 4 + n % 2 * 8, start[1] / 8 + n / 2 * 4 + lane % 4);
            if row < size[0] && piece < size[1] / 8 {
                // Multiplying last shows the alignment.
                let (place, words) =
                    (&mut to[(row * (size[1] / 8) + piece) * 8..][..8], [a, b, c, d]);
                for part in 0..8 {
                    place[part] = H::of_word(words[part / 2] >> (part % 2 * 16));
                }
            }
        }
    }

    fn pair<H: Half>(&self, n: usize) -> u32 {
        Gpu::pair::<H>(self.own()[2 * n], self.own()[2 * n + 1])
    }
}
