//! The kernels' computations as plain rayon loops in safe Rust, vectorised only by the compiler.
//!
//! Each loop hands pieces of its data to a function that [`for_host`] builds for the host's vector
//! extensions, as `-C target-cpu=native` would.

/// Defines functions that run the best of three builds: for AVX-512, for AVX2, and for any host.
/// What they call gains from that only if it is inlined.
macro_rules! for_host {
    ($($(#[$doc:meta])* $vis:vis fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) $(-> $result:ty)? $body:block)*) => {$(
        $(#[$doc])*
        $vis fn $name($($parameter: $ty),*) $(-> $result)? {
            #[cfg(target_arch = "x86_64")]
            {
                #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,bmi2")]
                fn avx512($($parameter: $ty),*) $(-> $result)? $body

                #[target_feature(enable = "avx2,fma,bmi2")]
                fn avx2($($parameter: $ty),*) $(-> $result)? $body

                if $crate::cpu::loops::has_avx512() {
                    // SAFETY: the host has its features.
                    return unsafe { avx512($($parameter),*) };
                }
                if $crate::cpu::loops::has_avx2() {
                    // SAFETY: the host has its features.
                    return unsafe { avx2($($parameter),*) };
                }
            }
            $body
        }
    )*};
}

mod elementwise;
mod grids;
mod matmul;
mod reductions;
mod simulations;

pub use elementwise::{black_scholes, copy, saxpy, triad};
pub use grids::{mandelbrot, stencil_2d, stencil_3d, transpose};
pub use matmul::{in_registers, naive, tiled};
pub use reductions::{dot, histogram, scan, softmax, sparse};
pub use simulations::{n_body, nas_ep};

for_host! {
    /// Runs `work`, which is built for the host's vector extensions as far as it is inlined.
    pub fn run_for_host(work: impl FnOnce()) {
        work()
    }
}

/// The elements in a piece of a long array.
const CHUNK: usize = 1 << 14;

#[cfg(target_arch = "x86_64")]
pub fn has_avx2() -> bool {
    use std::is_x86_feature_detected as has;
    has!("avx2") && has!("fma") && has!("bmi2")
}

#[cfg(target_arch = "x86_64")]
pub fn has_avx512() -> bool {
    use std::is_x86_feature_detected as has;
    let has_later_parts = has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
    has_avx2() && has!("avx512f") && has!("avx512cd") && has_later_parts
}
