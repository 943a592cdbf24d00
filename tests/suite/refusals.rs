//! What compiles but cannot be translated is an error at its line, and never runs as something else.

#![allow(non_upper_case_globals)] // One case is about such a constant.

use trilby::prelude::*;

use crate::harness::assert_error;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
struct Metres(u32);

impl Metres {
    fn min(self, _: Self) -> Self {
        self
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Wrapper(u32, Metres);

impl std::ops::Deref for Wrapper {
    type Target = Metres;
    fn deref(&self) -> &Metres {
        &self.1
    }
}

#[device]
fn length(metres: &Metres) -> u32 {
    metres.0
}

mod library {
    #[trilby::device]
    pub fn scale(x: u32) -> u32 {
        x * 2
    }
}
use library::*;

fn scale(x: u32) -> u32 {
    x * 3
}

#[device]
fn tile(kc: &KernelContext) -> u32 {
    *kc.shared::<u32>()
}

macro_rules! refused {
    ($($name:ident: |$kc:ident| $body:expr => $message:literal;)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn case($kc: &KernelContext, out: &mut [u32]) {
                out[$kc.global_id().x] = $body;
            }
            assert_error(case::model(), &["refusals.rs:", $message]);
        }
    )*};
}
const Mile: Metres = Metres(1609);

refused! {
    a_constant_that_is_spelled_like_a_variant: |kc| matches!(Metres(1), Mile) as u32 => "in capitals";
    a_local_function_that_hides_a_device_one: |kc| scale(1) => "needs `#[device]`";
    an_unmarked_method_with_a_standard_name: |kc| Metres(2).min(Metres(1)).0 => "not for `Metres`";
    a_derived_operator: |kc| (Metres(2) == Metres(1)) as u32 => "`#[device] impl`";
    a_coercion_through_deref: |kc| { let wrapper = Wrapper(1, Metres(2)); length(&wrapper) } => "`Deref`";
    group_memory_in_a_helper: |kc| tile(kc) => "kernel's own body";
    group_memory_in_a_loop: |kc| loop { if *kc.shared::<bool>() { break 1; } } => "outside loops";
}
