// The tests of the cases' `arithmetic.rs` that need internals, or one built-in backend.

#[test]
fn the_low_bits_of_a_float_are_split_off_in_ptx() {
    let ptx = crate::harness::ptx(|a| store_low_bits(a).map(drop));
    assert_eq!(ptx.matches(", part0; }").count(), 5, "{ptx}");
}
