// The tests of the cases' `groups/rounds.rs` that need internals, or one built-in backend.

#[test]
fn only_a_kernel_that_needs_them_gets_unaligned_barriers() {
    use crate::harness::ptx;

    #[kernel]
    fn level(kc: &KernelContext, rounds: usize, out: &mut [u32]) {
        for _ in 0..rounds {
            out[kc.local_id().x] += 1;
            kc.barrier();
        }
    }
    let range = NDRange::groups(1, 64);
    let staggered = ptx(|a| a.dispatch_kernel(range, staggered::with(2, &mut a.zeros(64)?)));
    let level = ptx(|a| a.dispatch_kernel(range, level::with(2, &mut a.zeros(64)?)));
    assert!(staggered.contains("barrier.sync") && !staggered.contains("bar.sync"), "{staggered}");
    assert!(level.contains("bar.sync") && !level.contains("barrier.sync"), "{level}");
}
