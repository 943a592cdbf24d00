//! The `half` crate's `f16` and `bf16` on a device. As on the host, they compute in `f32`.

use std::{any::type_name, cmp::Ordering};

use half::{bf16, f16};
use trilby_ir::Scalar;
use trilby_macros::standard;

use crate::{
    __private::never,
    DeviceType, Number,
    machine::Machine,
    source::{
        Callee,
        lookup::{Evident, Inherent, Owned, Shared, Unsettled},
        overload::{Found, operators},
    },
    standard::Sealed,
    types::{device_type::Constant, ty::Ty, words::Words},
};

#[standard(inherent)]
pub trait __Half: DeviceType + Copy {
    fn from_f32(value: f32) -> Self;
    fn to_f32(self) -> f32;

    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }
}

#[standard]
impl __Half for f16 {
    fn from_f32(value: f32) -> Self {
        if Machine::cuda() {
            return Self::from_bits(Machine::round_to_f16(value));
        }
        let (size, sign) = (value.abs(), value.to_bits() >> 16 & 0x8000);
        // Adding a power of two that lies 13 bits above the result's last bit rounds to that bit.
        // The least exponent is the subnormals', and 65536 becomes infinity.
        let exponent = (size.min(65536.0).to_bits() >> 23).max(113);
        let scale = (exponent + 13) << 23;
        let steps = (size.min(65536.0) + f32::from_bits(scale)).to_bits() - scale;
        let bits = if value.is_nan() { 0x7e00 } else { ((exponent - 113) << 10) + steps };
        Self::from_bits((sign | bits) as u16)
    }

    fn to_f32(self) -> f32 {
        if Machine::cuda() {
            return Machine::widen_f16(self.to_bits());
        }
        let bits = self.to_bits() as u32;
        let shifted = (bits & 0x7fff) << 13;
        // Read as an `f32`, the shifted bits are 2^112 too small, subnormals included.
        let finite = (f32::from_bits(shifted) * f32::from_bits(239 << 23)).to_bits();
        f32::from_bits(
            (bits & 0x8000) << 16
                | if bits & 0x7c00 == 0x7c00 { shifted | 0x7f80_0000 } else { finite },
        )
    }
}

#[standard]
impl __Half for bf16 {
    fn from_f32(value: f32) -> Self {
        if Machine::cuda() {
            return Self::from_bits(Machine::round_to_bf16(value));
        }
        let bits = value.to_bits();
        let rounded =
            if value.is_nan() { bits | 1 << 22 } else { bits + 0x7fff + (bits >> 16 & 1) };
        Self::from_bits((rounded >> 16) as u16)
    }

    fn to_f32(self) -> f32 {
        f32::from_bits((self.to_bits() as u32) << 16)
    }
}

macro_rules! halves {
    ($($ty:ident)*) => {$(
        impl DeviceType for $ty {
            fn ty() -> Ty {
                Ty::of_struct::<Self>(vec![("bits", Ty::Scalar(Scalar::U16))], &[0]).with_overloads(|| {
                    let mut all = halves!(@found Self: Add Sub Mul Div Rem PartialEq PartialOrd);
                    all.extend(halves!(@found Self: AddAssign SubAssign MulAssign DivAssign RemAssign));
                    all.extend(halves!(@found (): Neg));
                    all
                })
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                Box::new(Self::from_bits(words.word() as u16))
            }

            fn to_constant(&self) -> Constant {
                Constant::Parts(vec![self.to_bits().to_constant()])
            }
        }

        impl Sealed for $ty {
            const SCALAR: Scalar = Scalar::F32;
            type __Unsigned = u16;
            type __Signed = i16;
            type __Bytes = [u8; 2];
            type __Wide = f32;

            fn __widened(self) -> f32 {
                self.to_f32()
            }

            fn __rounded(wide: f32) -> Self {
                Self::from_f32(wide)
            }
        }

        impl Number for $ty {
            const ZERO: Self = Self::ZERO;
            const ONE: Self = Self::ONE;
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
        }

        halves!(@operators $ty: Add AddAssign +, Sub SubAssign -, Mul MulAssign *, Div DivAssign /, Rem RemAssign %);

        #[standard]
        impl Neg for $ty {
            fn neg(self) -> Self { Self::from_bits(self.to_bits() ^ 0x8000) }
        }

        #[standard]
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool { self.to_f32() == other.to_f32() }
        }

        #[standard]
        impl PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> { self.to_f32().partial_cmp(&other.to_f32()) }
        }

        #[standard]
        impl From<$ty> for f32 {
            fn from(value: $ty) -> f32 { value.to_f32() }
        }

        #[standard]
        impl From<$ty> for f64 {
            fn from(value: $ty) -> f64 { value.to_f64() }
        }
    )*};
    (@found $ty:ty: $($name:ident)*) => {
        vec![$(Found::of::<Self, operators::$name, $ty>()),*]
    };
    (@operators $ty:ident: $($name:ident $update:ident $op:tt),*) => {$(
        #[standard]
        impl $name for $ty {
            fn operator(self, other: Self) -> Self { Self::from_f32(self.to_f32() $op other.to_f32()) }
        }

        #[standard]
        impl $update for $ty {
            fn update(&mut self, other: Self) { *self = *self $op other; }
        }
    )*};
}
halves!(f16 bf16);

