// The tests of the cases' `tensors/fragments.rs` that need internals, or one built-in backend.

#[test]
fn fragments_become_the_instructions_of_sm_80() {
    fn code<T: Exact, const K: usize, const SIDE: usize>(architecture: &'static str) -> String
    where
        T::Sum: Exactly,
    {
        crate::harness::ptx_for(architecture, |accelerator| {
            let (a, mut c) = (accelerator.zeros(16 * K)?, accelerator.zeros(256)?);
            let call = from_tiles::with::<T, K, SIDE, false>(&a, &a, &mut c);
            accelerator.dispatch_kernel(NDRange::groups(1, WARP), call)
        })
    }
    for (ptx, shape) in [
        (code::<f16, 32, 64>("sm_80"), "m16n8k16.row.col.f32.f16.f16.f32"),
        (code::<bf16, 32, 64>("sm_80"), "m16n8k16.row.col.f32.bf16.bf16.f32"),
        (code::<f32, 16, 32>("sm_80"), "m16n8k8.row.col.f32.tf32.tf32.f32"),
        (code::<i8, 64, 128>("sm_80"), "m16n8k32.row.col.s32.s8.s8.s32"),
    ] {
        assert_eq!(ptx.matches(&format!("mma.sync.aligned.{shape}")).count(), 4, "{ptx}");
        assert!(ptx.contains("ldmatrix") && !ptx.contains(".local"), "{ptx}");
    }
    assert!(!code::<f16, 32, 64>("sm_75").contains("mma.sync"));
}

#[test]
fn only_a_warp_that_may_lose_a_lane_votes_before_it_multiplies() {
    for (len, votes) in [(255, 1), (256, 0)] {
        let ptx = crate::harness::ptx_for("sm_80", |accelerator| with_right_of(accelerator, len));
        assert_eq!(ptx.matches("vote.sync.ballot").count(), votes, "{ptx}");
    }
}
