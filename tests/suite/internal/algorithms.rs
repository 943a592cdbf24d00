// The tests of the cases' `algorithms.rs` that need internals, or one built-in backend.

use crate::harness::{gpu, skip};

#[test]
fn a_gpu_takes_more_than_2_to_the_32_elements() {
    const LEN: usize = (1 << 32) + 5000;

    /// Each `u32` once, and then the greatest again.
    #[kernel]
    fn scramble(kc: &KernelContext, keys: &mut [u32]) {
        let i = kc.global_id().x;
        keys[i] =
            if i < 5000 { u32::MAX } else { (i as u32 ^ i as u32 >> 13).wrapping_mul(0x9e37_79b9) };
    }

    #[kernel]
    fn counts_up(kc: &KernelContext, values: &[u32], most: usize) {
        assert_eq!(values[kc.global_id().x], kc.global_id().x.min(most) as u32);
    }

    let run = |a: &Accelerator| {
        let (all, mut data, mut sums) = (NDRange::new(LEN), a.zeros(LEN)?, a.zeros(LEN)?);
        data.fill(1u32)?;
        assert_eq!(reduce(a, &data, Sum)?, 5000);
        assert_eq!(output(a, 2, |counts| histogram(a, &data, counts, ByValue))?, [0, LEN as u64]);
        exclusive_scan(a, &data, &mut sums, Sum)?;
        a.dispatch_kernel(all, counts_up::with(&sums, LEN))?;
        drop(sums);

        a.dispatch_kernel(all, scramble::with(&mut data))?;
        sort(a, &mut data)?;
        a.dispatch_kernel(all, counts_up::with(&data, u32::MAX as usize))?;

        let (m, n, product) = (1 << 22 | 1, 1 << 10, data.cast_mut::<f32>()?);
        let (x, y) = (fractions(m), fractions(n));
        matmul(a, &a.buffer(&x)?, &a.buffer(&y)?, product.slice_mut(..m * n), [m, 1, n])?;
        assert_eq!(product.get(m * n - 1)?, x[m - 1] * y[n - 1]);
        Ok(())
    };
    on(gpu(), |a| match run(a) {
        Err(error @ trilby::Error::OutOfMemory { .. }) => {
            skip("on the GPU", error);
            Ok(())
        }
        outcome => outcome,
    });
}

#[test]
fn lengths_that_do_not_fit_are_errors_that_change_nothing() {
    on([Backend::Cpu], |a| {
        let (mut three, mut two) = (a.buffer(&[3.0f32, 2.0, 1.0])?, a.buffer(&[5.0f32, 4.0])?);
        assert_error(reduce_into(a, &three, &mut two, Sum), &["`output` of length 1", "has 2"]);
        assert_error(inclusive_scan(a, &three, &mut two, Sum), &["inclusive_scan", "length 3"]);
        assert_error(exclusive_scan(a, &two, &mut three, Sum), &["exclusive_scan", "length 2"]);
        let (large, mut out) = (a.zeros::<[u64; 17]>(1)?, a.zeros(1)?);
        assert_error(inclusive_scan(a, &large, &mut out, Compose), &["128 bytes, not 136"]);
        assert_error(sort_by_key(a, &mut three, &mut two), &["`values` of length 3", "has 2"]);
        assert_error(matmul(a, &three, &three, &mut two, [1, 3, 2]), &["`b`", "3 × 2", "has 3"]);
        assert_error(matmul(a, &three, &three, &mut two, [1 << 63, 2, 1]), &["`a`", "× 2"]);
        assert_eq!((three.to_vec()?, two.to_vec()?), (vec![3.0, 2.0, 1.0], vec![5.0, 4.0]));
        Ok(())
    });
}
