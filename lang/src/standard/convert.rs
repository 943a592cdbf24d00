//! The methods of the standard traits that many types have: `From`, `Into`, `Default`,
//! `Clone` and bytemuck's `Zeroable`. Each is there for the types that have the original, so that rustc finds it at the same level.

use bytemuck::Zeroable;
use trilby_ir::Scalar;
use trilby_macros::standard;

use super::{cast, emit};
use crate::{
    DeviceType,
    reflect::Place,
    source::{
        Intrinsic,
        hiding::{Hidden, incomplete},
        inference::HoldsLiteral,
        lookup::Named,
        overload::Concrete,
    },
    types::{
        constant::{Constant, with_stack_for},
        ty::Ty,
    },
};

/// `#[device] impl From` implements this too. `Which` only keeps the other `impl`s here apart from those.
#[standard]
#[diagnostic::on_unimplemented(
    message = "device code has no `From<{T}>` for `{Self}`",
    note = "put `#[device]` on the `impl`"
)]
pub trait __From<T, Which = ()>: Sized {
    fn from(value: T) -> Self;

    #[verbatim]
    fn __hidden_into() -> Vec<Hidden> {
        Vec::new()
    }
}

#[standard]
impl<T: Concrete, U: Concrete + DeviceType + From<T>> __From<T> for U {
    #[intrinsic(cast::<U>())]
    fn from(value: T) -> Self;
}

/// The `Which` of a type's conversion to itself.
pub enum __Identity {}

#[standard]
impl<T: Named> __From<T, __Identity> for T {
    fn from(value: T) -> Self {
        value
    }

    #[verbatim]
    fn __hidden_into() -> Vec<Hidden> {
        incomplete(Vec::new())
    }
}

// No type meets these two. They keep a marked `impl` from deciding the type of a literal on either side.
#[standard]
impl<T: HoldsLiteral<Path>, U, Path> __From<T, [Path; 0]> for U {
    #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
    fn from(value: T) -> Self;
}

#[standard]
impl<T, U: HoldsLiteral<Path>, Path> __From<T, [Path; 1]> for U {
    #[intrinsic(emit(|_, _| unreachable!("no type has `HoldsLiteral`")))]
    fn from(value: T) -> Self;
}

#[standard]
pub trait __Into<U, Which = ()>: Sized {
    fn into(self) -> U;
}

#[standard]
impl<T, U: From<T> + __From<T, Which>, Which> __Into<U, Which> for T {
    #[hidden_by(U::__hidden_into())]
    fn into(self) -> U {
        U::from(self)
    }
}

#[standard(overloaded)]
pub trait __Default: Default + DeviceType {
    #[intrinsic(emit(|e, _| e.default_of(&Self::ty())))]
    fn default() -> Self;
}

impl<T: Default + DeviceType> __Default for T {}

#[standard]
pub trait __Zeroable: Zeroable + DeviceType {
    // The host makes the value, since an `impl` may have a `zeroed` of its own.
    #[intrinsic(evaluated(Self::ty(), size_of::<Self>(), || <Self as Zeroable>::zeroed().to_constant()))]
    fn zeroed() -> Self;
}

impl<T: Zeroable + DeviceType> __Zeroable for T {}

/// What `evaluate` gives on the host, where a `ty` has so many `bytes`.
fn evaluated(ty: Ty, bytes: usize, evaluate: fn() -> Constant) -> Intrinsic {
    emit(move |e, _| {
        e.check_constant_size(&ty)?;
        e.constant(&ty, &with_stack_for(bytes, &evaluate)).map(|value| e.read(&value))
    })
}

#[standard(overloaded)]
pub trait __Clone: Clone {
    #[intrinsic(emit(|e, arguments| e.deref(&Place::from(arguments[0].clone())).and_then(|it| e.clone_of(&it))))]
    fn clone(&self) -> Self;
    #[intrinsic(emit(|e, arguments| {
        let value = e.deref(&Place::from(arguments[0].clone()))?;
        Ok(e.number(Scalar::Bool, value.ty.clones_by_copying().into()))
    }))]
    fn __clones_by_copying(value: &Self) -> bool;

    // Neither a derived `impl` nor a marked one has its own.
    fn clone_from(&mut self, source: &Self) {
        *self = Self::clone(source);
    }
}

impl<T: Clone> __Clone for T {}
