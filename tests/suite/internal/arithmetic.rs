// The tests of the cases' `arithmetic.rs` that need internals, or one built-in backend.

#[test]
fn the_low_bits_of_a_float_are_split_off_in_ptx() {
    let ptx = crate::harness::ptx(|a| store_low_bits(a).map(drop));
    let narrowed: &[&str] = match crate::harness::gpu_generators()[0] {
        trilby::CodeGenerator::Ptx => &["], %rb", "], %rs", "st.global.u32"],
        _ => &[", part0; }"],
    };
    assert_eq!(narrowed.iter().flat_map(|store| ptx.matches(store)).count(), 5, "{ptx}");
}
