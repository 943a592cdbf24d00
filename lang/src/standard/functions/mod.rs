//! The siblings of free functions, shaped as `#[device]` shapes a user's, in modules that are named like the originals'.

#![allow(missing_docs)]

mod casts;
mod sources;

pub use casts::bytemuck;
pub use sources::iter;
use trilby_ir::{BinaryOp, Scalar};
use trilby_macros::standard;

use super::emit;
use crate::{
    reflect::Place,
    reinterpret,
    source::Intrinsic,
    types::{device_type::Element, ty::Ty},
};

/// Those that Trilby's prelude exports, so that they are found where a glob has brought the function.
pub mod prelude {
    pub use super::{
        array::from_fn,
        atomic::fence,
        cmp::{max, min},
        hint::spin_loop,
        machine::ptx,
        mem::{replace, size_of, swap},
        plain_data::reinterpret,
    };
}

#[rustfmt::skip]
#[standard(std::cmp)]
pub mod cmp {
    use std::cmp::Ordering;

    pub fn min<T: Ord>(a: T, b: T) -> T { T::min(a, b) }
    pub fn max<T: Ord>(a: T, b: T) -> T { T::max(a, b) }
    pub fn min_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T { if compare(&a, &b).is_gt() { b } else { a } }
    pub fn max_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T { if compare(&a, &b).is_gt() { a } else { b } }
    pub fn min_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T { if key(&b) < key(&a) { b } else { a } }
    pub fn max_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T { if key(&b) < key(&a) { a } else { b } }
}

#[rustfmt::skip]
#[standard(std::mem)]
pub mod mem {
    use super::{emit, layout_of_referent, number};
    use crate::{reflect::Operand, reinterpret, standard::Reflected, types::device_type::Element};

    #[intrinsic(emit(|e, arguments| {
        let (a, b) = (e.deref(&arguments[0].clone().into())?, e.deref(&arguments[1].clone().into())?);
        let (from_a, from_b) = (e.read(&a), e.take(&b));
        e.write(&a, from_b).and_then(|()| e.write(&b, from_a)).map(|()| Operand::unit())
    }))]
    pub fn swap<T>(a: &mut T, b: &mut T);
    #[intrinsic(emit(|e, arguments| {
        let place = e.deref(&arguments[0].clone().into())?;
        let old = e.read(&place);
        e.write(&place, arguments[1].clone()).map(|()| old)
    }))]
    pub fn replace<T>(place: &mut T, new: T) -> T;
    #[intrinsic(number(std::mem::size_of::<T>()))]
    pub fn size_of<T>() -> usize;
    #[intrinsic(number(std::mem::align_of::<T>()))]
    pub fn align_of<T>() -> usize;
    #[intrinsic(layout_of_referent(false))]
    pub fn size_of_val<T: ?Sized>(value: &T) -> usize;
    #[intrinsic(layout_of_referent(true))]
    pub fn align_of_val<T: ?Sized>(value: &T) -> usize;
    #[intrinsic(emit(|e, arguments| e.deref(&arguments[0].clone().into()).and_then(|it| e.discriminant(&it))))]
    pub fn discriminant<T>(value: &T) -> std::mem::Discriminant<T>;

    pub fn needs_drop<T: ?Sized>() -> bool { const { std::mem::needs_drop::<T>() } }
    pub fn take<T: Default>(place: &mut T) -> T { let new = Reflected::default_like(&*place); std::mem::replace(place, new) }
    pub fn drop<T>(_value: T) {}
    pub fn forget<T>(_value: T) {}
    pub unsafe fn zeroed<T: Element>() -> T { reinterpret(0u8) }
    pub unsafe fn transmute_copy<T: Element, U: Element>(value: &T) -> U { reinterpret(*value) }
}

/// Has the sibling of `mem::transmute`, which generic code cannot name and no pointer can hold.
pub enum Transmute {}

#[standard]
impl Transmute {
    pub unsafe fn transmute<T: Element, U: Element>(value: T) -> U {
        reinterpret(value)
    }
}

#[standard(std::array)]
pub mod array {
    #[intrinsic(super::single(true))]
    pub fn from_ref<T>(value: &T) -> &[T; 1];
    #[intrinsic(super::single(true))]
    pub fn from_mut<T>(value: &mut T) -> &mut [T; 1];
    #[intrinsic(super::array_from_fn(N))]
    pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(element: F) -> [T; N];

