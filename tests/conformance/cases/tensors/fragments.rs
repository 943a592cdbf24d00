//! A warp's products, and what it does with their sums.

use trilby::{bf16, f16, matrix::*, prelude::*};

use super::{Exact, compiled, in_groups, product, whole};
use crate::harness::{fault, output, tensor_test};

crate::harness::internal!("tensors_fragments.rs");

const WARP: usize = 32;

/// `c` is 16 × 16, and gets `a × b` added.
#[kernel]
fn from_buffers<T: Factor, const K: usize>(kc: &KernelContext, a: &[T], b: &[T], c: &mut [T::Sum]) {
    let left = Left::<T, K>::from_fn(kc, |[row, column]| a[row * K + column]);
    let right = Right::<T, K, 16>::from_fn(kc, |[row, column]| b[row * 16 + column]);
    let mut sums = Accumulator::<T::Sum, 16>::load(kc, c, [16, 16], [0, 0]);
    sums.add_product(kc, &left, &right);
    sums.store(kc, c, [16, 16], [0, 0]);
}

/// The same, by way of the far corners of tiles of `SIDE` × `SIDE`.
#[kernel]
fn from_tiles<T: Factor, const K: usize, const SIDE: usize, const BY_COLUMNS: bool>(
    kc: &KernelContext,
    a: &[T],
    b: &[T],
    c: &mut [T::Sum],
) {
    let [left, right] = kc.shared::<[Tile<T, SIDE, SIDE, BY_COLUMNS>; 2]>();
    for at in (kc.lane_id()..16 * K).step_by(WARP) {
        left.set([SIDE - 16 + at / K, SIDE - K + at % K], a[at]);
        right.set([SIDE - K + at / 16, SIDE - 16 + at % 16], b[at]);
    }
    kc.barrier();
    let mut sums = Accumulator::<T::Sum, 16>::load(kc, c, [16, 16], [0, 0]);
    let left = Left::<T, K>::load(kc, left, [SIDE - 16, SIDE - K]);
    sums.add_product(kc, &left, &Right::load(kc, right, [SIDE - K, SIDE - 16]));
    sums.store(kc, c, [16, 16], [0, 0]);
}

fn multiplies<T: Exact, const K: usize, const SIDE: usize>(most: i32)
where
    T::Sum: Exactly,
{
    let (a, b) = (whole::<T>(1, 16 * K, most), whole::<T>(2, 16 * K, most));
    let start = Vec::from_iter((0..256).map(T::Sum::of));
    let sums = product(&a, &b, [16, K, 16]).into_iter().zip(0..);
    let expected = Vec::from_iter(sums.map(|(sum, start)| T::Sum::of(sum as i32 + start)));
    let test = |ways: std::ops::Range<usize>, accelerator: &Accelerator| {
        let (a, b) = (accelerator.buffer(&a)?, accelerator.buffer(&b)?);
        for way in ways {
            let mut c = accelerator.buffer(&start)?;
            let call = match way {
                0 => from_buffers::with::<T, K>(&a, &b, &mut c),
                1 => from_tiles::with::<T, K, SIDE, false>(&a, &b, &mut c),
                _ => from_tiles::with::<T, K, SIDE, true>(&a, &b, &mut c),
            };
            accelerator.dispatch_kernel(NDRange::groups(1, WARP), call)?;
            assert_eq!(c.to_vec()?, expected, "in way {way}");
        }
        Ok(())
    };
    in_groups(|accelerator| test(1..2, accelerator));
    compiled(|accelerator| test(0..1, accelerator).and_then(|()| test(2..3, accelerator)));
}

trait Exactly: trilby::bytemuck::Pod + std::fmt::Debug + Send + Sync {
    fn of(number: i32) -> Self;
}

impl Exactly for f32 {
    fn of(number: i32) -> Self {
        number as f32
    }
}

impl Exactly for i32 {
    fn of(number: i32) -> Self {
        number
    }
}

#[tensor_test]
fn a_warp_multiplies_f16() {
    multiplies::<f16, 32, 64>(100);
}

#[tensor_test]
fn a_warp_multiplies_bf16() {
    multiplies::<bf16, 32, 64>(100);
}

#[tensor_test]
fn a_warp_multiplies_tf32() {
    multiplies::<f32, 16, 32>(100);
}

#[tensor_test]
fn a_warp_multiplies_i8() {
    multiplies::<i8, 64, 128>(128);
}

