//! The methods of `Result`.

use std::{
    fmt::Debug,
    result::{Iter, IterMut},
};

use trilby_macros::standard;

use super::{Reflected, iterate, payload};
use crate::DeviceType;

#[rustfmt::skip]
#[standard(inherent)]
impl<T, E> __Result<T, E> for Result<T, E> {
    #[intrinsic(payload(1))]
    unsafe fn unwrap_unchecked(self) -> T;
    #[intrinsic(payload(2))]
    unsafe fn unwrap_err_unchecked(self) -> E;
    #[intrinsic(iterate())]
    fn iter(&self) -> Iter<'_, T>;
    #[intrinsic(iterate())]
    fn iter_mut(&mut self) -> IterMut<'_, T>;

    fn is_ok(&self) -> bool { matches!(self, Ok(_)) }
    fn is_err(&self) -> bool { matches!(self, Err(_)) }
    fn is_ok_and<F: FnOnce(T) -> bool>(self, test: F) -> bool { self.map_or(false, test) }
    fn is_err_and<F: FnOnce(E) -> bool>(self, test: F) -> bool { self.err().map_or(false, test) }
    fn ok(self) -> Option<T> { if let Ok(value) = self { Some(value) } else { None } }
    fn err(self) -> Option<E> { if let Err(error) = self { Some(error) } else { None } }
    fn as_ref(&self) -> Result<&T, &E> { match self { Ok(value) => Ok(value), Err(error) => Err(error) } }
    fn as_mut(&mut self) -> Result<&mut T, &mut E> { match self { Ok(value) => Ok(value), Err(error) => Err(error) } }
    fn map<U, F: FnOnce(T) -> U>(self, f: F) -> Result<U, E> { Ok(f(self?)) }
    fn map_or<U, F: FnOnce(T) -> U>(self, default: U, f: F) -> U { if let Ok(value) = self { f(value) } else { default } }

    fn map_or_else<U, D: FnOnce(E) -> U, F: FnOnce(T) -> U>(self, default: D, f: F) -> U {
        match self { Ok(value) => f(value), Err(error) => default(error) }
    }

    fn map_err<F, O: FnOnce(E) -> F>(self, f: O) -> Result<T, F> {
        match self { Ok(value) => Ok(value), Err(error) => Err(f(error)) }
    }

    fn inspect<F: FnOnce(&T)>(self, f: F) -> Result<T, E> { if let Ok(value) = &self { f(value); } self }
    fn inspect_err<F: FnOnce(&E)>(self, f: F) -> Result<T, E> { if let Err(error) = &self { f(error); } self }
    fn and<U>(self, other: Result<U, E>) -> Result<U, E> { self?; other }
    fn and_then<U, F: FnOnce(T) -> Result<U, E>>(self, f: F) -> Result<U, E> { f(self?) }
    fn or<F>(self, other: Result<T, F>) -> Result<T, F> { if let Ok(value) = self { Ok(value) } else { other } }

    fn or_else<F, O: FnOnce(E) -> Result<T, F>>(self, other: O) -> Result<T, F> {
        match self { Ok(value) => Ok(value), Err(error) => other(error) }
    }

    fn unwrap_or(self, default: T) -> T { if let Ok(value) = self { value } else { default } }
    fn unwrap_or_else<F: FnOnce(E) -> T>(self, default: F) -> T { match self { Ok(value) => value, Err(error) => default(error) } }
    fn unwrap_or_default(self) -> T where T: Default { self.ok().unwrap_or_default() }

    fn unwrap(self) -> T where E: DeviceType + Debug {
        match self {
            Ok(value) => value,
            Err(error) => panic!("called `Result::unwrap()` on an `Err` value: {error:?}"),
        }
    }

    fn expect(self, message: &str) -> T where E: DeviceType + Debug {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{message}: {error:?}"),
        }
    }

    fn unwrap_err(self) -> E where T: DeviceType + Debug {
        match self {
            Ok(value) => panic!("called `Result::unwrap_err()` on an `Ok` value: {value:?}"),
            Err(error) => error,
        }
    }

    fn expect_err(self, message: &str) -> E where T: DeviceType + Debug {
        match self {
            Ok(value) => panic!("{message}: {value:?}"),
            Err(error) => error,
        }
    }
}

macro_rules! of_references {
    ($($name:ident: $reference:ty),*) => {$(
        #[standard(inherent)]
        impl<T: ?Sized, E> $name<T, E> for Result<$reference, E> {
            fn copied(self) -> Result<T, E> where T: Copy { Ok(*self?) }
            fn cloned(self) -> Result<T, E> where T: Clone { Ok(T::clone(self?)) }
            fn as_deref(&self) -> Result<&T, &E> { Ok(&**self.as_ref()?) }
            fn as_deref_mut(&mut self) -> Result<&mut T, &mut E> { Reflected::retyped(self.as_ref().map(|value| &**value)) }
        }
    )*};
}
of_references!(__ResultOfShared: &T, __ResultOfUnique: &mut T);

#[standard(inherent)]
impl<T, E> __ResultOfOption<T, E> for Result<Option<T>, E> {
    fn transpose(self) -> Option<Result<T, E>> {
        match self {
            Ok(option) => Some(Ok(option?)),
            Err(error) => Some(Err(error)),
        }
    }
}

#[standard(inherent)]
impl<T, E> __ResultOfResult<T, E> for Result<Result<T, E>, E> {
    fn flatten(self) -> Result<T, E> {
        self?
    }
}
