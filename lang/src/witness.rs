//! Witnesses: zero-sized values that take on a type in a copy of a body that never runs, and tell it
//! afterwards.

#![allow(missing_docs)]

use std::{any::type_name, marker::PhantomData};

use crate::{
    DeviceType,
    source::{Callee, Describe, Seen, Shape},
};

pub fn diverge() -> ! {
    unreachable!("the copy of a device function is only type-checked")
}

pub fn never<T>() -> T {
    diverge()
}

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// `!`, which stable Rust has no other name for.
pub type Never = <fn() -> ! as Returns>::Output;

/// The one value of a closure type that captures nothing.
pub(crate) fn conjure<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a constant cannot depend on a variable") };
    // SAFETY: the macros give only the types of closures that capture nothing. Such a type has no
    // bytes and one value.
    unsafe { std::mem::zeroed() }
}

pub struct Witness<T: ?Sized>(PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Clone for Witness<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Witness<T> {}

impl<T: ?Sized> Witness<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(PhantomData)
    }

    pub fn see_ref(self, value: &T) -> &T {
        value
    }

    pub fn see_mut(self, value: &mut T) -> &mut T {
        value
    }

    pub fn operands<Operator, R: ?Sized>(self, _: Witness<R>) -> Operands<Operator, T, R> {
        Operands(PhantomData, self, Witness::new())
    }
}

impl<T> Witness<T> {
    pub fn see(self, value: T) -> T {
        value
    }

    pub fn never(self) -> T {
        diverge()
    }

    /// The copy takes the result out of the pair itself, so that rustc can still coerce it.
    pub fn call<R>(self, described: (T, R)) -> (T, R) {
        described
    }

    pub fn evaluate<R>(self, closure: T) -> R
    where
        T: FnOnce() -> R,
    {
        closure()
    }

    pub fn ty(self) -> Seen
    where
        T: DeviceType,
    {
        Seen::Type(T::ty())
    }

    pub fn shape(self) -> Seen {
        Seen::Shape(Shape::of::<T>())
    }

    pub fn constant<R: DeviceType>(self) -> Seen
    where
        T: FnOnce() -> R + Copy,
    {
        Seen::Constant(R::ty(), || conjure::<T>()().to_constant())
    }

    pub fn callee(self) -> Seen
    where
        T: Describe,
    {
        Seen::Callee(Callee::new::<T>())
    }

    pub fn function<Item>(self, _: Witness<Item>) -> Seen
    where
        T: Describe,
    {
        Seen::Function(Callee::new::<T>(), typeid::of::<Item>(), type_name::<Item>())
    }
}

impl<const N: usize> Witness<[(); N]> {
    pub fn repeat<E>(self, _: [(); N], _: E) -> [E; N] {
        diverge()
    }

    pub fn length(self) -> Seen {
        Seen::Length(N as u64)
    }
}

/// What a `#[device] impl` of an operator's trait adds.
pub trait Overload<Operator, Right: ?Sized> {
    fn callee() -> Callee;
}

/// A type for each operator's trait.
pub mod operators {
    macro_rules! operators {
        ($($name:ident)*) => {$(pub enum $name {})*};
    }
    operators! {
        Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not PartialEq PartialOrd AddAssign SubAssign
        MulAssign DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign
    }
}

/// The operands of an operator. On `&&Operands`, method lookup tries the three traits below in turn.
pub struct Operands<Operator, L: ?Sized, R: ?Sized>(PhantomData<Operator>, Witness<L>, Witness<R>);

pub trait __Overloaded {
    fn __overload(self) -> Seen;
}

impl<Operator, L: Overload<Operator, R> + ?Sized, R: ?Sized> __Overloaded
    for &&Operands<Operator, L, R>
{
    fn __overload(self) -> Seen {
        Seen::Callee(L::callee())
    }
}

/// A type that is known to be a primitive where it is written, which no type parameter is.
pub trait Concrete {}

macro_rules! concrete {
    ($($ty:ty)*) => {$(impl Concrete for $ty {})*};
}
concrete!(bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

pub trait __Primitive: Sized {
    fn __overload(self) -> Seen {
        Seen::Primitive
    }
}

impl<Operator, L: Concrete, R: Concrete> __Primitive for &&&Operands<Operator, L, R> {}

pub trait __Opaque: Sized {
    fn __overload(self) -> Seen {
        Seen::Opaque
    }
}

impl<Operator, L: ?Sized, R: ?Sized> __Opaque for &Operands<Operator, L, R> {}
