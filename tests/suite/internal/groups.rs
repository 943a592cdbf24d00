// The tests of the cases' `groups.rs` that need internals, or one built-in backend.

use crate::harness::NATIVE;

#[test]
fn the_interpreter_reports_unwritten_group_memory() {
    #[kernel]
    fn gap(kc: &KernelContext, out: &mut [u32]) {
        let (slots, lane) = (kc.shared::<[u32; 4]>(), kc.local_id().x);
        if lane != 2 {
            slots[lane] = 1;
        }
        kc.barrier();
        out[lane] = slots[(lane + 1) % 4];
    }
    on([Backend::Interpreter, Backend::Debug(LowerToSsaAndMapPtrs)], |a| {
        let fault = fault(a, a.dispatch_kernel(NDRange::groups(1, 4), gap::with(&mut a.zeros(4)?)));
        assert_eq!((fault.kind(), fault.work_item()), (FaultKind::Uninitialised, [1, 0, 0]));
        Ok(())
    });
}

#[test]
fn native_mode_refuses_cooperation() {
    on([NATIVE], |a| {
        let mut out = a.buffer(&[7, 7])?;
        assert_error(
            a.dispatch_kernel(NDRange::groups(1, 2), ends::with::<2>(&mut out)),
            &["barriers", "Native"],
        );
        assert_eq!(out.to_vec()?, [7, 7]);
        Ok(())
    });
}
