//! The attribute with which `trilby-conformance` leaves a test out.

use proc_macro::TokenStream;

/// Stands for `#[test]` and `#[ignore]` together, so that an import can choose between it and `#[test]`.
#[proc_macro_attribute]
pub fn ignored_test(_: TokenStream, function: TokenStream) -> TokenStream {
    let attributes = r#"#[::core::prelude::v1::test] #[ignore = "the backend leaves it out"]"#;
    let mut test: TokenStream = attributes.parse().expect("the attributes are valid Rust");
    test.extend(function);
    test
}
