//! The `half` crate's `f16` and `bf16` on a device. As on the host, they compute in `f32`.

use std::cmp::Ordering;

use half::{bf16, f16};
use trilby_ir::Scalar;
use trilby_macros::standard;

use crate::{
    DeviceType,
    source::overload::{Found, operators},
    standard::emit,
    types::{device_type::Constant, ty::Ty, words::Words},
};

#[standard(inherent)]
pub trait __Half: DeviceType + Copy {
    #[intrinsic(emit(|e, arguments| e.assemble(&Self::ty(), [(0, arguments[0].clone())])))]
    fn from_bits(bits: u16) -> Self;
    #[intrinsic(emit(|e, arguments| e.part(&arguments[0].clone().into(), 0).map(|bits| e.take(&bits))))]
    fn to_bits(self) -> u16;

    fn from_f32(value: f32) -> Self;
    fn to_f32(self) -> f32;

    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }
    fn is_nan(self) -> bool {
        self.to_f32().is_nan()
    }
    fn is_finite(self) -> bool {
        self.to_f32().is_finite()
    }
}

#[standard]
impl __Half for f16 {
    fn from_f32(value: f32) -> Self {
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
