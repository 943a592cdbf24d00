use trilby::prelude::*;

fn norm(x: f32) -> f32 {
    x
}

#[kernel]
fn function(out: &mut [f32]) {
    out[0] = norm(1.0);
}

#[derive(DeviceType)]
struct Point(f32);

impl Point {
    fn length(&self) -> f32 {
        self.0
    }
}

#[kernel]
fn method(out: &mut [f32]) {
    out[0] = Point(1.0).length();
}

#[device]
trait Weight {
    fn weight(&self) -> f32 {
        1.0
    }
}

impl Weight for Point {
    fn weight(&self) -> f32 {
        2.0
    }
}

fn main() {}
