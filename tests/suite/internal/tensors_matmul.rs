// The tests of the cases' `tensors/matmul.rs` that need internals, or one built-in backend.

use super::on_gpu;
use crate::harness::on;

#[test]
fn large_products_take_many_turns_of_the_ring() {
    on_gpu(4, |accelerator| {
        check::<bf16>(accelerator, [2304, 520, 2048], [false, true], 0)?;
        check::<bf16>(accelerator, [2177, 333, 2049], [true, false], 0)?;
        check::<f16>(accelerator, [5, 2000, 1000], [false, false], 0)
    });
}

#[test]
fn each_variant_multiplies_a_single_slab() {
    on_gpu(4, |accelerator| check::<f16>(accelerator, [100, 40, 264], [false, false], 0));
}

#[test]
fn a_fault_of_a_lane_or_a_warp_between_two_blocks_does_not_hang() {
    #[derive(Clone, Copy, DeviceType)]
    struct Refuses([usize; 2]);
    #[device]
    impl Epilogue<f16> for Refuses {
        fn finish(self, sum: f32, [row, column]: [usize; 2], _: &[f16]) -> f32 {
            assert!(row < 16 || row >= 16 + self.0[0] || column >= self.0[1], "it refuses");
            sum
        }
    }
    on_gpu(4, |accelerator| {
        let (ones, mut c) =
            (accelerator.buffer(&vec![f16::ONE; 1 << 21])?, accelerator.zeros(1 << 24)?);
        for corner in [[0, 0], [1, 1], [16, 8], [4096, 8], [0, 0]] {
            let (a, sizes) = (Stored::ByRows(&*ones), [4096, 512, 4096]);
            c.fill(f16::ZERO)?;
            let ran = half_matmul_with(accelerator, a, a, &mut c, sizes, Refuses(corner), &ones);
            match ran.and_then(|()| accelerator.synchronize()) {
                ran if corner != [0, 0] => assert_error(ran, &["it refuses"]),
                ran => ran
                    .and_then(|()| c.read())
                    .map(|c| assert!(c.iter().all(|x| x.exact() == 512.0)))?,
            }
        }
        Ok(())
    });
}

#[test]
fn a_wrong_length_is_refused() {
    on([Backend::Interpreter], |accelerator| {
        let (a, mut c) = (accelerator.zeros::<f16>(6)?, accelerator.zeros(4)?);
        let a = Stored::ByRows(&a);
        assert_error(
            half_matmul(accelerator, a, a, &mut c, [2, 3, 3]),
            &["`b` of length 3 × 3, but it has 6"],
        );
        Ok(())
    });
}

#[test]
fn each_architecture_gets_its_own_instructions() {
    let code = |architecture| {
        crate::harness::ptx_for(architecture, |accelerator| {
            let (a, mut c) = (accelerator.zeros::<bf16>(1 << 16)?, accelerator.zeros(1 << 16)?);
            half_matmul(accelerator, Stored::ByRows(&a), Stored::ByRows(&a), &mut c, [256; 3])
        })
    };
    let wanted = [
        ("sm_80", ["mma.sync", "ldmatrix", "cp.async.cg", "mbarrier.test_wait"]),
        ("sm_90", ["wgmma.mma_async", "setmaxnreg", "cp.async.bulk.tensor", "mbarrier.try_wait"]),
    ];
    for (architecture, instructions) in wanted {
        let ptx = code(architecture);
        assert!(
            instructions.iter().all(|name| ptx.contains(name)) && !ptx.contains(".local"),
            "{ptx}"
        );
    }
}
