use trilby::prelude::*;

#[allow(non_upper_case_globals)]
mod other {
    pub static scale: u32 = 50;
}

#[device]
fn by_a_static(scale: u32) -> u32 {
    scale + {
        use other::*;
        scale
    }
}

#[device]
#[rustfmt::skip]
fn by_a_raw_label() {
    'a: loop { 'r#a: loop { break 'a; } break; }
}

fn main() {}
