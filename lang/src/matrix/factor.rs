//! The types that tensor cores multiply.

use half::{bf16, f16};
use trilby_macros::{builtin, standard};

use super::instructions::Gpu;
use crate::{
    Number,
    types::{device_type::Element, halves::__Half},
};

/// What tensor cores multiply: `f16` and `bf16` into `f32`, `i8` into `i32`, and `f32` as TF32, which
/// ignores the last 13 bits of each factor.
pub trait Factor: Element + __Factor + Send + Sync {
    /// What the products are summed in.
    type Sum: Number;
    #[doc(hidden)]
    const KIND: trilby_ir::Factor;
    /// How many fit a word.
    #[doc(hidden)]
    const PACKED: usize = 4 / size_of::<Self>();
}

/// `f16` or `bf16`.
pub trait Half: Factor<Sum = f32> + __Half {
    #[doc(hidden)]
    const LARGEST: f32;
}

impl Half for f16 {
    const LARGEST: f32 = Self::MAX.to_f32_const();
}

impl Half for bf16 {
    const LARGEST: f32 = Self::MAX.to_f32_const();
}

/// Conversions for the algorithms, which are generic over the halves.
pub enum __Halves {}

#[builtin]
impl __Halves {
    /// The same number.
    pub fn widen<H: Half>(half: H) -> f32 {
        H::widen::<f32>(half.to_word())
    }

    /// The nearest half.
    pub fn round<H: Half>(number: f32) -> H {
        H::from_f32(number)
    }
}

#[standard]
pub trait __Factor: Sized {
    /// Its bits, with zeros above them.
    fn to_word(self) -> u32;
    fn of_word(word: u32) -> Self;
    /// The number that the low bits of `word` stand for.
    fn widen<S: Number>(word: u32) -> S;
}

macro_rules! factors {
    ($($ty:ident, $kind:ident, $sum:ty, |$x:ident| $to_word:expr, $of_word:expr, $widen:expr;)*) => {$(
        impl Factor for $ty {
            type Sum = $sum;
            const KIND: trilby_ir::Factor = trilby_ir::Factor::$kind;
        }

        #[standard]
        impl __Factor for $ty {
            fn to_word(self) -> u32 {
                let $x = self;
                $to_word
            }
            fn of_word($x: u32) -> Self { $of_word }
            fn widen<S: Number>($x: u32) -> S { $widen.cast() }
        }
    )*};
}
factors! {
    f16, F16, f32, |x| x.to_bits() as u32, f16::from_bits(x as u16), f16::from_bits(x as u16).to_f32();
    bf16, Bf16, f32, |x| x.to_bits() as u32, bf16::from_bits(x as u16), f32::from_bits(x << 16);
    f32, Tf32, f32, |x| x.to_bits(), f32::from_bits(x), f32::from_bits(x & !0x1fff);
    i8, I8, i32, |x| x as u8 as u32, x as i8, x as i8;
}

#[standard]
impl Gpu {
    /// Two numbers, rounded, in one word.
    pub(super) fn pair<H: Half>(low: f32, high: f32) -> u32 {
        if Self::has_fragments() {
            return Self::pack::<H>(low, high);
        }
        H::from_f32(low).to_word() | H::from_f32(high).to_word() << 16
    }
}
