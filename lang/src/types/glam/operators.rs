//! The operators that glam's types carry.

use std::ops::Neg;

use glam::Vec3A;
use trilby_macros::{sibling, standard};

use super::{
    __Parts,
    matrix::{__Matrix, Scalar},
    quaternion::__Quaternion,
    vector::{__FloatVector, __Mask, __Vector},
};
use crate::{
    __private::never,
    Int,
    source::{
        Callee,
        overload::{Found, operators},
    },
};

/// Declares a function that lists operators of a `T`. A row has a trait, the type of the other operand, and the
/// method. `left` puts that operand on the left. A second trait is the one that assigns.
macro_rules! operators {
    ($list:ident: $bounds:tt; $($rows:tt;)*) => {
        operators!(@function $list $bounds |all| $(operators!(@row all $bounds $rows);)*);
    };
    (@function $list:ident [$($bounds:tt)*] |$all:ident| $($statements:tt)*) => {
        #[allow(clippy::vec_init_then_push)]
        pub(super) fn $list<T: $($bounds)*>() -> Vec<Found> {
            let mut $all = Vec::new();
            $($statements)*
            $all
        }
    };
    (@row $all:ident $bounds:tt ($name:ident $($update:ident)? |$a:ident, $b:ident: $right:ty| -> $result:ty $body:block)) => {
        $all.push(operators!(@found $bounds $name $right, ($a: T, $b: $right) -> $result $body));
        $($all.push(operators!(@found $bounds $update $right, (place: &mut T, $b: $right) -> () { let $a = *place; *place = $body; }));)?
    };
    (@row $all:ident $bounds:tt (@left $name:ident |$a:ident: $left:ty, $b:ident| $body:block)) => {
        $all.push(operators!(@found $bounds $name $left, ($a: $left, $b: T) -> T $body).reversed());
    };
    (@row $all:ident $bounds:tt (@method $name:ident $right:ty, $params:tt -> $result:ty $body:block)) => {
        $all.push(operators!(@found $bounds $name $right, $params -> $result $body));
    };
    (@found [$($bounds:tt)*] $name:ident $right:ty, ($($param:ident: $ty:ty),*) -> $result:ty $body:block) => {{
        struct On<T>(T);

        #[standard]
        impl<T: $($bounds)*> On<T> {
            fn operator($($param: $ty),*) -> $result $body
        }

        let callee = Callee::called_by(|| sibling!(On::<T>::operator)($(never::<$ty>()),*));
        Found::new::<operators::$name, $right>(callee, Vec::new)
    }};
}

/// The same for operators that work part by part, between vectors and with a number on either side.
macro_rules! by_parts {
    ($list:ident: $bounds:tt; $($name:ident $update:ident |$a:ident, $b:ident| $result:expr;)* $(@ $rows:tt;)*) => {
        operators! {
            $list: $bounds;
            $(
                ($name $update |a, b: T| -> T { a.__zip(b, |$a: T::Part, $b| $result) });
                ($name $update |a, $b: T::Part| -> T { a.__map(|$a: T::Part| $result) });
                (@left $name |$a: T::Part, b| { b.__map(|$b: T::Part| $result) });
            )*
            $($rows;)*
        }
    };
}

by_parts! {
    of_vector: [__Vector];
    Add AddAssign |x, y| x + y;
    Sub SubAssign |x, y| x - y;
    Mul MulAssign |x, y| x * y;
    Div DivAssign |x, y| x / y;
    @ (@method PartialEq T, (a: &T, b: &T) -> bool { (*a).cmpeq(*b).all() });
    @ (@method Default (), () -> T { T::splat(0u8.cast()) });
    @ (@method Index usize, (a: &T, index: usize) -> &T::Part { a.__at(index) });
    @ (@method IndexMut usize, (a: &mut T, index: usize) -> &mut T::Part { a.__at_mut(index) });
}

by_parts! {
    of_floats: [__FloatVector];
    // SSE2's has the sign of the divisor.
    Rem RemAssign |x, y| if T::IS_SSE { x - ((x / y).floor() + 0u8.cast()) * y } else { x % y };
}

