//! The tables of arithmetic ops: one row gives an op's name and the types that it takes.
//! Their meaning is in [`crate::eval`].

use crate::Scalar;

/// The scalar types that an op takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Integers and floats.
    Numeric,
    /// Integers.
    Integer,
    /// Floats.
    Float,
    /// Integers and `bool`.
    Bitwise,
}

impl Domain {
    /// Whether `scalar` is one of the types.
    pub fn contains(self, scalar: Scalar) -> bool {
        match self {
            Self::Numeric => scalar != Scalar::Bool,
            Self::Integer => scalar.is_integer(),
            Self::Float => scalar.is_float(),
            Self::Bitwise => !scalar.is_float(),
        }
    }
}

macro_rules! arithmetic {
    (
        $(#[$doc:meta])*
        $name:ident { $($(#[$op_doc:meta])* $op:ident = $text:literal, $domain:ident;)* }
    ) => {
        keywords! { $(#[$doc])* $name { $($(#[$op_doc])* $op = $text;)* } }

        impl $name {
            /// The types that the op takes.
            pub const fn domain(self) -> Domain {
                match self {
                    $(Self::$op => Domain::$domain,)*
                }
            }
        }
    };
}

arithmetic! {
    /// An op whose result has the type of its one operand.
    UnaryOp {
        /// Integers wrap.
        Neg = "neg", Numeric;
        Not = "not", Bitwise;
        Abs = "abs", Float;
        /// Correctly rounded.
        Sqrt = "sqrt", Float;
        Floor = "floor", Float;
        Ceil = "ceil", Float;
        Trunc = "trunc", Float;
        /// Ties go to the even neighbour.
        RoundEven = "round_even", Float;
        CountOnes = "count_ones", Integer;
        LeadingZeros = "leading_zeros", Integer;
        TrailingZeros = "trailing_zeros", Integer;
        ReverseBits = "reverse_bits", Integer;
    }
}

arithmetic! {
    /// An op whose two operands and result have one type. Integers wrap.
    BinaryOp {
        Add = "add", Numeric;
        Sub = "sub", Numeric;
        Mul = "mul", Numeric;
        /// On integers, a zero divisor and `MIN / -1` are faults.
        Div = "div", Numeric;
        /// Faults where `div` does.
        Rem = "rem", Integer;
        /// A `div` that is known not to fault.
        DivUnchecked = "div_unchecked", Integer;
        /// A `rem` that is known not to fault.
        RemUnchecked = "rem_unchecked", Integer;
        /// An `add` whose operands and exact result are known to have their top bit clear.
        AddSmall = "add_small", Integer;
        /// A `sub` of which the same is known.
        SubSmall = "sub_small", Integer;
        /// A `mul` of which the same is known.
        MulSmall = "mul_small", Integer;
        And = "and", Bitwise;
        Or = "or", Bitwise;
        Xor = "xor", Bitwise;
        /// The count is masked.
        Shl = "shl", Integer;
        /// The count is masked, and signed types keep their sign.
        Shr = "shr", Integer;
        /// Skips NaN, and puts -0 below +0.
        Min = "min", Numeric;
        /// Skips NaN, and puts -0 below +0.
        Max = "max", Numeric;
    }
}

impl BinaryOp {
    /// Whether its operands can change places. Two NaNs may then give another one.
    pub const fn commutes(self) -> bool {
        use BinaryOp::*;
        matches!(self, Add | AddSmall | Mul | MulSmall | And | Or | Xor | Min | Max)
    }
}

keywords! {
    /// A comparison of two scalars of one type. Only `ne` holds for NaN.
    CompareOp {
        Eq = "eq";
        Ne = "ne";
        Lt = "lt";
        Le = "le";
        Gt = "gt";
        Ge = "ge";
    }
}
