// The tests of the cases' `warps.rs` that need internals, or one built-in backend.

use trilby::FaultKind;

use crate::harness::{fault, on};

#[test]
fn half_a_warp_at_a_shuffle_is_a_fault_on_the_host() {
    #[kernel]
    fn half(kc: &KernelContext) {
        if kc.lane_id() < 16 {
            kc.shuffle(1u32, 0);
        }
        kc.barrier();
    }
    on([Backend::Interpreter, Backend::Cpu], |a| {
        assert_eq!(
            fault(a, a.dispatch_kernel(NDRange::groups(1, 32), half::with())).kind(),
            FaultKind::DivergentWarp
        );
        Ok(())
    });
}
