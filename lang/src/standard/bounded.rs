//! Conversions that generic code has through a bound. Only reflection knows their types, so it can do those between
//! primitives or `NonZero`s, those from slices to arrays, and those in the [`registry`].

use std::{
    any::{TypeId, type_name},
    array::TryFromSliceError,
    borrow::{Borrow, BorrowMut},
    char::{CharTryFromError, TryFromCharError},
    convert::Infallible,
    iter::{Product, Sum},
    num::{NonZero, TryFromIntError},
};

use half::{bf16, f16};
use trilby_ir::{Bounds, CompareOp, Scalar};
use trilby_macros::standard;

use super::emit;
use crate::{
    DeviceType,
    reflect::{Emitter, Flow, Operand, Place},
    source::{Intrinsic, hiding::incomplete, registry},
    types::ty::Ty,
};

/// `T::from`, for a type parameter. It gives a `T` by `From`, and an `Option` by `NumCast`.
#[standard]
pub trait __FromByBound: Sized {
    #[intrinsic(conversion(Named::of::<A>(), Named::of::<Self>(), typeid::of::<R>() != typeid::of::<Self>()))]
    fn from<A, R>(value: A) -> R;
    #[intrinsic(attempt(Named::of::<A>(), Named::of::<Self>(), Named::of::<<Self as TryFrom<A>>::Error>()))]
    fn try_from<A>(value: A) -> Result<Self, <Self as TryFrom<A>>::Error>
    where
        Self: TryFrom<A>;
    #[intrinsic(super::default::named(type_name::<Self>()))]
    fn default() -> Self
    where
        Self: Default;

    fn sum<I: Iterator>(items: I) -> Self
    where
        Self: Sum<I::Item>,
    {
        items.sum()
    }

    fn product<I: Iterator>(items: I) -> Self
    where
        Self: Product<I::Item>,
    {
        items.product()
    }
}

impl<T> __FromByBound for T {}

// A call with a dot takes these two where rustc finds no marked `impl`.
#[standard(overloaded)]
pub trait __AnyInto<U>: Into<U> {
    #[intrinsic(conversion(Named::of::<Self>(), Named::of::<U>(), false))]
    #[hidden_by(incomplete(Vec::new()))]
    fn into(self) -> U;
}

impl<T: Into<U>, U> __AnyInto<U> for T {}

#[standard(overloaded)]
pub trait __AnyTryInto<U>: TryInto<U> {
    #[intrinsic(attempt(Named::of::<Self>(), Named::of::<U>(), Named::of::<Self::Error>()))]
    #[hidden_by(incomplete(Vec::new()))]
    fn try_into(self) -> Result<U, Self::Error>;
}

impl<T: TryInto<U>, U> __AnyTryInto<U> for T {}

macro_rules! as_slices {
    ($($name:ident: $original:ident, $method:ident $($unique:ident)?;)*) => {$(
        #[standard(bound)]
        pub trait $name<T>: $original<[T]> {
            #[intrinsic(elements(stringify!($original), Named::of::<Self>(), Named::of::<[T]>()))]
            fn $method(&$($unique)? self) -> &$($unique)? [T];
        }

        impl<T, A: $original<[T]> + ?Sized> $name<T> for A {}
    )*};
}
as_slices! {
    __AsRefByBound: AsRef, as_ref;
    __AsMutByBound: AsMut, as_mut mut;
    __Borrow: Borrow, borrow;
    __BorrowMut: BorrowMut, borrow_mut mut;
}

// A call on a named type takes these where rustc finds no marked `impl`.
macro_rules! any_views {
    ($($name:ident: $original:ident, $method:ident $($unique:ident)?;)*) => {$(
        #[standard(overloaded)]
        pub trait $name<U: ?Sized>: $original<U> {
            #[intrinsic(elements(stringify!($original), Named::of::<Self>(), Named::of::<U>()))]
            #[hidden_by(incomplete(Vec::new()))]
            fn $method(&$($unique)? self) -> &$($unique)? U;
        }

        impl<A: $original<U> + ?Sized, U: ?Sized> $name<U> for A {}
    )*};
}
any_views! {
    __AsRef: AsRef, as_ref;
    __AsMut: AsMut, as_mut mut;
}

