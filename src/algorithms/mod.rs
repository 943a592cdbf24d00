//! Tuned kernels for common jobs, written in the same safe Rust as yours.
//!
#![doc = include_str!("../../docs/algorithms.md")]
// Plain indices show the pattern of accesses, and their constant bounds let loops be unrolled.
#![allow(clippy::needless_range_loop)]

mod histogram;
mod matmul;
mod operation;
mod reduce;
mod scan;
mod sort;

pub use histogram::{Binning, ByValue, Even, histogram};
pub use matmul::matmul;
pub use operation::{Max, Min, Operation, Sum};
pub use reduce::{reduce, reduce_into};
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{Key, sort, sort_by_key};

use crate::{Error, Result};

/// The number of work-items in a warp.
const LANES: usize = trilby_ir::WARP_SIZE as usize;

/// Refuses to run `algorithm` unless its argument `name` has the `wanted` length.
fn check_len(algorithm: &str, name: &str, len: usize, wanted: usize) -> Result<()> {
    if len == wanted {
        return Ok(());
    }
    Err(Error::Buffer(format!("`{algorithm}` needs `{name}` of length {wanted}, but it has {len}")))
}
