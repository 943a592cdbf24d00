//! The product of two matrices of halves, on tensor cores.
//!
//! Each group stays on its multiprocessor and computes one block of the result after another. One warp
//! copies slabs of both operands into a ring of stages, and each other team multiplies 64 rows of the
//! block. A sum takes its products in the same order in every shape of block, so tuning changes no bit.

use std::any::type_name;

use bytemuck::Pod;

use super::{check_matrix, is_gpu};
use crate::{Error, Result, matrix::*, prelude::*};

/// How much of `k` a slab covers.
const DEPTH: usize = 64;
/// The rows of a team's product.
const ROWS: usize = 64;
/// Blocks are taken down a band of this many, so that those in work share their operands in the cache.
const BAND: usize = 16;
/// Lines of a multiple of this many halves can be copied in bulk.
const PIECE: usize = 8;

/// A matrix in a buffer, and the order of its elements there.
#[derive(Clone, Copy, Debug)]
pub enum Stored<'a, T> {
    /// Row after row.
    ByRows(&'a BufferSlice<T>),
    /// Column after column, which is the transpose of a matrix that is stored by rows.
    ByColumns(&'a BufferSlice<T>),
}

/// What [`half_matmul_with`] does to each sum before it rounds and stores it.
///
/// Mark your `impl` with `#[device]`.
#[device]
pub trait Epilogue<X>: DeviceType + Copy {
    /// The result's element at `[row, column]`. It may be asked for more than once.
    fn finish(self, sum: f32, place: [usize; 2], extra: &[X]) -> f32;
}

#[derive(Clone, Copy, DeviceType)]
struct Unchanged;

#[device]
impl<X> Epilogue<X> for Unchanged {
    fn finish(self, sum: f32, _place: [usize; 2], _extra: &[X]) -> f32 {
        sum
    }
}

/// Sets `c` to the product of `a` and `b`, summed in `f32`. `a` is `m` × `k`, `b` is `k` × `n`, and `c` is
/// `m` × `n`, stored by rows.
pub fn half_matmul<H: Half>(
    accelerator: &Accelerator,
    a: Stored<'_, H>,
    b: Stored<'_, H>,
    c: &mut BufferSlice<H>,
    sizes: [usize; 3],
) -> Result<()> {
    half_matmul_with(accelerator, a, b, c, sizes, Unchanged, a.buffer())
}

/// As [`half_matmul`], with an `epilogue` in the same kernel, which can read `extra`.
pub fn half_matmul_with<
    H: Half,
    X: DeviceType + Pod + Send + Sync,
    E: Epilogue<X> + Send + Sync,
>(
    accelerator: &Accelerator,
    a: Stored<'_, H>,
    b: Stored<'_, H>,
    c: &mut BufferSlice<H>,
    [m, k, n]: [usize; 3],
    epilogue: E,
    extra: &BufferSlice<X>,
) -> Result<()> {
    check_matrix("half_matmul", "a", a.buffer().len(), &[m, k])?;
    check_matrix("half_matmul", "b", b.buffer().len(), &[k, n])?;
    check_matrix("half_matmul", "c", c.len(), &[m, n])?;
    if c.is_empty() {
        return Ok(());
    }
    let ((copy_of_a, a_size), (copy_of_b, b_size)) =
        (a.padded(accelerator, [m, k])?, b.padded(accelerator, [k, n])?);
    let product = Product {
        accelerator,
        a: (copy_of_a.as_deref().unwrap_or(a.buffer()), a_size),
        b: (copy_of_b.as_deref().unwrap_or(b.buffer()), b_size),
        size: [m, n],
        epilogue,
        extra,
    };
    match (a, b) {
        (Stored::ByRows(_), Stored::ByRows(_)) => product.run::<false, false>(c),
        (Stored::ByRows(_), Stored::ByColumns(_)) => product.run::<false, true>(c),
        (Stored::ByColumns(_), Stored::ByRows(_)) => product.run::<true, false>(c),
        (Stored::ByColumns(_), Stored::ByColumns(_)) => product.run::<true, true>(c),
    }
}

impl<'a, H: Half> Stored<'a, H> {
    fn buffer(self) -> &'a BufferSlice<H> {
        let (Self::ByRows(buffer) | Self::ByColumns(buffer)) = self;
        buffer
    }

    /// Unless its lines are whole, aligned pieces: a copy in which zeros make them so. And the size then.
    fn padded(
        self,
        accelerator: &Accelerator,
        mut size: [usize; 2],
    ) -> Result<(Option<Buffer<H>>, [usize; 2])> {
        let along = usize::from(matches!(self, Self::ByRows(_)));
        let (lines, length) = (size[1 - along], size[along]);
        let start = self.buffer().untyped().bytes().start / size_of::<H>();

        if length.is_multiple_of(PIECE) && start.is_multiple_of(PIECE) {
            return Ok((None, size));
        }
        size[along] = length.next_multiple_of(PIECE);
        let mut copy = accelerator.zeros(lines * size[along])?;
        let range = NDRange::new(copy.len() / PIECE);
        accelerator.dispatch_kernel(
            range,
            pad::with(self.buffer().cast()?, length, size[along] / PIECE, copy.cast_mut()?),
        )?;
        Ok((Some(copy), size))
    }
}

