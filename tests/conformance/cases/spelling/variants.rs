//! Variants and constants in patterns, and discriminants.

use trilby::prelude::*;

use crate::harness::like_rustc;

#[derive(Clone, Copy, DeviceType)]
enum Axis {
    X,
    Y,
}

#[derive(Clone, Copy, DeviceType)]
enum Base {
    A,
    N,
}

#[device]
impl PartialEq for Base {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Copy, PartialEq, DeviceType)]
enum Side {
    Near,
    Far,
    Left(u32),
    Right(u32),
    Top { at: u32 },
    Bottom { at: u32 },
}
use Side::{Bottom as Top, Left as Right, Right as Left, Top as Bottom};

const Near: Side = Side::Far;
const Margin: Option<(Side, &str)> = Some((Side::Left(3), "hat"));

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
#[repr(i8)]
enum Hit {
    Far(u32) = 2,
    Near(u32) = -1,
    Miss,
}

like_rustc! {
    fn a_variant_in_capitals_is_matched_without_equality(x: [usize] = [0, 1], out: [u32; 4]) {
        for i in 0..2 {
            out[i] = match [Axis::X, Axis::Y][x[i]] { Axis::X => 1, Axis::Y => 2 };
            out[2 + i] = match [Base::A, Base::N][x[i]] { Base::A => 3, Base::N => 4 };
        }
    }

    fn a_renamed_variant_is_the_one_that_rustc_finds(x: [u32] = [3], out: [u32; 6]) {
        let at = x[0];
        let sides = [Side::Near, Side::Far, Left(at), Side::Left(at), Top { at }, Side::Top { at }];
        for (out, side) in out.iter_mut().zip(sides) {
            *out = match side {
                Near => 1,
                Left(n) => n + 10,
                Right(n) => n + 20,
                Top { at } => at + 30,
                Bottom { at } => at + 40,
                Side::Near => 2,
            };
        }
    }

    fn a_constant_is_matched_by_its_parts(x: [u32] = [3, 4], out: [u32; 3]) {
        let all = [(Side::Left(x[0]), "hat"), (Side::Left(x[1]), "hat"), (Side::Left(x[0]), "hats")];
        out.copy_from_slice(&all.map(|pair| matches!(Some(pair), Margin) as u32));
    }

    fn the_derived_order_is_that_of_the_discriminants(x: [u32] = [5], out: [u32; 3]) {
        let (near, far) = (Hit::Near(x[0]), Hit::Far(1));
        (out[0], out[1], out[2]) = ((near < far) as u32, (Hit::Miss < far) as u32, near.cmp(&Hit::Miss) as u32);
    }
}
