use trilby::prelude::*;

#[kernel]
fn copy(from: &[f32], to: &mut [f32]) {
    to[0] = from[0];
}

fn aliased(both: &mut Buffer<f32>) {
    _ = copy::with(both, both);
}

fn mistyped(from: &Buffer<u32>, to: &mut Buffer<f32>) {
    _ = copy::with(from, to);
}

fn misaligned(_: trilby::Aligned<f32, 12>) {}

#[kernel]
fn growing(_: Vec<f32>) {}

#[derive(DeviceType)]
struct Named(String);

fn c_formats(x: f32, n: usize) {
    printf!("%d", x);
    printf!("%u", n);
}

#[kernel]
fn optional_element(_: Option<&f32>) {}

fn main() {}
