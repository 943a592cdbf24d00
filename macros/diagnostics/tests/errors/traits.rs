use trilby::prelude::*;

#[derive(DeviceType)]
struct Point(f32);

impl Point {
    fn length(&self) -> f32 {
        self.0
    }
}

trait Area {
    fn area(&self) -> f32;
    fn unit() -> Self;
}

impl Area for Point {
    fn area(&self) -> f32 {
        self.0
    }

    fn unit() -> Self {
        Self(1.0)
    }
}

#[device]
fn through_a_reference(point: &Point) -> f32 {
    point.length()
}

#[device]
fn on_a_type(point: &Point) -> f32 {
    point.area()
}

#[device]
fn on_a_parameter<T: Area>(shape: &T) -> f32 {
    shape.area()
}

#[device]
fn by_value<T: Area>(shape: T) -> f32 {
    shape.area()
}

#[device]
fn by_a_path<T: Area>() -> T {
    T::unit()
}

fn main() {}
