//! The methods of `Option` and `bool`.

use std::{
    mem,
    option::{Iter, IterMut},
};

use trilby_ir::{Bounds, Scalar};
use trilby_macros::standard;

use super::{Reflected, emit, iterate, payload};

#[standard(inherent)]
impl __Bool for bool {
    #[intrinsic(emit(|e, arguments| e.option(arguments[0].get(), arguments[1].clone())))]
    fn then_some<T>(self, value: T) -> Option<T>;

    fn then<T, F: FnOnce() -> T>(self, value: F) -> Option<T> {
        if self { Some(value()) } else { None }
    }
}

#[rustfmt::skip]
#[standard(inherent)]
impl<T> __Option<T> for Option<T> {
    #[intrinsic(payload(1))]
    unsafe fn unwrap_unchecked(self) -> T;
    #[intrinsic(emit(|e, arguments| {
        let option = e.peel(arguments[0].clone())?;
        let (is_some, payload) = (e.has_tag(&option, 1), e.field(&option, 1));
        let (one, start, end) = (e.single(&payload), e.b.u64(0), e.b.cast(is_some, Scalar::U64));
        e.subslice(&one, start, end, Bounds::Unchecked).map(|slice| e.borrow(&slice))
    }))]
    fn as_slice(&self) -> &[T];
    fn as_mut_slice(&mut self) -> &mut [T] { Reflected::retyped(self.as_slice()) }
    #[intrinsic(iterate())]
    fn iter(&self) -> Iter<'_, T>;
    #[intrinsic(iterate())]
    fn iter_mut(&mut self) -> IterMut<'_, T>;

    fn is_some(&self) -> bool { matches!(self, Some(_)) }
    fn is_none(&self) -> bool { matches!(self, None) }
    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool { self.map_or(false, test) }
    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool { self.map_or(true, test) }
    fn as_ref(&self) -> Option<&T> { if let Some(value) = self { Some(value) } else { None } }
    fn as_mut(&mut self) -> Option<&mut T> { if let Some(value) = self { Some(value) } else { None } }

    fn unwrap(self) -> T {
        let Some(value) = self else { panic!("called `Option::unwrap()` on a `None` value") };
        value
    }

    fn expect(self, message: &str) -> T {
        let Some(value) = self else { panic!("{message}") };
        value
    }

    fn unwrap_or(self, default: T) -> T { if let Some(value) = self { value } else { default } }
    fn unwrap_or_else<F: FnOnce() -> T>(self, default: F) -> T { if let Some(value) = self { value } else { default() } }
    fn unwrap_or_default(self) -> T where T: Default { if let Some(value) = self { value } else { Reflected::default_payload(&self) } }
    fn map<U, F: FnOnce(T) -> U>(self, f: F) -> Option<U> { Some(f(self?)) }
    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, f: F) -> U { if let Some(value) = self { f(value) } else { default } }

    fn map_or_else<U, D: FnOnce() -> U, F: FnOnce(T) -> U>(self, default: D, f: F) -> U {
        if let Some(value) = self { f(value) } else { default() }
    }

    fn inspect<F: FnOnce(&T)>(self, f: F) -> Option<T> { self.map(|value| { f(&value); value }) }
    fn ok_or<E>(self, error: E) -> Result<T, E> { if let Some(value) = self { Ok(value) } else { Err(error) } }

    fn ok_or_else<E, F: FnOnce() -> E>(self, error: F) -> Result<T, E> {
        if let Some(value) = self { Ok(value) } else { Err(error()) }
    }

    fn and<U>(self, other: Option<U>) -> Option<U> { if self.is_some() { other } else { None } }
    fn and_then<U, F: FnOnce(T) -> Option<U>>(self, f: F) -> Option<U> { f(self?) }
    fn filter<P: FnOnce(&T) -> bool>(self, test: P) -> Option<T> { let value = self?; test(&value).then_some(value) }
    fn or(self, other: Option<T>) -> Option<T> { if self.is_some() { self } else { other } }
    fn or_else<F: FnOnce() -> Option<T>>(self, other: F) -> Option<T> { if self.is_some() { self } else { other() } }
    fn xor(self, other: Option<T>) -> Option<T> { if self.is_some() && other.is_some() { None } else { self.or(other) } }
    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> { Some((self?, other?)) }

    fn take(&mut self) -> Option<T> { mem::replace(self, None) }
    fn replace(&mut self, value: T) -> Option<T> { mem::replace(self, Some(value)) }
    fn insert(&mut self, value: T) -> &mut T { *self = Some(value); Reflected::present(self.as_mut()) }
    fn get_or_insert(&mut self, value: T) -> &mut T { self.get_or_insert_with(move || value) }
    fn get_or_insert_default(&mut self) -> &mut T where T: Default { if self.is_none() { *self = Some(Reflected::default_payload(&*self)); } Reflected::present(self.as_mut()) }

    fn get_or_insert_with<F: FnOnce() -> T>(&mut self, value: F) -> &mut T {
        if self.is_none() {
            *self = Some(value());
        }
        Reflected::present(self.as_mut())
    }

    fn take_if<P: FnOnce(&mut T) -> bool>(&mut self, test: P) -> Option<T> {
        if test(self.as_mut()?) { mem::replace(self, None) } else { None }
    }
}

macro_rules! of_references {
    ($($name:ident: $reference:ty),*) => {$(
        #[standard(inherent)]
        impl<T: ?Sized> $name<T> for Option<$reference> {
            fn copied(self) -> Option<T> where T: Copy { Some(*self?) }
            fn cloned(self) -> Option<T> where T: Clone { Some(T::clone(self?)) }
            fn as_deref(&self) -> Option<&T> { Some(&**self.as_ref()?) }
            fn as_deref_mut(&mut self) -> Option<&mut T> { Reflected::retyped(*self) }
        }
    )*};
}
of_references!(__OptionOfShared: &T, __OptionOfUnique: &mut T);

#[standard(inherent)]
impl<T, U> __OptionOfPair<T, U> for Option<(T, U)> {
    fn unzip(self) -> (Option<T>, Option<U>) {
        if let Some((a, b)) = self { (Some(a), Some(b)) } else { (None, None) }
    }
}

#[standard(inherent)]
impl<T> __OptionOfOption<T> for Option<Option<T>> {
    fn flatten(self) -> Option<T> {
        self?
    }
}

#[standard(inherent)]
impl<T, E> __OptionOfResult<T, E> for Option<Result<T, E>> {
    fn transpose(self) -> Result<Option<T>, E> {
        if let Some(result) = self { Ok(Some(result?)) } else { Ok(None) }
    }
}
