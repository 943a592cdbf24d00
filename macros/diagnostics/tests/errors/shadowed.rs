use trilby::prelude::*;

macro_rules! matches {
    ($bits:expr, $mask:literal) => {
        $bits & $mask == $mask
    };
}

#[device]
fn own_macro(x: u32) -> bool {
    matches!(x, 3)
}

fn main() {}
