//! `Duration` on a device.

use std::time::Duration;

use trilby_macros::standard;

use super::{device_type::Constant, ty::Ty, words::Words};
use crate::{
    DeviceType,
    source::overload::{Found, operators},
    standard::{assembled, folds::__Sum, part},
};

const BILLION: u32 = 1_000_000_000;

impl DeviceType for Duration {
    fn ty() -> Ty {
        let fields = vec![("secs", u64::ty()), ("nanos", u32::ty())];
        Ty::of_struct::<Self>(fields, &[]).with_overloads(|| {
            let mut all = Found::comparisons::<Self>();
            all.extend([
                Found::of::<Self, operators::Add, Self>(),
                Found::of::<Self, operators::Sub, Self>(),
                Found::of::<Self, operators::AddAssign, Self>(),
                Found::of::<Self, operators::SubAssign, Self>(),
            ]);
            all
        })
    }

    fn to_constant(&self) -> Constant {
        (self.as_secs(), self.subsec_nanos()).to_constant()
    }

    fn restore(words: &mut Words<'_>) -> Box<Self> {
        // Group memory can hold any numbers.
        Box::new(Self::new(words.word(), words.word() as u32 % BILLION))
    }
}

#[rustfmt::skip]
#[standard(inherent)]
impl __Duration for Duration {
    #[intrinsic(assembled(Duration::ty))]
    fn __of(secs: u64, nanos: u32) -> Self;
    #[intrinsic(part(0))]
    fn as_secs(&self) -> u64;
    #[intrinsic(part(1))]
    fn subsec_nanos(&self) -> u32;

    /// `nanos` may be a second or more.
    fn __carried(secs: u64, nanos: u64) -> Option<Self> {
        Some(Self::__of(secs.checked_add(nanos / BILLION as u64)?, (nanos % BILLION as u64) as u32))
    }

    fn __in_units(count: u64, per_second: u32) -> Self {
        Self::__of(count / per_second as u64, (count % per_second as u64) as u32 * (BILLION / per_second))
    }

    fn __units(&self, per_second: u32) -> u128 {
        self.as_secs() as u128 * per_second as u128 + (self.subsec_nanos() / (BILLION / per_second)) as u128
    }

    fn new(secs: u64, nanos: u32) -> Self { Self::__carried(secs, nanos as u64).expect("overflow in Duration::new") }
    fn from_secs(secs: u64) -> Self { Self::__of(secs, 0) }
    fn from_millis(millis: u64) -> Self { Self::__in_units(millis, 1000) }
    fn from_micros(micros: u64) -> Self { Self::__in_units(micros, 1_000_000) }
    fn from_nanos(nanos: u64) -> Self { Self::__in_units(nanos, BILLION) }
    fn from_mins(mins: u64) -> Self { Self::from_secs(mins.checked_mul(60).expect("overflow in Duration::from_mins")) }
    fn from_hours(hours: u64) -> Self { Self::from_secs(hours.checked_mul(3600).expect("overflow in Duration::from_hours")) }
    fn from_secs_f32(secs: f32) -> Self { Self::from_secs_f64(secs as f64) }
    fn is_zero(&self) -> bool { self.as_secs() == 0 && self.subsec_nanos() == 0 }
    fn subsec_millis(&self) -> u32 { self.subsec_nanos() / 1_000_000 }
    fn subsec_micros(&self) -> u32 { self.subsec_nanos() / 1000 }
    fn as_millis(&self) -> u128 { self.__units(1000) }
    fn as_micros(&self) -> u128 { self.__units(1_000_000) }
    fn as_nanos(&self) -> u128 { self.__units(BILLION) }
    fn as_secs_f32(&self) -> f32 { self.as_secs() as f32 + self.subsec_nanos() as f32 / BILLION as f32 }
    fn as_secs_f64(&self) -> f64 { self.as_secs() as f64 + self.subsec_nanos() as f64 / BILLION as f64 }
    fn saturating_add(self, other: Self) -> Self { self.checked_add(other).unwrap_or(Duration::MAX) }
    fn saturating_sub(self, other: Self) -> Self { self.checked_sub(other).unwrap_or(Duration::ZERO) }
    fn saturating_mul(self, factor: u32) -> Self { self.checked_mul(factor).unwrap_or(Duration::MAX) }
    fn abs_diff(self, other: Self) -> Self { self.checked_sub(other).unwrap_or(other.saturating_sub(self)) }

    fn checked_add(self, other: Self) -> Option<Self> {
        Self::__carried(self.as_secs().checked_add(other.as_secs())?, (self.subsec_nanos() + other.subsec_nanos()) as u64)
    }

    fn checked_sub(self, other: Self) -> Option<Self> {
        let (nanos, borrows) = self.subsec_nanos().overflowing_sub(other.subsec_nanos());
        let secs = self.as_secs().checked_sub(other.as_secs())?.checked_sub(borrows as u64)?;
        Some(Self::__of(secs, if borrows { nanos + BILLION } else { nanos }))
    }

    fn checked_mul(self, factor: u32) -> Option<Self> {
        Self::__carried(self.as_secs().checked_mul(factor as u64)?, self.subsec_nanos() as u64 * factor as u64)
    }

    fn checked_div(self, divisor: u32) -> Option<Self> {
        let (secs, divisor) = (self.as_secs().checked_div(divisor as u64)?, divisor as u64);
        let nanos = self.as_secs() % divisor * BILLION as u64 + self.subsec_nanos() as u64;
        Some(Self::__of(secs, (nanos / divisor) as u32))
    }

    /// The fraction's 53 bits times a billion are exact in 128, and are rounded once, with ties to even.
    fn from_secs_f64(secs: f64) -> Self {
        assert!(secs >= 0.0 && secs < const { u64::MAX as f64 }, "cannot convert float seconds to Duration");
        let bits = (secs - secs.trunc()).abs().to_bits();
        let (product, shift) = ((bits & (1 << 52) - 1 | 1 << 52) as u128 * BILLION as u128, (1075 - (bits >> 52)).min(127));
        let nanos = (product + (1 << shift - 1) - 1 + (product >> shift & 1)) >> shift;
        Self::new(secs as u64, nanos as u32)
    }
}

macro_rules! arithmetic {
    ($($name:ident $update:ident <$right:ty>: $checked:ident, $message:literal;)*) => {$(
        #[standard]
        impl $name<$right> for Duration {
            fn operator(self, other: $right) -> Self { self.$checked(other).expect($message) }
        }

        #[standard]
        impl $update<$right> for Duration {
            fn update(&mut self, other: $right) { *self = (*self).$checked(other).expect($message); }
        }
    )*};
}
arithmetic! {
    Add AddAssign <Duration>: checked_add, "overflow when adding durations";
    Sub SubAssign <Duration>: checked_sub, "overflow when subtracting durations";
    Mul MulAssign <u32>: checked_mul, "overflow when multiplying duration by scalar";
    Div DivAssign <u32>: checked_div, "divide by zero error when dividing duration by scalar";
}

#[standard]
impl Mul<Duration> for u32 {
    fn mul(self, duration: Duration) -> Duration {
        duration * self
    }
}

#[standard]
impl __Sum for Duration {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Duration::ZERO, |sum, item| sum + item)
    }
}

#[standard]
impl<'a> __Sum<&'a Duration> for Duration {
    fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self {
        items.fold(Duration::ZERO, |sum, item| sum + *item)
    }
}
