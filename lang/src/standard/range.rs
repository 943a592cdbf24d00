//! The methods of ranges that are not an iterator's.

use std::{
    any::type_name,
    ops::{Bound, Range, RangeBounds, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive},
};

use trilby_ir::Scalar;
use trilby_macros::standard;

use super::{emit, parts};
use crate::{
    reflect::Operand,
    source::Intrinsic,
    types::ty::{Kind, Ty},
};

macro_rules! half_open {
    ($($name:ident for $ty:ident: |$range:ident, $item:ident| $contains:expr;)*) => {$(
        #[standard(inherent)]
        impl<T> $name<T> for $ty<T> {
            fn contains<U: ?Sized + PartialOrd<T>>(&self, $item: &U) -> bool where T: PartialOrd<U> {
                let $range = self;
                $contains
            }
        }
    )*};
}
half_open! {
    __RangeFrom for RangeFrom: |range, item| range.start <= *item;
    __RangeTo for RangeTo: |range, item| *item < range.end;
    __RangeToInclusive for RangeToInclusive: |range, item| *item <= range.end;
}

#[standard(inherent)]
impl<T> __Range<T> for Range<T> {
    fn contains<U: ?Sized + PartialOrd<T>>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        self.start <= *item && *item < self.end
    }

    fn is_empty(&self) -> bool
    where
        T: PartialOrd,
    {
        !(self.start < self.end)
    }
}

#[standard(inherent)]
impl<T> __RangeInclusive<T> for RangeInclusive<T> {
    #[intrinsic(inclusive(type_name::<T>() == "char"))]
    fn new(start: T, end: T) -> Self;
    /// Its limits, and whether it is exhausted.
    #[intrinsic(parts(3))]
    fn __parts(&self) -> (&T, &T, &bool);

    #[intrinsic(emit(|e, arguments| {
        e.peel(arguments[0].clone()).map(|range| e.check_limits(&range)).map(|()| Operand::unit())
    }))]
    fn __check_limits(&self);

    fn __limits(&self) -> (&T, &T) {
        self.__check_limits();
        let (start, end, _) = self.__parts();
        (start, end)
    }

    fn start(&self) -> &T {
        self.__limits().0
    }

    fn end(&self) -> &T {
        self.__limits().1
    }

    fn into_inner(self) -> (T, T) {
        (*self.start(), *self.end())
    }

    fn contains<U: ?Sized + PartialOrd<T>>(&self, item: &U) -> bool
    where
        T: PartialOrd<U>,
    {
        let (start, end, &is_exhausted) = self.__parts();
        !is_exhausted && *start <= *item && *item <= *end
    }

    fn is_empty(&self) -> bool
    where
        T: PartialOrd,
    {
        let (start, end, &is_exhausted) = self.__parts();
        is_exhausted || !(*start <= *end)
    }
}

#[standard(bound)]
pub trait __RangeBounds<T>: RangeBounds<T> + Sized {
    #[intrinsic(emit(|e, arguments| {
        let is_exhausted = e.peel(arguments[0].clone()).map(|range| e.is_exhausted(&range))?;
        let is_exhausted = is_exhausted.unwrap_or_else(|| e.b.constant(Scalar::Bool, 0));
        Ok(e.scalar(is_exhausted))
    }))]
    fn __is_exhausted(&self) -> bool;
    #[intrinsic(limit::<T>("start"))]
    fn start_bound(&self) -> Bound<&T>;
    #[intrinsic(limit::<T>("end"))]
    fn end_bound(&self) -> Bound<&T>;

    fn contains(&self, item: &T) -> bool
    where
        T: PartialOrd,
    {
        if Self::__is_exhausted(self) {
            return false;
        }
        let is_after = match Self::start_bound(self) {
            Bound::Included(start) => start <= item,
            Bound::Excluded(start) => start < item,
            Bound::Unbounded => true,
        };
        is_after
            && match Self::end_bound(self) {
                Bound::Included(end) => item <= end,
                Bound::Excluded(end) => item < end,
                Bound::Unbounded => true,
            }
    }
}

impl<T, R: RangeBounds<T>> __RangeBounds<T> for R {}

/// The `name` of a range or of a pair of bounds, as a `Bound<&T>`.
fn limit<T>(name: &'static str) -> Intrinsic {
    let (path, limit) = (type_name::<Bound<&T>>(), type_name::<&T>());
    emit(move |e, arguments| {
        let (range, bound) = (e.peel(arguments[0].clone())?, Ty::bound(path, e.type_named(limit)?));
        let inclusive = match range.ty.kind() {
            Some(&Kind::Range { inclusive, .. }) => inclusive,
            Some(Kind::Tuple) => {
                let own = e.field(&range, (name == "end").into());
                let [tag, included, excluded] = [0, 1, 2].map(|position| e.field(&own, position));
                let parts = [e.take(&tag), e.borrow(&included), e.borrow(&excluded)];
                return e.assemble(&bound, parts.into_iter().enumerate());
            }
            _ => {
                return e.fail(format!(
                    "device code has `RangeBounds` only for ranges, not for `{}`",
                    range.ty
                ));
            }
        };
        e.check_limits(&range);
        let position = range.ty.fields().iter().position(|(field, _)| **field == *name);
        let limit = position.map(|position| e.field(&range, position));
        let Some(limit) = limit else {
            let unbounded = e.number(Ty::TAG, 2);
            return e.assemble(&bound, [(0, unbounded)]);
        };
        let (tag, limit) =
            (e.number(Ty::TAG, (name == "end" && !inclusive).into()), e.borrow(&limit));
        e.assemble(&bound, [(0, tag), (1, limit.clone()), (2, limit)])
    })
}

fn inclusive(of_chars: bool) -> Intrinsic {
    emit(move |e, arguments| {
        let fields = [arguments[0].clone(), arguments[1].clone(), e.number(Scalar::Bool, 0)];
        let types = ["start", "end", "exhausted"]
            .into_iter()
            .zip(fields.iter().map(|field| field.ty.clone()));
        e.assemble(
            &Ty::record(Kind::Range { inclusive: true, of_chars }, types),
            fields.into_iter().enumerate(),
        )
    })
}
