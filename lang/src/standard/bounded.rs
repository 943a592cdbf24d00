//! Conversions that generic code has through a bound. Only reflection knows their types, so it can do those between
//! primitives, and no marked `impl`.

use std::any::{TypeId, type_name};

use half::{bf16, f16};
use trilby_macros::standard;

use super::emit;
use crate::{DeviceType, source::Intrinsic, types::ty::Ty};

/// `T::from`, for a type parameter. It gives a `T` by `From`, and an `Option` by `NumCast`.
#[standard]
pub trait __FromByBound: Sized {
    #[intrinsic(conversion(Named::of::<A>(), Named::of::<Self>(), typeid::of::<R>() != typeid::of::<Self>()))]
    fn from<A, R>(value: A) -> R;
}

impl<T> __FromByBound for T {}

#[standard]
pub trait __IntoByBound<U>: Into<U> {
    #[intrinsic(conversion(Named::of::<Self>(), Named::of::<U>(), false))]
    fn into(self) -> U;
}

impl<T: Into<U>, U> __IntoByBound<U> for T {}

/// A type that has no bounds here.
#[derive(Clone, Copy)]
pub(super) struct Named {
    pub id: TypeId,
    pub name: &'static str,
}

impl Named {
    pub fn of<T>() -> Self {
        Self { id: typeid::of::<T>(), name: type_name::<T>() }
    }

    /// Its type on a device, if it is a primitive or a half.
    pub fn primitive(self) -> Option<Ty> {
        macro_rules! among {
            ($($ty:ty)*) => { None$(.or_else(|| (self.id == TypeId::of::<$ty>()).then(<$ty>::ty)))* };
        }
        among!(bool char f16 bf16 f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize)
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
            _ => e.fail(format!(
                "through a bound, device code converts only between primitives, and not `{}` to `{}`; convert the \
                 value where its type is known",
                from.name, to.name
            )),
        }
    })
}
