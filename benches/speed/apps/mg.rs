//! NAS MG: four V-cycles on a periodic grid without ghost cells. Level `k` has a side of `2 << k`.

use rayon::prelude::*;
use trilby::prelude::*;

use super::harness::*;
use crate::{
    agreement::Agreement,
    gpu::Source,
    kernels::simulations::{MODULUS, MULTIPLIER},
};

const A: [f64; 4] = [-8.0 / 3.0, 0.0, 1.0 / 6.0, 1.0 / 12.0];
const SMOOTHER: [f64; 4] = [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0];
const RESTRICTION: [f64; 4] = [0.5, 0.25, 0.125, 0.0625];

/// The weights are for the centre, faces, edges and corners.
#[device]
fn stencil(weights: [f64; 4], u: View<&[f64], 3>, at: [usize; 3]) -> f64 {
    weighted(weights, u.shape()[0], at, |at| u[at])
}

#[device]
fn weighted<U: Fn([usize; 3]) -> f64>(weights: [f64; 4], n: usize, at: [usize; 3], u: U) -> f64 {
    let [zs, ys, xs] =
        at.map(|i| [if i == 0 { n - 1 } else { i - 1 }, i, if i == n - 1 { 0 } else { i + 1 }]);
    let mut sums = [0.0; 4];
    for k in 0..3usize {
        for j in 0..3usize {
            for i in 0..3usize {
                sums[k.abs_diff(1) + j.abs_diff(1) + i.abs_diff(1)] += u([zs[k], ys[j], xs[i]]);
            }
        }
    }
    weights.iter().zip(sums).filter(|(w, _)| **w != 0.0).map(|(w, sum)| w * sum).sum()
}

#[device]
fn interpolated(coarse: View<&[f64], 3>, at: [usize; 3]) -> f64 {
    let m = coarse.shape()[0];
    let [zs, ys, xs] = at.map(|i| [if i == 0 { m - 1 } else { (i - 1) / 2 }, i / 2]);
    let mut sum = 0.0;
    for z in zs {
        for y in ys {
            for x in xs {
                sum += coarse[[z, y, x]];
            }
        }
    }
    0.125 * sum
}

#[device]
fn here(kc: &KernelContext) -> [usize; 3] {
    let id = kc.global_id();
    [id.z, id.y, id.x]
}

#[kernel]
fn mg_residual(
    kc: &KernelContext,
    u: View<&[f64], 3>,
    v: View<&[f64], 3>,
    mut r: View<&mut [f64], 3>,
) {
    r[here(kc)] = v[here(kc)] - stencil(A, u, here(kc));
}

#[kernel]
fn mg_residual_in_place(kc: &KernelContext, u: View<&[f64], 3>, mut r: View<&mut [f64], 3>) {
    r[here(kc)] -= stencil(A, u, here(kc));
}

#[kernel]
fn mg_smooth(kc: &KernelContext, r: View<&[f64], 3>, mut u: View<&mut [f64], 3>) {
    u[here(kc)] += stencil(SMOOTHER, r, here(kc));
}

#[kernel]
fn mg_restrict(kc: &KernelContext, fine: View<&[f64], 3>, mut coarse: View<&mut [f64], 3>) {
    coarse[here(kc)] = stencil(RESTRICTION, fine, here(kc).map(|i| 2 * i + 1));
}

#[kernel]
fn mg_prolong(kc: &KernelContext, coarse: View<&[f64], 3>, mut fine: View<&mut [f64], 3>) {
    fine[here(kc)] += interpolated(coarse, here(kc));
}

fn cube(level: usize) -> [usize; 3] {
    [2 << level; 3]
}

fn points(level: usize) -> usize {
    8 << (3 * level)
}

/// The result is the last residual.
pub struct Multigrid {
    top: usize,
    v: Vec<f64>,
}

impl App for Multigrid {
    const SOURCE: Source = source!("mg");
    const TWIN_RULE: Agreement = Agreement::DoublesWithin(1e-9);

    /// -1 at the ten least and +1 at the ten greatest of NAS's random numbers.
    fn new(size: Size) -> Self {
        let (top, mut x) = (size.pick(6, 7), 314_159_265u64);
        let mut field = Vec::from_iter((0..points(top)).map(|i| {
            x = x.wrapping_mul(MULTIPLIER) % MODULUS;
            (x, i)
        }));
        let (n, mut v) = (field.len(), vec![0.0; field.len()]);
        for &(_, i) in &*field.select_nth_unstable(10).0 {
            v[i] = -1.0;
        }
        for &(_, i) in &*field.select_nth_unstable(n - 11).2 {
            v[i] = 1.0;
        }
        Self { top, v }
    }

    fn title(&self) -> String {
        format!("NAS MG, {}³, 4 cycles", 2 << self.top)
    }

    fn trilby(&self, a: &Accelerator) -> trilby::Result<impl Version> {
        let (top, v) = (self.top, a.buffer(&self.v)?);
        let levels = || (0..=top).map(|k| a.zeros(points(k))).collect::<trilby::Result<Vec<_>>>();
        Ok(version(
            [levels()?, levels()?],
            move |[u, r]| solve(a, &v, u, r),
            move |[_, r]| r[top].read().map(words),
        ))
    }

    fn rayon(&self) -> impl Version {
        loops(
            [(); 2].map(|()| Vec::from_iter((0..=self.top).map(|k| vec![0.0; points(k)]))),
            |[u, r]| solve_on_host(&self.v, u, r),
            |[_, r]| words(&r[self.top]),
        )
    }

