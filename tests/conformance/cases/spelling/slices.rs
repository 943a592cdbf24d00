//! Marked traits for types without a size.

use trilby::prelude::*;

use crate::harness::like_rustc;

#[device]
trait Norm {
    fn squares(&self) -> f32;
    fn scale(&mut self, factor: f32);

    fn norm(&self) -> f32 {
        self.squares().sqrt()
    }
}

#[device]
impl Norm for [f32] {
    fn squares(&self) -> f32 {
        self.iter().map(|x| x * x).sum()
    }

    fn scale(&mut self, factor: f32) {
        self.iter_mut().for_each(|x| *x *= factor);
    }
}

#[derive(DeviceType)]
struct Radius(f32);

#[device]
impl Norm for Radius {
    fn squares(&self) -> f32 {
        self.0 * self.0
    }

    fn scale(&mut self, factor: f32) {
        self.0 *= factor;
    }
}

#[device]
fn doubled_norm<T: Norm + ?Sized>(value: &mut T) -> f32 {
    value.scale(2.0);
    value.norm()
}

#[device]
trait Rows<T> {
    fn dot(&self, other: &Self) -> T;
    fn folded(&self, combine: impl Fn(T, T) -> T) -> T;
}

#[device]
impl<T: Number> Rows<T> for [T] {
    fn dot(&self, other: &Self) -> T {
        self.iter().zip(other).map(|(&a, &b)| a * b).sum()
    }

    fn folded(&self, combine: impl Fn(T, T) -> T) -> T {
        self.iter().fold(T::ONE, |all, &x| combine(all, x))
    }
}

like_rustc! {
    fn a_slice_has_the_methods_of_a_marked_trait(x: [f32] = [3.0, 4.0], out: [f32; 7]) {
        let mut pair = [x[0], x[1]];
        pair.scale(10.0);
        (out[0], out[1], out[2]) = (x.norm(), pair.norm(), x[1..].squares());
        (out[3], out[4]) = (doubled_norm(&mut pair[..]), doubled_norm(&mut Radius(x[0])));
        (out[5], out[6]) = (x.dot(&pair), x.folded(|a, b| a * b));
    }
}

#[test]
fn the_host_can_still_use_such_a_trait_as_dyn() {
    let shape: &dyn Norm = &Radius(2.0);
    assert_eq!(shape.norm(), 2.0);
}

#[device]
trait Rest {
    fn as_slice(&self) -> &[u32] {
        &[]
    }
}

#[device]
impl<I: Iterator> Rest for I {}

like_rustc! {
    fn an_iterators_own_as_slice_comes_before_a_traits(x: [u32] = [1, 2], out: [usize; 2]) {
        (out[0], out[1]) = (x.iter().as_slice().len(), x.iter().rev().as_slice().len());
    }
}