    pub fn repeat<T: Clone, const N: usize>(value: T) -> [T; N] {
        std::array::from_fn(|index| if index + 1 < N { T::clone(&value) } else { value })
    }
}

/// Each works only on a reference, which the call coerces.
#[standard(std::ptr)]
pub mod ptr {
    #[intrinsic(super::read())]
    #[by_reference]
    pub unsafe fn read<T>(from: *const T) -> T;
    #[intrinsic(super::read())]
    #[by_reference]
    pub unsafe fn read_volatile<T>(from: *const T) -> T;
}

#[standard(std::slice)]
pub mod slice {
    #[intrinsic(super::single(false))]
    pub fn from_ref<T>(value: &T) -> &[T];
    #[intrinsic(super::single(false))]
    pub fn from_mut<T>(value: &mut T) -> &mut [T];
}

#[rustfmt::skip]
#[standard(std::str)]
pub mod str {
    pub fn from_utf8(bytes: &[u8]) -> Result<&str, std::str::Utf8Error> { <str>::from_utf8(bytes) }
    pub unsafe fn from_utf8_unchecked(bytes: &[u8]) -> &str { <str>::from_utf8_unchecked(bytes) }
}

#[rustfmt::skip]
#[standard(std::char)]
pub mod char {
    pub fn from_digit(digit: u32, radix: u32) -> Option<char> { <char>::from_digit(digit, radix) }
    pub fn from_u32(code: u32) -> Option<char> { <char>::from_u32(code) }
    pub unsafe fn from_u32_unchecked(code: u32) -> char { <char>::from_u32_unchecked(code) }
}

#[cfg(not(feature = "num-traits"))]
pub mod num_traits {}

#[cfg(feature = "num-traits")]
#[rustfmt::skip]
#[standard(::num_traits)]
pub mod num_traits {
    use ::num_traits::{CheckedMul, NumCast, One, Signed, Zero};

    use crate::standard::{by_trait::{__NumCast, __One, __Signed, __Zero}, num_traits::__CheckedMul};

    pub fn zero<T: Zero>() -> T { <T as __Zero<T>>::zero() }
    pub fn one<T: One>() -> T { <T as __One<T>>::one() }
    pub fn abs<T: Signed>(value: T) -> T { <T as __Signed<T>>::abs(&value) }
    pub fn signum<T: Signed>(value: T) -> T { <T as __Signed<T>>::signum(&value) }
    pub fn cast<T: NumCast, U: NumCast>(value: T) -> Option<U> { <U as __NumCast>::from(value) }
    pub fn clamp<T: PartialOrd>(value: T, min: T, max: T) -> T { if value < min { min } else if value > max { max } else { value } }
    pub fn clamp_min<T: PartialOrd>(value: T, min: T) -> T { if value < min { min } else { value } }
    pub fn clamp_max<T: PartialOrd>(value: T, max: T) -> T { if value > max { max } else { value } }

    pub fn pow<T: Clone + One>(base: T, exponent: usize) -> T {
        let (mut product, mut square) = (<T as __One<T>>::one(), base);
        for bit in 0..usize::BITS - exponent.leading_zeros() {
            if bit > 0 { square = T::clone(&square) * square }
            if exponent >> bit & 1 == 1 { product = product * T::clone(&square) }
        }
        product
    }

    pub fn checked_pow<T: Clone + One + CheckedMul>(base: T, exponent: usize) -> Option<T> {
        let (mut product, mut square) = (<T as __One<T>>::one(), base);
        for bit in 0..usize::BITS - exponent.leading_zeros() {
            if bit > 0 { square = <T as __CheckedMul<T>>::checked_mul(&square, &square)? }
            if exponent >> bit & 1 == 1 { product = <T as __CheckedMul<T>>::checked_mul(&product, &square)? }
        }
        Some(product)
    }
}

#[standard(std::convert)]
pub mod convert {
    pub fn identity<T>(value: T) -> T {
        value
    }
}

#[rustfmt::skip]
#[standard(std::hint)]
pub mod hint {
    use trilby_ir::OpKind;