/// Implements `Float`, given its constants and methods.
macro_rules! float {
    ($ty:ty, {$($constant:ident)*} {$(fn $method:ident $params:tt -> $result:ty;)*}) => {
        impl Float for $ty {
            $(const $constant: Self = <$ty>::$constant;)*
            $($crate::types::halves::float!(@method $method $params -> $result);)*
        }
    };
    (@method min $($rest:tt)*) => { fn min(self, other: Self) -> Self { Self::min(self, other) } };
    (@method max $($rest:tt)*) => { fn max(self, other: Self) -> Self { Self::max(self, other) } };
    (@method $method:ident($($param:ident: $ty:ty),*) -> $result:ty) => {
        fn $method(self, $($param: $ty),*) -> $result {
            $crate::types::halves::Rounded::rounded(self.to_f32().$method($($param.cast()),*))
        }
    };
}
pub(super) use float;

/// What a method of `f32` gives, as the same method of a half gives it.
pub(super) trait Rounded<T> {
    fn rounded(self) -> T;
}

impl<T: Number> Rounded<T> for f32 {
    fn rounded(self) -> T {
        self.cast()
    }
}

impl Rounded<Self> for bool {
    fn rounded(self) -> Self {
        self
    }
}

/// Lists the methods that a half shares with the other floats. Some are its own, and it has the rest where
/// `Float` is in scope.
macro_rules! rows {
    ($($takes:ty, $evidence:ty: $($method:ident)*;)*) => {$($(
        impl<H: __Half> Inherent<{ trilby_macros::method_key!($method) }, Conversions, Unsettled> for H {
            type Takes = $takes;
            type Subject = H;
            type Evidence = $evidence;
        }
    )*)*};
}
rows! {
    Owned, Evident: to_bits to_le_bytes to_be_bytes to_ne_bytes is_nan is_infinite is_finite is_normal classify
        is_sign_positive is_sign_negative signum copysign min max clamp;
    Shared, Evident: total_cmp;
    Owned, H: abs sqrt mul_add floor ceil trunc round round_ties_even fract recip exp exp2 exp_m1 ln log log2 log10
        ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh powf powi hypot atan2;
}

/// The functions between a half and `f32`.
pub struct Conversions {
    pub(crate) widen: Callee,
    pub(crate) round: Callee,
}

impl Conversions {
    /// `None` unless `ty` is a half.
    pub(crate) fn of(ty: &Ty) -> Option<Self> {
        fn of<H: __Half>(path: &str) -> Option<Conversions> {
            (path == type_name::<H>()).then(|| Conversions {
                widen: Callee::called_by(|| H::to_f32_needs_device_attribute(never())),
                round: Callee::called_by(|| H::from_f32_needs_device_attribute(never())),
            })
        }
        let Ty::Record(record) = ty else { return None };
        record.path.and_then(|path| of::<f16>(path).or_else(|| of::<bf16>(path)))
    }
}
