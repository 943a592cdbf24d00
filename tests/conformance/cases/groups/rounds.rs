//! Work-items meet at an operation in whichever round of a loop each of them comes to it.

use trilby::{FaultKind, Result, prelude::*};

use crate::harness::{fault, in_groups, in_narrow_lanes, is_grid, output, warp_test};

crate::harness::internal!("groups_rounds.rs");

/// A GPU's variants have their loops unrolled, and the interpreter tells the copies of an op apart.
fn as_written(test: impl Fn(&Accelerator) -> Result<()>) {
    in_groups(|a| if a.name() == "interpreter of variants" { Ok(()) } else { test(a) });
    in_narrow_lanes(test);
}

#[warp_test]
fn lanes_may_reach_a_warp_operation_in_different_rounds() {
    #[kernel]
    fn skipping(kc: &KernelContext, out: &mut [[u32; 2]]) {
        for round in 0..2 {
            if round == kc.lane_id() % 2 {
                out[kc.local_id().x] = [kc.ballot(round == 0), kc.shuffle_xor(round as u32, 1)];
            }
        }
    }
    /// Odd lanes vote once in each outer round, and even ones twice in the first.
    #[kernel]
    fn nested(kc: &KernelContext, out: &mut [[u32; 2]]) {
        let (is_odd, mut votes) = (kc.lane_id() % 2 == 1, 0);
        while votes < 2 {
            for round in 0..2 {
                out[kc.local_id().x][votes] = kc.ballot(round == 0);
                votes += 1;
                if is_odd {
                    break;
                }
            }
        }
    }
    as_written(|a| {
        let range = NDRange::groups(1, 64);
        let skipped = output(a, 64, |out| a.dispatch_kernel(range, skipping::with(out)))?;
        assert_eq!(skipped, [[0x5555_5555, 1], [0x5555_5555, 0]].repeat(32));
        let nested = output(a, 64, |out| a.dispatch_kernel(range, nested::with(out)))?;
        assert_eq!(nested, [[u32::MAX, 0xaaaa_aaaa]; 64]);
        Ok(())
    });
}

#[kernel]
fn staggered(kc: &KernelContext, rounds: usize, out: &mut [u32]) {
    let (tile, own) = (kc.shared::<[u32; 64]>(), kc.local_id().x);
    tile[own] = own as u32;
    #[unroll(2)]
    for round in 0..rounds {
        if round == own % 2 {
            kc.barrier();
            out[own] = tile[63 - own];
        }
    }
}

#[test]
fn work_items_may_reach_a_barrier_in_different_rounds() {
    as_written(|a| {
        let run = |rounds, out: &mut Buffer<u32>| {
            a.dispatch_kernel(NDRange::groups(1, 64), staggered::with(rounds, out))
        };
        assert_eq!(output(a, 64, |out| run(2, out))?, Vec::from_iter((0..64).rev()));
        // A GPU promises nothing if some never come.
        if !is_grid(a) {
            assert_eq!(fault(a, run(1, &mut a.zeros(64)?)).kind(), FaultKind::DivergentBarrier);
        }
        Ok(())
    });
}
