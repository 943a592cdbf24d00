//! Trilby beside other crates' memory, numbers and executors.

#[cfg(feature = "ndarray")]
mod arrays;
mod awaiting;
#[cfg(feature = "num-complex")]
mod complex;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda;
mod vecs;

use trilby::prelude::*;

#[kernel]
pub fn double(kc: &KernelContext, data: &mut [u32]) {
    data[kc.global_id().x] *= 2;
}
