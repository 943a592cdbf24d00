//! The methods of the operators' traits, `Hash` and `Hasher`. Those are not in the prelude, so the macros bring one of these into scope only
//! where the original seems to be, and ask [`Witnessed`] whether it is.

#![allow(missing_docs)]

use std::{
    hash::{Hash, Hasher},
    ops::{self, Deref},
};

use trilby_macros::standard;

pub use super::hash::{__Hash, __Hasher, derived_hash};
use crate::source::{
    Seen,
    answer::{self, Answer},
    witness::{Witness, never},
};

/// It has each operator's trait. Where that is not in scope, a call of its method finds one of [`OutOfScope`].
pub struct Witnessed;
pub struct OutOfScope;

impl Deref for Witnessed {
    type Target = OutOfScope;

    fn deref(&self) -> &OutOfScope {
        never()
    }
}

impl Hash for Witnessed {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Hasher for Witnessed {
    fn finish(&self) -> u64 {
        0
    }

    fn write(&mut self, _: &[u8]) {}
}

impl OutOfScope {
    pub fn hash(&self, _: &mut Witnessed) -> Self {
        Self
    }

    pub fn finish(&self) -> Self {
        Self
    }
}

/// For the witness of what such a call gives.
pub trait __Scope {
    /// `call`, which must not be of an operator's method unless its trait is in scope.
    fn __in_scope<Call: Answer>(self, call: Call) -> impl Answer;
}

impl<T> __Scope for Witness<T> {
    fn __in_scope<Call: Answer>(self, _: Call) -> impl Answer {
        answer::computed(|| match typeid::of::<T>() == typeid::of::<OutOfScope>() {
            true => Seen::OutOfScope(Call::VALUE.force().into()),
            false => Call::VALUE.force(),
        })
    }
}

macro_rules! binary {
    ($($sibling:ident $name:ident $method:ident $op:tt, $updating:ident $update:ident $assign:ident $assign_op:tt;)*) => {$(
        #[standard(overloaded)]
        pub trait $sibling<Right = Self>: ops::$name<Right> + Sized {
            fn $method(self, other: Right) -> Self::Output { self $op other }
        }

        #[standard(overloaded)]
        pub trait $updating<Right = Self>: ops::$update<Right> + Sized {
            fn $assign(&mut self, other: Right) { *self $assign_op other; }
        }

        impl<T: ops::$name<Right>, Right> $sibling<Right> for T {}
        impl<T: ops::$update<Right>, Right> $updating<Right> for T {}

        impl ops::$name for Witnessed {
            type Output = ();

            fn $method(self, _: Self) {}
        }

        impl ops::$update for Witnessed {
            fn $assign(&mut self, _: Self) {}
        }

        #[allow(clippy::should_implement_trait)]
        impl OutOfScope {
            pub fn $method(&self, _: Witnessed) -> Self { Self }
            pub fn $assign(&self, _: Witnessed) -> Self { Self }
        }
    )*};
}
binary! {
    __Add Add add +, __AddAssign AddAssign add_assign +=;
    __Sub Sub sub -, __SubAssign SubAssign sub_assign -=;
    __Mul Mul mul *, __MulAssign MulAssign mul_assign *=;
    __Div Div div /, __DivAssign DivAssign div_assign /=;
    __Rem Rem rem %, __RemAssign RemAssign rem_assign %=;
    __BitAnd BitAnd bitand &, __BitAndAssign BitAndAssign bitand_assign &=;
    __BitOr BitOr bitor |, __BitOrAssign BitOrAssign bitor_assign |=;
    __BitXor BitXor bitxor ^, __BitXorAssign BitXorAssign bitxor_assign ^=;
    __Shl Shl shl <<, __ShlAssign ShlAssign shl_assign <<=;
    __Shr Shr shr >>, __ShrAssign ShrAssign shr_assign >>=;
}

macro_rules! unary {
    ($($sibling:ident $name:ident $method:ident $op:tt;)*) => {$(
        #[standard(overloaded)]
        pub trait $sibling: ops::$name + Sized {
            fn $method(self) -> Self::Output { $op self }
        }

        impl<T: ops::$name> $sibling for T {}

        impl ops::$name for Witnessed {
            type Output = ();

            fn $method(self) {}
        }

        impl OutOfScope {
            pub fn $method(&self) -> Self { Self }
        }
    )*};
}
unary! {
    __Neg Neg neg -;
    __Not Not not !;
}
