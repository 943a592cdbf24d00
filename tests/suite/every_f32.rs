//! All 2³² inputs of each function with one argument give the same bits on the GPU and the CPU.

use trilby::prelude::*;

use crate::harness::{gpu, output};

const ITEMS: usize = 1 << 20;

/// One wrong result changes its work-item's digest, since each step is one to one.
#[device]
fn digest(item: u32, function: impl Fn(f32) -> f32) -> u64 {
    let mut digest = 0u64;
    for step in 0..4096 {
        let y = function(f32::from_bits(item / 1024 * (1 << 22) + step * 1024 + item % 1024));
        let bits = if y.is_nan() { u32::MAX } else { y.to_bits() };
        digest = (digest.rotate_left(29) ^ bits as u64) * 0x9e37_79b9_7f4a_7c15;
    }
    digest
}

fn compare(dispatch: impl Fn(&Accelerator, &mut Buffer<u64>) -> trilby::Result<()>) {
    let [on_cpu, on_gpu] = [Backend::Cpu, gpu().expect("there is a GPU")].map(|backend| {
        let accelerator = Accelerator::new(backend).unwrap();
        output(&accelerator, ITEMS, |out| dispatch(&accelerator, out)).unwrap()
    });
    assert!(on_cpu.iter().any(|&digest| digest != on_cpu[0]), "the digests are all alike");
    assert_eq!(on_cpu.iter().zip(&on_gpu).filter(|(own, other)| own != other).count(), 0);
}

macro_rules! functions {
    ($($method:ident)*; $free:ident) => {
        $(functions!(@one $method, |x| x.$method());)*
        functions!(@one $free, |x| trilby::$free(x));
    };
    (@one $name:ident, |$x:ident| $y:expr) => {
        #[test]
        #[ignore = "it takes a GPU, and minutes of a core's time"]
        fn $name() {
            #[kernel]
            #[allow(clippy::redundant_closure)]
            fn digests(kc: &KernelContext, out: &mut [u64]) {
                out[kc.global_id().x] = digest(kc.global_id().x as u32, |$x: f32| $y);
            }
            compare(|a, out| a.dispatch_kernel(NDRange::new(ITEMS), digests::with(out)));
        }
    };
}
functions! {
    exp exp2 exp_m1 ln log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh
    sqrt abs floor ceil trunc round round_ties_even fract recip signum to_radians to_degrees;
    erf
}
