//! The ranges as types that a field or a constant can have.

use std::{
    any::type_name,
    ops::{Bound, Range, RangeBounds, RangeFrom, RangeInclusive, RangeTo},
};

use super::{
    constant::Constant,
    ty::{Kind, Ty},
    words::Words,
};
use crate::DeviceType;

macro_rules! ranges {
    ($($ty:ident: $($field:ident)*;)*) => {$(
        impl<T: DeviceType> DeviceType for $ty<T> {
            fn ty() -> Ty {
                let kind = Kind::Range { inclusive: false, of_chars: type_name::<T>() == "char" };
                Ty::record(kind, [$((stringify!($field), T::ty())),*])
            }

            fn to_constant(&self) -> Constant {
                ($(&self.$field,)*).to_constant()
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new(Self { $($field: *T::restore(words)),* })
            }
        }
    )*};
}
ranges! {
    Range: start end;
    RangeFrom: start;
    RangeTo: end;
}

impl<T: DeviceType> DeviceType for RangeInclusive<T> {
    fn ty() -> Ty {
        let kind = Kind::Range { inclusive: true, of_chars: type_name::<T>() == "char" };
        Ty::record(kind, [("start", T::ty()), ("end", T::ty()), ("exhausted", bool::ty())])
    }

    fn to_constant(&self) -> Constant {
        (self.start(), self.end(), matches!(self.end_bound(), Bound::Excluded(_))).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        let (start, end, _) = *<(T, T, bool)>::restore(words);
        Box::new(start..=end)
    }
}

impl Ty {
    /// Whether it is an `a..=b`.
    pub(crate) fn can_be_exhausted(&self) -> bool {
        matches!(self.kind(), Some(Kind::Range { .. })) && self.fields().len() == 3
    }
}
