use trilby::prelude::*;

#[kernel]
fn vector(out: &mut [u32]) {
    out[0] = Vec::<u32>::new().len() as u32;
}

#[device]
fn text() -> usize {
    String::with_capacity(3).len()
}

#[device]
fn boxed(x: u32) -> u32 {
    *Box::new(x)
}

fn main() {}
