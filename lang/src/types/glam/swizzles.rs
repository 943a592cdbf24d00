//! Swizzles, such as `zyx`. They are a trait's methods on the host, which the macros confirm.

use trilby_macros::{standard, swizzles};

use super::{
    gather,
    vector::{__Vector2, __Vector3, __Vector4},
};
use crate::{DeviceType, source::Intrinsic, standard::emit, types::ty::Ty};

#[swizzles(xy, Self, Self::Longer, Self::Longest)]
#[standard(inherent)]
pub trait __Swizzles2: __Vector2 {}

#[swizzles(xyz, Self::Shorter, Self, Self::Longer)]
#[standard(inherent)]
pub trait __Swizzles3: __Vector3 {}

#[swizzles(xyzw, Self::Pair, Self::Shorter, Self)]
#[standard(inherent)]
pub trait __Swizzles4: __Vector4 {}

/// A `ty` of the parts that `name` spells. Padding repeats the last.
fn swizzle(ty: Ty, name: &'static str) -> Intrinsic {
    let order = Vec::from_iter(name.chars().filter_map(|letter| "xyzw".find(letter)));
    emit(move |e, arguments| gather(e, &ty, &arguments[0], |at| order[at.min(order.len() - 1)]))
}