    use crate::{reflect::Operand, standard::emit};

    #[intrinsic(emit(|e, _| {
        e.b.effect(OpKind::Poll, &[]);
        Ok(Operand::unit())
    }))]
    pub fn spin_loop();

    pub fn black_box<T>(value: T) -> T { value }
    pub fn cold_path() {}
    pub fn select_unpredictable<T>(condition: bool, then: T, otherwise: T) -> T { if condition { then } else { otherwise } }
    pub unsafe fn assert_unchecked(_condition: bool) {}
    pub unsafe fn unreachable_unchecked() -> ! { unreachable!() }
}

#[standard(std::sync::atomic)]
pub mod atomic {
    #[intrinsic(crate::standard::atomic::fence())]
    pub fn fence(ordering: std::sync::atomic::Ordering);
}

#[standard(crate::machine)]
pub mod machine {
    #[intrinsic(crate::machine::inline_ptx(T::ty()))]
    pub fn ptx<T: crate::DeviceType, Inputs>(text: &'static str, inputs: Inputs) -> T;
}

#[standard(crate::types::plain_data)]
pub mod plain_data {
    use crate::types::{device_type::Element, plain_data::on_device};

    #[intrinsic(on_device(U::ty()))]
    pub fn reinterpret<T: Element, U: Element>(value: T) -> U;
}

fn number(value: usize) -> Intrinsic {
    emit(move |e, _| Ok(e.number(Scalar::U64, value as u128)))
}

/// The size or the alignment of what the argument refers to.
fn layout_of_referent(is_alignment: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let value = e.deref(&arguments[0].clone().into())?;
        let (each, count) = match &value.ty {
            Ty::Slice(element) => (&**element, e.length(&value)?),
            sized => (sized, e.b.u64(1)),
        };
        if !each.is_as_on_host() {
            return e.fail(format!(
                "a `{each}` has another layout on a device; name its type, as in `size_of::<T>()`"
            ));
        }
        let (size, alignment) = each.layout();
        let answer = if is_alignment {
            e.b.u64(alignment)
        } else {
            e.b.binary_with(BinaryOp::Mul, count, size.into())
        };
        Ok(e.scalar(answer))
    })
}

/// What the argument refers to, as a slice or an array of one element.
fn single(is_array: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let slice = e.deref(&arguments[0].clone().into()).map(|value| e.single(&value))?;
        let whole = if is_array { e.first_array(&slice, 1)? } else { slice };
        Ok(e.borrow(&whole))
    })
}

fn read() -> Intrinsic {
    emit(|e, arguments| e.deref(&arguments[0].clone().into()).map(|place| e.read(&place)))
}

fn array_from_fn(len: usize) -> Intrinsic {
    emit(move |e, arguments| {
        let closure = Place::from(arguments[0].clone());
        e.array_from(len as u64, |e, index| e.invoke(&closure, vec![e.scalar(index)]))
    })
}

#[cfg(not(feature = "glam"))]
pub mod glam {}

macro_rules! constructors {
    ($($scalar:ident: $two:ident $vec2:ident, $three:ident $vec3:ident, $four:ident $vec4:ident;)*) => {
        #[cfg(feature = "glam")]
        #[standard(::glam)]
        pub mod glam {
            use ::glam::*;

            $(
                pub fn $two(x: $scalar, y: $scalar) -> $vec2 { $vec2::new(x, y) }
                pub fn $three(x: $scalar, y: $scalar, z: $scalar) -> $vec3 { $vec3::new(x, y, z) }
                pub fn $four(x: $scalar, y: $scalar, z: $scalar, w: $scalar) -> $vec4 { $vec4::new(x, y, z, w) }
            )*
            pub fn vec3a(x: f32, y: f32, z: f32) -> Vec3A { Vec3A::new(x, y, z) }
        }
    };
}
constructors! {
    f32: vec2 Vec2, vec3 Vec3, vec4 Vec4;
    f64: dvec2 DVec2, dvec3 DVec3, dvec4 DVec4;
    i32: ivec2 IVec2, ivec3 IVec3, ivec4 IVec4;
    u32: uvec2 UVec2, uvec3 UVec3, uvec4 UVec4;
}
