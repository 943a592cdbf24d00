//! The methods of `Option`, `Result` and `bool`.

use std::fmt::Debug;

use trilby_macros::standard;

use super::emit;
use crate::DeviceType;

#[standard(inherent)]
pub trait __Bool: Sized {
    #[intrinsic(emit(|e, arguments| e.option(arguments[0].get(), arguments[1].clone())))]
    fn then_some<T>(self, value: T) -> Option<T>;

    fn then<T: DeviceType>(self, value: impl FnOnce() -> T) -> Option<T>;
}

#[standard]
impl __Bool for bool {
    fn then<T: DeviceType>(self, value: impl FnOnce() -> T) -> Option<T> {
        if self { Some(value()) } else { None }
    }
}

/// Declares a trait with the same methods as its one `impl`.
macro_rules! extension {
    (impl<$($t:ident $(: $bound:ident)?),*> $name:ident for $ty:ty { $(fn $method:ident[$($generics:tt)*]$params:tt -> $result:ty $body:block)* }) => {
        #[standard(inherent)]
        pub trait $name<$($t),*>: Sized {
            $(fn $method<$($generics)*>$params -> $result;)*
        }

        #[standard]
        impl<$($t $(: $bound)?),*> $name<$($t),*> for $ty {
            $(fn $method<$($generics)*>$params -> $result $body)*
        }
    };
}

extension! {
    impl<T> __Option for Option<T> {
        fn is_some[](&self) -> bool { matches!(self, Some(_)) }
        fn is_none[](&self) -> bool { matches!(self, None) }
        fn is_some_and[](self, test: impl FnOnce(T) -> bool) -> bool { self.map_or(false, test) }
        fn is_none_or[](self, test: impl FnOnce(T) -> bool) -> bool { self.map_or(true, test) }
        fn unwrap_or[](self, default: T) -> T { if let Some(value) = self { value } else { default } }
        fn unwrap_or_else[](self, default: impl FnOnce() -> T) -> T { if let Some(value) = self { value } else { default() } }
        fn map_or[U](self, default: U, f: impl FnOnce(T) -> U) -> U { if let Some(value) = self { f(value) } else { default } }
        fn map[U: DeviceType](self, f: impl FnOnce(T) -> U) -> Option<U> { Some(f(self?)) }
        fn and_then[U: DeviceType](self, f: impl FnOnce(T) -> Option<U>) -> Option<U> { f(self?) }
        fn or[](self, other: Option<T>) -> Option<T> { if self.is_some() { self } else { other } }
    }
}

extension! {
    impl<T, E> __Result for Result<T, E> {
        fn is_ok[](&self) -> bool { matches!(self, Ok(_)) }
        fn is_err[](&self) -> bool { matches!(self, Err(_)) }
        fn unwrap_or[](self, default: T) -> T { if let Ok(value) = self { value } else { default } }
    }
}

extension! {
    impl<T, E: DeviceType> __ResultWithError for Result<T, E> {
        fn map[U: DeviceType](self, f: impl FnOnce(T) -> U) -> Result<U, E> { self.and_then(|value| Ok(f(value))) }
        fn and_then[U: DeviceType](self, f: impl FnOnce(T) -> Result<U, E>) -> Result<U, E> {
            match self { Ok(value) => f(value), Err(error) => Err(error) }
        }
    }
}

#[standard(inherent)]
pub trait __OptionOfReference<T>: Sized {
    fn copied(self) -> Option<T>;
}

#[standard]
impl<T: Copy + DeviceType> __OptionOfReference<T> for Option<&T> {
    fn copied(self) -> Option<T> {
        Some(*self?)
    }
}

#[standard(inherent)]
pub trait __Unwrap<T>: Sized {
    fn unwrap(self) -> T;
    fn expect(self, message: &str) -> T;
}

#[standard]
impl<T> __Unwrap<T> for Option<T> {
    fn unwrap(self) -> T {
        let Some(value) = self else { panic!("called `Option::unwrap()` on a `None` value") };
        value
    }

    fn expect(self, message: &str) -> T {
        let Some(value) = self else { panic!("{message}") };
        value
    }
}

#[standard]
impl<T, E: DeviceType + Debug> __Unwrap<T> for Result<T, E> {
    fn unwrap(self) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("called `Result::unwrap()` on an `Err` value: {error:?}"),
        }
    }

    fn expect(self, message: &str) -> T {
        match self {
            Ok(value) => value,
            Err(error) => panic!("{message}: {error:?}"),
        }
    }
}
