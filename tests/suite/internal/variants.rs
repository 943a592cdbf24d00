// The tests of the cases' `variants/mod.rs` that need internals, or one built-in backend.

#[test]
fn one_element_for_each_work_item_moves_128_bits_for_each_thread() -> Result<()> {
    let a = Accelerator::new(Backend::Cpu)?;
    let (x, mut y) = (a.zeros(1 << 20)?, a.zeros(1 << 20)?);
    let ptx =
        a.inspect(NDRange::new(1 << 20), saxpy::with(2.0, &x, &mut y))?.code(trilby::Level::Ptx)?;
    let wide =
        ["ld.global.nc.v4", "ld.global.v4", "st.global.v4"].map(|op| ptx.matches(op).count());
    assert_eq!(wide, [1; 3], "{ptx}");
    Ok(())
}

#[test]
fn private_arrays_become_values() -> Result<()> {
    for model in [outer_products::model()?, after_branches::model()?] {
        let variant = model.kernel()?.variant(&crate::harness::gpu_target("sm_90"), None, None);
        let text = trilby_lowering::coarsened(&variant, 1).0.to_string();
        assert!(!text.contains("variable"), "{text}");
    }
    Ok(())
}