#[tensor_test]
fn tf32_ignores_the_last_13_bits() {
    compiled(|accelerator| {
        let factor = 1.0 + 2f32.powi(-10);
        let a = accelerator.buffer(&[f32::from_bits(factor.to_bits() | 0x1fff); 16 * 16])?;
        let b = accelerator.buffer(&[1.0; 16 * 16])?;
        let range = NDRange::groups(1, WARP);
        let c = output(accelerator, 256, |c| {
            accelerator.dispatch_kernel(range, from_buffers::with::<f32, 16>(&a, &b, c))
        })?;
        assert_eq!(c, [16.0 * factor; 256]);
        Ok(())
    });
}

#[tensor_test]
fn sums_are_mapped_reduced_and_stored_up_to_the_edges() {
    const SIZE: [usize; 2] = [13, 40];
    #[kernel]
    fn centre(kc: &KernelContext, from: &[f32], exact: &mut [f32], rounded: &mut [bf16]) {
        let mut sums = Accumulator::<f32, 64>::load(kc, from, SIZE, [1, 8]);
        sums.map(kc, |sum, [row, column]| sum + (row * column % 7) as f32);
        let most = sums.reduce_rows(kc, |a, b| a.max(b));
        let total = sums.reduce_rows(kc, |a, b| a + b).map(|total| total / 64.0);
        sums.map_rows(most.zip(total, |most, total| most + total), |sum, row| sum - row);
        sums.store(kc, exact, SIZE, [1, 8]);
        sums.store_rounded(kc, rounded, SIZE, [1, 8]);
    }
    let (from, mut expected) = (whole::<f32>(3, 13 * 40, 50), [0.0; 13 * 40]);
    for row in 0..12 {
        let at = |column: usize| (row + 1) * 40 + column + 8;
        let loaded = |column| if column < 32 { from[at(column)] } else { 0.0 };
        let sums = Vec::from_iter((0..64).map(|column| loaded(column) + (row * column % 7) as f32));
        let shift = sums.iter().copied().fold(f32::MIN, f32::max) + sums.iter().sum::<f32>() / 64.0;
        (0..32).for_each(|column| expected[at(column)] = sums[column] - shift);
    }
    in_groups(|accelerator| {
        let (mut exact, mut rounded) = (accelerator.zeros(520)?, accelerator.zeros(520)?);
        let from = accelerator.buffer(&from)?;
        accelerator.dispatch_kernel(
            NDRange::groups(1, WARP),
            centre::with(&from, &mut exact, &mut rounded),
        )?;
        assert_eq!(exact.to_vec()?, expected);
        assert_eq!(rounded.to_vec()?, expected.map(bf16::from_f32));
        Ok(())
    });
}

#[tensor_test]
fn a_fragment_outside_its_tile_is_a_fault() {
    #[kernel]
    fn stray(kc: &KernelContext, row: usize, out: &mut [f32]) {
        let tile = kc.shared::<Tile<f16, 16, 64>>();
        let mut sums = Accumulator::<f32, 16>::filled(0.0);
        sums.add_product(
            kc,
            &Left::<f16, 16>::load(kc, tile, [row, 0]),
            &Right::load(kc, tile, [0, 0]),
        );
        sums.store(kc, out, [16, 16], [0, 0]);
    }
    super::checked_and_compiled(|accelerator| {
        for row in [8, 16, usize::MAX - 15] {
            let mut out = accelerator.zeros(256)?;
            let ran =
                accelerator.dispatch_kernel(NDRange::groups(1, WARP), stray::with(row, &mut out));
            let text = fault(accelerator, ran).to_string();
            assert!(text.contains("inside its tile") && text.contains("fragments.rs"), "{text}");
        }
        Ok(())
    });
}

/// Multiplies with a right factor of `len` elements, where 256 are needed.
fn with_right_of(accelerator: &Accelerator, len: usize) -> trilby::Result<()> {
    let (a, mut c) = (accelerator.zeros::<f16>(256)?, accelerator.zeros(256)?);
    let call = from_buffers::with::<f16, 16>(&a, a.slice(..len), &mut c);
    accelerator.dispatch_kernel(NDRange::groups(1, WARP), call)
}

#[tensor_test]
fn a_warp_that_has_lost_a_lane_reports_its_fault_and_does_not_multiply() {
    super::checked_and_compiled(|accelerator| {
        let text = fault(accelerator, with_right_of(accelerator, 255)).to_string();
        assert!(text.contains("the length is 255 but the index is 255"), "{text}");
        Ok(())
    });
}
