//! `Cell` on a device. Reflection knows no `mut`, so it is a plain struct of one field. It stays private to a work-item:
//! it is neither `Copy` nor `Pod`, as arguments and buffers must be, and group memory refuses it.

use std::cell::Cell;

use trilby_macros::standard;

use super::{device_type::Constant, ty::Ty, words::Words};
use crate::{
    DeviceType,
    source::{
        Intrinsic,
        missing::Supported,
        overload::{Found, operators},
    },
    standard::{assembled, emit},
};

impl<T: DeviceType> DeviceType for Cell<T> {
    fn ty() -> Ty {
        Ty::of_struct::<Self>(vec![("value", T::ty())], &[0]).with_overloads(|| {
            // It copies its value, and never calls that one's `clone`.
            let clone =
                Found::new::<operators::Clone, ()>(operators::Clone::copying::<Self>(), Vec::new);
            Found::comparisons::<Self>().into_iter().chain([clone]).collect()
        })
    }

    fn to_constant(&self) -> Constant {
        // SAFETY: no other thread has the cell, and `to_constant` only reads.
        Constant::Parts(vec![unsafe { &*self.as_ptr() }.to_constant()])
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        Box::new(Self::new(*T::restore(words)))
    }
}

impl Ty {
    /// Whether a shared reference to it lets code change it.
    pub(crate) fn holds_cells(&self) -> bool {
        self.contains(&|ty| {
            matches!(ty, Self::Record(it) if it.path.is_some_and(|path| path.starts_with("core::cell::Cell<")))
        })
    }
}

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Cell<T> for Cell<T> {
    #[intrinsic(assembled(<Cell<T>>::ty))]
    fn new(value: T) -> Self where T: DeviceType;
    #[intrinsic(inside())]
    fn __inside(&self) -> &mut T;

    fn get(&self) -> T { *self.__inside() }
    fn get_mut(&mut self) -> &mut T { self.__inside() }
    fn into_inner(self) -> T { self.get() }
    fn set(&self, value: T) { *self.__inside() = value; }
    fn replace(&self, value: T) -> T { std::mem::replace(self.__inside(), value) }
    fn swap(&self, other: &Self) { self.set(other.replace(self.get())); }
    fn take(&self) -> T where T: Default { std::mem::take(self.__inside()) }
    fn update(&self, f: impl FnOnce(T) -> T) { self.set(f(self.get())); }
}

/// It is here so that a call is refused in words.
#[standard]
pub trait __CellOfReference<T: ?Sized> {
    #[intrinsic(emit(|_, _| unreachable!("no type is `Supported`")))]
    fn from_mut(value: &mut T) -> &Self
    where
        Self: Supported;
}

impl<T: ?Sized> __CellOfReference<T> for Cell<T> {}

fn inside() -> Intrinsic {
    emit(|e, arguments| {
        let value = e.peel(arguments[0].clone()).map(|cell| e.field(&cell, 0))?;
        Ok(e.borrow(&value))
    })
}
