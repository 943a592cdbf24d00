// The tests of the cases' `groups/invalid.rs` that need internals, or one built-in backend.

use crate::harness::assert_error;

#[test]
fn the_host_prints_valid_values() {
    #[kernel]
    fn show(#[shared] cells: &mut [Cell], numbers: &[u32]) {
        panic!("{:?} before {numbers:?}", cells[0]);
    }
    in_narrow_lanes(|a| {
        a.dispatch_kernel(NDRange::groups(1, 32), litter::with(2048, 200, &mut a.zeros(32)?))?;
        let shown =
            a.dispatch_kernel(NDRange::groups(1, 32), show::with(32, &a.buffer(&[u32::MAX, 7])?));
        assert_error(shown, &["Cell { flags: [", "} before [4294967295, 7]"]);
        Ok(())
    });
}

#[test]
fn group_memory_holds_no_empty_enum_and_no_reference() {
    #[derive(Clone, Copy, DeviceType)]
    enum Never {}

    #[kernel]
    fn declared(kc: &KernelContext) {
        match *kc.shared::<Never>() {}
    }
    #[kernel]
    fn added(#[shared] _all: &mut [(u8, Option<Never>)]) {}
    #[kernel]
    fn text(kc: &KernelContext) {
        kc.shared::<[Option<&str>; 2]>();
    }
    assert_error(declared::model(), &["group memory cannot hold an enum that has no variants"]);
    assert_error(added::model(), &["group memory cannot hold an enum that has no variants"]);
    assert_error(text::model(), &["group memory cannot hold references"]);
}
