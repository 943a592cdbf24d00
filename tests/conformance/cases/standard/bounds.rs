//! Conversions that generic code has through a bound.

use trilby::prelude::*;

use super::as_on_host;

#[device]
fn mean(a: impl Into<f64>, b: impl Into<f64>) -> f64 {
    let a = a.into();
    (a + b.into()) / 2.0
}

#[device]
fn converted<T, U>(value: T) -> U
where
    T: Into<U>,
{
    value.into()
}

#[device]
fn constant<T: From<u8>>() -> T {
    T::from(200)
}

/// A bound of one's own with a function of that name comes first.
#[device]
trait Made {
    fn from(value: u8) -> Self;
}

#[device]
impl Made for i64 {
    fn from(value: u8) -> Self {
        -(value as i64)
    }
}

#[device]
fn own<T: Made>() -> T {
    T::from(3)
}

as_on_host! {
    fn conversions_through_bounds(a, b: u32 = [0, 3, u32::MAX]) {
        =>
        (mean(a, b as i8), mean(a as f32, 0.5), mean(trilby::f16::from_f32(b as f32), 1u8)),
        (converted::<u32, u64>(a), converted::<bool, i16>(a < b), converted::<[u32; 2], [u32; 2]>([a, b])),
        (constant::<f32>(), constant::<char>(), own::<i64>()),
    }
}
