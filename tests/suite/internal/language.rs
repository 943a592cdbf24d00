// The tests of the cases' `language.rs` that need internals, or one built-in backend.

#[test]
fn aligned_values_move_in_one_instruction() {
    let ptx = crate::harness::ptx(|a| {
        a.dispatch_kernel(NDRange::new(1), double_four::with(&a.zeros(1)?, &mut a.zeros(1)?))
    });
    assert_eq!(
        ptx.lines()
            .filter(|line| line.contains(".global.")
                && [".v4.b32", ".v4.u32", ".v2.b64"].iter().any(|wide| line.contains(wide)))
            .count(),
        2,
        "{ptx}"
    );
}
