//! What compiles but cannot be translated is an error at its line, and never runs as something else.

// The cases are about these.
#![allow(
    clippy::derive_ord_xor_partial_ord,
    clippy::op_ref,
    clippy::needless_borrow,
    clippy::wrong_self_convention
)]

use std::marker::PhantomData;

use std::ops::{Index, IndexMut};

use trilby::prelude::*;

use crate::harness::assert_error;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
struct Metres(u32);

impl Metres {
    fn min(self, _: Self) -> Self {
        self
    }
}

#[derive(Default, DeviceType)]
struct Slot<T>(Option<T>);

impl Default for Slot<Metres> {
    fn default() -> Self {
        Self(Some(Metres(1)))
    }
}

#[derive(DeviceType)]
struct Plain;

#[derive(Clone, PartialEq, DeviceType)]
struct Tagged<T>(u32, PhantomData<T>);

impl Clone for Tagged<Plain> {
    fn clone(&self) -> Self {
        Self(9, PhantomData)
    }
}

impl PartialEq for Tagged<Plain> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Wrapper(u32, Metres);

impl PartialEq for Wrapper {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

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

#[device]
fn inner_field(metres: impl std::ops::Deref<Target = Metres>) -> u32 {
    metres.0
}

#[device]
fn in_metres(length: impl Into<Metres>) -> Metres {
    length.into()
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

#[device]
#[derive(PartialEq, Eq, PartialOrd, DeviceType)]
struct Ticket(u32);

impl Default for Ticket {
    fn default() -> Self {
        Self(std::process::id())
    }
}

impl Clone for Ticket {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

impl Ord for Ticket {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialEq<&Ticket> for Ticket {
    fn eq(&self, _: &&Ticket) -> bool {
        false
    }
}

#[device]
impl Index<usize> for Ticket {
    type Output = u32;
    fn index(&self, _: usize) -> &u32 {
        &self.0
    }
}

impl Index<u64> for Ticket {
    type Output = u32;
    fn index(&self, _: u64) -> &u32 {
        &7
    }
}

impl IndexMut<usize> for Ticket {
    fn index_mut(&mut self, _: usize) -> &mut u32 {
        &mut self.0
    }
}

#[derive(Clone, Copy, Default, DeviceType)]
struct Square(u32);

impl Square {
    const fn default() -> Self {
        Self(3)
    }

    fn area(&self) -> u32 {
        self.0 * self.0
    }

    fn weight(self) -> u32 {
        self.0
    }
}

#[derive(DeviceType)]
struct Boxed<T>(T);

impl Boxed<u32> {
    fn area(&self) -> u32 {
        self.0
    }
}

#[device]
trait Shape {
    fn area(&self) -> u32 {
        0
    }
}

#[device]
impl Shape for Square {}

#[device]
impl<T> Shape for Boxed<T> {}

#[device]
trait Polyfill: Copy {
    fn weight(self) -> u32 {
        0
    }

    fn escape_ascii(self) -> Self {
        self
    }

    fn is_aligned(self) -> bool {
        false
    }
}

#[device]
impl<T: Copy> Polyfill for T {}

#[device]
trait ByValue: Sized {
    fn as_ptr_range(self) -> bool {
        false
    }

    fn volume(self) -> u32 {
        0
    }
}

#[derive(DeviceType)]
struct Cube<T>(T);

#[rustfmt::skip]
impl<T> Cube<T> {
    fn r#volume(&self) -> u32 {
        1
    }
}

impl Metres {
    fn volume(&self) -> u32 {
        1
    }
}

type Borrowed<'a> = &'a Metres;

#[device]
impl ByValue for &[u32] {}

#[device]
impl ByValue for Borrowed<'_> {}

#[device]
impl<T> ByValue for &Cube<T> {}

#[device]
impl<T> Index<usize> for Cube<T> {
    type Output = T;
    fn index(&self, _: usize) -> &T {
        &self.0
    }
}

#[device]
impl<T> IndexMut<usize> for Cube<T> {
    fn index_mut(&mut self, _: usize) -> &mut T {
        &mut self.0
    }
}

impl Index<usize> for &Ticket {
    type Output = u32;
    fn index(&self, _: usize) -> &u32 {
        &7
    }
}

#[device]
fn first(all: impl Index<usize, Output = u32>) -> u32 {
    all[0]
}

mod hidden {
    use trilby::prelude::*;

    #[derive(DeviceType)]
    pub struct Inner {
        pub len: u32,
    }

    #[derive(DeviceType)]
    pub struct Outer {
        len: u32,
        inner: Inner,
    }

    impl std::ops::Deref for Outer {
        type Target = Inner;
        fn deref(&self) -> &Inner {
            &self.inner
        }
    }

    #[device]
    pub fn outer() -> Outer {
        Outer { len: 1, inner: Inner { len: 2 } }
    }
}

#[derive(DeviceType)]
struct Countdown(u32);

#[device]
impl Iterator for Countdown {
    type Item = u32;
    fn next(&mut self) -> Option<u32> {
        self.0 = self.0.checked_sub(1)?;
        Some(self.0)
    }
}

impl ExactSizeIterator for Countdown {}

impl IntoIterator for &Countdown {
    type Item = u32;
    type IntoIter = std::ops::Range<u32>;
    fn into_iter(self) -> Self::IntoIter {
        0..self.0
    }
}

impl Countdown {
    fn count(self) -> usize {
        7
    }
}

impl Iterator for Boxed<u8> {
    type Item = u32;
    fn next(&mut self) -> Option<u32> {
        None
    }
}

impl From<u32> for Metres {
    fn from(_: u32) -> Self {
        Self(7)
    }
}

impl std::iter::Sum<u32> for Metres {
    fn sum<I: Iterator<Item = u32>>(_: I) -> Self {
        Self(7)
    }
}

#[device]
trait Height {
    fn height(&self) -> &u32 {
        &0
    }
}

#[device]
impl<T> Height for T {}

#[device]
impl FromIterator<u32> for Metres {
    fn from_iter<I: IntoIterator<Item = u32>>(_: I) -> Self {
        Self(1)
    }
}

impl FromIterator<i32> for Metres {
    fn from_iter<I: IntoIterator<Item = i32>>(_: I) -> Self {
        Self(2)
    }
}

mod derived {
    use derive_getters::Getters;
    use trilby::prelude::*;

    #[derive(Clone, Copy, DeviceType, Getters)]
    pub struct Plain {
        pub height: u32,
    }

    #[derive(Clone, Copy, DeviceType, Getters)]
    pub struct Generic<T> {
        pub other: T,
    }

    #[derive(Clone, Copy, DeviceType, Getters)]
    pub struct Harmless {
        pub other: u32,
    }
}

#[test]
fn a_derive_that_adds_no_such_method_hides_nothing() {
    #[kernel]
    fn case(out: &mut [u32]) {
        out[0] = derived::Harmless { other: 1 }.height()
            + Height::height(&derived::Generic { other: 1u32 });
    }
    case::model().expect("rustc shows that the trait's method is meant");
}

#[test]
fn a_contexts_own_method_hides_a_traits() {
    #[device]
    trait Blanket {
        fn to_dot(&self) -> u32 {
            1
        }
    }

    #[device]
    impl<T> Blanket for T {}

    #[compute]
    fn case(cc: &ComputeContext) -> trilby::Result<()> {
        let _ = cc.to_dot();
        Ok(())
    }
    assert_error(case::model(), &["inherent method of"]);
}

#[allow(non_snake_case)]
fn Doubled(x: u32) -> Option<u32> {
    Some(2 * x)
}

mod beside_an_operator {
    use trilby::prelude::*;

    pub trait Own {
        fn shl(self, count: u32) -> u32;
    }

    impl Own for u32 {
        fn shl(self, _: u32) -> u32 {
            7
        }
    }

    #[device]
    pub fn shifted(x: u32) -> u32 {
        x.shl(1u32)
    }

    mod elsewhere {
        #[allow(unused_imports)]
        use std::ops::Shl;
    }
}

#[derive(DeviceType)]
struct Aged(u32);

#[device]
impl Clone for Aged {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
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

refused! {
    a_local_function_that_hides_a_device_one: |kc| scale(1) => "needs `#[device]`";
    an_unmarked_method_with_a_standard_name: |kc| Metres(2).min(Metres(1)).0 => "inherent method of `Metres`";
    an_unmarked_operator: |kc| (Wrapper(1, Metres(2)) == Wrapper(2, Metres(1))) as u32 => "`#[device] impl`";
    a_coercion_through_deref: |kc| { let wrapper = Wrapper(1, Metres(2)); length(&wrapper) } => "`Deref`";
    an_unmarked_default: |kc| Ticket::default().0 => "no `Default` for `Ticket`";
    a_default_that_the_derive_leaves_open: |kc| Slot::<Metres>::default().0.is_some() as u32 => "needs that of `Metres`";
    a_clone_that_the_derive_leaves_open: |kc| Some(Tagged::<Plain>(1, PhantomData)).clone().unwrap().0 => "needs that of `Plain`";
    a_comparison_that_the_derive_leaves_open: |kc| (Tagged::<Plain>(1, PhantomData) == Tagged(2, PhantomData)) as u32 => "needs that of `Plain`";
    an_unmarked_clone: |kc| Ticket(1).clone().0 => "no `Clone` for `Ticket`";
    an_unmarked_ord: |kc| [Ticket(1), Ticket(2)].into_iter().max().unwrap().0 => "no such operator";
    an_unmarked_index_mut: |kc| { let mut ticket = Ticket(1); ticket[0] = 2; ticket.0 } => "`IndexMut`";
    an_unmarked_index_by_another_integer: |kc| Ticket(1)[0u64] => "cannot index";
    an_unmarked_comparison_with_a_reference: |kc| (Ticket(1) == &Ticket(1)) as u32 => "no such operator";
    an_unmarked_function_that_hides_a_derived_one: |kc| Square::default().0 => "Square::default` needs";
    an_unmarked_method_that_hides_a_default: |kc| Square(2).area() => "inherent method of `Square`";
    an_unmarked_method_that_hides_a_blanket_one: |kc| Square(2).weight() => "inherent method of `Square`";
    an_unmarked_method_of_one_instance: |kc| Boxed(2u32).area() => "inherent method of `Boxed`";
    a_standard_method_that_device_code_lacks: |kc| { let _ = 1u8.escape_ascii(); 0 } => "inherent method of `u8`";
    a_method_of_a_pointer_that_device_code_lacks: |kc| [1u32].as_ptr().is_aligned() as u32 => "inherent method of";
    a_standard_method_beside_an_impl_for_a_reference: |kc| { let _ = (&[1u32][..]).as_ptr_range(); 0 } => "inherent method of `[u32]`";
    an_unmarked_method_beside_an_impl_for_an_aliased_reference: |kc| (&Metres(1)).volume() => "inherent method of `Metres`";
    a_raw_method_beside_a_generic_impl_for_a_reference: |kc| (&Cube(1)).volume() => "inherent method of `Cube`";
    an_unmarked_index_of_a_reference: |kc| (&Ticket(1))[0] => "cannot index a `&Ticket`";
    an_index_of_a_reference_in_generic_code: |kc| { let ticket = &Ticket(1); first(ticket) } => "cannot index a `&Ticket`";
    a_reborrow_of_an_unknown_kind: |kc| { let mut x = 1; *Boxed::<&mut u32>(Cube(&mut x)[0]).0 } => "write `&*` or `&mut *`";
    a_private_field_before_a_deref: |kc| hidden::outer().len => "the `Deref` of `Outer`";
    a_field_behind_the_deref_of_a_type_parameter: |kc| inner_field(Wrapper(1, Metres(2))) => "write `*`";
    an_unmarked_conversion_through_a_bound: |kc| in_metres(3u32).0 => "no `From<u32>` for";
    a_literal_whose_default_type_has_an_unmarked_collection: |kc| Metres::from_iter(0..3).0 => "no `FromIterator<i32>` for";
    an_unmarked_sum: |kc| (0..3u32).sum::<Metres>().0 => "no `Sum<u32>` for";
    a_method_that_another_crate_derives: |kc| *derived::Plain { height: 1 }.height() => "inherent method of `Plain`";
    any_method_of_a_generic_type_with_such_a_derive: |kc| *derived::Generic { other: 1u32 }.height() => "by its path";
    an_unmarked_iterator: |kc| Boxed(1u8).map(|n| n + 1).sum() => "no `Iterator` for `Boxed`";
    an_unmarked_method_that_hides_an_iterators: |kc| Countdown(3).count() as u32 => "inherent method of `Countdown`";
    an_unmarked_length_of_an_iterator: |kc| Countdown(3).len() as u32 => "no `ExactSizeIterator` for `Countdown`";
    an_inexact_size_hint: |kc| (0..3).filter(|it| *it > 1).size_hint().0 as u32 => "does not know the `size_hint`";
    a_repeated_value_with_its_own_clone: |kc| std::iter::repeat_n(Aged(0), 3).last().unwrap().0 => "use `repeat_with";
    a_table_of_pointers: |kc| const { [u32::count_ones as fn(u32) -> u32] }[0](1) => "`fn` pointer in a constant";
    a_reference_with_an_iterator_of_its_own: |kc| (0..2).chain(&Countdown(3)).sum() => "`IntoIterator` for `Countdown`";
    an_unmarked_conversion_of_an_error: |kc| (|| Ok::<u32, Metres>(Err::<u32, u32>(1)? + 1))().unwrap_or(0) => "`impl From` that needs";
    a_function_that_is_spelled_as_a_constructor: |kc| Some(1).and_then(Doubled).unwrap() => "wrap it in a closure";
    an_unmarked_method_that_is_spelled_as_an_operators: |kc| beside_an_operator::shifted(1) => "an import of that trait";
    group_memory_in_a_helper: |kc| tile(kc) => "kernel's own body";
    group_memory_in_a_loop: |kc| loop { if *kc.shared::<bool>() { break 1; } } => "outside loops";
}
