//! When a peer's result counts as the same as Trilby's.

use std::fmt::Debug;

use rayon::prelude::*;
use trilby::bytemuck::{Pod, cast_slice};

use crate::Result;

/// How close two results must be.
#[derive(Clone, Copy, Debug)]
pub enum Agreement {
    Bits,
    /// As `f32`, no difference is above this part of the largest magnitude.
    Within(f32),
    /// As [`Self::Within`], but for one element in [`OUTLIER`], where rounding may decide a branch.
    MostlyWithin(f32),
    /// As [`Self::Within`], for `f64`.
    DoublesWithin(f64),
    /// As `f64`, each element differs by at most this part of itself.
    Doubles(f64),
}

const OUTLIER: usize = 10_000;

/// For results that are rounded differently, and for long sums in another order.
pub const ROUNDING: Agreement = Agreement::Within(1e-5);
pub const REORDERED: Agreement = Agreement::Within(1e-4);
/// For the counts and sums of NAS EP.
pub const TOTALS: Agreement = Agreement::Doubles(1e-9);

impl Agreement {
    /// Fails unless two results on the host agree and are not all zeros.
    pub fn check(self, ours: &[u32], theirs: &[u32]) -> Result {
        assert_eq!(ours.len(), theirs.len(), "results have one length");
        if theirs.iter().all(|&word| word == 0) {
            return Err("the peer's result is all zeros".into());
        }
        let difference = match self {
            Self::Bits => first_difference(ours, theirs, |a, b| a == b),
            Self::Within(part) => beyond::<f32>(ours, theirs, part.into(), 0),
            Self::MostlyWithin(part) => {
                beyond::<f32>(ours, theirs, part.into(), ours.len() / OUTLIER)
            }
            Self::DoublesWithin(part) => beyond::<f64>(ours, theirs, part, 0),
            Self::Doubles(part) => {
                first_difference(cast_slice::<_, f64>(ours), cast_slice(theirs), |a, b| {
                    b.is_finite() && (a - b).abs() <= part * b.abs()
                })
            }
        };
        difference.map_or(Ok(()), |difference| Err(format!("{difference}: not {self:?}").into()))
    }
}

/// The first difference above that `part` of the largest magnitude, if more than `allowed` are.
fn beyond<T: Pod + Sync + Debug + Into<f64>>(
    ours: &[u32],
    theirs: &[u32],
    part: f64,
    allowed: usize,
) -> Option<String> {
    let (ours, theirs) = (cast_slice::<_, T>(ours), cast_slice::<_, T>(theirs));
    let largest = theirs.par_iter().map(|&b| b.into().abs()).reduce(|| 0.0, f64::max);
    let agree = |a: T, b: T| b.into().is_finite() && (a.into() - b.into()).abs() <= part * largest;
    let count = ours.par_iter().zip(theirs).filter(|&(&a, &b)| !agree(a, b)).count();
    if count <= allowed {
        return None;
    }
    first_difference(ours, theirs, agree).map(|first| format!("{count} differ; {first}"))
}

fn first_difference<T: Copy + Sync + Debug>(
    ours: &[T],
    theirs: &[T],
    agree: impl Fn(T, T) -> bool + Sync,
) -> Option<String> {
    let at = ours.par_iter().zip(theirs).position_first(|(&a, &b)| !agree(a, b))?;
    Some(format!("element {at} is {:?}, and Trilby's is {:?}", theirs[at], ours[at]))
}