/// The argument as the slice or `str` that is `target`, by the trait `name`.
fn elements(name: &'static str, subject: Named, target: Named) -> Intrinsic {
    emit(move |e, arguments| {
        if let Some(callee) = registry::find(name, [subject.id, target.id]) {
            return e.call(callee, arguments.to_vec());
        }
        let target = target.name;
        let whole = e.peel(arguments[0].clone())?;
        let slice = match whole.ty.element().filter(|_| target.starts_with('[') || target == "str")
        {
            Some(_) => {
                let (start, end) = (e.b.u64(0), e.length(&whole)?);
                e.subslice(&whole, start, end, Bounds::Unchecked)?
            }
            None => {
                return e.fail(format!(
                    "device code has no `{name}<{target}>` for `{}`: that needs a `#[device] impl`, which can have no type \
                     parameters if generic code reaches it through a bound",
                    whole.ty
                ));
            }
        };
        Ok(e.borrow(&slice))
    })
}

/// A type that has no bounds here.
#[derive(Clone, Copy)]
pub(super) struct Named {
    pub id: TypeId,
    pub name: &'static str,
}

impl Named {
    pub fn of<T: ?Sized>() -> Self {
        Self { id: typeid::of::<T>(), name: type_name::<T>() }
    }

    /// Its type on a device, if it is a primitive or a half.
    pub fn primitive(self) -> Option<Ty> {
        macro_rules! among {
            ($($ty:ty)*) => { None$(.or_else(|| (self.id == TypeId::of::<$ty>()).then(<$ty>::ty)))* };
        }
        among!(bool char f16 bf16 f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize)
    }

    /// Its type on a device, if it is a `NonZero`.
    fn non_zero(self) -> Option<Ty> {
        macro_rules! among {
            ($($ty:ty)*) => { None$(.or_else(|| (self.id == TypeId::of::<NonZero<$ty>>()).then(<NonZero<$ty>>::ty)))* };
        }
        among!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize)
    }

    /// Its name, without the `&` or `&mut` that it may begin with.
    fn referent(self) -> &'static str {
        self.name.trim_start_matches("&mut ").trim_start_matches('&')
    }
}

/// It gives an `Option` if it `is_checked`.
pub(super) fn conversion(from: Named, to: Named, is_checked: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let value = arguments[0].clone();
        match (from.primitive(), to.primitive()) {
            _ if from.id == to.id && !is_checked => Ok(value),
            (Some(_), Some(to)) if !is_checked => e.cast(value, &to),
            (Some(Ty::Scalar(_)), Some(Ty::Scalar(to))) => {
                let x = e.primitive(value)?;
                let (fits, result) = (super::try_convert::fits(e, x, to), e.b.cast(x, to));
                e.option(fits, e.scalar(result))
            }
            _ if is_checked => {
                e.fail(format!("device code cannot cast `{}` to `{}`", from.name, to.name))
            }
            // Only the standard library can have these.
            _ if let (Some(_), Some(to)) = (from.non_zero(), to.non_zero()) => {
                let number = e.field(&value.into(), 0);
                let number = e.take(&number);
                e.cast(number, &to.fields()[0].1).and_then(|it| e.assemble(&to, [(0, it)]))
            }
            _ if to.name.strip_prefix("core::option::Option<")
                == Some(&format!("{}>", from.name)) =>
            {
                let is_some = e.b.constant(Scalar::Bool, 1);
                e.option(is_some, value)
            }
            _ if from.name.starts_with('(') && to.name.starts_with('[')
                || from.name.starts_with('[') && to.name.starts_with('(') =>
            {
                let whole = Place::from(value);
                let len = if let Ty::Array(_, len) = whole.ty {
                    len as usize
                } else {
                    whole.ty.fields().len()
                };
                let parts = (0..len)
                    .map(|position| e.part(&whole, position).map(|part| e.take(&part)))
                    .collect::<Flow<_>>()?;
                if to.name.starts_with('(') { e.tuple(parts) } else { e.array(parts) }
            }
            _ => call(e, "From", [to, from], value),
        }
    })
}

