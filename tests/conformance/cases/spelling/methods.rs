//! Marked methods and functions with the names of standard ones.

use trilby::prelude::*;

use crate::harness::like_rustc;

#[device]
trait Glsl {
    fn fract(&self) -> f32;
    fn sqrt(self) -> f32;
}

#[device]
impl Glsl for f32 {
    fn fract(&self) -> f32 {
        *self - self.floor()
    }

    fn sqrt(self) -> f32 {
        f32::sqrt(self) + Self::sqrt(self) + self.sqrt()
    }
}

#[device]
fn root<T: Glsl>(x: T) -> f32 {
    x.sqrt()
}

#[device]
trait Magnitude {
    fn abs(self) -> u32;
    fn len(&self) -> usize {
        77
    }
}

#[device]
impl Magnitude for u32 {
    fn abs(self) -> u32 {
        self + 1
    }
}

#[device]
impl Magnitude for [u32; 2] {
    fn abs(self) -> u32 {
        self[0]
    }
}

mod f64 {
    #[trilby::device]
    pub fn fract(x: f64) -> f64 {
        x - x.floor()
    }

    #[trilby::device]
    pub fn half(x: f64) -> f64 {
        x / 2.0
    }
}

mod cmp {
    #[trilby::device]
    pub fn min(a: u32, b: u32) -> u32 {
        a + b
    }
}

#[derive(Clone, Copy, DeviceType)]
struct Box(u32);

#[device]
impl Box {
    fn new(side: u32) -> Self {
        Self(side)
    }

    fn abs(self) -> u32 {
        self.0 * 3
    }
}

#[device]
impl Magnitude for Box {
    fn abs(self) -> u32 {
        self.0 * 5
    }
}

#[device]
fn twice(x: u32) -> u32 {
    let twice = |x: u32| x * 2;
    twice(x)
}

#[device]
trait Fallback {
    fn unwrap_or_default(self) -> u32;
    fn and(self, other: Option<u32>) -> Option<u32>;
}

#[device]
impl Fallback for Option<u32> {
    fn unwrap_or_default(self) -> u32 {
        528
    }

    fn and(self, _: Option<u32>) -> Option<u32> {
        Some(7)
    }
}

like_rustc! {
    fn a_path_names_the_inherent_method_of_an_option(x: [u32] = [3, 9], out: [u32; 5]) {
        let (some, other) = (x.first().copied(), x.get(1).copied());
        (out[0], out[1]) = (<Option<u32>>::unwrap_or_default(some), Fallback::unwrap_or_default(some));
        out[2] = Option::and(some, other).unwrap();
        (out[3], out[4]) = (some.and(other).unwrap(), Fallback::and(some, other).unwrap());
    }

    fn an_inherent_method_comes_first_at_its_level(x: [f32] = [-0.25, 4.0], out: [f32; 7]) {
        (out[0], out[1], out[2]) = (x[0].fract(), (&x[0]).fract(), x.iter().map(|x| x.fract()).sum());
        (out[3], out[4], out[5]) = (x[1].sqrt(), root(x[1]), Glsl::sqrt(x[1]));
        out[6] = [x[1]].map(f32::sqrt)[0];
    }

    fn a_trait_gives_what_the_type_lacks(x: [u32] = [3, 9], out: [u32; 7]) {
        let pair = [x[0], x[1]];
        (out[0], out[1], out[2]) = (x[0].abs(), u32::abs(x[0]), (x[0] as i32).abs() as u32);
        (out[3], out[4]) = (pair.len() as u32, pair[..].len() as u32);
        (out[5], out[6]) = (Box::new(x[0]).abs(), Magnitude::abs(Box::new(x[0])));
    }

    fn a_module_may_have_a_standard_name(x: [f64] = [-0.25], out: [f64; 6]) {
        (out[0], out[1], out[2]) = (f64::fract(x[0]), f64::half(x[0]), f64::abs(x[0]));
        (out[3], out[4], out[5]) = (cmp::min(2, 3) as f64, std::cmp::min(2, 3) as f64, twice(4) as f64);
    }
}
