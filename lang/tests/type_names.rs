//! What reflection reads from the names of types.

use std::any::{type_name, type_name_of_val};

use trilby_lang::{
    __private::{
        KnownTypes, Shape,
        paths::{anonymous, is_standard, last_name},
    },
    DeviceType, Dim3,
};

#[test]
fn a_closure_loses_its_path() {
    let name = "a::S<<b::T<u8> as c::U>::f<fn() -> u8, (x::{{closure}}, u8)>::{{closure}}::{{closure}}, &mut g::{{closure}}>";
    assert_eq!(anonymous(name), "a::S<closure, &mut closure>");
}

#[test]
fn a_name_gives_the_type_once_its_structs_are_known() {
    type Sample<'a> = Result<(&'a mut [[u8; 2]], (), (&'a str,)), Option<Dim3>>;
    let mut known = KnownTypes::default();
    assert!(known.named(type_name::<Sample<'_>>()).is_none());
    known.learn(&<&[Dim3]>::ty());
    assert!(known.named(type_name::<Sample<'_>>()) == Some(Sample::ty()));
}

#[test]
fn a_function_tells_its_crate() {
    assert!(is_standard(type_name_of_val(&f32::abs)));
    assert!(is_standard(type_name_of_val(&<Option<rustc_hash::FxHasher>>::default)));
    assert!(!is_standard(type_name_of_val(&rustc_hash::FxHasher::with_seed)));
    assert!(!is_standard("<core::option::Option<u8> as user::Trait<core::X>>::method"));
}

#[test]
fn a_constructor_tells_its_name() {
    assert_eq!(last_name(type_name_of_val(&Some::<Result<u8, fn() -> u8>>)), "Some");
    assert_eq!(last_name(type_name_of_val(&Err::<Option<u8>, u8>)), "Err");
}

#[test]
fn shapes_follow_the_type() {
    let parts = |Shape { depth, unique, wide, core }| (depth, unique, wide, core);
    assert_eq!(parts(Shape::of::<u128>()), (0, false, false, "u128"));
    assert_eq!(parts(Shape::of::<&mut [f32]>()), (1, true, true, "[f32]"));
    assert_eq!(parts(Shape::of::<&'static [f32; 4]>()), (1, false, false, "[f32; 4]"));
    assert_eq!(parts(Shape::of::<&&mut [u8]>()), (2, false, false, "[u8]"));
}
