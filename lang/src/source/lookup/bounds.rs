//! Finds a bound without a mark whose method hides a marked trait's on a type parameter.
//!
//! rustc prefers a bound's method to that of a blanket `impl`, as it does an inherent one. So the check gives
//! the parameter a decoy as one more bound, and the name is ambiguous if another bound has it. It asks only at
//! the levels where a marked trait in scope or a standard one has the method, and no marked bound does.

use super::{Marked, Owned, Shared, Unique, Unmarked};

/// Compiles only if no unmarked bound of `$ty` has a method `$name` that hides a marked trait's.
/// `$shared` and `$unique` are [`Yes`] if a standard trait may give that method to such a reference.
#[doc(hidden)]
#[macro_export]
macro_rules! __confirm_bounds {
    ($ty:ty, $name:ident, $mark:ident, $bound:ident, $shared:ident, $unique:ident, $probes:ident) => {
        let __own = $crate::__private::never::<::std::rc::Rc<$ty>>().$mark().levels();
        let __shared = __own.1.either($crate::__private::lookup::Yes, $crate::__private::lookup::$shared);
        let __unique = __own.2.either($crate::__private::lookup::Yes, $crate::__private::lookup::$unique);
        $crate::__confirm_bounds!(@level $ty, __own.0, $name, $mark, $bound, $probes);
        $crate::__confirm_bounds!(@level &$ty, __shared, $name, $mark, $bound, $probes);
        $crate::__confirm_bounds!(@level &mut $ty, __unique, $name, $mark, $bound, $probes);
    };
    (@level $level:ty, $is_marked:expr, $name:ident, $mark:ident, $bound:ident, $probes:ident) => {{
        use {$crate::__private::never, $probes::Nothing};
        // The trait may also be implemented for the level itself, and take `self` by value.
        let (__by_value, ..) = never::<::std::rc::Rc<$level>>().$mark().levels();
        let __suspect = $is_marked.either(never::<$level>(), __by_value.either(never::<$level>(), Nothing));
        never::<$level>().$bound().either(Nothing, __suspect).$name();
    }};
}

/// The answers of marks, as types.
pub struct Yes;
pub struct No;

impl Yes {
    pub fn either<A, B>(self, then: A, _otherwise: B) -> A {
        then
    }
}

impl No {
    pub fn either<A, B>(self, _then: A, otherwise: B) -> B {
        otherwise
    }
}

macro_rules! levels {
    ($([$($generics:ident)?] $mark:ty: $($answer:ident)*;)*) => {$(
        impl<$($generics)?> $mark {
            /// Whether the method takes `Self`, `&Self` and `&mut Self`.
            pub fn levels(self) -> ($($answer),*) {
                ($($answer),*)
            }
        }
    )*};
}
levels! {
    [] Unmarked: No No No;
    [Way] Marked<Owned, Way>: Yes No No;
    [Way] Marked<Shared, Way>: No Yes No;
    [Way] Marked<Unique, Way>: No No Yes;
}
