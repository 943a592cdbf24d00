// The tests of the cases' `faults.rs` that need internals, or one built-in backend.

use crate::harness::on;

#[test]
fn the_interpreter_checks_unchecked_access() {
    #[kernel]
    unsafe fn stray(data: &mut [u32]) {
        // SAFETY: it is not safe, but only the interpreter runs it.
        unsafe { *data.get_unchecked_mut(2) = 1 };
    }
    on([Backend::Interpreter, Backend::Debug(LowerToSsaAndMapPtrs)], |a| {
        let mut data = a.zeros(4)?;
        // SAFETY: the interpreter checks every access.
        let call = unsafe { stray::with(data.slice_mut(..2)) };
        assert_eq!(
            fault(a, a.dispatch_kernel(NDRange::new(1), call)).kind(),
            FaultKind::OutOfBounds
        );
        Ok(())
    });
}