by_parts! {
    of_integers: [__Vector<Part: Int>];
    Rem RemAssign |x, y| x % y;
    BitAnd BitAndAssign |x, y| x & y;
    BitOr BitOrAssign |x, y| x | y;
    BitXor BitXorAssign |x, y| x ^ y;
    @ (Shl ShlAssign |a, count: u32| -> T { a.__map(|x: T::Part| x << count) });
    @ (Shr ShrAssign |a, count: u32| -> T { a.__map(|x: T::Part| x >> count) });
    @ (Shl ShlAssign |a, count: i32| -> T { a.__map(|x: T::Part| x << count as u32) });
    @ (Shr ShrAssign |a, count: i32| -> T { a.__map(|x: T::Part| x >> count as u32) });
    @ (@method Not (), (a: T) -> T { a.__map(|x: T::Part| !x) });
}

operators! {
    of_signed: [__Vector<Part: Neg<Output = <T as __Parts>::Part>>];
    (@method Neg (), (a: T) -> T { a.__map(|x: T::Part| -x) });
}

operators! {
    of_mask: [__Mask];
    (BitAnd BitAndAssign |a, b: T| -> T { a.__zip(b, |x, y| x & y) });
    (BitOr BitOrAssign |a, b: T| -> T { a.__zip(b, |x, y| x | y) });
    (BitXor BitXorAssign |a, b: T| -> T { a.__zip(b, |x, y| x ^ y) });
    (@method Not (), (a: T) -> T { a.__map(|x: bool| !x) });
    (@method PartialEq T, (a: &T, b: &T) -> bool { (*a).bitmask() == (*b).bitmask() });
    (@method Default (), () -> T { T::splat(false) });
}

operators! {
    of_matrix: [__Matrix];
    (Add AddAssign |a, b: T| -> T { a.__zip(b, |x: T::Part, y| x.__plus(y)) });
    (Sub SubAssign |a, b: T| -> T { a.__zip(b, |x: T::Part, y| x.__minus(y)) });
    (Mul MulAssign |a, b: T| -> T { b.__map(|column| a.__apply(column)) });
    (Mul |a, vector: T::Part| -> T::Part { a.__apply(vector) });
    (Mul MulAssign |a, factor: Scalar<T>| -> T { a.mul_scalar(factor) });
    (Div DivAssign |a, divisor: Scalar<T>| -> T { a.__map(|column: T::Part| column.__shrunk(divisor)) });
    (@left Mul |factor: Scalar<T>, a| { a.mul_scalar(factor) });
    (@method Neg (), (a: T) -> T { a.__map(|column: T::Part| column.__negated()) });
    (@method PartialEq T, (a: &T, b: &T) -> bool { (*a).__all(|index, column: T::Part| column.cmpeq(b.col(index)).all()) });
    (@method Default (), () -> T { T::from_diagonal(<T::Part>::splat(1u8.cast())) });
}

operators! {
    of_quaternion: [__Quaternion];
    (Add AddAssign |a, b: T| -> T { a.__zip(b, |x: T::Part, y| x + y) });
    (Sub SubAssign |a, b: T| -> T { a.__zip(b, |x: T::Part, y| x - y) });
    (Mul MulAssign |a, b: T| -> T { a.mul_quat(b) });
    (Mul |a, vector: T::Three| -> T::Three { a.__rotate(vector) });
    (Mul MulAssign |a, factor: T::Part| -> T { a.__map(|x: T::Part| x * factor) });
    (Div DivAssign |a, divisor: T::Part| -> T { a.__map(|x: T::Part| x / divisor) });
    (@method Neg (), (a: T) -> T { a.__map(|x: T::Part| -x) });
    (@method PartialEq T, (a: &T, b: &T) -> bool { (*a).__four().cmpeq((*b).__four()).all() });
    (@method Default (), () -> T { T::__build(|index| ((index == 3) as u8).cast()) });
}

operators! {
    of_single_quaternion: [__Quaternion<Part = f32>];
    (Mul |a, vector: Vec3A| -> Vec3A { a.__rotate(vector) });
}