    fn twin(&self) -> Vec<Operand<'_>> {
        let (coarse, fine) = ((0..self.top).map(points).sum(), points(self.top));
        let arrays = [coarse, coarse, fine, fine].map(zeros::<f64>);
        [number(self.top), input(&self.v)].into_iter().chain(arrays).collect()
    }
}

fn solve(
    a: &Accelerator,
    v: &Buffer<f64>,
    u: &mut [Buffer<f64>],
    r: &mut [Buffer<f64>],
) -> trilby::Result<()> {
    let (top, range) = (u.len() - 1, |k| NDRange::new(cube(k)));
    let residual = |u: &Buffer<f64>, r: &mut Buffer<f64>| {
        let call = mg_residual::with(u.view(cube(top)), v.view(cube(top)), r.view_mut(cube(top)));
        a.dispatch_kernel(range(top), call)
    };
    u[top].fill(0.0)?;
    residual(&u[top], &mut r[top])?;
    for _ in 0..4 {
        for k in (1..=top).rev() {
            let (fine, coarse) = with_coarser(r, k);
            let call = mg_restrict::with(fine.view(cube(k)), coarse.view_mut(cube(k - 1)));
            a.dispatch_kernel(range(k - 1), call)?;
        }
        for k in 0..=top {
            if k < top {
                u[k].fill(0.0)?;
            }
            if k > 0 {
                let (fine, coarse) = with_coarser(u, k);
                let call = mg_prolong::with(coarse.view(cube(k - 1)), fine.view_mut(cube(k)));
                a.dispatch_kernel(range(k), call)?;
                if k == top {
                    residual(&u[k], &mut r[k])?;
                } else {
                    let call =
                        mg_residual_in_place::with(u[k].view(cube(k)), r[k].view_mut(cube(k)));
                    a.dispatch_kernel(range(k), call)?;
                }
            }
            let call = mg_smooth::with(r[k].view(cube(k)), u[k].view_mut(cube(k)));
            a.dispatch_kernel(range(k), call)?;
        }
        residual(&u[top], &mut r[top])?;
    }
    Ok(())
}

/// Level `k`, and the one below it.
fn with_coarser<T>(levels: &mut [T], k: usize) -> (&mut T, &mut T) {
    levels.get_disjoint_mut([k, k - 1]).expect("both are levels").into()
}

/// Calls [`each`] with a closure that is inlined, and so built for the host's vector extensions.
macro_rules! each_point {
    ($level:expr, $out:expr, |$at:pat_param, $point:ident| $work:expr) => {
        each(
            $level,
            $out,
            #[inline(always)]
            |$at, $point| $work,
        )
    };
}

/// The rayon loops have plain slices, and share no code with the kernels.
fn solve_on_host(v: &[f64], u: &mut [Vec<f64>], r: &mut [Vec<f64>]) {
    let (top, n) = (u.len() - 1, 1 << u.len());
    let residual = |u: &[f64], r: &mut [f64]| {
        each_point!(top, r, |[z, y, x], r| *r = v[(z * n + y) * n + x] - plain(A, u, n, [z, y, x]))
    };
    u[top].fill(0.0);
    residual(&u[top], &mut r[top]);
    for _ in 0..4 {
        for k in (1..=top).rev() {
            let (fine, coarse) = with_coarser(r, k);
            each_point!(k - 1, coarse, |[z, y, x], out| *out =
                plain(RESTRICTION, fine, 2 << k, [2 * z + 1, 2 * y + 1, 2 * x + 1]));
        }
        for k in 0..=top {
            if k < top {
                u[k].fill(0.0);
            }
            if k > 0 {
                let ((fine, coarse), m) = (with_coarser(u, k), 1 << k);
                let pair = |i: usize| [if i == 0 { m - 1 } else { (i - 1) / 2 }, i / 2];
                each_point!(k, fine, |[z, y, x], out| {
                    let mut sum = 0.0;
                    for &z in &pair(z) {
                        for &y in &pair(y) {
                            for &x in &pair(x) {
                                sum += coarse[(z * m + y) * m + x];
                            }
                        }
                    }
                    *out += 0.125 * sum;
                });
                if k == top {
                    residual(&u[k], &mut r[k])
                } else {
                    each_point!(k, &mut r[k], |at, out| *out -= plain(A, &u[k], 2 << k, at))
                }
            }
            each_point!(k, &mut u[k], |at, out| *out += plain(SMOOTHER, &r[k], 2 << k, at));
        }
        residual(&u[top], &mut r[top]);
    }
}

fn each(k: usize, out: &mut [f64], f: impl Fn([usize; 3], &mut f64) + Sync) {
    let n = 2 << k;
    out.par_chunks_mut(n).enumerate().with_min_len(32).for_each(|(row, out)| {
        let (z, y) = (row / n, row % n);
        for_host!(for (x, out) in out.iter_mut().enumerate() {
            f([z, y, x], out);
        })
    });
}

#[inline(always)]
fn plain(weights: [f64; 4], u: &[f64], n: usize, [z, y, x]: [usize; 3]) -> f64 {
    let around =
        |i: usize| [if i == 0 { n - 1 } else { i - 1 }, i, if i == n - 1 { 0 } else { i + 1 }];
    let (zs, ys, xs, mut sums) = (around(z), around(y), around(x), [0.0; 4]);
    for k in 0..3usize {
        for j in 0..3usize {
            let row = &u[(zs[k] * n + ys[j]) * n..][..n];
            for i in 0..3usize {
                sums[k.abs_diff(1) + j.abs_diff(1) + i.abs_diff(1)] += row[xs[i]];
            }
        }
    }
    weights.iter().zip(sums).filter(|(w, _)| **w != 0.0).map(|(w, sum)| w * sum).sum()
}