/// It is written so that no check is left, since the product would have to look for its fault.
#[kernel]
fn pad(kc: &KernelContext, from: &[u16], length: usize, pieces: usize, to: &mut [u16]) {
    let piece = kc.global_id().x;
    let (line, start) = (piece / pieces * length, piece % pieces * PIECE);
    let elements: [u16; PIECE] = std::array::from_fn(|n| match from.get(line + start + n) {
        Some(element) if start + n < length => *element,
        _ => 0,
    });
    to[piece * PIECE..][..PIECE].copy_from_slice(&elements);
}

/// For a GPU that has too little group memory for any of the variants that are tuned.
pub(super) fn or_if_refused(tuned: Result<()>, smaller: impl FnOnce() -> Result<()>) -> Result<()> {
    match tuned {
        Err(Error::Refused { .. }) => smaller(),
        outcome => outcome,
    }
}

/// The rows and columns of a block. The tuner chooses among them.
#[derive(Clone, Copy, Debug)]
enum Block {
    Of128By256,
    Of128By128,
    Of64By128,
    Of64By64,
}

struct Product<'a, H, X, E> {
    accelerator: &'a Accelerator,
    a: (&'a BufferSlice<H>, [usize; 2]),
    b: (&'a BufferSlice<H>, [usize; 2]),
    size: [usize; 2],
    epilogue: E,
    extra: &'a BufferSlice<X>,
}

impl<H: Half, X: DeviceType + Pod + Send + Sync, E: Epilogue<X> + Send + Sync>
    Product<'_, H, X, E>
{
    fn run<const A: bool, const B: bool>(&self, c: &mut BufferSlice<H>) -> Result<()> {
        let in_48_kib = |c: &mut _| self.dispatch::<A, B, 1, 64, 2>(c, 1);
        if !is_gpu(self.accelerator) {
            return in_48_kib(c);
        }
        let mut run = |block: &Block| match block {
            Block::Of128By256 => self.dispatch::<A, B, 2, 256, 4>(c, 1),
            Block::Of128By128 => self.dispatch::<A, B, 2, 128, 5>(c, 1),
            Block::Of64By128 => self.dispatch::<A, B, 1, 128, 4>(c, 2),
            Block::Of64By64 => self.dispatch::<A, B, 1, 64, 6>(c, 2),
        };
        let blocks = [Block::Of128By256, Block::Of128By128, Block::Of64By128, Block::Of64By64];
        let name = format!("{}, by columns {A} and {B}", type_name::<Self>());
        let shape = [self.size[0], self.a.1[1], self.size[1]];
        let best = self.accelerator.tune(&name, &shape, &blocks, &mut run);
        or_if_refused(best.and_then(run), || in_48_kib(c))
    }

    /// `crowd` says how many of these groups fit a multiprocessor.
    fn dispatch<
        const A: bool,
        const B: bool,
        const TEAMS: usize,
        const N: usize,
        const STAGES: usize,
    >(
        &self,
        c: &mut BufferSlice<H>,
        crowd: usize,
    ) -> Result<()> {
        let Self {
            accelerator,
            a: (a, [a_rows, a_columns]),
            b: (b, [b_rows, b_columns]),
            size: [m, n],
            ..
        } = *self;
        let blocks = m.div_ceil(TEAMS * ROWS) * n.div_ceil(N);
        // Groups stay and take one block after another, if it is known how many the device holds.
        let resident = accelerator.backend().cores().map_or(blocks, |cores| crowd * cores);
        let range = NDRange::groups(blocks.min(resident), (TEAMS + 1) * TEAM);
        let call = multiply_halves::with::<H, X, E, A, B, TEAMS, N, STAGES>(
            a,
            a_rows,
            a_columns,
            b,
            b_rows,
            b_columns,
            c,
            m,
            n,
            self.epilogue,
            self.extra,
        );
        accelerator.dispatch_kernel(range, call)
    }
}

/// `A` and `B` say which operands are stored by columns. Their sizes include any padding.
#[kernel]
#[allow(clippy::too_many_arguments)]
fn multiply_halves<
    H: Half,
    X: DeviceType + Pod + Send + Sync,
    E: Epilogue<X> + Send + Sync,
    const A: bool,
    const B: bool,
    const TEAMS: usize,
    const N: usize,
    const STAGES: usize,
>(
    kc: &KernelContext,
    a: &[H],
    a_rows: usize,
    a_columns: usize,
    b: &[H],
    b_rows: usize,
    b_columns: usize,
    c: &mut [H],
    m: usize,
    n: usize,
    epilogue: E,
    extra: &[X],
) {
    let slabs = a_columns.div_ceil(DEPTH);
    let a = Matrix::<H, A>::new(a, [a_rows, a_columns]);
    let b = Matrix::<H, B>::new(b, [b_rows, b_columns]);
    let left = kc.shared::<[[Tile<H, ROWS, DEPTH, A>; TEAMS]; STAGES]>();
    let right = kc.shared::<[Tile<H, DEPTH, N, B>; STAGES]>();
    let ring = Pipeline::new(kc, kc.shared::<Signals<STAGES>>(), 4 * TEAMS);

    let (down, across) = (m.div_ceil(TEAMS * ROWS), n.div_ceil(N));
    let blocks = || (kc.group_id().x..down * across).step_by(kc.group_count().x);
    let corner = |block: usize| {
        let (first, within) = (block / (BAND * across) * BAND, block % (BAND * across));
        let height = BAND.min(down - first);
        [(first + within % height) * (TEAMS * ROWS), within / height * N]
    };
    kc.in_roles(
        (ring, left, right),
        |(mut ring, left, right)| {
            for block in blocks() {
                let [top, side] = corner(block);
                for slab in 0..slabs {
                    let stage = ring.acquire(kc);
                    for team in 0..TEAMS {
                        ring.copy(kc, &mut left[stage][team], a, [top + team * ROWS, slab * DEPTH]);
                    }
                    ring.copy(kc, &mut right[stage], b, [slab * DEPTH, side]);
                    ring.commit(kc);
                }
            }
        },
        |(mut ring, left, right), team| {
            for block in blocks() {
                let [top, side] = corner(block);
                let mut sums = Accumulator::<f32, N>::filled(0.0);
                for _ in 0..slabs {
                    let stage = ring.wait(kc);
                    sums.add_tile_by_tile(kc, &left[stage][team], &right[stage]);
                    ring.release(kc);
                }
                let top = top + team * ROWS + kc.row_in_team();
                // Past the edges it finishes the last row and column again, which needs no branch.
                sums.map(kc, |sum, [row, column]| {
                    epilogue.finish(
                        sum,
                        [(top + row).min(m - 1), (side + column).min(n - 1)],
                        extra,
                    )
                });
                sums.store_rounded(kc, c, [m, n], [top, side]);
            }
        },
    );
}