/// `TryFrom`, which may fail with an `error`.
pub(super) fn attempt(from: Named, to: Named, error: Named) -> Intrinsic {
    let errors = [
        (TypeId::of::<TryFromIntError>(), TryFromIntError::ty()),
        (TypeId::of::<TryFromCharError>(), TryFromCharError::ty()),
        (TypeId::of::<CharTryFromError>(), CharTryFromError::ty()),
        (TypeId::of::<TryFromSliceError>(), TryFromSliceError::ty()),
        (TypeId::of::<Infallible>(), Infallible::ty()),
    ];
    let error = errors.into_iter().find(|it| it.0 == error.id).map(|it| it.1);
    match error {
        Some(error) if let (Some(_), Some(ty)) = (from.primitive(), to.primitive()) => {
            super::try_convert::narrowing(Ty::result(ty, error), to.name == "char")
        }
        Some(error)
            if let Some(ty) = to.non_zero()
                && from.primitive().or(from.non_zero()).is_some() =>
        {
            to_non_zero(ty, error)
        }
        Some(error)
            if error == TryFromSliceError::ty()
                && from.referent().starts_with('[')
                && let Some((_, len)) =
                    to.referent().strip_suffix(']').and_then(|it| it.rsplit_once("; ")) =>
        {
            let len = len.parse().expect("an array's name ends with its length");
            to_array(len, to.name.starts_with('&'))
        }
        _ => emit(move |e, arguments| {
            let value = match registry::find("From", [to.id, from.id]) {
                Some(sure) => e.call(sure, arguments.to_vec())?,
                None if from.id == to.id => arguments[0].clone(),
                None => return call(e, "TryFrom", [to, from], arguments[0].clone()),
            };
            let tag = e.number(Ty::TAG, 0);
            e.assemble(&Ty::result(value.ty.clone(), Infallible::ty()), [(0, tag), (1, value)])
        }),
    }
}

/// `TryFrom` of an integer or a `NonZero`, for the `NonZero` that is `ty`.
fn to_non_zero(ty: Ty, error: Ty) -> Intrinsic {
    emit(move |e, arguments| {
        let given = Place::from(arguments[0].clone());
        let given = if given.ty.is_aggregate() { e.field(&given, 0) } else { given };
        let scalar = ty.fields()[0].1.as_scalar().expect("a `NonZero` holds an integer");
        let (given, zero) = (e.load(&given), e.b.constant(scalar, 0));
        let (fits, cast) = (super::try_convert::fits(e, given, scalar), e.b.cast(given, scalar));
        let number = e.b.select(fits, cast, zero);
        let fails = e.b.compare(CompareOp::Eq, number, zero);
        let (tag, value) = (e.b.cast(fails, Ty::TAG), e.assemble(&ty, [(0, e.scalar(number))])?);
        e.assemble(&Ty::result(ty.clone(), error.clone()), [(0, e.scalar(tag)), (1, value)])
    })
}

/// `TryFrom` of a slice, for an array of `len` elements or a reference to one.
fn to_array(len: u64, is_reference: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let slice = e.peel(arguments[0].clone())?;
        let fits = e.length(&slice).map(|it| e.b.compare_with(CompareOp::Eq, it, len.into()))?;
        let success = |e: &mut Emitter<'_>| {
            let array = e.first_array(&slice, len)?;
            let array = if is_reference { e.borrow(&array) } else { e.read(&array) };
            e.standard_variant("Ok", Some(array), None)
        };
        e.choose(fits, success, |e| {
            let error = e.assemble(&TryFromSliceError::ty(), [])?;
            e.standard_variant("Err", Some(error), None)
        })
    })
}

/// The method of the marked `impl name<argument> for subject`.
pub(super) fn registered(name: &'static str, subject: Named, argument: Named) -> Intrinsic {
    emit(move |e, arguments| call(e, name, [subject, argument], arguments[0].clone()))
}

fn call(e: &mut Emitter<'_>, name: &str, types: [Named; 2], value: Operand) -> Flow<Operand> {
    let [subject, argument] = types.map(|ty| ty.name);
    match registry::find(name, types.map(|ty| ty.id)) {
        Some(callee) => e.call(callee, vec![value]),
        None => e.fail(format!(
            "device code has no `{name}<{argument}>` for `{subject}`: put `#[device]` on the `impl`, which can have no \
             type parameters if generic code reaches it through a bound"
        )),
    }
}
