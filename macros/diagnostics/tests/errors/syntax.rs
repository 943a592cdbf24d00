use trilby::prelude::*;

#[device]
fn dynamic(f: &dyn Fn() -> u32) -> u32 {
    f()
}

#[kernel]
fn unknown_macro() {
    write!(out, "hat");
}

#[macro_use]
mod elsewhere {
    macro_rules! unmarked {
        ($x:expr) => {
            $x + 1
        };
    }
}

#[kernel]
fn macro_without_a_mark(out: &mut [u32]) {
    out[0] = unmarked!(1);
}

#[kernel]
fn local_macro(out: &mut [u32]) {
    macro_rules! first {
        () => {
            out[0]
        };
    }
    let out = &mut out[1..];
    first!() = 1;
}

#[kernel]
fn returns() -> u32 {
    1
}

#[kernel]
fn vector(_: &mut Vec<u32>) {}

#[kernel(quick)]
fn option() {}

#[device]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[kernel]
fn formats(x: f32) {
    println!(concat!("{", "}"), x);
}

fn c_formats(x: f32) {
    printf!("%d %d", x);
    printf!("%n", x);
}

#[device]
#[derive(Debug)]
struct NotCompared;

macro_rules! long_sum {
    ([] $($terms:tt)*) => {
        #[device]
        fn sum() -> u32 {
            0 $($terms)*
        }
    };
    ([_ $($doublings:tt)*] $($terms:tt)*) => { long_sum!([$($doublings)*] $($terms)* $($terms)*); };
}
long_sum!([_ _ _ _ _ _ _ _ _ _] + 1);

fn main() {}
