use std::ops::Mul;

use trilby::prelude::*;

#[derive(DeviceType)]
struct Gain(f32);

#[device]
impl Mul<f32> for Gain {
    type Output = f32;
    fn mul(self, x: f32) -> f32 {
        self.0 * x
    }
}

impl Mul<f64> for Gain {
    type Output = f32;
    fn mul(self, x: f64) -> f32 {
        (self.0 as f64 * x) as f32
    }
}

#[device]
impl From<[f32; 1]> for Gain {
    fn from([x]: [f32; 1]) -> Self {
        Self(x)
    }
}

impl From<[f64; 1]> for Gain {
    fn from([x]: [f64; 1]) -> Self {
        Self(x as f32)
    }
}

#[device]
fn operator(gain: Gain) -> f32 {
    gain * 0.1
}

#[device]
fn conversion() -> Gain {
    Gain::from([0.1])
}

#[device]
impl FromIterator<u32> for Gain {
    fn from_iter<I: IntoIterator<Item = u32>>(_: I) -> Self {
        Self(1.0)
    }
}

impl FromIterator<i32> for Gain {
    fn from_iter<I: IntoIterator<Item = i32>>(_: I) -> Self {
        Self(2.0)
    }
}

#[device]
fn collection() -> Gain {
    (0..3).collect()
}

fn main() {}
