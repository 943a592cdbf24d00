// The tests of the cases' `atomics.rs` that need internals, or one built-in backend.

#[test]
fn a_float_add_is_one_instruction() {
    #[kernel]
    fn add(single: &[AtomicF32], double: &[AtomicF64]) {
        single[0].fetch_add(1.0, Relaxed);
        double[0].fetch_add(1.0, Relaxed);
    }
    let ptx = crate::harness::ptx(|a| {
        a.dispatch_kernel(NDRange::new(1), add::with(&mut a.zeros(1)?, &mut a.zeros(1)?))
    });
    assert!(
        ptx.contains("global.add.f32") && ptx.contains("global.add.f64") && !ptx.contains("fence"),
        "{ptx}"
    );
}
