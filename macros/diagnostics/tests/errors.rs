//! What cannot run on a device is a compile error at its place. `TRYBUILD=overwrite` refreshes them.

#[test]
fn errors_point_at_the_source() {
    trybuild::TestCases::new().compile_fail("tests/errors/*.rs");
}
