//! The tests that every backend of Trilby passes. [`tests!`] runs them on a backend of your own.
//!
//! The cases are ordinary `#[test]` functions in the folder `cases`, and are compiled in the test program that includes
//! them. They use only what `trilby` documents, and ask that program's module `harness` for accelerators. There are two
//! such modules with the same items: this package's `harness.rs` gives one backend, and that of Trilby's own suite gives
//! every built-in one.

pub mod support;

// For rustfmt, which follows no macro.
#[cfg(false)]
#[path = "../cases/mod.rs"]
mod cases;
#[cfg(false)]
#[path = "../harness.rs"]
mod harness;

include!(concat!(env!("OUT_DIR"), "/include.rs"));

#[doc(hidden)]
pub use trilby_conformance_macros::ignored_test;

/// Declares a `#[test]` for each case, such as `cases::faults::an_index_out_of_bounds_says_everything`.
///
/// Call it at the root of a test program, where it adds the modules `cases` and `harness`. Its argument makes a new
/// accelerator from an [`AcceleratorBuilder`](trilby::AcceleratorBuilder):
///
/// ```ignore
/// trilby_conformance::tests!(|builder| builder.build_with(MyBackend::new()));
/// ```
///
/// After it, `without = [warps, tensors]` has the cases that need those reported as ignored. `[tensors]` leaves out only
/// the second kind. Tensors need warps, so `[warps]` leaves out both.
///
/// The cases compare kernels with the same code on the host, which must wrap as kernels do. So `Cargo.toml` needs:
///
/// ```toml
/// [profile.dev.package.my-backend]
/// overflow-checks = false
/// ```
#[macro_export]
macro_rules! tests {
    ($build:expr $(, without = [])? $(,)?) => {
        $crate::tests!(@with $build, ::core::prelude::v1::test, ::core::prelude::v1::test);
    };
    ($build:expr, without = [tensors] $(,)?) => {
        $crate::tests!(@with $build, ::core::prelude::v1::test, $crate::ignored_test);
    };
    ($build:expr, without = [$(tensors,)? warps $(, tensors)?] $(,)?) => {
        $crate::tests!(@with $build, $crate::ignored_test, $crate::ignored_test);
    };
    (@with $build:expr, $warp_test:path, $tensor_test:path) => {
        const BUILD_SUBJECT: fn(::trilby::AcceleratorBuilder) -> ::trilby::Accelerator = $build;

        #[allow(unused, clippy::all)]
        mod harness {
            pub use $crate::support::*;
            pub use $tensor_test as tensor_test;
            pub use $warp_test as warp_test;

            $crate::__include!(harness);
        }

        #[allow(unused, clippy::all)]
        mod cases {
            $crate::__include!(cases);
        }
    };
}
